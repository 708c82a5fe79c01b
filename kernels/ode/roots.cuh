// Finding the roots of the event functions within a step, in the order of their times.
//
// One thread follows the functions with samples, as closely as they bend, and locates a root in
// each interval where a sign changes. Only the whole team can make a state, so the finder asks for
// one at a time. All that it knows is in the Scan, so it can pause anywhere.
#pragma once

#include "stops.cuh"

namespace gk::ode {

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

struct RootFinder : Stops {
    // A function may be flat for long and then change, so an interval is at most these shares of
    // the span, and of the time up to the step's end. That adds under 100 samples to most solves.
    static constexpr double share_of_span = 1.0 / 32, share_of_elapsed = 1.0 / 8;

    // Takes in that the errand for `time` is done, if `is_done`, and gives the next.
    __device__ __noinline__ static Message go_on(RootFinder finder, bool is_done, double time) {
        if (is_done) finder.answer(time);
        return finder.ask();
    }

    // For a thread that is alone, and can make a state whenever it likes. This does what go_on()
    // would while all functions stay far from 0, for a fraction of the work. It calls
    // at_end(values), and within the step inside()(time, values). Returns true at the step's end,
    // and otherwise sets the `time` that needs a closer look.
    __device__ bool may_glide() const { return scan.phase == MARCHING && !is_departing(); }
    template <class Inside, class AtEnd>
    __device__ __forceinline__ bool glide(Inside inside, AtEnd at_end, double &time) {
        Course course = load_course();
        const double most = longest();
        double values[watch_count], stride = course.stride < most ? course.stride : most;
        bool is_calm = true;
        if (__builtin_expect(::fabs(end - course.reached) > stride, false)) {
            const double least = shortest();
            const auto sample = inside();
#pragma unroll 1
            while (is_calm && (time = next_time(course.reached, stride, least)) != end) {
                sample(time, values);
                is_calm = moves_calmly(course, time, values, false);
                stride = course.stride < most ? course.stride : most;
            }
        }
        if (__builtin_expect(is_calm, true)) {
            time = end;
            at_end(values);
            is_calm = moves_calmly(course, end, values, true);
        }
        save_course(course);
        return is_calm;
    }

  private:
    static constexpr int watch_count = event_count > 0 ? event_count : 1;

    // What a glide changes of the Scan, which is in local memory. This stays in registers.
    struct Course {
        Watch watches[watch_count];
        double from, reached, stride;
    };

    __device__ __forceinline__ Course load_course() const {
        Course course = {{}, scan.from, scan.reached, scan.stride};
#pragma unroll
        for (int event = 0; event < event_count; ++event)
            copy_moved(scan.watches[event], course.watches[event]);
        return course;
    }
    __device__ __forceinline__ void save_course(const Course &course) {
        scan.from = course.from, scan.reached = course.reached, scan.stride = course.stride;
#pragma unroll
        for (int event = 0; event < event_count; ++event)
            copy_moved(course.watches[event], scan.watches[event]);
    }
    // The fields that move() sets.
    __device__ __forceinline__ static void copy_moved(const Watch &from, Watch &to) {
        to.value = from.value, to.slope = from.slope, to.noise = from.noise;
        if constexpr (has_actions) to.scale = from.scale, to.crossing = from.crossing;
    }

    __device__ __forceinline__ static bool moves_calmly(Course &course, double to,
                                                        const double *values, bool is_end) {
        const double width = ::fabs(to - course.reached);
        bool is_calm = true;
#pragma unroll
        for (int event = 0; event < event_count; ++event) {
            const Watch &watch = course.watches[event];
            const double miss = ::fabs(values[event] - watch.value - watch.slope * width);
            is_calm &= (watch.value * values[event] > 0) & !(8 * miss > ::fabs(values[event]));
        }
        if (__builtin_expect(!is_calm, false)) return false;
#pragma unroll
        for (int event = 0; event < event_count; ++event)
            move(course.watches[event], values[event], width, is_end);
        course.from = course.reached, course.reached = to, course.stride = 2 * width;
        return true;
    }

