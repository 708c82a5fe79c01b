// Everything is in global memory, and each stage is one pass over it. The work vectors are the two
// buffers, the state, and the method's. A step is committed by swapping roles.
#pragma once

#include "store.cuh"

namespace gk::ode {

// A source that fills its output needs one more vector, after the method's, to check for a pulse.
template <class Team, class Needs>
using StreamingBase = StoreBase<Team, 3 + Needs::vectors + (source_fills_output ? 1 : 0)>;

template <class Team, class Needs> struct Streaming : StreamingBase<Team, Needs> {
    using StreamingBase<Team, Needs>::work;
    static constexpr bool is_in_memory = true;
    static constexpr int other_state = 2, first_vector = 3;
    bool swapped = false;

    __device__ explicit Streaming(const Space &space) : StreamingBase<Team, Needs>(space) {}

    template <class F> __device__ __forceinline__ static void each(F f) {
#pragma unroll 1
        for (int index = Team::rank(); index < size; index += Team::count()) {
            __builtin_assume(index >= 0);
            f(Site{0, index});
        }
    }

    // These give the numbers of work vectors.
    __device__ int place_of_state() const { return swapped ? int(RESULT) : other_state; }
    __device__ int place_of_buffer(int buffer) const {
        return buffer == RESULT && swapped ? other_state : buffer;
    }
    __device__ __forceinline__ int place_of_vector(int vector) const {
        int partner = vector;
#pragma unroll
        for (int carried = 0; carried < Needs::carried; ++carried) {
            if (vector == carried) partner = Needs::successor(carried);
            if (vector == Needs::successor(carried)) partner = carried;
        }
        return first_vector + (swapped ? partner : vector);
    }

    __device__ Number state(Site site) const { return read(work(place_of_state())[site.index]); }
    __device__ void set_state(Site site, Number value) {
        write(work(place_of_state())[site.index], value);
    }
    __device__ Number result(Site site) const { return published(RESULT, site); }
    __device__ Number get(int vector, Site site) const {
        return read(work(place_of_vector(vector))[site.index]);
    }
    __device__ void set(int vector, Site site, Number value) {
        write(work(place_of_vector(vector))[site.index], value);
    }
    template <int, int> __device__ void set_among(int vector, Site site, Number value) {
        set(vector, site, value);
    }

    __device__ Cell *cells(int buffer) const { return work(place_of_buffer(buffer)); }
    __device__ void publish(int buffer, Site site, Number value) {
        write(cells(buffer)[site.index], value);
    }
    __device__ Number published(int buffer, Site site) const {
        return read(cells(buffer)[site.index]);
    }
    __device__ State view(int buffer, Site site) const {
        return this->around(cells(buffer), site, published(buffer, site), false);
    }
    __device__ void expose(Site site, Number value) { publish(SPARE, site, value); }
    template <class F> __device__ __forceinline__ void with_whole(int buffer, F f) {
        f(this->whole(cells(buffer)));
    }
    template <class F> __device__ __forceinline__ void with_both(int buffer, int output, F f) {
        f(this->whole(cells(buffer)), &work(place_of_vector(output))->value);
    }
    __device__ Number output(int vector, Site site) const { return get(vector, site); }

    __device__ void keep_result(Site) {}
    template <class F> __device__ __forceinline__ void each_result(F f) {
        each([&](Site site) { f(site.index, published(RESULT, site)); });
    }
    __device__ __forceinline__ void load(int commits) {
        swapped = commits % 2;
        if (this->is_resumed()) return;
        each([&](Site site) {
            write(work(other_state)[site.index], this->initial(site.index));
            for (int vector = 0; vector < Needs::essential; ++vector) set(vector, site, 0);
        });
    }
    __device__ void commit() { swapped = !swapped; }
    __device__ void save() {}
};

} // namespace gk::ode
