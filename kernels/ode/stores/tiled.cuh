// Blocks take one tile after another. The work vectors are two sets, which swap, of the state and
// the essential vectors; and a spare state if there are events or observables.
#pragma once

#include "window.cuh"

namespace gk::ode {

template <class Team, class Needs, int Slots>
using TileWindow = Window<Team, Needs, Slots, 2 * (1 + Needs::essential) + exposes_state>;

template <class Team, class Needs, int Slots> struct Tiled : TileWindow<Team, Needs, Slots> {
    using Base = TileWindow<Team, Needs, Slots>;
    using Base::work;
    static constexpr bool keeps_all = false;
    static constexpr int interior = Base::width - 2 * Base::halo;
    static constexpr int spare = 2 * (1 + Needs::essential);
    bool swapped = false;

    __device__ explicit Tiled(const Space &space) : Base(space) {}

    // Vector 0 is the state here, and the method's follow.
    __device__ Cell *present(int vector) const { return work(2 * vector + swapped); }
    __device__ Cell *next(int vector) const { return work(2 * vector + !swapped); }

    template <class F> __device__ __forceinline__ void for_patches(F f) {
#pragma unroll 1
        for (int tile = int(blockIdx.x); tile <= (size - 1) / interior; tile += int(gridDim.x)) {
            this->first = tile * interior;
            this->count = ::min(interior, size - this->first);
            this->each([&](Site site) {
                this->states[site.slot] = read(present(0)[site.index]);
#pragma unroll
                for (int vector = 0; vector < Needs::essential; ++vector)
                    this->set(vector, site, read(present(1 + vector)[site.index]));
            });
            __syncthreads(); // The last tile's buffers may still be in use.
            f();
        }
    }
    __device__ __forceinline__ void keep_result(Site site) {
        if (!this->owns(site)) return;
        write(next(0)[site.index], this->latest[site.slot]);
#pragma unroll
        for (int vector = 0; vector < Needs::essential; ++vector)
            write(next(1 + vector)[site.index], this->get(Needs::successor(vector), site));
    }
    __device__ Number result(Site site) const { return read(next(0)[site.index]); }
    template <class F> __device__ __forceinline__ void each_result(F f) {
        each_index([&](int index) { f(index, read(next(0)[index])); });
    }
    __device__ void expose(Site site, Number value) { write(work(spare)[site.index], value); }
    template <class F> __device__ __forceinline__ void with_whole(int buffer, F f) {
        f(this->whole(buffer == RESULT ? next(0) : work(spare)));
    }

    __device__ __forceinline__ void load(int commits) {
        swapped = commits % 2;
        if (!this->is_resumed()) replace([&](int index) { return this->initial(index); }, 0);
    }
    // The state becomes state_at(index), and the essential vectors 0.
    template <class F> __device__ __forceinline__ void replace(F state_at, int set) {
        each_index([&](int index) {
            write(work(set)[index], state_at(index));
#pragma unroll
            for (int vector = 0; vector < Needs::essential; ++vector)
                write(work(2 * (1 + vector) + set)[index], 0);
        });
        this->team.barrier();
    }
    template <class F> __device__ __forceinline__ void replace(F state_at) {
        replace(state_at, swapped);
    }
    __device__ void commit() { swapped = !swapped; }
    __device__ void save() {}

  private:
    template <class F> __device__ __forceinline__ static void each_index(F f) {
#pragma unroll 1
        for (int index = Team::rank(); index < size; index += Team::count()) f(index);
    }
};

} // namespace gk::ode
