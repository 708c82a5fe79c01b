// What the stores that compute in registers have in common.
#pragma once

#include "store.cuh"

namespace gk::ode {

template <class Needs, int Slots> struct Registers {
    Number states[Slots], results[Slots], latest[Slots], vectors[Needs::vectors][Slots];

    __device__ Number state(Site site) const { return states[site.slot]; }
    __device__ void set_state(Site site, Number value) { states[site.slot] = value; }
    __device__ Number result(Site site) const { return results[site.slot]; }
    __device__ Number get(int vector, Site site) const { return vectors[vector][site.slot]; }
    __device__ void set(int vector, Site site, Number value) { vectors[vector][site.slot] = value; }

    // Registers have no addresses, so each candidate is offered the value.
    template <int First, int Stop>
    __device__ __forceinline__ void set_among(int vector, Site site, Number value) {
#pragma unroll
        for (int other = First; other < Stop; ++other) {
            Number old = get(other, site);
            set(other, site, other == vector ? value : old);
        }
    }
    __device__ Number published(int, Site site) const { return latest[site.slot]; }
    __device__ void keep_result(Site site) { results[site.slot] = latest[site.slot]; }
};

// For a store whose registers hold the system from step to step. Its first work vectors keep the
// state and the carried vectors during a pause. Worked out again, those could round differently,
// and pauses follow the clock.
template <class Store, class Needs> struct Persistent {
    static constexpr int paused_vectors = 1 + Needs::carried;
    __device__ Store &self() { return static_cast<Store &>(*this); }

    template <class F> __device__ __forceinline__ void each_result(F f) {
        self().each([&](Site site) {
            if (self().owns(site)) f(site.index, self().results[site.slot]);
        });
    }
    __device__ __forceinline__ void load(int) {
        Store &store = self();
        store.each([&](Site site) {
            if (!store.is_resumed()) {
                store.set_state(site, store.initial(site.index));
#pragma unroll
                for (int vector = 0; vector < Needs::essential; ++vector)
                    store.set(vector, site, 0);
                return;
            }
            store.set_state(site, read(store.work(0)[site.index]));
#pragma unroll
            for (int vector = 0; vector < Needs::carried; ++vector)
                store.set(vector, site, read(store.work(1 + vector)[site.index]));
        });
    }
    __device__ __forceinline__ void commit() {
        Store &store = self();
        store.each([&](Site site) {
            store.set_state(site, store.result(site));
#pragma unroll
            for (int vector = 0; vector < Needs::carried; ++vector)
                store.set(vector, site, store.get(Needs::successor(vector), site));
        });
    }
    __device__ __forceinline__ void save() {
        Store &store = self();
        store.each([&](Site site) {
            if (!store.owns(site)) return;
            write(store.work(0)[site.index], store.state(site));
#pragma unroll
            for (int vector = 0; vector < Needs::carried; ++vector)
                write(store.work(1 + vector)[site.index], store.get(vector, site));
        });
    }
};

} // namespace gk::ode
