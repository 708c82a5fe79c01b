// What the derivative of a trace uses, beyond the trace's own code. See gpukern/_trace/_derivative.
#pragma once

#include "elements.cuh"

namespace gk::trace {

template <class T> __device__ __forceinline__ T finite_or_zero(T x) {
    return isfinite(x) ? x : T(0);
}

// A fold of terms, as real parts, with their tangents, as imaginary parts. It finds the largest
// term, and the mean of the tangents of those that equal it, whatever the order.
template <class T> struct Peak {
    T value;
    int count;
    __device__ void add(T more) { *this = merge(*this, {more, 1}); }
    __device__ friend Peak merge(Peak a, Peak b) {
        if (!a.count || !b.count) return a.count ? a : b;
        if (a.value.real() != b.value.real()) return a.value.real() > b.value.real() ? a : b;
        const int count = a.count + b.count;
        const auto tangent = (a.count * a.value.imag() + b.count * b.value.imag()) / count;
        return {T(a.value.real(), tangent), count};
    }
};

} // namespace gk::trace
