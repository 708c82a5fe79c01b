// A multistep method's past: a polynomial through the state, kept as its backward differences at
// equal steps. With s in steps from now, the difference of rank k multiplies
// s (s + 1) ... (s + k - 1) / k!.
#pragma once

#include "../stores/store.cuh"

namespace gk::ode {

constexpr int most_order = 5;

// Row p has each difference's share in the coefficient p of the last step's interpolant.
__constant__ constexpr double to_interpolant[most_order][most_order] = {
    {1, 0, 0, 0, 0},
    {0, -1.0 / 2, -1.0 / 6, -2.0 / 24, -6.0 / 120},
    {0, 0, -1.0 / 6, -4.0 / 24, -18.0 / 120},
    {0, 0, 0, 1.0 / 24, 7.0 / 120},
    {0, 0, 0, 0, 1.0 / 120},
};

// The vectors from First have the ranks 1 to `order`. The next, if there is one, has the last
// step's correction.
template <class Store, int First> struct History {
    Store &store;
    int order;

    __device__ Number get(int rank, Site site) const { return store.get(First + rank - 1, site); }

    // For a rank that is known only at run time.
    __device__ __forceinline__ Number pick(int wanted, Site site) const {
        Number found = 0;
#pragma unroll
        for (int rank = 1; rank <= most_order; ++rank)
            if (rank == wanted) found = get(rank, site);
        return found;
    }

    // What the polynomial adds to the state in one more step.
    __device__ __forceinline__ Number prediction(Site site) const {
        Number sum = 0;
#pragma unroll
        for (int rank = most_order; rank >= 1; --rank)
            if (rank <= order) sum += get(rank, site);
        return sum;
    }

    // Its derivative now, times the step.
    __device__ __forceinline__ Number slope(Site site) const {
        Number sum = 0;
#pragma unroll
        for (int rank = most_order; rank >= 1; --rank)
            if (rank <= order) sum += Real(1.0 / rank) * get(rank, site);
        return sum;
    }

    // Takes that step, to a result that differs from the prediction by `correction`.
    __device__ __forceinline__ void advance(Site site, Number correction) {
        Number sum = correction;
#pragma unroll
        for (int rank = most_order; rank >= 1; --rank) {
            if (rank <= order) sum += get(rank, site);
            if (rank <= order + 1) set(rank, site, sum);
        }
    }

    // Of the interpolant within that step, before it is taken; see method.cuh.
    __device__ __forceinline__ Number coefficient(int power, Site site, Number correction) const {
        Number difference = correction, sum = 0;
#pragma unroll
        for (int rank = most_order; rank >= 1; --rank) {
            if (rank > order || rank <= power) continue;
            difference += get(rank, site);
            if (power > 0) sum += Real(to_interpolant[power][rank - 1]) * difference;
        }
        return power == 0 ? difference : sum;
    }

    // The same polynomial at steps that are `ratio` times as long.
    __device__ __forceinline__ void respace(double ratio) {
        Real shares[most_order + 1][most_order + 1] = {{1}}; // by the old rank and the new
#pragma unroll
        for (int old = 1; old <= most_order; ++old)
#pragma unroll
            for (int rank = 1; rank <= old; ++rank) {
                const Real step = Real(ratio * rank);
                Real sum = rank == 1 && old > 1 ? 0 : step * shares[old - 1][rank - 1];
                if (rank < old) sum += (Real(old - 1) - step) * shares[old - 1][rank];
                shares[old][rank] = sum * Real(1.0 / old);
            }
        store.each([&](Site site) {
#pragma unroll
            for (int rank = 1; rank <= most_order; ++rank) {
                Number sum = 0;
#pragma unroll
                for (int old = most_order; old >= rank; --old)
                    if (old <= order) sum += shares[old][rank] * get(old, site);
                if (rank <= order) set(rank, site, sum);
            }
        });
    }

  private:
    __device__ void set(int rank, Site site, Number x) { store.set(First + rank - 1, site, x); }
};

} // namespace gk::ode
