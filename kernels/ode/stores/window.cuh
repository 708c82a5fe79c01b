// What the stores for a right-hand side with a known reach have in common. A block takes its part
// of the system through a whole step on chip. Each evaluation spoils `reach` more sites at both
// ends, so the parts overlap by a halo, and blocks meet once a step instead of once a stage.
#pragma once

#include "registers.cuh"

namespace gk::ode {

// A block's part of the system: `count` components from `first` on, between two halos.
template <class Team, class Needs, int Slots, int WorkVectors>
struct Window : StoreBase<Team, WorkVectors>, Registers<Needs, Slots> {
    // The check for a pulse is one more evaluation.
    static constexpr int width = Team::threads * Slots, halo = reach * (Needs::depth + 1);
    int first = 0, count = 0;

    __device__ explicit Window(const Space &space) : StoreBase<Team, WorkVectors>(space) {}

    __device__ static int position(Site site) {
        return int(threadIdx.x) + site.slot * Team::threads;
    }
    __device__ bool is_within(Site site, int margin) const {
        return position(site) >= margin && position(site) < count + 2 * halo - margin;
    }
    __device__ bool owns(Site site) const { return is_within(site, halo); }
    __device__ bool can_evaluate(Site site, int depth) const {
        return is_within(site, (depth + 1) * reach);
    }

    template <class F> __device__ __forceinline__ void each(F f) const {
#pragma unroll
        for (int slot = 0; slot < Slots; ++slot) {
            // The system is wider than a window, so the index wraps once at most.
            int index = first - halo + position(Site{slot, 0});
            f(Site{slot, index < 0 ? index + size : index >= size ? index - size : index});
        }
    }
    __device__ __forceinline__ void publish(int buffer, Site site, Number value) {
        this->latest[site.slot] = value;
        write(shared_buffer<width>(buffer)[position(site)], value);
    }
    __device__ void exchange() { __syncthreads(); }
    __device__ State view(int buffer, Site site) const {
        const Cell *own = shared_buffer<width>(buffer) + position(site);
        return this->around(own, site, this->latest[site.slot], true);
    }
};

} // namespace gk::ode
