// Writing the solution at the times that were asked for.
#pragma once

#include "controller.cuh"

namespace gk::ode {

// A step can pass over a pulse that none of its stages meets, or give too much weight to one that
// meets it. So at the outputs within a step, the interpolant must obey the equations. Its defect is
// h times its derivative's difference from the right-hand side, over the tolerances.
//
// With no pulse that is some tens of times the worst component's error. This step's error may be
// small by chance, or large because of the pulse, so the last step's counts too.
template <int Degree> __device__ inline float allowed_defect(float error, float last_error) {
    constexpr float least = 3, per_error = Degree > 4 ? 400 : 100;
    const float usual = ::fminf(4 * ::fmaxf(error, last_error), 1);
    return least + per_error * ::fmaxf(usual, last_error);
}

// At a pulse's edges the estimate can be a hundredth of the true error. So after a defect of
// `flagrant` times what is allowed, estimates count `caution` times for the rest of the solve.
constexpr double flagrant = 5, caution = 10;

// Stages are at most half a step apart, so a pulse hides only in a step that is twice as long. One
// in t may be as short as the outputs are apart. One that the state runs into is taken to span
// three.
template <class Method>
constexpr int outputs_to_hide_pulse = (uses_time ? 1 : 3) * (evaluates_only_ends<Method> ? 1 : 2);

struct Inspection {
    bool is_waiting;
    double squared_defect; // over what is allowed
    double worst_time;
};

template <class Method, class Needs> struct Outputs {
    using Team = typename decltype(Method::store)::Team;
    Method &method;
    const Job &job;
    double next_time = NAN; // if there is one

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
        return is_backward(job) ? time >= end : time <= end;
    }
    __device__ __forceinline__ void aim_at(int row) { next_time = time_of(row); }
    __device__ __forceinline__ bool is_due(double end) const { return is_reached(next_time, end); }
    __device__ __forceinline__ bool is_inside(int row, double end) const {
        return row < job.time_count && is_before(job, job.times[row], end);
    }

    // Writes those before the end of the attempt, and looks there for a pulse.
    __device__ __forceinline__ Inspection write_inside(Control &control, double end,
                                                       double squared_peak) {
        if (!is_inside(control.written, end)) return {};
        const bool checks =
            !job.mesh && is_inside(control.outputs + outputs_to_hide_pulse<Method> - 1, end);
        if (observes && !checks) {
            while (is_inside(control.written, end)) ++control.written;
            return {};
        }
        Tally defects = {}; // whose index is a row
        bool is_waiting = false;
        int row = 0;
        revisit(method, [&] {
#pragma unroll 1
            for (row = control.written; is_inside(row, end); ++row) {
                const auto curve = method.interpolant(job.times[row]);
                if constexpr (!observes)
                    each_owned(method.store,
                               [&](Site site) { at(row, site.index) = curve.value(site); });
                if (!checks || !is_before(job, control.t, job.times[row])) continue;
                is_waiting = !add_defects(defects, curve, row, end - control.t);
                if (is_waiting) break;
            }
        });
        control.written = row;
        if (!checks) return {is_waiting};
        defects = method.store.team.total(defects);
        const double allowed =
            allowed_defect<Method::degree>(::sqrtf(float(squared_peak)), control.last_peak);
        const double excess = defects.peak() / (allowed * allowed);
        return {is_waiting, excess, excess >= 1 ? job.times[defects.index()] : end};
    }

    template <class Curve>
    __device__ __forceinline__ bool add_defects(Tally &defects, const Curve &curve, int row,
                                                double h) {
        auto &store = method.store;
        auto add = [&](Site site, Number y, Number defect) {
            if (!store.owns(site)) return;
            const double weight =
                shared_error_weight(job.tolerances, site.index, store.state(site), y);
            const double square = weighted_square(defect, weight);
            // An interpolant may leave the right-hand side's domain where no stage did.
            defects.add(square == square ? square : 0, row);
        };
        const Stage stage = {job.times[row], SPARE, Needs::vectors, Needs::depth};
        auto value = [&](Site site) { return curve.value(site); };
        if constexpr (measures_defects<Method>) {
            auto take = [&](Site site, Number defect) { add(site, value(site), defect); };
            if (!method.measure_defect(curve, stage, job.tolerances, take)) return false;
        } else {
            auto compare = [&](Site site, Number slope) {
                add(site, store.published(SPARE, site), Real(h) * (slope - curve.derivative(site)));
            };
            if (!evaluate(store, method.source, stage, value, compare)) return false;
        }
        method.source.forget_last();
        return true;
    }

    // Constraints may have changed y0. That is also all the output of an empty span.
    __device__ __forceinline__ void write_start(Control &control) {
        const int rows = !observes && control.status == FINISHED ? ::max(job.time_count, 0) : 0;
        each_owned(method.store, [&](Site site) {
            const Number y = method.store.state(site);
            if (job.starts) job.starts[Team::member() * size + site.index] = y;
#pragma unroll 1
            for (int row = has_spans ? control.outputs : 0; row < rows; ++row)
                at(row, site.index) = y;
        });
        if (!has_spans || rows > 0) control.outputs = rows;
    }

    // The step's start and then its coefficients, a vector each.
    __device__ __forceinline__ void write_polynomial(int steps) {
        const long long row = Team::member() * job.step_room + steps;
        Number *vectors = job.polynomials + row * (kept_degree + 1) * size;
        revisit(method, [&] {
            each_owned(method.store, [&](Site site) {
                vectors[site.index] = method.store.state(site);
#pragma unroll 1
                for (int power = 0; power < Method::degree; ++power)
                    vectors[(1LL + power) * size + site.index] = method.coefficient(power, site);
                for (int power = Method::degree; power < kept_degree; ++power)
                    vectors[(1LL + power) * size + site.index] = 0;
            });
        });
    }

    // `steps` counts those of this launch, which have a row each if no times were given.
    __device__ __forceinline__ void write_at_end(Control &control, double end, int steps) {
        const int first = job.time_count < 0 ? steps : control.written;
#pragma unroll 1
        while (is_due(end)) aim_at(++control.written);
        if constexpr (observes) return;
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
