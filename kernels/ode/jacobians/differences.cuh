// A provider for any right-hand side: forward differences, with one evaluation for each colour.
#pragma once

#include "jacobian.cuh"

namespace gk::ode {

constexpr double root_of_epsilon = is_same<Real, float> ? 0x1.6ap-12 : 0x1p-26;

// These two serve any provider that has no better way.
struct DifferencesAlong {
    static constexpr bool is_finite = false;

    template <class Store, class Source, class Point, class Vector, class Take>
    __device__ __forceinline__ static bool product(Store &store, Source &source, const Point &at,
                                                   Vector v, Take take) {
        // The state moves by enough to outweigh its rounding. At least that is a small share of its
        // tolerance, since a component may be far below that.
        Tally moves = {}, states = {};
        each_owned(store, [&](Site site) {
            const Number y = at.state(store, site);
            const double weight = error_weight(at.tolerances, site.index, y, y);
            moves.sum += weighted_square(v(site), weight);
            states.sum += weighted_square(y, weight);
        });
        const double move = store.team.total(moves).sum, state = store.team.total(states).sum;
        const Real scale = move > 0 ? Real(::sqrt(::fmax(1e-8, epsilon * state) / move)) : 1;
        auto make = [&](Site site) { return at.state(store, site) + scale * v(site); };
        auto compare = [&](Site site, Number slope) {
            take(site, (slope - at.slope(store, site)) / scale);
        };
        return evaluate(store, source, {at.time, SPARE, at.output, 0}, make, compare);
    }

