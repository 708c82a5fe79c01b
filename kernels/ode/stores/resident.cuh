// A block or the grid has the whole system in its registers. Only the buffers are in memory: shared
// for a block, and for a grid two more work vectors.
#pragma once

#include "registers.cuh"

namespace gk::ode {

template <class Team, class Needs>
using ResidentBase = StoreBase<Team, 1 + Needs::carried + (Team::is_grid ? 2 : 0)>;

template <class Team, class Needs, int Slots>
struct Resident : ResidentBase<Team, Needs>,
                  Registers<Needs, Slots>,
                  Persistent<Resident<Team, Needs, Slots>, Needs> {
    static constexpr int dealt_slots = Slots;
    __device__ explicit Resident(const Space &space) : ResidentBase<Team, Needs>(space) {}

    // A spare slot repeats the last component: a branch would keep the slots from overlapping.
    template <class F> __device__ __forceinline__ static void each(F f) {
#pragma unroll
        for (int slot = 0; slot < Slots; ++slot)
            f(Site{slot, ::min(Team::rank() + slot * Team::count(), size - 1)});
    }
    // A loop over the owned slots, for f(slot, site). That site serves only to view the buffer.
    template <class F> __device__ __forceinline__ void each_in_turn(int buffer, F f) {
#pragma unroll 1
        for (int slot = 0, index = Team::rank(); index < size; ++slot, index += Team::count()) {
            this->latest[0] = read(cells(buffer)[index]);
            f(slot, Site{0, index});
        }
    }
    __device__ static bool owns(Site site) {
        return Team::rank() + site.slot * Team::count() < size;
    }
    __device__ static bool can_evaluate(Site site, int) { return !has_effects || owns(site); }
    __device__ __forceinline__ Cell *cells(int buffer) const {
        if constexpr (Team::is_grid)
            return this->work(this->paused_vectors + buffer);
        else
            return shared_buffer<size>(buffer);
    }
    __device__ __forceinline__ void publish(int buffer, Site site, Number value) {
        this->latest[site.slot] = value;
        if (owns(site)) write(cells(buffer)[site.index], value);
    }
    __device__ State view(int buffer, Site site) const {
        return this->around(cells(buffer), site, this->latest[site.slot], false);
    }
    __device__ void expose(Site site, Number value) { publish(SPARE, site, value); }
    template <class F> __device__ __forceinline__ void with_whole(int buffer, F f) {
        f(this->whole(cells(buffer)));
    }
};

} // namespace gk::ode
