// What the host and the solver tell each other. The host reads these layouts from DWARF.
#pragma once

namespace gk::ode {

constexpr int event_slots = event_count > 0 ? event_count : 1;

// As Status in gpukern/ode/_engine.py.
enum Status {
    RUNNING,
    FINISHED,
    STOPPED_BY_EVENT,
    BAD_STATE,
    BAD_SLOPE,
    STEP_TOO_SMALL,
    NOT_FINITE,
    TOO_MANY_STEPS,
    STIFF,
};

// All that one system's solve carries from launch to launch, besides its vectors.
struct Control {
    double t;
    double step; // the size of the next attempt; 0 before the start
    int status;
    int attempts, accepted, interpolated;
    int outputs; // how many of the requested times are done
    int worst;   // the component to blame for a failure
    bool after_rejection;
    signed char stiff_signs, calm_signs;
};

struct Crossings {
    double values[event_slots];
    int directions[event_slots];
    int left[event_slots]; // occurrences until it ends the solve; at most 0 if it never does
};

// For a right-hand side on the host: put f(time, vector `input`) in vector `output`.
struct Request {
    double time;
    int input, output;
};

// Zeroed before each launch.
struct Summary {
    unsigned long long misread; // see gk::State
    unsigned barrier;
    unsigned unfinished;
    int events;
    int supplied; // evaluations that this attempt has had before these requests
    int request_count;
    Request requests[last]; // each after the first needs a launch, which makes its input
};

struct Attempt {
    double t, end, squared_error;
    bool accepted;
};

struct Occurrence {
    double t;
    int event;
};

struct Job {
    const Number *y0;
    long long y0_stride, members;
    double t0, t_end, first_step, max_step;
    double rtol, atol;
    const double *rtols, *atols; // null where the scalar applies
    int step_limit;
    const double *mesh; // if not null, where each step ends; none is rejected

    bool resume;
    int supplied;    // evaluations of this attempt that the host has made
    long long slice; // nanoseconds after which a system pauses
    Control *controls;
    Summary *summary;
    Number *work;
    unsigned *partials; // for a grid's reductions

    const double *times; // of the outputs
    int time_count;      // -1 for an output after every step
    Number *out;
    long long member_stride, component_stride, time_stride;
    Number *dense; // null, or for each step its start and its polynomial
    int step_room; // steps that `dense`, or `out` with no times, has room for

    Attempt *log;
    int log_room;

    bool may_end_early; // some event is terminal
    Crossings *crossings;
    Occurrence *occurrences;
    Number *event_states;
    int event_room;
};

} // namespace gk::ode
