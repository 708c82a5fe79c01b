// Finding the roots of the event functions within a step, in the order of their times.
//
// One thread follows the functions with samples, as closely as they bend, and locates a root in
// each interval where a sign changes. Only the whole team can make a state, so the finder asks for
// one at a time. All that it knows is in the Scan, so it can pause anywhere.
#pragma once

#include "departure.cuh"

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

// Regula falsi in the Illinois form, with a bisection every third turn so that it ends.
__device__ inline bool is_closed(const Bracket &x) {
    return x.at_b == 0 || !(::fabs(x.b - x.a) > x.tolerance) || x.turn == 200;
}

__device__ inline double guess(const Bracket &x) {
    double t = x.b - (x.b - x.a) * (x.at_b / (x.at_b - x.at_a));
    bool is_inside = ::fmin(x.a, x.b) < t && t < ::fmax(x.a, x.b);
    return is_inside && x.turn % 3 != 2 ? t : x.a + (x.b - x.a) / 2;
}

__device__ inline void narrow(Bracket &x, double t, double value) {
    if ((value < 0) == (x.at_b < 0)) {
        x.at_a /= 2;
    } else {
        x.a = x.b;
        x.at_a = x.at_b;
    }
    x.b = t;
    x.at_b = value;
    ++x.turn;
}

struct RootFinder {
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
    // A function may be flat for long and then change, so an interval is at most these shares of
    // the span, and of the time up to the step's end. That adds under 100 samples to most solves.
    static constexpr double share_of_span = 1.0 / 32, share_of_elapsed = 1.0 / 8;
    // Shares of the step: the first interval of a solve, and the shortest.
    static constexpr double first_share = 0x1p-12, shortest_share = 0x1p-20;
    // So many actions in a row, beyond one for each component, may be this share of the time apart.
    static constexpr int most_crowded = 100;
    static constexpr double crowded_share = 0x1p-42;

    Scan &scan;
    Occurrence *occurrences;
    int room;
    double t0, span; // of the solve
    double t, end;   // of the step

    // Takes in that the errand for `time` is done, if `is_done`, and gives the next.
    __device__ __noinline__ static Message go_on(RootFinder finder, bool is_done, double time) {
        if (is_done) finder.answer(time);
        return finder.ask();
    }

    // For a thread that is alone, and can make a state whenever it likes: sample(time, values).
    // This does what go_on() would while all functions stay far from 0, for a fraction of the work.
    // Returns true at the step's end. Otherwise the errand for `time` is done, but not taken in.
    __device__ bool may_glide() const { return scan.phase == MARCHING && !is_departing(); }
    template <class Sample> __device__ __forceinline__ bool glide(Sample sample, double &time) {
        double reached = scan.reached, stride = scan.stride;
#pragma unroll 1
        do {
            time = next_time(reached, ::fmin(stride, longest()), [&] { return shortest(); });
            double values[event_count > 0 ? event_count : 1];
            sample(time, values);
            const double width = ::fabs(time - reached);
            bool is_calm = true;
#pragma unroll
            for (int event = 0; event < event_count; ++event) {
                const Watch &watch = scan.watches[event];
                const double miss = ::fabs(values[event] - watch.value - watch.slope * width);
                is_calm &= (watch.value * values[event] > 0) & !(8 * miss > ::fabs(values[event]));
            }
            if (__builtin_expect(!is_calm, false)) {
#pragma unroll
                for (int event = 0; event < event_count; ++event)
                    scan.watches[event].sample = values[event];
                return false;
            }
#pragma unroll
            for (int event = 0; event < event_count; ++event)
                move(scan.watches[event], values[event], width, time);
            scan.from = reached;
            scan.reached = reached = time;
            scan.stride = stride = 2 * width;
        } while (reached != end);
        return true;
    }

  private:
    __device__ double resolution() const {
        return 4 * DBL_EPSILON * ::fmax(::fabs(t), ::fabs(end));
    }
    __device__ double shortest() const { return shortest_share * ::fabs(end - t) + resolution(); }