    // The later time is within the step. Late times are coarse, and so need a longer difference.
    template <class Store, class Source, class Point, class Take>
    __device__ __forceinline__ static bool time_derivative(Store &store, Source &source,
                                                           const Point &at, Take take) {
        const double share = ::sqrt(epsilon + 0x1p-52 * ::fabs(at.time / at.step));
        const double later = source.time_inside(at.time + ::fmin(share, 1.0) * at.step);
        const double rate = 1 / (later - at.time);
        auto make = [&](Site site) { return at.state(store, site); };
        auto compare = [&](Site site, Number slope) {
            take(site, cast<Number>(cast<Wide>(slope - at.slope(store, site)) * rate));
        };
        return evaluate(store, source, {later, SPARE, at.output, 0}, make, compare);
    }
};

// An unknown moves in proportion to its size. For a small one, the change in a slope may then drown
// in the rounding of larger terms, as z's does in x + y + z - 1. So a second sweep through the
// colours moves the small ones further, and its entries replace those that rounding has spoilt.
template <class Put> class Sweeps {
    static constexpr double least_scale = is_same<Real, float> ? 1e-25 : 1e-100;
    const Space &space;
    Put put;
    Real *moves, *noises; // the first sweep's, of each column; the rounding of each row
    Real far;             // the second sweep's move
    bool is_second = false;

  public:
    // `room` is for two Reals for each unknown.
    template <class Store, class Point>
    __device__ __forceinline__ Sweeps(Store &store, const Point &at, Put put, Real *room)
        : space(store.space), put(put), moves(room), noises(room + unknowns) {
        Tally scales = {};
        each_owned(store, [&](Site site) {
            const Tolerances &given = at.tolerances;
            const double atol = atol_of(given, site.index);
            const double rtol = rtol_of(given, site.index);
            scatter(site, at.state(store, site), [&](int unknown, Real y) {
                moves[unknown] = first_move(y, atol);
                scales.add(::fmax(double(::fabs(y)), atol * reciprocal(rtol)), unknown);
            });
        });
        const double scale = store.team.total(scales).peak();
        far = Real(root_of_epsilon * (scale < least_scale || scale > 1 ? 1 : scale));
    }

    // Once the first sweep's entries are all there.
    template <class Store, class Point>
    __device__ __forceinline__ void begin_second(Store &store, const Point &at) {
        is_second = true;
        each_owned(store, [&](Site site) {
            scatter(site, at.slope(store, site), [&](int row, Real slope) {
                Real changes = 0; // Each is about root_of_epsilon of a term.
                Pattern::each_in_row(space, row, [&](int entry, int column) {
                    changes += ::fabs(put.last(entry) * moves[column]);
                });
                noises[row] = Real(4 * (epsilon * ::fabs(slope) + root_of_epsilon * changes));
            });
        });
        store.team.barrier();
    }

    __device__ __forceinline__ Number move(int colour, Site site) const {
        return gather(site, [&](int column) {
            return Pattern::colour(space, column) == colour ? stretched(moves[column]) : 0;
        });
    }

    // Takes the change in a site's slope.
    __device__ __forceinline__ void note(int colour, Site site, Number changes) {
        scatter(site, changes, [&](int row, Real change) {
            Real first = 0, old = 0;
            with_entry(row, colour, [&](int entry, int column) {
                first = moves[column];
                if (is_second) old = put.last(entry);
            });
            Real value = Real(change * reciprocal(stretched(first)));
            if (is_second) {
                const Real gap = ::fabs(value - old), least = Real(100 * root_of_epsilon) * value;
                const bool is_spoilt = gap * ::fabs(first) <= noises[row] && gap > ::fabs(least);
                if (stretched(first) == 0 || (old != 0 && !is_spoilt)) value = old;
            }
            with_entry(row, colour, [&](int entry, int) { put(entry, value); });
        });
    }

  private:
    // Away from 0, where many a domain ends. Adding it to y is exact. Even far below atol, a move
    // of more than y itself would give the wrong slope of a power.
    __device__ __forceinline__ static Real first_move(Real y, double atol) {
        const double least = ::fmin(::fmax(1e-6 * atol, least_scale), 1.0);
        const Real wanted = Real(root_of_epsilon * ::fmax(double(::fabs(y)), least));
        return (y + (y < 0 ? -wanted : wanted)) - y;
    }

    __device__ __forceinline__ Real stretched(Real first) const {
        if (!is_second) return first;
        return 100 * ::fabs(first) < far ? ::copysign(far, first) : 0;
    }

    // Calls f(entry, column) if the row has an entry of that colour.
    template <class F> __device__ __forceinline__ void with_entry(int row, int colour, F f) const {
        if constexpr (is_same<Pattern, FullPattern<false>>)
            return f(row * int(unknowns) + colour, colour);
        Pattern::each_in_row(space, row, [&](int entry, int column) {
            if (Pattern::colour(space, column) == colour) f(entry, column);
        });
    }
};

// The team evaluates for one colour after another.
template <class Room> struct Differences : DifferencesAlong {
    template <class Store, class Source, class Point, class Put>
    __device__ __forceinline__ static bool entries(Store &store, Source &source, const Point &at,
                                                   int &progress, Put put) {
        constexpr int colours = Pattern::colour_count;
        if (progress == 2 * colours) return true;
        Room room;
        Sweeps<Put> sweeps(store, at, put, room.in(store.space));
#pragma unroll 1
        for (const int second = ::max(progress, colours); progress < 2 * colours; ++progress) {
            const int colour = progress < colours ? progress : progress - colours;
            if (progress == second) sweeps.begin_second(store, at);
            if (progress >= colours) {
                Tally moved = {};
                each_owned(store, [&](Site site) { moved.sum += sweeps.move(colour, site) != 0; });
                if (store.team.total(moved).sum == 0) continue;
            }
            auto make = [&](Site site) {
                return at.state(store, site) + sweeps.move(colour, site);
            };
            auto compare = [&](Site site, Number slope) {
                if (store.owns(site)) sweeps.note(colour, site, slope - at.slope(store, site));
            };
            if (!evaluate(store, source, {at.time, SPARE, at.output, 0}, make, compare))
                return false;
            source.forget_last();
        }
        return true;
    }
};

// For a function of all components, which would leave all but one of a team's threads idle. Each
// takes colours of its own, on its own copy of the state. The store is in memory.
template <class Room> struct DifferencesAtOnce : DifferencesAlong {
    template <class Store, class Source, class Point, class Put>
    __device__ __forceinline__ static bool entries(Store &store, Source &source, const Point &at,
                                                   int &, Put put) {
        Sweeps<Put> sweeps(store, at, put, Room::in(store.space));
#pragma unroll 1
        for (int sweep = 0; sweep < 2; ++sweep) {
            if (sweep == 1) sweeps.begin_second(store, at);
#pragma unroll 1
            for (int colour = store.team.rank(); colour < Pattern::colour_count;
                 colour += store.team.count()) {
                Cell y[size];
                Number dy[size];
                bool has_moved = false;
#pragma unroll 1
                for (int i = 0; i < size; ++i) {
                    const Number move = sweeps.move(colour, {0, i});
                    write(y[i], at.state(store, {0, i}) + move);
                    has_moved |= move != 0, dy[i] = NAN;
                }
                if (!has_moved) continue;
                source.rhs(0, at.time, store.whole(y), dy);
#pragma unroll 1
                for (int i = 0; i < size; ++i)
                    sweeps.note(colour, {0, i}, dy[i] - at.slope(store, {0, i}));
            }
            store.team.barrier();
        }
        return true;
    }
};

} // namespace gk::ode
