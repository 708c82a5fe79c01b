// The one step controller. Its rules are those of Hairer, Norsett and Wanner (Solving Ordinary
// Differential Equations I, section II.4) with SciPy's constants, so it takes SciPy's steps.
#pragma once

#include "methods/method.cuh"

namespace gk::ode {

constexpr double safety = 0.9, least_factor = 0.2, greatest_factor = 10;

// A step of this size from t, or the smallest allowed if that is larger: 10 units in t's last
// place.
__device__ __forceinline__ double at_least_smallest(const Job &job, double t, double step) {
    if (step > 0x1p-48 * ::fabs(t) + DBL_MIN) return step;
    const bool leaves_zero = direction(job) * t >= 0;
    const double next =
        __longlong_as_double(__double_as_longlong(::fabs(t)) + (leaves_zero ? 1 : -1));
    return ::fmax(step, 10 * ::fabs(next - ::fabs(t)));
}

__device__ __forceinline__ bool is_too_small(const Job &job, double t, double step) {
    // Near t = 0, the 1 / h in an implicit method's matrix would overflow first.
    if (is_implicit && step < (is_same<Real, float> ? 1e-33 : 1e-290)) return true;
    return at_least_smallest(job, t, step) > step;
}

// Where the mesh has its first time after control.t. Until a step has been split, the first probe
// finds that.
__device__ __forceinline__ int next_in_mesh(const Job &job, const Control &control) {
    int low = 0, high = ::min(control.accepted, job.mesh_count - 1);
#pragma unroll 1
    for (int probe = high - 1; low < high; probe = low + (high - low) / 2) {
        if (is_before(job, control.t, job.mesh[probe]))
            high = probe;
        else
            low = probe + 1;
    }
    return high;
}

__device__ __forceinline__ double propose_end(const Job &job, const Control &control) {
    double step = at_least_smallest(job, control.t, control.step);
    if constexpr (may_switch) step = ::fmax(step, job.min_step);
    const double end = advance(job, control.t, step < job.max_step ? step : job.max_step);
    if (!may_follow_mesh || __builtin_expect(!job.mesh, true)) return end;
    // A mesh was made for another solution, whose fast parts may come a little sooner or later. So
    // a step of it that is rejected is left to the step control.
    const int next = next_in_mesh(job, control);
    const double last = next == 0 ? job.t0 : job.mesh[next - 1];
    const bool is_split = control.after_rejection || control.t != last;
    // Two halves may fall short by rounding, and so tiny a step would ruin BDF's history.
    const bool leaves_room = is_before(job, end + 0.01 * (end - control.t), job.mesh[next]);
    return is_split && leaves_room ? end : job.mesh[next];
}

// In an endless span, steps may grow until they or the time are about to overflow.
__device__ __forceinline__ bool is_out_of_time(const Job &job, double t, double end) {
    constexpr double longest = is_same<Real, float> ? 0x1p120 : 0x1p1000;
    return (::fabs(end - t) > longest) & bool(::isinf(job.t_end)); // It spares a branch.
}

// The size of the next attempt. An error of NaN shrinks it as far as one rejection may.
template <int ErrorOrder>
__device__ __forceinline__ double next_step(double step, double squared_error,
                                            bool after_rejection) {
    constexpr int power = 2 * (ErrorOrder + 1);
    // The length of a span may overflow, and no factor would shrink an infinite step.
    const double finite =
        __hiloint2double(::min(__double2hiint(step), (1023 + 1000) << 20), __double2loint(step));
    if constexpr (is_implicit) { // These take other steps than SciPy's anyway.
        const float factor = float(safety) * rough_power(float(squared_error), -1.0f / power);
        const float most = after_rejection ? 1 : greatest_factor;
        return finite * ::fminf(::fmaxf(factor, least_factor), most);
    }
    const double factor = safety * inverse_root<power>(squared_error + 1e-36);
    const double most = after_rejection ? 1 : greatest_factor;
    return finite * (factor > most ? most : factor > least_factor ? factor : least_factor);
}

// What holds the steps back may fade, so this many are spent in any case.
__device__ __forceinline__ int patience(const Job &job) {
    return ::min(::max(1000, job.step_limit / 100), job.step_limit / 2);
}

} // namespace gk::ode
