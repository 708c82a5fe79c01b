/* The state of a running launch. A grid has workers (host threads), a worker has blocks, a block
 * has warps, and a warp has paths: the groups of its lanes that are at one place in the code.
 *
 * A function here that returns bool returns false once it has recorded a failure. */
#ifndef GK_CPU_STATE_H
#define GK_CPU_STATE_H

#include <pthread.h>

#include "cpu/memory.h"
#include "cpu/module.h"

#define CPU_MAX_CALL_DEPTH 1024
#define CPU_KNOWN_AREAS 16
#define CPU_REMEMBERED_POLLS 4

/* One call, made by some lanes together. */
typedef struct cpu_frame {
    struct cpu_frame *parent; /* or the next spare frame */
    const cpu_function *function;
    const cpu_instruction *call; /* in the parent */
    cpu_lane_mask lanes;         /* that have not yet left it */
    uint32_t depth;
    size_t first_window; /* of its local objects */
    size_t stack_bytes;  /* per thread, with its parents' */
    char *registers, *local;
} cpu_frame;

typedef enum {
    CPU_READY,
    CPU_YIELDED, /* ready, once the other paths have had their turn */
    CPU_AT_COLLECTIVE,
    CPU_AT_BARRIER,
} cpu_path_state;

typedef struct {
    const cpu_instruction *next; /* or the one that it is executing or waiting at */
    cpu_frame *frame;
    cpu_lane_mask lanes;
    cpu_path_state state;
} cpu_path;

typedef struct {
    struct cpu_worker *worker;
    struct cpu_block *block;
    uint32_t index;
    cpu_lane_mask live;
    int64_t fuel;                         /* about how many instructions are left of its turn */
    uint64_t polls[CPU_REMEMBERED_POLLS]; /* the last addresses, since it changed anything */
    uint32_t poll_count;
    bool polled, spinning;        /* in this turn: polled at all, and twice at one address */
    bool watching;                /* in this turn: polled what another block could change... */
    uint64_t watched;             /* ...first at this address */
    struct cpu_warp_order *order; /* when sanitizing */
    uint32_t path_count;          /* 0 until it starts */
    cpu_path paths[GK_WARP_SIZE]; /* the first is the one running */
} cpu_warp;

typedef struct {
    uint32_t waiting;  /* a mask of warps */
    uint32_t arrived;  /* a count of warps */
    uint32_t expected; /* a count of warps, or 0 for all */
    uint32_t votes;
} cpu_barrier;

typedef struct cpu_block {
    struct cpu_block *next; /* of its worker's resident or spare blocks */
    uint64_t number;        /* in the order of x, then y, then z */
    uint32_t uniforms[CPU_UNIFORM_COUNT];
    uint32_t live, ready, pending; /* masks of warps; the last have yet to run in this round */
    bool has_spun;                 /* some warp has, since its worker last counted that */
    uint64_t grid_arrivals;
    cpu_barrier barriers[CPU_BARRIER_COUNT];
    char *shared;
    struct cpu_block_order *order; /* when sanitizing */
    cpu_warp warps[];
} cpu_block;

/* Where an address leads. */
typedef struct {
    cpu_span span;
    cpu_space space;
    bool is_guarded;            /* its allocation has gaps between rows */
    cpu_allocation *allocation; /* NULL outside the device's own global memory */
} cpu_area;

typedef union {
    _Alignas(CPU_ROW_ALIGNMENT) uint32_t narrow[GK_WARP_SIZE];
    uint64_t wide[GK_WARP_SIZE];
} cpu_row_buffer;

typedef struct cpu_worker {
    cpu_row_buffer scratch; /* for a result, before some of its lanes are kept */
    struct cpu_grid *grid;
    const cpu_lane_loops *loops;
    const char *constants;
    uint32_t index;
    cpu_arena arena;
    cpu_frame **spare_frames; /* by function */
    cpu_reader reader;
    cpu_area known[CPU_KNOWN_AREAS]; /* of global memory */
    size_t known_count, next_forgotten;
    uint8_t hints[256]; /* by instruction: which of `known` it used last */
} cpu_worker;

