// One thread's dense LU, with partial pivoting. Its loops are rolled, so the matrix is in memory.
#pragma once

#include "linear.cuh"

namespace gk::ode {

// The arrays hold Scalars for the matrix, by rows, and for a vector; and an int for each row.
template <class Scalar, class Matrix, class Vector, class Swaps> class ThreadLU {
    static constexpr int n = unknowns;
    Matrix matrix; // L below the diagonal and U above it, with the pivots' inverses between
    Swaps swaps;

  public:
    static constexpr bool reads_entries = true;
    static constexpr bool outlives_launch = Matrix::outlives_launch && Swaps::outlives_launch;

    template <class System> __device__ __forceinline__ Solved setup(System &system, Scalar shift) {
        Scalar *a = matrix.in(system.store.space);
#pragma unroll 1
        for (int row = 0; row < n; ++row) {
            for (int column = 0; column < n; ++column) a[row * n + column] = 0;
            system.each_term(shift, row, [&](int column, Scalar x) { a[row * n + column] += x; });
        }
        return singular_in(factor(a, swaps.in(system.store.space)));
    }

    template <class System, class Make, class Take>
    __device__ __forceinline__ Solved solve(System &system, Make make, Take take, double) {
        auto &store = system.store;
        Vector vector;
        Scalar *x = vector.in(store.space);
        store.each([&](Site site) {
            scatter(site, make(site), [&](int unknown, Scalar b) { x[unknown] = b; });
        });
        substitute(matrix.in(store.space), swaps.in(store.space), x);
        store.each([&](Site site) { take(site, gather(site, [&](int at) { return x[at]; })); });
        return {};
    }

  private:
    __device__ __forceinline__ static void swap(Scalar &a, Scalar &b) {
        const Scalar first = a;
        a = b, b = first;
    }

    // Gives a column that has no pivot, or -1.
    __device__ __forceinline__ static int factor(Scalar *a, int *swapped) {
#pragma unroll 1
        for (int k = 0; k < n; ++k) {
            int pivot = k;
            Real largest = magnitude(a[k * n + k]);
#pragma unroll 1
            for (int row = k + 1; row < n; ++row)
                if (magnitude(a[row * n + k]) > largest)
                    largest = magnitude(a[row * n + k]), pivot = row;
            Real terms = 0;
#pragma unroll 2
            for (int earlier = 0; earlier < k; ++earlier)
                terms += magnitude(a[pivot * n + earlier] * a[earlier * n + k]);
            if (largest <= least_pivot * terms) return k;
            swapped[k] = pivot;
            if (pivot != k) {
#pragma unroll 1
                for (int column = 0; column < n; ++column)
                    swap(a[k * n + column], a[pivot * n + column]);
            }
            const Scalar inverse = a[k * n + k] = inverse_of(a[k * n + k]);
#pragma unroll 1
            for (int row = k + 1; row < n; ++row) {
                if (a[row * n + k] == 0) continue;
                const Scalar multiple = a[row * n + k] *= inverse;
#pragma unroll 2
                for (int column = k + 1; column < n; ++column)
                    a[row * n + column] -= multiple * a[k * n + column];
            }
        }
        return -1;
    }

    __device__ __forceinline__ static void substitute(const Scalar *a, const int *swapped,
                                                      Scalar *x) {
#pragma unroll 1
        for (int row = 0; row < n; ++row) {
            Scalar sum = x[swapped[row]];
            x[swapped[row]] = x[row];
#pragma unroll 2
            for (int column = 0; column < row; ++column) sum -= a[row * n + column] * x[column];
            x[row] = sum;
        }
#pragma unroll 1
        for (int row = n - 1; row >= 0; --row) {
            Scalar sum = x[row];
#pragma unroll 2
            for (int column = row + 1; column < n; ++column) sum -= a[row * n + column] * x[column];
            x[row] = sum * a[row * n + row];
        }
    }
};

} // namespace gk::ode
