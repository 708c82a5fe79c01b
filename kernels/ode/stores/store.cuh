// A store decides where a member's vectors live, and which thread has which component. It holds the
// state, the result of an attempt, two buffers that the right-hand side may read, and the vectors
// that the method Needs. It knows nothing of what those mean.
//
//   for_patches(f)                calls f for each part of the system that is held at once
//   each(f)                       calls f(site) for this thread's sites of that part
//   owns(site)                    false where a site repeats one that another thread has
//   can_evaluate(site, depth)     false near the ends of a part
//
//   state(site), get(vector, site), set(vector, site, value)
//   set_state(site, value)        only in a store that keeps all
//   set_among<First, Stop>(vector, site, value)     for a vector that is known only at run time
//   publish(buffer, site, value)  writes what the right-hand side may read...
//   exchange()                    ...once this has returned. Another lets it be written again
//   published(buffer, site), view(buffer, site)
//
//   keep_result(site)             makes the RESULT buffer the result, once successors are set
//   result(site)                  gives it; for a site that is not owned, only after the next
//   finish_attempt(errors)        gives every thread the total of all threads' errors
//   each_result(f)                calls f(index, value), after that
//   expose(site, value), expose_result(), with_whole(buffer, f)     a whole state, for events
//   with_both(buffer, vector, f), output(vector, site)     for a source that fills its output
//   load(commits), commit(), save()
//   replace(state_at)             only in a store that does not keep all, after an action
//
// A method's Needs are:
//   vectors                       how many; a thread that keeps them in registers indexes them
//                                 with constants
//   carried, successor(vector)    commit() replaces each of the first `carried` with its successor,
//                                 which is itself or is not carried
//   essential                     The first so many of those cannot be worked out from the state,
//                                 and start as zeros.
//                                 Unless it `keeps_all`, a store loses the others after each patch
//   depth                         the longest chain of evaluations in a step, its first included
//   Errors                        the type that finish_attempt totals
#pragma once

#include "../teams.cuh"

namespace gk::ode {

// Any evaluation after finish_attempt() must use the spare one.
enum Buffer { SPARE, RESULT };

struct Site {
    int slot, index; // among the thread's, and in the system
};

template <class TeamType, int WorkVectors> struct StoreBase {
    using Team = TeamType;
    // What the host allocates: so many vectors for each member, and bytes for the launch.
    static constexpr int work_vectors = WorkVectors, scratch_bytes = Team::scratch_bytes;
    static constexpr bool keeps_all = true, is_in_memory = false, parks = false, has_loops = false;
    Team team;
    const Space &space;

    __device__ explicit StoreBase(const Space &space) : team(space), space(space) {}

    __device__ Cell *work(int number) const {
        return reinterpret_cast<Cell *>(space.work) +
               (Team::member() * WorkVectors + number) * pitch;
    }
    // Whether an earlier launch has left its vectors.
    __device__ bool is_resumed() const {
        if constexpr (takes_start && takes_steps) return space.resume;
        return takes_steps;
    }
    __device__ Number initial(int index) const {
        return space.y0[Team::member() * space.y0_stride + index];
    }
    __device__ State whole(const Cell *cells) const {
        return StateAccess::whole(cells, &space.summary->misread);
    }
    __device__ State around(const Cell *cells, Site site, Number own, bool is_window) const {
        return StateAccess::at(cells, &space.summary->misread, site.index, own, is_window);
    }

    template <class F> __device__ __forceinline__ void for_patches(F f) { f(); }
    __device__ static bool owns(Site) { return true; }
    __device__ static bool can_evaluate(Site, int) { return true; }
    __device__ void exchange() { team.barrier(); }
    template <class T> __device__ __forceinline__ T finish_attempt(T errors) {
        return team.total(errors);
    }
    __device__ void expose_result() {}
};

template <class Store, class F> __device__ __forceinline__ void each_owned(Store &store, F f) {
    store.each([&](Site site) {
        if (store.owns(site)) f(site);
    });
}

// Of a store that deals the components out to its threads' registers in turn.
template <class Store, class = const int> constexpr int slots_of = 0;
template <class Store>
constexpr int slots_of<Store, decltype(Store::dealt_slots)> = Store::dealt_slots;

// For rare work. visit(put) calls put(site, item), and then use(index, item) gets those that are
// owned. A thread that is alone must put every site. Where a thread has its sites in its registers,
// and more than `MostCopies`, that is a loop, since a copy for each site compiles slowly.
template <class Item, int MostCopies = 0, class Store, class Visit, class Use>
__device__ __forceinline__ void for_items(Store &store, Visit visit, Use use) {
    if constexpr (Store::Team::most_threads == 1 && !Store::is_in_memory && !Store::has_loops &&
                  size > MostCopies) {
        Item items[size];
        visit([&](Site site, Item item) { items[site.index] = item; });
#pragma unroll 1
        for (int index = 0; index < size; ++index) use(index, items[index]);
    } else if constexpr (is_implicit && slots_of<Store> > MostCopies && slots_of<Store> > 1) {
        Item items[slots_of<Store>];
        unsigned given = 0; // a bit for each slot
        visit([&](Site site, Item item) { items[site.slot] = item, given |= 1 << site.slot; });
#pragma unroll 1
        for (int slot = 0, index = store.team.rank(); index < size;
             ++slot, index += store.team.count())
            if (given >> slot & 1) use(index, items[slot]);
    } else {
        visit([&](Site site, Item item) {
            if (store.owns(site)) use(site.index, item);
        });
    }
}

// Two buffers in shared memory. They are variables of their own, so that a device which checks
// accesses sees where each ends.
template <int Length> __device__ __forceinline__ Cell *shared_buffer(int buffer) {
    __shared__ Cell spare[Length], result[Length];
    Cell *cells = buffer == RESULT ? result : spare;
    // For y[0], the compiler would load from both and keep one, which that device takes for a race.
    if constexpr (pitch != size) asm("" : "+l"(cells));
    return cells;
}

} // namespace gk::ode
