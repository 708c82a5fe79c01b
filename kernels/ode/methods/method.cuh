// A method proposes steps and measures them; it decides nothing. Its file has a namespace with its
// `Needs` (see stores/store.cuh) and a class template `Method<Store, Source>`, which has:
//
//   store, source                     its first members
//   error_order                       the estimate shrinks as h^(error_order + 1)
//   degree                            of the interpolant
//   start(job)                        prepares the carried vectors; gives a Start
//   attempt(t, end, tolerances, wants_stiffness)      gives a Trial
//   is_near_stability_limit()         of an attempt that wanted to know
//   extend()                          is called once for an attempt, before those below
//   extension_cost                    the evaluations that this takes
//   interpolate(time, put, check)     calls put(site, value) for each component
//   write_polynomial(vectors)         the start and `degree` coefficients; see vectors.cu
//   commit()                          makes the result the state
//   step(t, end, put)                 for gk.ode.step: put(index, result, local error)
//
// Those that return a bool return false when they wait for the host. The same attempt is then made
// again in the next launch, as it is after a pause, so it must leave the carried vectors alone.
#pragma once

#include "../sources.cuh"

namespace gk::ode {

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

struct Start {
    bool is_waiting;
    Status status; // RUNNING, BAD_STATE or BAD_SLOPE
    int worst;     // the component to blame for those
    double step;   // the size of the first attempt
    int evaluations;
};

struct Trial {
    bool is_waiting;
    double squared_error; // NaN says that the attempt failed, and that a smaller one may not
    int worst;
    int evaluations;
};

// Asks `interpolate` to also add up how far its value is from obeying the equations: h times the
// difference between its derivative and the right-hand side, over the tolerances.
struct Check {
    bool is_wanted;
    const Tolerances &tolerances;
    int label; // for the index of the tally
    Tally defects;
};

} // namespace gk::ode
