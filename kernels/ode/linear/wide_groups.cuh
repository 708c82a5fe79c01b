// Eliminating groups of many unknowns: a block shares the entries of a group's matrices.
// Neighbouring threads have neighbouring rows, so that the matrices may be in global memory.
#pragma once

#include "inversion.cuh"

namespace gk::ode::band {

// The `Bench` is shared memory for the Factors of a `Batch` of groups, where they are inverted.
// With a Batch of 0, that is done in place.
template <class Scalar, int Width, int Groups, bool IsPeriodic, int Batch, class Bench>
class WideGroups {
    using Level = band::Level<Groups, IsPeriodic>;
    using Factors = band::Factors<Scalar, Width, Groups>;

  public:
    // As for NarrowGroups. A block reads about so many entries in the time of a grid's barrier.
    __device__ static constexpr int few_to_solve(int) { return 8192 / (Width * Width); }
    __device__ static constexpr int few_to_set_up(int) { return 1; }

    // Calls f(k, row or column) for so many groups.
    template <class Crew, class F>
    __device__ __forceinline__ static void each_line(Crew &crew, int groups, F f) {
        each_own_line<Crew>(groups, f);
        crew.barrier();
    }

    // A block inverts its share of the groups in batches.
    template <class Crew>
    __device__ __forceinline__ static void invert(Crew &crew, const Space &space, Level level,
                                                  Factors a, Tally &unsound) {
        const Share share = share_of<Crew>(level.eliminated());
        const int stop = level.home_of_eliminated(share.first + share.count);
#pragma unroll 1
        for (int home = stop - share.count; home < stop; home += Batch ? Batch : Groups) {
            auto on_zero = [&](int stored) { unsound.add(1, home * Width + stored); };
            if constexpr (Batch == 0) {
                Inversion<Crew::threads, Scalar, Width, Groups>{{&a(0, home, 0, 0)}}.run(
                    stop - home, on_zero);
            } else {
                const Inversion<Crew::threads, Scalar, Width, Batch> near = {{Bench::in(space)}};
                const int count = ::min(Batch, stop - home);
                each_entry<Crew::threads, Width>(count, [&](int k, int row, int column) {
                    const Scalar before = a(BEFORE, home + k, row, column),
                                 after = a(AFTER, home + k, row, column);
                    near.a(DIAGONAL, k, row, column) = a(DIAGONAL, home + k, row, column);
                    near.a(BEFORE, k, row, column) = before, near.a(AFTER, k, row, column) = after;
                    near.a(INVERSE, k, row, column) = Real(row == column);
                });
                near.run(count, on_zero);
                each_entry<Crew::threads, Width>(count, [&](int k, int row, int column) {
#pragma unroll
                    for (int matrix = INVERSE; matrix <= AFTER; ++matrix)
                        a(matrix, home + k, row, column) = near.a(matrix, k, row, column);
                });
            }
        }
        each_line(crew, level.eliminated(), [&](int k, int row) {
            const int home = level.home_of_eliminated(k), stored = home * Width + row;
            if (is_rounded(a(INVERSE, home, row, row), a.sizes[stored])) unsound.add(1, stored);
        });
    }

    // Takes the eliminated neighbours out of the kept groups' equations. The new couplings wait in
    // two matrices that a kept group does not need yet, until all have read the old ones.
    template <class Crew>
    __device__ __forceinline__ static void eliminate(Crew &crew, Level level, Factors a,
                                                     Tally &unsound) {
        each_own_entry<Crew>(level.kept(), [&](int k, int row, int column) {
            each_neighbour(level, k, [&](int home, int side, int other) {
                if (!take_out(a, home, row, column, side, other))
                    unsound.add(1, other * Width + row);
            });
        });
        each_own_line<Crew>(level.kept(), [&](int k, int row) {
            each_neighbour(level, k, [&](int home, int side, int other) {
                a.sizes[home * Width + row] += 2 * passed_on(a, row, side, other);
            });
        });
        each_own_entry<Crew>(level.kept(), [&](int k, int row, int column) {
            each_neighbour(level, k, [&](int home, int side, int) {
                a(side, home, row, column) = a(waiting_room(side), home, row, column);
            });
            const int home = Level::home(2 * k << level.number);
            a(INVERSE, home, row, column) = Real(row == column);
            if (IsPeriodic && level.groups() <= 2) // The last group is its own neighbour.
                a(DIAGONAL, home, row, column) +=
                    a(BEFORE, home, row, column) + a(AFTER, home, row, column);
        });
        if constexpr (Crew::is_grid) crew.barrier();
    }

  private:
    struct Share {
        int first, count;
    };
    // This block's, of so many groups.
    template <class Crew> __device__ __forceinline__ static Share share_of(int groups) {
        const int blocks = Crew::count() / Crew::threads, most = (groups + blocks - 1) / blocks;
        const int first = Crew::is_grid ? int(blockIdx.x) * most : 0;
        return {first, ::min(most, groups - first)};
    }
    template <class Crew, class F>
    __device__ __forceinline__ static void each_own_line(int groups, F f) {
        const Share share = share_of<Crew>(groups);
        in_groups<Crew::threads, Width>(share.count,
                                        [&](int k, int line) { f(share.first + k, line); });
    }
    template <class Crew, class F>
    __device__ __forceinline__ static void each_own_entry(int groups, F f) {
        const Share share = share_of<Crew>(groups);
        each_entry<Crew::threads, Width>(
            share.count, [&](int k, int row, int column) { f(share.first + k, row, column); });
    }

    // Calls f(home, side, the neighbour's home) for the kept group k.
    template <class F>
    __device__ __forceinline__ static void each_neighbour(Level level, int k, F f) {
#pragma unroll 1
        for (int side = BEFORE; side <= AFTER; ++side) {
            const int neighbour = side == BEFORE ? level.before(k) : level.after(k);
            if (neighbour >= 0)
                f(Level::home(2 * k << level.number), side, level.home_of_eliminated(neighbour));
        }
    }

    __device__ static int waiting_room(int side) { return side == BEFORE ? INVERSE : FOR_EARLIER; }

    // Gives false if the entry is on the diagonal, and is swamped.
    __device__ __forceinline__ static bool take_out(Factors a, int home, int row, int column,
                                                    int side, int other) {
        Scalar multiple = 0, onward = 0, returning = 0;
#pragma unroll 4
        for (int k = 0; k < Width; ++k) {
            const Scalar coupling = a(side, home, row, k);
            multiple += coupling * a(INVERSE, other, k, column);
            onward += coupling * a(side, other, k, column);
            returning += coupling * a(opposite_of(side), other, k, column);
        }
        const Scalar old = a(DIAGONAL, home, row, column), now = old - returning;
        a(multiples_for(side), other, row, column) = multiple;
        a(waiting_room(side), home, row, column) = -onward;
        a(DIAGONAL, home, row, column) = now;
        return row != column || !a.is_swamped(magnitude(old), magnitude(now), other);
    }

    // The size of what the neighbour has put into a diagonal entry. Twice this allows for the
    // rounding of the couplings.
    __device__ __forceinline__ static Real passed_on(Factors a, int row, int side, int other) {
        Real sum = 0;
#pragma unroll 8
        for (int k = 0; k < Width; ++k)
            sum += magnitude(a(multiples_for(side), other, row, k) *
                             a(opposite_of(side), other, k, row)) *
                   a.sizes[other * Width + k];
        return sum;
    }
};

} // namespace gk::ode::band
