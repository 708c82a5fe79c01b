// A provider differentiates the right-hand side: J is df/dy over the real unknowns, and has the
// `Pattern`. It is an object in the kernel, so it may hold lambdas that call the user's code. The
// whole team calls these, with `at` a Point:
//
//   bool entries(store, source, at, progress, put)
//                           some thread calls put(entry, value) for each entry of the Pattern.
//                           It may read that back with put.last(entry), and put a better one
//   bool product(store, source, at, v, take)
//                           take(site, J v) for each site, where v(site) gives a Number
//   bool time_derivative(store, source, at, take)
//                           take(site, df/dt) for each site
//
// Each may use the SPARE buffer and the vector at.output, and leaves them free for the next use.
// Linearised makes values that are not finite 0, unless the provider `is_finite`. Like a source, a
// provider gives false when it waits for the host. Then the attempt is made again, and `progress`,
// which starts as 0, tells `entries` how far it had got.
#pragma once

#include "../sources.cuh"
#include "patterns.cuh"

namespace gk::ode {

constexpr int the_state = -1;

// Where the right-hand side is differentiated. The numbers are those of a method's vectors: that
// with y, or `the_state`; that with f(time, y); and one that is free.
template <int Origin, int Slope, int Output> struct Point {
    static constexpr int output = Output;
    double time;
    double step; // of the attempt, with its sign
    const Tolerances &tolerances;

    template <class Store> __device__ __forceinline__ static Number state(Store &store, Site site) {
        if constexpr (Origin == the_state)
            return store.state(site);
        else
            return store.get(Origin, site);
    }
    template <class Store> __device__ __forceinline__ static Number slope(Store &store, Site site) {
        return store.get(Slope, site);
    }
};

// The source of an implicit method.
template <class Source, class Provider> struct Differentiable : Source {
    static constexpr bool has_constant_jacobian = is_jacobian_constant;
    Provider provider;
};

template <class Source, class Provider>
__device__ __forceinline__ auto differentiable(Source source, Provider provider) {
    return Differentiable<Source, Provider>{source, provider};
}

} // namespace gk::ode
