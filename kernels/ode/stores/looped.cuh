// One thread has a copy of a small system in local memory, and goes through it in loops. That is
// for rare work beside a Parked store, where code for each component would be slow to compile.
#pragma once

#include "store.cuh"

namespace gk::ode {

template <class Team, int Vectors> struct Looped : StoreBase<Team, 0> {
    static constexpr bool has_loops = true;
    // They are apart, since what has them among its members must be in memory as a whole.
    struct Cells {
        Number states[size], results[size], outputs[size], vectors[Vectors][size];
        Cell latest[size];
    };
    Cells &cells;

    __device__ Looped(const Space &space, Cells &cells) : StoreBase<Team, 0>(space), cells(cells) {}

    template <class F> __device__ __forceinline__ static void each(F f) {
#pragma unroll 1
        for (int index = 0; index < size; ++index) f(Site{index, index});
    }
    __device__ Number state(Site site) const { return cells.states[site.slot]; }
    __device__ void set_state(Site site, Number value) { cells.states[site.slot] = value; }
    __device__ Number result(Site site) const { return cells.results[site.slot]; }
    __device__ Number get(int vector, Site site) const { return cells.vectors[vector][site.slot]; }
    __device__ void set(int vector, Site site, Number value) {
        cells.vectors[vector][site.slot] = value;
    }
    __device__ void publish(int, Site site, Number value) { write(cells.latest[site.slot], value); }
    __device__ void expose(Site site, Number value) { publish(SPARE, site, value); }

    template <class F> __device__ __forceinline__ void with_whole(int, F f) {
        f(this->whole(cells.latest));
    }
    template <class F> __device__ __forceinline__ void with_both(int, int, F f) {
        f(this->whole(cells.latest), cells.outputs);
    }
    __device__ Number output(int, Site site) const { return cells.outputs[site.slot]; }
};

} // namespace gk::ode
