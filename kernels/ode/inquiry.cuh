// The arithmetic of growth.cuh, which knows nothing of stores and methods.
#pragma once

#include "methods/method.cuh"
#include "unknowns.cuh"

namespace gk::ode {

constexpr double largest_seed = 100; // in units of the tolerance

// Of one component over an attempt.
struct Move {
    Number y0, y1;
    Number change;       // of M y
    Number slope, swing; // at the end, and its change; both times the step
    Real mass;           // the sum of its row's moduli

    __device__ bool is_small(double atol) const {
        return magnitude(y0) + magnitude(y1 - y0) < largest_seed * atol;
    }
    // It moves too little for the error control, but by more than rounding.
    __device__ bool is_quiet(double atol, double rtol) const {
        const double own = magnitude(y0), moved = magnitude(y1 - y0);
        const double room = largest_seed * (atol + rtol * own) - moved;
        const bool is_steady = mass == 0 ? room > 0 : magnitude(swing) < mass * room;
        return (is_small(atol) | is_steady) & (moved > 8 * epsilon * own);
    }
    // These are of a change of the slope, times the step.
    __device__ bool is_fast(Number effect, float pace) const {
        return magnitude(effect) > pace * magnitude(change);
    }
    __device__ bool is_along(Number effect) const {
        return real(conj(cast<Wide>(change) * magnified) * cast<Wide>(effect)) > 0;
    }
};

// Of the suspects in an attempt. Its rates are times the step.
struct Growth {
    float rate;       // its real part
    float pace;       // of all that a step must resolve; 0 if nothing grows
    double slopes;    // their squared norm...
    double before;    // ...and that at the start of the step
    bool has_emerged; // above atol
    bool is_unsure;   // Some seem to grow, though not together.
    bool is_of_modes; // It is from methods/modes.cuh.

    // So the attempt is rejected. Among the many modes of a large system, a pace may seem too low.
    __device__ bool outruns(float best_pace) const {
        return pace > (size > 128 && is_of_modes ? 1.4f : 2) * best_pace;
    }
};

// Growth counts if its pace is between the first and the last, and its rate is above the second.
struct Limits {
    float least_pace, least_rate, most_pace;

    __device__ bool admit(const Growth &growth) const {
        return growth.rate > least_rate && growth.pace > least_pace && growth.pace < most_pace;
    }
};

// How far the tests of an attempt have got. It starts as zeros.
struct Inquiry {
    // Each test rids a chain that is only driven of just its first link. So after the plain ones, a
    // step that lengthens has more. If too many suspects are left for those, the largest go too.
    static constexpr int plain_tests = size <= 128 ? 4 : 2, most_tests = plain_tests + 20;
    static constexpr int most_sources = 16;        // that those tests could still sift
    static constexpr double ceiling_factor = 0.03; // from one to the next
    // Squared norms and products, in units of atol. A product has `parts`.
    enum {
        CHANGES,                 // that a test takes back
        EFFECTS,                 // of that on the slopes
        SLOPES,                  // of the suspects...
        BEFORE,                  // ...and at the start of the step
        OTHERS,                  // the number of suspects that are left for the next test
        PRODUCT,                 // of the changes and the effects
        CROSS = PRODUCT + parts, // of the suspects' moves and the effects
        SUMS = CROSS + parts,
    };
    double sums[SUMS];
    Growth growth;
    Growth fastest; // of the tests so far
    Wide quotient;  // Rayleigh's
    double share;   // 1 over the squared norm of the suspects' changes
    double ceiling; // for a suspect's squared change, after the plain tests
    Real scale;     // of a second opinion that is due; otherwise 0
    int tests;
    int others;            // that the last test left for another
    bool has_dropped_some; // in that test
    bool may_hide_growth;  // in a mode, or among those that the plain tests left
    bool keeps_sources;    // of growth, whatever the ceiling
    bool is_over;

    __device__ Number rate_as_number() const { return cast<Number>(quotient); }

    // `is_suspect` is for the even and the odd tests.
    template <bool AsksAgain>
    __device__ __forceinline__ void add(bool *is_suspect, bool is_kept, Move move, Number change,
                                        Number effect, double atol, float least_pace) {
        const bool was_suspect = is_suspect[tests % 2], is_algebraic = move.mass == 0;
        // With weights that followed the state, a wave would seem to grow as it travels.
        const double weight = magnified * rough_reciprocal(move.mass * ::fmax(atol, 1e-40));
        const bool is_low =
            (tests < plain_tests) | is_kept | (weighted_square(move.change, weight) < ceiling);
        const bool is_left = was_suspect & is_low & move.is_fast(effect, least_pace) &
                             move.is_along(effect) & move.is_along(move.swing);
        if (scale == 0) is_suspect[(tests + 1) % 2] = is_algebraic ? was_suspect : is_left;
        if (is_algebraic || !(was_suspect || AsksAgain)) return;
        const Wide tested = cast<Wide>(change) * weight, felt = cast<Wide>(effect) * weight;
        sums[CHANGES] += norm(tested), sums[EFFECTS] += norm(felt);
        add_to(PRODUCT, conj(tested) * felt);
        if (!was_suspect) return;
        sums[SLOPES] += weighted_square(move.slope, weight);
        sums[BEFORE] += weighted_square(move.slope - move.swing, weight);
        sums[OTHERS] += is_left;
        add_to(CROSS, conj(cast<Wide>(move.change) * weight) * felt);
    }

