// The step loop. It owns time and output, and pauses when a buffer is full or its time is up.
#pragma once

#include "events.cuh"

namespace gk::ode {

__device__ inline long long nanoseconds() {
    long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

template <class Stepper, class EventFunction, bool Dense> class Driver {
    using Store = decltype(Stepper::store);
    const Job &job;
    Stepper &stepper;
    Events<Stepper, EventFunction> events;
    Control control;
    int attempts = 0, steps = 0; // in this launch

    __device__ bool leads() const { return Store::Team::rank() == 0; }

    __device__ Number &output(int row, int index) const {
        return job.out[Store::Team::member() * job.member_stride + row * job.time_stride +
                       index * job.component_stride];
    }

    // Returns false if it must wait for the host, as do the others.
    __device__ __forceinline__ bool start() {
        if (Store::keeps_slopes && !stepper.take_first_slope()) return false;
        auto worst = stepper.find_worst([&](auto consider) {
            stepper.sweep([&] {
                stepper.each_owned([&](Site site) {
                    bool bad_slope = !isfinite(get(stepper.store.slope(0, site)));
                    consider(site, !isfinite(stepper.y(site)) ? 2 : bad_slope ? 1 : 0);
                });
            });
        });
        if (worst.value > 0) {
            control.worst = int(worst.index);
            control.status = worst.value == 2 ? BAD_STATE : BAD_SLOPE;
        } else if (job.t0 == job.t_end) {
            control.status = FINISHED;
        } else {
            double step = job.first_step;
            if (step == 0 && !choose_first_step(stepper, step)) return false;
            control.step = step;
            if constexpr (event_count > 0) events.start();
        }
        return true;
    }

    // The last time may lie beyond the span by a rounding error.
    __device__ bool has_output_by(double time) const {
        return control.outputs < job.time_count &&
               (time == job.t_end || direction(job) * (job.times[control.outputs] - time) <= 0);
    }

    __device__ __forceinline__ void write_outputs(double stop) {
        for (bool every = job.time_count < 0; every || has_output_by(stop); every = false) {
            int row = every ? steps : control.outputs;
            double time = every ? stop : job.times[control.outputs++];
            if (direction(job) * (time - stepper.end) >= 0)
                stepper.store.each_result([&](int i, Number y) { output(row, i) = y; });
            else
                stepper.interpolate(time,
                                    [&](Site site, Number y) { output(row, site.index) = y; });
        }
    }

    __device__ __forceinline__ bool accept() {
        bool crossed = false;
        if constexpr (event_count > 0) crossed = events.test();
        if (slopes > last + 1 && (Dense || crossed || has_output_by(stepper.end))) {
            if (Store::keeps_slopes && !stepper.extend()) return false;
            ++control.interpolated;
        }
        double stop = stepper.end;
        if (stop == job.t_end) control.status = FINISHED;
        if constexpr (event_count > 0)
            if (events.record(stop)) control.status = STOPPED_BY_EVENT;
        write_outputs(stop);
        if constexpr (Dense) stepper.write_polynomial(job.dense + (degree + 1LL) * size * steps);
        control.t = stop;
        ++control.accepted;
        ++steps;
        return true;
    }

    __device__ __forceinline__ Status find_failure(bool accepted, double squared_error) {
        if (!accepted && (job.mesh || is_too_small(job, control.t, control.step)))
            return squared_error == squared_error ? STEP_TOO_SMALL : NOT_FINITE;
        if (accepted && is_hopelessly_stiff(stepper, control)) return STIFF;
        return control.attempts >= job.step_limit ? TOO_MANY_STEPS : RUNNING;
    }

    __device__ __forceinline__ bool attempt() {
        stepper.t = control.t;
        stepper.end = propose_end(job, control);
        double squared_error;
        if (!stepper.attempt(squared_error)) return false;
        // A tiny max_step may not move the time at all.
        bool accepted = squared_error < (job.mesh ? INFINITY : 1) && stepper.end != stepper.t;
        if (accepted && !accept()) return false;
        if (job.log && leads())
            job.log[attempts] = {stepper.t, stepper.end, squared_error, accepted};
        ++attempts;
        ++control.attempts;
        double step = ::fabs(stepper.h());
        // An endless span can make a step infinite, which no factor would shrink.
        control.step =
            next_step(step < 0x1p1000 ? step : 0x1p1000, squared_error, control.after_rejection);
        control.after_rejection = !accepted;
        if (control.status == RUNNING) {
            control.status = find_failure(accepted, squared_error);
            if (control.status != RUNNING) control.worst = stepper.worst_component();
        }
        if (accepted) stepper.store.commit();
        return true;
    }

    __device__ __forceinline__ bool must_pause(long long deadline) {
        if (attempts == job.log_room || steps == job.step_room) return true;
        if (event_count > 0 && events.recorded + event_count > job.event_room) return true;
        // Agreeing on the time costs a reduction, so after the first attempts it is done rarely.
        if (attempts % 32 != 0 && attempts != 1 && attempts != 4) return false;
        const volatile unsigned long long &misread = job.summary->misread;
        bool is_futile = control.after_rejection && leads() && misread != 0;
        return from_leader(stepper.store.team, int(is_futile || nanoseconds() > deadline));
    }

    // The outputs that the solve did not reach are NaN, or for an empty span, the start.
    __device__ __forceinline__ void fill_outputs() {
        for (int row = control.outputs; row < job.time_count; ++row)
            for (int i = Store::Team::rank(); i < size; i += Store::Team::count())
                output(row, i) =
                    control.status == FINISHED ? stepper.store.initial(i) : Number(NAN);
        if (control.status == FINISHED) control.outputs = ::max(job.time_count, 0);
    }

    __device__ __forceinline__ void run() {
        long long deadline = nanoseconds() + job.slice;
        stepper.store.load(control);
        stepper.t = control.t;
        if constexpr (event_count > 0) events.crossings = *job.crossings;
        if (control.step == 0 && control.attempts == 0) {
            if (!start()) return;
            stepper.source.start_attempt();
        }
        while (control.status == RUNNING) {
            if (!attempt()) return;
            stepper.source.start_attempt();
            if (must_pause(deadline)) return;
        }
    }

  public:
    __device__ Driver(Stepper &stepper, EventFunction function)
        : job(stepper.store.job), stepper(stepper), events{stepper, function}, control{job.t0} {}

    __device__ __forceinline__ void solve() {
        if (job.resume) control = job.controls[Store::Team::member()];
        if (control.status != RUNNING) return;
        run();
        if (control.status == RUNNING)
            stepper.store.save();
        else
            fill_outputs();
        stepper.store.team.barrier(); // All have read what the leader now overwrites.
        if (!leads()) return;
        job.controls[Store::Team::member()] = control;
        if (control.status == RUNNING) atomicAdd(&job.summary->unfinished, 1);
        if constexpr (event_count > 0) {
            *job.crossings = events.crossings;
            job.summary->events = events.recorded;
        }
    }

    // One step from t0 to t_end, whatever its error. The outputs are the new state and the error.
    __device__ __forceinline__ void step() {
        stepper.store.load(Control());
        stepper.t = job.t0;
        stepper.end = job.t_end;
        double unused;
        if ((Store::keeps_slopes && !stepper.take_first_slope()) || !stepper.attempt(unused))
            return;
        stepper.store.each_result([&](int i, Number y) { output(0, i) = y; });
        stepper.revisit([&](Site site) { output(1, site.index) = stepper.local_error(site); });
    }
};

} // namespace gk::ode
