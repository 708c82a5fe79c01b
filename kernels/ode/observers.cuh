// A function of the whole state, as a team computes it. All threads call one of these, once the
// state is exposed, and one of them calls put(k, value) for each of the Count values. A barrier
// must follow before the state or `memory` is written again.
#pragma once

#include "../trace/passes.cuh"
#include "workspace.cuh"

namespace gk::ode {

// The first thread calls fill(values).
template <class T, int Count, class Team, class Fill, class Put>
__device__ __forceinline__ void observe_alone(Team &team, Fill fill, Put put) {
    if (team.rank() != 0) return;
    T values[Count];
    // A value that the function leaves out must not pass for a number.
    for (int k = 0; k < Count; ++k) values[k] = NAN;
    fill(values);
    for (int k = 0; k < Count; ++k) put(k, values[k]);
}

// The threads share out the calls of value(k).
template <int Count, class Team, class Value, class Put>
__device__ __forceinline__ void observe_each(Team &team, Value value, Put put) {
#pragma unroll 1
    for (int k = team.rank(); k < Count; k += team.count()) put(k, value(k));
}

template <class T> using Widened = decltype(widened(T()));

// As many sums as a team totals at once.
template <class T> struct Sums {
    static constexpr int count = 32 / sizeof(T);
    T values[count];
    __device__ friend Sums merge(Sums a, Sums b) {
#pragma unroll
        for (int k = 0; k < count; ++k) a.values[k] += b.values[k];
        return a;
    }
};

// The sums over all components i of what fill(i, terms) gives, in double precision.
template <class T, int Count, class Team, class Fill, class Put>
__device__ __forceinline__ void observe_sums(Team &team, Fill fill, Put put) {
    using Group = Sums<Widened<T>>;
    Group groups[(Count - 1) / Group::count + 1] = {};
#pragma unroll 1
    for (int i = team.rank(); i < size; i += team.count()) {
        T terms[Count] = {};
        fill(i, terms);
#pragma unroll
        for (int k = 0; k < Count; ++k)
            groups[k / Group::count].values[k % Group::count] += cast<Widened<T>>(terms[k]);
    }
#pragma unroll
    for (int k = 0; k < Count; ++k) {
        Group &group = groups[k / Group::count];
        if (k % Group::count == 0) group = team.total(group);
        if (team.rank() == 0) put(k, cast<T>(group.values[k % Group::count]));
    }
}

} // namespace gk::ode
