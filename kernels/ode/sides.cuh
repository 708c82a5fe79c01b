// Steps that pass over a pole or a jump in the state. A trace shows both, as levels that differ
// from one side to the other.
//
// A saturating term, such as (1 - y) / (K + 1 - y), is nearly constant on both sides of its pole,
// so the error estimate may be tiny. No solution crosses a pole, so such a step is rejected.
//
// Across a jump, such as `a if y < 1 else b`, the estimate may be far too low: RK45's by a factor
// of 300, and Rodas5P's by 30. So such a step must have one that is far below the tolerances.
#pragma once

#include "methods/method.cuh"

namespace gk::ode {

constexpr double caution_at_jumps = 64;

// From the least alarming.
enum Passage {
    CLEAR,
    JUMP,
    // A stage, or the slope, leads over a jump, but the step has ended before it. The stages can
    // cancel like that in step after step, so that the solution never gets across.
    RECOIL,
    POLE,
};

__device__ __forceinline__ bool is_forbidden(Passage passage, double squared_error) {
    if (passage != JUMP) return passage != CLEAR;
    return squared_error * (caution_at_jumps * caution_at_jumps) >= 1;
}

// A solution that slides along a jump crosses it in step after step, and caution would only make
// those shorter. So each crossing adds to a member's `unrest`, and too much of that suspends the
// test: it is then negative, and counts the steps that are left.
constexpr int suspension = 127;
__device__ __forceinline__ int unrest_after(int unrest, Passage passage, bool accepted) {
    constexpr int of_crossing = 4, of_recoil = 2, most = 32;
    if (unrest < 0) return unrest + accepted;
    if (accepted) unrest = passage == JUMP ? unrest + of_crossing : ::max(unrest - 1, 0);
    if (passage == RECOIL) unrest += of_recoil;
    return unrest < most ? unrest : -suspension;
}

// So the steps may be far shorter than they will be, and do not tell whether the solve can finish.
__device__ __forceinline__ bool is_held_by_jump(int unrest) {
    return unrest > 0 || unrest < 16 - suspension;
}

// Where a component's slope leads, if that is nearly the same at both ends of the step.
template <class Method> __device__ __forceinline__ Number aim(Method &method, Site site, double h) {
    const Number slope = method.start_slope(site);
    const bool is_steady = 4 * magnitude(method.result_slope(site) - slope) < magnitude(slope);
    return is_steady ? method.store.state(site) + Real(h) * slope : method.store.result(site);
}

// Of the state that the team has put in SPARE. sides(first, stride, t, y) gives three numbers for
// one thread's share: x for the signs of the denominators, y for those of the quotients, and z for
// the jumps.
template <class Method, class Sides>
__device__ __forceinline__ uint3 sides_of_spare(Method &method, Sides sides, double t) {
    auto &team = method.store.team;
    const double time = method.source.time_inside(t);
    uint3 found = {};
    team.barrier();
    method.store.with_whole(SPARE,
                            [&](State y) { found = sides(team.rank(), team.count(), time, y); });
    return found;
}

// A stiff or algebraic component has no slope to aim by, so an implicit method's stages are tested.
struct StageSides {
    unsigned last;
    bool has_any, differ;

    __device__ __forceinline__ void add(unsigned sides) {
        differ |= has_any && sides != last;
        last = sides, has_any = true;
    }
};

// Of the attempt from t to `end`. A quotient that keeps its sign in a tiny step has a numerator
// that cancels the pole.
template <class Method, class Sides>
__device__ __forceinline__ Passage find_passage(Method &method, Sides sides, double t, double end,
                                                bool is_tiny, bool heeds_jumps, StageSides stages) {
    auto &store = method.store;
    auto &team = store.team;
    constexpr bool aims =
        watches_jumps && decltype(Method::store)::keeps_all && !shows_stages<Method>;
    enum { AT_STATE, AT_RESULT, AT_AIM };
    Passage passage = CLEAR;
    uint3 before = {};
#pragma unroll 1 // They share one copy of the model's code.
    for (int point = AT_STATE; point <= (aims && heeds_jumps ? AT_AIM : AT_RESULT); ++point) {
        auto value = [&](Site site) {
            if constexpr (aims)
                if (point == AT_AIM) return aim(method, site, end - t);
            return point == AT_STATE ? store.state(site) : store.result(site);
        };
        if (point != AT_STATE) team.barrier(); // All have read the last.
        store.for_patches(
            [&] { each_owned(store, [&](Site site) { store.expose(site, value(site)); }); });
        const uint3 found = sides_of_spare(method, sides, point == AT_STATE ? t : end);
        if (point == AT_STATE) before = found;
        if (heeds_jumps && passage == CLEAR && found.z != before.z)
            passage = point == AT_AIM ? RECOIL : JUMP;
        const bool is_cancelled = is_tiny && found.y == before.y;
        if (watches_poles && point == AT_RESULT && found.x != before.x && !is_cancelled)
            passage = POLE;
    }
    if (passage == CLEAR && stages.differ) passage = RECOIL;
    Tally worst = {};
    worst.add(passage, 0);
    return Passage(int(team.total(worst).peak()));
}

} // namespace gk::ode
