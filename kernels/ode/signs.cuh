// Steps that make a component negative by mistake. Beyond 0, kinetics have solutions that are
// smooth and absurd, and no error estimate tells those from the true one. A step gets there by
// passing over the time when a substrate runs out, or by an error in a component below atol.
//
// The test is to put such components back to 0: only one that falls there can have crossed. It may
// have taken others along, so the rest are tested again with it left negative. A false crossing is
// rejected, unless it may be harmless noise. If what was let through then runs away, the solve
// fails.
#pragma once

#include "descents.cuh"

namespace gk::ode {

// Noise may be falling too. So only this many false crossings within the tolerances are rejected,
// for each one beyond them.
constexpr int most_doubts = 100;
constexpr int most_sign_tests = 16;  // of one attempt
constexpr int has_passed_signs = -1; // for Control::sign_tests

// A false plunge may have passed a pole, which can lie far within the noise. Then the count begins
// below 0, and until it gets there every fall is doubted.
__device__ __forceinline__ signed char doubts_after(Descent mistake, signed char doubts) {
    return static_cast<signed char>(mistake == SINKS                  ? doubts + 1
                                    : has_poles && mistake == PLUNGES ? -most_doubts
                                                                      : 0);
}

// With "auto", a Runge-Kutta method looks even where the model has no poles, since it is expected
// to meet stiffness. To stay quick, it stops once a crossing is true, and spares a grid the wait.
template <class Method>
constexpr bool looks_at_first = may_switch && !checks_signs<Method> && !is_complex<Number> &&
                                !decltype(Method::store)::Team::is_grid;
template <class Method>
constexpr bool watches_signs = checks_signs<Method> || looks_at_first<Method>;

// A Runge-Kutta method that the user has named takes SciPy's steps, unless one is plainly wrong.
template <class Method>
constexpr bool is_lenient = !may_switch && !is_implicit && !measures_defects<Method>;

template <class Method, class = const bool> constexpr bool finds_descents = false;
template <class Method>
constexpr bool finds_descents<Method, decltype(Method::finds_descents)> = Method::finds_descents;

// The usual case, for a thread that is alone.
template <class Store> __device__ __forceinline__ bool is_plainly_positive(Store &store) {
    bool is_positive = Store::Team::most_threads == 1;
    if constexpr (Store::Team::most_threads == 1)
        store.each(
            [&](Site site) { is_positive &= is_finite_and_positive(real(store.result(site))); });
    return is_positive;
}

struct Verdict {
    Signs signs;     // if the attempt is completed
    Descent mistake; // for which it is to be rejected, or STAYS
    int worst;
    bool is_waiting;
};

// The vector `Spare` is free.
template <class Method, int Spare> struct SignCheck {
    Method &method;
    Lookout lookout;
    double t, end;
    int tests; // that this attempt has had

    __device__ __forceinline__ Verdict judge() {
        const Tally found = find_descents();
        const auto descent = Descent(int(found.peak()));
        Signs signs = lookout.signs;
        if (__builtin_expect(descent == STAYS, true)) return {signs};
        signs = higher(signs, found.sum > 0 ? SIGNED : STRAY);
        if (descent <= DIPS && found.sum == 0) return {signs};

        if constexpr (finds_descents<Method>) method.store.team.barrier(); // for the marks
        if (tests > 0) signs = higher(signs, SIGNED); // Only a true descent leads to another test.
        bool trusts_all = false;
#pragma unroll 1
        for (bool goes_on = descent > DIPS; goes_on;) {
            Outcome outcome = {};
            if (!test_at_zero(outcome)) return {lookout.signs, STAYS, 0, true};
            ++tests;
            const auto worst = Descent(int(outcome.doubted.peak()));
            const auto cleared = Descent(int(outcome.cleared.peak()));
            signs = higher(signs, earned_by(cleared));
            goes_on = worst != STAYS && cleared != STAYS && tests < most_sign_tests;
            // What is still spreading through the components has a true source.
            trusts_all = worst != STAYS && is_alarming(cleared);
            if (worst != STAYS && !goes_on && !trusts_all)
                return {lookout.signs, worst, outcome.doubted.index()};
        }
        if (signs >= SIGNED) remember(trusts_all);
        return {signs};
    }

  private:
    struct Outcome {
        Tally doubted; // the alarming descents that have not been shown true
        Tally cleared; // those that this test has shown true
    };

    // The state to be tested, as a curve for measure_defect().
    struct AtZero {
        const SignCheck &check;
        __device__ __forceinline__ Number value(Site site) const {
            return check.is_suspect(site) ? Number(0) : check.method.store.result(site);
        }
        __device__ static Number derivative(Site) { return 0; }
    };

    __device__ static Signs higher(Signs a, Signs b) { return a > b ? a : b; }

    // By a descent that is true.
    __device__ static Signs earned_by(Descent descent) {
        return descent == STAYS                           ? STRAY
               : descent == OVERSHOOTS || descent > SINKS ? SWINGING
                                                          : SIGNED;
    }

    // Where some crossings are true, another may well have turned round within the step.
    __device__ bool is_alarming(Descent descent) const {
        return descent >= (is_lenient<Method> || tests > 0 ? SINKS : OVERSHOOTS);
    }

    __device__ __forceinline__ Descent descent_at(int index) const {
        return lookout.marks[index].descent;
    }
    __device__ __forceinline__ bool is_marked(Site site) const {
        return !is_sparing<Method> || real(method.store.result(site)) < 0;
    }
    __device__ __forceinline__ bool is_proven(int index) const {
        return tests > 0 && lookout.marks[index].is_true[tests % 2];
    }
    __device__ __forceinline__ bool is_suspect(Site site) const {
        return is_marked(site) && descent_at(site.index) >= DIPS && !is_proven(site.index);
    }

    __device__ __forceinline__ Tally find_descents() {
        if constexpr (finds_descents<Method>) {
            return method.descents;
        } else {
            Tally found = {};
            if (!is_sparing<Method> && lookout.sees_no_descent(method.store)) return found;
            bool is_due = !is_sparing<Method> || slots_of<decltype(method.store)> <= 1;
            if (!is_due) method.store.each([&](Site site) { is_due |= is_marked(site); });
            if (is_due) lookout.add_descents(method, end - t, found);
            return method.store.team.total(found);
        }
    }

    // To get beyond the tolerances, a component must fall by more than rounding would explain. A
    // linear solve brings in that of other components.
    __device__ __forceinline__ double least_fall(int index, Descent descent) const {
        const double share = descent == PLUNGES ? 0.01 : mixes_slopes<Method> ? 1e-6 : 0;
        return share * lookout.atol(index);
    }

    // put(site, change) gets the change that the slope at 0 would make over the attempt.
    template <class Put> __device__ __forceinline__ bool evaluate_at_zero(Put put) {
        const Stage stage = {end, SPARE, Spare, 0};
        const AtZero zeroed = {*this};
        if constexpr (mixes_slopes<Method>) {
            return method.measure_defect(zeroed, stage, lookout.given, put);
        } else {
            auto make = [&](Site site) { return zeroed.value(site); };
            auto take = [&](Site site, Number slope) {
                put(site, Real(end - t) / own_mass(method, site) * slope);
            };
            return evaluate_rarely(method.store, method.source, stage, make, take);
        }
    }

    __device__ __forceinline__ bool test_at_zero(Outcome &outcome) {
        bool is_complete = true;
        auto visit = [&](auto put) {
            is_complete = evaluate_at_zero([&](Site site, Number change) {
                if (is_marked(site)) put(site, real(change));
            });
        };
        auto use = [&](int index, Real change) {
            const Descent descent = descent_at(index);
            if (descent < DIPS) return;
            const bool was_true = is_proven(index);
            const bool is_true = was_true || !(change >= -least_fall(index, descent));
            lookout.marks[index].is_true[(tests + 1) % 2] = is_true;
            if (is_true && !was_true) outcome.cleared.add(descent, index);
            if (!is_true && is_alarming(descent)) outcome.doubted.add(descent, index);
        };
        method.store.for_patches([&] { for_items<Real>(method.store, visit, use); });
        if (!is_complete) return false;
        method.source.forget_last();
        // A total of another type would be more code to compile.
        outcome = {method.store.team.total(outcome.doubted),
                   method.store.team.total(outcome.cleared)};
        return true;
    }

    // Updates each component's own signs.
    __device__ __forceinline__ void remember(bool trusts_all) {
        auto &store = method.store;
        auto update = [&](int index, Descent descent) {
            if (descent == STAYS && lookout.signs >= SIGNED) return;
            const bool is_true =
                descent == WAS_NEGATIVE || (descent >= DIPS && (trusts_all || is_proven(index)));
            lookout.marks[index].signs = is_true ? earned_by(descent) : STRAY;
        };
        if constexpr (is_sparing<Method>) {
            store.for_patches([&] {
                each_owned(store, [&](Site site) {
                    update(site.index, is_marked(site) ? descent_at(site.index) : STAYS);
                });
            });
        } else {
#pragma unroll 1
            for (int index = 0; index < size; ++index) update(index, descent_at(index));
        }
        // The next attempt overwrites the state that slower blocks are still starting from.
        if constexpr (!decltype(method.store)::keeps_all) store.team.barrier();
    }
};

template <int Spare, class Method>
__device__ __forceinline__ auto sign_check(Method &method, Lookout lookout, double t, double end,
                                           int tests) {
    return SignCheck<Method, Spare>{method, lookout, t, end, tests};
}

} // namespace gk::ode
