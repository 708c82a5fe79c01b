// Steps that make a component negative by mistake. Beyond 0, kinetics have solutions that are
// smooth and absurd, and no error estimate tells those from the true one. A step gets
// there by passing over the time when a substrate runs out, or by an error in a component below
// atol.
#pragma once

#include "methods/method.cuh"

namespace gk::ode {

// +0 counts, and -0 does not. It takes one comparison of integers.
__device__ __forceinline__ bool is_finite_and_positive(double x) {
    return unsigned(__double2hiint(x)) < 0x7ff00000;
}
__device__ __forceinline__ bool is_finite_and_positive(float x) {
    return __float_as_uint(x) < 0x7f800000;
}

// For a component below atol that has become negative and is still falling, and so may run away
// as with y' = -y^2. The slopes at both ends must bear that out. Noise does the same, so a method
// rejects only `most_doubts` attempts of a solve for it.
constexpr int most_doubts =
    !is_complex<Number> && size <= 128 ? 100 : 0; // A large system would use all.

__device__ __forceinline__ bool is_sign_in_doubt(const Tolerances &given, Site site, double h,
                                                 Number start, Number result, Number first_slope,
                                                 Number last_slope) {
    const Real y0 = real(start), y1 = real(result), chord = y1 - y0;
    const Real first = Real(h) * real(first_slope), last = Real(h) * real(last_slope);
    const bool is_faint = y0 <= (given.atols ? given.atols[site.index] : given.atol);
    const bool is_bent =
        y0 == 0 ? first > 0 : ::fabs(first - chord) + ::fabs(last - chord) > -chord;
    return (y1 < 0) & (y0 >= 0) & (last < 0) & is_faint & is_bent;
}

struct Crossing {
    bool is_waiting;
    bool is_false, is_true; // neither if there is none
};

// If an attempt has made a component negative beyond the tolerances, all that it has made negative
// are put back to 0. They can only have crossed if one of them falls there. The vector `spare` is
// free.
template <class Store, class Source>
__device__ __forceinline__ Crossing check_crossing(Store &store, Source &source,
                                                   const Tolerances &given, double t, double end,
                                                   int spare) {
    bool is_positive = true;
    store.each([&](Site site) { is_positive &= is_finite_and_positive(real(store.result(site))); });
    Tally depths = {};
    if (__builtin_expect(!is_positive, false)) {
        Real before = 0, lowest = 0;
        int index = 0;
        each_owned(store, [&](Site site) {
            const Real y0 = real(store.state(site)), y1 = real(store.result(site));
            if (y1 < lowest && y0 >= 0) before = y0, lowest = y1, index = site.index;
        });
        depths.add(weighted_square(lowest, error_weight(given, index, before, lowest)), index);
    }
    depths = store.team.total(depths);
    if (__builtin_expect(depths.peak() < 1, true)) return {};
    auto has_crossed = [&](Site site) {
        return real(store.result(site)) < 0 && real(store.state(site)) >= 0;
    };
    auto make = [&](Site site) { return has_crossed(site) ? Number(0) : store.result(site); };
    bool falls = false;
    auto take = [&](Site site, Number slope) {
        const double least = 0.01 * (given.atols ? given.atols[site.index] : given.atol);
        falls |= has_crossed(site) && !((end - t) * real(slope) > -least);
    };
    if (!evaluate(store, source, {end, SPARE, spare, 0}, make, take)) return {true};
    falls = store.team.total(Tally{falls ? 1.0 : 0}).sum > 0;
    return {false, !falls, falls};
}

} // namespace gk::ode
