// The start of a solve, for any method: the first slope, and a size for the first step (Hairer,
// Norsett and Wanner, Solving Ordinary Differential Equations I, section II.4, as in SciPy).
#pragma once

#include "method.cuh"

namespace gk::ode {

// A first step that is too long is only rejected, so its choice needs no bound on the peak.
__device__ __forceinline__ double plain_norm(Tally tally) {
    return ::sqrt(share_of_mean == 0 ? tally.peak() : tally.sum * (1.0 / size));
}

// Leaves the slope in the vector First, and may use the vector Other. Its two passes, at the start
// and after an Euler step, share one copy of the right-hand side.
template <int ErrorOrder, int First, int Other, class Store, class Source>
__device__ __forceinline__ Start take_first_slope(Store &store, Source &source, const Job &job) {
    const double span = ::fabs(job.t_end - job.t0);
    double trial = 0, rate = 0;
#pragma unroll 1
    for (int pass = 0;; ++pass) {
        Tally states = {}, changes = {};
        bool is_complete = true;
        store.for_patches([&] {
#pragma unroll 1
            for (int depth = Store::keeps_all ? pass : 0; depth <= pass; ++depth) {
                auto make = [&](Site site) {
                    if (depth == 0) return store.state(site);
                    return store.state(site) +
                           Real(direction(job) * trial) * store.get(First, site);
                };
                auto take = [&](Site site, Number slope) {
                    if (depth == 0) store.set(First, site, slope);
                    if (depth < pass || !store.owns(site)) return;
                    Number y = store.state(site);
                    Number change = depth == 0 ? slope : slope - store.get(First, site);
                    double weight = error_weight(job.tolerances, site.index, y, y);
                    states.add(weighted_square(y, weight), site.index);
                    changes.add(isfinite(slope) ? weighted_square(change, weight) : NAN,
                                site.index);
                };
                Stage stage = {depth == 0 ? job.t0 : advance(job, job.t0, trial), SPARE,
                               depth == 0 ? First : Other, depth};
                is_complete = evaluate(store, source, stage, make, take);
            }
        });
        if (!is_complete) return {true};
        changes = store.team.total(changes);
        const double change = plain_norm(changes);
        if (pass == 1) {
            double fastest = ::fmax(rate, change / trial);
            double estimate = fastest <= 1e-15 ? ::fmax(1e-6, 1e-3 * trial)
                                               : ::exp2(::log2(0.01 / fastest) / (ErrorOrder + 1));
            double step = ::fmin(100 * trial, estimate > 0 ? estimate : trial);
            return {false, RUNNING, 0, ::fmin(step, span), 2};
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
