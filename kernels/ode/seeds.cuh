// Steps that damp a seed: a component far below atol that grows exponentially, such as a trace of
// an autocatalyst. An implicit method damps all that grows faster than its matrix's shift, and no
// error estimate sees so small a component. Such growth gives a pivot the other sign.
#pragma once

#include "methods/method.cuh"

namespace gk::ode {

template <class Method, class = const bool> constexpr bool watches_seeds = false;
template <class Method>
constexpr bool watches_seeds<Method, decltype(Method::watches_seeds)> = Method::watches_seeds;

constexpr double largest_seed = 100; // in units of atol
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
        const double before = ::fabs(store.state(site)), after = ::fabs(store.result(site));
        const double atol = given.atols ? given.atols[site.index] : given.atol;
        const bool is_small = before < largest_seed * atol && before + after != 0;
        if (is_small && method.solver.reversed >> (site.index & 63) & 1)
            found.add(1 + (__double2hiint(before) >> 20), site.index);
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
