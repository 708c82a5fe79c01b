// The step loop, for any method. It owns time, output and events, and pauses when a buffer is full,
// when its time is up, or to wait for the host.
#pragma once

#include "events.cuh"
#include "growth.cuh"
#include "observations.cuh"
#include "outliers.cuh"
#include "pieces.cuh"
#include "sides.cuh"
#include "signs.cuh"
#include "spans.cuh"
#include "stillness.cuh"
#include "switching.cuh"

namespace gk::ode {

__device__ inline long long nanoseconds() {
    long long now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    return now;
}

// A step meets the constraints only to the tolerances, which across a diode can be too far off for
// any next step, however small. So after so many rejections in a row, they are solved afresh.
constexpr int rejections_to_mend = 3;

template <class Method, class Needs, class EventFunction, class Observer, class Action, class Sides>
class Driver {
    using Team = typename decltype(Method::store)::Team;
    static constexpr bool watches_outliers =
        tells_waves<Method> && (has_pieces || uses_time || has_poles);
    const Job &job;
    Method &method;
    Outputs<Method, Needs> outputs;
    Events<Method, EventFunction, Action> events;
    Observations<Method, Needs, Observer> observations;
    Switching<Method> switching;
    Sides sides;
    StageSides stages = {}; // of the attempt
    Control control;
    Seeds *seeds = nullptr;      // the method's, or a copy for this launch
    int attempts = 0, steps = 0; // in this launch

  public:
    __device__ Driver(const Job &job, Method &method, EventFunction function, Observer observer,
                      Action action, Sides sides)
        : job(job), method(method), outputs{method, job}, events{method, job, function, action},
          observations{method, job, observer}, switching(job, method),
          sides(sides), control{job.t0} {}

    __device__ __forceinline__ void solve() {
        if (!load()) return;
        Scan own_scan;
        if constexpr (takes_steps && event_count > 0) events.load(own_scan, control);
        Seeds own_seeds;
        if constexpr (hints_at_seeds<Method>) {
            keep_out_of_registers(own_seeds = method.memory.seeds);
            seeds = &own_seeds;
        } else if constexpr (watches_seeds<Method>) {
            seeds = &method.memory.seeds;
        }
        const bool was_running = control.status == RUNNING;
        if (was_running) {
            const long long deadline = nanoseconds() + job.slice;
            method.store.load(control.accepted - switching.first_step());
#pragma unroll 1
            do {
                if constexpr (has_actions)
                    if (has_acted()) take_acted_state<Needs>(method, job, control);
                if constexpr (takes_start)
                    if (!control.has_started && !start()) break;
                if constexpr (takes_steps) {
                    outputs.aim_at(control.outputs);
#pragma unroll 1
                    while (control.status == RUNNING && attempt() && !has_acted() &&
                           !must_pause(deadline))
                        continue;
                }
            } while (has_acted() && control.status == RUNNING && !job.acts_on_host &&
                     !must_pause(deadline));
        }
        if constexpr (hints_at_seeds<Method>) method.memory.seeds = own_seeds, seeds = nullptr;
        save(was_running);
    }

  private:
    __device__ auto *kept_memory() const {
        return reinterpret_cast<decltype(method.memory) *>(job.memories) + Team::member();
    }

    // Returns false if the right-hand side does not suit the state.
    __device__ __forceinline__ bool load() {
        auto &store = method.store;
        if (store.is_resumed() || (may_switch && job.is_later_leg)) {
            control = job.controls[Team::member()];
            if constexpr (has_pieces) method.source.piece = job.pieces[Team::member()];
            if constexpr (has_memory<Method>)
                if (control.status == RUNNING) method.memory = *kept_memory();
            if constexpr (may_switch) switching.load(control, store.is_resumed());
        } else {
            if constexpr (has_spans)
                control.outputs = control.written = job.spans[Team::member()].first_time;
            if constexpr (may_switch)
                if (job.is_second_try) switching.begin_again(control, job.controls[Team::member()]);
            if constexpr (has_pieces) method.source.enter_first(control);
            if (!method.source.suits_size(store, job.t0)) return false;
        }
        return true;
    }

