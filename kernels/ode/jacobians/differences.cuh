// A provider for any right-hand side: forward differences, with one evaluation for each colour.
#pragma once

#include "jacobian.cuh"

namespace gk::ode {

constexpr double root_of_epsilon = is_same<Real, float> ? 0x1.6ap-12 : 0x1p-26;

// These two serve any provider that has no better way.
struct DifferencesAlong {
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

// `Moves` has room for a Real for each unknown.
template <class Moves> struct Differences : DifferencesAlong {
    template <class Store, class Source, class Point, class Put>
    __device__ __forceinline__ static bool entries(Store &store, Source &source, const Point &at,
                                                   int &progress, Put put) {
        const Space &space = store.space;
        Moves room;
        Real *moves = room.in(space);
        each_owned(store, [&](Site site) {
            scatter(site, at.state(store, site),
                    [&](int unknown, Real y) { moves[unknown] = move(at, site, y); });
        });
        store.team.barrier();
#pragma unroll 1
        for (; progress < Pattern::colour_count; ++progress) {
            auto is_moved = [&](int column) { return Pattern::colour(space, column) == progress; };
            auto make = [&](Site site) {
                auto seed = [&](int unknown) { return is_moved(unknown) ? moves[unknown] : 0; };
                return at.state(store, site) + gather(site, seed);
            };
            auto compare = [&](Site site, Number slope) {
                if (!store.owns(site)) return;
                scatter(site, slope - at.slope(store, site), [&](int row, Real change) {
                    if constexpr (is_same<Pattern, FullPattern<false>>)
                        return put(row * int(unknowns) + progress, ratio(change, moves[progress]));
                    Pattern::each_in_row(space, row, [&](int entry, int column) {
                        if (is_moved(column)) put(entry, ratio(change, moves[column]));
                    });
                });
            };
            if (!evaluate(store, source, {at.time, SPARE, at.output, 0}, make, compare))
                return false;
            source.forget_last();
        }
        return true;
    }

  private:
    // Away from 0, where many a domain ends. Adding it to y is exact.
    template <class Point>
    __device__ __forceinline__ static Real move(const Point &at, Site site, Real y) {
        const Tolerances &given = at.tolerances;
        const double atol = given.atols ? given.atols[site.index] : given.atol;
        const double least = ::fmin(::fmax(atol, is_same<Real, float> ? 1e-25 : 1e-100), 1.0);
        const Real wanted = Real(root_of_epsilon * ::fmax(double(::fabs(y)), least));
        return (y + (y < 0 ? -wanted : wanted)) - y;
    }
    __device__ __forceinline__ static Real ratio(Real change, Real move) {
        return Real(change * reciprocal(move));
    }
};

} // namespace gk::ode
