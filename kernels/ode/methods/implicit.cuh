// What the implicit methods have in common.
#pragma once

#include "../linear/linear.cuh"
#include "first_step.cuh"

namespace gk::ode {

// Whether anything is read between the ends of steps.
constexpr bool looks_inside = interpolates || keeps_polynomials || event_count > 0;

// The Trial of an attempt that a linear solver has cut short.
__device__ __forceinline__ Trial failed(Trial trial, Solved solved) {
    trial.is_waiting = solved.is_waiting;
    trial.squared_error = trial.squared_peak = NAN;
    trial.worst = solved.worst, trial.failure = solved.failure;
    return trial;
}

// The interpolant of a method whose coefficients are cheap, at the fraction x of a step of size h.
template <class Method> struct Polynomial {
    Method &method;
    Real x;
    double h;

    __device__ __forceinline__ Number increment(Site site) const {
        Number sum = -Number(0);
#pragma unroll
        for (int power = Method::degree - 1; power >= 0; --power)
            sum = (sum + method.coefficient(power, site)) * term(power);
        return sum;
    }
    __device__ __forceinline__ Number value(Site site) const {
        return method.store.state(site) + increment(site);
    }
    __device__ __forceinline__ Number derivative(Site site) const {
        Number sum = -Number(0), slope = -Number(0);
#pragma unroll
        for (int power = Method::degree - 1; power >= 0; --power) {
            sum += method.coefficient(power, site);
            slope = slope * term(power) + (power & 1 ? -sum : sum);
            sum *= term(power);
        }
        return slope * Real(1 / h);
    }

  private:
    __device__ Real term(int power) const { return power & 1 ? 1 - x : x; }
};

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