    __device__ __forceinline__ void save(bool was_running) {
        auto &store = method.store;
        if constexpr (takes_steps && event_count > 0)
            events.save(was_running && (control.status == RUNNING || control.status == SWITCHING));
        store.team.barrier(); // All have read what is now overwritten.
        if (control.status == RUNNING)
            store.save();
        else if (was_running)
            leave();
        if (Team::rank() != 0) return;
        if constexpr (!is_implicit) { // These then take no registers during the steps.
            const bool has_counts = may_switch && job.is_later_leg;
            control.njev = has_counts ? job.controls[Team::member()].njev : 0;
            control.nlu = has_counts ? job.controls[Team::member()].nlu : 0;
        }
        if constexpr (decltype(method.source)::has_constant_jacobian) control.njev = 0;
        if constexpr (may_switch)
            if (was_running) switching.save(control, *store.space.summary);
        job.controls[Team::member()] = control;
        if constexpr (has_memory<Method>)
            if (control.status == RUNNING) *kept_memory() = method.memory;
        if constexpr (has_pieces) {
            job.pieces[Team::member()] = method.source.piece;
            if (method.source.ignores_switches()) store.space.summary->ignores_switches = true;
        }
        if (!takes_steps || control.status != RUNNING) return;
        atomicAdd(&store.space.summary->unfinished, 1);
        if (method.source.supplied() > 0) store.space.summary->supplied = method.source.supplied();
    }

    // What a member leaves behind, once this method is done with it.
    __device__ __forceinline__ void leave() {
        if constexpr (may_switch)
            if (control.status == SWITCHING) return switching.leave_state();
        constexpr bool fills = takes_start || is_ensemble;
        if constexpr (fills && observes)
            observations.fill_rest(control);
        else if constexpr (fills)
            outputs.fill_rest(control);
    }

    __device__ bool has_acted() const { return has_actions && control.has_acted; }

    // Returns false if the launch must end first, as does attempt().
    __device__ __forceinline__ bool start() {
        Start start;
        const bool is_again = has_actions && control.accepted > 0;
        if constexpr (may_switch || has_actions)
            start = start_leg();
        else if constexpr (has_pieces)
            start = start_piece(method, job, job.t0, job.first_step);
        else
            start = method.start(job);
        if (start.is_waiting) return false;
        method.source.forget_all();
        control.status = start.status == RUNNING && job.t0 == job.t_end ? FINISHED : start.status;
        if (is_again && start.status == BAD_STATE) control.status = BAD_ACTION;
        control.worst = start.worst;
        control.step = gentle_first_step<Method>(start);
        control.nfev = start.evaluations + (may_switch || has_actions ? control.nfev : 0);
        control.has_started = true;
        if constexpr (has_constraints) {
            control.njev = start.jacobians + (is_again ? control.njev : 0);
            control.nlu = start.jacobians + (is_again ? control.nlu : 0);
            if (!is_again && (control.status == RUNNING || control.status == FINISHED))
                outputs.write_start(control);
        }
        if constexpr (observes) observations.take_start(control);
        if constexpr (may_switch && has_spans)
            if (job.mesh && control.status == RUNNING) control.status = switching.follow(control);
        return true;
    }

    __device__ __forceinline__ Start start_leg() {
        Job rest = job;
        rest.t0 = control.t;
        if (job.is_later_leg) rest.first_step = control.step;
        if constexpr (has_pieces) {
            if ((job.is_later_leg || has_actions) && control.t == method.source.piece.end)
                method.source.enter(control);
            return start_piece(method, rest, rest.t0, rest.first_step);
        } else {
            return method.start(rest);
        }
    }

    // After a jump, or else to mend the state. The steps keep their size. A slope that is not
    // finite spoils the attempts, which report it, as they do a state that could not be mended.
    __device__ __forceinline__ bool restart(bool jumps) {
        Job rest = job;
        rest.t0 = control.t, rest.first_step = 1, rest.is_mending = !jumps;
        Start start;
        if constexpr (has_pieces) {
            if (jumps) method.source.enter(control);
            start = start_piece(method, rest, rest.t0, rest.first_step);
            // The next launch comes here again.
            if (start.is_waiting && jumps) method.source.piece.end = control.t;
        } else {
            start = method.start(rest);
        }
        if (start.is_waiting) return false;
        method.source.forget_all();
        control.nfev += start.evaluations;
        if constexpr (has_constraints) {
            control.njev += start.jacobians, control.nlu += start.jacobians;
            control.rejections = jumps ? 0 : rejections_to_mend + 1;
            if (jumps && (start.status == INCONSISTENT || start.status == HIGH_INDEX)) {
                control.status = start.status, control.worst = start.worst;
                return false;
            }
        }
        return true;
    }

