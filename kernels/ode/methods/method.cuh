// A method proposes steps and measures them; it decides nothing. Its header has a namespace with
// its `Needs` (see stores/store.cuh) and an aggregate `template <class Store, class Source>
// Method`. tests/ode/doubling.cuh is a small example. A Method has:
//
//   store, source           its first two members
//   memory                  a struct of what it keeps from step to step, such as an order. It
//                           starts as zeros. Other members may be lost between any two attempts
//   error_order             the estimate shrinks as h^(error_order + 1)
//   degree                  of the interpolant
//   extension_cost          the evaluations that extend() takes
//
//   Start start(job)        fills the carried vectors; take_first_slope() does the usual work.
//                           It is called again after each jump, with that time for job.t0
//   Trial attempt(t, end, tolerances, wants_stiffness)
//                           In store.for_patches(), it takes its slopes, as with evaluate(). Then
//                           for each site it publishes the RESULT, sets the successors and calls
//                           keep_result(). Last, it calls store.finish_attempt() once
//   bool is_near_stability_limit()      of an attempt that wanted to know
//   bool extend()           takes any slopes that only the interpolant needs
//   void replay()           sets this patch's vectors again as attempt() and extend() did; only a
//                           store that does not keep all asks for it
//   interpolant(time)       gives an object with value(site) and derivative(site)
//   Number coefficient(power, site)     of x, x(1 - x), x^2(1 - x) and so on in the interpolant
//   void conclude(accepted) ends the attempt, and if it was accepted, calls store.commit()
//   bool step(t, end, put)  for gk.ode.step, with no start(): put(index, result, local error)
//
// A method may take over more of the driver's work:
//
//   double conclude(accepted, step)     in place of the other. It gets the controller's size for
//                           the next attempt, and gives its own. The driver may still shorten that
//   bool measure_defect(curve, stage, tolerances, take)     with a constant `measures_defects`.
//                           It evaluates `stage` on the curve, and calls take(site, defect) with
//                           what Outputs is to take for h (f - p')
//   has_long_steps          a constant, if an attempt may take so long that the clock must be
//                           read more often
//   checks_signs            a constant, if the driver is to look for false changes of sign. Then
//                           result_slope(site) gives the right-hand side at the result, or near it
//   seed_pace               a constant, with `seeds` in its memory: the step times a rate of growth
//                           that it follows well. Then start_slope(site) gives the slope at the
//                           state, and sloped_state(site) where result_slope() was taken. An
//                           implicit method names a `free_vector`, which no replay overwrites
//   slope_rounding(site, tolerances)      for that, if it keeps a Jacobian that tells
//   Growth growth_of_modes(tolerances, seed)       for that, if it is implicit; see modes.cuh
//   bool bound_growth(take)               likewise; see bound_growth_by_rows()
//   hints_at_seeds          a constant, if that test is only for some attempts; see hints.cuh
//   shows_stages            a constant, if attempt() takes a last argument `watch`. It calls
//                           watch(time) once it has published each stage's state as SPARE
//   evaluates_only_ends     a constant, if no stage lies inside a step
//
// An implicit method has a store that keeps all, a source with a `provider` of Jacobians, and the
// solvers of linear/linear.cuh. With constraints, its check_result(tolerances, trial) may yet fail
// an attempt. It needs no is_near_stability_limit(), replay() or step().
//
// A function that must wait for the host gives false, or `waiting`. The same attempt is then made
// again in the next launch, as it is after a pause. So each evaluation in it needs an output vector
// of its own, and only conclude() may change `memory` or update a vector in place.
#pragma once

#include "../sources.cuh"

