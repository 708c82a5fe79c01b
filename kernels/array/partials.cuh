// Handing partial results from one block to another through global memory.
#pragma once

#include <gpukern.cuh>

namespace gk {

template <class State>
__device__ void publish(unsigned *partials, unsigned slot, const State &state) {
    constexpr int words = sizeof(detail::words<State>) / 4;
    detail::words<State> pieces = {};
    memcpy(&pieces, &state, sizeof state);
    for (int i = 0; i < words; ++i) partials[slot * words + i] = pieces.values[i];
}

// Reads past the first-level cache, which may hold an older value.
template <class State> __device__ State collect(const unsigned *partials, unsigned slot) {
    constexpr int words = sizeof(detail::words<State>) / 4;
    detail::words<State> pieces;
    for (int i = 0; i < words; ++i) pieces.values[i] = __ldcg(&partials[slot * words + i]);
    State state;
    memcpy(&state, &pieces, sizeof state);
    return state;
}

// One thread of each of `count` blocks calls it, after its block has published. The last may
// collect, and leaves the ticket at 0 again.
__device__ inline bool is_last_to_arrive(unsigned *ticket, unsigned count) {
    __threadfence();
    bool last = atomicInc(ticket, count - 1) == count - 1;
    if (last) __threadfence();
    return last;
}

} // namespace gk
