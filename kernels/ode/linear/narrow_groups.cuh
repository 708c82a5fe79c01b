// Eliminating groups of a few unknowns: a thread keeps a row or a column in its registers.
#pragma once

#include "groups.cuh"

namespace gk::ode::band {

template <class Scalar, int Width, int Groups, bool IsPeriodic> class NarrowGroups {
    using Level = band::Level<Groups, IsPeriodic>;
    using Factors = band::Factors<Scalar, Width, Groups>;
    static constexpr int unrolled = Width <= 4 ? Width : 1;

  public:
    // A grid leaves the levels of so few groups to its first block, whose barrier is far cheaper.
    __device__ static constexpr int few_to_solve(int threads) { return 4 * threads / Width; }
    __device__ static constexpr int few_to_set_up(int threads) { return few_to_solve(threads); }

    // Calls f(k, row or column) for so many groups.
    template <class Crew, class F>
    __device__ __forceinline__ static void each_line(Crew &crew, int groups, F f) {
        each_task(crew, groups * Width, [&](unsigned task) { f(task / Width, task % Width); });
    }

    // Gauss and Jordan's elimination, where a thread has one column of each matrix. Step k only
    // reads the DIAGONAL's column k, so one barrier parts it from the next.
    template <class Crew>
    __device__ __forceinline__ static void invert(Crew &crew, const Space &, Level level, Factors a,
                                                  Tally &unsound) {
#pragma unroll(Width <= 2 ? Width : 1)
        for (int step = 0; step < Width; ++step)
            each_line(crew, level.eliminated(), [&](int k, int column) {
                const int home = level.home_of_eliminated(k);
                Scalar leading[Width], largest = 0;
                int pivot = step;
#pragma unroll
                for (int row = 0; row < Width; ++row) {
                    leading[row] = a(DIAGONAL, home, row, step);
                    if (row >= step && magnitude(leading[row]) > magnitude(largest))
                        largest = leading[row], pivot = row;
                }
                if (largest == 0) unsound.add(1, home * Width + step);
                const Scalar inverse = inverse_of(largest), moved = a(DIAGONAL, home, step, step);
#pragma unroll(Width <= 4 ? 4 : 1)
                for (int matrix = INVERSE; matrix <= DIAGONAL; ++matrix) {
                    if (matrix == DIAGONAL && column <= step) continue;
                    Scalar *own = &a(matrix, home, 0, column);
                    const Scalar top = own[pivot] * inverse, swapped = own[step] - moved * top;
#pragma unroll
                    for (int row = 0; row < Width; ++row)
                        own[row] = row == step    ? top
                                   : row == pivot ? swapped
                                                  : own[row] - leading[row] * top;
                }
                const int stored = home * Width + column;
                if (step == Width - 1 &&
                    is_rounded(a(INVERSE, home, column, column), a.sizes[stored]))
                    unsound.add(1, stored);
            });
    }

    // A thread takes the eliminated neighbours out of one equation.
    template <class Crew>
    __device__ __forceinline__ static void eliminate(Crew &crew, Level level, Factors a,
                                                     Tally &unsound) {
        each_line(crew, level.kept(), [&](int k, int row) {
            const int home = Level::home(2 * k << level.number);
#pragma unroll(Width <= 2 ? 2 : 1)
            for (int side = BEFORE; side <= AFTER; ++side) {
                const int neighbour = side == BEFORE ? level.before(k) : level.after(k);
                const int other = level.home_of_eliminated(neighbour);
                if (neighbour >= 0 && !take_out(a, home, row, side, other))
                    unsound.add(1, other * Width + row);
            }
            if (!IsPeriodic || level.groups() > 2) return;
#pragma unroll(unrolled)
            for (int column = 0; column < Width; ++column) // The last group is its own neighbour.
                a(DIAGONAL, home, row, column) +=
                    a(BEFORE, home, row, column) + a(AFTER, home, row, column);
        });
    }

  private:
    // Gives false if the equation is swamped.
    __device__ __forceinline__ static bool take_out(Factors a, int home, int row, int side,
                                                    int other) {
        Scalar coupling[Width];
#pragma unroll
        for (int k = 0; k < Width; ++k) coupling[k] = a(side, home, row, k);
        auto times = [&](int matrix, int column) {
            Scalar sum = coupling[0] * a(matrix, other, 0, column);
#pragma unroll
            for (int k = 1; k < Width; ++k) sum += coupling[k] * a(matrix, other, k, column);
            return sum;
        };
        const Real old = magnitude(a(DIAGONAL, home, row, row));
        const int opposite = opposite_of(side);
        Real passed_on = 0; // Twice this allows for the rounding of the couplings.
#pragma unroll(unrolled)
        for (int column = 0; column < Width; ++column) {
            const Scalar multiple = times(INVERSE, column), onward = times(side, column);
            const Scalar returning = times(opposite, column);
            passed_on += magnitude(multiple * a(opposite, other, column, row)) *
                         a.sizes[other * Width + column];
            a(multiples_for(side), other, row, column) = multiple;
            a(side, home, row, column) = -onward;
            a(DIAGONAL, home, row, column) -= returning;
        }
        a.sizes[home * Width + row] += 2 * passed_on;
        return !a.is_swamped(old, magnitude(a(DIAGONAL, home, row, row)), other);
    }
};

} // namespace gk::ode::band