namespace gk::ode {

// Good to about 6 digits. Unlike __powf, it spends nothing on subnormal numbers.
__device__ __forceinline__ float rough_power(float x, float exponent) {
    asm("lg2.approx.ftz.f32 %0, %0;" : "+f"(x));
    x *= exponent;
    asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
    return x;
}

// x^(-1/Power) for x in float's range, and 0 or NaN above it. pow() would be a third of a small
// system's step, so a float estimate is corrected with the series of (1 - residual)^(-1/Power), to
// double precision.
template <int Power> __device__ __forceinline__ double inverse_root(double x) {
    double estimate = rough_power(float(x), -1.0f / Power), product = x, square = estimate;
#pragma unroll
    for (int n = Power; n; n >>= 1, square *= square)
        if (n & 1) product *= square;
    constexpr double first = 1.0 / Power, second = first * (first + 1) / 2;
    double residual = 1 - product;
    return estimate + estimate * residual * (first + second * residual);
}

// In single precision a slow component's increment can be too small to change it. What the sum
// loses is kept in a vector, and added to the next increment (Kahan's summation).
constexpr bool compensates = is_same<Real, float>;

struct Start {
    bool is_waiting;
    Status status; // RUNNING, or why the solve cannot start
    int worst;     // the component to blame for those
    double step;   // the size of the first attempt
    int evaluations;
    int jacobians; // each with a factorisation
    // The first slope in tolerances, and the time in which it changes by as much; 0 if unknown.
    double rate, own_time;
};

struct Trial {
    bool is_waiting;
    double squared_error; // NaN says that the attempt failed, and that a smaller one may not
    double squared_peak;  // the same of the worst component alone
    int worst;
    int evaluations;
    Status failure; // what to report if no smaller step is left; RUNNING for the usual reasons
    int jacobians, factorisations;
};

template <class Method> constexpr bool has_memory = !__is_empty(decltype(Method::memory));

template <class Method, class = double> constexpr bool chooses_steps = false;
template <class Method>
constexpr bool chooses_steps<Method, decltype(((Method *)0)->conclude(true, 0.0))> = true;

template <class Method, class = const bool> constexpr bool measures_defects = false;
template <class Method>
constexpr bool measures_defects<Method, decltype(Method::measures_defects)> = true;

template <class Method, class = const bool> constexpr bool has_long_steps = false;
template <class Method>
constexpr bool has_long_steps<Method, decltype(Method::has_long_steps)> = Method::has_long_steps;

template <class Method, class = const bool> constexpr bool evaluates_only_ends = false;
template <class Method>
constexpr bool evaluates_only_ends<Method, decltype(Method::evaluates_only_ends)> = true;

template <class Method, class = const bool> constexpr bool shows_stages = false;
template <class Method> constexpr bool shows_stages<Method, decltype(Method::shows_stages)> = true;

template <class Method, class = const bool> constexpr bool checks_signs = false;
template <class Method>
constexpr bool checks_signs<Method, decltype(Method::checks_signs)> = Method::checks_signs;

// See singularities.cuh.
template <class Method, class = void> constexpr bool checks_constraints = false;
template <class Method>
constexpr bool checks_constraints<Method, decltype(void(&Method::check_result))> = has_constraints;

// See distrust.cuh.
template <class Method, class = int> constexpr bool distrusts_jacobian = false;
template <class Method>
constexpr bool distrusts_jacobian<Method, decltype(((Method *)0)->memory.distrust.worst)> = true;

// For `memory`: what must last from launch to launch only where the host evaluates.
template <class T, bool IsOnHost = is_on_host> struct WhileWaiting {
    T kept;
    __device__ T &or_else(T &) { return kept; }
};
template <class T> struct WhileWaiting<T, false> {
    __device__ static T &or_else(T &passing) { return passing; }
};

// The Start or Trial of a method that waits for the host.
template <class Outcome> __device__ __forceinline__ Outcome waiting() { return {true}; }

// Calls f for each patch of the system, with the vectors of the method's attempt in place.
template <class Method, class F> __device__ __forceinline__ void revisit(Method &method, F f) {
    constexpr bool keeps_all = decltype(method.store)::keeps_all;
    method.store.for_patches([&] {
        if constexpr (!keeps_all) method.replay();
        f();
    });
    // The next attempt overwrites the state that slower blocks are still starting from.
    if constexpr (!keeps_all) method.store.team.barrier();
}

} // namespace gk::ode
