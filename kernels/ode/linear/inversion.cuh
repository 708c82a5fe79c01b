// Gauss and Jordan's elimination of several wide groups at once, by a block.
#pragma once

#include "groups.cuh"

namespace gk::ode::band {

// Calls f(group, task) for so many tasks in each group.
template <int Threads, int Tasks, class F>
__device__ __forceinline__ void in_groups(int groups, F f) {
#pragma unroll 1
    for (int task = int(threadIdx.x); task < groups * Tasks; task += Threads)
        f(int(unsigned(task) / Tasks), int(unsigned(task) % Tasks));
}

// Calls f(group, row, column), and waits for the block.
template <int Threads, int Width, class F>
__device__ __forceinline__ void each_entry(int groups, F f) {
    in_groups<Threads, Width * Width>(
        groups, [&](int k, unsigned entry) { f(k, entry % Width, entry / Width); });
    __syncthreads();
}

// The column that a step clears is set aside in FOR_EARLIER.
template <int Threads, class Scalar, int Width, int Groups> struct Inversion {
    Factors<Scalar, Width, Groups> a;

    // For the first `count` groups. It calls on_zero(group * Width + step) for a pivot of 0.
    template <class F> __device__ __forceinline__ void run(int count, F on_zero) const {
#pragma unroll 1
        for (int step = 0; step < Width; ++step) {
            in_groups<Threads, Width>(count, [&](int home, int column) {
                if (!raise_pivot(home, step, column)) on_zero(home * Width + step);
            });
            __syncthreads();
            each_entry<Threads, Width>(count, [&](int home, int row, int column) {
                if (row != step) clear(home, step, row, column);
            });
        }
    }

  private:
    // In one column of each matrix, swaps the pivot's row with the step's, and divides it by the
    // pivot. The DIAGONAL's columns up to the step's are left alone. Gives false if the pivot is 0.
    __device__ __forceinline__ bool raise_pivot(int home, int step, int column) const {
        Scalar largest = 0;
        int pivot = step;
#pragma unroll 8
        for (int row = step & ~7; row < Width; ++row) {
            const Scalar entry = a(DIAGONAL, home, row, step);
            if (row >= step && magnitude(entry) > magnitude(largest)) largest = entry, pivot = row;
        }
        const Scalar inverse = inverse_of(largest);
        const Scalar leading = a(DIAGONAL, home, column == pivot ? step : column, step);
        Scalar tops[4], swapped[4];
        each_live(step, column, [&](int matrix) {
            tops[matrix] = a(matrix, home, pivot, column) * inverse;
            swapped[matrix] = a(matrix, home, step, column);
        });
        each_live(step, column, [&](int matrix) {
            a(matrix, home, pivot, column) = swapped[matrix];
            a(matrix, home, step, column) = tops[matrix];
        });
        a(FOR_EARLIER, home, column, 0) = leading;
        return largest != 0;
    }

    // All loads come before the stores, so that their waits overlap.
    __device__ __forceinline__ void clear(int home, int step, int row, int column) const {
        const Scalar leading = a(FOR_EARLIER, home, row, 0);
        Scalar left[4];
        each_live(step, column, [&](int matrix) {
            left[matrix] = a(matrix, home, row, column) - leading * a(matrix, home, step, column);
        });
        each_live(step, column, [&](int matrix) { a(matrix, home, row, column) = left[matrix]; });
    }

    template <class F> __device__ __forceinline__ static void each_live(int step, int column, F f) {
        f(INVERSE), f(BEFORE), f(AFTER);
        if (column > step) f(DIAGONAL);
    }
};

} // namespace gk::ode::band
