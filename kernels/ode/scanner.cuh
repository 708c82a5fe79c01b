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

// The states that a SAMPLE may be of. All but the first lie on the line through the states before
// and after the last actions; see stops.cuh.
enum Probe { SOLUTION, ACTED, REVERSED, PARTLY_ACTED };

// The code of a Message has an Errand; a Probe, or for RECORD, ACT and GIVE_UP an event; and a
// lead.
__device__ inline int code_of(Errand errand, int detail, int lead = 0) {
    return errand + (detail << 3) + (lead << 10);
}
__device__ inline Errand errand_of(Message message) { return Errand(message.code & 7); }
__device__ inline int event_of(Message message) { return message.code >> 3 & 127; }
__device__ inline Probe probe_of(Message message) {
    return has_actions && errand_of(message) == SAMPLE ? Probe(event_of(message)) : SOLUTION;
}

// The state is to be that of so much later than the Message's time, as a share of the step.
__device__ inline double lead_of(Message message) {
    const int lead = has_actions ? message.code >> 10 : 0;
    return lead == 0 ? 0 : (is_same<Real, float> ? 0x1p-23 : 0x1p-52) * double(1LL << 2 * lead);
}

struct Scanner {
    enum Phase {
        STARTING,
        MARCHING,
        LOCATING,
        RECORDING,
        STOPPED,
        PASSING,
        COMPARING,
        REVERSING,
        MIXING,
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
        return 4 * DBL_EPSILON * (::fabs(t) > ::fabs(end) ? ::fabs(t) : ::fabs(end));
    }
    __device__ double shortest() const { return shortest_share * ::fabs(end - t) + resolution(); }
};

} // namespace gk::ode