    __device__ __forceinline__ Message ask() const {
        const bool has_room = is_ensemble || scan.recorded < room;
        if (scan.phase == STARTING) return {t, SAMPLE};
        if (scan.phase == LOCATING) return {guess(scan.bracket), SAMPLE};
        if (scan.phase == RECORDING)
            return {scan.watches[scan.event].root, has_room ? code_of(RECORD, scan.event) : PAUSE};
        if constexpr (has_actions) {
            if (scan.phase == COMPARING) return {t, sample_acted};
            if (scan.phase == RESUMING) return {t, SAMPLE};
            if (scan.phase == PASSING) return {scan.stop, SAMPLE};
            if (scan.phase == CROWDED) return {scan.last_action, code_of(GIVE_UP, scan.event)};
            if (scan.phase == STOPPED && !scan.is_terminal)
                return {scan.stop, has_room ? next_action() : PAUSE};
        }
        if (scan.phase == STOPPED) return {scan.stop, STOP};
        const double stride = ::fmin(scan.stride, longest());
        if (scan.reached == end) return {stride, PASS};
        auto least = [&] { return is_departing() ? resolution() : shortest(); };
        return {next_time(scan.reached, stride, least), SAMPLE};
    }

    __device__ __forceinline__ double longest() const {
        return ::fmin(share_of_span * span, share_of_elapsed * ::fabs(end - t0));
    }

    // The rest of the step is parted evenly.
    template <class Least>
    __device__ __forceinline__ double next_time(double reached, double stride, Least least) const {
        const double rest = end - reached;
        if (::fabs(rest) <= stride) return end;
        const double pieces = ::ceil(::fabs(rest) * reciprocal(::fmax(stride, least())));
        return pieces > 1 ? reached + rest * reciprocal(pieces) : end;
    }

    __device__ __forceinline__ void answer(double time) {
        if (scan.phase == STARTING) return begin();
        if constexpr (has_actions) {
            if (scan.phase == COMPARING) return compare();
            if (scan.phase == RESUMING) return resume();
            if (scan.phase == STOPPED) return note_action();
        }
        if (scan.phase == MARCHING) {
            if (!is_resolved(time)) return;
            move_to(time);
            if (is_departing() && !follows_departures()) return;
            scan.event = -1;
        } else if (scan.phase == LOCATING) {
            narrow(scan.bracket, time, scan.watches[scan.event].sample);
            if (!is_closed(scan.bracket)) return;
            scan.watches[scan.event].root = time;
        } else if (has_actions && scan.phase == PASSING) {
            if (!has_passed_root()) return;
            stop_for_action();
        } else {
            record();
        }
        if ((scan.phase == MARCHING || scan.phase == LOCATING) && brackets_next_root()) return;
        choose_earliest_root();
    }

    __device__ __forceinline__ void begin() {
#pragma unroll 1
        for (Watch &watch : scan.watches) {
            watch.value = watch.sample;
            // A ball that is thrown from the floor does not bounce there.
            watch.starts_at_zero = watch.sample == 0 && (!watch.has_action || watch.direction != 0);
            watch.slope = watch.root = NAN;
        }
        scan.from = scan.reached = t;
        scan.stride = first_share * ::fabs(end - t);
        scan.phase = MARCHING;
    }

    // Whether no function can hide a root between the last sample and this one, judging by how far
    // this one is from the line through the last two. A dip to 0 and back puts that line beyond 0.
    // Where the sign changes, the parabola through all three must be monotonic. Sets the stride.
    __device__ __forceinline__ bool is_resolved(double time) {
        const double width = ::fabs(time - scan.reached);
        const double share = width * reciprocal(width + ::fabs(scan.reached - scan.from));
        bool is_fine = true, is_ample = true;
#pragma unroll 1
        for (Watch &watch : scan.watches) {
            if (has_actions && watch.departure.side != 0) continue;
            // A root may lie just inside the edge of the function's domain.
            if (::isnan(watch.sample) != ::isnan(watch.value) && width > 2 * shortest())
                is_fine = false;
            const double change = watch.sample - watch.value;
            const double miss = ::fabs(change - watch.slope * width);
            const bool crosses =
                watch.value > 0 ? watch.sample <= 0 : watch.value < 0 && watch.sample >= 0;
            const double bend = crosses ? miss * share : miss;
            const double clearance = ::fabs(crosses ? change : watch.sample);
            if (!(bend > watch.noise && 8 * bend > clearance)) continue;
            is_ample = false;
            if (!(2 * bend > clearance)) continue;
            if (width > 2 * shortest())
                is_fine = false;
            else // What is rough at any scale is rounding, or a jump.
                watch.noise = 16 * bend;
        }
        scan.stride = !is_fine ? width / 4 : is_ample ? 2 * width : ::fmin(scan.stride, 2 * width);
        return is_fine;
    }

