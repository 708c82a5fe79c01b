// Rodas5P, a Rosenbrock method: each attempt takes a new Jacobian, and solves with one matrix for
// each stage. Its numbers are in rodas_tableau.cuh.
#pragma once

#include "implicit.cuh"
#include "rodas_tableau.cuh"

namespace gk::ode::rodas {

// A stiff component is right at the end of a step of any size, so the error estimate says nothing
// of the interpolant. An ensemble that does not use that saves the check.
constexpr bool checks_middle = looks_inside || !is_ensemble;

enum Vector {
    LOST = 0,                   // see `compensates`
    WORK = compensates ? 1 : 0, // a stage's right side, and then its k
    FIRST,                      // the leading stages' k
    DRIFT = FIRST + leading,    // h df/dt, for those
    // The later stages need only these sums of the k so far, which take their places.
    CHORD = FIRST,
    MEMORIES,
    BENDS = MEMORIES + stages - leading,
    NEXT_LOST = MEMORIES,
    UNWEIGHTED = checks_middle ? BENDS + 3
                 : uses_time   ? DRIFT + 1
                               : DRIFT, // to multiply by M
    // The host's slopes must last, for each stage and then for df/dt.
    OUTPUTS = UNWEIGHTED + (has_mass ? 1 : 0),
    VECTORS = OUTPUTS + (is_on_host ? stages + 2 : 0),
};

struct Needs {
    static constexpr int vectors = VECTORS, essential = WORK, carried = WORK, depth = stages + 1;
    using Errors = Tally;
    __device__ static constexpr int successor(int) { return NEXT_LOST; }
};

// How far the host has got with the Jacobian's differences.
template <bool IsOnHost> struct Memory { int progress; };
template <> struct Memory<false> {};

template <class Store, class Source> struct Method {
    static constexpr int error_order = 4, degree = 4, extension_cost = 0;
    static constexpr bool measures_defects = true;
    Store store;
    Source source;
    Memory<is_on_host> memory;
    double t = 0, end = 0; // of the attempt
    Entries jacobian;
    RealSolver solver;

    __device__ __forceinline__ Start start(const Job &job) {
        return take_first_slope<error_order, WORK, FIRST>(store, source, job);
    }

    __device__ __forceinline__ Trial attempt(double from, double to, const Tolerances &tolerances,
                                             bool) {
        t = from, end = to;
        auto system = around(tolerances);
        const double rate = reciprocal(h());
        Trial trial = {};
        trial.jacobians = trial.factorisations = 1;
        Tally errors = {};
        constexpr int passes = stages + (checks_middle ? 1 : 0);
#pragma unroll(is_cheap ? passes : 1)
        for (int s = 0; s < passes; ++s) {
            if (!take_slope(s)) return waiting<Trial>();
            ++trial.evaluations;
            if (s == 0) {
                if (!differentiate(system)) return waiting<Trial>();
                const Solved solved = solver.setup(system, Real(rate * (1 / gamma)));
                if (!solved) return failed(trial, solved);
            }
            add_terms(s, Real(rate));
            const Solved solved = solver.solve(
                system, [&](Site site) { return store.get(WORK, site); },
                [&](Site site, Number k) { store.set(WORK, site, k); }, 1e-3);
            if (!solved) return failed(trial, solved);
            if (s < stages)
                each_in_stage<0, stages>(s, [&](int known, Site site) { use(known, site); });
            if (s < stages - 1) continue;
            const Tally found = measure(tolerances);
            if (s == stages - 1 || squared_norm(found) > squared_norm(errors)) errors = found;
            if (!(squared_norm(errors) < 1)) break;
        }
        trial.squared_error = squared_norm(errors), trial.squared_peak = errors.peak();
        trial.worst = errors.index();
        return trial;
    }

    __device__ __forceinline__ double fastest_rate() { return largest_row_sum(store, jacobian); }
    __device__ static bool extend() { return true; }

    __device__ __forceinline__ Number coefficient(int power, Site site) {
        if (power == 0) return store.get(CHORD, site);
        if (power == 1) return store.get(BENDS, site);
        const Number last = store.get(BENDS + 2, site);
        return power == 2 ? store.get(BENDS + 1, site) + last : -last;
    }
    __device__ __forceinline__ Polynomial<Method> interpolant(double time) {
        return {*this, Real((time - t) / h()), h()};
    }
    template <class Curve, class Take>
    __device__ __forceinline__ bool measure_defect(const Curve &curve, Stage stage,
                                                   const Tolerances &tolerances, Take take) {
        return damp_defect<WORK>(around(tolerances), solver, 1 / (gamma * h()), curve, stage, take);
    }

    __device__ __forceinline__ void conclude(bool accepted) {
        memory = {};
        if (accepted) store.commit();
    }

  private:
    __device__ double h() const { return end - t; }

    __device__ __forceinline__ auto around(const Tolerances &tolerances) {
        using Here = Point<the_state, WORK, is_on_host ? OUTPUTS + stages + 1 : FIRST>;
        return linearised(store, source, Here{t, h(), tolerances}, jacobian);
    }

    template <class System> __device__ __forceinline__ bool differentiate(System &system) {
        int progress = 0;
        if (!system.update(kept(memory, progress))) return false;
        if constexpr (!uses_time) return true;
        return system.time_derivative(
            [&](Site site, Number drift) { store.set(DRIFT, site, Real(h()) * drift); });
    }
    __device__ static int &kept(Memory<true> &memory, int &) { return memory.progress; }
    __device__ static int &kept(Memory<false> &, int &passing) { return passing; }

    // Calls f(s, site) for each site, with s a constant, as vectors in registers need.
    template <int Known, int Stop, class F>
    __device__ __forceinline__ void each_in_stage(int s, F f) {
        if constexpr (Known < Stop - 1)
            if (s != Known) return each_in_stage<Known + 1, Stop>(s, f);
        store.each([&](Site site) { f(Known, site); });
    }
    template <class F> __device__ __forceinline__ void each_in_pass(int s, F f) {
        each_in_stage<0, stages + (checks_middle ? 1 : 0)>(s, f);
    }

    // Of the first `count` leading stages.
    __device__ __forceinline__ Number combine(const double *weights, int count, Site site) {
        Number sum = -Number(0);
#pragma unroll
        for (int s = 0; s < leading; ++s)
            if (s < count) sum += Real(weights[s]) * store.get(FIRST + s, site);
        return sum;
    }

    __device__ __forceinline__ Number state_of(int s, Site site) {
        const Number y = store.state(site);
        if (s < leading) return y + combine(to_state[s], s, site);
        if (s < stages) return y + store.get(CHORD, site);
        return Polynomial<Method>{*this, 0.5}.value(site);
    }

    // What a stage adds to its slope, but for the factor M / h.
    __device__ __forceinline__ Number memory_of(int s, Site site) {
        if (s < leading) return combine(to_memory[s], s, site);
        if (s < stages) return store.get(MEMORIES + s - leading, site);
        return -Polynomial<Method>{*this, 0.5, 1}.derivative(site);
    }

    __device__ __forceinline__ bool take_slope(int s) {
        const double time = nodes[s] == 1 ? end : t + nodes[s] * h();
        const Stage stage = {time, SPARE, is_on_host ? OUTPUTS + s : WORK, 0};
        if (!source.has_next())
            each_in_pass(s, [&](int known, Site site) {
                store.publish(SPARE, site, state_of(known, site));
            });
        if (!source.prepare(store, stage)) return false;
        store.each([&](Site site) { store.set(WORK, site, source.slope(store, stage, site)); });
        store.exchange();
        return true;
    }

    __device__ __forceinline__ void add(int vector, Site site, Number term) {
        store.set(vector, site, store.get(vector, site) + term);
    }

    __device__ __forceinline__ void add_terms(int s, Real rate) {
        each_in_pass(s, [&](int known, Site site) {
            if (uses_time && known < leading)
                add(WORK, site, Real(drifts[known]) * store.get(DRIFT, site));
            if constexpr (has_mass)
                store.set(UNWEIGHTED, site, memory_of(known, site));
            else if (known > 0)
                add(WORK, site, rate * memory_of(known, site));
        });
        if constexpr (has_mass)
            times_mass(
                store, [&](Site site) { return store.get(UNWEIGHTED, site); },
                [&](Site site, Number term) { add(WORK, site, rate * term); });
    }

    // Passes a stage's k on to what comes after it.
    __device__ __forceinline__ void use(int s, Site site) {
        const Number k = store.get(WORK, site);
        if (s < leading) store.set(FIRST + s, site, k);
        if (s == leading - 1) fold(site);
        if (s < leading) return;
        add(CHORD, site, k);
#pragma unroll
        for (int later = leading + 1; later < stages; ++later)
            if (later > s) add(MEMORIES + later - leading, site, Real(to_memory[later][s]) * k);
#pragma unroll
        for (int bend = 0; bend < (checks_middle ? 3 : 0); ++bend)
            add(BENDS + bend, site, Real(to_bend[bend][s]) * k);
        if (s == stages - 1) keep_result(site);
    }

    __device__ __forceinline__ void fold(Site site) {
        constexpr int count = checks_middle ? BENDS + 3 - CHORD : BENDS - CHORD;
        Number sums[count];
#pragma unroll
        for (int vector = CHORD; vector < CHORD + count; ++vector) {
            const double *weights = vector == CHORD  ? to_state[leading]
                                    : vector < BENDS ? to_memory[leading + vector - MEMORIES]
                                                     : to_bend[vector - BENDS];
            sums[vector - CHORD] = combine(weights, leading, site);
        }
#pragma unroll
        for (int place = 0; place < count; ++place) store.set(CHORD + place, site, sums[place]);
    }

    __device__ __forceinline__ Number result(Site site) {
        if constexpr (compensates)
            return store.state(site) + (store.get(CHORD, site) + store.get(LOST, site));
        return store.state(site) + store.get(CHORD, site);
    }

    __device__ __forceinline__ void keep_result(Site site) {
        const Number y = result(site);
        if constexpr (compensates) {
            const Number increment = store.get(CHORD, site) + store.get(LOST, site);
            store.set(NEXT_LOST, site, increment - (y - store.state(site)));
        }
        store.publish(RESULT, site, y);
        store.keep_result(site);
    }

    // The norm of the last solution.
    __device__ __forceinline__ Tally measure(const Tolerances &tolerances) {
        Tally errors = {};
        each_owned(store, [&](Site site) {
            const double weight =
                error_weight(tolerances, site.index, store.state(site), result(site));
            errors.add(weighted_square(store.get(WORK, site), weight), site.index);
        });
        return store.team.total(errors);
    }
};

} // namespace gk::ode::rodas
