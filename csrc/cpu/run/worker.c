/* One host thread's share of a launch. It takes blocks in order, and normally holds one at a time,
 * so memory does not grow with the grid. It takes on more only while those it has are spinning,
 * since they may be waiting for a block that has not started. */
#include <sched.h>

#include "cpu/run/fault.h"

/* Rounds of spinning before another block is taken on, and between offers of the core to others. */
#define PATIENCE 256
#define ROUNDS_PER_YIELD 16
/* A block can count on no more company than a large GPU would give it. */
#define MAX_RESIDENT_WARPS 8448
#define MAX_CLAIM ((uint64_t)16)

typedef struct {
    cpu_worker worker;
    cpu_block *resident, **end, *spare;
    uint64_t resident_count;
    uint64_t claimed, claimed_end; /* the numbers of blocks that are its own to start */
} schedule;

void *cpu_worker_take(cpu_worker *worker, size_t bytes) {
    char *memory = cpu_arena_take(&worker->arena, bytes + CPU_ROW_ALIGNMENT, 1);
    if (memory) return memory + (0 - (uintptr_t)memory) % CPU_ROW_ALIGNMENT;
    cpu_abort(worker->grid, GK_OUT_OF_MEMORY, "ran out of host memory for its threads");
    return NULL;
}

/* Workers that claim tiny blocks one at a time spend their time on the counter. */
static void claim_blocks(schedule *own) {
    cpu_grid *grid = own->worker.grid;
    uint64_t left = grid->block_count - own->claimed_end; /* or fewer */
    uint64_t count = left / MAX_CLAIM > MAX_CLAIM * grid->worker_limit ? MAX_CLAIM : 1;
    own->claimed = atomic_fetch_add(&grid->next_block, count);
    own->claimed_end = own->claimed + count;
}

/* False if there is no block left to take. */
static bool take_block(schedule *own) {
    cpu_grid *grid = own->worker.grid;
    if (own->claimed == own->claimed_end) claim_blocks(own);
    if (own->claimed >= grid->block_limit) return false;
    if (!own->spare && !(own->spare = cpu_make_block(&own->worker))) return false;

    cpu_block *block = own->spare;
    own->spare = block->next;
    cpu_start_block(block, own->claimed++);
    block->next = NULL;
    *own->end = block;
    own->end = &block->next;
    own->resident_count++;
    return true;
}

static void note_end(cpu_grid *grid, const cpu_block *block) {
    uint64_t fewest = grid->fewest_grid_arrivals;
    while (
        block->grid_arrivals < fewest &&
        !atomic_compare_exchange_weak(&grid->fewest_grid_arrivals, &fewest, block->grid_arrivals))
        continue;
}

/* Returns CPU_ENDED if any block ended, and CPU_SPINNING once all of them have spun. They need not
 * do so in the same round. */
static cpu_outcome run_round(schedule *own, void (*between)(void *), void *context) {
    cpu_grid *grid = own->worker.grid;
    bool any_ended = false, all_spun = true;
    for (own->end = &own->resident; *own->end;) {
        cpu_block *block = *own->end;
        cpu_forget_released(&own->worker);
        cpu_outcome outcome = block->number < grid->block_limit ? cpu_run_block(block) : CPU_FAILED;
        if (between) between(context);
        all_spun &= block->has_spun;
        if (outcome == CPU_ENDED) note_end(grid, block);
        if (outcome == CPU_ENDED || outcome == CPU_FAILED) {
            *own->end = block->next;
            block->next = own->spare;
            own->spare = block;
            own->resident_count--;
            any_ended = true;
        } else {
            own->end = &block->next;
        }
    }
    if (any_ended) return CPU_ENDED;
    if (!all_spun) return CPU_PAUSED;
    for (cpu_block *block = own->resident; block; block = block->next) block->has_spun = false;
    return CPU_SPINNING;
}

static void run_blocks(schedule *own, void (*between)(void *), void *context) {
    const cpu_grid *grid = own->worker.grid;
    uint64_t most = MAX_RESIDENT_WARPS / grid->warp_count / grid->worker_limit + 1, fair_share = 0;
    if (grid->launch->configuration.cooperative) {
        most = grid->block_count;
        fair_share = (grid->block_count + grid->worker_limit - 1) / grid->worker_limit;
    }
    for (uint64_t spins = 0; own->resident || take_block(own);) {
        cpu_outcome outcome = run_round(own, between, context);
        if (outcome == CPU_ENDED) spins = 0;
        if (outcome != CPU_SPINNING) continue;
        spins++;
        bool wants_more = own->resident_count < fair_share ||
                          (spins % PATIENCE == 0 && own->resident_count < most);
        if (wants_more && take_block(own)) continue;
        /* After a failure, what they wait for may never come. */
        if (spins % PATIENCE == 0 && grid->block_limit < grid->block_count) return;
        if (spins % ROUNDS_PER_YIELD == 0 && grid->worker_limit > 1) sched_yield();
    }
}

void cpu_work(cpu_grid *grid, uint32_t index, void (*between)(void *), void *context) {
    const cpu_module *module = grid->kernel->module;
    schedule own = {
        .worker = {
            .grid = grid, .loops = grid->loops, .constants = module->constants, .index = index}};
    own.end = &own.resident;
    own.worker.spare_frames = cpu_worker_take(&own.worker, module->function_count * sizeof(void *));
    if (!own.worker.spare_frames) return;
    cpu_begin_reading(&own.worker.reader);
    run_blocks(&own, between, context);
    cpu_end_reading(&own.worker.reader);
    cpu_arena_clear(&own.worker.arena);
}
