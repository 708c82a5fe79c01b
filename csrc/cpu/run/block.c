/* Runs a block's warps in turn, and keeps its barriers. As on a GPU, a barrier counts whole warps,
 * and does not wait for threads that have exited. */
#include <string.h>

#include "cpu/run/fault.h"
#include "cpu/run/sanitizer.h"

static uint32_t lowest_bits(uint32_t count) { return count < 32 ? (1U << count) - 1 : UINT32_MAX; }

cpu_block *cpu_make_block(cpu_worker *worker) {
    const cpu_grid *grid = worker->grid;
    const gk_configuration *configuration = &grid->launch->configuration;
    size_t shared_bytes = grid->kernel->dynamic_offset + configuration->shared_bytes;
    cpu_block *block =
        cpu_worker_take(worker, sizeof *block + grid->warp_count * sizeof *block->warps);
    if (!block || !(block->shared = cpu_worker_take(worker, shared_bytes))) return NULL;
    for (uint32_t i = 0; i < grid->warp_count; i++) {
        block->warps[i].worker = worker;
        block->warps[i].block = block;
        block->warps[i].index = i;
    }
    uint32_t *uniforms = block->uniforms;
    memcpy(&uniforms[CPU_BLOCK_SIZE], configuration->block, sizeof configuration->block);
    memcpy(&uniforms[CPU_GRID_SIZE], configuration->grid, sizeof configuration->grid);
    uniforms[CPU_WORKER_INDEX] = worker->index;
    uniforms[CPU_WORKER_LIMIT] = grid->worker_limit;
    uniforms[CPU_DYNAMIC_SHARED_BYTES] = (uint32_t)configuration->shared_bytes;
    uniforms[CPU_TOTAL_SHARED_BYTES] =
        (uint32_t)(grid->kernel->static_shared_bytes + configuration->shared_bytes);
    uniforms[CPU_WORKSPACE_HIGH] = (uint32_t)(grid->workspace >> 32);
    uniforms[CPU_WORKSPACE_LOW] = (uint32_t)grid->workspace;
    return !grid->sanitizer || cpu_prepare_sanitizing(block, shared_bytes) ? block : NULL;
}

void cpu_start_block(cpu_block *block, uint64_t number) {
    const cpu_grid *grid = block->warps[0].worker->grid;
    block->number = number;
    cpu_unravel(number, grid->launch->configuration.grid, &block->uniforms[CPU_BLOCK_INDEX]);
    block->live = block->ready = lowest_bits(grid->warp_count);
    block->pending = 0;
    block->has_spun = false;
    block->grid_arrivals = 0;
    memset(block->barriers, 0, sizeof block->barriers);
    for (uint32_t i = 0; i < grid->warp_count; i++) {
        block->warps[i].live = lowest_bits(grid->thread_count - i * GK_WARP_SIZE);
        block->warps[i].path_count = 0;
        block->warps[i].poll_count = 0;
    }
    if (block->order) cpu_start_sanitizing(block);
}

static void pass_barrier(cpu_warp *warp, uint32_t votes) {
    for (cpu_path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
        if (path->next->variant == CPU_BARRIER_COUNT_TRUE) {
            uint32_t row[GK_WARP_SIZE];
            warp->worker->loops->broadcast(row, votes);
            cpu_set_result(warp, path, row);
        }
        path->next++;
        path->state = CPU_READY;
    }
}

static void open_if_complete(cpu_block *block, cpu_barrier *barrier) {
    uint32_t warp_count = block->warps[0].worker->grid->warp_count;
    bool has_everyone = barrier->waiting == block->live;
    bool complete = barrier->expected ? barrier->arrived >= barrier->expected ||
                                            (has_everyone && barrier->expected <= warp_count)
                                      : has_everyone;
    if (!complete) return;
    if (block->order)
        cpu_order_warps(block, barrier->waiting, barrier->expected == 0 || has_everyone);
    CPU_FOR_EACH (index, barrier->waiting) pass_barrier(&block->warps[index], barrier->votes);
    block->ready |= barrier->waiting;
    *barrier = (cpu_barrier){0};
}

