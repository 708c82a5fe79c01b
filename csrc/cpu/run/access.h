/* From a kernel's addresses to memory, checking each. */
#ifndef GK_CPU_ACCESS_H
#define GK_CPU_ACCESS_H

#include "cpu/run/state.h"

typedef enum { CPU_READS, CPU_WRITES, CPU_UPDATES } cpu_action;

/* One lane's access. */
typedef struct {
    uint64_t address;
    size_t bytes; /* a power of two */
    cpu_space space;
    cpu_action action;
    uint32_t lane;
} cpu_access;

/* Finds the area that holds the access, with a span in the access's own terms, or faults. */
bool cpu_locate(cpu_warp *warp, const cpu_access *access, cpu_area *area);

static inline char *cpu_host_address(const cpu_area *area, const cpu_access *access) {
    return area->span.host + (access->address - area->span.start) +
           access->lane * area->span.lane_stride;
}

/* Turns a generic address into a space and an address within it. */
static inline cpu_space cpu_settle_space(cpu_space space, uint64_t *address) {
    if (space != CPU_GENERIC) return space;
    if (*address >= cpu_space_base(CPU_CODE)) return CPU_GLOBAL; /* where it is just as invalid */
    space = (cpu_space)(*address >> CPU_SPACE_SHIFT);
    *address -= cpu_space_base(space);
    return space;
}

/* The object nearest to an address that is not global or constant. `host` is NULL if none is. */
cpu_span cpu_private_span(const cpu_warp *warp, cpu_space space, uint64_t address);

/* Tells the scheduler of an access that may be part of waiting for another thread. */
void cpu_note_poll(cpu_warp *warp, uint64_t address, bool changed_memory);

/* Drops what the worker knows of allocations, if any has been released. */
void cpu_forget_released(cpu_worker *worker);

#endif
