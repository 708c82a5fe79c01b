// What the bodies that gk.fuse writes use. See gpukern/_trace/_fuse.
#pragma once

#include "../math/folds.cuh"

namespace gk::trace {

template <class A, class B> struct Pair {
    A first;
    B second;
};

template <class A, class B> __device__ Pair<A, B> pair(A a, B b) { return {a, b}; }

// Two folds as one, whose values are pairs.
template <class A, class B> struct Both {
    using State = Pair<typename A::State, typename B::State>;

    __device__ static State start() { return {A::start(), B::start()}; }
    template <class Values> __device__ static State add(State state, Values values, long long i) {
        return {A::add(state.first, values.first, i), B::add(state.second, values.second, i)};
    }
    __device__ static State merge(State a, State b) {
        return {A::merge(a.first, b.first), B::merge(a.second, b.second)};
    }
    __device__ static auto finish(State state, long long count) {
        return pair(A::finish(state.first, count), B::finish(state.second, count));
    }
};

template <class Fold> using Finished = decltype(Fold::finish(Fold::start(), 0));

} // namespace gk::trace
