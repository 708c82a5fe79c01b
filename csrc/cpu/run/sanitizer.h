/* Finds races and reads of unwritten memory, in shared and global memory. A sanitized launch has
 * one worker, so nothing here locks. */
#ifndef GK_CPU_SANITIZER_H
#define GK_CPU_SANITIZER_H

#include "cpu/run/access.h"

typedef struct cpu_sanitizer cpu_sanitizer;

/* Times count synchronising events, across the whole launch. */
typedef uint64_t cpu_time;

struct cpu_warp_order {
    cpu_time met[GK_WARP_SIZE][GK_WARP_SIZE]; /* a lane follows what another did before this */
    cpu_time acquired[GK_WARP_SIZE];          /* a lane follows what was published before this */
};

struct cpu_block_order {
    cpu_time barrier;  /* every thread follows what any did before this */
    cpu_time acquired; /* as for a lane, but for them all */
    size_t shared_bytes;
    bool written[]; /* for each byte of shared memory */
};

static inline bool cpu_is_sanitized(const cpu_warp *warp, const cpu_area *area) {
    return warp->order && (area->space == CPU_GLOBAL || area->space == CPU_SHARED);
}

/* races.c */
cpu_sanitizer *cpu_make_sanitizer(void); /* NULL if out of memory */
void cpu_free_sanitizer(cpu_sanitizer *sanitizer);
bool cpu_prepare_sanitizing(cpu_block *block, size_t shared_bytes);
void cpu_start_sanitizing(cpu_block *block);
/* After an access by the first path's instruction. */
bool cpu_check_order(cpu_warp *warp, const cpu_access *access, const cpu_area *area, bool changed);
/* For memory that malloc hands out again. */
void cpu_forget_accesses(cpu_sanitizer *sanitizer, gk_address address, size_t bytes);
/* The events that order accesses. A fence is also a real one, and needs no sanitizer. */
void cpu_fence(cpu_warp *warp);
void cpu_order_lanes(cpu_warp *warp, const uint32_t *members, cpu_lane_mask lanes);
void cpu_order_warps(cpu_block *block, uint32_t warps, bool is_whole_block);

/* unwritten.c: before the first path's instruction reads one element. */
bool cpu_check_written(const cpu_warp *warp, const cpu_access *access, const cpu_area *area,
                       uint32_t element);
void cpu_note_written(const cpu_warp *warp, const cpu_access *access, const cpu_area *area);

#endif
