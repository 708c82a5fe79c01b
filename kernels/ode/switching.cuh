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
constexpr double least_travel = 100;   // of a step that accuracy limits: ten tolerances, squared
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
           status == NEWTON_FAILED || status == RAN_AWAY;
}

// Most of a member's Leg stays in memory, so that the explicit kernel needs few more registers.
template <class Method> class Switching {
    using Team = typename decltype(Method::store)::Team;
    static constexpr bool is_stiff = !tells_waves<Method>;
    const Job &job;
    Method &method;
    int signs = 0;
    bool is_due = false, is_stalled = false, has_paid = false;
    Kind wanted = EXPLICIT;

  public:
    __device__ Switching(const Job &job, Method &method) : job(job), method(method) {}

    // The steps that earlier legs took.
    __device__ __forceinline__ int first_step() const { return may_switch ? leg().first_step : 0; }

    // In a launch that goes on from another, of this method or of the last leg's.
    __device__ __forceinline__ void load(Control &control, bool is_resumed) {
        signs = job.legs[Team::member()].signs;
        has_paid = is_stiff && job.legs[Team::member()].has_paid;
        if (is_resumed || control.status != SWITCHING) return;
        control.status = RUNNING;
        control.has_started = control.after_rejection = control.has_looked_stiff = false;
        control.stiff_signs = control.calm_signs = 0;
    }

    // By the team's first thread, at the end of a launch in which the member ran.
    __device__ __forceinline__ void save(const Control &control, Summary &summary) const {
        Leg next = leg();
        next.signs = signs, next.has_paid = has_paid;
        if (control.status == SWITCHING) {
            const int steps = control.accepted - next.first_step;
            // A leg that did not pay doubles the signs that the next of its kind must wait for.
            const bool paid = is_stiff ? has_paid : !job.is_later_leg || steps > 8 * signs;
            signed char &reluctance = next.reluctance[is_stiff ? 0 : 1];
            reluctance = paid ? 0 : ::min(reluctance + 1, most_reluctance);
            next.first_step = control.accepted, next.wanted = wanted;
            next.signs = 0, next.has_paid = false;
            atomicAdd(&summary.switching, 1);
        }
        job.legs[Team::member()] = next;
        if (may_have_strayed(control.status)) summary.has_strayed = true;
    }

    // In the first launch of a second try. The counts go on.
    __device__ __forceinline__ void begin_again(Control &control, const Control &first_try) const {
        control.nfev = first_try.nfev, control.njev = first_try.njev, control.nlu = first_try.nlu;
        if (!may_have_strayed(first_try.status)) control = first_try;
    }

    // Whether the method is to measure the attempt that ends there.
    __device__ __forceinline__ bool wants_stiffness(const Control &control, double end) {
        if constexpr (!is_stiff) {
            is_due = (signs > 0) | (control.attempts < first_tests) | (control.attempts % 16 == 0) |
                     control.after_rejection;
            if (__builtin_expect(!is_due, true)) return false;
            // No method would take longer steps than max_step.
            is_due = !job.mesh && has_far_to_go(job, control.t, end) &&
                     2 * ::fabs(end - control.t) < job.max_step;
            is_stalled = is_due && cannot_finish(control, end);
            if (is_stalled && signs == 0) signs = 1; // Test until a step is accepted.
            if (control.after_rejection && signs == 0) is_due &= is_suspect(control);
            if (!is_due) signs = 0;
            return is_due;
        }
        return false;
    }

    // A loose tolerance would let an unstable step pass, which may throw the solution off for good,
    // as by making a concentration negative. So that is rejected.
    __device__ __forceinline__ void examine(Trial &trial, Control &control) {
        if constexpr (!is_stiff)
            if (__builtin_expect(is_due & (trial.squared_error < 1), false))
                count_sign(trial, control,
                           method.is_near_stability_limit() ? method.real_rate() : 0);
    }

    // A step has passed over one. Close before it, the problem is stiff.
    __device__ __forceinline__ void note_pole() {
        if constexpr (!is_stiff) signs += 4;
    }

    // After an attempt of that size, given the status that the method alone would have.
    __device__ __forceinline__ Status judge(Control &control, double size) {
        Status status = Status(control.status);
        bool is_quiet = is_stiff ? control.accepted % steps_between_tests != 0 : signs == 0;
        if constexpr (is_stiff && !is_implicit) is_quiet &= reach(control) <= implicit_reach;
        if (__builtin_expect(is_quiet & !control.after_rejection & (status == RUNNING) & !job.mesh,
                             true))
            return RUNNING;
        if (status == RUNNING && control.after_rejection && size < 1.01 * job.min_step)
            status = BELOW_MIN_STEP;
        if (job.mesh) return status == RUNNING ? follow(control) : status;
        if (job.keeps_method || control.attempts >= job.step_limit) return status;
        if (status == RUNNING) return control.after_rejection ? RUNNING : test(control);
        const bool is_unsuited =
            status == STIFF || status == OSCILLATORY || status == BELOW_MIN_STEP;
        if (is_implicit || !is_unsuited) return status;
        control.step = size;
        return hand_over(IMPLICIT);
    }

    // With a mesh, each step is for the method that took it before.
    __device__ __forceinline__ Status follow(const Control &control) const {
        if constexpr (!has_spans) return control.t == job.leg_end ? SWITCHING : RUNNING;
        const long long place = job.spans[Team::member()].first_mesh + next_in_mesh(job, control);
        return job.by_stiff_method[place] == is_stiff ? RUNNING : SWITCHING;
    }

    // Once the last attempt is concluded.
    __device__ __forceinline__ void leave_state() {
        auto &store = method.store;
        Number *row = job.handover + Team::member() * size;
        store.for_patches(
            [&] { each_owned(store, [&](Site site) { row[site.index] = store.state(site); }); });
    }

  private:
    __device__ Leg leg() const { return job.is_later_leg ? job.legs[Team::member()] : Leg{}; }

    __device__ __forceinline__ void count_sign(Trial &trial, Control &control, double rate) {
        // The stages may show no stiffness where a term saturates within the tolerances. Then the
        // steps chatter.
        const bool is_sign = rate < -0.5 || (is_stalled && method.travel() < least_travel);
        signs = is_sign ? signs + 1 : ::max(signs - 2, 0);
        control.has_looked_stiff |= signs > 1;
        if (::fabs(rate) > unstable_rate) trial.squared_error = 100;
    }

    // Neither at this step nor at the mean of all.
    __device__ __forceinline__ bool cannot_finish(const Control &control, double end) const {
        const double done = ::fabs(control.t - job.t0), left = job.step_limit - control.attempts;
        return control.attempts >= patience(job) && is_hopeless(job, control, end) &&
               ::fabs(job.t_end - end) * control.attempts > left * done;
    }

    __device__ __forceinline__ double reach(const Control &control) {
        return ::fmin(control.step, job.max_step) * method.fastest_rate();
    }

    __device__ __forceinline__ Status test(const Control &control) {
        if constexpr (is_stiff) {
            const double reach = this->reach(control);
            has_paid |= reach > stiff_reach;
            if (!is_implicit && reach > implicit_reach) return hand_over(IMPLICIT);
            const bool is_calm =
                reach < easy_reach && has_far_to_go(job, control.t, control.t + control.step);
            signs = is_calm ? signs + 1 : 0;
            return signs < signs_of_calm << leg().reluctance[1] ? RUNNING : hand_over(EXPLICIT);
        } else {
            const int needed = signs_of_stiffness << leg().reluctance[0];
            return signs < needed ? RUNNING : hand_over(STABILISED);
        }
    }

    __device__ __forceinline__ Status hand_over(Kind kind) {
        wanted = kind;
        return SWITCHING;
    }
};

} // namespace gk::ode
