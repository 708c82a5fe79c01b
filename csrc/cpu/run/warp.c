/* Chooses which of a warp's paths runs. It is the one furthest behind, so the others wait for it at
 * the next join: the deepest in calls, and then the earliest in the code. */
#include "cpu/run/fault.h"

/* Long enough to make changing warps cheap, and short enough to keep Ctrl-C prompt. */
#define FUEL_PER_TURN 16384

cpu_path *cpu_split_path(cpu_warp *warp, cpu_path *path, cpu_lane_mask lanes) {
    cpu_path *copy = &warp->paths[warp->path_count++];
    *copy = *path;
    copy->lanes = lanes;
    path->lanes &= ~lanes;
    return copy;
}

static bool is_behind(const cpu_path *path, const cpu_path *other) {
    if (path->frame->depth != other->frame->depth) return path->frame->depth > other->frame->depth;
    if (path->frame != other->frame)
        return cpu_first(path->frame->lanes) < cpu_first(other->frame->lanes);
    return path->next < other->next;
}

/* Brings the path that should run to the front. False if none is ready. */
static bool choose_path(cpu_warp *warp) {
    cpu_path *chosen = NULL;
    for (cpu_path *path = warp->paths; path < warp->paths + warp->path_count; path++)
        if (path->state == CPU_READY && (!chosen || is_behind(path, chosen))) chosen = path;
    if (chosen && chosen != warp->paths) {
        cpu_path first = warp->paths[0];
        warp->paths[0] = *chosen;
        *chosen = first;
    }
    return chosen != NULL;
}

/* Joins to the first path those that are at the same place, and returns where it meets the next. */
static uintptr_t gather_paths(cpu_warp *warp) {
    cpu_path *running = warp->paths;
    uintptr_t stop = UINTPTR_MAX;
    for (uint32_t i = warp->path_count; i-- > 1;) {
        const cpu_path *other = &warp->paths[i];
        if (other->frame != running->frame || other->next < running->next) continue;
        if (other->next == running->next) {
            running->lanes |= other->lanes;
            warp->paths[i] = warp->paths[--warp->path_count];
        } else if ((uintptr_t)other->next < stop) {
            stop = (uintptr_t)other->next;
        }
    }
    return stop;
}

static bool resume_yielded(cpu_warp *warp) {
    bool any = false;
    for (cpu_path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
        if (path->state != CPU_YIELDED) continue;
        path->state = CPU_READY;
        any = true;
    }
    return any;
}

/* Every path waits. Unless all are at a barrier, they wait for one another. */
static bool check_for_deadlock(const cpu_warp *warp) {
    for (const cpu_path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
        if (path->state != CPU_AT_COLLECTIVE) continue;
        uint32_t lane = cpu_first(path->lanes);
        return cpu_fault(warp, lane, NULL,
                         "waits at a warp barrier that can never complete: some lanes of its mask "
                         "%#x are waiting elsewhere, or with another mask",
                         cpu_source(warp, path, 0)[lane]);
    }
    return true;
}

cpu_outcome cpu_run_warp(cpu_warp *warp) {
    if (warp->path_count == 0) {
        const cpu_function *entry = warp->worker->grid->kernel->function;
        warp->paths[0] = (cpu_path){entry->code, cpu_enter_frame(warp, entry, warp->live),
                                    warp->live, CPU_READY};
        if (!warp->paths[0].frame) return CPU_FAILED;
        warp->path_count = 1;
    }
    warp->fuel = FUEL_PER_TURN;
    warp->polled = warp->spinning = warp->watching = false;
    while (warp->fuel > 0) {
        if (choose_path(warp)) {
            if (!cpu_interpret(warp, gather_paths(warp))) return CPU_FAILED;
            if (!warp->live) return CPU_ENDED;
        } else if (!cpu_meet_at_collectives(warp)) {
            if (resume_yielded(warp)) return CPU_SPINNING;
            if (!check_for_deadlock(warp) || !cpu_arrive(warp)) return CPU_FAILED;
            /* The barrier may be inside a loop in which the whole block waits for another. */
            return warp->watching ? CPU_SPINNING : CPU_PAUSED;
        }
    }
    return CPU_TIRED;
}
