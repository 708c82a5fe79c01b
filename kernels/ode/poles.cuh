// Steps that pass over the pole of a saturating term, such as (1 - y) / (K + 1 - y). It is nearly
// constant on both sides, so the error estimate may be tiny. No solution crosses a pole, and a
// trace shows its denominators: a step is rejected if one of them changes sign.
#pragma once

#include "stores/store.cuh"

namespace gk::ode {

// sides(first, stride, y) gives two numbers for the signs in one thread's share: x for the
// denominators, and y for the quotients. A quotient that keeps its sign in a tiny step has a
// numerator that cancels the pole.
template <class Store, class Sides>
__device__ __forceinline__ bool crosses_pole(Store &store, Sides sides, bool is_tiny) {
    auto &team = store.team;
    auto sides_in = [&](int buffer) {
        int2 found = {};
        store.with_whole(buffer, [&](State y) { found = sides(team.rank(), team.count(), y); });
        return found;
    };
    store.for_patches(
        [&] { each_owned(store, [&](Site site) { store.expose(site, store.state(site)); }); });
    team.barrier();
    const int2 before = sides_in(SPARE);
    store.expose_result();
    const int2 after = sides_in(RESULT);
    const bool crosses = after.x != before.x && (!is_tiny || after.y != before.y);
    return team.total(Tally{crosses ? 1.0 : 0.0}).sum > 0;
}

} // namespace gk::ode
