// Cyclic reduction for a band, by a block or the grid. The unknowns are in groups, each coupled
// only to the one before it and the one after it. A level eliminates every other group, which
// leaves a system of the same form and half the size. Pivots are sought within a group.
#pragma once

#include "linear.cuh"

namespace gk::ode {

__device__ constexpr int halvings(int from, int to) {
    return from <= to ? 0 : 1 + halvings((from + 1) / 2, to);
}

// Of a level's groups, number 2k is kept and number 2k + 1 is eliminated.
template <int Groups, bool IsPeriodic> struct Level {
    static constexpr int last = halvings(Groups, 1);
    int number;

    __device__ int groups() const { return ((Groups - 1) >> number) + 1; }
    __device__ int kept() const { return (groups() + 1) / 2; }
    __device__ int eliminated() const { return number == last ? 1 : groups() / 2; }
    __device__ Level next() const { return {number + 1}; }

    // The eliminated neighbours of the kept group k, or -1.
    __device__ int before(int k) const {
        return k == 0 && IsPeriodic && groups() % 2 == 0 ? eliminated() - 1 : k - 1;
    }
    __device__ int after(int k) const { return k < eliminated() ? k : -1; }

    // A group's matrices have their home in the order of elimination, so a level's lie together.
    __device__ int home_of_eliminated(int k) const { return Groups - groups() + k; }
    __device__ static int home(int group) {
        const Level level = {__ffs(group | 1 << last) - 1};
        return level.home_of_eliminated(group >> level.number >> 1);
    }

    // A vector has a part for each level, which starts after so many groups.
    __device__ int start() const { return 2 * (Groups - groups()) + number; }
};

// `Places` is a Table with each unknown's place, which is its group times Width plus its rank
// there; and then with the places that are left empty. The arrays hold Scalars: 5 Width columns
// that are `pitch` apart, and two vectors.
template <class Scalar, int Width, int Groups, bool IsPeriodic, class Places, class Matrices,
          class Vectors>
class CyclicReduction {
    using Level = ode::Level<Groups, IsPeriodic>;
    static constexpr int length = Groups * Width, pitch = length | 1;
    static constexpr int unrolled = Width <= 4 ? Width : 1;

    // A group has five square matrices. Its equations are in the DIAGONAL, BEFORE and AFTER, and
    // its elimination multiplies the last two by the INVERSE of the first. The neighbours'
    // equations lose those multiples of them that are then kept FOR_LATER and FOR_EARLIER.
    enum Matrix { INVERSE, BEFORE, AFTER, DIAGONAL, FOR_LATER = DIAGONAL, FOR_EARLIER };
    struct Factors {
        Scalar *first;
        Real *sizes; // during a setup, of all that has gone into each diagonal entry
        __device__ Scalar &operator()(int matrix, int home, int row, int column) const {
            return first[(matrix * Width + column) * pitch + home * Width + row];
        }
    };

  public:
    static constexpr bool reads_entries = true, outlives_launch = Matrices::outlives_launch;

    template <class System> __device__ __forceinline__ Solved setup(System &system, Scalar shift) {
        auto &team = system.store.team;
        const Space &space = system.store.space;
        const Factors a = {Matrices::in(space), reinterpret_cast<Real *>(Vectors::in(space))};
        each_task(team, length, [&](int row) { assemble(system, shift, a, row); });
        Tally unsound = {}; // whose index is where a row is stored
        auto reduce = [&](auto &crew, Level level) {
            invert(crew, level, a, unsound);
            if (level.number < Level::last) eliminate(crew, level, a, unsound);
        };
        down_and_up<false>(team, space, reduce, [](auto &, Level) {});
        unsound = team.total(unsound);
        return singular_in(unsound.sum == 0 ? -1 : unknown_at(team, space, unsound.index()));
    }

