// Whether an attempt needs the test of growth.cuh, for a method that cannot afford it in every
// step. Pivots show most growth, but not where a fast equilibrium outweighs the feedback. Then the
// step outpaces some component.
#pragma once

#include "seeds.cuh"

namespace gk::ode {

// A component's change is this many times its error, unless the step is over twice its time scale.
constexpr Real least_resolution = 64;

// For what only rare paths use. An object whose address has escaped must be in memory.
template <class T> __device__ __forceinline__ void keep_out_of_registers(T &object) {
    asm volatile("" : : "l"(&object));
}

// Gives f(), which must not change the object. Meanwhile that waits in memory, so that a rare path
// does not crowd the usual one's values out of their registers.
template <class T, class F> __device__ __forceinline__ bool with_set_aside(T &object, F f) {
    T kept = object;
    keep_out_of_registers(kept);
    const bool result = f();
    asm volatile("" : : "l"(&kept) : "memory");
    object = kept;
    return result;
}

// Nothing that was worked out from x is kept for what is worked out from this.
template <class T> __device__ __forceinline__ T afresh(T x) {
    if constexpr (is_same<T, double>)
        asm volatile("" : "+d"(x));
    else if constexpr (is_same<T, float>)
        asm volatile("" : "+f"(x));
    else
        asm volatile("" : "+l"(x));
    return x;
}

template <class Method>
__device__ __forceinline__ bool has_hint(Method &method, const Seeds &seeds,
                                         const Control &control) {
    return (seeds.wariness > 0) | method.solver.shows_growth | !method.is_resolved |
           (control.accepted == 0);
}

// A closer look at an attempt that has one, and whose size is `step`.
template <class Method>
__device__ __forceinline__ bool bears_out_hint(Method &method, const Seeds &seeds,
                                               const Control &control, double step) {
    if (seeds.wariness > 0 || method.solver.shows_growth) return true;
    if (!seeds.is_eager(step) && control.accepted % 8 != 0) return false;
    auto &store = method.store;
    bool outpaces = false;
    store.each([&](Site site) {
        const Real own = magnitude(store.state(site));
        const Real moved = magnitude(store.result(site) - store.state(site));
        const Real aimed = Real(step) * magnitude(method.start_slope(site));
        // One that is only turning round has aimed much further than it errs.
        const bool is_blurred =
            least_resolution * magnitude(method.error_of(site)) > moved + aimed / 8;
        // Only a first step can be so much too long that it leaves no error.
        const bool is_skipped = (control.accepted == 0) & (aimed > 16 * moved);
        // What starts from 0 is only driven.
        outpaces |= (is_blurred | is_skipped) & (own > 0) & (moved > Real(8 * epsilon) * own);
    });
    return outpaces;
}

} // namespace gk::ode
