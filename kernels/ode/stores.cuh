// A store decides where a system's vectors live, and which thread has which component.
//
//   y(site), slope(s, site)      the state at the step's start, and the slopes
//   publish(b, site, value)      writes to one of two buffers that the right-hand side may read...
//   exchange()                   ...once this has returned
//   release()                    lets the buffer that was just read be written again
//   published(b, site), view(b, site)
//   for_patches(f)               calls f for each part of the system that is held at once
//   each(f)                      calls f(site) for this thread's sites of that part
//   owns(site)                   false where a site repeats one that another thread has
//   can_evaluate(site)           false near the ends of a tile
//   expose(site, value)          writes to a scratch state for events
//   whole_view(b)                all of the new state (NEXT) or of the scratch (SPARE)
//   each_result(f)               calls f(index, value) for the new state
//   finish_attempt(errors, merge) gives every thread the whole system's errors
//   load(control), commit(), save()
#pragma once

#include "teams.cuh"

namespace gk::ode {

// The buffers alternate from stage to stage, and this one ends up with the new state.
constexpr int NEXT = last % 2, SPARE = 1 - NEXT;

struct Site {
    int slot, index; // among the thread's, and in the system
};

template <class TeamType> struct StoreBase {
    using Team = TeamType;
    // From one sweep over the system to the next, and the first one from launch to launch.
    static constexpr bool keeps_slopes = true;
    Team team;
    const Job &job;
    Cell *work;

    __device__ StoreBase(const Job &job, int vectors)
        : team(job), job(job),
          work(reinterpret_cast<Cell *>(job.work) + Team::member() * vectors * size) {}
    __device__ Number initial(int index) const {
        return job.y0[Team::member() * job.y0_stride + index];
    }
    __device__ State state(const Cell *cells) const {
        return StateAccess::whole(cells, &job.summary->misread);
    }
    __device__ State state(const Cell *cells, Site site, Number own, bool is_window = false) const {
        return StateAccess::at(cells, &job.summary->misread, site.index, own, is_window);
    }
    template <class F> __device__ __forceinline__ void for_patches(F f) { f(); }
    __device__ void exchange() { team.barrier(); }
    __device__ void release() { team.barrier(); }
    template <class T, class Operator>
    __device__ __forceinline__ T finish_attempt(T value, Operator combine) {
        return team.all_reduce(value, combine);
    }
    __device__ static bool owns(Site) { return true; }
    __device__ static bool can_evaluate(Site) { return true; }
};

// The vectors that a thread keeps in registers.
template <int Slots> struct Registers {
    Cell states[Slots], slope_values[slopes][Slots], buffers[2][Slots];
    __device__ Cell &y(Site site) { return states[site.slot]; }
    __device__ Cell &slope(int s, Site site) { return slope_values[s][site.slot]; }
    __device__ Number published(int buffer, Site site) { return get(buffers[buffer][site.slot]); }
};

// For a store whose registers hold the system from step to step. Its first two work vectors are the
// paused state and slope: one evaluated again could round differently, and pauses follow the clock.
template <class Store> struct Persistent {
    __device__ Store &self() { return static_cast<Store &>(*this); }

    template <class F> __device__ __forceinline__ void each_result(F f) {
        self().each([&](Site site) {
            if (self().owns(site)) f(site.index, self().published(NEXT, site));
        });
    }
    __device__ __forceinline__ void load(const Control &) {
        Store &store = self();
        store.each([&](Site site) {
            put(store.y(site),
                store.job.resume ? get(store.work[site.index]) : store.initial(site.index));
            if (store.job.resume) store.slope(0, site) = store.work[size + site.index];
        });
    }
    __device__ __forceinline__ void commit() {
        Store &store = self();
        store.each([&](Site site) {
            put(store.y(site), store.published(NEXT, site));
            store.slope(0, site) = store.slope(last, site);
        });
    }
    __device__ __forceinline__ void save() {
        Store &store = self();
        store.each([&](Site site) {
            if (!store.owns(site)) return;
            store.work[site.index] = store.y(site);
            store.work[size + site.index] = store.slope(0, site);
        });
    }
};

// The whole system is in registers. Only the buffers are in memory: shared for a block, none for a
// thread, and for a grid two more work vectors.
template <class Team, int Slots>
struct Resident : StoreBase<Team>, Registers<Slots>, Persistent<Resident<Team, Slots>> {
    static constexpr bool alone = is_same<Team, ThreadTeam>;

