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
        // The state moves by about its tolerance, as in Brown and Hindmarsh (1989), or by enough
        // to outweigh its rounding.
        Tally moves = {}, states = {};
        each_owned(store, [&](Site site) {
            const Number y = at.state(store, site);
            const double weight = error_weight(at.tolerances, site.index, y, y);
            moves.sum += weighted_square(v(site), weight);
            states.sum += weighted_square(y, weight);
        });
        const double move = store.team.total(moves).sum, state = store.team.total(states).sum;
        const Real scale = move > 0 ? Real(::sqrt(::fmax(1.0, epsilon * state) / move)) : 1;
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
// in the rounding of larger terms, as z's does in x + y + z - 1. So a second sweep moves the small
// ones further, and its entries replace those that rounding has spoilt.
//
// `Room` has two Reals for each unknown, and outlives a launch if the host evaluates.
template <class Room> struct Differences : DifferencesAlong {
    template <class Store, class Source, class Point, class Put>
    __device__ __forceinline__ static bool entries(Store &store, Source &source, const Point &at,
                                                   int &progress, Put put) {
        constexpr int colours = Pattern::colour_count;
        const Space &space = store.space;
        Room room;
        Real *moves = room.in(space), *noises = moves + unknowns; // of each column; of each row
        Tally scales = {};
        each_owned(store, [&](Site site) {
            const Tolerances &given = at.tolerances;
            const double atol = given.atols ? given.atols[site.index] : given.atol;
            const double rtol = given.rtols ? given.rtols[site.index] : given.rtol;
            scatter(site, at.state(store, site), [&](int unknown, Real y) {
                moves[unknown] = first_move(y, atol);
                scales.add(::fmax(double(::fabs(y)), atol * reciprocal(rtol)), unknown);
            });
            if (progress > 0) return;
            scatter(site, at.slope(store, site),
                    [&](int row, Real slope) { noises[row] = Real(4 * epsilon) * ::fabs(slope); });
        });
        const double scale = store.team.total(scales).peak();
        const Real far = Real(root_of_epsilon * (scale < least_scale || scale > 1 ? 1 : scale));

#pragma unroll 1
        for (; progress < 2 * colours; ++progress) {
            const bool is_second = progress >= colours;
            const int colour = is_second ? progress - colours : progress;
            auto stretched = [&](Real move) -> Real {
                if (!is_second) return move;
                return 100 * ::fabs(move) < far ? ::copysign(far, move) : 0;
            };
            auto seed = [&](int column) {
                return Pattern::colour(space, column) == colour ? stretched(moves[column]) : 0;
            };
            if (is_second && !is_any(store, seed)) continue;

            auto note = [&](int row, Real change) {
                Real move = 0, old = 0;
                with_entry(space, row, colour, [&](int entry, int column) {
                    move = moves[column];
                    if (is_second) old = put.last(entry);
                });
                // A first change is about root_of_epsilon of a term, which rounds by epsilon.
                if (!is_second) noises[row] += Real(4 * root_of_epsilon) * ::fabs(change);
                const Real found = Real(change * reciprocal(stretched(move)));
                const Real gap = ::fabs(found - old), least = Real(100 * root_of_epsilon) * found;
                const bool is_spoilt = gap * ::fabs(move) <= noises[row] && gap > ::fabs(least);
                const Real value = stretched(move) != 0 && (old == 0 || is_spoilt) ? found : old;
                with_entry(space, row, colour, [&](int entry, int) { put(entry, value); });
            };
            auto make = [&](Site site) { return at.state(store, site) + gather(site, seed); };
            auto compare = [&](Site site, Number slope) {
                if (store.owns(site)) scatter(site, slope - at.slope(store, site), note);
            };
            if (!evaluate(store, source, {at.time, SPARE, at.output, 0}, make, compare))
                return false;
            source.forget_last();
        }
        return true;
    }

  private:
    static constexpr double least_scale = is_same<Real, float> ? 1e-25 : 1e-100;

    // Away from 0, where many a domain ends. Adding it to y is exact. Even far below atol, a move
    // of more than y itself would give the wrong slope of a power.
    __device__ __forceinline__ static Real first_move(Real y, double atol) {
        const double least = ::fmin(::fmax(1e-6 * atol, least_scale), 1.0);
        const Real wanted = Real(root_of_epsilon * ::fmax(double(::fabs(y)), least));
        return (y + (y < 0 ? -wanted : wanted)) - y;
    }

    // Calls f(entry, column) if the row has an entry of that colour.
    template <class F>
    __device__ __forceinline__ static void with_entry(const Space &space, int row, int colour, F f) {
        if constexpr (is_same<Pattern, FullPattern<false>>)
            return f(row * int(unknowns) + colour, colour);
        Pattern::each_in_row(space, row, [&](int entry, int column) {
            if (Pattern::colour(space, column) == colour) f(entry, column);
        });
    }

    template <class Store, class Seed>
    __device__ __forceinline__ static bool is_any(Store &store, Seed seed) {
        Tally moved = {};
        each_owned(store, [&](Site site) { moved.sum += gather(site, seed) != 0; });
        return store.team.total(moved).sum > 0;
    }
};

} // namespace gk::ode
