// A cheaper guard in place of growth.cuh, for ensembles of Rodas5P with an unrolled LU. The method
// damps all that grows faster than its matrix's shift, and such growth gives a pivot the other
// sign.
#pragma once

#include "seeds.cuh"

namespace gk::ode {

template <class Method, class = const bool> constexpr bool watches_pivots = false;
template <class Method>
constexpr bool watches_pivots<Method, decltype(Method::watches_pivots)> = Method::watches_pivots;

// A stable system can have such a pivot too, as with an activator and its inhibitor. There the
// components do not grow from one alarm to the next, and after so many doubts the steps may pass.
constexpr int most_seed_doubts = 12;

// Gives the component for which the attempt is to be rejected, or -1.
template <class Method>
__device__ __forceinline__ int find_damped_seed(Method &method, const Tolerances &given,
                                                Control &control) {
    if (__builtin_expect(method.solver.reversed == 0, true)) return -1;
    auto &store = method.store;
    Tally found = {}; // of the seeds' binary exponents, from 1
    each_owned(store, [&](Site site) {
        const double own = ::fabs(store.state(site));
        const double moved = ::fabs(store.result(site) - store.state(site));
        const double atol = atol_of(given, site.index);
        // Away from 0, what a step damps is about all of the seed.
        const double seed = own < largest_seed * atol ? own : moved;
        const bool is_quiet = seed < largest_seed * (atol + rtol_of(given, site.index) * own);
        if (is_quiet && moved > 8 * epsilon * own &&
            method.solver.reversed >> (site.index & 63) & 1)
            found.add(1 + (__double2hiint(seed) >> 20), site.index);
    });
    found = store.team.total(found);
    if (found.sum == 0) return -1;
    const int exponent = int(found.peak());
    if (!control.after_rejection) {
        const int doubts = control.seed_doubts + (exponent > control.seed_exponent ? -1 : 2);
        control.seed_doubts =
            static_cast<signed char>(::min(::max(doubts, 0), 2 * most_seed_doubts));
        control.seed_exponent = short(exponent);
    }
    return control.seed_doubts < most_seed_doubts ? found.index() : -1;
}

} // namespace gk::ode
