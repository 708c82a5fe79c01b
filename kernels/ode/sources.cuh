// A source gives the stepper its slopes. The stepper publishes a state unless the source
// `has_next()` already, calls `prepare`, and then asks for the `slope` at each site.
#pragma once

#include "stores.cuh"

namespace gk::ode {

// The user's function computes one component.
template <class Function> struct ByComponent {
    static constexpr bool stores_slopes = false;
    Function rhs;

    __device__ static bool has_next() { return false; }
    __device__ void start_attempt() {}
    template <class Store> __device__ __forceinline__ bool prepare(Store &store, int, int, double) {
        store.exchange();
        return true;
    }
    template <class Store>
    __device__ __forceinline__ Number slope(Store &store, int, int buffer, double t, Site site) {
        if (!store.can_evaluate(site)) return 0;
        return cast<Number>(rhs(site.index, t, store.view(buffer, site), nullptr));
    }
};

struct StoredSlopes {
    static constexpr bool stores_slopes = true;
    template <class Store> __device__ Number slope(Store &store, int s, int, double, Site site) {
        return get(store.slope(s, site));
    }
};

// The user's function computes all components, in a team of one thread.
template <class Function> struct Whole : StoredSlopes {
    Function rhs;

    __device__ static bool has_next() { return false; }
    __device__ void start_attempt() {}
    template <class Store>
    __device__ __forceinline__ bool prepare(Store &store, int s, int buffer, double t) {
        // A component that the function leaves out must not pass for a number.
        store.each([&](Site site) { put(store.slope(s, site), NAN); });
        rhs(0, t, store.whole_view(buffer), store.slope_vector(s));
        return true;
    }
};

// The host computes them. When one is missing the kernel ends, having changed nothing but vectors,
// and the next launch replays the attempt up to that point.
struct FromHost : StoredSlopes {
    int supplied, used = 0;

    __device__ bool has_next() const { return used < supplied; }
    template <class Store> __device__ bool prepare(Store &store, int s, int buffer, double t) {
        if (used++ < supplied) return true;
        if (store.team.rank() == 0) {
            Summary &summary = *store.job.summary;
            summary.input = store.buffer_number(buffer);
            summary.output = store.slope_number(s);
            summary.request = used;
            summary.time = t;
        }
        return false;
    }
    __device__ void start_attempt() { supplied = used = 0; }
};

} // namespace gk::ode
