// Events are tested at the ends of steps, and located on the interpolant.
#pragma once

#include "controller.cuh"

namespace gk::ode {

// `Function` is called as function(event, t, state).
template <class Stepper, class Function> struct Events {
    Stepper &stepper;
    Function function;
    Crossings crossings = {};
    double values[event_slots] = {}; // at the end of the attempt
    int recorded = 0;                // in this launch

    __device__ __forceinline__ double evaluate(int event, double t, int buffer) {
        auto &store = stepper.store;
        bool leads = store.team.rank() == 0;
        return from_leader(store.team, leads ? function(event, t, store.whole_view(buffer)) : 0.0);
    }

    __device__ __forceinline__ void start() {
        stepper.store.for_patches([&] {
            stepper.each_owned([&](Site site) { stepper.store.expose(site, stepper.y(site)); });
        });
        stepper.store.team.barrier();
        for (int event = 0; event < event_count; ++event)
            crossings.values[event] = evaluate(event, stepper.t, SPARE);
    }

    __device__ bool has_crossed(int event) const {
        double before = crossings.values[event], after = values[event];
        int wanted = crossings.directions[event];
        return (wanted >= 0 && before <= 0 && after >= 0) ||
               (wanted <= 0 && before >= 0 && after <= 0);
    }

    // Whether any happened in the attempt.
    __device__ __forceinline__ bool test() {
        bool any = false;
        for (int event = 0; event < event_count; ++event) {
            values[event] = evaluate(event, stepper.end, NEXT);
            any |= has_crossed(event);
        }
        return any;
    }

    // Regula falsi in the Illinois form, with a bisection every third turn so that it ends.
    __device__ __forceinline__ double locate(int event) {
        double a = stepper.t, at_a = crossings.values[event], b = stepper.end, at_b = values[event];
        if (at_a == 0) return a;
        double tolerance = 4 * DBL_EPSILON * ::fmax(::fabs(a), ::fabs(b));
        for (int turn = 1; at_b != 0 && ::fabs(b - a) > tolerance && turn < 200; ++turn) {
            double t = b - (b - a) * (at_b / (at_b - at_a));
            if (turn % 3 == 0 || !(::fmin(a, b) < t && t < ::fmax(a, b))) t = a + (b - a) / 2;
            stepper.interpolate(t, [&](Site site, Number y) { stepper.store.expose(site, y); });
            stepper.store.team.barrier();
            double value = evaluate(event, t, SPARE);
            if ((value < 0) == (at_b < 0)) {
                at_a /= 2;
            } else {
                a = b;
                at_a = at_b;
            }
            b = t;
            at_b = value;
        }
        return b;
    }

    // Records the events of an accepted attempt, up to one that ends the solve. Returns whether
    // there is such a one, and then sets `stop`.
    __device__ __forceinline__ bool record(double &stop) {
        const Job &job = stepper.store.job;
        double roots[event_slots];
        bool ends = false;
#pragma unroll 1
        for (int event = 0; event < event_count; ++event) {
            roots[event] = has_crossed(event) ? locate(event) : NAN;
            if (!has_crossed(event) || --crossings.left[event] != 0) continue;
            if (direction(job) * (roots[event] - stop) < 0) stop = roots[event];
            ends = true;
        }
#pragma unroll 1
        for (int event = 0; event < event_count; ++event) {
            crossings.values[event] = values[event];
            if (!(direction(job) * (roots[event] - stop) <= 0)) continue;
            Number *state = job.event_states + (long long)recorded * size;
            stepper.interpolate(roots[event], [&](Site site, Number y) { state[site.index] = y; });
            if (stepper.store.team.rank() == 0) job.occurrences[recorded] = {roots[event], event};
            ++recorded;
        }
        return ends;
    }
};

} // namespace gk::ode
