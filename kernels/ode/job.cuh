// What the host and the solver tell each other. The host reads these layouts from DWARF, and
// gpukern/ode/_job.py has the same names.
#pragma once

namespace gk::ode {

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
    SINGULAR,
    UNCONVERGED,
    NEWTON_FAILED,
    INCONSISTENT,
    STIFF_TOO_SMALL, // as STEP_TOO_SMALL, after signs of stiffness
    STIFF_NOT_FINITE,
    OSCILLATORY,
    HIGH_INDEX,
    BELOW_MIN_STEP,
    SWITCHING, // to another method, which the host launches
    OUT_OF_TIME,
    PILED_UP,
    BAD_ACTION,
    RAN_AWAY,
    STIFF_RAN_AWAY, // with a method that is not for stiff problems
    WRONG_JACOBIAN,
};

// What the steps so far have shown of a member's components, or of one; see signs.cuh.
enum Signs : signed char {
    POSITIVE, // None has been negative.
    STRAY,    // Some have, and it may all be error.
    SIGNED,   // One has been so rightly...
    SWINGING, // ...and has gone beyond the tolerances in one step.
};

// All that a member carries from launch to launch, besides its vectors, its Scan and its Piece.
struct Control {
    double t;
    double step;      // the size of the next attempt; 0 before the start
    long long nfev;   // as SciPy counts: not those that a tile, a pause or a check repeats or adds
    float last_peak;  // the error of the last step's worst component, if there are outputs to check
    float voted_step; // the shortest since the last vote on seeds; see wants_votes()
    int status;
    int attempts, accepted;
    int njev, nlu;
    int vetoes;  // rejections for what may have been a seed
    int outputs; // how many of the requested times lie in accepted steps
    int written; // and how many have a row, which the attempt may yet take back
    int worst;   // the component to blame for a failure
    bool has_started, after_rejection;
    bool has_met_pulse, has_looked_stiff;
    bool has_root; // in the attempt
    union {        // Beyond 80 bytes, an ensemble of 2^20 Lorenz systems takes 15% longer.
        signed char sign_tests; // in the attempt, while it waits for the host
        signed char unrest;     // with a traced model; see sides.cuh
    };
    signed char stiff_signs, calm_signs;
    signed char rejections;    // in a row, if there are constraints
    signed char signs, doubts; // see signs.cuh
    bool has_acted;            // so that the state is to be replaced; see actions.cuh
};

// For a right-hand side on the host: put f(time, work vector `input`) in work vector `output`.
// An output of -1 asks for the Jacobian there.
struct Request {
    double time;
    int input, output;
};

constexpr int most_requests = 48;

// Zeroed before each launch, or pair of launches.
struct Summary {
    unsigned long long misread; // see gk::State
    unsigned barriers[2];       // for a kernel that only starts, and for one that steps
    unsigned unfinished;        // members
    int supplied;               // evaluations that this attempt has had before these requests
    int request_count;
    unsigned switching;              // members that this launch has handed over
    bool has_strayed;                // some member may have; see switching.cuh
    bool ignores_switches;           // some member does
    Request requests[most_requests]; // each after the first needs a launch, which makes its input
};

// Where a kernel keeps its vectors, and how far the last launch got.
struct Space {
    const Number *y0;
    long long y0_stride;
    Number *work;
    unsigned char *scratch; // for what a grid's blocks tell each other
    Summary *summary;
    unsigned char *intermediates; // for the arrays that a traced right-hand side keeps
    const unsigned char *tables; // for an implicit method, as are the next three; see workspace.cuh
    unsigned char *arrays, *locals; // The kernel sets the second.
    const void *mass;               // see linear/mass.cuh
    const void *jacobian; // a Real for each entry of the Pattern, from a `jac` on the host
    int supplied;         // evaluations of this attempt that the host has made
    bool resume;
};

struct Tolerances {
    double rtol, atol;
    const double *rtols, *atols; // unless null, the scalar times these applies
};

// A line of the log.
struct Attempt {
    double t, end, squared_error;
    bool accepted;
};

struct Occurrence {
    double t;
    int event; // -1 for the state that actions have left
};

// How a function moves away from the root at which an action came; see departure.cuh.
struct Departure {
    int side;               // to which it was crossing; 0 once it has left
    bool has_begun;         // Until then the rest means nothing.
    double start;           // the time of the action
    double origin;          // its value there
    double first;           // the size of the first change that showed
    double elapsed, change; // at the last sample that counted
};

