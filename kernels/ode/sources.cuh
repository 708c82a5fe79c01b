// A source gives a method its slopes. The method publishes a state unless the source `has_next()`
// already, calls `prepare`, and then asks for the `slope` at each site. A function that returns
// false is waiting for the host; see FromHost.
#pragma once

#include "stores/store.cuh"

namespace gk::ode {

// One evaluation of the right-hand side.
struct Stage {
    double time;
    int buffer; // that has the state
    int output; // a vector where a source that FillsOutput leaves the slopes
    int depth;  // evaluations since the step's start on which that state depends
};

// What most sources have no use for.
struct SourceBase {
    static constexpr bool has_constant_jacobian = false; // which is never evaluated
    __device__ static bool has_next() { return false; }
    template <class Store> __device__ static void announce(Store &, Stage) {}
    template <class Store> __device__ static void withdraw(Store &) {}
    __device__ static void forget_last() {}
    __device__ static void forget_all() {}
    __device__ static int supplied() { return 0; }
    __device__ static double time_inside(double t) { return t; } // see pieces.cuh
    template <class Store> __device__ static bool suits_size(Store &, double) { return true; }
};

struct FillsOutput : SourceBase {
    template <class Store> __device__ static Number slope(Store &store, Stage stage, Site site) {
        return store.output(stage.output, site);
    }
};

// The user's function computes one component.
template <class Function> struct ByComponent : SourceBase {
    Function rhs;

    template <class Store> __device__ __forceinline__ bool prepare(Store &store, Stage) {
        store.exchange();
        return true;
    }
    template <class Store>
    __device__ __forceinline__ Number slope(Store &store, Stage stage, Site site) {
        if (!store.can_evaluate(site, stage.depth)) return 0;
        return cast<Number>(rhs(site.index, stage.time, store.view(stage.buffer, site), nullptr));
    }
};

// A traced function, whose components have things in common. The team fills a Shared with those,
// and with `Bytes` of arrays for each member; with none, its arrays are in shared memory.
template <class Shared, long long Bytes, class Fill, class Function> struct Prepared : SourceBase {
    Fill fill;
    Function rhs;
    Shared shared;

    template <class Store> __device__ __forceinline__ bool prepare(Store &store, Stage stage) {
        extern __shared__ __align__(16) unsigned char gk_intermediates[];
        shared.memory =
            Bytes ? store.space.intermediates + Store::Team::member() * Bytes : gk_intermediates;
        // Otherwise each thread reads only what it has just published, until the team first meets.
        if constexpr (Shared::needs_exchange) store.exchange();
        static_assert(Store::Team::most_threads > 1, "a lone thread's state would not last");
        State y = store.whole(nullptr);
        if constexpr (Shared::reads_state)
            store.with_whole(stage.buffer, [&](State whole) { y = whole; });
        fill(store.team, stage.time, y, shared);
        return true;
    }
    template <class Store>
    __device__ __forceinline__ Number slope(Store &store, Stage stage, Site site) {
        if (!store.can_evaluate(site, stage.depth)) return 0;
        return rhs(site.index, stage.time, store.view(stage.buffer, site), shared);
    }
};

template <class Shared, long long Bytes, class Fill, class Function>
__device__ __forceinline__ auto prepared(Fill fill, Function rhs) {
    return Prepared<Shared, Bytes, Fill, Function>{{}, fill, rhs, {}};
}

// In a team of one thread, the user's function computes each component in turn.
template <class Function> struct OneAfterAnother : FillsOutput {
    Function rhs;

    template <class Store> __device__ __forceinline__ bool prepare(Store &store, Stage stage) {
        store.with_both(stage.buffer, stage.output, [&](State y, Number *dy) {
            store.each([&](Site site) {
                dy[site.index] = cast<Number>(rhs(site.index, stage.time, y, nullptr));
            });
        });
        return true;
    }
};

// The user's function computes all components. In a larger team, the first thread calls it.
template <class Function, bool MayOverrun = true> struct AllAtOnce : FillsOutput {
    Function rhs;

    template <class Store> __device__ __forceinline__ bool prepare(Store &store, Stage stage) {
        store.with_both(stage.buffer, stage.output, [&](State y, Number *dy) {
            // A component that the function leaves out must not pass for a number.
            store.each([&](Site site) { dy[site.index] = NAN; });
            store.exchange();
            if (store.team.rank() == 0) rhs(0, stage.time, y, dy);
            store.exchange();
        });
        return true;
    }

    // Tries a small system's function on padded vectors, since a y0 that is too short for it would
    // otherwise go unnoticed. It reports an overrun as gk::State does.
    template <class Store> __device__ __forceinline__ bool suits_size(Store &store, double t) {
        int overrun = -1;
        if constexpr (MayOverrun && size <= 64) {
            constexpr int padded = size + 16;
            constexpr Real untouched = 0x1.234568p-100f;
            // It reads the padding if that decides whether it gives NaN.
#pragma unroll 1
            for (int pads_with_nan = 1; pads_with_nan >= 0; --pads_with_nan) {
                Cell y[padded];
                Number dy[padded];
                for (int i = 0; i < padded; ++i) {
                    write(y[i], i < size ? store.initial(i) : Number(pads_with_nan ? NAN : 1));
                    dy[i] = untouched;
                }
                rhs(0, t, store.whole(y), dy);
                bool gives_nan = false;
                for (int i = 0; i < padded; ++i) {
                    if (i >= size && dy[i] != untouched) overrun = i;
                    gives_nan |= i < size && dy[i] != dy[i];
                }
                if (gives_nan) continue;
                if (!pads_with_nan && overrun < 0) overrun = size;
                break;
            }
        }
        if (overrun >= 0) atomicExch(&store.space.summary->misread, 1ULL << 32 | overrun);
        return overrun < 0;
    }
};

// The host computes them. When one is missing the kernel ends, having changed nothing but vectors,
// and the next launch replays the attempt up to that point.
class FromHost : public FillsOutput {
    int given, used = 0;

