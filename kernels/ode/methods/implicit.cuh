// What the implicit methods have in common.
#pragma once

#include "../descents.cuh"
#include "../hints.cuh"
#include "../linear/linear.cuh"
#include "../seeds.cuh"
#include "../stillness.cuh"
#include "first_step.cuh"
#include "modes.cuh"
#include "polynomial.cuh"

namespace gk::ode {

// Whether anything is read between the ends of steps.
constexpr bool looks_inside = interpolates || keeps_polynomials || event_count > 0;

// A stiff component is right at the end of a step of any size, so an error estimate says nothing
// of the interpolant. An ensemble that does not use that saves the check.
constexpr bool checks_inside = looks_inside || !is_ensemble;

template <class Store>
__device__ __forceinline__ void keep_as_result(Store &store, Site site, Number result) {
    store.publish(RESULT, site, result);
    store.keep_result(site);
}

// Makes the state plus `increment` the result. The vectors are for `compensates`.
template <int Lost, int NextLost, class Store>
__device__ __forceinline__ void keep_sum(Store &store, Site site, Number increment) {
    if constexpr (compensates) increment += store.get(Lost, site);
    const Number y = store.state(site), result = y + increment;
    if constexpr (compensates) store.set(NextLost, site, increment - (result - y));
    keep_as_result(store, site, result);
}

// The size of the terms in which a component's slope depends on itself.
template <class System>
__device__ __forceinline__ Real own_terms(System &system, Site site, Number y) {
    Real rate = 0;
    if constexpr (RealSolver::reads_entries)
        Pattern::each_in_row(system.store.space, parts * site.index, [&](int entry, int column) {
            if (column / parts == site.index) rate += ::fabs(system.jacobian(entry));
        });
    return rate * magnitude(y);
}

__device__ __forceinline__ Real rounding_of(Real terms) { return Real(16 * epsilon) * terms; }

// A Jacobian that is far too large would excuse any residual as the rounding of its terms, and
// freeze the solution. So it may do that only for so many steps of the size that it was taken for.
constexpr double steps_of_excuse = 8;

// Nor may one from a start just beside a pole in the time, as with y / t, unless the step is too
// short to matter.
__device__ __forceinline__ bool may_be_singular(bool is_first_step, double t, double h) {
    return has_poles_in_time && is_first_step && ::fabs(h) > 0x1p-36 * ::fabs(t);
}

template <class System> __device__ __forceinline__ Real row_mass(System &system, Site site) {
    Real mass = has_mass ? 0 : 1;
    if constexpr (has_mass)
        MassPattern::each_in_row(system.store.space, parts * site.index, [&](int entry, int) {
            mass += ::fabs(mass_entries(system.store.space)[entry].mass);
        });
    return mass;
}

// For descents.cuh.
template <class Store> __device__ __forceinline__ Real diagonal_mass(Store &store, Site site) {
    if constexpr (has_mass) return mass_entries(store.space)[parts * site.index].mass;
    return 1;
}

// The matrix may be wrong, if it rests on the user's word. Then it errs in every step, so only
// errors far below the tolerances are harmless.
constexpr bool may_be_wrong = is_jacobian_given && !is_iterative<RealSolver>;
constexpr double harmless = !may_be_wrong ? 1 : is_same<Real, float> ? 1e-2 : 1e-5;

// Stiffness can vanish within a step: a diode turns off, or y leaves the cusp of sqrt(y). Then the
// Jacobian makes corrections far too small, which would pass for convergence. But they leave the
// residual nearly as it was, and where a function saturates, no number of them would remove it.
//
// A correction that changes its component's residual by less than this may hide an error beyond the
// tolerance. It is 0 if the residual is harmless with no stiffness at all, or may be the
// rounding of its `terms`.
template <class System>
__device__ __forceinline__ Real least_effect(System &system, Site site, Number residual,
                                             Number correction, Number y, double weight,
                                             double shift, Real terms, double least = harmless) {
    const Real mass = row_mass(system, site), own = magnitude(residual);
    bool is_rounding = own <= rounding_of(terms);
    if constexpr (!RealSolver::reads_entries)
        is_rounding |= magnitude(correction) <= Real(100 * epsilon) * magnitude(y);
    // For an algebraic unknown, no smaller step would help against the rounding of other terms.
    if constexpr (has_constraints) is_rounding |= mass == 0;
    const double share = magnitude(correction) * weight;
    const bool matters = own * weight > ::fabs(shift) * mass * ::fmax(4 * share, least);
    return matters && !is_rounding ? own / 4 : 0;
}

// A Newton iteration may leave this much of an error, in the norm of the steps, as in SciPy.
template <class Store>
__device__ __forceinline__ double newton_tolerance(Store &store, const Tolerances &given) {
    double rtol = given.rtol;
    if (given.rtols) {
        Tally inverses = {};
        each_owned(store, [&](Site at) { inverses.add(1 / given.rtols[at.index], at.index); });
        rtol = 1 / store.team.total(inverses).peak();
    }
    return ::fmax(10 * epsilon / rtol, ::fmin(0.03, ::sqrt(rtol)));
}

__device__ __forceinline__ Tally worse_of(Tally first, Tally second) {
    return first.has_nan() || squared_norm(second) <= squared_norm(first) ? first : second;
}

__device__ __forceinline__ Trial judged(Trial trial, Tally errors) {
    trial.squared_error = squared_norm(errors), trial.squared_peak = errors.peak();
    trial.worst = errors.index();
    return trial;
}

// Without entries there are no Jacobians or factorisations to count.
constexpr int counted = RealSolver::reads_entries ? 1 : 0;

// A rough spectral radius of J, after a solve.
template <class Solver, class Store>
__device__ __forceinline__ double fastest_rate_of(Store &store, Entries &jacobian) {
    if constexpr (Solver::reads_entries)
        return largest_row_sum(store, jacobian);
    else
        return Solver::fastest_rate(store);
}

// Calls take(site, bound) with how far its rows' Gershgorin discs reach to the right, times h.
// Diffusion, transport and decay give 0. It gives false if the entries do not tell.
template <class Store, class Take>
__device__ __forceinline__ bool bound_growth_by_rows(Store &store, Entries &jacobian, double h,
                                                     Take take) {
    if (has_mass || !has_all_entries<RealSolver>) return false;
    each_owned(store, [&](Site site) {
        double largest = 0;
        scatter(site, Number(0), [&](int row, double bound) {
            Pattern::each_in_row(store.space, row, [&](int entry, int column) {
                const double term = h * jacobian.in(store.space)[entry];
                bound += column == row ? term : ::fabs(term);
            });
            largest = ::fmax(largest, bound);
        });
        take(site, largest);
    });
    return true;
}

// The Trial of an attempt that a linear solver has cut short.
__device__ __forceinline__ Trial failed(Trial trial, Solved solved) {
    trial.is_waiting = solved.is_waiting;
    trial.squared_error = trial.squared_peak = NAN;
    trial.worst = solved.worst, trial.failure = solved.failure;
    return trial;
}

// For measure_defect(). In a stiff component, f - M p' is the curve's error times a large rate,
// which the attempt's matrix divides out again. The solver has been set up with that `shift`, and
// the vector Work is free. Where nothing is stiff, take(site, defect) gets h (f - p').
template <int Work, class System, class Solver, class Curve, class Take>
__device__ __forceinline__ bool damp_defect(System system, Solver &solver, double shift,
                                            const Curve &curve, Stage stage, Take take) {
    auto &store = system.store;
    auto value = [&](Site site) { return curve.value(site); };
    auto keep = [&](Site site, Number slope) { store.set(Work, site, slope); };
    if (!evaluate(store, system.source, stage, value, keep)) return false;
    auto residual = [&](Site site) { return store.get(Work, site); };
    times_mass(
        store, [&](Site site) { return curve.derivative(site); },
        [&](Site site, Number slope) { keep(site, residual(site) - slope); });
    const Real scale = Real(shift * system.at.step);
    auto pass_on = [&](Site site, Number x) { take(site, scale * x); };
    return !solver.solve(system, residual, pass_on, 0.1).is_waiting;
}

} // namespace gk::ode
