// Rodas5P, a Rosenbrock method: each attempt takes a new Jacobian, and solves with one matrix for
// each stage. Its numbers are in rodas_tableau.cuh.
#pragma once

#include "../stores/looped.cuh"
#include "consistency.cuh"
#include "distrust.cuh"
#include "rodas_tableau.cuh"
#include "singularities.cuh"

namespace gk::ode::rodas {

// A pass solves for one stage, or last for the interpolant's error, and takes the next slope.
constexpr int passes = stages + (checks_inside ? 1 : 0);

// An interpolant and a compensated sum need the step's change by itself. Otherwise CHORD has the
// state added to it, which spares a sum in each later stage.
constexpr bool keeps_chord = checks_inside || compensates;

enum Vector {
    LOST = 0,                    // see `compensates`
    SLOPE = compensates ? 1 : 0, // at the state
    WORK,                        // a stage's slope, then its right side, and then its k
    FIRST,                       // the leading stages' k
    DRIFT = FIRST + leading,     // h df/dt, for those
    // The later stages need only these sums of the k so far, which take their places.
    CHORD = FIRST,
    MEMORIES, // of what each of those adds to its slope
    BENDS = MEMORIES + stages - leading,
    NEXT_LOST = MEMORIES,
    NEXT_SLOPE,
    LAST_SLOPE = NEXT_SLOPE, // the last stage's
    LAST_SIDE,               // its right side
    LAST_K = !compensates    ? NEXT_LOST
             : checks_inside ? BENDS + 3
                             : BENDS,
    PROBE = checks_inside ? BENDS + (compensates ? 4 : 3)
            : uses_time   ? DRIFT + 1
                          : DRIFT,               // for differences
    UNWEIGHTED,                                // to be multiplied by M
    OUTPUTS = UNWEIGHTED + (has_mass ? 1 : 0), // The host's slopes must last, one for each pass.
    LASTING = is_on_host ? OUTPUTS + passes : WORK, // No replay overwrites it.
    VECTORS = OUTPUTS + (is_on_host ? passes + 1 : 0),
};

struct Needs {
    static constexpr int vectors = VECTORS, essential = SLOPE, carried = WORK, depth = stages + 2;
    static constexpr int first_parked = FIRST, parked = PROBE - FIRST;
    using Errors = Tally;
    __device__ static constexpr int successor(int vector) {
        return vector == SLOPE ? NEXT_SLOPE : NEXT_LOST;
    }
};

constexpr ConstraintVectors for_constraints = {NEXT_SLOPE, WORK,    LAST_SIDE,
                                               LAST_K,     VECTORS, LASTING};

struct Progress {
    int of_jacobian;
    bool is_examined;
    Search search;
    bool is_regular; // see singularities.cuh
};

struct Memory {
    WhileWaiting<Progress> progress;
    float last_fitting; // the last step's size for an error of 1; 0 if there is none
    Distrust<> distrust;
    Seeds seeds;
    StillnessIfLarge stillness;
};

template <class Store, class Source> struct Method {
    static constexpr int error_order = 4, degree = 4, extension_cost = 0;
    static constexpr bool measures_defects = true, has_long_steps = is_iterative<RealSolver>;
    static constexpr bool checks_signs = true, mixes_slopes = has_mass && !mass_is_diagonal;
    // With a mass or a complex state, a pivot tells nothing of a component.
    static constexpr bool hints_at_seeds =
        is_ensemble && tells_growth<RealSolver> && !has_mass && !is_complex<Number>;
    static constexpr float seed_pace = 1;
    static constexpr bool shows_stages = true;
    static constexpr int free_vector = LASTING;
    Store store;
    Source source;
    Memory memory;
    double t = 0, end = 0; // of the attempt
    float squared_error = 0;
    bool is_resolved = true; // see hints.cuh
    Entries jacobian;
    RealSolver solver;

    __device__ __forceinline__ Start start(const Job &job) {
        Progress passing = {};
        memory.last_fitting = 0;
        return start_implicit<error_order, SLOPE, WORK, FIRST, PROBE>(
            store, source, job, jacobian, solver, memory.progress.or_else(passing).search);
    }

    template <class Watch>
    __device__ __forceinline__ Trial attempt(double from, double to, const Tolerances &tolerances,
                                             bool, Watch watch) {
        t = from, end = to, is_resolved = true;
        auto system = around(tolerances, jacobian);
        if (!differentiate(system)) return waiting<Trial>();
        Trial trial = {};
        trial.jacobians = trial.factorisations = counted;
        const double rate = reciprocal(h());
        const Solved solved = solver.setup(system, Real(rate * (1 / gamma)));
        if (!solved && !runs_straight) return give_up(trial, solved);

        Tally errors = {}, inside = {};
        Real terms = 0; // One sum for all of a thread's sites saves registers.
        store.each([&](Site site) {
            store.set(WORK, site, store.get(SLOPE, site));
            terms += memory.distrust.trusted(own_terms(system, site, store.state(site)));
        });
        if (may_be_singular(memory.last_fitting == 0, t, h())) terms = 0;
#pragma unroll(is_cheap ? passes : 1)
        for (int pass = 0; pass < passes; ++pass) {
            if (pass == stages - 1) copy_work_to(LAST_SLOPE);
            add_terms(pass, Real(rate));
            if (pass == stages - 1) copy_work_to(LAST_SIDE);
            const Solved stage = solver.solve(
                system, [&](Site site) { return store.get(WORK, site); },
                [&](Site site, Number k) { store.set(WORK, site, k); }, 1e-3);
            if (!stage) return failed(trial, stage);
            each_in(pass, [&](int known, Site site) {
                // Each is read once: from shared memory, the reads are what takes the time.
                const Number y = store.state(site), k = store.get(WORK, site);
                Number next = known < stages ? use(known, site, y, k) : Number(0);
                if (known == stages - 1) wrap_up(site, y, k, tolerances, errors);
                if (known == stages) add_error(inside, site, y, k, tolerances);
                if (known == stages - 1 && checks_inside)
                    next = y + Polynomial<Method>{*this, 0.5}.increment(site);
                // The slope after the last pass is the next step's.
                if (known + 1 == passes) next = store.result(site);
                if (!source.has_next()) store.publish(SPARE, site, next);
            });
            if (!take_slope(pass + 1, watch)) return waiting<Trial>();
        }
        trial.evaluations = stages;

        inspect_result(system, Real(rough_reciprocal(gamma * h())), terms, errors);
        errors = store.finish_attempt(errors);
        if constexpr (checks_inside) errors = worse_of(errors, store.team.total(inside));
        squared_error = float(squared_norm(errors));
        return solved ? judged(trial, errors) : failed(trial, solved);
    }

    __device__ __forceinline__ double fastest_rate() {
        return fastest_rate_of<RealSolver>(store, jacobian);
    }
    __device__ __forceinline__ bool check_result(const Tolerances &tolerances, Trial &trial) {
        Progress passing = {};
        return check_constraints<for_constraints>(around(tolerances, jacobian), solver, end,
                                                  memory.progress.or_else(passing).is_regular,
                                                  trial);
    }
    __device__ static bool extend() { return true; }
    __device__ Number start_slope(Site site) { return store.get(SLOPE, site); }
    __device__ Number error_of(Site site) { return store.get(LAST_K, site); }
    __device__ Number sloped_state(Site site) { return store.result(site); }
    __device__ Number result_slope(Site site) { return store.get(NEXT_SLOPE, site); }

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
        return damp_defect<WORK>(around(tolerances, jacobian), solver, 1 / (gamma * h()), curve,
                                 stage, take);
    }
    template <class Take> __device__ __forceinline__ bool bound_growth(Take take) {
        return bound_growth_by_rows(store, jacobian, h(), take);
    }
    template <class Seed>
    __device__ __forceinline__ Growth growth_of_modes(const Tolerances &tolerances, Seed seed) {
        Entries fresh; // A Looped store's indices must not take the whole method into memory.
        auto system = around(tolerances, hints_at_seeds ? fresh : jacobian);
        const double shift = 1 / (gamma * h());
        auto search = [&](RealSolver &factors) {
            return mode_search<LAST_K, LAST_SIDE, WORK>(system, factors, shift, seed_pace / 2)
                .growth_of(seed);
        };
        if constexpr (!hints_at_seeds) {
            return search(solver);
        } else { // To keep the factors in registers until here would slow every step.
            store.each([&](Site site) { store.set_state(site, afresh(store.state(site))); });
            int progress = 0;
            system.update(progress);
            solver.setup(system, Real(shift));
            RealSolver in_memory = solver;
            keep_out_of_registers(in_memory);
            return search(in_memory);
        }
    }

