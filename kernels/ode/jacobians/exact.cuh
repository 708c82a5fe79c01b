// The provider for a traced right-hand side, whose derivatives are compiled with it. There are
// three ways to the entries, each with fill(store, t, y, put).
#pragma once

#include "evaluators.cuh"

namespace gk::ode {

// One function has an expression for each.
template <class Function> struct SpelledOut {
    Function function;

    template <class Store, class Put>
    __device__ __forceinline__ void fill(Store &store, double t, State y, Put put) {
        if (store.team.rank() == 0) function(0, t, y, put, NoDirection());
    }
};

// A component of J v, where v has a 1 in the entry's column.
template <class Product> struct OneByOne {
    Product product;

    template <class Store, class Put>
    __device__ __forceinline__ void fill(Store &store, double t, State y, Put put) {
        product.run(store, t, y, NoDirection(), [&](auto element) {
            each_entry(store, [&](Site site, int row, int entry, int column) {
                auto unit = [&](int j) {
                    return gather(Site{0, j}, [&](int unknown) { return Real(unknown == column); });
                };
                put(entry, part_of(element(site.index, unit), row % parts));
            });
        });
    }
};

// Where the components of J v have work in common, v has a 1 in all columns of a colour.
template <class Product> struct ByColours {
    Product product;

    template <class Store, class Put>
    __device__ __forceinline__ void fill(Store &store, double t, State y, Put put) {
#pragma unroll 1
        for (int colour = 0; colour < Pattern::colour_count; ++colour) {
            auto is_moved = [&](int column) {
                return Pattern::colour(store.space, column) == colour;
            };
            auto seed = [&](int j) {
                return gather(Site{0, j}, [&](int unknown) { return Real(is_moved(unknown)); });
            };
            auto put_in_row = [&](int row, Real value) {
                if constexpr (is_same<Pattern, FullPattern<false>>)
                    return put(row * int(unknowns) + colour, value);
                Pattern::each_in_row(store.space, row, [&](int entry, int column) {
                    if (is_moved(column)) put(entry, value);
                });
            };
            product.run(store, t, y, seed, [&](auto element) {
                each_owned(store, [&](Site site) {
                    scatter(site, element(site.index, seed), put_in_row);
                });
            });
            store.team.barrier();
        }
    }
};

template <template <class> class Way, class Inner>
__device__ __forceinline__ auto filling(Inner inner) {
    return Way<Inner>{inner};
}

// `Direction` has room for a vector, unless the store is_in_memory.
template <class Direction, class Filling, class Product, class Drift> struct Exact {
    static constexpr bool is_finite = true;
    Filling filling;
    Product times_vector;
    Drift drift;

    template <class Store, class Source, class Point, class Put>
    __device__ __forceinline__ bool entries(Store &store, Source &, const Point &at, int &,
                                            Put put) {
        with_state(store, at, [&](State y) { filling.fill(store, at.time, y, put); });
        return true;
    }

    template <class Store, class Source, class Point, class Vector, class Take>
    __device__ __forceinline__ bool product(Store &store, Source &, const Point &at, Vector v,
                                            Take take) {
        Direction room;
        Cell *cells = reinterpret_cast<Cell *>(room.in(store.space));
        if constexpr (Store::is_in_memory) cells = store.cells(SPARE);
        each_owned(store, [&](Site site) { write(cells[site.index], v(site)); });
        run(
            store, at, times_vector, [&](int j) { return read(cells[j]); }, take);
        return true;
    }

    template <class Store, class Source, class Point, class Take>
    __device__ __forceinline__ bool time_derivative(Store &store, Source &, const Point &at,
                                                    Take take) {
        run(store, at, drift, NoDirection(), take);
        return true;
    }

  private:
    template <class Store, class Point, class Evaluator, class V, class Take>
    __device__ __forceinline__ static void run(Store &store, const Point &at, Evaluator &evaluator,
                                               V v, Take take) {
        with_state(store, at, [&](State y) {
            evaluator.run(store, at.time, y, v, [&](auto element) {
                store.each([&](Site site) { take(site, element(site.index, v)); });
            });
        });
    }
};

template <class Direction, class Filling, class Product, class Drift>
__device__ __forceinline__ auto exact(Filling filling, Product product, Drift drift) {
    return Exact<Direction, Filling, Product, Drift>{filling, product, drift};
}

} // namespace gk::ode
