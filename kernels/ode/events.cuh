// The team's side of the search for events: it makes the states that the RootFinder asks for.
#pragma once

#include "controller.cuh"
#include "roots.cuh"

namespace gk::ode {

__device__ __noinline__ inline void copy(const Scan &from, Scan &to) { to = from; }

// `Function` is called as function(store, t, state, put), by the first thread or, with
// `has_team_events`, by all. In the first, it calls put(event, level) for each.
template <class Method, class Function> struct Events {
    using Team = typename decltype(Method::store)::Team;
    Method &method;
    const Job &job;
    Function function;
    int recorded = 0;  // in this launch
    double stride = 0; // A step within this needs no sample but at its end.

    Scan *scan = nullptr;

    // The leader works on a copy that is near it: `own` if it is alone.
    __device__ __forceinline__ void load(Scan &own) {
        if constexpr (is_same<Team, ThreadTeam>) {
            scan = &own;
        } else {
            __shared__ Scan shared;
            scan = &shared;
        }
        if (Team::rank() != 0) return;
        copy(job.scans[Team::member()], *scan);
        scan->recorded = 0;
    }
    __device__ __forceinline__ void save() {
        if (Team::rank() == 0) copy(*scan, job.scans[Team::member()]);
        scan = nullptr;
    }

    // Records the events of the attempt from control.t to `end`. Gives PASS, STOP or PAUSE.
    __device__ __forceinline__ Message follow(Control &control, double end) {
        auto &store = method.store;
        const long long first_row = Team::member() * job.event_room;
        const RootFinder finder = {*scan,  job.occurrences + first_row, job.event_room,
                                   job.t0, ::fabs(job.t_end - job.t0),  control.t,
                                   end};
        Message errand = {end, SAMPLE};
        const bool knows_first = ::fabs(end - control.t) <= stride;
#pragma unroll 1
        for (int done = 0;; ++done) {
            if (done > 0 || !knows_first) {
                if (Team::rank() == 0) errand = RootFinder::go_on(finder, done > 0, errand.number);
                errand = from_leader(store.team, errand);
            }
            if (errand.code == PASS) stride = errand.number;
            if (errand.code != SAMPLE && errand.code != RECORD) return errand;
            const double time = errand.number;
            const bool wants_result = errand.code == SAMPLE && time == end;
            if (wants_result) {
                store.expose_result();
            } else {
                Number *row = job.event_states + (first_row + recorded) * size;
                const auto curve = method.interpolant(time);
                revisit(method, [&] {
                    each_owned(store, [&](Site site) {
                        const Number y = curve.value(site);
                        if (errand.code == RECORD) row[site.index] = y;
                        store.expose(site, y);
                    });
                });
                store.team.barrier();
            }
            if (errand.code == RECORD) {
                ++recorded;
                control.has_root = true;
            } else if (has_team_events || Team::rank() == 0) {
                store.with_whole(wants_result ? RESULT : SPARE, [&](State y) {
                    function(store, time, y,
                             [&](int event, double level) { scan->watches[event].sample = level; });
                });
            }
        }
    }
};

} // namespace gk::ode
