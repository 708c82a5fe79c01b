// The team's side of the search for events: it makes the states that the RootFinder asks for.
#pragma once

#include "actions.cuh"
#include "controller.cuh"
#include "methods/polynomial.cuh"

namespace gk::ode {

struct RootFinder; // in roots.cuh, which only a solver with events is given

__device__ __noinline__ inline void copy(const Scan &from, Scan &to) { to = from; }

// `Function` is called as function(store, t, state, put), by the first thread or, with
// `has_team_events`, by all. In the first, it calls put(event, level) for each.
template <class Method, class Function, class Action, class Finder = RootFinder> struct Events {
    using Team = typename decltype(Method::store)::Team;
    Method &method;
    const Job &job;
    Function function;
    Action action;
    int recorded = 0;  // in this launch
    double stride = 0; // A step within this needs no sample but at its end.

    Scan *scan = nullptr;

    // The leader works on a copy that is near it: `own` if it is alone.
    __device__ __forceinline__ void load(Scan &own, const Control &control) {
        if constexpr (is_same<Team, ThreadTeam>) {
            scan = &own;
        } else {
            __shared__ Scan shared;
            scan = &shared;
        }
        if (Team::rank() != 0 || (is_ensemble && control.status != RUNNING)) return;
        const bool is_fresh = is_ensemble && !method.store.is_resumed() && !job.is_later_leg;
        copy(is_fresh ? *job.first_scan : job.scans[Team::member()], *scan);
        scan->recorded = 0;
        if (is_fresh)
            for (int event = 0; event < event_count; ++event) count(event) = 0;
    }
    __device__ __forceinline__ void save(bool goes_on) {
        if (Team::rank() == 0 && (goes_on || !is_ensemble)) copy(*scan, job.scans[Team::member()]);
        scan = nullptr;
    }

    // Records the events of the attempt from control.t to `end`, and calls their actions. Gives
    // PASS, PAUSE, STOP, GO_ON or GIVE_UP.
    __device__ __forceinline__ Message follow(Control &control, double end) {
        auto &store = method.store;
        Finder finder = {{{*scan, job.occurrences, job.event_room, job.t0,
                           ::fabs(job.t_end - job.t0), control.t, end}}};
        Message errand = {end, SAMPLE};
        const bool knows_first = !glides && ::fabs(end - control.t) <= stride;
        bool is_done = false; // The errand is, and the finder has yet to take that in.
#pragma unroll 1
        for (;;) {
            if (glides && __builtin_expect(!is_done && finder.may_glide(), true)) {
                if (glide(finder, errand.number)) return {0, PASS};
            } else if (is_done || !knows_first) {
                if (Team::rank() == 0) errand = Finder::go_on(finder, is_done, errand.number);
                errand = from_leader(store.team, errand);
                is_done = false;
                if (glides && errand.code == SAMPLE && finder.may_glide()) continue;
            }
            is_done = true;
            const Errand kind = errand_of(errand);
            const double time = errand.number;
            if (kind == PASS) stride = errand.number;
            if constexpr (has_actions) {
                if (kind == ACT) {
                    if (!job.acts_on_host) act(store, job, action, event_of(errand), time);
                    continue;
                }
                if (kind == GO_ON) close_actions(finder, time);
            }
            if (kind != SAMPLE && kind != RECORD) return errand;
            // An action must get the very state that its function was last called with.
            const double lead = lead_of(errand);
            const bool wants_result = (kind == SAMPLE || has_actions) && time == end && lead == 0;
            Number *row = kind == RECORD ? row_for(event_of(errand)) : nullptr;
            auto keep = [&](int index, Number y) {
                if (row) row[index] = y;
                if (has_actions && kind == RECORD) keep_root_state<Team>(job, index, y);
            };
            if (wants_result && kind == SAMPLE) {
                store.expose_result();
            } else if (wants_result) {
                store.each_result(keep);
                store.team.barrier();
            } else {
                const auto curve =
                    method.interpolant(has_actions ? time + lead * (end - control.t) : time);
                const Probe probe = probe_of(errand);
                revisit(method, [&] {
                    each_owned(store, [&](Site site) {
                        const Number y = probe == SOLUTION
                                             ? curve.value(site)
                                             : probed_state<Team>(job, probe, site.index);
                        keep(site.index, y);
                        store.expose(site, y);
                    });
                });
                store.team.barrier();
            }
            if (kind == RECORD) {
                note(event_of(errand), time);
                control.has_root = true;
            } else if (has_team_events || Team::rank() == 0) {
                store.with_whole(wants_result ? RESULT : SPARE, [&](State y) {
                    function(store, time, y,
                             [&](int event, double level) { scan->watches[event].sample = level; });
                });
            }
        }
    }

  private:
    // That takes two more copies of the functions, and one of the interpolant.
    static constexpr bool glides =
        is_ensemble && is_same<Team, ThreadTeam> && !has_team_events && event_count <= 8;

    __device__ __forceinline__ bool glide(Finder &finder, double &time) {
        if constexpr (glides) {
            auto &store = method.store;
            auto take = [&](int buffer, double at, double *values) {
                store.with_whole(buffer, [&](State y) {
                    function(store, at, y, [&](int event, double value) { values[event] = value; });
                });
            };
            auto inside = [&] {
                return [&, curves = curves_of(method, finder.t, finder.end)](double at,
                                                                             double *values) {
                    const auto curve = curves(at);
                    store.each([&](Site site) { store.expose(site, curve.value(site)); });
                    take(SPARE, at, values);
                };
            };
            auto at_end = [&](double *values) {
                store.expose_result();
                take(RESULT, finder.end, values);
            };
            return finder.glide(inside, at_end, time);
        }
        return false;
    }

    __device__ int &count(int event) const {
        return job.event_counts[Team::member() * event_count + event];
    }

    // Of the next occurrence among an ensemble's; -1 if there is no room for it.
    __device__ long long place(int event) const {
        const int number = count(event);
        if (number >= job.event_room) return -1;
        return (Team::member() * event_count + event) * job.event_room + number;
    }

    __device__ __forceinline__ Number *row_for(int event) const {
        const long long row = is_ensemble ? place(event) : recorded;
        return row < 0 ? nullptr : job.event_states + row * size;
    }

    __device__ __forceinline__ void note(int event, double time) {
        if constexpr (!is_ensemble) {
            ++recorded;
        } else if (Team::rank() == 0) {
            if (place(event) >= 0) job.event_times[place(event)] = time;
            count(event) += count(event) < INT_MAX;
        }
    }

    // A single solve keeps the state that the actions have left.
    __device__ __forceinline__ void close_actions(const Finder &finder, double time) {
        if constexpr (!is_ensemble)
            copy_state<Team>(acted_state<Team>(job), job.event_states + 1LL * recorded++ * size);
        if (Team::rank() == 0) Finder::go_on(finder, true, time);
        stride = 0;
    }
};

} // namespace gk::ode