static uint32_t barrier_operand(const cpu_warp *warp, const cpu_path *path, size_t index) {
    return cpu_source(warp, path, index)[cpu_first(path->lanes)];
}

bool cpu_arrive(cpu_warp *warp) {
    cpu_block *block = warp->block;
    const cpu_path *first = warp->paths;
    uint32_t number = barrier_operand(warp, first, 0), threads = barrier_operand(warp, first, 1);
    if (number >= CPU_BARRIER_COUNT || threads % GK_WARP_SIZE != 0)
        return cpu_fault(
            warp, cpu_first(first->lanes), NULL,
            "used barrier %u for %u threads: there are %d barriers, and they count whole warps",
            number, threads, CPU_BARRIER_COUNT);
    cpu_barrier *barrier = &block->barriers[number];
    for (const cpu_path *path = first; path < first + warp->path_count; path++) {
        if (barrier_operand(warp, path, 0) != number)
            return cpu_fault(warp, cpu_first(first->lanes), NULL,
                             "waits at a barrier that can never complete: it is at barrier %u, and "
                             "others of its warp are at barrier %u",
                             number, barrier_operand(warp, path, 0));
        if (path->next->variant == CPU_BARRIER_COUNT_TRUE)
            barrier->votes += (uint32_t)__builtin_popcount(
                warp->worker->loops->where_true(cpu_source(warp, path, 2)) & path->lanes);
    }
    barrier->arrived++;
    barrier->expected = threads / GK_WARP_SIZE;
    if (block->order && threads) cpu_fence(warp);
    if (first->next->variant == CPU_BARRIER_ARRIVE) {
        pass_barrier(warp, 0);
    } else {
        barrier->waiting |= 1U << warp->index;
        block->ready &= ~(1U << warp->index);
    }
    open_if_complete(block, barrier);
    return true;
}

static void retire_warp(cpu_block *block, uint32_t index) {
    block->live &= ~(1U << index);
    block->ready &= ~(1U << index);
    if (block->ready == block->live) return;
    for (size_t i = 0; i < CPU_BARRIER_COUNT; i++)
        if (block->barriers[i].waiting) open_if_complete(block, &block->barriers[i]);
}

static bool report_deadlock(const cpu_block *block) {
    const cpu_warp *warp = &block->warps[cpu_first(block->live)];
    uint32_t number = barrier_operand(warp, warp->paths, 0);
    const cpu_barrier *barrier = &block->barriers[number];
    uint32_t needed =
        barrier->expected ? barrier->expected : (uint32_t)__builtin_popcount(block->live);
    return cpu_fault(
        warp, cpu_first(warp->live), NULL,
        "waits at a barrier that can never complete: barrier %u has %u of the %u warps "
        "that it needs, and no other can arrive",
        number, barrier->arrived, needed);
}

/* grid.sync() is a loop that polls the workspace, so only the counts of arrivals show it is stuck.
 */
static bool check_grid_barrier(const cpu_warp *warp) {
    const cpu_grid *grid = warp->worker->grid;
    if (warp->block->grid_arrivals <= grid->fewest_grid_arrivals) return true;
    return cpu_fault(warp, cpu_first(warp->live), NULL,
                     "waits at a grid barrier that can never complete: another block has ended "
                     "without reaching it");
}

cpu_outcome cpu_run_block(cpu_block *block) {
    if (!block->pending) block->pending = block->ready;
    while (block->pending) {
        cpu_warp *warp = &block->warps[cpu_first(block->pending)];
        block->pending &= block->pending - 1;
        cpu_outcome outcome = cpu_run_warp(warp);
        if (outcome == CPU_FAILED || outcome == CPU_TIRED) return outcome;
        if (outcome == CPU_ENDED) retire_warp(block, warp->index);
        if (outcome == CPU_SPINNING) {
            if (!check_grid_barrier(warp)) return CPU_FAILED;
            block->has_spun = true;
        }
    }
    if (!block->live) return CPU_ENDED;
    return block->ready || report_deadlock(block) ? CPU_PAUSED : CPU_FAILED;
}