typedef struct cpu_grid {
    const gk_launch *launch;
    const cpu_kernel *kernel;
    const cpu_lane_loops *loops;
    uint32_t thread_count, warp_count, worker_limit; /* the first two per block */
    uint64_t block_count;
    char *parameters;
    uint32_t (*thread_indices)[3][GK_WARP_SIZE]; /* by warp, axis and lane */
    gk_address workspace;
    struct cpu_sanitizer *sanitizer;

    /* Blocks from this number on are abandoned. The lower ones go on after a fault, in case they
     * have one too, so that the one reported does not depend on timing. */
    _Atomic uint64_t block_limit;
    _Atomic uint64_t fewest_grid_arrivals; /* among the blocks that have ended */
    atomic_bool printed;

    pthread_mutex_t lock; /* for the rest, and for the launch's fault */
    gk_status status;
    char message[1024];

    _Atomic uint64_t next_block; /* far from what is only read, as every worker writes it */
} cpu_grid;

/* The x, y and z of a block's or a thread's number. */
static inline void cpu_unravel(uint64_t number, const uint32_t extents[3], uint32_t indices[3]) {
    uint64_t rows = number / extents[0], planes = rows / extents[1];
    indices[0] = (uint32_t)(number - rows * extents[0]);
    indices[1] = (uint32_t)(rows - planes * extents[1]);
    indices[2] = (uint32_t)planes;
}

static inline void *cpu_row(const cpu_warp *warp, const cpu_path *path, cpu_operand operand) {
    return cpu_is_register(operand) ? path->frame->registers + (operand - 1)
                                    : (char *)warp->worker->constants + operand;
}

/* A row of words that the path's instruction reads. */
static inline const uint32_t *cpu_source(const cpu_warp *warp, const cpu_path *path, size_t index) {
    return cpu_row(warp, path, path->next->sources[index]);
}

/* Sets the result of the path's instruction, in the path's lanes. */
static inline void cpu_set_result(const cpu_warp *warp, const cpu_path *path, const void *row) {
    warp->worker->loops->blend[(path->next->flags & CPU_WIDE) != 0](
        cpu_row(warp, path, path->next->results[0]), row, path->lanes);
}

typedef enum {
    CPU_ENDED,
    CPU_FAILED,
    CPU_PAUSED,   /* at a barrier, or at the end of a round */
    CPU_TIRED,    /* used up its turn */
    CPU_SPINNING, /* seems to wait for another thread */
} cpu_outcome;

/* block.c */
cpu_block *cpu_make_block(cpu_worker *worker); /* NULL after a failure */
void cpu_start_block(cpu_block *block, uint64_t number);
/* Gives each ready warp at most one turn. */
cpu_outcome cpu_run_block(cpu_block *block);
/* All of the warp's paths are at a barrier. */
bool cpu_arrive(cpu_warp *warp);

/* warp.c */
cpu_outcome cpu_run_warp(cpu_warp *warp);
/* Moves some but not all of a path's lanes to a copy of it, and returns that. */
cpu_path *cpu_split_path(cpu_warp *warp, cpu_path *path, cpu_lane_mask lanes);

/* interpreter.c: runs the first path until it reaches `stop` or another may need to run. */
bool cpu_interpret(cpu_warp *warp, uintptr_t stop);

/* The following carry out the first path's instruction. */
/* access.c */
bool cpu_load_or_store(cpu_warp *warp);
/* atomics.c */
bool cpu_do_atomic(cpu_warp *warp);
/* collectives.c: false if the path must wait for other lanes, which is no failure. */
bool cpu_try_collective(cpu_warp *warp);
/* calls.c: these three move or remove the path. */
bool cpu_call_function(cpu_warp *warp);
void cpu_return(cpu_warp *warp);
void cpu_exit(cpu_warp *warp);
/* built_ins.c */
bool cpu_call_built_in(cpu_warp *warp, cpu_built_in which, const cpu_signature *slots);

/* collectives.c: completes those that waiting paths can do together. False if there are none. */
bool cpu_meet_at_collectives(cpu_warp *warp);
/* atomics.c: what an atomic leaves in memory. */
uint64_t cpu_combine(cpu_atomic operation, cpu_type type, uint64_t old, uint64_t b, uint64_t c);
/* calls.c: NULL after a failure. */
cpu_frame *cpu_enter_frame(cpu_warp *warp, const cpu_function *function, cpu_lane_mask lanes);
/* worker.c: runs blocks until none is left. Calls `between`, if given, after each round. */
void cpu_work(cpu_grid *grid, uint32_t index, void (*between)(void *), void *context);
/* worker.c: zeroed, aligned for rows, and kept until the launch ends. NULL after a failure. */
void *cpu_worker_take(cpu_worker *worker, size_t bytes);

#endif
