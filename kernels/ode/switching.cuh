// For method="auto". Each method has its own kernel, and solves a leg of the span. A member whose
// method no longer suits it leaves its state in job.handover and ends as SWITCHING. The host then
// launches another method's kernel, which starts from there as it would after a jump.
#pragma once

#include "stiffness.cuh"

namespace gk::ode {

// A Runge-Kutta method's leg ends after so many signs, less two for each step without one. After
// the first attempts, it is tested only now and then until there is one.
constexpr int signs_of_stiffness = 6, first_tests = 12;
constexpr double unstable_rate = 1.15; // in units of its stability limit
// A stiff method's leg ends after so many tests in a row, which are so many steps apart.
constexpr int signs_of_calm = 4, steps_between_tests = 8;
// Values of h times the spectral radius: an explicit method is at ease below the first, and would
// be held back above the second. Beyond the last, RKC2 needs 250 stages, and an implicit method
// wins.
constexpr double easy_reach = 0.8, stiff_reach = 4, implicit_reach = 40000;
constexpr int most_reluctance = 12;

// Now and then a wild explicit step has a small error estimate. It leads to one of these, so such a
// member gets a second try, with an implicit method all the way.
__device__ __forceinline__ bool may_have_strayed(int status) {
    return status == STEP_TOO_SMALL || status == NOT_FINITE || status == STIFF_TOO_SMALL ||
           status == STIFF_NOT_FINITE || status == SINGULAR || status == UNCONVERGED ||
           status == NEWTON_FAILED;
}

template <class Method> class Switching {
    static constexpr bool is_stiff = !tells_waves<Method>;
    const Job &job;
    Method &method;
    bool is_due = false;

  public:
    Leg leg = {};

    __device__ Switching(const Job &job, Method &method) : job(job), method(method) {}

    // In a launch that is not resumed, after the first leg.
    __device__ __forceinline__ void take_over(Control &control) {
        if (control.status != SWITCHING) return;
        control.status = RUNNING;
        control.has_started = control.after_rejection = false;
        control.has_looked_stiff = false;
        control.stiff_signs = control.calm_signs = 0;
        leg.first_step = control.accepted;
        leg.signs = 0, leg.has_paid = false;
    }

    // In the first launch of a second try. The counts go on.
    __device__ __forceinline__ void begin_again(Control &control, const Control &first_try) const {
        control.nfev = first_try.nfev, control.njev = first_try.njev, control.nlu = first_try.nlu;
        if (!may_have_strayed(first_try.status)) control = first_try;
    }

    // Whether the method is to measure the attempt that ends there.
    __device__ __forceinline__ bool wants_stiffness(const Control &control, double end) {
        if constexpr (!is_stiff) {
            is_due = leg.signs > 0 || control.attempts < first_tests ||
                     control.attempts % 16 == 0 || is_suspect(control);
            // No method would take longer steps than max_step.
            is_due = is_due && !job.mesh && has_far_to_go(job, control.t, end) &&
                     2 * ::fabs(end - control.t) < job.max_step;
            method.heeds_waves |= is_due;
        }
        return is_due;
    }

    // A loose tolerance would let an unstable step pass, which may throw the solution off for good,
    // as by making a concentration negative. So that is rejected.
    __device__ __forceinline__ void examine(Trial &trial) {
        if constexpr (!is_stiff) {
            if (__builtin_expect(!is_due, true)) return;
            const double rate = method.is_near_stability_limit() ? method.real_rate() : 0;
            if (!(trial.squared_error < 1)) return;
            leg.signs = rate < -0.5 ? leg.signs + 1 : ::max(leg.signs - 2, 0);
            if (::fabs(rate) > unstable_rate) trial.squared_error = 100;
        }
    }

    // After an attempt of that size, given the status that the method alone would have.
    __device__ __forceinline__ Status judge(Control &control, double size) {
        Status status = Status(control.status);
        if (status == RUNNING && control.after_rejection && size < 1.01 * job.min_step)
            status = BELOW_MIN_STEP;
        if (job.mesh) return status == RUNNING && control.t == job.leg_end ? SWITCHING : status;
        if (job.keeps_method || control.attempts >= job.step_limit) return status;
        if (status == RUNNING) {
            if (!control.after_rejection) status = test(control);
        } else if (!is_implicit &&
                   (status == STIFF || status == OSCILLATORY || status == BELOW_MIN_STEP)) {
            control.step = size;
            status = hand_over(IMPLICIT);
        }
        return status;
    }

    // Once the last attempt is concluded.
    __device__ __forceinline__ void leave_state() {
        auto &store = method.store;
        Number *row = job.handover + decltype(store.team)::member() * size;
        store.for_patches(
            [&] { each_owned(store, [&](Site site) { row[site.index] = store.state(site); }); });
    }

  private:
    __device__ __forceinline__ Status test(const Control &control) {
        const int steps = control.accepted - leg.first_step;
        if constexpr (is_stiff) {
            if (steps % steps_between_tests != 0) return RUNNING;
            const double reach = ::fmin(control.step, job.max_step) * method.fastest_rate();
            leg.has_paid |= reach > stiff_reach;
            if (!is_implicit && reach > implicit_reach) return hand_over(IMPLICIT);
            const bool is_calm =
                reach < easy_reach && has_far_to_go(job, control.t, control.t + control.step);
            leg.signs = is_calm ? leg.signs + 1 : 0;
            return leg.signs < signs_of_calm << leg.reluctance[1] ? RUNNING : hand_over(EXPLICIT);
        } else {
            if (!is_due) leg.signs = 0;
            const int needed = signs_of_stiffness << leg.reluctance[0];
            leg.has_paid = steps > 8 * needed;
            return leg.signs < needed ? RUNNING : hand_over(STABILISED);
        }
    }

    // A leg that did not pay doubles the signs that the next one of its kind must wait for.
    __device__ __forceinline__ Status hand_over(Kind wanted) {
        signed char &reluctance = leg.reluctance[is_stiff ? 0 : 1];
        if (leg.first_step > 0)
            reluctance = leg.has_paid ? 0 : ::min(reluctance + 1, most_reluctance);
        leg.wanted = wanted;
        return SWITCHING;
    }
};

} // namespace gk::ode
