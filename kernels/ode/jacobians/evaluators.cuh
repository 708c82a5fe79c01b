// Functions of the time and the state that give a vector, such as J v, df/dt or the entries of the
// user's `jac`. gpukern/ode/_jacobians/_evaluators.py writes these types. The whole team calls
//
//   run(store, t, y, v, use)
//
// which does what the elements have in common, and calls use(element). Then element(i, v) gives
// one. `v` is passed on to the function. It must be the same in both calls, unless the function's
// `prepare` ignores it. The team must meet between one run and the next.
#pragma once

#include "jacobian.cuh"

namespace gk::ode {

// The `v` of a function that takes none.
struct NoDirection {};

struct AllZeros {
    template <class Store, class V, class Use>
    __device__ __forceinline__ static void run(Store &, double, State, V, Use use) {
        use([](int, auto) { return Number(0); });
    }
};

template <class Function> struct ElementByElement {
    Function function;

    template <class Store, class V, class Use>
    __device__ __forceinline__ void run(Store &, double t, State y, V, Use use) {
        use([&](int i, auto v) { return cast<Number>(function(i, t, y, nullptr, v)); });
    }
};

// The team first fills a Shared, whose arrays are in Room.
template <class Shared, class Room, class Fill, class Function> struct AfterPasses {
    Fill fill;
    Function function;

    template <class Store, class V, class Use>
    __device__ __forceinline__ void run(Store &store, double t, State y, V v, Use use) {
        Room room;
        Shared shared;
        shared.memory = room.in(store.space);
        fill(store.team, t, y, shared, v);
        use([&](int i, auto own) { return function(i, t, y, shared, own); });
    }
};

// The first thread writes the elements to Room. So many start as zeros.
template <class Room, int Zeros, class Function> struct AllByOne {
    Function function;

    template <class Store, class V, class Use>
    __device__ __forceinline__ void run(Store &store, double t, State y, V v, Use use) {
        Room room;
        Number *elements = room.in(store.space);
        if constexpr (Zeros > 0) {
            for (int k = store.team.rank(); k < Zeros; k += store.team.count()) elements[k] = 0;
            store.team.barrier();
        }
        if (store.team.rank() == 0) function(0, t, y, elements, v);
        store.team.barrier();
        use([&](int i, auto) { return elements[i]; });
    }
};

template <class Function> __device__ __forceinline__ auto element_by_element(Function function) {
    return ElementByElement<Function>{function};
}
template <class Shared, class Room, class Fill, class Function>
__device__ __forceinline__ auto after_passes(Fill fill, Function function) {
    return AfterPasses<Shared, Room, Fill, Function>{fill, function};
}
template <class Room, int Zeros, class Function>
__device__ __forceinline__ auto all_by_one(Function function) {
    return AllByOne<Room, Zeros, Function>{function};
}

// The work vector that has a Point's state, in a store that is_in_memory.
template <class Store, int Origin, int Slope, int Output>
__device__ __forceinline__ int place_of(Store &store, const Point<Origin, Slope, Output> &) {
    return Origin == the_state ? store.place_of_state() : store.place_of_vector(Origin);
}

// Calls f(y) with the Point's state, between two meetings of the team. A store that is_in_memory
// has no need of the SPARE buffer for that.
template <class Store, class Point, class F>
__device__ __forceinline__ void with_state(Store &store, const Point &at, F f) {
    if constexpr (Store::is_in_memory) {
        store.exchange();
        f(store.whole(store.work(place_of(store, at))));
    } else {
        store.each([&](Site site) { store.publish(SPARE, site, at.state(store, site)); });
        store.exchange();
        store.with_whole(SPARE, f);
    }
    store.exchange();
}

// Calls f(site, row, entry, column) for this thread's entries of the Pattern.
template <class Store, class F> __device__ __forceinline__ void each_entry(Store &store, F f) {
    each_owned(store, [&](Site site) {
        scatter(site, Number(0), [&](int row, Real) {
            Pattern::each_in_row(store.space, row,
                                 [&](int entry, int column) { f(site, row, entry, column); });
        });
    });
}

} // namespace gk::ode
