// The start of a solve, for any method: the first slope, and a size for the first step (Hairer,
// Norsett and Wanner, Solving Ordinary Differential Equations I, section II.4, as in SciPy).
#pragma once

#include "method.cuh"

namespace gk::ode {

// A first step that is too long is only rejected, so its choice needs no bound on the peak.
__device__ __forceinline__ double plain_norm(Tally tally) {
    return ::sqrt(share_of_mean == 0 ? tally.peak() : tally.sum * (1.0 / size));
}

// inverse_root for any normal number. A multiple of Power is taken out of the exponent first.
template <int Power> __device__ __forceinline__ double any_inverse_root(double x) {
    const int shift = ((__double2hiint(x) >> 20) - 1023) / Power;
    const double rest =
        __hiloint2double(__double2hiint(x) - shift * Power * (1 << 20), __double2loint(x));
    return x < INFINITY ? inverse_root<Power>(rest) * __hiloint2double((1023 - shift) << 20, 0) : 0;
}

// Leaves the slope in the vector First, and may use the vector Other. Its two passes, at the start
// and after an Euler step, share one copy of the right-hand side.
template <int ErrorOrder, int First, int Other, class Store, class Source>
__device__ __forceinline__ Start take_first_slope(Store &store, Source &source, const Job &job) {
    const double span = ::fabs(job.t_end - job.t0);
    double trial = 0, rate = 0;
    struct Change {
        Number y, of_slope;
    };
#pragma unroll 1
    for (int pass = 0;; ++pass) {
        Tally states = {}, changes = {};
        bool is_complete = true;
        auto visit = [&](auto put) {
#pragma unroll 1
            for (int depth = Store::keeps_all ? pass : 0; depth <= pass; ++depth) {
                auto make = [&](Site site) {
                    if (depth == 0) return store.state(site);
                    return store.state(site) +
                           Real(direction(job) * trial) * store.get(First, site);
                };
                auto take = [&](Site site, Number slope) {
                    if (depth == 0) store.set(First, site, slope);
                    if (depth < pass) return;
                    const Number change = depth == 0 ? slope : slope - store.get(First, site);
                    put(site, Change{store.state(site), isfinite(slope) ? change : Number(NAN)});
                };
                Stage stage = {depth == 0 ? job.t0 : advance(job, job.t0, trial), SPARE,
                               depth == 0 ? First : Other, depth};
                is_complete = evaluate(store, source, stage, make, take);
            }
        };
        auto add = [&](int index, Change item) {
            const double weight = shared_error_weight(job.tolerances, index, item.y, item.y);
            states.add(weighted_square(item.y, weight), index);
            changes.add(weighted_square(item.of_slope, weight), index);
        };
        // A tiny system's start is no rare work.
        store.for_patches([&] { for_items<Change, 4>(store, visit, add); });
        if (!is_complete) return waiting<Start>();
        changes = store.team.total(changes);
        const double change = plain_norm(changes);
        if (pass == 1) {
            double fastest = ::fmax(rate, change / trial);
            double estimate = fastest <= 1e-15 ? ::fmax(1e-6, 1e-3 * trial)
                                               : any_inverse_root<ErrorOrder + 1>(100 * fastest);
            double step = ::fmin(100 * trial, estimate > 0 ? estimate : trial);
            Start start = {false, RUNNING, 0, ::fmin(step, span), 2};
            start.rate = rate, start.own_time = trial * rate * rough_reciprocal(change);
            return start;
        }
        states = store.team.total(states);
        if (states.has_nan()) return {false, BAD_STATE, states.index(), 0, 1};
        if (changes.has_nan()) return {false, BAD_SLOPE, changes.index(), 0, 1};
        if (job.first_step != 0 || span == 0) return {false, RUNNING, 0, job.first_step, 1};
        const double state = plain_norm(states);
        rate = change;
        trial = 0.01 * state / rate;
        // The rate is infinite if a component starts at 0 with no absolute tolerance.
        if (state < 1e-5 || rate < 1e-5 || !(trial > 0)) trial = 1e-6;
        trial = ::fmin(trial, span);
    }
}

} // namespace gk::ode