    // Ends a test, once the sums are the team's.
    template <bool AsksAgain>
    __device__ __forceinline__ void conclude(Limits limits, double step, bool is_eager,
                                             bool lengthens) {
        const bool was_second = AsksAgain && scale != 0;
        if (was_second)
            take_second_opinion();
        else
            take_quotient<AsksAgain>(step);
        for (double &sum : sums) sum = 0;
        const bool grows = limits.admit(growth), has_others = others > 0;
        if (AsksAgain && !was_second && scale > 0 &&
            (grows || (tests == 0 && (has_others || is_eager))))
            return;
        scale = 0;
        may_hide_growth |= ++tests == plain_tests && has_others;
        if (!grows) growth.pace = 0, growth.is_unsure = may_hide_growth;
        // Those that decay may outweigh a seed, so the next test leaves them out. Growth that is
        // slow enough to let a far longer step pass may hide one too, or be a diluted one.
        const bool may_be_faster = lengthens || (keeps_sources && has_dropped_some);
        const bool settles = grows && (!may_be_faster || growth.pace > 4 * limits.least_pace);
        is_over = tests == (is_eager ? most_tests : plain_tests) || settles || !has_others;
        if (growth.pace >= fastest.pace) fastest = growth;
    }

  private:
    __device__ void add_to(int product, Wide term) {
        sums[product] += real(term);
        if (parts == 2) sums[product + 1] += imag(term);
    }
    template <class T = Wide> __device__ T get(int product) const {
        if constexpr (is_complex<T>)
            return {sums[product], sums[product + 1]};
        else
            return sums[product];
    }
    __device__ static float rough_root(double x) { return rough_power(float(x), 0.5f); }

    __device__ __forceinline__ void count_others() {
        const int left = int(sums[OTHERS]);
        has_dropped_some = left < others;
        const bool will_run_out = has_dropped_some && left + tests < most_tests;
        const double top = tests < plain_tests ? sums[CHANGES] : ::fmin(sums[CHANGES], ceiling);
        others = left, ceiling = will_run_out ? INFINITY : ceiling_factor * top;
    }

    // With no second opinion, only the effects' size tells of a real state's oscillation, and a
    // little stiff noise adds much to that. An explicit method damps no oscillation.
    template <bool AsksAgain> __device__ __forceinline__ void take_quotient(double step) {
        share = reciprocal(sums[CHANGES]);
        count_others();
        quotient = get(PRODUCT) * share;
        const double square = sums[EFFECTS] * share, per_step = rough_reciprocal(step * step);
        const float rate = float(real(quotient)), whole = rough_root(square);
        const float alone =
            is_implicit ? ::fmaxf(float(magnitude(quotient)), ::fminf(whole, 8 * rate)) : rate;
        growth = {rate, AsksAgain ? whole : alone, sums[SLOPES] * per_step, sums[BEFORE] * per_step,
                  sums[CHANGES] > magnified * magnified};
        // What the effects have beside that growth is to get about the size of the changes.
        if (AsksAgain)
            scale = rough_power(float(::fmax(square - norm(quotient), 1e-14 * square)), -0.5f);
    }

    // The quotient can have either sign in an oscillation, as of a position and a speed in
    // different units. The plane of the changes and their effects tells better (Arnoldi's method).
    // There J is
    // ((quotient, b), (1, d)), and of its eigenvalues the one with the larger real part counts.
    __device__ __forceinline__ void take_second_opinion() {
        const Wide b = get(CROSS) * (share * reciprocal(double(scale)));
        const Wide d = get(PRODUCT) * reciprocal(sums[CHANGES]);
        const Wide mean = (quotient + d) * 0.5, gap = mean - d, square = gap * gap + b;
        const double modulus = root(norm(square) + 1e-300);
        const double re = real(mean) + root(::fmax(modulus + real(square), 1e-300) / 2);
        const double im =
            imag(mean) + ::copysign(root(::fmax(modulus - real(square), 1e-300) / 2), imag(square));
        const bool is_better = re < real(quotient) || ::fabs(im) > re;
        if (is_better) growth.rate = float(re);
        growth.pace = rough_root(is_better ? re * re + im * im : norm(quotient));
    }
};

} // namespace gk::ode
