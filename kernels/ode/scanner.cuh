// What the parts of the search for events have in common: roots.cuh and stops.cuh.
#pragma once

#include "teams.cuh"

namespace gk::ode {

// What the team is to do next, at the time that comes with it.
enum Errand {
    SAMPLE,  // put each function's value in its Watch
    RECORD,  // write the state to the next row of event_states
    PAUSE,   // There is no such row.
    PASS,    // The step has no more roots. The number is how long the next may be for one sample.
    STOP,    // A terminal event ends the solve.
    ACT,     // call an event's action
    GO_ON,   // from the state that the actions have left
    GIVE_UP, // Events pile up.
};

// The code of a Message has an Errand, and for RECORD, ACT and GIVE_UP an event.
__device__ inline int code_of(Errand errand, int event) { return errand + 8 * event; }
constexpr int sample_acted = SAMPLE + 8; // at the very state that the actions gave
__device__ inline Errand errand_of(Message message) { return Errand(message.code & 7); }
__device__ inline int event_of(Message message) { return message.code >> 3; }

struct Scanner {
    enum Phase {
        STARTING,
        MARCHING,
        LOCATING,
        RECORDING,
        STOPPED,
        PASSING,
        COMPARING,
        RESUMING,
        CROWDED
    };
    // Shares of the step: the first interval of a solve, and the shortest.
    static constexpr double first_share = 0x1p-12, shortest_share = 0x1p-20;

    Scan &scan;
    Occurrence *occurrences;
    int room;
    double t0, span; // of the solve
    double t, end;   // of the step

    __device__ double resolution() const {
        return 4 * DBL_EPSILON * ::fmax(::fabs(t), ::fabs(end));
    }
    __device__ double shortest() const { return shortest_share * ::fabs(end - t) + resolution(); }
};

} // namespace gk::ode
