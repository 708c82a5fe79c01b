/* The loops over a warp's 32 lanes, compiled once for each instruction set. */
#ifndef GK_CPU_LANES_H
#define GK_CPU_LANES_H

#include "core/device.h"
#include "cpu/opcodes.h"

typedef uint32_t cpu_lane_mask;
#define CPU_ALL_LANES UINT32_MAX

#define CPU_NARROW_ROW_BYTES ((size_t)4 * GK_WARP_SIZE)
#define CPU_WIDE_ROW_BYTES ((size_t)8 * GK_WARP_SIZE)
#define CPU_ROW_ALIGNMENT 64

/* Runs the next statement with `index` at each set bit of a 32-bit mask, lowest first. */
#define CPU_FOR_EACH(index, mask)                                                                  \
    for (uint32_t index##_left = (mask), (index);                                                  \
         index##_left && ((index) = (uint32_t)__builtin_ctz(index##_left), true);                  \
         index##_left &= index##_left - 1)

static inline uint32_t cpu_first(uint32_t mask) { return (uint32_t)__builtin_ctz(mask); }

/* A range of addresses that a kernel may access, and the memory behind it. */
typedef struct {
    uint64_t start, bytes;
    char *host;
    size_t lane_stride; /* not 0 where each thread has its own copy */
} cpu_span;

static inline bool cpu_span_holds(const cpu_span *span, uint64_t address, size_t bytes) {
    return bytes <= span->bytes && address - span->start <= span->bytes - bytes;
}

/* May write lanes that are not in `lanes`. The result may be one of the sources. */
typedef void (*cpu_compute)(void *result, const void *a, const void *b, const void *c,
                            cpu_lane_mask lanes);

/* Moves each lane's elements between `rows` and its address plus `offset`. Stops at the first lane
 * that is misaligned or outside the span, which holds at least one access. Returns the lanes
 * not done. */
typedef cpu_lane_mask (*cpu_transfer)(const cpu_span *span, const void *addresses, uint64_t offset,
                                      void *const rows[], cpu_lane_mask lanes);

typedef struct {
    const char *name;
    cpu_compute compute[CPU_COMPUTATION_COUNT];
    /* By the base-2 logarithms of the element's size and of the number of elements. */
    cpu_transfer load[4][3], store[4][3];
    cpu_lane_mask (*where_true)(const void *predicate);
    /* Copies some lanes of a narrow (0) or wide (1) row. */
    void (*blend[2])(void *to, const void *from, cpu_lane_mask lanes);
    void (*broadcast)(void *to, uint32_t value);
    /* Each lane of `to` gets the word of `from` that its lane of `sources` names. */
    void (*shuffle)(void *restrict to, const void *from, const void *sources);
} cpu_lane_loops;

extern const cpu_lane_loops cpu_portable_loops;
#ifdef __x86_64__
extern const cpu_lane_loops cpu_avx2_loops;
#endif

/* The best that this processor runs. GPUKERN_CPU_PORTABLE=1 asks for the portable ones. */
const cpu_lane_loops *cpu_best_loops(void);

#endif
