// What the bodies that gk.fuse writes use. See gpukern/_trace/_fuse.
#pragma once

#include "../math/folds.cuh"

namespace gk::trace {

// As load(), of memory that the kernel does not write. The compiler compares each ordinary load
// with all others, which takes it 10 s for 2,000 of them.
template <class T> __device__ __forceinline__ T load_unseen(const T *array, long long index) {
    unsigned long long words[(sizeof(T) + 7) / 8];
    const T *address = array + index;
    if constexpr (sizeof(T) == 16)
        asm("ld.v2.b64 {%0, %1}, [%2];" : "=l"(words[0]), "=l"(words[1]) : "l"(address));
    else if constexpr (sizeof(T) == 8)
        asm("ld.b64 %0, [%1];" : "=l"(words[0]) : "l"(address));
    else if constexpr (sizeof(T) == 4)
        asm("ld.u32 %0, [%1];" : "=l"(words[0]) : "l"(address));
    else
        return *address;
    T value;
    memcpy(&value, words, sizeof value);
    return value;
}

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
