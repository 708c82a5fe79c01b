// Products with the mass matrix, whose entries are in space.mass.
#pragma once

#include "../jacobians/patterns.cuh"

namespace gk::ode {

// Where M is singular, C f(t, y) = 0 are its constraints. Their rows are those that M could do
// without. Each column of F that is not 0 is a direction that M y does not feel.
struct MassEntry {
    Real mass, constraint; // M's and C's, by MassPattern
    Real freedom;          // F's, by FreedomPattern
};

__device__ __forceinline__ const MassEntry *mass_entries(const Space &space) {
    return static_cast<const MassEntry *>(space.mass);
}

// take(site, M v) for each site, where v(site) gives a Number; or that with C or F. It
// may use the SPARE buffer.
template <Real MassEntry::*Which = &MassEntry::mass, class Places = MassPattern, class Store,
          class Vector, class Take>
__device__ __forceinline__ void times_mass(Store &store, Vector v, Take take) {
    const MassEntry *entries = mass_entries(store.space);
    // A constraint's row must not take a NaN from a slope that it has no part in.
    auto term = [&](int entry, Real x) {
        const Real weight = entries[entry].*Which;
        return weight == 0 ? 0 : weight * x;
    };
    if constexpr (!has_mass) {
        store.each([&](Site site) { take(site, v(site)); });
    } else if constexpr (mass_is_diagonal) {
        store.each([&](Site site) {
            const Number own = v(site);
            auto in_row = [&](int row) { return term(row, part_of(own, row & (parts - 1))); };
            take(site, gather(site, in_row));
        });
    } else {
        store.each([&](Site site) { store.publish(SPARE, site, v(site)); });
        store.exchange();
        store.with_whole(SPARE, [&](State whole) {
            auto in_row = [&](int row) {
                Real sum = 0;
                Places::each_in_row(store.space, row, [&](int entry, int column) {
                    const Number x = in_range(whole, column / parts);
                    sum += term(entry, part_of(x, column & (parts - 1)));
                });
                return sum;
            };
            store.each([&](Site site) { take(site, gather(site, in_row)); });
        });
        store.exchange();
    }
}

} // namespace gk::ode
