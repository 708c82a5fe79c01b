// One thread has a small system in its registers.
#pragma once

#include "registers.cuh"

namespace gk::ode {

template <class Store, class Team, class Needs>
struct PrivateBase : StoreBase<Team, 1 + Needs::carried>,
                     Registers<Needs, size>,
                     Persistent<Store, Needs> {
    Number outputs[size];

    __device__ explicit PrivateBase(const Space &space)
        : StoreBase<Team, 1 + Needs::carried>(space) {}

    template <class F> __device__ __forceinline__ static void each(F f) {
#pragma unroll
        for (int index = 0; index < size; ++index) f(Site{index, index});
    }
    __device__ void publish(int, Site site, Number value) { this->latest[site.slot] = value; }
    __device__ void expose(Site site, Number value) { publish(SPARE, site, value); }
    __device__ __forceinline__ void expose_result() {
        each([&](Site site) { expose(site, this->results[site.slot]); });
    }

    // The user's code gets copies. If it indexes one at run time, only that leaves the registers.
    template <class F> __device__ __forceinline__ void with_whole(int, F f) {
        Cell own[size], *cells = shown(own);
        each([&](Site site) { write(cells[site.index], this->latest[site.slot]); });
        f(this->whole(cells));
    }
    template <class F> __device__ __forceinline__ void with_both(int buffer, int, F f) {
        Number own[size], *values = shown(own);
        with_whole(buffer, [&](State y) { f(y, values); });
        each([&](Site site) { outputs[site.slot] = values[site.index]; });
    }
    __device__ Number output(int, Site site) const { return outputs[site.slot]; }

  private:
    // The optimiser would make an access past the end of a C++ array into any value that suits it,
    // and PTX does not record where one ends. An array that is declared in PTX takes its place.
    template <class T> __device__ __forceinline__ static T *shown(T *array) {
        if constexpr (shows_accesses)
            asm volatile("{ .local .align 16 .b8 shown[%1]; cvta.local.u64 %0, shown; }"
                         : "=l"(array)
                         : "n"(size * sizeof(T)));
        return array;
    }
};

template <class Team, class Needs, int Slots>
struct Private : PrivateBase<Private<Team, Needs, Slots>, Team, Needs> {
    static_assert(Slots == size);
    __device__ explicit Private(const Space &space) : PrivateBase<Private, Team, Needs>(space) {}
};

} // namespace gk::ode