// One event function, as far as it has been followed. The host sets the first three, and zeroes the
// rest.
struct Watch {
    int direction;
    int left; // occurrences until it ends the solve; 0 if it never does
    bool has_action;
    bool is_due;                 // its action
    bool may_repeat;             // see stops.cuh
    int crossing;                // in the last interval: 1 for a rise, -1 for a fall, or 0
    bool starts_at_zero;         // and has not yet shown which way it goes
    double sample;               // at the time last asked for
    double before, value, slope; // at the ends of the last interval, and over it
    double noise;                // a bend below this is not looked into
    double root;                 // in that interval, and not yet recorded; otherwise NaN
    double scale;                // the largest size that it has had, if there are actions
    Departure departure;
};

struct Bracket {
    double a, at_a, b, at_b, tolerance;
    int turn;
};

// The search for one member's events; see roots.cuh.
struct Scan {
    Watch watches[event_count > 0 ? event_count : 1];
    int phase;
    int event;                     // that is being located or recorded
    int recorded;                  // in this launch
    bool is_stopping, is_terminal; // An action stops the step too.
    int crowd;                     // actions in a row that the time hardly tells apart
    int lead;                      // of an action's state; see stops.cuh
    double from, reached;          // the last interval
    double stride;                 // the most that the next may span
    double stop, last_action;
    Bracket bracket;
};

// The part of the span that a member is in; see pieces.cuh.
struct Piece {
    double first, last; // of the times that the right-hand side may get
    double end;         // as far as is known
    int passed;         // breakpoints
    int switches;       // found so far; -1 once they are ignored
};

// What kind of method a member wants next. STABILISED is any that is for stiff problems.
enum Kind { EXPLICIT, STABILISED, IMPLICIT };

// The part of the span that a member solves with one method; see switching.cuh.
struct Leg {
    int first_step;            // those accepted before it
    int signs;                 // that another method would do better
    int wanted;                // a Kind
    bool has_paid;             // see switching.cuh
    signed char reluctance[2]; // to leave an explicit method, and a stiff one
};

// What a member has of its own in place of the Job's; see spans.cuh.
struct Span {
    double t0, t_end;
    long long first_mesh;
    int mesh_count, mesh_room;
    int first_time, time_count; // The count includes those before the first.
    int first_breakpoint, breakpoint_count;
};

// Each buffer has the members' parts one after another, and each part has its `room`.
struct Job {
    long long members;
    double t0, t_end, first_step, max_step;
    Tolerances tolerances;
    int step_limit;
    int mesh_count;
    const double *mesh; // if not null, where steps end; one that is rejected is split
    long long slice;    // nanoseconds after which a member pauses
    Control *controls;
    unsigned char *memories; // the method's
    void *marks;             // see descents.cuh

    const double *times; // of the outputs
    int time_count;      // -1 for an output after every step
    Number *out;
    long long member_stride, component_stride, time_stride;
    Number *starts;      // where to put a start that constraints have changed; or null
    Number *polynomials; // for each step, its start and its coefficients
    int step_room;       // for `polynomials`, and for `out` with no times; -1 if there is no limit

    void *observed;       // It has the strides; see observations.cuh.
    void *first_observed; // at the start, if there are no times

    Attempt *log; // or null
    int log_room;

    bool may_end_early; // some event is terminal
    Scan *scans;
    Occurrence *occurrences; // of a single solve, whose launches each fill these from the start
    Number *event_states;
    int event_room;

    int breakpoint_count;
    const double *breakpoints; // within the span, in its direction
    Piece *pieces;

    Leg *legs;
    Number *handover;  // a state for each member
    bool is_later_leg; // so that the members start from there
    bool is_second_try, keeps_method;
    double leg_end; // with a single solve's mesh
    double min_step;

    bool is_mending; // In the driver's own copy: a start is to keep to the root nearby.

    // An ensemble keeps the first occurrences of each event, by member, event and number.
    const Scan *first_scan;
    int *event_counts; // by member and event
    double *event_times;

    Number *acted; // three states for each member; see actions.cuh
    bool acts_on_host;

    Span *spans;
    double *halves;        // if not null, gets the middle and the end of each step
    bool *by_stiff_method; // for "auto": of the step to each time of `halves`, or of the mesh
};

} // namespace gk::ode
