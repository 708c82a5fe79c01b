// What generated.cu needs around a user's expressions.
#pragma once

#include "../math/elements.cuh"

namespace gk {

// A stored element as the type that the user declared, which has its layout unless it is a Half.
template <class To, class From> __device__ To declared_as(From from) {
    if constexpr (is_same<From, FlatIndex>) {
        return from.value;
    } else if constexpr (sizeof(To) != sizeof(From)) {
        return cast<To>(from);
    } else {
        To to;
        memcpy(&to, &from, sizeof to);
        return to;
    }
}

template <class Declared, class Stored> struct Element {
    Declared value;
    __device__ explicit Element(Stored &stored) : value(declared_as<Declared>(stored)) {}
};

template <class T, class Stored> struct Element<T &, Stored> {
    Stored &stored;
    T value;
    __device__ explicit Element(Stored &stored) : stored(stored), value(declared_as<T>(stored)) {}
    __device__ ~Element() { stored = declared_as<Stored>(value); }
};

template <class Declared, class Stored> __device__ Declared pass(Element<Declared, Stored> &&held) {
    return held.value;
}

// Outputs are written back once the call has returned.
template <class Body, class Result, class... Declared, class... Stored>
__device__ Result call_with_elements(const Body &body, Result (Body::*)(Declared...) const,
                                     Stored &...stored) {
    return body.gk_evaluate(pass(Element<Declared, Stored>(stored))...);
}

template <class Body, class Result, class... Declared>
Result result_of(Result (Body::*)(Declared...) const);

// So that -INFINITY is the identity of a max of integers too.
template <class T, class Value = T> __device__ T saturated(Value value) {
    if constexpr (is_integer<T> && is_floating<Value>)
        return value <= lowest<T>() ? lowest<T>() : value >= highest<T>() ? highest<T>() : T(value);
    else
        return T(value);
}

template <class T, class Merge> struct UserFold : Merge {
    using State = T;
    template <class Value> __device__ static T add(T state, Value value, long long) {
        return Merge::merge(state, T(value));
    }
    __device__ static T finish(T state, long long) { return state; }
};

template <class T, class Merge> struct FoldWithoutIdentity {
    struct State {
        T value;
        bool present;
    };
    __device__ static State start() { return {}; }
    template <class Value> __device__ static State add(State state, Value value, long long) {
        return merge(state, {T(value), true});
    }
    __device__ static State merge(State a, State b) {
        return !a.present ? b : !b.present ? a : State{Merge::merge(a.value, b.value), true};
    }
    __device__ static T finish(State state, long long) { return state.value; }
};

} // namespace gk