    __device__ __forceinline__ bool attempt() {
        const double t = control.t, proposed = propose_end(job, control);
        double end = proposed;
        if constexpr (has_pieces || has_constraints) {
            bool jumps = false;
            if constexpr (has_pieces) jumps = t == method.source.piece.end;
            const bool mends = has_constraints && control.rejections == rejections_to_mend;
            if ((jumps || mends) && !restart(jumps)) return false;
        }
        if constexpr (has_pieces) end = method.source.cut(t, proposed);
        if constexpr (has_constraints) end = leaving_no_sliver(t, end);
        if (is_out_of_time(job, t, end)) {
            control.status = OUT_OF_TIME;
            return false;
        }
        const StiffnessTest stiffness(method, job, control, end);
        const bool has_votes = wants_votes(::fabs(end - t));
        bool wants_stiffness = stiffness.is_wanted | has_votes;
        if constexpr (may_switch) wants_stiffness |= switching.wants_stiffness(control, end);
        if constexpr (finds_descents<Method>) method.lookout = lookout(t, end);
        Trial trial = take_trial(t, end, wants_stiffness);
        if (trial.is_waiting) return false;
        if constexpr (may_switch) switching.examine(trial, control);
        if constexpr (tells_waves<Method>) heed_votes(trial, t, ::fabs(end - t), has_votes);
        if (interpolates && control.has_met_pulse) trial.squared_error *= caution * caution;
        double step = next_step<Method::error_order>(::fabs(end - t), trial.squared_error,
                                                     control.after_rejection);
        // A tiny max_step may not move the time at all.
        bool accepted = trial.squared_error < 1 && end != t;
        const double least = has_pieces && accepted && end != proposed ? control.step : 0;
        if (has_pieces && least > step) step = least;
        bool is_aimed = false; // at a pulse, or short of a step that is known to be false
        Passage passage = CLEAR;
        if constexpr (watches_poles || watches_jumps) {
            if (accepted) passage = look_at_sides(t, end);
            if (is_forbidden(passage, trial.squared_error)) {
                accepted = false, is_aimed = true, step = ::fabs(end - t) / 2;
                trial.squared_error = 4;
                if constexpr (may_switch)
                    if (passage == POLE) switching.note_pole();
            }
        }
        if constexpr (checks_constraints<Method>) {
            if (accepted && !method.check_result(job.tolerances, trial)) {
                if (trial.is_waiting) return false;
                accepted = false, is_aimed = true, step = ::fabs(end - t) / 2;
            }
        }
        if constexpr (watches_outliers) {
            if (__builtin_expect(accepted && may_have_outlier(t, end), false) &&
                has_outlier(method, job.tolerances, end - t, ::sqrtf(float(trial.squared_peak)))) {
                accepted = false, is_aimed = true, step = ::fabs(end - t) / 8;
                trial.squared_error = 4;
            }
        }
        Growth growth = {};
        if constexpr (watches_seeds<Method>) {
            auto check = growth_check<Needs::vectors>(method, *seeds, job, t, end);
            if (accepted && check.is_due(control)) {
                if constexpr (hints_at_seeds<Method>) // It never waits.
                    with_set_aside(control, [&] { return find_hinted_growth(t, end, growth); });
                else if (!check.find(control, growth))
                    return false;
                if (growth.outruns(Method::seed_pace)) accepted = false, trial.squared_error = 4;
                if constexpr (hints_at_seeds<Method>) // It spares the usual step a branch.
                    step = held_for_seeds(step, growth, end - t, accepted);
            }
        }
        if constexpr (watches_signs<Method>) {
            if (accepted && needs_sign_check()) {
                const Verdict verdict = check_signs(t, end);
                if (verdict.is_waiting) return false;
                control.signs = verdict.signs;
                if (__builtin_expect(verdict.mistake != STAYS, false)) {
                    if (verdict.mistake == RUNS_AWAY)
                        control.status = is_lenient<Method> ? STIFF_RAN_AWAY : RAN_AWAY;
                    control.doubts = doubts_after(verdict.mistake, control.doubts);
                    accepted = false, is_aimed = true, step = ::fabs(end - t) / 2;
                    trial.squared_error = 4, trial.worst = verdict.worst;
                    if constexpr (may_switch && has_poles) switching.note_pole();
                }
            }
        }
        const bool has_output = accepted && outputs.is_due(end);
        if constexpr (interpolates || keeps_polynomials || event_count > 0) {
            const bool looks_inside = keeps_polynomials || event_count > 0 || has_output;
            if (accepted && looks_inside && !method.extend()) return false;
        }
        if constexpr (interpolates) {
            Inspection found = {};
            if (has_output) found = outputs.write_inside(control, end, trial.squared_peak);
            if (found.squared_defect >= 1) { // The next attempt ends in the pulse, and so sees it.
                accepted = false;
                control.has_met_pulse |= found.squared_defect > flagrant * flagrant;
                trial.squared_error = found.squared_defect;
                step = ::fabs(found.worst_time - t), is_aimed = true;
                control.written = control.outputs;
                method.source.withdraw(method.store);
            } else if (found.is_waiting) {
                return false;
            }
        }
        if (accepted && !accept(end, has_output)) return false;

        if (!is_ensemble && job.log && Team::rank() == 0)
            job.log[attempts] = {t, end, trial.squared_error, accepted};
        ++attempts;
        ++control.attempts;
        control.nfev += trial.evaluations;
        control.njev += trial.jacobians, control.nlu += trial.factorisations;
        if constexpr (watches_stillness<Method>)
            if (auto &still = method.memory.stillness;
                __builtin_expect(still.lasts(control), false))
                still.follow(method.store, job.tolerances, trial.squared_error < INFINITY);
        if constexpr (chooses_steps<Method>) {
            const double own = method.conclude(accepted, step);
            // The method knows nothing of pulses, nor of the caution that they call for.
            const bool is_bound = is_aimed || (interpolates && control.has_met_pulse);
            if (!is_bound || own < step) step = own;
            if (has_pieces && !is_aimed && least > step) step = least;
        }
        if constexpr (watches_seeds<Method> && !hints_at_seeds<Method>)
            step = held_for_seeds(step, growth, end - t, accepted);
        control.step = step;
        if (watches_jumps) control.unrest = int8_t(unrest_after(control.unrest, passage, accepted));
        if (is_on_host) control.sign_tests = 0;
        control.worst = trial.worst;
        control.after_rejection = !accepted;
        if constexpr (has_constraints)
            control.rejections =
                accepted ? 0 : ::min(control.rejections + 1, rejections_to_mend + 1);
        if (control.status == RUNNING) {
            control.status = find_failure(trial, stiffness);
            if constexpr (may_switch) control.status = switching.judge(control, ::fabs(end - t));
        }
        if (interpolates && accepted) control.last_peak = ::sqrtf(float(trial.squared_peak));
        if constexpr (!chooses_steps<Method>) method.conclude(accepted);
        method.source.forget_all();
        return true;
    }