    // Gives f(copy), for a copy of the attempt that has its slopes and its error, but no matrices.
    template <class F> __device__ __forceinline__ auto with_looped_copy(F f) {
        using Copy = Looped<typename Store::Team, VECTORS>;
        typename Copy::Cells cells;
        Method<Copy, Source> copy = {Copy(store.space, cells), source, {}, t, end};
        store.each([&](Site site) {
            cells.states[site.slot] = store.state(site),
            cells.results[site.slot] = store.result(site);
            copy.store.set(SLOPE, site, start_slope(site));
            copy.store.set(NEXT_SLOPE, site, result_slope(site));
            if constexpr (hints_at_seeds) copy.store.set(LAST_K, site, error_of(site));
        });
        return f(copy);
    }

    // Where the steps keep shrinking, every other one would be rejected. So the controller's step
    // follows that trend (Gustafsson, 1994).
    __device__ __forceinline__ double conclude(bool accepted, double step) {
        memory.progress = {};
        if (!accepted) return step;
        store.commit();
        const float own = ::fabs(float(h()));
        const float fitting = own * rough_power(squared_error, -0.1f);
        const float trend = fitting * rough_power(memory.last_fitting, -1);
        memory.last_fitting = ::fminf(fitting, 2.5119f * own); // as for an error of 0.01
        return step * (trend < 0.9f ? ::fmaxf(trend, 0.2f) : 1);
    }

