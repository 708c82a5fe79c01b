// RKC2: an explicit method of order 2 that takes as many stages as stability needs, for spectra
// near the negative real axis. A stage is one barrier and one pass, on the same few vectors.
#pragma once

#include "../seeds.cuh"
#include "../stillness.cuh"
#include "chebyshev.cuh"
#include "first_step.cuh"
#include "polynomial.cuh"
#include "spectrum.cuh"

namespace gk::ode::rkc {

// Rounding grows with the square of the stages. Steps are chosen to need no more than these, and
// may take twice as many if the rate has grown since.
constexpr int most_stages = compensates ? 250 : 1000;
constexpr int steps_between_searches = 25;
constexpr double margin_of_rate = 1.2;

enum Vector {
    ERROR,           // of the last attempt, which seeds the next search
    EARLIER = ERROR, // within an attempt, the increment before the latest
    LOST,            // see `compensates`
    SLOPE = LOST + (compensates ? 1 : 0),
    NEXT_SLOPE,
    CHANGE, // the latest increment, where it is kept
    VECTORS,
};

struct Needs {
    static constexpr int vectors = VECTORS, essential = SLOPE, carried = SLOPE + 1;
    static constexpr int depth = 0; // It has no bound, so no store that uses it serves.
    using Errors = Tally;
    __device__ static constexpr int successor(int vector) {
        return vector == SLOPE ? NEXT_SLOPE : vector;
    }
};

using Search = Spectrum<SLOPE, ERROR, CHANGE, NEXT_SLOPE>;

// How far an attempt has got.
struct Progress {
    Search search;
    int stage; // whose slope is wanted; 0 before the first
};

template <class Store, class Source> struct Method {
    static constexpr int error_order = 2, degree = 3, extension_cost = 0;
    static constexpr bool measures_defects = true, has_long_steps = true, checks_signs = true;
    static constexpr float seed_pace = 0.25f;
    Store store;
    Source source;
    struct {
        double rate;     // the spectral radius
        int age;         // of that, in steps
        int evaluations; // of a search in this attempt
        int worst;       // component of the last attempt that was complete
        float harm;      // that the steps have done to a wave, as a share of what is allowed
        bool is_known;   // the rate
        bool was_rejected;
        WhileWaiting<Progress> progress;
        Seeds seeds;
        StillnessIfLarge stillness;
    } memory;
    double t = 0, end = 0; // of the attempt
    int stages = 0;

    __device__ __forceinline__ Start start(const Job &job) {
        memory.is_known = false;
        return take_first_slope<error_order, SLOPE, NEXT_SLOPE>(store, source, job);
    }

    __device__ __forceinline__ Trial attempt(double from, double to, const Tolerances &tolerances,
                                             bool) {
        t = from, end = to;
        Progress passing = {}, &progress = memory.progress.or_else(passing);
        if (!memory.is_known && !find_spectrum(progress.search, tolerances))
            return waiting<Trial>();
        if (memory.harm > 1) return refusal(OSCILLATORY);
        const double reach = ::fabs(h()) * margin_of_rate * fastest_rate();
        if (reach > reach_of(2 * most_stages)) return refusal(STIFF);
        stages = stages_for(reach);
        if (!run_stages(progress.stage)) return waiting<Trial>();

        Tally errors = {};
        store.each([&](Site site) {
            const Number y = store.state(site), change = increment(RESULT, site);
            const Number slopes = store.get(SLOPE, site) + store.get(NEXT_SLOPE, site);
            const Number error = Real(0.4 * h()) * slopes - Real(0.8) * change;
            store.set(CHANGE, site, change);
            store.set(ERROR, site, error);
            store.keep_result(site);
            double weight = error_weight(tolerances, site.index, y, store.published(RESULT, site));
            if (store.owns(site)) errors.add(weighted_square(error, weight), site.index);
        });
        errors = store.finish_attempt(errors);
        memory.worst = errors.index();
        const int evaluations = stages + memory.evaluations;
        return {false, squared_norm(errors), errors.peak(), memory.worst, evaluations};
    }

    __device__ double fastest_rate() const { return memory.rate; }
    __device__ bool is_near_stability_limit() const { return stages > 0.9 * most_stages; }
    __device__ static bool extend() { return true; }
    __device__ Number start_slope(Site site) { return store.get(SLOPE, site); }
    __device__ Number sloped_state(Site site) { return store.result(site); }
    __device__ Number result_slope(Site site) { return store.get(NEXT_SLOPE, site); }

    // Hermite's cubic. The estimate holds h times the slopes' errors to the tolerances too.
    __device__ __forceinline__ Number coefficient(int power, Site site) {
        const Number change = store.get(CHANGE, site), first = Real(h()) * store.get(SLOPE, site);
        if (power < 2) return power == 0 ? change : first - change;
        return (change - first) + (change - Real(h()) * store.get(NEXT_SLOPE, site));
    }
    __device__ __forceinline__ Polynomial<Method> interpolant(double time) {
        return {*this, Real((time - t) / h()), h()};
    }

    // In a stiff mode, f - p' is the curve's error times the rate. This leaves 32 times that error,
    // which is a third of what is allowed.
    template <class Curve, class Take>
    __device__ __forceinline__ bool measure_defect(const Curve &curve, Stage stage,
                                                   const Tolerances &, Take take) {
        const Real scale = Real(h() * reciprocal(1 + ::fabs(h()) * fastest_rate() / 32));
        auto value = [&](Site site) { return curve.value(site); };
        return evaluate(store, source, stage, value, [&](Site site, Number slope) {
            take(site, scale * (slope - curve.derivative(site)));
        });
    }

    __device__ __forceinline__ double conclude(bool accepted, double step) {
        if (accepted) commit();
        memory.age += accepted;
        // A rejection may come of too few stages.
        const bool is_doubtful = !accepted && !memory.was_rejected;
        if (is_doubtful || memory.age >= steps_between_searches) memory.is_known = false;
        memory.was_rejected = !accepted;
        memory.evaluations = 0, memory.progress = {};
        if (memory.harm > 1) return 0;
        return ::fmin(step, reach_of(most_stages) / (margin_of_rate * fastest_rate()));
    }

  private:
    __device__ double h() const { return end - t; }

    __device__ __forceinline__ bool find_spectrum(Search &search, const Tolerances &tolerances) {
        if (!search.run(store, source, t, h())) return false;
        follow_wave(search.wave, tolerances);
        if (may_switch && is_off_axis(search.fastest)) memory.harm = INFINITY;
        memory.rate = search.rate, memory.evaluations = search.rounds;
        memory.age = 0, memory.is_known = true;
        return true;
    }

    // Such a mode keeps the steps short, so another method does better even if it is damped.
    __device__ __forceinline__ static bool is_off_axis(Wave wave) {
        return wave.real_part * wave.real_part < 0.9 * wave.squared_modulus;
    }

    // A step puts a wave off by about |h lambda|^3 / 8 and makes it grow, which only damping
    // undoes. The solve ends when that has come to 10 sqrt(rtol) of the wave, or a tenth. It takes
    // three searches at least, since one may be deceived.
    __device__ __forceinline__ void follow_wave(Wave wave, const Tolerances &given) {
        const float size = ::sqrtf(float(h() * h() * wave.squared_modulus));
        const float damping = ::fmaxf(float(-h() * wave.real_part), 0); // Growth undoes nothing.
        // Beyond 1, only the angle counts: the steps would shrink to where a damped wave is stable.
        const float gain = size < 1 ? size * size * size / 8 - damping : 0.125f - damping / size;
        const double rtol = rtol_of(given, memory.worst);
        const float allowed = 10 * ::sqrtf(::fminf(::fmaxf(float(rtol), 1e-10f), 1e-4f));
        const float added = ::fminf(memory.age * gain / allowed, 0.4f);
        memory.harm = size > 0 ? ::fmaxf(memory.harm + added, 0) : memory.harm / 2;
    }

    __device__ __forceinline__ Trial refusal(Status cause) const {
        return {false, NAN, NAN, memory.worst, memory.evaluations, cause};
    }

    // The buffers alternate, so that the last stage has the RESULT.
    __device__ int buffer_of(int stage) const { return (stages - stage) % 2 ? SPARE : RESULT; }

    // Of the latest stage. Single precision would lose too much of it in the sum with the state.
    __device__ __forceinline__ Number increment(int buffer, Site site) {
        if constexpr (compensates) return store.get(CHANGE, site);
        return store.published(buffer, site) - store.state(site);
    }

    // In memory, the earlier increment can be read from the buffer that is about to be written.
    static constexpr bool keeps_earlier = compensates || !Store::is_in_memory;
    __device__ __forceinline__ Number earlier_increment(int stage, Site site) {
        if constexpr (keeps_earlier) return store.get(EARLIER, site);
        return stage == 1 ? Number(0) : increment(buffer_of(stage - 1), site);
    }

    __device__ __forceinline__ void publish(int stage, Site site, Number earlier, Number latest) {
        if constexpr (keeps_earlier) store.set(EARLIER, site, earlier);
        if constexpr (compensates) {
            store.set(CHANGE, site, latest);
            if (stage == stages) latest += store.get(LOST, site);
        }
        store.publish(buffer_of(stage), site, store.state(site) + latest);
    }

    // The stages overwrite each other, so a wait for the host cannot be met by a replay. It goes on
    // from the stage that was `reached` instead.
    __device__ __forceinline__ bool run_stages(int &reached) {
        Recurrence recurrence(stages);
        int stage = 1;
        if (reached > 0) {
#pragma unroll 1
            for (; stage < reached; ++stage) recurrence.advance(h());
        } else {
            const Real pace = Real(recurrence.node() * h());
            store.each([&](Site site) { publish(1, site, 0, pace * store.get(SLOPE, site)); });
        }
#pragma unroll 1
        for (; stage <= stages; ++stage) {
            reached = stage;
            const double time = stage == stages ? end : t + recurrence.node() * h();
            const Stage evaluation = {time, buffer_of(stage), NEXT_SLOPE, 0};
            const Weights weights = recurrence.advance(h());
            if (!source.prepare(store, evaluation)) return false;
            source.forget_last();
            store.each([&](Site site) { take_stage(stage, evaluation, weights, site); });
        }
        reached = stage;
        return true;
    }

    // Loads come before the right-hand side and its stores, to be in flight together.
    __device__ __forceinline__ void take_stage(int stage, Stage evaluation, Weights weights,
                                               Site site) {
        const Number latest = increment(evaluation.buffer, site);
        const Number sum = weights.latest * latest +
                           weights.earlier * earlier_increment(stage, site) +
                           weights.first_slope * store.get(SLOPE, site);
        const Number slope = source.slope(store, evaluation, site);
        if (stage == stages)
            store.set(NEXT_SLOPE, site, slope);
        else
            publish(stage + 1, site, latest, sum + weights.slope * slope);
    }

    __device__ __forceinline__ void commit() {
        if constexpr (compensates)
            store.each([&](Site site) {
                const Number y = store.state(site);
                const Number change = store.get(CHANGE, site) + store.get(LOST, site);
                store.set(LOST, site, change - ((y + change) - y));
            });
        store.commit();
    }
};

} // namespace gk::ode::rkc
