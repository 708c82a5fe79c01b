// How fast a seed grows in a stiff method's attempt; see seeds.cuh.
//
// The suspects are the components that the attempt moves too little for its error control, and
// whose slopes change too fast for it. The test is to put them back to where they started. The
// effect on their slopes is J times their change, with nothing that only drives them, and so gives
// their own rate of growth. An implicit method first looks for it with methods/modes.cuh.
#pragma once

#include "descents.cuh"
#include "hints.cuh"
#include "inquiry.cuh"
#include "seeds.cuh"

namespace gk::ode {

template <class Method, class = void> constexpr bool keeps_jacobian = false;
template <class Method>
constexpr bool keeps_jacobian<Method, decltype(void(&Method::slope_rounding))> = true;

// A start near to rest may be a seed, which one long step would wipe out before any test. But a
// constraint that is a sum of rows cannot bear tiny steps.
template <class Method> __device__ __forceinline__ double gentle_first_step(const Start &start) {
    if constexpr (is_implicit && watches_seeds<Method> && !hints_at_seeds<Method> &&
                  !(has_constraints && mixes_slopes<Method>))
        if (start.own_time > 0 && start.rate * start.own_time < largest_seed)
            return ::fmin(start.step, start.own_time / 2);
    return start.step;
}

// The vector `Spare` is free for a source that fills its output.
template <class Method, int Spare> struct GrowthCheck {
    Method &method;
    Seeds &seeds;
    const Job &job;
    double t, end;

    __device__ __forceinline__ bool is_due(const Control &control) const {
        if constexpr (hints_at_seeds<Method>)
            return __builtin_expect(has_hint(method, seeds, control), false);
        return true;
    }

    // Gives false to wait for the host.
    __device__ __forceinline__ bool find(const Control &control, Growth &growth) {
        auto &store = method.store;
        // An explicit method damps no seed, so it may look a few steps late.
        const bool is_thorough = seeds.is_thorough(control, ::fabs(end - t));
        if (control.accepted < seeds.pause_until || !(is_implicit || is_thorough)) return true;
        const double step = ::fabs(end - t);
        const double shortest =
            16 * ::fmax(0x1p-48 * ::fabs(t) + 1e-30 * step, may_switch ? job.min_step : 0);
        const bool is_eager = seeds.is_eager(step);
        if constexpr (hints_at_seeds<Method>) {
            // This stands in for gentle_first_step().
            if (control.accepted == 0 && method.solver.shows_growth && step > shortest)
                return growth.pace = INFINITY, true;
            if (!bears_out_hint(method, seeds, control, step)) return true;
        }
        if constexpr (mixes_slopes<Method>) weigh_changes();
        if (!seeds.inquiry.has_begun() &&
            __builtin_expect(!mark_suspects(is_thorough && (is_implicit || size <= 128), is_eager),
                             true))
            return true;

        Inquiry now = seeds.inquiry.resumed();
        if constexpr (hints_at_seeds<Method>) keep_out_of_registers(now);
        const Limits limits = {least_pace, float(step * rough_reciprocal(::fabs(job.t_end - t))),
                               float(step * rough_reciprocal(shortest))};
        if constexpr (is_implicit)
            if (!seeds.inquiry.has_begun() && (size <= 128 || is_eager)) look_at_modes(now, limits);
#pragma unroll 1
        while (!now.is_over) {
            if (!test(now)) return seeds.inquiry.keep(now), false;
#pragma unroll 1
            for (double &sum : now.sums) sum = store.team.total(Tally{sum}).sum;
            now.template conclude<asks_again>(limits, step, is_eager, seeds.lengthens(step));
            if (!now.is_over) consult_rows(now);
        }
        seeds.inquiry.keep(now);
        growth = now.fastest;
        return true;
    }

  private:
    static constexpr float least_pace = Method::seed_pace / 2;
    // A second opinion takes the free vector, and the inverse of the mass.
    static constexpr bool asks_again = is_implicit && !mixes_slopes<Method>;

    __device__ Mark &mark(Site site) const {
        using Team = typename decltype(Method::store)::Team;
        long long member = Team::member();
        if constexpr (hints_at_seeds<Method>) member = afresh(member);
        return static_cast<Mark *>(job.marks)[member * size + site.index];
    }

    // With a mass that is not diagonal, the changes are kept in the method's free vector.
    __device__ __forceinline__ void weigh_changes() {
        auto &store = method.store;
        auto plain = [&](Site site) { return store.result(site) - store.state(site); };
        times_mass(store, plain,
                   [&](Site site, Number x) { store.set(Method::free_vector, site, x); });
    }

    __device__ __forceinline__ Move move_at(Site site) {
        auto &store = method.store;
        const Real h = Real(end - t), mass = own_mass(method, site);
        const Number y0 = store.state(site), y1 = store.result(site);
        const Number slope = h * method.result_slope(site);
        Move move = {y0,          y1, mass * (y1 - y0), slope, slope - h * method.start_slope(site),
                     ::fabs(mass)};
        // At rest, the rounding of large terms that cancel would pass for growth.
        if constexpr (keeps_jacobian<Method>)
            if (magnitude(move.swing) < ::fabs(h) * method.slope_rounding(site, job.tolerances))
                move.swing = 0;
        if constexpr (mixes_slopes<Method>)
            move.change = store.get(Method::free_vector, site), move.mass = row_mass(method, site);
        return move;
    }

    // A mode that surely grows ends the inquiry before it has begun.
    __device__ __forceinline__ void look_at_modes(Inquiry &now, Limits limits) {
        auto &store = method.store;
        const Growth found = method.growth_of_modes(job.tolerances, [&](Site site) {
            return mark(site).is_true[0] ? store.result(site) - store.state(site) : Number(0);
        });
        now.may_hide_growth = limits.admit(found);
        if (now.may_hide_growth && !found.is_unsure) now.fastest = found, now.is_over = true;
        if constexpr (mixes_slopes<Method>) weigh_changes();
    }

    // After the plain tests, only a suspect whose row allows growth can start it. A diffusing field
    // has none, and a few can be kept from the ceiling. For a lone thread, this would take long to
    // compile, and save little.
    __device__ __forceinline__ void consult_rows(Inquiry &now) {
        if constexpr (is_implicit && is_sparing<Method>) {
            if (now.tests != Inquiry::plain_tests || now.scale != 0) return;
            Tally sources = {};
            auto note = [&](Site site, double bound) {
                Mark &own = mark(site);
                own.is_source = own.is_true[now.tests % 2] && bound >= least_pace / 8;
                sources.sum += own.is_source;
            };
            if (!method.bound_growth(note)) return;
            const double count = method.store.team.total(sources).sum;
            now.is_over = count == 0, now.keeps_sources = count <= Inquiry::most_sources;
        }
    }

    // Gives whether any seems to grow.
    __device__ __forceinline__ bool mark_suspects(bool may_be_large, bool is_eager) {
        Tally found = {};
        auto visit = [&](auto put) {
            method.store.each([&](Site site) { put(site, move_at(site)); });
        };
        for_items<Move>(method.store, visit, [&](int index, const Move &move) {
            const double atol = atol_of(job.tolerances, index),
                         rtol = rtol_of(job.tolerances, index);
            const bool is_quiet = move.is_quiet(atol, rtol),
                       is_fast = move.is_fast(move.swing, least_pace);
            // Growth may pass through an algebraic unknown, so those go along with the others.
            mark({0, index}).is_true[0] = is_quiet & (is_fast | (move.mass == 0));
            if (is_quiet & is_fast & (is_eager | move.is_along(move.swing)) &
                (may_be_large | move.is_small(atol)))
                found.sum = 1;
        });
        return method.store.team.total(found).sum > 0;
    }

    __device__ __forceinline__ bool test(Inquiry &now) {
        auto &store = method.store;
        auto taken_back = [&](Site site) {
            const bool is_suspect = mark(site).is_true[now.tests % 2];
            const Number change = is_suspect ? store.result(site) - store.state(site) : Number(0);
            // For a second opinion: what the first test's effect had beside the suspects' own
            // growth.
            if constexpr (asks_again)
                if (now.scale != 0) {
                    const Real mass = own_mass(method, site);
                    if (mass == 0) return Number(0);
                    const Number effect = store.get(Method::free_vector, site) / mass;
                    return (effect - now.rate_as_number() * change) * now.scale;
                }
            return change;
        };
        auto make = [&](Site site) { return method.sloped_state(site) - taken_back(site); };
        struct Item {
            Move move;
            Number change, effect;
        };
        bool is_complete = true;
        auto visit = [&](auto put) {
            auto take = [&](Site site, Number slope) {
                const Move move = move_at(site);
                const Number change =
                    asks_again ? own_mass(method, site) * taken_back(site) : move.change;
                // A large component's rounding would drown a seed.
                Number effect = Real(end - t) * (method.result_slope(site) - slope);
                const Real terms = magnitude(move.slope) + move.mass * magnitude(move.y1);
                if (magnitude(effect) < Real(4 * epsilon) * terms) effect = 0;
                put(site, Item{move, change, effect});
                if constexpr (asks_again) store.set(Method::free_vector, site, effect);
            };
            is_complete = evaluate_rarely(store, method.source, {end, SPARE, Spare, 0}, make, take);
        };
        for_items<Item>(store, visit, [&](int index, const Item &item) {
            Mark &own = mark({0, index});
            const bool is_kept = is_sparing<Method> && now.keeps_sources && own.is_source;
            now.template add<asks_again>(own.is_true, is_kept, item.move, item.change, item.effect,
                                         atol_of(job.tolerances, index), least_pace);
        });
        if (is_complete) method.source.forget_last();
        return is_complete;
    }
};

template <int Spare, class Method>
__device__ __forceinline__ auto growth_check(Method &method, Seeds &seeds, const Job &job, double t,
                                             double end) {
    return GrowthCheck<Method, Spare>{method, seeds, job, t, end};
}

} // namespace gk::ode