    __device__ __forceinline__ void move_to(double time) {
        scan.from = scan.reached;
        scan.reached = time;
#pragma unroll 1
        for (Watch &watch : scan.watches) {
            watch.before = watch.value;
            move(watch, watch.sample, ::fabs(time - scan.from), time);
        }
    }

    __device__ __forceinline__ void move(Watch &watch, double value, double width, double time) {
        if constexpr (has_actions) {
            watch.scale = ::fmax(watch.scale, ::fabs(watch.value));
            watch.crossing = 0;
        }
        watch.slope = (value - watch.value) * reciprocal(width);
        watch.value = value;
        if (time == end) watch.noise /= 2;
    }

    // A root counts in the interval that reaches it, and not again in the one that leaves it. As in
    // SciPy, one at the very start counts too, once the function or the first step has moved on.
    __device__ __forceinline__ bool has_crossed(Watch &watch) const {
        const bool leaves_start = watch.starts_at_zero && (watch.value != 0 || scan.reached == end);
        if (leaves_start) watch.starts_at_zero = false;
        const bool rises = (watch.before < 0 || leaves_start) && watch.value >= 0;
        const bool falls = (watch.before > 0 || leaves_start) && watch.value <= 0;
        const bool counts = (rises && watch.direction >= 0) || (falls && watch.direction <= 0);
        if constexpr (has_actions) {
            watch.crossing = counts ? rises - falls : 0;
            if (watch.has_action) return watch.crossing != 0;
        }
        return counts;
    }

    // Goes on through the events until one's root must be searched for.
    __device__ __forceinline__ bool brackets_next_root() {
#pragma unroll 1
        while (++scan.event < event_count) {
            Watch &watch = scan.watches[scan.event];
            if (!has_crossed(watch)) continue;
            const double farthest = ::fmax(::fabs(scan.from), ::fabs(scan.reached));
            scan.bracket = {scan.from, watch.before, scan.reached, watch.value,
                            4 * DBL_EPSILON * farthest};
            watch.root = watch.before == 0 ? t0 : scan.reached;
            if (watch.before == 0 || is_closed(scan.bracket)) continue;
            scan.phase = LOCATING;
            return true;
        }
        return false;
    }

    // After a terminal event, only others at the same time are recorded.
    __device__ __forceinline__ void choose_earliest_root() {
        double least = INFINITY;
        scan.phase = scan.is_stopping ? STOPPED : MARCHING;
#pragma unroll 1
        for (int event = 0; event < event_count; ++event) {
            const double root = scan.watches[event].root, elapsed = ::fabs(root - t);
            if (!(elapsed < least) || (scan.is_stopping && root != scan.stop)) continue;
            least = elapsed;
            scan.event = event;
            scan.phase = RECORDING;
        }
        if constexpr (has_actions)
            if (scan.phase == RECORDING && !scan.is_stopping) look_for_action();
    }

    __device__ __forceinline__ void record() {
        Watch &watch = scan.watches[scan.event];
        if constexpr (!is_ensemble) occurrences[scan.recorded++] = {watch.root, scan.event};
        if (watch.left > 0 && --watch.left == 0) {
            scan.is_stopping = scan.is_terminal = true;
            scan.stop = watch.root;
        }
        watch.is_due = watch.has_action;
        watch.root = NAN;
    }

    // The rest is for actions. One comes just past its root, so that it finds the function beyond 0
    // whatever the rounding. All events whose roots have been passed by then occur with it.
    __device__ __forceinline__ void look_for_action() {
        const double root = scan.watches[scan.event].root;
#pragma unroll 1
        for (int event = 0; event < event_count; ++event) {
            const Watch &watch = scan.watches[event];
            if (!watch.has_action || watch.root != root) continue;
            scan.event = event;
            scan.phase = PASSING;
            scan.bracket.a = root;
            go_past_root(8 * DBL_EPSILON * ::fmax(::fabs(root), ::fabs(scan.reached - scan.from)));
        }
    }

    __device__ __forceinline__ void go_past_root(double distance) {
        const double root = scan.bracket.a, rest = scan.reached - root;
        scan.stop = distance < ::fabs(rest) ? root + ::copysign(distance, rest) : scan.reached;
    }

    // A function that stays at 0 is not waited for.
    __device__ __forceinline__ bool has_passed_root() {
        constexpr double farthest_share = is_same<Real, float> ? 0x1p-16 : 0x1p-34;
        const Watch &watch = scan.watches[scan.event];
        const double distance = ::fabs(scan.stop - scan.bracket.a);
        const double beyond = watch.sample * watch.crossing;
        if (beyond > 0 || scan.stop == scan.reached) return true;
        if (beyond == 0 && distance > farthest_share * ::fabs(end - t)) return true;
        go_past_root(4 * distance);
        return false;
    }

