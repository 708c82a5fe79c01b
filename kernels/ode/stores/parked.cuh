// As Private, for a method whose matrices leave too few registers: the state and the vectors that
// its Needs name, `parked` of them from `first_parked` on, are in shared memory, as far as they
// fit.
#pragma once

#include "private.cuh"

namespace gk::ode {

template <class Team, class Needs, int Slots>
struct Parked : PrivateBase<Parked<Team, Needs, Slots>, Team, Needs> {
    using Base = PrivateBase<Parked, Team, Needs>;
    static constexpr bool parks = true;
    // A block is one warp, so that as many as possible share a multiprocessor.
    static constexpr int threads = 32, room = 48 * 1024 / (threads * size * int(sizeof(Number)));
    static constexpr int parked = Needs::parked < room ? Needs::parked : room - 1;

    __device__ explicit Parked(const Space &space) : Base(space) {}

    __device__ __forceinline__ Number state(Site site) const { return fetch(parked, site); }
    __device__ __forceinline__ void set_state(Site site, Number value) {
        park(parked, site, value);
    }
    __device__ __forceinline__ Number get(int vector, Site site) const {
        return is_parked(vector) ? fetch(vector - Needs::first_parked, site)
                                 : Base::get(vector, site);
    }
    __device__ __forceinline__ void set(int vector, Site site, Number value) {
        if (is_parked(vector)) return park(vector - Needs::first_parked, site, value);
        Base::set(vector, site, value);
    }

  private:
    static constexpr int parts = sizeof(Number) / sizeof(Real);

    __device__ static bool is_parked(int vector) {
        return vector >= Needs::first_parked && vector < Needs::first_parked + parked;
    }
    // Unless it is volatile, the compiler keeps a copy of each value in a register.
    __device__ __forceinline__ static volatile Real &cell(int place, Site site, int part) {
        __shared__ Real cells[parked + 1][size][parts][threads];
        return cells[place][site.slot][part][threadIdx.x];
    }
    __device__ __forceinline__ static Number fetch(int place, Site site) {
        if constexpr (parts == 1)
            return cell(place, site, 0);
        else
            return number_of(cell(place, site, 0), cell(place, site, 1));
    }
    template <class T = Number> __device__ static T number_of(Real re, Real im) { return {re, im}; }
    __device__ __forceinline__ static void park(int place, Site site, Number value) {
        cell(place, site, 0) = real(value);
        if constexpr (parts == 2) cell(place, site, 1) = imag(value);
    }
};

} // namespace gk::ode
