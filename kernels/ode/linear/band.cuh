// Cyclic reduction for a band, by a block or the grid. The unknowns are in groups, each coupled
// only to the one before it and the one after it. A level eliminates every other group, which
// leaves a system of the same form and half the size. Pivots are sought within a group.
#pragma once

#include "groups.cuh"

namespace gk::ode::band {

// `Work` is NarrowGroups or WideGroups. `Places` is a Table with each unknown's place, which is its
// group times Width plus its rank there; and then with the places that are left empty. The arrays
// hold Scalars: the Factors, and two vectors.
template <class Work, class Scalar, int Width, int Groups, bool IsPeriodic, class Places,
          class Matrices, class Vectors>
class CyclicReduction {
    using Level = band::Level<Groups, IsPeriodic>;
    using Factors = band::Factors<Scalar, Width, Groups>;
    static constexpr int length = Groups * Width;
    static constexpr int unrolled = Width <= 4 ? Width : 1;

  public:
    static constexpr bool reads_entries = true, outlives_launch = Matrices::outlives_launch;

    template <class System> __device__ __forceinline__ Solved setup(System &system, Scalar shift) {
        auto &team = system.store.team;
        const Space &space = system.store.space;
        const Factors a = {Matrices::in(space), reinterpret_cast<Real *>(Vectors::in(space))};
        each_task(team, length, [&](int row) { assemble(system, shift, a, row); });
        Tally unsound = {}; // whose index is where a row is stored
        auto reduce = [&](auto &crew, Level level) {
            Work::invert(crew, space, level, a, unsound);
            if (level.number < Level::last) Work::eliminate(crew, level, a, unsound);
        };
        constexpr int few = Work::few_to_set_up(decltype(system.store.team)::threads);
        down_and_up<few, false>(team, space, reduce, [](auto &, Level) {});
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
        constexpr int few = Work::few_to_solve(decltype(store.team)::threads);
        // With the level a constant, so are the offsets of all addresses.
        down_and_up<few, (Width <= 4)>(
            store.team, store.space, [&](auto &crew, Level level) { forward(crew, level, a, b); },
            [&](auto &crew, Level level) { back(crew, level, a, b, x); });
        store.each(
            [&](Site site) { take(site, gather(site, [&](int k) { return x[places[k]]; })); });
        return {};
    }

  private:
    // Goes through the levels and back. A grid leaves those of `Few` groups to its first block.
    template <int Few, bool Unrolls, class Team, class Down, class Up>
    __device__ __forceinline__ static void down_and_up(Team &team, const Space &space, Down down,
                                                       Up up) {
        constexpr int large = Team::is_grid ? halvings(Groups, Few) : 0;
#pragma unroll 1
        for (int number = 0; number < large; ++number) down(team, Level{number});
        if (!Team::is_grid || blockIdx.x == 0) {
            BlockTeam<Team::threads> block(space);
#pragma unroll(Unrolls ? Level::last + 1 : 1)
            for (int number = large; number <= Level::last; ++number) down(block, Level{number});
#pragma unroll(Unrolls ? Level::last + 1 : 1)
            for (int number = Level::last; number >= large; --number) up(block, Level{number});
        }
        if constexpr (Team::is_grid) team.barrier();
#pragma unroll 1
        for (int number = large - 1; number >= 0; --number) up(team, Level{number});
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

    // A row of a group's matrix times that group of a vector.
    __device__ __forceinline__ static Scalar product(Factors a, int matrix, int home, int row,
                                                     const Scalar *vector, int group) {
        Scalar sum = -Scalar(0);
#pragma unroll(Width <= 8 ? Width : 16)
        for (int k = 0; k < Width; ++k) sum += a(matrix, home, row, k) * vector[group * Width + k];
        return sum;
    }

    template <class Crew>
    __device__ __forceinline__ static void forward(Crew &crew, Level level, Factors a, Scalar *b) {
        if (level.number == Level::last) return;
        const Scalar *own = b + level.start() * Width;
        Work::each_line(crew, level.kept(), [&](int k, int row) {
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
        Work::each_line(crew, level.kept(), [&](int k, int row) {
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

} // namespace gk::ode::band