  private:
    // Where all is in registers, a way out of the attempt costs more than one that is wasted.
    static constexpr bool runs_straight = is_cheap && !Store::parks;

    __device__ __forceinline__ Trial give_up(Trial trial, Solved solved) {
        if constexpr (is_cheap) // Otherwise the last results would hold registers until here.
            store.each([&](Site site) {
                keep_as_result(store, site, Number(0));
                store.set(NEXT_SLOPE, site, 0);
            });
        return failed(trial, solved);
    }

    __device__ double h() const { return end - t; }

    __device__ __forceinline__ auto around(const Tolerances &tolerances, Entries &entries) {
        return linearised(store, source, Point<the_state, SLOPE, PROBE>{t, h(), tolerances},
                          entries);
    }

    template <class System> __device__ __forceinline__ bool differentiate(System &system) {
        Progress passing = {}, &progress = memory.progress.or_else(passing);
        if constexpr (RealSolver::reads_entries)
            if (!system.update(progress.of_jacobian)) return false;
        if (!progress.is_examined && !memory.distrust.examine(system)) return false;
        progress.is_examined = true;
        if constexpr (uses_time)
            return system.time_derivative(
                [&](Site site, Number drift) { store.set(DRIFT, site, Real(h()) * drift); });
        return true;
    }

    // Calls f(pass, site) for each site, with the pass a constant, as vectors in registers need.
    template <int Known = 0, class F> __device__ __forceinline__ void each_in(int pass, F f) {
        if constexpr (!is_cheap && Known < passes - 1) // Otherwise the passes are unrolled.
            if (pass != Known) return each_in<Known + 1>(pass, f);
        store.each([&](Site site) { f(is_cheap ? pass : Known, site); });
    }

    // `sum` plus a weighted sum of the first `count` leading stages.
    __device__ __forceinline__ Number combine(Number sum, const Real *weights, int count, Site site,
                                              Real factor = 1) {
#pragma unroll
        for (int s = 0; s < leading; ++s)
            if (s < count) sum += factor * weights[s] * store.get(FIRST + s, site);
        return sum;
    }

    // What a pass adds to its slope, but for the factor M / h.
    __device__ __forceinline__ Number memory_of(int pass, Site site) {
        if (pass < leading) return combine(-Number(0), to_memory[pass], pass, site);
        if (pass < stages) return store.get(MEMORIES + pass - leading, site);
        return -Polynomial<Method>{*this, 0.5, 1}.derivative(site);
    }

