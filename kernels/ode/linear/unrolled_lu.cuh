// One thread's sparse LU in its registers, with no pivoting. gpukern/ode/_linear/_unrolled.py
// chooses the order of elimination, and writes each operation.
#pragma once

#include "linear.cuh"

namespace gk::ode {

// A mode that grows too fast for the shift shows in the pivots. Plain growth takes about half of
// the shift from one, or more. Integers compare faster.
template <class Scalar> __device__ __forceinline__ bool is_weakened(Scalar pivot, Scalar shift) {
    if constexpr (goes_forward && is_same<Scalar, double>)
        return __double2hiint(pivot) < __double2hiint(shift) - (1 << 20);
    else
        return (real(pivot) < real(shift) / 2) == (real(shift) > 0);
}

// An oscillation needs negative feedback, which adds about half to the diagonal entry, or more.
template <class Scalar>
__device__ __forceinline__ bool is_strengthened(Scalar pivot, Scalar entry) {
    if constexpr (goes_forward && is_same<Scalar, double>)
        return unsigned(__double2hiint(pivot)) > unsigned(__double2hiint(entry)) + (1 << 19);
    else
        return magnitude(pivot) > Real(1.5) * magnitude(entry);
}

// clang-format off
template <class Scalar> class UnrolledLU {
    Scalar w[%(ENTRY_COUNT)s];

  public:
    static constexpr bool reads_entries = true, outlives_launch = false;
    bool shows_growth = false;

    template <class System> __device__ __forceinline__ Solved setup(System &system, Scalar shift) {
        int vanished = -1;
        shows_growth = false;
        auto invert = [&](Scalar &pivot, int unknown, Real terms) {
            if (magnitude(pivot) <= least_pivot * terms) vanished = unknown;
            shows_growth |= is_weakened(pivot, shift);
            pivot = inverse_of(pivot);
        };
        %(FACTOR)s
        return singular_in(vanished);
    }

    template <class System, class Make, class Take>
    __device__ __forceinline__ Solved solve(System &system, Make make, Take take, double) {
        Scalar x[unknowns];
        system.store.each([&](Site site) {
            scatter(site, make(site), [&](int unknown, Scalar b) { x[unknown] = b; });
        });
        %(SUBSTITUTE)s
        system.store.each([&](Site site) {
            take(site, gather(site, [&](int unknown) { return x[unknown]; }));
        });
        return {};
    }
};
// clang-format on

} // namespace gk::ode
