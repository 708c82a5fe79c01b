// Radau IIA of order 5 (Hairer and Wanner, Solving Ordinary Differential Equations II, section
// IV.8), with SciPy's rules for when to renew the Jacobian and the matrices.
//
// A step is a cubic p whose residual f(p) - M p' is 0 at three nodes. Newton's iteration finds its
// coefficients, and the residual at the start, damped by the real matrix, estimates the error. So
// nearly every phase takes a residual and solves, and all share one copy of that code.
#pragma once

#include "consistency.cuh"
#include "distrust.cuh"
#include "singularities.cuh"

namespace gk::ode::radau {

enum Vector {
    LOST = 0,                  // see `compensates`
    OLD = compensates ? 1 : 0, // the last step's coefficients
    SLOPE = OLD + 3,           // at the state
    WORK,
    SIDES, // of the two linear systems, and then their solutions
    NEXT_LOST = SIDES + 1,
    NEXT_SLOPE,
    LEAST_EFFECT = NEXT_SLOPE, // of the last correction, on the last stage's slope
    COEFFICIENTS = SIDES + 3,
    LAST_SLOPE = COEFFICIENTS + 3, // the last stage's, in the last iteration
    PROBE,                         // for differences
    EXPECTED = PROBE,              // of the second estimate's residual
    VECTORS,
};

struct Needs {
    static constexpr int vectors = VECTORS, essential = SLOPE, carried = WORK, depth = 1;
    using Errors = Tally;
    __device__ static constexpr int successor(int vector) {
        return vector == SLOPE ? NEXT_SLOPE
               : vector < OLD  ? NEXT_LOST
                               : COEFFICIENTS + vector - OLD;
    }
};

constexpr ConstraintVectors for_constraints = {NEXT_SLOPE, WORK, SIDES, LAST_SLOPE, VECTORS, PROBE};

constexpr int most_iterations = 6;
// Of a step. A stiff component's cubic goes through its start and the nodes, and strays most here.
constexpr double checkpoint = 0.86;

enum Phase {
    BEGINNING,
    STAGE, // and the two after it
    LAST_STAGE = STAGE + 2,
    ESTIMATE,
    SECOND_ESTIMATE, // from where the first points to, which tames it for very stiff components
    CHECK,           // of the interpolant
    NEXT,            // the slope for the next step
    DONE,
};

// How far an attempt has got. It starts as zeros.
struct Progress {
    int phase;
    int done; // of the phase: its residual, and then the real solve
    int iterations, evaluations, of_jacobian;
    double correction, rate; // the last one's norm, and its ratio to the one before
    Tally errors;
    Status failure;
    Search search;
    bool is_regular; // see singularities.cuh
};

struct Memory {
    Entries jacobian;
    WhileWaiting<Progress> progress;
    double factored_step;          // that the matrices are for; 0 if they are due
    double last_step, last_error;  // of the last accepted attempt; 0 if there is none
    double tolerance;              // of Newton's iteration
    double excused_until;          // see steps_of_excuse
    int jacobians, factorisations; // in this attempt
    bool has_jacobian;
    bool is_fresh; // It was taken at this state.
    bool was_rejected;
    Distrust<> distrust;
    Seeds seeds;
    StillnessIfLarge stillness;
};

template <class Store, class Source> struct Method {
    static constexpr int error_order = 3, degree = 3, extension_cost = 0;
    static constexpr bool measures_defects = true, has_long_steps = is_iterative<RealSolver>;
    static constexpr bool checks_signs = true, mixes_slopes = has_mass && !mass_is_diagonal;
    static constexpr float seed_pace = 1;
    static constexpr int free_vector = WORK;
    Store store;
    Source source;
    Memory memory;
    double t = 0, end = 0; // of the attempt
    Progress now;
    bool is_set_up = false; // in this launch
    RealSolver solver;
    ComplexSolver complex_solver;

    __device__ __forceinline__ Start start(const Job &job) {
        Progress passing = {};
        const Start start = start_implicit<error_order, SLOPE, WORK, SIDES, PROBE>(
            store, source, job, memory.jacobian, solver, memory.progress.or_else(passing).search);
        memory.has_jacobian = memory.was_rejected = false;
        memory.last_step = memory.last_error = 0;
        memory.tolerance = newton_tolerance(store, job.tolerances);
        return start;
    }

    __device__ __forceinline__ Trial attempt(double from, double to, const Tolerances &tolerances,
                                             bool) {
        t = from, end = to;
        now = {};
        now = memory.progress.or_else(now);
        const bool is_complete = go_on(around(tolerances));
        memory.progress.or_else(now) = now;
        if (!is_complete) return waiting<Trial>();
        Trial trial = {};
        trial.evaluations = now.evaluations, trial.failure = now.failure;
        trial.jacobians = memory.jacobians, trial.factorisations = memory.factorisations;
        return judged(trial, now.errors);
    }

    __device__ __forceinline__ double fastest_rate() {
        return fastest_rate_of<RealSolver>(store, memory.jacobian);
    }
    __device__ __forceinline__ bool check_result(const Tolerances &tolerances, Trial &trial) {
        Progress passing = {};
        return check_constraints<for_constraints>(
            around(tolerances), solver, end, memory.progress.or_else(passing).is_regular, trial);
    }
    __device__ static bool extend() { return true; }
    __device__ Number start_slope(Site site) { return store.get(SLOPE, site); }
    __device__ __forceinline__ Real slope_rounding(Site site, const Tolerances &tolerances) {
        auto system = around(tolerances);
        return rounding_of(own_terms(system, site, store.result(site)));
    }
    __device__ Number sloped_state(Site site) { return store.result(site); }
    __device__ Number result_slope(Site site) { return store.get(NEXT_SLOPE, site); }

    __device__ __forceinline__ Number coefficient(int power, Site site) {
        const Number first = store.get(COEFFICIENTS, site);
        if (power == 0) return first;
        return power == 1 ? store.get(COEFFICIENTS + 1, site) : store.get(COEFFICIENTS + 2, site);
    }
    __device__ __forceinline__ Polynomial<Method> interpolant(double time) {
        return {*this, Real((time - t) / h()), h()};
    }
    template <class Curve, class Take>
    __device__ __forceinline__ bool measure_defect(const Curve &curve, Stage stage,
                                                   const Tolerances &tolerances, Take take) {
        return damp_defect<WORK>(around(tolerances), solver, real_shift / h(), curve, stage, take);
    }
    template <class Take> __device__ __forceinline__ bool bound_growth(Take take) {
        return bound_growth_by_rows(store, memory.jacobian, h(), take);
    }
    template <class Seed>
    __device__ __forceinline__ Growth growth_of_modes(const Tolerances &tolerances, Seed seed) {
        return mode_search<LAST_SLOPE, WORK, SIDES>(around(tolerances), solver, real_shift / h(),
                                                    seed_pace / 2)
            .growth_of(seed);
    }

    __device__ __forceinline__ double conclude(bool accepted, double) {
        const double step = ::fabs(h()), error = ::sqrt(squared_norm(now.errors));
        double factor = error == error ? next_factor(step, error) : 0.5;
        memory.progress = {};
        memory.jacobians = memory.factorisations = 0;
        memory.was_rejected = !accepted;
        // An old Jacobian may be why the constraints seemed singular.
        if (has_constraints && !accepted && error < 1) memory.has_jacobian &= memory.is_fresh;
        if (accepted) {
            store.commit();
            memory.distrust.count_step();
            memory.last_step = step, memory.last_error = ::fmax(error, 1e-8);
            memory.is_fresh = false;
            memory.has_jacobian = now.iterations <= 2 || now.rate <= 1e-3;
            if (memory.seeds.has_found_growth() && !is_jacobian_constant)
                memory.has_jacobian = false;
            if (memory.has_jacobian && factor < 1.2) factor = 1; // That keeps the matrices.
        }
        return ::fmin(step, 0x1p1000) * factor;
    }

  private:
    __device__ double h() const { return end - t; }

    __device__ __forceinline__ auto around(const Tolerances &tolerances) {
        return linearised(store, source, Point<the_state, SLOPE, PROBE>{t, h(), tolerances},
                          memory.jacobian);
    }

    // Gustafsson's controller, which follows the trend of the errors. It is the more careful, the
    // longer Newton took.
    __device__ __forceinline__ double next_factor(double step, double error) const {
        auto fourth_root = [](double x) { return double(::sqrtf(::sqrtf(float(x)))); };
        double factor = 1 / fourth_root(error);
        if (memory.last_step != 0)
            factor *= ::fmin(1.0, step / memory.last_step * fourth_root(memory.last_error / error));
        factor *= 0.9 * (2 * most_iterations + 1) / (2 * most_iterations + now.iterations);
        return ::fmin(::fmax(factor, 0.2), 10.0);
    }

    // Each evaluation is used up at once, so a wait for the host costs no replay.
    template <class System> __device__ __forceinline__ bool go_on(System system) {
#pragma unroll 1
        for (;;) {
            if (now.phase == BEGINNING && !begin(system)) return false;
            Solved solved = {};
            if (now.phase != DONE || !now.errors.has_nan()) solved = set_up(system);
            if (solved && now.phase == DONE) return true;
            if (solved && now.done == 0 && !take_residual()) return false;
            if (solved && now.phase >= LAST_STAGE && now.phase < NEXT) solved = solve(system);
            if (solved.is_waiting) return false;
            now.done = 0;
            if (!solved)
                give_up(solved.failure, solved.worst);
            else if (now.phase < LAST_STAGE)
                ++now.phase;
            else if (now.phase == LAST_STAGE)
                correct(system);
            else
                measure(system.at.tolerances);
        }
    }

    template <class System> __device__ __forceinline__ bool begin(System &system) {
        if (!memory.has_jacobian) {
            if constexpr (RealSolver::reads_entries)
                if (!system.update(now.of_jacobian)) return false;
            if (!memory.distrust.examine(system)) return false;
            memory.has_jacobian = memory.is_fresh = true, memory.factored_step = 0;
            memory.jacobians += counted;
        }
        // The ends of equal steps are rounded differently.
        if (::fabs(h() - memory.factored_step) > 1e-6 * ::fabs(h())) memory.factored_step = 0;
        predict(system.at.tolerances);
        now.phase = STAGE, now.iterations = 0;
        return true;
    }

    template <class System> __device__ __forceinline__ Solved set_up(System &system) {
        constexpr bool lasts = RealSolver::outlives_launch && ComplexSolver::outlives_launch;
        const bool is_due = memory.factored_step == 0;
        if (!is_due && (lasts || is_set_up)) return {};
        const double step = is_due ? h() : memory.factored_step, rate = 1 / step;
        Solved solved = solver.setup(system, Real(real_shift * rate));
        constexpr double re = complex_shift[0], im = complex_shift[1];
        if (solved)
            solved = complex_solver.setup(system, complex<Real>(Real(re * rate), Real(im * rate)));
        if (solved.is_waiting) return solved;
        memory.factorisations += is_due ? 2 * counted : 0;
        memory.factored_step = solved ? step : 0, is_set_up = true;
        return solved;
    }

    // The last step's cubic, carried on. With x for the fraction of this step, which is `ratio`
    // times as long, that is (a + b x + c x^2) x.
    //
    // It is good to about the tolerance. So where it doubles or halves a component that is smaller
    // than that, it could lead Newton's iteration to a root of the wrong sign, or out of the
    // domain.
    __device__ __forceinline__ void predict(const Tolerances &given) {
        const Real ratio = memory.last_step == 0 ? 0 : Real(::fabs(h()) / memory.last_step);
        store.each([&](Site site) {
            const Number bow = store.get(OLD + 1, site), skew = store.get(OLD + 2, site);
            const Number a = (store.get(OLD, site) - bow - skew) * ratio;
            const Number b = -(bow + Real(2) * skew) * ratio * ratio;
            const Number c = -skew * ratio * ratio * ratio;
            const double atol = atol_of(given, site.index);
            const Real own = magnitude(store.state(site));
            const bool is_wild =
                own < atol && 2 * (magnitude(a) + magnitude(b) + magnitude(c)) > own;
            store.set(COEFFICIENTS, site, is_wild ? Number(0) : a + b + c);
            store.set(COEFFICIENTS + 1, site, is_wild ? Number(0) : -(b + c));
            store.set(COEFFICIENTS + 2, site, is_wild ? Number(0) : -c);
        });
    }

    // Adds a stage's to the sides. Any other becomes the real side.
    __device__ __forceinline__ bool take_residual() {
        const int phase = now.phase, stage = ::min(phase - STAGE, 2);
        const double x = phase <= LAST_STAGE || phase == NEXT ? nodes[stage]
                         : phase == CHECK                     ? checkpoint
                                                              : 0;
        const Polynomial<Method> curve = {*this, Real(x), h()};
        auto make = [&](Site site) {
            if (phase == NEXT) return store.result(site);
            if (phase == SECOND_ESTIMATE) return store.state(site) + store.get(SIDES, site);
            return curve.value(site);
        };
        auto keep = [&](Site site, Number slope) { store.set(WORK, site, slope); };
        if (phase == ESTIMATE) {
            store.each([&](Site site) { keep(site, store.get(SLOPE, site)); });
        } else {
            if (!evaluate(store, source, {x == 1 ? end : t + x * h(), SPARE, WORK, 0}, make, keep))
                return false;
            source.forget_last();
            now.evaluations += phase != CHECK;
        }
        now.done = 1;
        if (phase == NEXT) return true;
        if (phase == SECOND_ESTIMATE) expect_residual();
        auto pass_on = [&](Site site, Number slope) {
            Number residual = store.get(WORK, site) - slope;
            if (phase == SECOND_ESTIMATE) {
                const Number expected = store.get(EXPECTED, site);
                if (4 * magnitude(residual) < magnitude(expected)) residual = expected;
            }
            if (phase > LAST_STAGE) return store.set(SIDES, site, residual);
            store.set(LAST_SLOPE, site, store.get(WORK, site));
            store.set(WORK, site, residual);
#pragma unroll
            for (int side = 0; side < 3; ++side) {
                const Number sum = stage == 0 ? Number(0) : store.get(SIDES + side, site);
                store.set(SIDES + side, site, sum + Real(to_sides[side][stage]) * residual);
            }
        };
        times_mass(
            store, [&](Site site) { return curve.derivative(site); }, pass_on);
        return true;
    }

    // What the Jacobian says is left of the residual, where the first estimate points to. Far less
    // is no sign of stiffness: that point lies beyond a jump or a corner, with the stages.
    __device__ __forceinline__ void expect_residual() {
        const Real shift = Real(real_shift / h());
        times_mass(
            store, [&](Site site) { return store.get(SIDES, site); },
            [&](Site site, Number first) { store.set(EXPECTED, site, shift * first); });
    }

    template <class System> __device__ __forceinline__ Solved solve(System &system) {
        const bool corrects = now.phase == LAST_STAGE;
        const double tolerance = 0.05 * (corrects ? memory.tolerance : 1);
        if (now.done == 1) {
            const Solved solved = solver.solve(
                system, [&](Site site) { return store.get(SIDES, site); },
                [&](Site site, Number x) { store.set(SIDES, site, x); }, tolerance);
            if (!solved || !corrects) return solved;
            now.done = 2;
        }
        auto make = [&](Site site) {
            return Pair{store.get(SIDES + 1, site), store.get(SIDES + 2, site)};
        };
        auto take = [&](Site site, Pair x) {
            store.set(SIDES + 1, site, x.re), store.set(SIDES + 2, site, x.im);
        };
        return complex_solver.solve(system, make, take, tolerance);
    }

    struct Corrections {
        Tally all;
        Tally states; // whose peak is not 0 if a correction may_add_up()
        friend __device__ Corrections merge(Corrections a, Corrections b) {
            return {merge(a.all, b.all), merge(a.states, b.states)};
        }
    };

    // Ends an iteration, and decides whether there is to be another.
    template <class System> __device__ __forceinline__ void correct(System &system) {
        const double shift = real_shift * reciprocal(h());
        if (memory.is_fresh) {
            const bool is_suspect = may_be_singular(memory.last_step == 0, t, h());
            memory.excused_until = is_suspect ? t : t + steps_of_excuse * h();
        }
        const bool excuses = h() > 0 ? end <= memory.excused_until : end >= memory.excused_until;
        Corrections found = {};
        store.each([&](Site site) {
            Number solutions[3], changes[3] = {};
#pragma unroll
            for (int side = 0; side < 3; ++side) solutions[side] = store.get(SIDES + side, site);
#pragma unroll
            for (int power = 0; power < 3; ++power) {
#pragma unroll
                for (int side = 0; side < 3; ++side)
                    changes[power] += Real(to_coefficients[power][side]) * solutions[side];
                store.set(COEFFICIENTS + power, site, coefficient(power, site) + changes[power]);
            }
            const Number y = store.state(site), result = y + coefficient(0, site);
            const double weight = error_weight(system.at.tolerances, site.index, y, result);
            // No later correction is looked at, so this one must remove most of the residual. The
            // other stages' move the slope too, so a tiny one tells nothing.
            const Real terms = memory.distrust.trusted(own_terms(system, site, y));
            auto least_for = [&](double error) {
                return least_effect(system, site, store.get(WORK, site), changes[0], y, weight,
                                    shift, excuses ? terms : 0, error);
            };
            Real least = 3 * least_for(1);
            if (memory.distrust.is_wrong) least = ::fmax(least, least_for(harmless));
            store.set(LEAST_EFFECT, site, least);
            if (!store.owns(site)) return;
            double sum = 0;
#pragma unroll
            for (int side = 0; side < 3; ++side) sum += weighted_square(solutions[side], weight);
            found.all.add(sum / 3, site.index);
            found.states.sum += weighted_square(result, weight);
            found.states.largest |=
                memory.distrust.may_add_up(changes[0], result - y, weight) &&
                !is_excused(system, site, store.get(WORK, site), changes[0], y, terms);
        });
        found = store.team.total(found);
        const double correction = ::sqrt(squared_norm(found.all));
        const bool is_first = ++now.iterations == 1;
        const double rate = now.rate = is_first ? 0 : correction / now.correction;
        now.correction = correction;

        double left = correction * rate / (1 - rate); // of the error, now and at the limit
        const bool is_rounding = found.all.sum <= 16 * epsilon * epsilon * found.states.sum;
        const bool is_near = !is_first && rate < 1 && left < memory.tolerance;
        if (is_rounding || (is_near && found.states.largest == 0)) {
            now.phase = ESTIMATE;
            return;
        }
        for (int later = now.iterations; later < most_iterations; ++later) left *= rate;
        // A first correction can be far too small, where it mends only components of little weight.
        const bool is_hopeless = now.iterations > 2 && (rate >= 1 || left >= memory.tolerance);
        if (found.all.has_nan())
            give_up(RUNNING, found.all.index());
        else if (is_hopeless || now.iterations == most_iterations)
            give_up(NEWTON_FAILED, found.all.index());
        else
            now.phase = STAGE;
    }

    // An old Jacobian may be to blame, and then the attempt begins again.
    __device__ __forceinline__ void give_up(Status failure, int worst) {
        if (!memory.is_fresh) {
            memory.has_jacobian = false;
            now.phase = BEGINNING, now.of_jacobian = 0;
            return;
        }
        now.errors = {};
        now.errors.add(NAN, worst);
        now.phase = DONE, now.failure = failure;
    }

    // Ends one of the phases after Newton's iteration.
    __device__ __forceinline__ void measure(const Tolerances &tolerances) {
        const int phase = now.phase;
        Tally errors = {};
        store.each([&](Site site) {
            if (phase == ESTIMATE) keep_sum<LOST, NEXT_LOST>(store, site, coefficient(0, site));
            Number error = store.get(SIDES, site);
            if (phase == NEXT) { // A result beyond the domain would leave no way on.
                const Number slope = store.get(WORK, site);
                const bool has_stalled = magnitude(slope - store.get(LAST_SLOPE, site)) <
                                         real(store.get(LEAST_EFFECT, site));
                store.set(NEXT_SLOPE, site, slope);
                error = !isfinite(slope) ? NAN : has_stalled ? INFINITY : 0;
            }
            const double weight =
                error_weight(tolerances, site.index, store.state(site), store.result(site));
            if (store.owns(site)) errors.add(weighted_square(error, weight), site.index);
        });
        errors = store.finish_attempt(errors);
        if (phase == NEXT && errors.sum == INFINITY) return give_up(NEWTON_FAILED, errors.index());
        now.errors = phase < CHECK ? errors : worse_of(now.errors, errors);
        const double error = squared_norm(now.errors);
        const bool doubts = phase == ESTIMATE && error >= 1 && memory.was_rejected;
        now.phase = doubts                           ? SECOND_ESTIMATE
                    : phase == NEXT || !(error < 1)  ? DONE
                    : phase < CHECK && checks_inside ? CHECK
                                                     : NEXT;
    }
};

} // namespace gk::ode::radau