    template <class Watch> __device__ __forceinline__ bool take_slope(int pass, Watch watch) {
        const double time = pass == passes || nodes[pass] == 1 ? end : t + nodes[pass] * h();
        const Stage stage = {time, SPARE, is_on_host ? OUTPUTS + pass - 1 : WORK, 0};
        watch(time);
        if (!source.prepare(store, stage)) return false;
        store.each([&](Site site) { store.set(WORK, site, source.slope(store, stage, site)); });
        store.exchange();
        return true;
    }

    __device__ __forceinline__ Number add(int vector, Site site, Number term) {
        const Number sum = store.get(vector, site) + term;
        store.set(vector, site, sum);
        return sum;
    }

    __device__ __forceinline__ void add_terms(int pass, Real rate) {
        each_in(pass, [&](int known, Site site) {
            if (uses_time && known < leading)
                add(WORK, site, Real(drifts[known]) * store.get(DRIFT, site));
            if constexpr (has_mass)
                store.set(UNWEIGHTED, site, memory_of(known, site));
            else if (known < leading) // All sites share the products of the rate and the weights.
                store.set(WORK, site,
                          combine(store.get(WORK, site), to_memory[known], known, site, rate));
            else
                add(WORK, site, rate * memory_of(known, site));
        });
        if constexpr (has_mass)
            times_mass(
                store, [&](Site site) { return store.get(UNWEIGHTED, site); },
                [&](Site site, Number term) { add(WORK, site, rate * term); });
    }

    // Passes a stage's k on. Gives the next stage's state.
    __device__ __forceinline__ Number use(int s, Site site, Number y, Number k) {
        if (s == leading - 1) return fold(site, y, k);
        if (s < leading) {
            store.set(FIRST + s, site, k);
            return combine(y, to_state[s + 1], s, site) + to_state[s + 1][s] * k;
        }
#pragma unroll
        for (int later = leading + 1; later < stages; ++later)
            if (later > s) add(MEMORIES + later - leading, site, to_memory[later][s] * k);
#pragma unroll
        for (int bend = 0; bend < (checks_inside ? 3 : 0); ++bend)
            add(BENDS + bend, site, to_bend[bend][s] * k);
        return keeps_chord ? y + add(CHORD, site, k) : add(CHORD, site, k);
    }

    __device__ __forceinline__ Number fold(Site site, Number y, Number last) {
        Number k[leading];
#pragma unroll
        for (int s = 0; s < leading; ++s)
            k[s] = s < leading - 1 ? store.get(FIRST + s, site) : last;
        auto weigh = [&](const Real *weights) {
            Number sum = -Number(0);
#pragma unroll
            for (int s = 0; s < leading; ++s) sum += weights[s] * k[s];
            return sum;
        };
#pragma unroll
        for (int s = leading; s < stages; ++s)
            store.set(MEMORIES + s - leading, site, weigh(to_memory[s]));
#pragma unroll
        for (int bend = 0; bend < (checks_inside ? 3 : 0); ++bend)
            store.set(BENDS + bend, site, weigh(to_bend[bend]));
        const Number chord = weigh(to_state[leading]);
        store.set(CHORD, site, keeps_chord ? chord : y + chord);
        return y + chord;
    }

    __device__ __forceinline__ void copy_work_to(int vector) {
        store.each([&](Site site) { store.set(vector, site, store.get(WORK, site)); });
    }

    // The last stage is a Newton correction, and the error estimate.
    __device__ __forceinline__ void wrap_up(Site site, Number y, Number k,
                                            const Tolerances &tolerances, Tally &errors) {
        if constexpr (keeps_chord)
            keep_sum<LOST, NEXT_LOST>(store, site, store.get(CHORD, site));
        else
            keep_as_result(store, site, store.get(CHORD, site));
        add_error(errors, site, y, k, tolerances);
        store.set(LAST_K, site, k);
        if constexpr (hints_at_seeds)
            is_resolved &= is_finite_and_positive(magnitude(store.result(site) - y) -
                                                  least_resolution * magnitude(k));
    }