  public:
    __device__ explicit FromHost(const Space &space) : given(space.supplied) {}

    __device__ bool has_next() const { return used < given; }
    template <class Store> __device__ __forceinline__ bool prepare(Store &store, Stage stage) {
        if (used++ < given) return true;
        announce(store, stage);
        return false;
    }

    // Told of the stages that will follow a missing one, the host need not wait to hear of each.
    template <class Store>
    __device__ __forceinline__ static void announce(Store &store, Stage stage) {
        if (store.team.rank() != 0) return;
        Summary &summary = *store.space.summary;
        summary.requests[summary.request_count++] = {
            stage.time, store.place_of_buffer(stage.buffer), store.place_of_vector(stage.output)};
    }
    template <class Store> __device__ static void withdraw(Store &store) {
        if (store.team.rank() == 0) store.space.summary->request_count = 0;
    }
    // A replay will not ask for these again.
    __device__ void forget_last() { --given, --used; }
    __device__ void forget_all() { given = used = 0; }
    __device__ int supplied() const { return given; }
};

// Whether a stage's slopes are in its output vector without being put there.
template <class Store>
constexpr bool arrives_in_place = (Store::is_in_memory && source_fills_output);

// An evaluation that stands alone, in the spare buffer: `make(site)` gives the state, and
// `take(site, slope)` gets the slope.
template <class Store, class Source, class Make, class Take>
__device__ __forceinline__ bool evaluate(Store &store, Source &source, Stage stage, Make make,
                                         Take take) {
    if (!source.has_next()) store.each([&](Site site) { store.publish(SPARE, site, make(site)); });
    if (!source.prepare(store, stage)) return false;
    store.each([&](Site site) { take(site, source.slope(store, stage, site)); });
    store.exchange();
    return true;
}

// The same for rare work. Where a thread has several sites in its registers, they share one copy of
// the right-hand side.
template <class Store, class Source, class Make, class Take>
__device__ __forceinline__ bool evaluate_rarely(Store &store, Source &source, Stage stage,
                                                Make make, Take take) {
    if constexpr (!is_implicit || slots_of<Store> <= 1 || source_fills_output) {
        return evaluate(store, source, stage, make, take);
    } else {
        store.each([&](Site site) { store.publish(SPARE, site, make(site)); });
        source.prepare(store, stage);
        Number slopes[slots_of<Store>] = {};
        store.each_in_turn(
            SPARE, [&](int slot, Site site) { slopes[slot] = source.slope(store, stage, site); });
        store.each([&](Site site) { take(site, slopes[site.slot]); });
        store.exchange();
        return true;
    }
}

} // namespace gk::ode
