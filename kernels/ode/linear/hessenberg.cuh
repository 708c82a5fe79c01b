// GMRES's small problem: the y with the least |beta e - H y|, where H gains a column at a time.
// Givens rotations keep it triangular. One thread does the work.
#pragma once

#include "../teams.cuh"

namespace gk::ode {

// T is double or complex<double>.
template <class T, int Columns> struct Hessenberg {
    T column[Columns + 1]; // the newest; after solve(), the residual
    T sides[Columns + 1];  // after solve(), y
    T triangle[Columns * (Columns + 1) / 2];
    T cosines[Columns];
    double sines[Columns];

    __device__ void begin(double beta) { sides[0] = beta; }

    // Takes in `column` as the k-th, with `below` as its last entry. Gives the residual's norm.
    __device__ __forceinline__ double extend(int k, double below) {
        T *rotated = triangle + k * (k + 1) / 2, last = column[0];
#pragma unroll 2
        for (int row = 0; row < k; ++row) {
            const T next = column[row + 1];
            rotated[row] = conj(cosines[row]) * last + sines[row] * next;
            last = cosines[row] * next - sines[row] * last;
        }
        const double inverse = 1 / ::sqrt(norm(last) + below * below);
        rotated[k] = inverse;
        cosines[k] = last * inverse, sines[k] = below * inverse;
        sides[k + 1] = -sines[k] * sides[k];
        sides[k] *= conj(cosines[k]);
        return ::sqrt(norm(sides[k + 1]));
    }

    __device__ __forceinline__ void solve(int count) {
        T rest = sides[count];
#pragma unroll 1
        for (int k = count - 1; k >= 0; --k) {
            column[k + 1] = conj(cosines[k]) * rest;
            rest *= -sines[k];
            const T *rotated = triangle + k * (k + 1) / 2;
            const T y = sides[k] *= rotated[k];
#pragma unroll 2
            for (int row = 0; row < k; ++row) sides[row] -= rotated[row] * y;
        }
        column[0] = rest;
    }
};

} // namespace gk::ode
