// An event's action replaces the state at its root. The step ends there, and the method starts
// afresh from the new state, which waits in the member's first row of job.acted. The second is
// for an action to write to, and the third keeps the state at the root.
#pragma once

#include "scanner.cuh"
#include "stores/store.cuh"

namespace gk::ode {

template <class Team> __device__ __forceinline__ Number *acted_state(const Job &job) {
    return job.acted + Team::member() * 3 * pitch;
}

template <class Team>
__device__ __forceinline__ void keep_root_state(const Job &job, int index, Number y) {
    acted_state<Team>(job)[index] = acted_state<Team>(job)[2 * pitch + index] = y;
}

// The share is far from a simple fraction, at which a periodic function would have its value again.
template <class Team>
__device__ __forceinline__ Number probed_state(const Job &job, Probe probe, int index) {
    const Number *state = acted_state<Team>(job);
    const Number after = state[index], before = state[2 * pitch + index];
    if (probe == ACTED) return after;
    return before + Real(probe == REVERSED ? -1.0 / 64 : 0.381966) * (after - before);
}

template <class Team> __device__ __forceinline__ void copy_state(const Number *from, Number *to) {
#pragma unroll 1
    for (int i = Team::rank(); i < size; i += Team::count()) to[i] = from[i];
}

// All of the team call action(store, event, t, state, next), where `next` starts as a copy.
template <class Store, class Action>
__device__ __forceinline__ void act(Store &store, const Job &job, Action action, int event,
                                    double t) {
    using Team = typename Store::Team;
    Number *state = acted_state<Team>(job), *next = state + pitch;
    copy_state<Team>(state, next);
    store.team.barrier();
    action(store, event, t, store.whole(reinterpret_cast<const Cell *>(state)), next);
    store.team.barrier();
    copy_state<Team>(next, state);
}

// Leaves the method as it is before its first start.
template <class Needs, class Method>
__device__ __forceinline__ void take_acted_state(Method &method, const Job &job, Control &control) {
    auto &store = method.store;
    using Store = decltype(method.store);
    const Number *state = acted_state<typename Store::Team>(job);
    store.team.barrier();
    if constexpr (Store::keeps_all) {
        store.each([&](Site site) {
            store.set_state(site, state[site.index]);
#pragma unroll
            for (int vector = 0; vector < Needs::essential; ++vector) store.set(vector, site, 0);
        });
    } else {
        store.replace([&](int index) { return state[index]; });
    }
    method.memory = {};
    control.step = job.first_step;
    control.has_acted = control.has_started = control.after_rejection = false;
}

} // namespace gk::ode
