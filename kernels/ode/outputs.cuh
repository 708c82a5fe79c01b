// Writing the solution at the times that were asked for.
#pragma once

#include "controller.cuh"

namespace gk::ode {

// A step can pass over a pulse that none of its stages meets. So at the outputs within a step, the
// interpolant must obey the equations to within this many tolerances. With no pulse it is usually
// within 30, and seldom comes to 100.
constexpr double most_defect = 100;

// An error estimate whose square is below this has seen nothing, and lets the step grow tenfold.
constexpr double negligible_error = 1e-10;

struct Inspection {
    bool is_waiting;
    double squared_defect; // over what is allowed
    double worst_time;
};

template <class Method> struct Outputs {
    using Team = typename decltype(Method::store)::Team;
    Method &method;
    const Job &job;
    double awaited = NAN; // the time of the next, if there is one

    __device__ Number &at(int row, int index) const {
        return job.out[Team::member() * job.member_stride + row * job.time_stride +
                       index * job.component_stride];
    }

    // The last time may lie beyond the span by a rounding error.
    __device__ __forceinline__ double time_of(int row) const {
        if (row >= job.time_count) return NAN;
        return is_before(job, job.t_end, job.times[row]) ? job.t_end : job.times[row];
    }
    __device__ __forceinline__ bool is_reached(double time, double end) const {
        return job.t_end < job.t0 ? time >= end : time <= end;
    }
    __device__ __forceinline__ void await(int row) { awaited = time_of(row); }
    __device__ __forceinline__ bool is_due(double end) const { return is_reached(awaited, end); }
    __device__ __forceinline__ bool is_inside(int row, double end) const {
        return row < job.time_count && is_before(job, job.times[row], end);
    }

    // Writes those before the end of the attempt, and looks there for a pulse. One that the outputs
    // resolve can hide between the stages only if the step spans two of them.
    __device__ __forceinline__ Inspection write_inside(Control &control, double end,
                                                       double squared_error) {
        const bool may_hide_pulse = (uses_time || squared_error < negligible_error) && !job.mesh &&
                                    is_inside(control.outputs + 1, end);
        Check check = {false, job.tolerances};
        bool is_waiting = false;
        int checked = 0;
#pragma unroll 1
        for (; is_inside(control.written, end); ++control.written) {
            const int row = control.written;
            check.is_wanted = may_hide_pulse && is_before(job, control.t, job.times[row]);
            check.label = row;
            auto put = [&](Site site, Number y) { at(row, site.index) = y; };
            is_waiting = !method.interpolate(job.times[row], put, &check);
            if (is_waiting) break;
            checked += check.is_wanted;
        }
        if (checked == 0) return {is_waiting};
        const Tally defects = method.store.team.total(check.defects);
        const double square = squared_norm(defects.sum / checked, defects.peak());
        return {is_waiting, square * (1 / (most_defect * most_defect)), job.times[defects.index()]};
    }

    // `steps` counts those of this launch, which have a row each if no times were given.
    __device__ __forceinline__ void write_at_end(Control &control, double end, int steps) {
        const int first = job.time_count < 0 ? steps : control.written;
#pragma unroll 1
        while (is_due(end)) await(++control.written);
        const int stop = job.time_count < 0 ? steps + 1 : control.written;
#pragma unroll 1
        for (int row = first; row < stop; ++row)
            method.store.each_result([&](int index, Number y) { at(row, index) = y; });
    }

    // Takes back those after a terminal event.
    __device__ __forceinline__ void cut(Control &control, double stop) {
        while (control.written > control.outputs && !is_reached(time_of(control.written - 1), stop))
            --control.written;
    }

    // Those that the solve did not reach are NaN, or for an empty span, the start. A kernel that
    // only steps leaves them as they are: it serves a single solve, whose host knows where that
    // ended.
    __device__ __forceinline__ void fill_rest(Control &control) {
#pragma unroll 1
        for (int row = control.outputs; row < job.time_count; ++row)
#pragma unroll 1
            for (int i = Team::rank(); i < size; i += Team::count())
                at(row, i) = control.status == FINISHED ? method.store.initial(i) : Number(NAN);
        if (control.status == FINISHED) control.outputs = ::max(job.time_count, 0);
    }
};

} // namespace gk::ode
