// Memory for matrices and tables. gpukern/ode/_workspace.py lays it out, and writes these types
// with their sizes and offsets. Each has `in(space)`, which gives its first element.
#pragma once

#include "teams.cuh"

namespace gk::ode {

// Made by the host, the same for all members, and never written.
template <class T, long long Offset> struct Table {
    __device__ __forceinline__ static const T *in(const Space &space) {
        return reinterpret_cast<const T *>(space.tables + Offset);
    }
};

// A member's own, in global memory. It starts with any contents.
template <class Team, class T, long long Offset> struct InMemory {
    static constexpr bool outlives_launch = true;
    __device__ __forceinline__ static T *in(const Space &space) {
        return reinterpret_cast<T *>(space.arrays + Team::member() * array_bytes + Offset);
    }
};

// A block's own, in dynamic shared memory.
template <class T, int Offset> struct InShared {
    static constexpr bool outlives_launch = false;
    __device__ __forceinline__ static T *in(const Space &) {
        extern __shared__ __align__(16) unsigned char gk_intermediates[];
        return reinterpret_cast<T *>(gk_intermediates + Offset);
    }
};

// A thread's own, in local memory. As a member of the method, an array with indices that are not
// constants would take all the others out of the registers with it.
template <class T, int Offset> struct InLocal {
    static constexpr bool outlives_launch = false;
    __device__ __forceinline__ static T *in(const Space &space) {
        return reinterpret_cast<T *>(space.locals + Offset);
    }
};

// A thread's own, in its registers. As part of a method's `memory`, it outlives the launch too.
template <class T, int Count> struct InThread {
    static constexpr bool outlives_launch = false;
    T values[Count];
    __device__ __forceinline__ T *in(const Space &) { return values; }
};

} // namespace gk::ode
