// Noticing that a problem is stiff. A test costs a total and some sums, so few attempts have one.
#pragma once

#include "controller.cuh"
#include "sides.cuh"

namespace gk::ode {

// Stiffness that holds back no more steps than these is not worth a word.
constexpr int few_steps = 250;

template <class Method, class = bool> constexpr bool tells_waves = false;
template <class Method> constexpr bool tells_waves<Method, decltype(Method::heeds_waves)> = true;

// Whether steps like this one cannot finish within the limit. A solve that can is left to.
__device__ __forceinline__ bool is_hopeless(const Job &job, const Control &control, double end) {
    const int left = job.step_limit - control.attempts - 1;
    if (job.may_end_early || ::isinf(job.t_end)) return left < 100;
    return ::fabs(job.t_end - end) > left * ::fabs(end - control.t);
}

__device__ __forceinline__ bool has_far_to_go(const Job &job, double t, double end) {
    return ::fabs(job.t_end - end) > few_steps * ::fabs(end - t);
}

// Instability shows in rejections. The members of a warp mostly test in the same attempts.
__device__ __forceinline__ bool is_suspect(const Control &control) {
    const int attempt = control.attempts + 1;
    return attempt == 1 || (control.after_rejection && (attempt <= 32 || attempt % 4 == 0));
}

// The test of one attempt, from control.t to `end`. Until patience runs out, stiffness is only
// noted, to explain a failure. After that it is one. An ensemble does without the noting, for which
// its threads have no registers to spare.
class StiffnessTest {
    bool is_late, is_due;

  public:
    bool is_wanted = false; // The method is to measure.

    template <class Method>
    __device__ __forceinline__ StiffnessTest(Method &method, const Job &job, const Control &control,
                                             double end) {
        is_late = control.attempts >= patience(job);
        // With "auto", switching.cuh does the noting.
        const bool notes = !is_ensemble && !may_switch && !control.has_looked_stiff;
        is_due = is_late ? control.stiff_signs != 0 || control.attempts % 16 == 0
                         : notes && (control.stiff_signs || is_suspect(control));
        if constexpr (watches_jumps) is_due &= !is_held_by_jump(control.unrest);
        is_late |= is_ensemble; // No other test is due, which the compiler does not see.
        if (!is_implicit && __builtin_expect(is_due, false))
            is_wanted =
                is_late ? is_hopeless(job, control, end) : has_far_to_go(job, control.t, end);
        // A blow-up has large rates too, but hardly in a first step that is accepted.
        if constexpr (tells_waves<Method>)
            method.heeds_waves = may_switch || is_late || control.attempts == 0;
    }

    // Once the attempt is counted. Returns whether stability keeps the solve from finishing.
    template <class Method>
    __device__ __forceinline__ bool confirms(Method &method, Control &control) const {
        if (__builtin_expect(!is_due, true)) return false;
        const bool was_rejected = control.after_rejection;
        // Any step may be tried far too long. That tells only if it is nearly the smallest.
        const bool counts = is_late | !was_rejected | (control.step < 0x1p-38 * ::fabs(control.t));
        if (is_wanted && method.is_near_stability_limit() && counts) {
            control.calm_signs = 0;
            control.has_looked_stiff |= (++control.stiff_signs == 2) | was_rejected;
            return control.stiff_signs == 15;
        }
        if (!was_rejected && ++control.calm_signs == 6)
            control.stiff_signs = control.calm_signs = 0;
        return false;
    }
};

} // namespace gk::ode
