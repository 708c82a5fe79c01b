/* The loop that executes a path's instructions, each for all of its lanes at once. */
#include <fenv.h>
#include <string.h>

#include "cpu/run/fault.h"
#include "cpu/run/sanitizer.h"
#include "cpu/small_floats.h"

/* The call through a pointer keeps the compiler from moving arithmetic across the mode's changes.
 */
static void compute_rounded(const cpu_warp *warp, cpu_row_buffer *result) {
    static const int modes[] = {[CPU_ROUND_TO_ZERO] = FE_TOWARDZERO,
                                [CPU_ROUND_DOWN] = FE_DOWNWARD,
                                [CPU_ROUND_UP] = FE_UPWARD};
    const cpu_path *path = warp->paths;
    fesetround(modes[path->next->variant]);
    warp->worker->loops->compute[path->next->opcode](result, cpu_source(warp, path, 0),
                                                     cpu_source(warp, path, 1),
                                                     cpu_source(warp, path, 2), path->lanes);
    fesetround(FE_TONEAREST);
}

/* The instructions that only yield a value, and have no `compute` of their own. */
static void produce(const cpu_warp *warp, cpu_row_buffer *result) {
    const cpu_instruction *instruction = warp->paths[0].next;
    const cpu_worker *worker = warp->worker;
    uint64_t wide;
    switch (instruction->opcode) {
    case CPU_READ_THREAD_INDEX:
        worker->loops->compute[CPU_MOVE_32](
            result, worker->grid->thread_indices[warp->index][instruction->immediate],
            worker->constants, worker->constants, CPU_ALL_LANES);
        return;
    case CPU_READ_UNIFORM:
        worker->loops->broadcast(result, warp->block->uniforms[instruction->immediate]);
        return;
    case CPU_READ_WARP_INDEX: worker->loops->broadcast(result, warp->index); return;
    case CPU_READ_CLOCK: wide = (uint64_t)gk_now(); break;
    case CPU_READ_STACK: wide = cpu_window_address(warp->paths[0].frame->first_window); break;
    default: compute_rounded(warp, result); return;
    }
    for (size_t lane = 0; lane < GK_WARP_SIZE; lane++) result->wide[lane] = wide;
}

static bool trap(const cpu_warp *warp) {
    const cpu_grid *grid = warp->worker->grid;
    bool lacks_workspace = grid->kernel->uses_workspace && !grid->workspace;
    return cpu_fault(warp, cpu_first(warp->paths[0].lanes), NULL, "executed a trap%s",
                     lacks_workspace ? ", as grid.sync() does unless launched with cooperative=True"
                                     : "");
}

/* Returns whether the path may go on running. Only loops use up a turn, and only there does a path
 * give way, which is what lets the holder of a lock run while its neighbours wait for it. */
static bool jump(cpu_warp *warp, cpu_path *path) {
    int32_t distance = path->next->immediate;
    path->next += distance;
    if (distance > 0) return true;
    warp->fuel += distance - 1;
    if (!warp->spinning && warp->fuel > 0) return true;
    if (warp->polled) path->state = CPU_YIELDED;
    warp->spinning = false;
    return false;
}

static bool branch(cpu_warp *warp, cpu_path *path) {
    cpu_lane_mask where_true = warp->worker->loops->where_true(cpu_source(warp, path, 0));
    cpu_lane_mask taken = path->lanes & (path->next->variant ? ~where_true : where_true);
    if (taken == path->lanes) return jump(warp, path);
    if (taken) jump(warp, cpu_split_path(warp, path, taken));
    path->next++;
    return !taken;
}

bool cpu_interpret(cpu_warp *warp, uintptr_t stop) {
    cpu_path *const path = warp->paths;
    const cpu_lane_mask lanes = path->lanes;
    const cpu_lane_loops *loops = warp->worker->loops;
    char *const bases[2] = {(char *)warp->worker->constants, path->frame->registers - 1};
    /* With no other lanes in the frame, there is nothing in its rows to preserve. */
    const bool alone = lanes == path->frame->lanes;
    cpu_row_buffer *const scratch = &warp->worker->scratch;
#define ROW(operand) (bases[cpu_is_register(operand)] + (operand))

    for (const cpu_instruction *next = path->next;;) {
        for (; (uintptr_t)next < stop && next->compute; next++) {
            void *result = bases[1] + next->results[0];
            next->compute(alone ? result : scratch, ROW(next->sources[0]), ROW(next->sources[1]),
                          ROW(next->sources[2]), lanes);
            if (!alone) loops->blend[(next->flags & CPU_WIDE) != 0](result, scratch, lanes);
        }
        path->next = next;
        if ((uintptr_t)next >= stop) return true;
        switch (next->opcode) {
        case CPU_LOAD:
        case CPU_STORE:
            if (!cpu_load_or_store(warp)) return false;
            break;
        case CPU_ATOMIC:
            if (!cpu_do_atomic(warp)) return false;
            break;
        case CPU_FENCE:
            cpu_fence(warp);
            warp->polled = true; /* Beside a fence, a plain load serves as a poll on a GPU. */
            break;
        case CPU_SLEEP: warp->polled = warp->spinning = true; break;
        case CPU_COLLECTIVE:
            if (cpu_try_collective(warp)) break;
            path->state = CPU_AT_COLLECTIVE;
            return true;
        case CPU_BARRIER: path->state = CPU_AT_BARRIER; return true;
        case CPU_JUMP:
        case CPU_BRANCH:
            if (!(next->opcode == CPU_JUMP ? jump(warp, path) : branch(warp, path))) return true;
            next = path->next;
            continue;
        case CPU_CALL: return cpu_call_function(warp);
        case CPU_RETURN: cpu_return(warp); return true;
        case CPU_EXIT: cpu_exit(warp); return true;
        case CPU_TRAP: return trap(warp);
        default:
            produce(warp, alone ? (cpu_row_buffer *)(bases[1] + next->results[0]) : scratch);
            if (!alone) cpu_set_result(warp, path, scratch);
        }
        next++;
    }
#undef ROW
}
