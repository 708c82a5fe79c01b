// The providers for the user's `jac`. It may be only roughly right, so products come from
// differences.
#pragma once

#include "differences.cuh"
#include "evaluators.cuh"

namespace gk::ode {

// Which element of its result is df_i/dy_j. A function of i and j gets j as its `v`.
struct ByPlace {
    __device__ static int element(int i, int) { return i; }
};
struct Square {
    __device__ static int element(int i, int j) { return i * size + j; }
};
template <int Upper> struct Packed {
    __device__ static int element(int i, int j) { return (Upper + i - j) * size + j; }
};

template <class Layout, class Evaluator> struct Compiled : DifferencesAlong {
    Evaluator jac;

    template <class Store, class Source, class Point, class Put>
    __device__ __forceinline__ bool entries(Store &store, Source &, const Point &at, int &,
                                            Put put) {
        with_state(store, at, [&](State y) {
            jac.run(store, at.time, y, 0, [&](auto element) {
                each_entry(store, [&](Site site, int row, int entry, int column) {
                    const int j = column / parts;
                    const Number slope = element(Layout::element(site.index, j), j);
                    // Multiplying by a + bi is the real matrix (a, -b; b, a).
                    const int turn = row % parts - column % parts;
                    put(entry, turn == 0 ? real(slope) : Real(turn) * imag(slope));
                });
            });
        });
        return true;
    }
};

template <class Layout, class Evaluator> __device__ __forceinline__ auto compiled(Evaluator jac) {
    return Compiled<Layout, Evaluator>{{}, jac};
}

// The host has put the entries in space.jacobian: once, or else whenever it is asked.
template <bool IsConstant> struct Uploaded : DifferencesAlong {
    template <class Store, class Source, class Point, class Put>
    __device__ __forceinline__ static bool entries(Store &store, Source &, const Point &at,
                                                   int &progress, Put put) {
        if constexpr (!IsConstant) {
            if (progress == 0) {
                progress = 1;
                Summary &summary = *store.space.summary;
                if (store.team.rank() == 0)
                    summary.requests[summary.request_count++] = {at.time, place_of(store, at), -1};
                return false;
            }
        }
        const Real *values = static_cast<const Real *>(store.space.jacobian);
        each_entry(store, [&](Site, int, int entry, int) { put(entry, values[entry]); });
        return true;
    }
};

} // namespace gk::ode
