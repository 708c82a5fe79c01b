// The part of the search for events that ends a step for an action, and goes on after it.
#pragma once

#include "departure.cuh"
#include "scanner.cuh"

namespace gk::ode {

struct Stops : Scanner {
    // So many actions in a row, beyond one for each component, may be this share of the time apart.
    static constexpr int most_crowded = 100;
    static constexpr double crowded_share = 0x1p-42;
    // The stop moves on so many times for another action whose function is exactly 0 there.
    static constexpr int most_waits = 4;
    static constexpr double short_of_root = 0x1p-500; // Products with it do not underflow.

    // An action comes just past its root, so that it finds the function beyond 0
    // whatever the rounding. All events whose roots have been passed by then occur with it.
    __device__ __forceinline__ void look_for_action() {
        const double root = scan.watches[scan.event].root;
#pragma unroll 1
        for (int event = 0; event < event_count; ++event) {
            const Watch &watch = scan.watches[event];
            if (!watch.has_action || watch.root != root) continue;
            scan.event = event;
            scan.phase = PASSING;
            scan.bracket.a = root, scan.bracket.turn = 0;
            go_past_root(8 * DBL_EPSILON * ::fmax(::fabs(root), ::fabs(scan.reached - scan.from)));
        }
    }

    __device__ __forceinline__ void go_past_root(double distance) {
        const double root = scan.bracket.a, rest = scan.reached - root;
        scan.stop = distance < ::fabs(rest) ? root + ::copysign(distance, rest) : scan.reached;
    }

    // If the function is exactly 0 at the interval's end, which may be the step's, the time can go
    // no further. Then the state alone gets a lead, unless none takes the function past 0.
    __device__ __forceinline__ bool has_passed_root() {
        constexpr int most_leads = is_same<Real, float> ? 10 : 16, no_lead = -1;
        const Watch &watch = scan.watches[scan.event];
        if (scan.lead == no_lead) return true;
        const bool is_beyond = watch.sample * watch.crossing > 0;
        if (is_beyond && (!has_other_on_root() || scan.bracket.turn++ == most_waits)) return true;
        if (scan.stop != scan.reached)
            go_past_root(4 * ::fabs(scan.stop - scan.bracket.a));
        else
            scan.lead = scan.lead < most_leads ? scan.lead + 1 : no_lead;
        return false;
    }
    __device__ __forceinline__ bool has_other_on_root() const {
        bool is_any = false;
#pragma unroll 1
        for (const Watch &watch : scan.watches)
            is_any |= watch.has_action && watch.sample == 0 && watch.before != 0;
        return is_any;
    }
    __device__ int lead() const { return has_actions ? ::max(scan.lead, 0) : 0; }

    __device__ __forceinline__ void stop_for_action() {
        scan.is_stopping = true;
#pragma unroll 1
        for (Watch &watch : scan.watches) {
            const bool is_waiting = watch.root == watch.root;
            const double beyond = watch.sample * watch.crossing;
            if (is_waiting) watch.root = beyond >= 0 ? scan.stop : NAN;
            // One that has been recorded may seem not to have crossed yet.
            const bool is_near = is_waiting ? beyond >= 0 : beyond <= 0 && !watch.has_action;
            if (is_near && watch.crossing != 0) watch.departure = {watch.crossing};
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
        scan.is_stopping = false, scan.lead = 0;
        scan.phase = scan.crowd - most_crowded > size ? CROWDED : COMPARING;
    }

    // Which functions the actions have left at their roots. The interpolant's rounding may yet move
    // them, and constraints by as much as the tolerances.
    __device__ __forceinline__ void compare() {
        scan.phase = RESUMING;
#pragma unroll 1
        for (Watch &watch : scan.watches) {
            const double slack = ::fmax(2 * resolution() * ::fabs(watch.slope), 0.0);
            // One that has yet to leave an earlier root goes on, however often others act.
            if (watch.departure.has_begun && watch.sample == watch.value) continue;
            watch.departure.has_begun = false;
            if (!is_at_root(watch.departure.side, watch.value, watch.sample, slack, watch.scale))
                watch.departure.side = 0;
            watch.before = watch.value, watch.value = watch.sample;
            watch.may_repeat = watch.has_action && watch.departure.side != 0;
            if (watch.may_repeat) scan.phase = REVERSING;
        }
    }

    // A function like max(v) - 1 is also left at its root if an action resets one neuron and
    // another is at the threshold. That one must have an event of its own. The sign of it is a
    // corner: the opposite of the action would take the function well past 0...
    __device__ __forceinline__ void note_reversed() {
        scan.phase = RESUMING;
#pragma unroll 1
        for (Watch &watch : scan.watches) {
            const double beyond = watch.sample * watch.departure.side;
            watch.may_repeat &= beyond > 2 * ::fabs(watch.before) + visible * watch.scale;
            if (watch.may_repeat) scan.phase = MIXING;
        }
    }

    // ...and yet a part of the action does just what the whole does.
    __device__ __forceinline__ void note_mixed() {
        scan.phase = RESUMING;
#pragma unroll 1
        for (Watch &watch : scan.watches) {
            if (watch.may_repeat && watch.sample == watch.value) {
                watch.value = -watch.departure.side * short_of_root;
                watch.departure.side = 0;
            }
            watch.may_repeat = false;
        }
    }

    // As begin(), after an action. A jump through 0 is no event.
    __device__ __forceinline__ void resume() {
#pragma unroll 1
        for (Watch &watch : scan.watches) {
            // Through the constraints, an action may move a function of the algebraic unknowns.
            const bool is_far = has_constraints && ::fabs(watch.sample) > watch.scale / 64;
            if (is_far || !watch.departure.has_begun)
                watch.departure = {is_far ? 0 : watch.departure.side, true, t, watch.sample};
            // The interpolant's rounding must not take a function through 0.
            const bool is_same_value = ::fabs(watch.sample - watch.value) <= visible * watch.scale;
            if (!is_same_value) watch.value = watch.sample;
            if (watch.departure.side != 0) watch.value = 0;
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
            const Progression found = follow_departure(watch.departure, scan.reached, watch.sample,
                                                       watch.scale, ::fabs(end - t));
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
