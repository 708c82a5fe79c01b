// A source gives the stepper its slopes. The stepper publishes a state unless the source
// `has_next()` already, calls `prepare`, and then asks for the `slope` at each site.
#pragma once

#include "local_stores.cuh"

namespace gk::ode {

// The user's function computes one component.
template <class Function> struct ByComponent {
    static constexpr bool stores_slopes = false, on_host = false;
    template <class Store> __device__ static bool suits_size(Store &) { return true; }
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
    template <class Store> __device__ static bool suits_size(Store &) { return true; }
    template <class Store> __device__ Number slope(Store &store, int s, int, double, Site site) {
        return get(store.slope(s, site));
    }
};

// The user's function computes all components, in a team of one thread.
template <class Function> struct Whole : StoredSlopes {
    static constexpr bool on_host = false;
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

    // Tries a small system's function on padded vectors, since a y0 that is too short for it would
    // otherwise go unnoticed. It reports an overrun as gk::State does.
    template <class Store> __device__ __forceinline__ bool suits_size(Store &store) {
        constexpr int padded = size + 16;
        constexpr Real untouched = 0x1.234568p-100f;
        int overrun = -1;
        if constexpr (size <= 64) {
            auto gives_nan = [&](Number padding) {
                Cell y[padded];
                Number dy[padded];
                for (int i = 0; i < padded; ++i) {
                    put(y[i], i < size ? store.initial(i) : padding);
                    dy[i] = untouched;
                }
                rhs(0, store.job.t0, store.state(y), dy);
                bool found = false;
                for (int i = 0; i < padded; ++i) {
                    if (i >= size && dy[i] != untouched) overrun = i;
                    found |= i < size && dy[i] != dy[i];
                }
                return found;
            };
            if (gives_nan(NAN) && !gives_nan(1) && overrun < 0) overrun = size;
        }
        if (overrun >= 0) atomicExch(&store.job.summary->misread, 1ULL << 32 | overrun);
        return overrun < 0;
    }
};

// The host computes them. When one is missing the kernel ends, having changed nothing but vectors,
// and the next launch replays the attempt up to that point.
struct FromHost : StoredSlopes {
    static constexpr bool on_host = true;
    int supplied, used = 0;

    __device__ bool has_next() const { return used < supplied; }
    template <class Store> __device__ bool prepare(Store &store, int s, int buffer, double t) {
        if (used++ < supplied) return true;
        request(store, s, buffer, t);
        return false;
    }
    template <class Store> __device__ void request(Store &store, int s, int buffer, double t) {
        if (store.team.rank() != 0) return;
        Summary &summary = *store.job.summary;
        summary.supplied = supplied;
        summary.requests[summary.request_count++] = {t, store.buffer_number(buffer),
                                                     store.slope_number(s)};
    }
    __device__ void start_attempt() { supplied = used = 0; }
};

} // namespace gk::ode
