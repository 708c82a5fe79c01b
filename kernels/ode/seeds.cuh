// Steps that miss the growth of a seed: a departure from an unstable state that is far below the
// tolerances, such as a trace of an autocatalyst, or the noise from which a pattern forms. No error
// estimate sees it, so steps grow long, and an implicit method damps all that is fast beside them.
// growth.cuh measures such growth, and here the steps are held to it.
#pragma once

#include "inquiry.cuh"

namespace gk::ode {

// Where the host evaluates, an inquiry must last from launch to launch.
template <bool IsOnHost = is_on_host> struct KeptInquiry {
    Inquiry kept;
    bool is_kept;
    __device__ bool has_begun() const { return is_kept; }
    __device__ Inquiry resumed() const { return kept; }
    __device__ void keep(const Inquiry &inquiry) { kept = inquiry, is_kept = true; }
};
template <> struct KeptInquiry<false> {
    __device__ static bool has_begun() { return false; }
    __device__ static Inquiry resumed() { return {}; }
    __device__ static void keep(const Inquiry &) {}
};

// Part of a stiff method's `memory`.
struct Seeds {
    // A stable system can look like growth too. Then the slopes set no records, and after so many
    // doubts the tests pause. A mode is seldom false, so a method with short steps gives it longer.
    static constexpr int most_doubts = 24;
    // An oscillation shows its growth only now and then, so steps grow slowly for a while.
    static constexpr int wary_steps = 8;
    static constexpr float wary_factor = 1.5f;
    // Noise would set records for ever if they were forgotten sooner after that.
    static constexpr int calm_steps = 16;
    // In a field, a mode that grows must get time to outgrow those that decay.
    static constexpr float unsure_factor = 2.5f;

    KeptInquiry<> inquiry;
    double records[2]; // of Growth::slopes, which each of the two tests measures in its own way
    float last_size;   // of the last attempt that had a thorough look, or of a shorter one since
    int pause_until;   // so many steps are taken
    float doubts;
    int wariness;

    // Some component of a large system is always about to turn round, which makes it a suspect.
    __device__ __forceinline__ bool is_thorough(const Control &control, double step) const {
        return size <= 128 || wariness > 0 || float(step) > wary_factor * last_size ||
               control.accepted % (is_implicit ? 4 : 16) == 0;
    }

    // One phase of an oscillation may not look like growth at all. So any is tested, in the steps
    // that would damp it first.
    __device__ __forceinline__ bool is_eager(double step) const {
        return is_implicit && (wariness > 0 || float(step) > wary_factor * last_size);
    }
    // By more than a wary step may.
    __device__ __forceinline__ bool lengthens(double step) const {
        return is_implicit && float(step) > 1.01f * wary_factor * last_size;
    }

    // In the attempt before this. A Jacobian that is kept might show it for ever.
    __device__ bool has_found_growth() const { return wariness == wary_steps; }

    // Ends an attempt of that size. Gives the most that the next may have.
    __device__ __forceinline__ double conclude(const Growth &growth, float best_pace, double step,
                                               const Control &control, bool accepted) {
        inquiry = {};
        const bool has_looked = size > 128 ? is_thorough(control, step) : is_eager(step);
        if (accepted && (has_looked || step < last_size)) last_size = float(step);
        if (growth.pace == 0) {
            const bool is_wary = wariness > 0;
            if (wariness == -calm_steps)
                records[0] = records[1] = 0;
            else if (accepted)
                --wariness;
            if (!is_wary && !(size > 128 && growth.is_unsure)) return INFINITY;
            return (is_wary ? wary_factor : unsure_factor) * ::fmax(step, control.step);
        }
        double record = growth.is_of_modes ? records[1] : records[0];
        const double gain = 1 + ::fminf(growth.rate, 0.1f);
        // Of a rejected attempt, only the start is true.
        const bool is_record = accepted ? growth.slopes > gain * ::fmax(growth.before, record)
                                        : growth.before > gain * record;
        if (is_record) {
            if (record > 0) doubts = 0;
            record = accepted ? growth.slopes : growth.before;
            if (accepted && growth.has_emerged) record = DBL_MIN; // Smaller seeds may follow.
            records[0] = growth.is_of_modes ? records[0] : record;
            records[1] = growth.is_of_modes ? record : records[1];
        } else if ((doubts += growth.is_of_modes ? best_pace : 1) > most_doubts) {
            records[0] = records[1] = 0, doubts = 0, wariness = 0;
            pause_until = 4 * ::min(control.accepted + 1, INT_MAX / 4);
            return step;
        }
        wariness = wary_steps;
        // The growth may be of a result that is wrong for other reasons.
        return step * ::fminf(::fmaxf(__fdividef(best_pace, growth.pace), 0.1f), wary_factor);
    }
};

template <class Method, class = float> constexpr bool watches_seeds = false;
template <class Method>
constexpr bool watches_seeds<Method, decltype(((Method *)0)->memory.seeds.last_size)> = true;

template <class Method, class = const bool> constexpr bool hints_at_seeds = false;
template <class Method>
constexpr bool hints_at_seeds<Method, decltype(Method::hints_at_seeds)> = Method::hints_at_seeds;

} // namespace gk::ode
