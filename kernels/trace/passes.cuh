// What a team does together for a trace. A team is one thread or whole warps, with rank(), count(),
// barrier() and total(value), and at most Team::most_threads. `element(row, k)` computes what is
// summed.
#pragma once

#include "elements.cuh"

namespace gk::trace {

// Several folds, so that the team meets once for all of them.
template <class Fold, class... Others> struct Totals {
    Fold first;
    Totals<Others...> rest;

    template <class T, class... More> __device__ void add(T value, More... more) {
        first.add(value);
        rest.add(more...);
    }
    template <class T, class... More> __device__ void store(T &result, More &...more) const {
        result = cast<T>(first.value);
        rest.store(more...);
    }
    __device__ friend Totals merge(Totals a, Totals b) {
        return {merge(a.first, b.first), merge(a.rest, b.rest)};
    }
};

template <class Fold> struct Totals<Fold> {
    Fold first;

    template <class T> __device__ void add(T value) { first.add(value); }
    template <class T> __device__ void store(T &result) const { result = cast<T>(first.value); }
    __device__ friend Totals merge(Totals a, Totals b) { return {merge(a.first, b.first)}; }
};

// Enough to keep the team busy, and for a long row to be read in whole lines of the cache.
__device__ constexpr int lanes_for_row(long long rows, int length, int threads) {
    int lanes = 1;
    while (lanes < 32 && lanes < threads && 4 * lanes <= length &&
           (2 * rows * lanes <= threads || (length >= 256 && lanes < 8)))
        lanes *= 2;
    return lanes;
}

template <class Fold, int Rows, int Length, class Team, class T, class Element>
__device__ __forceinline__ void fold_rows(Team &team, T *results, Element element) {
    constexpr int lanes = lanes_for_row(Rows, Length, Team::most_threads);
    const int lane = team.rank() % lanes;
#pragma unroll 1
    for (int first = 0; first < Rows; first += team.count() / lanes) {
        const int row = first + team.rank() / lanes;
        Fold fold = {};
        if (row < Rows) {
#pragma unroll 4
            for (int k = lane; k < Length; k += lanes) fold.add(element(row, k));
        }
#pragma unroll
        for (int distance = 1; distance < lanes; distance *= 2) {
            auto from_partner = [=](unsigned word) { return __shfl_xor_sync(~0u, word, distance); };
            fold = merge(fold, detail::shuffle_words(fold, from_partner));
        }
        if (row < Rows && lane == 0) store(results, row, cast<T>(fold.value));
    }
}

// Cumulative sums of short rows.
template <int Rows, int Length, class Team, class T, class Element>
__device__ __forceinline__ void sum_up_rows(Team &team, T *results, Element element) {
#pragma unroll 1
    for (int row = team.rank(); row < Rows; row += team.count()) {
        Sum<T> sum = {};
#pragma unroll 1
        for (int k = 0; k < Length; ++k) {
            sum.add(element(row, k));
            store(results, row * Length + k, sum.value);
        }
    }
}

} // namespace gk::trace
