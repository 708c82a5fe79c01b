// Fourier transforms of rows by a team, in Stockham's form: each pass reads one array and writes
// another, and the result needs no reordering. `Sign` is that of the exponent, and `root(k)` gives
// exp(-2 pi i k / Length).
#pragma once

#include "elements.cuh"

namespace gk::trace {

// The transform of x, in place.
template <int Sign, int Radix, class R>
__device__ __forceinline__ void butterfly(complex<R> (&x)[Radix]) {
    auto turned = [](complex<R> z) { return Sign > 0 ? trace::times_i(z) : -trace::times_i(z); };
    auto set_pair = [&](int first, int second, complex<R> even, complex<R> odd) {
        x[first] = even + odd, x[second] = even - odd;
    };
    if constexpr (Radix == 2) {
        set_pair(0, 1, x[0], x[1]);
    } else if constexpr (Radix == 3) {
        constexpr R sine = R(0.86602540378443864676);
        const auto sum = x[1] + x[2];
        set_pair(1, 2, x[0] - R(0.5) * sum, turned(sine * (x[1] - x[2])));
        x[0] += sum;
    } else if constexpr (Radix == 4) {
        const auto difference = x[0] - x[2], other = turned(x[1] - x[3]);
        set_pair(0, 2, x[0] + x[2], x[1] + x[3]);
        set_pair(1, 3, difference, other);
    } else {
        constexpr R cos1 = R(0.30901699437494742410), cos2 = R(-0.80901699437494742410);
        constexpr R sin1 = R(0.95105651629515357212), sin2 = R(0.58778525229247312917);
        const auto sum1 = x[1] + x[4], sum2 = x[2] + x[3];
        const auto odd1 = x[1] - x[4], odd2 = x[2] - x[3];
        set_pair(1, 4, x[0] + cos1 * sum1 + cos2 * sum2, turned(sin1 * odd1 + sin2 * odd2));
        set_pair(2, 3, x[0] + cos2 * sum1 + cos1 * sum2, turned(sin2 * odd1 - sin1 * odd2));
        x[0] += sum1 + sum2;
    }
}

// Joins transforms of length `span`, Radix at a time. Passes of 4 and 2 come before the others, so
// their span is a power of 2.
template <int Radix, int Rows, int Length, int Sign, class Team, class T, class Root, class Element>
__device__ __forceinline__ void fft_pass(Team &team, unsigned span, T *results, Root root,
                                         Element element) {
    constexpr unsigned part = Length / Radix;
    const unsigned root_step = Radix % 2 ? part / span : part >> (31 - __clz(int(span)));
#pragma unroll 1
    for (unsigned task = team.rank(); task < Rows * part; task += team.count()) {
        const unsigned row = Rows > 1 ? task / part : 0, j = task - row * part;
        const unsigned k = Radix % 2 ? j % span : j & (span - 1);
        T x[Radix];
#pragma unroll
        for (int r = 0; r < Radix; ++r) {
            x[r] = element(int(row), int(j + r * part));
            if (r == 0 || span == 1) continue;
            const T factor = root(int(r * k * root_step));
            x[r] *= Sign < 0 ? factor : conj(factor);
        }
        butterfly<Sign>(x);
#pragma unroll
        for (int r = 0; r < Radix; ++r)
            store(results, int(row * Length + (j - k) * Radix + k + r * span), x[r]);
    }
}

// How many passes a transform of this length has with this radix.
__device__ constexpr int passes_of(int radix, int length) {
    int count = 0;
    for (; length % radix == 0; length /= radix) ++count;
    return radix == 2 ? count % 2 : count;
}

// One that is under way.
template <int Rows, int Length, int Sign, class T> struct Transform {
    T *from, *to;
    unsigned span;

    template <int Radix, int Count, class Team, class Root>
    __device__ __forceinline__ void passes(Team &team, Root root) {
        if constexpr (Count > 0) {
#pragma unroll 1
            for (int pass = 0; pass < Count; ++pass, span *= Radix) {
                team.barrier();
                T *const source = from;
                auto earlier = [=](int row, int k) { return load(source, row * Length + k); };
                fft_pass<Radix, Rows, Length, Sign>(team, span, to, root, earlier);
                from = to, to = source;
            }
        }
    }
};

// After the next barrier, the results can be read and `spare`, which is as large, is free again.
template <int Rows, int Length, int Sign, class Team, class T, class Root, class Element>
__device__ __forceinline__ void fft(Team &team, T *results, void *spare, Root root,
                                    Element element) {
    constexpr int first = Length % 4 == 0 ? 4 : Length % 2 == 0 ? 2 : Length % 3 == 0 ? 3 : 5;
    constexpr int rest = Length / first;
    constexpr int later =
        passes_of(4, rest) + passes_of(2, rest) + passes_of(3, rest) + passes_of(5, rest);
    T *from = later % 2 ? static_cast<T *>(spare) : results;
    T *to = later % 2 ? results : static_cast<T *>(spare);
    fft_pass<first, Rows, Length, Sign>(team, 1, from, root, element);
    Transform<Rows, Length, Sign, T> transform = {from, to, first};
    transform.template passes<4, passes_of(4, rest)>(team, root);
    transform.template passes<2, passes_of(2, rest)>(team, root);
    transform.template passes<3, passes_of(3, rest)>(team, root);
    transform.template passes<5, passes_of(5, rest)>(team, root);
}

} // namespace gk::trace
