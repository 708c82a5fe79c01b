// How a reduction combines values. A fold has a State of at most 64 bytes, and:
//   start()                   the state of no values
//   add(state, value, index)  one more value; a thread adds its own in rising order of index
//   merge(a, b)               associative and, except in a scan, commutative, but for rounding
//   finish(state, count)      the result
#pragma once

#include "elements.cuh"

namespace gk {

// For a fold whose state is just a value.
template <class T, class Fold> struct Simple {
    using State = T;
    __device__ static T add(T state, T value, long long) { return Fold::merge(state, value); }
    __device__ static T finish(T state, long long) { return state; }
};

template <class T, bool Largest> struct Extreme : Simple<T, Extreme<T, Largest>> {
    __device__ static T start() { return Largest ? lowest<T>() : highest<T>(); }
    __device__ static T merge(T a, T b) {
#if __CUDA_ARCH__ >= 800
        if constexpr (is_same<T, float>) { // One instruction instead of three.
            if (Largest)
                asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
            else
                asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
            return a;
        }
#endif
        return Largest ? gk::max(a, b) : gk::min(a, b);
    }
};

// The largest of values that are not negative, so that no values give 0.
template <class T> struct Peak : Extreme<T, true> {
    __device__ static T start() { return 0; }
};

template <class T, bool Largest> struct ExtremeNumber : Simple<T, ExtremeNumber<T, Largest>> {
    __device__ static T start() { return NAN; }
    __device__ static T merge(T a, T b) { return Largest ? ::fmax(a, b) : ::fmin(a, b); }
};

template <class T, bool Largest> struct ExtremeIndex {
    using State = Indexed<T>;
    // NaN beats every number.
    __device__ static bool beats(T a, T b) { return b == b && !(Largest ? a <= b : a >= b); }
    // If nothing beats this, all values equal it, and the first index is right.
    __device__ static State start() { return {0, Extreme<T, Largest>::start()}; }
    __device__ static State add(State state, T value, long long index) {
        return beats(value, state.value) ? State{index, value} : state;
    }
    __device__ static State add(State state, State next, long long) { return merge(state, next); }
    __device__ static State merge(State a, State b) {
        return beats(b.value, a.value) || (!beats(a.value, b.value) && b.index < a.index) ? b : a;
    }
    __device__ static long long finish(State state, long long) { return state.index; }
};

template <class T> struct Sum : Simple<T, Sum<T>> {
    __device__ static T start() { return 0; }
    __device__ static T merge(T a, T b) { return a + b; }
};

template <class T> struct Mean : Sum<T> {
    __device__ static T finish(T sum, long long count) { return sum / double(count); }
};

// Powers of two are kept apart, so no partial product overflows to meet a zero or an underflow.
template <class T> struct Product {
    struct State {
        T value;
        long long steps; // The product is value * scale^steps.
    };
    static constexpr double limit = 0x1p400, scale = 0x1p600;

    // Leaves a finite value within 2^-474 to 2^424, or 0, so that two multiply safely.
    __device__ static State rescaled(T value, long long steps) {
        double size = ::fmax(::fabs(real(value)), ::fabs(imag(value)));
        if (size > limit) return {value * (1 / scale), steps + 1};
        if (size < 1 / limit) return {value * scale, steps - 1};
        return {value, steps};
    }
    __device__ static State start() { return {1, 0}; }
    __device__ static State add(State state, T value, long long) {
        return merge(state, rescaled(value, 0));
    }
    __device__ static State merge(State a, State b) {
        return rescaled(a.value * b.value, a.steps + b.steps);
    }
    __device__ static T finish(State state, long long) {
        // Three steps take any value out of range.
        for (int i = 0; i < 3 && (i < state.steps || i < -state.steps); ++i)
            state.value *= state.steps > 0 ? scale : 1 / scale;
        return state.value;
    }
};

template <> struct Product<uint64_t> : Simple<uint64_t, Product<uint64_t>> {
    __device__ static uint64_t start() { return 1; }
    __device__ static uint64_t merge(uint64_t a, uint64_t b) { return a * b; }
};

// The root of the sum, or of the mean, of squares. After Blue (1978), tiny and huge values are
// scaled and summed apart, so the result is right whenever it is representable.
template <bool Average> struct RootOfSquares {
    struct State {
        double tiny, moderate, huge;
    };
    static constexpr double limit = 0x1p400, scale = 0x1p600;

    __device__ static State start() { return {}; }
    __device__ static State add(State state, float value, long long) {
        state.moderate += norm(double(value));
        return state;
    }
    __device__ static State add(State state, double value, long long) {
        if (::fabs(value) > limit)
            state.huge += norm(value * (1 / scale));
        else if (::fabs(value) < 1 / limit)
            state.tiny += norm(value * scale);
        else
            state.moderate += norm(value); // NaN too
        return state;
    }
    template <class R> __device__ static State add(State state, complex<R> z, long long index) {
        double square = norm(cast<complex<double>>(z));
        if (square > 1 / (limit * limit) && square < limit * limit) {
            state.moderate += square;
            return state;
        }
        return add(add(state, z.real(), index), z.imag(), index);
    }
    __device__ static State merge(State a, State b) {
        return {a.tiny + b.tiny, a.moderate + b.moderate, a.huge + b.huge};
    }
    __device__ static double finish(State state, long long count) {
        double sum = state.tiny, unit = 1 / scale;
        if (state.huge != 0) {
            sum = state.huge + state.moderate * unit * unit;
            unit = scale;
        } else if (state.moderate != 0) {
            sum = state.moderate + state.tiny * unit * unit;
            unit = 1;
        }
        return ::sqrt(Average && count ? sum / double(count) : sum) * unit;
    }
};

} // namespace gk
