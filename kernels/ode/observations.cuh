// With `observe`: a few values at each output time, instead of the state. They are taken once a
// step is accepted, so none is ever taken back. job.out has one state for each member, the last.
#pragma once

#include "outputs.cuh"

namespace gk::ode {

// `Observer` is called as observer(store, t, state, put); see observers.cuh.
template <class Method, class Needs, class Observer> struct Observations {
    using Team = typename decltype(Method::store)::Team;
    Method &method;
    const Job &job;
    Observer observer;

    // The start is an output if no times were given, and all of them if the span is empty.
    __device__ __forceinline__ void take_start(Control &control) {
        const bool is_all = job.time_count >= 0 && control.status == FINISHED;
        if (control.accepted > 0 || (job.time_count >= 0 && !is_all)) return;
        auto &store = method.store;
        store.team.barrier();
        store.for_patches(
            [&] { each_owned(store, [&](Site site) { expose(site, store.state(site), true); }); });
        store.team.barrier();
        const int rows = is_all ? job.time_count : 0;
        observe(SPARE, control.t, [&](int k, Observed value) {
            if (!is_all) static_cast<Observed *>(job.first_observed)[k] = value;
#pragma unroll 1
            for (int row = has_spans ? control.outputs : 0; row < rows; ++row) at(row, k) = value;
        });
        control.outputs = rows;
    }

    // Those of the step to `end`, of which the solve keeps the part up to `stop`.
    __device__ __forceinline__ void take_step(const Outputs<Method, Needs> &outputs,
                                              const Control &control, double end, double stop,
                                              int steps) {
        auto &store = method.store;
        const bool has_times = job.time_count >= 0;
        const int last = has_times ? control.written - 1 : steps;
#pragma unroll 1
        for (int row = has_times ? control.outputs : steps; row <= last; ++row) {
            const double time = has_times ? outputs.time_of(row) : stop;
            // A single solve cannot know which output will be its last.
            const bool keeps = row == (is_ensemble ? job.time_count - 1 : last);
            if (time == end) {
                store.expose_result();
                if (keeps) store.each_result([&](int index, Number y) { last_state(index) = y; });
            } else if constexpr (interpolates || event_count > 0) {
                const auto curve = method.interpolant(time);
                revisit(method, [&] {
                    each_owned(store, [&](Site site) { expose(site, curve.value(site), keeps); });
                });
                store.team.barrier();
            }
            observe(time == end ? RESULT : SPARE, time,
                    [&](int k, Observed value) { at(row, k) = value; });
        }
    }

    // As Outputs::fill_rest.
    __device__ __forceinline__ void fill_rest(const Control &control) {
#pragma unroll 1
        for (int row = control.outputs; row < job.time_count; ++row)
#pragma unroll 1
            for (int k = Team::rank(); k < observed_count; k += Team::count()) at(row, k) = NAN;
        if (is_ensemble && control.outputs < job.time_count) {
#pragma unroll 1
            for (int i = Team::rank(); i < size; i += Team::count()) last_state(i) = NAN;
        }
    }

  private:
    __device__ Observed &at(int row, int k) const {
        return static_cast<Observed *>(
            job.observed)[Team::member() * job.member_stride + row * job.time_stride +
                          k * job.component_stride];
    }
    __device__ Number &last_state(int index) const {
        return job.out[Team::member() * size + index];
    }
    __device__ __forceinline__ void expose(Site site, Number y, bool keeps) {
        method.store.expose(site, y);
        if (keeps) last_state(site.index) = y;
    }
    template <class Put> __device__ __forceinline__ void observe(int buffer, double t, Put put) {
        auto &store = method.store;
        store.with_whole(buffer, [&](State y) { observer(store, t, y, put); });
        store.team.barrier(); // What comes next overwrites the state.
    }
};

} // namespace gk::ode
