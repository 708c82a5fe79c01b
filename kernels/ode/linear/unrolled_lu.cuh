// One thread's sparse LU in its registers, with no pivoting. gpukern/ode/_linear/_unrolled.py
// chooses the order of elimination, and writes each operation.
#pragma once

#include "linear.cuh"

namespace gk::ode {

// Whether growth has taken over about half of the shift from a pivot. Integers compare faster.
template <class Scalar> __device__ __forceinline__ bool is_reversed(Scalar pivot, Scalar shift) {
    if constexpr (goes_forward && is_same<Scalar, double>)
        return __double2hiint(pivot) < __double2hiint(shift) - (1 << 20);
    else
        return (real(pivot) < real(shift) / 2) == (real(shift) > 0);
}

// clang-format off
template <class Scalar> class UnrolledLU {
    Scalar w[%(ENTRY_COUNT)s];

  public:
    static constexpr bool reads_entries = true, outlives_launch = false;
    unsigned long long reversed = 0;

    template <class System> __device__ __forceinline__ Solved setup(System &system, Scalar shift) {
        int vanished = -1;
        reversed = 0;
        auto invert = [&](Scalar &pivot, int unknown, Real terms) {
            if (magnitude(pivot) <= least_pivot * terms) vanished = unknown;
            if (is_reversed(pivot, shift)) reversed |= 1ULL << unknown;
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