    __device__ __forceinline__ Message ask() const {
        const bool has_room = is_ensemble || scan.recorded < room;
        if (scan.phase == STARTING) return {t, SAMPLE};
        if (scan.phase == LOCATING) return {guess(scan.bracket), SAMPLE};
        if (scan.phase == RECORDING)
            return {scan.watches[scan.event].root,
                    has_room ? code_of(RECORD, scan.event, lead()) : PAUSE};
        if constexpr (has_actions) {
            if (scan.phase == COMPARING) return {t, code_of(SAMPLE, ACTED)};
            if (scan.phase == REVERSING) return {t, code_of(SAMPLE, REVERSED)};
            if (scan.phase == MIXING) return {t, code_of(SAMPLE, PARTLY_ACTED)};
            if (scan.phase == RESUMING) return {t, SAMPLE};
            if (scan.phase == PASSING) return {scan.stop, code_of(SAMPLE, SOLUTION, lead())};
            if (scan.phase == CROWDED) return {scan.last_action, code_of(GIVE_UP, scan.event)};
            if (scan.phase == STOPPED && !scan.is_terminal)
                return {scan.stop, has_room ? next_action() : PAUSE};
        }
        if (scan.phase == STOPPED) return {scan.stop, STOP};
        const double stride = ::fmin(scan.stride, longest());
        if (scan.reached == end) return {stride, PASS};
        return {next_time(scan.reached, stride, is_departing() ? resolution() : shortest()),
                SAMPLE};
    }

    __device__ __forceinline__ double longest() const {
        const double of_span = share_of_span * span,
                     of_elapsed = share_of_elapsed * ::fabs(end - t0);
        return of_span < of_elapsed ? of_span : of_elapsed;
    }

    // The last two intervals of a step are equal, so that neither is a sliver.
    __device__ __forceinline__ double next_time(double reached, double stride, double least) const {
        const double rest = end - reached, width = stride > least ? stride : least;
        if (!(::fabs(rest) > width)) return end;
        return reached + (::fabs(rest) > 2 * width ? ::copysign(width, rest) : rest / 2);
    }

    __device__ __forceinline__ void answer(double time) {
        if (scan.phase == STARTING) return begin();
        if constexpr (has_actions) {
            if (scan.phase == COMPARING) return compare();
            if (scan.phase == REVERSING) return note_reversed();
            if (scan.phase == MIXING) return note_mixed();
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
            if (lead() > 0) note_roots_in_lead();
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
            // One that drops to 0 and stays there, as a truth value does, may have done so earlier.
            const bool has_landed = watch.sample == 0 && watch.value != 0 &&
                                    miss > shortest_share * ::fabs(watch.value) &&
                                    miss > watch.noise;
            if (has_landed && width > 2 * shortest()) is_fine = false;
            if (has_landed && !(width > 2 * shortest())) watch.noise = 16 * miss;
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
            move(watch, watch.sample, ::fabs(time - scan.from), time == end);
        }
    }

    __device__ __forceinline__ static void move(Watch &watch, double value, double width,
                                                bool is_end) {
        if constexpr (has_actions) {
            watch.scale = ::fmax(watch.scale, ::fabs(watch.value));
            watch.crossing = 0;
        }
        watch.slope = (value - watch.value) * rough_reciprocal(width);
        watch.value = value;
        if (is_end) watch.noise /= 2;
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

    __device__ __forceinline__ void note_roots_in_lead() {
#pragma unroll 1
        for (Watch &watch : scan.watches) {
            if (watch.crossing != 0 || watch.departure.side != 0) continue;
            watch.before = watch.value, watch.value = watch.sample;
            if (has_crossed(watch)) watch.root = scan.stop;
        }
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
};

} // namespace gk::ode