    template <class System, class Make, class Take>
    __device__ __forceinline__ Solved solve(System &system, Make make, Take take, double) {
        auto &store = system.store;
        const Factors a = {Matrices::in(store.space)};
        const int *places = Places::in(store.space);
        Scalar *b = Vectors::in(store.space), *x = b + (2 * Groups + Level::last) * Width;
        each_owned(store, [&](Site site) {
            scatter(site, make(site), [&](int unknown, Scalar own) { b[places[unknown]] = own; });
        });
        each_task(store.team, length - unknowns, [&](int k) { b[places[unknowns + k]] = 0; });
        // With the level a constant, so are the offsets of all addresses.
        down_and_up<(Width <= 4)>(
            store.team, store.space, [&](auto &crew, Level level) { forward(crew, level, a, b); },
            [&](auto &crew, Level level) { back(crew, level, a, b, x); });
        store.each(
            [&](Site site) { take(site, gather(site, [&](int k) { return x[places[k]]; })); });
        return {};
    }

  private:
    template <class Crew, class F>
    __device__ __forceinline__ static void each_task(Crew &crew, int count, F f) {
#pragma unroll 1
        for (int task = Crew::rank(); task < count; task += Crew::count()) {
            f(task);
            if (count <= Crew::count()) break; // For a constant count, that leaves no loop.
        }
        crew.barrier();
    }
    // Calls f(k, row or column) for so many groups.
    template <class Crew, class F>
    __device__ __forceinline__ static void each_line(Crew &crew, int groups, F f) {
        each_task(crew, groups * Width, [&](unsigned task) { f(task / Width, task % Width); });
    }

    // Goes through the levels and back. A grid leaves the small ones to its first block, whose
    // barrier is far cheaper.
    template <bool Unrolls, class Team, class Down, class Up>
    __device__ __forceinline__ static void down_and_up(Team &team, const Space &space, Down down,
                                                       Up up) {
        using Block = BlockTeam<Team::threads>;
        constexpr bool is_grid = !is_same<Team, Block>;
        constexpr int wide = is_grid ? halvings(Groups, 4 * Team::threads / Width) : 0;
#pragma unroll 1
        for (int number = 0; number < wide; ++number) down(team, Level{number});
        if (!is_grid || blockIdx.x == 0) {
            Block block(space);
#pragma unroll(Unrolls ? Level::last + 1 : 1)
            for (int number = wide; number <= Level::last; ++number) down(block, Level{number});
#pragma unroll(Unrolls ? Level::last + 1 : 1)
            for (int number = Level::last; number >= wide; --number) up(block, Level{number});
        }
        if constexpr (is_grid) team.barrier();
#pragma unroll 1
        for (int number = wide - 1; number >= 0; --number) up(team, Level{number});
    }

    __device__ __forceinline__ static int stored_at(const Space &space, int unknown) {
        const unsigned place = Places::in(space)[unknown];
        return Level::home(place / Width) * Width + place % Width;
    }
    template <class Team>
    __device__ __forceinline__ static int unknown_at(Team &team, const Space &space, int stored) {
        Tally found = {};
        each_task(team, unknowns, [&](int k) { found.add(stored_at(space, k) == stored, k); });
        return team.total(found).index();
    }

    // An empty place gets the equation x = 0.
    template <class System>
    __device__ __forceinline__ static void assemble(System &system, Scalar shift, Factors a,
                                                    int unknown) {
        const int *places = Places::in(system.store.space);
        const int group = unsigned(places[unknown]) / Width, row = places[unknown] - group * Width;
        const int home = Level::home(group),
                  next = IsPeriodic && group == Groups - 1 ? 0 : group + 1;
#pragma unroll(unrolled)
        for (int column = 0; column < Width; ++column) {
            a(INVERSE, home, row, column) = Real(row == column);
            a(DIAGONAL, home, row, column) = Real(row == column && unknown >= unknowns);
            a(BEFORE, home, row, column) = a(AFTER, home, row, column) = 0;
        }
        if (unknown < unknowns)
            system.each_term(shift, unknown, [&](int column, Scalar term) {
                const unsigned place = places[column], other = place / Width;
                const Matrix matrix = other == group ? DIAGONAL : other == next ? AFTER : BEFORE;
                a(matrix, home, row, place % Width) += term;
            });
        a.sizes[home * Width + row] = magnitude(a(DIAGONAL, home, row, row));
    }