    __device__ __forceinline__ Trial take_trial(double t, double end, bool wants_stiffness) {
        if constexpr (!watches_stillness<Method>) {
            return ask_method(t, end, job.tolerances, wants_stiffness);
        } else {
            // Unless the method iterates to the tolerances, it is cheaper to scale the error.
            const double share = method.memory.stillness.share(control);
            Tolerances given = job.tolerances;
            if (scales_tolerances) given.rtol *= share, given.atol *= share;
            Trial trial = ask_method(t, end, given, wants_stiffness);
            if (!scales_tolerances && share < 1)
                trial.squared_error *= rough_reciprocal(share * share);
            return trial;
        }
    }

    __device__ __forceinline__ Trial ask_method(double t, double end, const Tolerances &given,
                                                bool wants_stiffness) {
        if constexpr (shows_stages<Method>) {
            stages = {};
            const bool watches = heeds_jumps(t, end);
            return method.attempt(t, end, given, wants_stiffness, [&](double time) {
                if (watches) stages.add(sides_of_spare(method, sides, time).z);
            });
        } else {
            return method.attempt(t, end, given, wants_stiffness);
        }
    }

    __device__ __forceinline__ bool is_tiny(double t, double end) const {
        return is_too_small(job, t, ::fabs(end - t) / 256);
    }