    // Adds what the estimate does not show to the errors. WORK has the slope at the result.
    template <class System>
    __device__ __forceinline__ void inspect_result(System &system, Real shift, Real terms,
                                                   Tally &errors) {
        auto effect = [&](Site site) {
            return magnitude(store.get(WORK, site) - store.get(LAST_SLOPE, site));
        };
        // By the last stage's equation, its side is at most the sum below. So only twice that,
        // beyond what is harmless, or a slope that is not finite, needs a closer look.
        bool is_plain = true;
        store.each([&](Site site) {
            const Real own = shift * row_mass(system, site) * magnitude(store.get(LAST_K, site));
            const Real least =
                rounding_of(terms) + ::fabs(shift) * row_mass(system, site) *
                                         Real(harmless * atol_of(system.at.tolerances, site.index));
            is_plain &= is_finite_and_positive(2 * (own + effect(site)) + least -
                                               magnitude(store.get(LAST_SIDE, site)));
            is_plain &= is_complex<Number>
                            ? isfinite(store.result(site))
                            : is_finite_and_positive(::fabs(real(store.result(site))));
        });
        int outside = -1, stalled = -1;
        struct Item {
            Number y, result, slope, side, k;
            Real effect;
        };
        auto visit = [&](auto put) {
            store.each([&](Site site) {
                put(site, Item{store.state(site), store.result(site), store.get(WORK, site),
                               store.get(LAST_SIDE, site), store.get(LAST_K, site), effect(site)});
            });
        };
        auto look = [&](int index, const Item &at) {
            const double weight = error_weight(system.at.tolerances, index, at.y, at.result);
            if (at.effect <
                least_effect(system, {0, index}, at.side, at.k, at.y, weight, shift, terms))
                stalled = index;
            // A result beyond the right-hand side's domain would leave no way on.
            if (!isfinite(at.slope) || !isfinite(at.result)) outside = index;
        };
        if (__builtin_expect(!is_plain, false)) for_items<Item, 8>(store, visit, look);
        if constexpr (may_be_wrong) allow_for_misfit(system, shift, terms, errors, stalled);
        copy_work_to(NEXT_SLOPE);
        if (__builtin_expect(stalled < 0 && outside < 0, true)) return;
        if (stalled >= 0)
            errors.add(200 * (size < 100 ? size : 100), stalled); // It halves the step.
        if (outside >= 0 && !errors.has_nan()) errors.add(NAN, outside);
    }

    // A wrong Jacobian spoils the error estimate too, unless the step is so short that it hardly
    // acts. That shows in what the last stage did to the slope. Even then the errors add up.
    template <class System>
    __device__ __forceinline__ void allow_for_misfit(System &system, Real shift, Real terms,
                                                     Tally &errors, int &worst) {
        auto last_k = [&](Site site) { return store.get(LAST_K, site); };
        times_mass(store, last_k, [&](Site site, Number weighted) {
            const Real mass = row_mass(system, site);
            if (!store.owns(site) || mass == 0) return;
            const Number y = store.state(site), result = store.result(site);
            const double weight = error_weight(system.at.tolerances, site.index, y, result);
            const double allowed = memory.distrust.allowance(result - y, weight);
            if (memory.distrust.is_wrong)
                errors.add(weighted_square(last_k(site), weight / allowed), site.index);
            const Number effect = store.get(WORK, site) - store.get(LAST_SLOPE, site);
            const Number own = shift * weighted;
            const Real misfit = magnitude(store.get(LAST_SIDE, site) - own + effect);
            if (misfit > Real(0.1) * magnitude(own) + 3 * magnitude(effect) + rounding_of(terms) +
                             ::fabs(shift) * mass * Real(harmless / weight))
                worst = site.index;
        });
    }

    __device__ __forceinline__ void add_error(Tally &errors, Site site, Number y, Number error,
                                              const Tolerances &tolerances) {
        const double weight = rough_error_weight(tolerances, site.index, y, store.result(site));
        if (store.owns(site)) errors.add(weighted_square(error, weight), site.index);
    }
};

} // namespace gk::ode::rodas