    __device__ __forceinline__ void stop_for_action() {
        scan.is_stopping = true;
#pragma unroll 1
        for (Watch &watch : scan.watches) {
            const bool is_waiting = watch.root == watch.root;
            const double beyond = watch.sample * watch.crossing;
            if (is_waiting) watch.root = beyond >= 0 ? scan.stop : NAN;
            // One that has been recorded may seem not to have crossed yet.
            const bool is_near = is_waiting ? beyond >= 0 : beyond <= 0 && !watch.has_action;
            if (is_near && watch.crossing != 0) watch.departure.side = watch.crossing;
            watch.scale = watch.scale > 0 ? watch.scale : ::fabs(watch.value);
            watch.value = watch.sample;
        }
    }

    __device__ __forceinline__ int next_action() const {
#pragma unroll 1
        for (int event = 0; event < event_count; ++event)
            if (scan.watches[event].is_due) return code_of(ACT, event);
        return GO_ON;
    }

    __device__ __forceinline__ void note_action() {
        const Message done = {scan.stop, next_action()};
        if (errand_of(done) == ACT) {
            scan.watches[scan.event = event_of(done)].is_due = false;
            return;
        }
        if constexpr (!is_ensemble) occurrences[scan.recorded++] = {scan.stop, -1};
        const bool is_near =
            ::fabs(scan.stop - scan.last_action) <= crowded_share * ::fabs(scan.stop);
        scan.crowd = is_near ? scan.crowd + 1 : 0;
        scan.last_action = scan.stop;
        scan.is_stopping = false;
        scan.phase = scan.crowd - most_crowded > size ? CROWDED : COMPARING;
    }

    // Which functions the actions have left at their roots. The interpolant's rounding may yet move
    // them, and constraints by as much as the tolerances.
    __device__ __forceinline__ void compare() {
#pragma unroll 1
        for (Watch &watch : scan.watches) {
            const double slack = ::fmax(2 * resolution() * ::fabs(watch.slope), 0.0);
            if (!is_at_root(watch.departure.side, watch.value, watch.sample, slack, watch.scale))
                watch.departure.side = 0;
        }
        scan.phase = RESUMING;
    }

    // As begin(), after an action. A jump through 0 is no event.
    __device__ __forceinline__ void resume() {
#pragma unroll 1
        for (Watch &watch : scan.watches) {
            // Through the constraints, an action may move a function of the algebraic unknowns.
            const bool is_far = has_constraints && ::fabs(watch.sample) > watch.scale / 64;
            watch.departure = {is_far ? 0 : watch.departure.side, watch.sample};
            watch.value = watch.departure.side != 0 ? 0 : watch.sample;
            watch.starts_at_zero = false;
            watch.slope = watch.root = NAN;
        }
        scan.from = scan.reached = t;
        scan.stride = is_departing() ? resolution() : first_share * ::fabs(end - t);
        scan.phase = MARCHING;
    }

    __device__ __forceinline__ bool is_departing() const {
        bool is_any = false;
        if constexpr (has_actions)
#pragma unroll 1
            for (const Watch &watch : scan.watches) is_any |= watch.departure.side != 0;
        return is_any;
    }

    // Such a function counts as 0 until it has gone. Returns false if its events pile up.
    __device__ __forceinline__ bool follows_departures() {
        const double elapsed = ::fabs(scan.reached - scan.last_action);
#pragma unroll 1
        for (int event = 0; event < event_count; ++event) {
            Watch &watch = scan.watches[event];
            if (watch.departure.side == 0) continue;
            const Progression found =
                follow_departure(watch.departure, elapsed, watch.sample, watch.scale);
            if (found == FALLEN_THROUGH && watch.has_action) {
                scan.event = event, scan.phase = CROWDED;
                return false;
            }
            if (found != STAYING) watch.departure.side = 0;
            watch.before = watch.value = found == STAYING ? 0 : watch.sample;
            watch.slope = NAN;
        }
        // Samples come at 4 times the distance, unless another function is being refined.
        const double wanted = is_departing() ? 3 * elapsed : first_share * ::fabs(end - t);
        if (scan.stride > ::fabs(scan.reached - scan.from))
            scan.stride = ::fmax(scan.stride, wanted);
        return true;
    }
};

} // namespace gk::ode