    // Rejections for the sake of a jump must not end the solve.
    __device__ __forceinline__ bool heeds_jumps(double t, double end) const {
        return watches_jumps && control.unrest >= 0 && !is_tiny(t, end) &&
               ::fabs(end - t) > 4 * job.min_step;
    }

    __device__ __forceinline__ Passage look_at_sides(double t, double end) {
        const bool heeds = heeds_jumps(t, end);
        if (!watches_poles && !heeds) return CLEAR;
        return find_passage(method, sides, t, end, is_tiny(t, end), heeds, stages);
    }

    __device__ __forceinline__ bool may_have_outlier(double t, double end) const {
        bool is_at_edge = control.accepted == 0;
        is_at_edge |= method.source.time_inside(t) != t || method.source.time_inside(end) != end;
        const double shorter = ::fabs(end - t) / 16;
        return is_at_edge && shorter > job.min_step && !is_too_small(job, t, shorter);
    }

    // On seeds; see methods/surges.cuh. In a large system, the noise in a wave's tails would have
    // many components vote in every step. So a team votes as its steps lengthen, and now and then.
    __device__ __forceinline__ bool wants_votes(double step) const {
        if constexpr (!tells_waves<Method> || Team::most_threads == 1) return false;
        return (float(step) >= 1.4f * control.voted_step) | (control.attempts % 16 == 0);
    }

    // A rejection for a seed's sake must not end the solve. A steep forcing or a damped oscillation
    // may win votes too, again and again, so there are only a few that are not sure.
    __device__ __forceinline__ void heed_votes(Trial &trial, double t, double step,
                                               bool has_votes) {
        if (__builtin_expect(method.has_surged(), false)) {
            const double least = 0x1p-48 * ::fabs(t) + (may_switch ? job.min_step : 0);
            const bool is_sure = method.has_surely_surged();
            const bool is_allowed = is_sure | (control.vetoes < 16 + control.attempts / 128);
            if (is_allowed & (trial.squared_error < 1) & !job.mesh & (step > 16 * least))
                trial.squared_error = 1e6, control.vetoes += !is_sure;
        }
        if constexpr (Team::most_threads > 1)
            if ((has_votes & (trial.squared_error < 1)) | (float(step) < control.voted_step))
                control.voted_step = float(step);
    }

    // Gives f(method), or f of a copy for which that compiles sooner.
    template <class F> __device__ __forceinline__ auto rarely(F f) {
        if constexpr (decltype(Method::store)::parks)
            return method.with_looped_copy(f);
        else
            return f(method);
    }

    __device__ __forceinline__ bool find_hinted_growth(double t, double end, Growth &growth) {
        return rarely([&](auto &own) {
            own.solver.shows_growth = method.solver.shows_growth;
            return growth_check<Needs::vectors>(own, *seeds, job, t, end).find(control, growth);
        });
    }

    __device__ __forceinline__ double held_for_seeds(double step, const Growth &growth, double h,
                                                     bool accepted) {
        return ::fmin(step,
                      seeds->conclude(growth, Method::seed_pace, ::fabs(h), control, accepted));
    }

    __device__ __forceinline__ Lookout lookout(double t, double end) const {
        // Rejections for a mere doubt must not end the solve.
        const double shorter = ::fabs(end - t) / 16;
        const bool may_doubt = !is_lenient<Method> && control.doubts < most_doubts &&
                               shorter > job.min_step && !is_too_small(job, t, shorter);
        Mark *marks = static_cast<Mark *>(job.marks) + Team::member() * size;
        return {job.tolerances, marks, Signs(control.signs), may_doubt,
                has_poles && control.doubts < 0};
    }

    __device__ __forceinline__ bool needs_sign_check() {
        if (looks_at_first<Method> && control.signs == SWINGING) return false;
        return __builtin_expect(!is_plainly_positive(method.store), false);
    }

    __device__ __forceinline__ Verdict check_signs(double t, double end) {
        // A replay could not repeat the check, since the outputs use the same spare vector.
        if (is_on_host && control.sign_tests == has_passed_signs) return {Signs(control.signs)};
        const int tests = is_on_host ? control.sign_tests : 0;
        const Lookout own_lookout = lookout(t, end);
        if constexpr (decltype(Method::store)::parks) // It spares a signed model the copy.
            if (own_lookout.sees_no_descent(method.store)) return {own_lookout.signs};
        return rarely([&](auto &own) {
            auto check = sign_check<Needs::vectors>(own, own_lookout, t, end, tests);
            const Verdict verdict = check.judge();
            if (is_on_host)
                control.sign_tests = verdict.is_waiting ? check.tests : has_passed_signs;
            return verdict;
        });
    }