    __device__ explicit Resident(const Job &job) : StoreBase<Team>(job, 2) {}

    // A spare slot repeats the last component: a branch would keep the slots from overlapping.
    template <class F> __device__ __forceinline__ void each(F f) {
#pragma unroll
        for (int slot = 0; slot < Slots; ++slot)
            f(Site{slot, ::min(Team::rank() + slot * Team::count(), size - 1)});
    }
    __device__ static bool owns(Site site) {
        return Team::rank() + site.slot * Team::count() < size;
    }
    __device__ __forceinline__ Cell *buffer(int b) {
        if constexpr (alone) {
            return this->buffers[b];
        } else if constexpr (is_same<Team, BlockTeam<Team::threads>>) {
            __shared__ Cell shared[2][size];
            return shared[b];
        } else {
            return this->work + (2 + b) * size;
        }
    }
    __device__ __forceinline__ void publish(int b, Site site, Number value) {
        put(this->buffers[b][site.slot], value);
        if (!alone && owns(site)) put(buffer(b)[site.index], value);
    }
    __device__ State view(int b, Site site) {
        return this->state(buffer(b), site, this->published(b, site));
    }
    __device__ void expose(Site site, Number value) { publish(SPARE, site, value); }
    __device__ State whole_view(int b) { return this->state(buffer(b)); }
    __device__ Number *slope_vector(int s) { return &this->slope_values[s][0].value; }
};

// Everything is in global memory, and each stage is one pass over it. The work vectors are the two
// buffers, the state and the slopes. A step is committed by swapping roles.
template <class Team> struct Streaming : StoreBase<Team> {
    bool swapped = false;

    __device__ explicit Streaming(const Job &job) : StoreBase<Team>(job, 3 + slopes) {}

    template <class F> __device__ __forceinline__ void each(F f) {
        for (int index = Team::rank(); index < size; index += Team::count()) {
            __builtin_assume(index >= 0);
            f(Site{0, index});
        }
    }
    __device__ int buffer_number(int b) const { return b == NEXT && swapped ? 2 : b; }
    __device__ int slope_number(int s) const {
        return 3 + (swapped && (s == 0 || s == last) ? last - s : s);
    }
    __device__ Cell *vector(int number) const { return this->work + (long long)number * size; }
    __device__ Cell &y(Site site) { return vector(swapped ? NEXT : 2)[site.index]; }
    __device__ Cell &slope(int s, Site site) { return vector(slope_number(s))[site.index]; }
    __device__ Cell *buffer(int b) { return vector(buffer_number(b)); }
    __device__ Number published(int b, Site site) { return get(buffer(b)[site.index]); }
    __device__ void publish(int b, Site site, Number value) { put(buffer(b)[site.index], value); }
    __device__ State view(int b, Site site) {
        return this->state(buffer(b), site, published(b, site));
    }
    __device__ void expose(Site site, Number value) { publish(SPARE, site, value); }
    __device__ State whole_view(int b) { return this->state(buffer(b)); }
    __device__ Number *slope_vector(int s) { return &vector(slope_number(s))->value; }
    template <class F> __device__ __forceinline__ void each_result(F f) {
        each([&](Site site) { f(site.index, published(NEXT, site)); });
    }

    __device__ __forceinline__ void load(const Control &control) {
        swapped = control.accepted % 2;
        if (!this->job.resume) each([&](Site site) { put(y(site), this->initial(site.index)); });
    }
    __device__ void commit() { swapped = !swapped; }
    __device__ void save() {}
};

} // namespace gk::ode
