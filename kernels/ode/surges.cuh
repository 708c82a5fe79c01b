// A Runge-Kutta method damps no seed (seeds.cuh). But in a long step one grows too slowly, and so
// would emerge late. Steps get that long only while no error holds them back.
#pragma once

#include "stiffness.cuh"

namespace gk::ode {

// In units of the method's stability limit. A faster growth is not followed well.
constexpr double seed_rate = 0.7;

// Whether the method is to measure the next attempt for the test below.
template <class Method> __device__ __forceinline__ bool may_surge(const Control &control) {
    return tells_waves<Method> && control.last_squared_error < 1e-3f;
}

// For an attempt of that size. Its slope has surged, and seemingly by feedback. Then so has its
// error, which spares the totals in steps that max_step holds.
template <class Method>
__device__ __forceinline__ bool is_too_long_for_seed(Method &method, const Job &job,
                                                     const Control &control, const Trial &trial,
                                                     double size) {
    const bool has_error_surged =
        (trial.squared_error < 1) & (trial.squared_error >= 4 * control.last_squared_error);
    const double least_step = 0x1p-48 * ::fabs(control.t) + (may_switch ? job.min_step : 0);
    const bool may_shorten = !job.mesh & (size > 16 * least_step);
    return has_error_surged && may_shorten && method.has_surged(seed_rate);
}

} // namespace gk::ode
