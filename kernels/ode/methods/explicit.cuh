// Explicit embedded Runge-Kutta methods, whose numbers are in tableau.cuh.
#pragma once

#include "../descents.cuh"
#include "explicit_interpolant.cuh"
#include "first_step.cuh"
#include "readings.cuh"

namespace gk::ode::explicit_rk {

// DOP853 has two estimates.
struct TwoTallies {
    Tally fine, coarse;
};
__device__ __forceinline__ TwoTallies merge(TwoTallies a, TwoTallies b) {
    return {merge(a.fine, b.fine), merge(a.coarse, b.coarse)};
}
template <bool Two> struct Tallies { using type = Tally; };
template <> struct Tallies<true> { using type = TwoTallies; };
using Estimates = Tallies<blends_errors>::type;

__device__ __forceinline__ Tally &first_of(Tally &errors) { return errors; }
__device__ __forceinline__ Tally &first_of(TwoTallies &errors) { return errors.fine; }

struct Needs {
    static constexpr int vectors = VECTORS;
    static constexpr int essential = FIRST, carried = FIRST + 1, depth = slopes;
    using Errors = Estimates;
    __device__ static constexpr int successor(int vector) {
        return vector == FIRST ? FIRST + last : NEXT_LOST;
    }
};

// How the loop over the stages is compiled, from the quickest to run to the quickest to compile.
enum Loop {
    UNROLLED, // Each stage has its own copy of the right-hand side.
    SWITCHED, // They share one, and each has its own sum.
    ROLLED,   // They share that too, and look up its weights.
};

// Calls f with `number`, which is below Count, as a constant.
template <int Count, int... Known> struct Among : Among<Count - 1, Count - 1, Known...> {};
template <int... Known> struct Among<0, Known...> {
    template <class F> __device__ __forceinline__ static void as_constant(int number, F f) {
        (void)(((Known + 1 == sizeof...(Known) || number == Known) && (f(Known), true)) || ...);
    }
};

template <class Store, class Source> struct Method {
    static constexpr int error_order = estimate_order, degree = polynomial_degree;
    static constexpr int extension_cost = slopes - last - 1;
    static constexpr Loop usual_loop = is_cheap              ? UNROLLED
                                       : Store::is_in_memory ? ROLLED
                                                             : SWITCHED;
    // Elsewhere, a crossing that is far beyond the tolerances shows in the error estimate.
    static constexpr bool checks_signs = has_poles;
    static constexpr bool finds_descents = has_poles && !is_on_host && Store::Team::is_grid;
    // For seeds. A team has them looked for only where it wants the stiffness; see wants_votes().
    static constexpr bool sifts_every_step = Store::Team::most_threads == 1;
    Store store;
    Source source;
    struct {
    } memory;
    double t = 0, end = 0;    // of the attempt
    bool heeds_waves = false; // Otherwise only a fast decay counts as near the stability limit.
    Readings<may_switch> readings = {}; // this thread's share, but the team's votes
    Lookout lookout;                    // from the driver, if it finds_descents
    Tally descents;

    __device__ __forceinline__ Start start(const Job &job) {
        return take_first_slope<error_order, FIRST, FIRST + 1>(store, source, job);
    }

    __device__ __forceinline__ Trial attempt(double from, double to, const Tolerances &tolerances,
                                             bool wants_stiffness) {
        t = from, end = to;
        TwoTallies errors = {};
        readings = {};
        bool has_voter = false;
        if constexpr (finds_descents) descents = {};
        auto wrap_up = [&](Site site) {
            if constexpr (compensates) {
                Number increment = Real(h()) * combine(last, last, site) + store.get(LOST, site);
                Number added = store.published(RESULT, site) - store.state(site);
                store.set(NEXT_LOST, site, increment - added);
            }
            store.keep_result(site);
        };
        auto measure = [&](Site site, Number y, Number error, Number coarse_error) {
            double weight = error_weight(tolerances, site.index, y, store.published(RESULT, site));
            TwoTallies added = errors;
            added.fine.add(weighted_square(error, weight), site.index);
            if (blends_errors) added.coarse.add(weighted_square(coarse_error, weight), site.index);
            if (store.owns(site)) errors = added;
            const bool has_vote = sifts_every_step && may_surge(y, store.get(FIRST, site),
                                                                result_slope(site), h(), weight);
            // In memory, that saves a pass. In registers, its branch would part the components.
            if constexpr (Store::is_in_memory) {
                if (wants_stiffness | has_vote) take_reading(site, tolerances);
                wrap_up(site); // This may overwrite a slope.
            }
            has_voter |= has_vote;
        };
        auto finish_patch = [&] {
            if constexpr (!Store::is_in_memory) {
                if (__builtin_expect(wants_stiffness | has_voter, false))
                    each_owned(store, [&](Site site) { take_reading(site, tolerances); });
                store.each(wrap_up);
            }
            if constexpr (finds_descents) lookout.add_descents(*this, h(), descents);
        };
        bool is_complete = true;
        if constexpr (Store::keeps_all) { // One patch. Each call around the stages slows a compile.
            is_complete = run_stages<usual_loop, false>(measure);
            finish_patch();
        } else {
            store.for_patches([&] {
                is_complete = run_stages<usual_loop, true>(measure);
                finish_patch();
            });
        }
        return is_complete ? judge(errors) : waiting<Trial>();
    }

    __device__ __forceinline__ bool is_near_stability_limit() {
        return store.team.total(Tally{readings.excess}).sum > 0;
    }
    // Whether the attempt is too long for a seed.
    __device__ bool has_surged() const { return readings.votes > 0; }
    __device__ bool has_surely_surged() const { return readings.votes > sure_vote / 2; }
    // Re z in units of the limit.
    __device__ __forceinline__ double real_rate() {
        return store.team.total(Tally{readings.overlap}).sum *
               reciprocal(store.team.total(Tally{readings.square}).sum);
    }

    // The squared length of the step's change, less that of a quarter of what its first slope aims
    // at. It is in units of the tolerances.
    __device__ __forceinline__ double travel() {
        return store.team.total(Tally{readings.travelled}).sum;
    }

    __device__ __forceinline__ bool extend() { return !Store::keeps_all || take_extra_slopes(); }
    __device__ Number start_slope(Site site) { return store.get(FIRST, site); }
    __device__ Number result_slope(Site site) { return store.get(FIRST + last, site); }

    __device__ __forceinline__ void replay() {
        constexpr Loop style = last < 8 ? SWITCHED : ROLLED; // A long method would compile slowly.
        run_stages<style, true>([](Site, Number, Number, Number) {});
        take_extra_slopes();
    }

    __device__ __forceinline__ Interpolant<Store> interpolant(double time) {
        return {store, h(), (time - t) / h()};
    }

    // The weights are large and cancel, so the sum is in double precision.
    __device__ __forceinline__ Number coefficient(int power, Site site) {
        return cast<Number>(h() *
                            combine<Wide>(POLYNOMIAL + power, slopes, site, interpolant_slopes));
    }

    __device__ __forceinline__ void conclude(bool accepted) {
        if (accepted) store.commit();
    }

    template <class Put> __device__ __forceinline__ bool step(double from, double to, Put put) {
        t = from, end = to;
        auto report = [&](Site site, Number, Number error, Number coarse_error) {
            if (blends_errors && error != 0) {
                double fine = modulus(error);
                error *= Real(fine / ::hypot(fine, 0.1 * modulus(coarse_error)));
            }
            if (store.owns(site)) put(site.index, store.published(RESULT, site), error);
        };
        bool is_complete = true;
        store.for_patches([&] { is_complete = run_stages<usual_loop, true>(report); });
        return is_complete;
    }

  private:
    __device__ double h() const { return end - t; }

    __device__ __forceinline__ void take_reading(Site site, const Tolerances &given) {
        const Course course = {store.state(site),
                               store.published(RESULT, site),
                               store.get(FIRST, site),
                               result_slope(site),
                               combine(SLOPE_CHANGE, last + 1, site),
                               combine(STATE_CHANGE, last + 1, site)};
        readings = with_reading(readings, course, h(), given, site.index, heeds_waves);
    }

    // The buffers alternate, so that the last stage has the RESULT.
    __device__ __forceinline__ Stage stage(int s) const {
        const double node = nodes[s];
        const double time = node == 1 ? end : t + node * h(); // t + h can round to beyond the span
        return {time, s <= last && (last - s) % 2 == 0 ? RESULT : SPARE, FIRST + s, s};
    }

    // A row's weighted sum of the first `count` slopes. Adding to -0 compiles to nothing.
    template <class T = Number>
    __device__ __forceinline__ T combine(int row, int count, Site site,
                                         unsigned long long candidates = ~0ULL) {
        T sum = -T(0);
#pragma unroll
        for (int s = 0; s < slopes; ++s) {
            const auto weight = decltype(real(sum))(weights[row][s]);
            if ((candidates >> s & 1) && s < count && weight != 0)
                sum += weight * cast<T>(store.get(FIRST + s, site));
        }
        return sum;
    }

    // Each pass takes one slope and publishes the next state, so a stage costs one barrier and one
    // trip through memory. The last calls finish(site, state, error, coarse error) instead.
    template <Loop Style, bool TakesFirst, class Finish>
    __device__ __forceinline__ bool run_stages(Finish finish) {
        if constexpr (TakesFirst) {
            if (!source.has_next())
                store.each([&](Site at) { store.publish(stage(0).buffer, at, store.state(at)); });
            if (!prepare(0)) return false;
        }
#pragma unroll(Style == UNROLLED ? last + 1 : 1)
        for (int s = 0; s <= last; ++s) {
            auto visit = [&](Site site) {
                auto take = [&] {
                    if (s == 0 && !TakesFirst) return store.get(FIRST, site);
                    return source.slope(store, stage(s), site);
                };
                if constexpr (Style == SWITCHED) {
                    const Number slope = take();
                    Among<last + 1>::as_constant(s, [&](int known) {
                        use_slope<TakesFirst>(
                            known, site, [&] { return slope; }, finish);
                    });
                } else {
                    use_slope<TakesFirst>(s, site, take, finish);
                }
            };
            if (s == last || !source.has_next()) store.each(visit);
            if (s < last && !prepare(s + 1)) return false;
        }
        return true;
    }

    // Loads come before the right-hand side and its stores, to be in flight together.
    template <bool TakesFirst, class Take, class Finish>
    __device__ __forceinline__ void use_slope(int s, Site site, Take take, Finish finish) {
        constexpr unsigned long long before_last = (1ULL << last) - 1;
        const int row = s < last ? s + 1 : ERROR;
        const Number y = store.state(site);
        Number sum = combine(row, s, site, before_last);
        const Number slope = take();
        if (s > 0 || TakesFirst) keep<0, last + 1>(s, site, slope);
        // Even with a weight of 0, a last slope that is not finite must spoil the error.
        const Real weight = Real(weights[row][s]);
        if (weight != 0 || s == last) sum += weight * slope;
        if (s < last) return store.publish(stage(s + 1).buffer, site, moved(y, sum, s + 1, site));
        Number coarse_error = 0;
        if constexpr (blends_errors) coarse_error = combine(COARSE_ERROR, last + 1, site);
        finish(site, y, Real(h()) * sum, Real(h()) * coarse_error);
    }

    __device__ __forceinline__ bool prepare(int s) {
        if (source.prepare(store, stage(s))) return true;
#pragma unroll 1
        for (int later = s + 1; later <= last; ++later) source.announce(store, stage(later));
        return false;
    }

    template <int First, int Stop>
    __device__ __forceinline__ void keep(int s, Site site, Number slope) {
        if constexpr (!arrives_in_place<Store>)
            store.template set_among<FIRST + First, FIRST + Stop>(FIRST + s, site, slope);
    }

    // The state of stage s.
    __device__ __forceinline__ Number moved(Number y, Number sum, int s, Site site) {
        if (compensates && s == last) return y + (Real(h()) * sum + store.get(LOST, site));
        return y + Real(h()) * sum;
    }

    // A seed, or a descent that matters, is rare. So the errors' total only tells whether there may
    // be one, in the sign of its peak, and then the team waits again.
    template <class Errors> __device__ __forceinline__ Errors finish(Errors errors) {
        if constexpr (Store::Team::most_threads == 1) return store.finish_attempt(errors);
        const Tally own = {readings.votes, first_of(errors).largest};
        const bool has_descent =
            finds_descents && descents.peak() > (lookout.signs == POSITIVE ? STAYS : DIPS);
        if (has_surged() | has_descent) first_of(errors).largest |= 1ULL << 63;
        errors = store.finish_attempt(errors);
        Tally all_descents = {};
        if (__builtin_expect(first_of(errors).largest >> 63, false)) {
            const Tally all = store.team.total(own);
            readings.votes = all.sum, first_of(errors).largest = all.largest;
            if constexpr (finds_descents) all_descents = store.team.total(descents);
        }
        if constexpr (finds_descents) descents = all_descents;
        return errors;
    }

    __device__ __forceinline__ Trial judge(TwoTallies errors) {
        if constexpr (blends_errors) {
            errors = finish(errors);
            double sum = blend(errors.fine.sum, errors.coarse.sum);
            double peak = blend(errors.fine.peak(), errors.coarse.peak());
            return {false, squared_norm(sum, peak), peak, errors.fine.index(), last};
        } else {
            Tally total = finish(errors.fine);
            return {false, squared_norm(total), total.peak(), total.index(), last};
        }
    }

    // Estimates of orders 5 and 3 give one of order 7.
    __device__ __forceinline__ static double blend(double fine, double coarse) {
        double both = fine + 0.01 * coarse;
        return both == 0 || !(both < INFINITY) ? both : fine * (fine / both);
    }

    __device__ __forceinline__ bool take_extra_slopes() {
        constexpr bool unrolls = is_ensemble && is_cheap; // One solve would rather compile sooner.
#pragma unroll(unrolls ? slopes : 1)
        for (int s = last + 1; s < slopes; ++s) {
            auto make = [&](Site site) {
                return store.state(site) + Real(h()) * combine(s, s, site);
            };
            auto take = [&](Site site, Number slope) { keep<last + 1, slopes>(s, site, slope); };
            if (!evaluate(store, source, stage(s), make, take)) return false;
        }
        return true;
    }
};

} // namespace gk::ode::explicit_rk