    // Where a constraint is a sum of rows, it drowns in the rounding of M / h if a step is tiny.
    __device__ __forceinline__ double leaving_no_sliver(double t, double end) const {
        double stop = job.t_end;
        if constexpr (has_pieces)
            if (is_before(job, method.source.piece.end, stop)) stop = method.source.piece.end;
        const bool leaves_one = end != stop && ::fabs(stop - end) < 0.01 * ::fabs(end - t);
        return leaves_one && !job.mesh ? t + (stop - t) / 2 : end;
    }

    __device__ __forceinline__ bool accept(double end, bool has_output) {
        double stop = end;
        if constexpr (event_count > 0) {
            const Message outcome = events.follow(control, end);
            if (outcome.code == PAUSE) return false;
            if (has_actions && errand_of(outcome) == GIVE_UP) {
                control.status = PILED_UP, control.worst = event_of(outcome);
                return false;
            }
            if (outcome.code != PASS) {
                stop = outcome.number;
                if (has_actions && outcome.code == GO_ON)
                    control.has_acted = true;
                else
                    control.status = STOPPED_BY_EVENT;
                outputs.cut(control, stop);
            }
        }
        if constexpr (has_spans) halve<Team>(job, control, end);
        if (stop == job.t_end && control.status == RUNNING) control.status = FINISHED;
        if (interpolates && has_output) outputs.aim_at(control.written);
        // After a terminal event or an action, the host replaces a row for the step with the
        // event's state.
        if (job.time_count < 0 || (has_output && stop == end))
            outputs.write_at_end(control, end, steps);
        if constexpr (observes) observations.take_step(outputs, control, end, stop, steps);
        if constexpr (keeps_polynomials) outputs.write_polynomial(steps);
        if (keeps_polynomials || control.has_root || has_output)
            control.nfev += Method::extension_cost;
        control.has_root = false;
        control.outputs = control.written;
        control.t = stop;
        ++control.accepted;
        ++steps;
        return true;
    }

    __device__ __forceinline__ Status find_failure(const Trial &trial, StiffnessTest stiffness) {
        if constexpr (!is_implicit)
            if (stiffness.confirms(method, control)) return STIFF;
        if constexpr (distrusts_jacobian<Method>)
            if (method.memory.distrust.is_wrong && is_stuck())
                return control.worst = method.memory.distrust.worst, WRONG_JACOBIAN;
        if (control.after_rejection && is_too_small(job, control.t, control.step)) {
            if (trial.failure != RUNNING) return trial.failure;
            const bool is_finite = trial.squared_error == trial.squared_error;
            if (control.has_looked_stiff) return is_finite ? STIFF_TOO_SMALL : STIFF_NOT_FINITE;
            return is_finite ? STEP_TOO_SMALL : NOT_FINITE;
        }
        return control.attempts >= job.step_limit ? TOO_MANY_STEPS : RUNNING;
    }

    // Single steps vary, so this goes by the mean of all.
    __device__ __forceinline__ bool is_stuck() const {
        if (control.after_rejection && is_too_small(job, control.t, control.step)) return true;
        const double mean = ::fabs(control.t - job.t0) / control.attempts;
        const double step = ::fmax(mean, control.step);
        return control.attempts >= job.step_limit ||
               (control.attempts >= patience(job) &&
                is_hopeless(job, control, advance(job, control.t, step)));
    }

    __device__ __forceinline__ bool must_pause(long long deadline) {
        if (!is_ensemble && (attempts == job.log_room || steps == job.step_room)) return true;
        // Agreeing on the time costs a total, so after the first attempts it is done rarely.
        if (attempts % (has_long_steps<Method> ? 4 : 32) != 0 && attempts != 1 && attempts != 4)
            return false;
        const volatile unsigned long long &misread = method.store.space.summary->misread;
        const bool is_futile = control.after_rejection && Team::rank() == 0 && misread != 0;
        return from_leader(method.store.team, {0, is_futile || nanoseconds() > deadline}).code;
    }
};

} // namespace gk::ode
