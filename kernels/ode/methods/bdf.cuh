// The numerical differentiation formulas of orders 1 to 5 (Shampine and Reichelt, The MATLAB ODE
// Suite, 1997), with SciPy's rules for the step size and the order.
//
// The past is a polynomial; see history.cuh. Carried on to the end of the step, it predicts the
// result, and Newton's iteration finds the correction to that, which also estimates the error.
#pragma once

#include "distrust.cuh"
#include "history.cuh"

namespace gk::ode::bdf {

enum Vector {
    LOST = 0,                          // see `compensates`
    DIFFERENCES = compensates ? 1 : 0, // of the History
    ITERATE = DIFFERENCES + most_order,
    SLOPE,      // at the iterate
    IMPLIED,    // the slope that the formula gives it, over the shift
    CORRECTION, // so far
    CHANGE,     // of that, in the last iteration
    RESIDUAL,   // that gave that change
    PROBE,      // for differences
    NEXT_LOST = PROBE,
    VECTORS,
};

// What is carried changes in place.
struct Needs {
    static constexpr int vectors = VECTORS, essential = ITERATE, carried = ITERATE, depth = 1;
    using Errors = Tally;
    __device__ static constexpr int successor(int vector) { return vector; }
};

struct Formula {
    double harmonic; // 1 + 1/2 + ... + 1/order
    double leading;  // the shift times the step
    double share;    // 1 over that
    double error;    // over the correction