    // Gauss and Jordan's elimination, where a thread has one column of each matrix. Step k only
    // reads the DIAGONAL's column k, so one barrier parts it from the next.
    template <class Crew>
    __device__ __forceinline__ static void invert(Crew &crew, Level level, Factors a,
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

    // Gives false if the other group's pivots are so small that half the digits are lost, which a
    // pivot from this group would have avoided.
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
        const int opposite = BEFORE + AFTER - side;
        Real passed_on = 0; // Twice this allows for the rounding of the couplings.
#pragma unroll(unrolled)
        for (int column = 0; column < Width; ++column) {
            const Scalar multiple = times(INVERSE, column), onward = times(side, column);
            const Scalar returning = times(opposite, column);
            passed_on += magnitude(multiple * a(opposite, other, column, row)) *
                         a.sizes[other * Width + column];
            a(side == BEFORE ? FOR_LATER : FOR_EARLIER, other, row, column) = multiple;
            a(side, home, row, column) = -onward;
            a(DIAGONAL, home, row, column) -= returning;
        }
        a.sizes[home * Width + row] += 2 * passed_on;
        constexpr Real most_growth = is_same<Real, float> ? 0x1p12 : 0x1p26;
        const Real grown = magnitude(a(DIAGONAL, home, row, row));
        if (__builtin_expect(grown <= most_growth * old, true)) return true;
        Real inverse = 0; // Diagonal entries do not depend on the units of the unknowns.
#pragma unroll 1
        for (int k = 0; k < Width; ++k) inverse += magnitude(a(INVERSE, other, k, k));
        return grown * inverse <= most_growth * most_growth;
    }

    // A row of a group's matrix times that group of a vector.
    __device__ __forceinline__ static Scalar product(Factors a, int matrix, int home, int row,
                                                     const Scalar *vector, int group) {
        Scalar sum = -Scalar(0);
#pragma unroll(Width <= 8 ? Width : 4)
        for (int k = 0; k < Width; ++k) sum += a(matrix, home, row, k) * vector[group * Width + k];
        return sum;
    }

    template <class Crew>
    __device__ __forceinline__ static void forward(Crew &crew, Level level, Factors a, Scalar *b) {
        if (level.number == Level::last) return;
        const Scalar *own = b + level.start() * Width;
        each_line(crew, level.kept(), [&](int k, int row) {
            // Where there is no neighbour another stands in, so that no load waits for a branch.
            auto loss = [&](int matrix, int neighbour) {
                const int other = ::max(neighbour, 0), home = level.home_of_eliminated(other);
                const Scalar sum = product(a, matrix, home, row, own, 2 * other + 1);
                return neighbour < 0 ? Scalar(0) : sum;
            };
            b[(level.next().start() + k) * Width + row] =
                own[2 * k * Width + row] -
                (loss(FOR_LATER, level.before(k)) + loss(FOR_EARLIER, level.after(k)));
        });
    }

    template <class Crew>
    __device__ __forceinline__ static void back(Crew &crew, Level level, Factors a, const Scalar *b,
                                                Scalar *x) {
        const Scalar *sides = b + level.start() * Width, *known = x + level.next().start() * Width;
        Scalar *own = x + level.start() * Width;
        each_line(crew, level.kept(), [&](int k, int row) {
            const int home = level.home_of_eliminated(k);
            if (level.number == Level::last) {
                own[row] = product(a, INVERSE, home, row, sides, 0);
                return;
            }
            const Scalar kept = known[k * Width + row];
            if (k < level.eliminated()) // At the end of an open band, AFTER is 0.
                own[(2 * k + 1) * Width + row] =
                    product(a, INVERSE, home, row, sides, 2 * k + 1) -
                    (product(a, BEFORE, home, row, known, k) +
                     product(a, AFTER, home, row, known, k + 1 < level.kept() ? k + 1 : 0));
            own[2 * k * Width + row] = kept;
        });
    }
};

} // namespace gk::ode
