// The one step controller. Its rules are those of Hairer, Norsett and Wanner (Solving Ordinary
// Differential Equations I, section II.4) with SciPy's constants, so it takes SciPy's steps.
#pragma once

#include "stepper.cuh"

namespace gk::ode {

constexpr double safety = 0.9, least_factor = 0.2, greatest_factor = 10;

__device__ inline double direction(const Job &job) { return job.t_end < job.t0 ? -1 : 1; }

// A step of this size from t, or the smallest allowed if that is larger: 10 units in t's last
// place.
__device__ __forceinline__ double at_least_smallest(const Job &job, double t, double step) {
    if (step > 0x1p-48 * ::fabs(t) + DBL_MIN) return step;
    return ::fmax(step, 10 * ::fabs(::nextafter(t, direction(job) * INFINITY) - t));
}

__device__ __forceinline__ bool is_too_small(const Job &job, double t, double step) {
    return at_least_smallest(job, t, step) > step;
}

// Where a step of this size from t ends, within the span.
__device__ inline double advance(const Job &job, double t, double step) {
    double end = t + direction(job) * step;
    return direction(job) * (end - job.t_end) > 0 ? job.t_end : end;
}

__device__ inline double propose_end(const Job &job, const Control &control) {
    if (job.mesh) return job.mesh[control.accepted];
    double step = at_least_smallest(job, control.t, control.step);
    return advance(job, control.t, step < job.max_step ? step : job.max_step);
}

// x^(-1/Power) for x in float's range, and 0 or NaN above it. pow() would be a third of a small
// system's step, so a float estimate is corrected with the series of (1 - residual)^(-1/Power), to
// double precision.
template <int Power> __device__ __forceinline__ double inverse_root(double x) {
    double estimate = __powf(float(x), -1.0f / Power), product = x, square = estimate;
#pragma unroll
    for (int n = Power; n; n >>= 1, square *= square)
        if (n & 1) product *= square;
    constexpr double first = 1.0 / Power, second = first * (first + 1) / 2;
    double residual = 1 - product;
    return estimate + estimate * residual * (first + second * residual);
}

// The size of the next attempt. An error of NaN shrinks it as far as one rejection may.
__device__ __forceinline__ double next_step(double step, double squared_error,
                                            bool after_rejection) {
    double factor = safety * inverse_root<2 * (error_order + 1)>(squared_error + 1e-36);
    double most = after_rejection ? 1 : greatest_factor;
    return step * (factor > most ? most : factor > least_factor ? factor : least_factor);
}

// The norm of a vector over the tolerances at the start, whatever its magnitude.
template <class Stepper, class Visit>
__device__ __forceinline__ double scaled_norm(Stepper &stepper, Visit visit) {
    using Norm = typename Stepper::Norm;
    auto sums = Norm::start();
    visit([&](Site site, Number value) {
        sums = Norm::add(
            sums,
            error_ratio(value, stepper.y(site), Number(0), stepper.rtol(site), stepper.atol(site)),
            0);
    });
    sums = stepper.store.team.all_reduce(sums, [](auto a, auto b) { return Norm::merge(a, b); });
    return Norm::finish(sums, size);
}

// Chooses the first step from the state, its slope and one Euler step.
template <class Stepper>
__device__ __forceinline__ bool choose_first_step(Stepper &stepper, double &step) {
    const Job &job = stepper.store.job;
    auto slope = [&](int s, Site site) { return get(stepper.store.slope(s, site)); };
    auto norm_of = [&](auto value) {
        return scaled_norm(stepper, [&](auto add) {
            stepper.sweep([&] { stepper.each_owned([&](Site site) { add(site, value(site)); }); });
        });
    };
    double state = norm_of([&](Site site) { return stepper.y(site); });
    double rate = norm_of([&](Site site) { return slope(0, site); });
    double span = ::fabs(job.t_end - job.t0), trial = 0.01 * state / rate;
    // The rate is infinite if a component starts at 0 with no absolute tolerance.
    if (state < 1e-5 || rate < 1e-5 || !(trial > 0)) trial = 1e-6;
    trial = ::fmin(trial, span);

    bool complete = true;
    double change = scaled_norm(stepper, [&](auto add) {
        stepper.sweep([&] {
            complete = stepper.template evaluate<1>(advance(job, job.t0, trial), [&](Site site) {
                return stepper.y(site) + Real(direction(job) * trial) * slope(0, site);
            });
            if (complete)
                stepper.each_owned([&](Site site) { add(site, slope(1, site) - slope(0, site)); });
        });
    });
    double fastest = ::fmax(rate, change / trial);
    double estimate = fastest <= 1e-15 ? ::fmax(1e-6, 1e-3 * trial)
                                       : ::pow(0.01 / fastest, 1.0 / (error_order + 1));
    step = ::fmin(::fmin(100 * trial, estimate > 0 ? estimate : trial), span);
    return complete;
}

// Whether a solve that cannot finish within its step limit is held back by stability. One that can
// finish is left to, and pays nothing for the test.
template <class Stepper>
__device__ __forceinline__ bool is_hopelessly_stiff(Stepper &stepper, Control &control) {
    const Job &job = stepper.store.job;
    // Stiffness may fade, so a hundredth of the limit is spent in any case.
    if (control.attempts < ::min(::max(1000, job.step_limit / 100), job.step_limit / 2))
        return false;
    if (control.stiff_signs == 0 && control.attempts % 16 != 0) return false;
    int left = job.step_limit - control.attempts;
    bool hopeless = job.may_end_early || ::isinf(job.t_end)
                        ? left < 100
                        : ::fabs(job.t_end - stepper.end) > left * ::fabs(stepper.h());
    if (hopeless && stepper.stiffness() > 0.7 * stability_limit) {
        control.calm_signs = 0;
        return ++control.stiff_signs == 15;
    }
    if (++control.calm_signs == 6) control.stiff_signs = control.calm_signs = 0;
    return false;
}

} // namespace gk::ode