    __device__ constexpr Formula(int order, double kappa, double harmonic)
        : harmonic(harmonic), leading((1 - kappa) * harmonic), share(order ? 1 / leading : 0),
          error(kappa * harmonic + 1.0 / (order + 1)) {}
};
// The first and the last only stand beside the orders that there are.
__constant__ constexpr Formula formulas[] = {
    {0, 0, 0},
    {1, -0.1850, 1},
    {2, -1.0 / 9, 3.0 / 2},
    {3, -0.0823, 11.0 / 6},
    {4, -0.0415, 25.0 / 12},
    {5, 0, 137.0 / 60},
    {6, 0, 49.0 / 20},
};

constexpr int most_iterations = 4;
// Times are rounded, so steps that differ by no more than this count as equal.
constexpr double same_step = 1e-3;
// A component is faint if it is less than so many tolerances. Those hardly control it, and yet the
// wrong sign can ruin a solve, as it does Robertson's. So where a step leaves it few digits, steps
// grow slowly, which resolves a power of the time, and each new matrix has a new Jacobian.
constexpr float faint = 20;

enum Phase { PREDICT, EVALUATE, SOLVE, CONVERGED, FAILED };

// How far an attempt has got. It starts as zeros.
struct Progress {
    int phase, iterations;
    double change; // the norm of the last
    Status failure;
    int worst;
};

struct Memory {
    Entries jacobian;
    WhileWaiting<Progress> progress;
    double spacing;         // of the History, with its sign
    double shift;           // that the solver has; 0 if a setup is due
    double tolerance;       // of Newton's iteration
    double excused_until;   // see steps_of_excuse
    int order, equal_steps; // since either changed
    int of_jacobian;
    int evaluations, jacobians, factorisations; // in this attempt, but for its latest iterations
    bool has_jacobian;
    bool is_fresh;       // It was taken for this attempt.
    bool has_faint_part; // in the last step
    bool follows_mesh;
    bool has_failed; // since the order was last chosen
    Distrust<> distrust;
    Seeds seeds;
    StillnessIfLarge stillness;
};

template <class Store, class Source> struct Method {
    static constexpr int error_order = 4, degree = most_order, extension_cost = 0;
    static constexpr bool measures_defects = true, evaluates_only_ends = true;
    static constexpr bool has_long_steps = is_iterative<RealSolver>;
    static_assert(!is_on_host || RealSolver::outlives_launch, "for a check that waits");
    static constexpr bool checks_signs = true;
    static constexpr float seed_pace = 0.25f;
    static constexpr int free_vector = RESIDUAL;
    Store store;
    Source source;
    Memory memory;
    double t = 0, end = 0;  // of the attempt
    bool is_set_up = false; // in this launch
    Progress now;
    float factor = 1; // for the next attempt's step...
    int order = 1;    // ...and its order, if this one is accepted
    bool has_faint_part = false;
    RealSolver solver;

    __device__ __forceinline__ Start start(const Job &job) {
        // Each step of a mesh is a piece, but only a jump makes the past useless.
        if constexpr (has_pieces)
            if (job.mesh && memory.order > 0 && !source.jumps_at(job.t0)) return {};
        const Start start = take_first_slope<1, SLOPE, PROBE>(store, source, job);
        if (start.is_waiting) return start;
        store.each([&](Site site) { store.set(DIFFERENCES, site, store.get(SLOPE, site)); });
        memory.spacing = memory.order = 1, memory.equal_steps = 0;
        memory.has_jacobian = false, memory.follows_mesh = job.mesh;
        memory.tolerance = newton_tolerance(store, job.tolerances);
        return start;
    }

    __device__ __forceinline__ Trial attempt(double from, double to, const Tolerances &tolerances,
                                             bool) {
        t = from, end = to;
        now = {};
        now = memory.progress.or_else(now);
        factor = 0.5f;
        if (h() == 0 || !isfinite(h())) return failed({}, {});
        if (h() != memory.spacing) respace();
        const bool is_complete = iterate(around(tolerances));
        memory.progress.or_else(now) = now;
        if (!is_complete) return waiting<Trial>();
        Trial trial = {};
        trial.evaluations = memory.evaluations + now.iterations;
        trial.jacobians = memory.jacobians, trial.factorisations = memory.factorisations;
        if (now.phase == FAILED) return failed(trial, {false, now.failure, now.worst});
        return judged(trial, measure(tolerances));
    }

    __device__ __forceinline__ double fastest_rate() {
        return fastest_rate_of<RealSolver>(store, memory.jacobian);
    }
    __device__ static bool extend() { return true; }
    __device__ Number start_slope(Site site) {
        return history().slope(site) * Real(reciprocal(h()));
    }
    __device__ __forceinline__ Real slope_rounding(Site site, const Tolerances &tolerances) {
        auto system = around(tolerances);
        return rounding_of(own_terms(system, site, store.result(site)));
    }
    __device__ Number sloped_state(Site site) { return store.get(ITERATE, site); }
    __device__ Number result_slope(Site site) { return store.get(SLOPE, site); }

    __device__ __forceinline__ Number coefficient(int power, Site site) {
        const Number correction = store.get(CORRECTION, site);
        // After an action, events must see how the state sets off: a line would hide a ball's hop.
        if (has_actions && power == 1 && memory.order == 1) return -correction;
        return history().coefficient(power, site, correction);
    }
    __device__ __forceinline__ Polynomial<Method> interpolant(double time) {
        return {*this, Real((time - t) / h()), h()};
    }
    template <class Curve, class Take>
    __device__ __forceinline__ bool measure_defect(const Curve &curve, Stage stage,
                                                   const Tolerances &tolerances, Take take) {
        return damp_defect<IMPLIED>(around(tolerances), solver, memory.shift, curve, stage, take);
    }
    template <class Take> __device__ __forceinline__ bool bound_growth(Take take) {
        return bound_growth_by_rows(store, memory.jacobian, h(), take);
    }
    template <class Seed>
    __device__ __forceinline__ Growth growth_of_modes(const Tolerances &tolerances, Seed seed) {
        return mode_search<CHANGE, RESIDUAL, IMPLIED>(around(tolerances), solver, memory.shift,
                                                      seed_pace / 2)
            .growth_of(seed);
    }

    __device__ __forceinline__ double conclude(bool accepted, double) {
        if (accepted) {
            store.each([&](Site site) {
                const Number correction = store.get(CORRECTION, site);
                if constexpr (compensates)
                    keep_sum<LOST, LOST>(store, site, history().prediction(site) + correction);
                history().advance(site, correction);
            });
            store.commit();
            memory.distrust.count_step();
            const bool has_chosen = memory.equal_steps >= memory.order;
            memory.equal_steps = has_chosen ? 0 : memory.equal_steps + 1;
            memory.has_failed &= !has_chosen;
            if (has_chosen && memory.seeds.has_found_growth() && may_renew())
                memory.has_jacobian = false;
            memory.order = order, memory.has_faint_part = has_faint_part;
        }
        memory.has_failed |= now.phase == FAILED;
        memory.progress = {};
        memory.evaluations = memory.jacobians = memory.factorisations = 0;
        // One from a wild prediction may be so large that it makes any iterate pass for converged.
        if (!accepted && memory.is_fresh && !is_jacobian_constant) memory.has_jacobian = false;
        memory.is_fresh = false;
        return ::fmin(::fabs(h()), 0x1p1000) * factor;
    }

  private:
    __device__ double h() const { return end - t; }
    __device__ bool may_renew() const {
        return RealSolver::reads_entries && !is_jacobian_constant && !memory.is_fresh;
    }
    __device__ bool excuses() const {
        return !may_renew() ||
               (h() > 0 ? end <= memory.excused_until : end >= memory.excused_until);
    }
    __device__ History<Store, DIFFERENCES> history() { return {store, memory.order}; }

    __device__ __forceinline__ auto around(const Tolerances &tolerances) {
        return linearised(store, source, Point<ITERATE, SLOPE, PROBE>{end, h(), tolerances},
                          memory.jacobian);
    }

    // This may change `memory` before conclude(), since the same attempt again finds nothing to do.
    __device__ __forceinline__ void respace() {
        const double ratio = h() * reciprocal(memory.spacing);
        history().respace(ratio);
        // The driver may trim step after step, which must not keep the order from changing.
        if (ratio < 0.9 || ratio > 1 + same_step) memory.equal_steps = 0;
        memory.spacing = h();
    }

    // Each evaluation is used up at once, so a wait for the host costs no replay. Otherwise the
    // phases are known here, and the vectors of an attempt take no registers before it.
    template <class System> __device__ __forceinline__ bool iterate(System system) {
        if (is_on_host && now.phase >= CONVERGED) return true;
#pragma unroll 1
        do {
            if (!is_on_host || now.phase == PREDICT) predict();
#pragma unroll 1
            do {
                if ((!is_on_host || now.phase == EVALUATE) && !take_slope()) return false;
                if (!solve(system)) return false;
            } while (now.phase == EVALUATE);
        } while (now.phase == PREDICT);
        return true;
    }

    template <class System> __device__ __forceinline__ bool solve(System &system) {
        const double shift = formulas[memory.order].leading * reciprocal(h());
        auto residual = [&](Site site) {
            return store.get(SLOPE, site) - Real(shift) * store.get(IMPLIED, site);
        };
        Tallies found = {}; // the changes, and the residuals; see correct()
        auto take = [&](Site site, Number change) {
            correct(system, site, residual(site), change, found);
        };
        Solved solved = set_up(system, shift);
        if (solved) solved = solver.solve(system, residual, take, 0.1 * memory.tolerance);
        if (solved)
            decide(store.team.total(found));
        else if (!solved.is_waiting)
            give_up(solved.failure, solved.worst);
        return !solved.is_waiting;
    }

    __device__ __forceinline__ void predict() {
        const Real share = Real(formulas[memory.order].share);
        store.each([&](Site site) {
            Number slope = 0;
#pragma unroll
            for (int rank = 1; rank <= most_order; ++rank)
                if (rank <= memory.order)
                    slope += Real(formulas[rank].harmonic) * history().get(rank, site);
            store.set(IMPLIED, site, share * slope);
            store.set(ITERATE, site, store.state(site) + history().prediction(site));
            store.set(CORRECTION, site, 0);
            store.set(CHANGE, site, 0);
        });
        now.phase = EVALUATE;
    }

    __device__ __forceinline__ bool take_slope() {
        auto make = [&](Site site) { return store.get(ITERATE, site) + store.get(CHANGE, site); };
        auto keep = [&](Site site, Number slope) {
            store.set(ITERATE, site, make(site));
            store.set(SLOPE, site, slope);
        };
        if (!evaluate(store, source, {end, SPARE, SLOPE, 0}, make, keep)) return false;
        source.forget_last();
        ++now.iterations, now.phase = SOLVE;
        return true;
    }

    template <class System> __device__ __forceinline__ Solved set_up(System &system, double shift) {
        auto is_stale = [&] { return ::fabs(memory.shift - shift) > same_step * ::fabs(shift); };
        if (memory.has_faint_part && may_renew() && is_stale()) memory.has_jacobian = false;
        if (!memory.has_jacobian) {
            if constexpr (RealSolver::reads_entries)
                if (!system.update(memory.of_jacobian)) return {true};
            if (!memory.distrust.examine(system)) return {true};
            memory.has_jacobian = memory.is_fresh = true;
            memory.of_jacobian = 0, memory.shift = 0;
            memory.excused_until = t + steps_of_excuse * h();
            memory.jacobians += counted;
        }
        const bool is_due = is_stale();
        if (!is_due && (RealSolver::outlives_launch || is_set_up)) return {};
        if (is_due) memory.shift = shift, memory.factorisations += counted;
        const Solved solved = solver.setup(system, Real(memory.shift));
        if (!solved) memory.shift = 0;
        is_set_up = true;
        return solved;
    }

    template <class System>
    __device__ __forceinline__ void correct(System &system, Site site, Number residual,
                                            Number change, Tallies &found) {
        const Number before = now.iterations > 1 ? store.get(RESIDUAL, site) : Number(0);
        const Number y = store.get(ITERATE, site) + change;
        store.set(RESIDUAL, site, residual);
        store.set(CHANGE, site, change);
        store.set(CORRECTION, site, store.get(CORRECTION, site) + change);
        store.set(IMPLIED, site, store.get(IMPLIED, site) + change);
        if (!store.owns(site)) return;
        const double weight = error_weight(system.at.tolerances, site.index, store.state(site), y);
        // A change that is lost in the iterate's rounding comes again and again.
        const bool is_rounding = magnitude(change) <= Real(2 * epsilon) * magnitude(y);
        if (__builtin_expect(is_rounding, false) && !excuses() &&
            magnitude(residual) * weight > 0.1 * ::fabs(memory.shift))
            found.second.add(1, site.index);
        found.first.add(weighted_square(is_rounding ? Number(0) : change, weight), site.index);
        if (!isfinite(store.get(SLOPE, site))) found.second.add(NAN, site.index);
        if (now.iterations == 1) return;
        // The peak tells of a stall, and the sum whether the residual is large. In a large system,
        // where an iteration is dear, it must also have shrunk little.
        const Real effect = magnitude(residual - before);
        auto terms = [&] { return memory.distrust.trusted(own_terms(system, site, y)); };
        if (__builtin_expect(4 * effect < magnitude(residual), false) &&
            effect < least_effect(system, site, residual, change, y, weight, memory.shift,
                                  excuses() ? terms() : 0))
            found.second.add(1, site.index);
        if (memory.distrust.may_add_up(change, y - store.state(site), weight) &&
            !is_excused(system, site, residual, change, y, terms()))
            found.second.add(1e-9, site.index);
        const double scale = weight * reciprocal(memory.shift);
        found.second.sum += weighted_square(residual, scale);
        if constexpr (size > 128) found.second.sum -= 0.01 * weighted_square(before, scale);
    }

    // Ends an iteration.
    __device__ __forceinline__ void decide(Tallies found) {
        const double change = ::sqrt(squared_norm(found.first));
        const bool is_first = now.iterations == 1;
        const double rate = is_first ? 0 : change * reciprocal(now.change);
        // The rounding of large terms that cancel, as at an equilibrium, never gets any smaller.
        const bool is_noise = rate >= 0.3 && !may_renew() && ::fmax(change, now.change) < 0.01;
        now.change = change;
        double left = change * rate * reciprocal(1 - rate); // of the error, now and at the limit
        const bool is_near = !is_first && rate < 1 && left < memory.tolerance;
        for (int later = now.iterations; later < most_iterations; ++later) left *= rate;
        // The first correction may have crossed a steep part, and only a third shows a stall beyond
        // it.
        const bool doubts = now.iterations == 2 && found.second.sum > size;
        const bool may_stall = is_first && memory.distrust.is_wrong; // Only a second shows that.
        if (found.second.has_nan())
            give_up(RUNNING, found.second.index());
        else if (change != change)
            give_up(RUNNING, found.first.index());
        else if (!may_stall && (change == 0 || is_near || is_noise) && found.second.peak() == 0)
            now.phase = doubts ? EVALUATE : CONVERGED;
        else if (!may_stall &&
                 (rate >= 1 || left >= memory.tolerance || now.iterations == most_iterations))
            give_up(NEWTON_FAILED, found.first.index());
        else
            now.phase = EVALUATE;
    }

    // An old Jacobian may be to blame, and then the iteration begins again.
    __device__ __forceinline__ void give_up(Status failure, int worst) {
        const bool is_outside =
            (failure == RUNNING || failure == NOT_FINITE) && now.iterations == 1;
        if (!may_renew() || is_outside || failure == UNCONVERGED) {
            now.phase = FAILED, now.failure = failure, now.worst = worst;
            return;
        }
        memory.has_jacobian = false;
        memory.evaluations += now.iterations;
        now = {};
    }

    __device__ static float factor_for(double squared_error, int order) {
        return __powf(float(squared_error) + 1e-36f, -0.5f / float(order + 1));
    }

    // Makes the result and gives its errors. It also finds the next step's `factor` and `order`.
    __device__ __forceinline__ Tally measure(const Tolerances &tolerances) {
        order = memory.order;
        const Real constant = Real(formulas[order].error);
        Tallies found = {}; // the errors, and those of faint components over their own sizes
        store.each([&](Site site) {
            const Number correction = store.get(CORRECTION, site), error = constant * correction;
            keep_sum<LOST, NEXT_LOST>(store, site, history().prediction(site) + correction);
            if (!store.owns(site)) return;
            const Number y = store.result(site);
            const double weight = error_weight(tolerances, site.index, y, y);
            found.first.add(weighted_square(error, weight), site.index);
            const float own = float((magnitude(y) + magnitude(store.state(site))) * weight);
            const float share = __fdividef(float(magnitude(error) * weight), own + 1e-12f);
            found.second.add(own < faint ? share * share : 0, site.index);
        });
        found = store.finish_attempt(found);
        const double error = squared_norm(found.first), blur = found.second.peak();
        has_faint_part = blur > 1e-8;
        const float safety =
            0.9f * (2 * most_iterations + 1) / (2 * most_iterations + now.iterations);
        factor = factor_for(error, order);
        if (error < 1 && memory.equal_steps < order) {
            factor = 1;
        } else {
            if (error < 1) choose_order(tolerances);
            const float wary = memory.has_failed ? 0 : factor_for(1e6 * blur, memory.order);
            const float most = ::fminf(::fmaxf(wary, 2), 10);
            factor = ::fminf(::fmaxf(safety * factor, 0.2f), most);
        }
        return found.first;
    }

    // Takes the order below or above, if that allows a longer step.
    __device__ __forceinline__ void choose_order(const Tolerances &tolerances) {
        const int own = order;
        const Real below = Real(formulas[own - 1].error), above = Real(formulas[own + 1].error);
        Tallies errors = {};
        each_owned(store, [&](Site site) {
            const Number correction = store.get(CORRECTION, site);
            const Number lower = below * (correction + history().pick(own, site));
            const Number higher = above * (correction - history().pick(own + 1, site));
            const Number y = store.result(site);
            const double weight = error_weight(tolerances, site.index, y, y);
            errors.first.add(weighted_square(lower, weight), site.index);
            errors.second.add(weighted_square(higher, weight), site.index);
        });
        errors = store.team.total(errors);
        // Where the steps are given, or held for a seed, the least error wins.
        const int apart = memory.follows_mesh || memory.seeds.wariness > 0 ? 0 : 1;
        const float lower = factor_for(squared_norm(errors.first), own - apart);
        const float higher = factor_for(squared_norm(errors.second), own + apart);
        if (own > 1 && lower >= factor) factor = lower, order = own - 1;
        if (own < most_order && higher > factor) factor = higher, order = own + 1;
    }
};

} // namespace gk::ode::bdf
