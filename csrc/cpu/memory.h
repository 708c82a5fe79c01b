/* The device's allocations. Each lies between two gaps, so that an overrun lands in nothing, and
 * keeps its addresses for a while after its release, so that a late access does too. */
#ifndef GK_CPU_MEMORY_H
#define GK_CPU_MEMORY_H

#include <pthread.h>
#include <stdatomic.h>

#include "core/device.h"

typedef enum {
    CPU_FOR_HOST,
    CPU_FOR_VARIABLE,    /* starts as zeros */
    CPU_FOR_MAPPING,     /* starts as zeros */
    CPU_FOR_KERNEL,      /* by its malloc */
    CPU_FOR_REGISTERING, /* the host's own memory, which has no gaps */
} cpu_purpose;

typedef struct {
    size_t bytes, alignment;
    cpu_purpose purpose;
    const char *name; /* may be NULL */
} cpu_request;

typedef struct cpu_allocation {
    uintptr_t base; /* of the footprint, which includes the gaps */
    size_t footprint;
    gk_address address;
    size_t bytes;
    size_t row_bytes, gap_bytes; /* with a gap, it is guarded: gap, row, gap, ..., row, gap */
    cpu_purpose purpose;
    bool is_mapping;    /* of its own, rather than a part of the C heap */
    unsigned char junk; /* what its bytes hold until they are written */
    atomic_bool all_written;
    _Atomic(atomic_uchar *) written; /* until then, a bit for each byte; NULL if none is set */
    _Atomic uint64_t released;       /* 0, or the count of releases with this one */
    struct cpu_allocation *next_released;
    size_t quarantine_cost;
    char name[];
} cpu_allocation;

/* An allocation's record and memory outlive its release for as long as a reader might know it. */
typedef struct cpu_reader {
    _Atomic uint64_t releases_seen;
    pthread_t thread;
    struct cpu_reader *next;
} cpu_reader;

static inline bool cpu_allocation_holds(const cpu_allocation *allocation, gk_address address,
                                        size_t bytes) {
    return bytes <= allocation->bytes && address - allocation->address <= allocation->bytes - bytes;
}

/* The start of the row nearest to an address, in or around a guarded allocation. */
static inline gk_address cpu_nearest_row(const cpu_allocation *allocation, gk_address address) {
    size_t gap = allocation->gap_bytes, pitch = allocation->row_bytes + gap;
    gk_address first = allocation->address + gap;
    gk_address last = allocation->address + allocation->bytes - pitch;
    if (address <= first) return first;
    if (address >= last) return last;
    return first + (address - first + gap / 2) / pitch * pitch;
}

/* Before anything else here. */
void cpu_memory_start(void);
void cpu_memory_info(size_t *free_bytes, size_t *total_bytes);
gk_status cpu_allocate(const cpu_request *request, gk_address *address);
/* False unless a live allocation for that purpose starts there. */
bool cpu_release(gk_address address, cpu_purpose purpose);

gk_status cpu_register(gk_address address, size_t bytes);
/* Returns once no other thread can access that memory. */
void cpu_unregister(gk_address address);

void cpu_begin_reading(cpu_reader *reader);
void cpu_end_reading(cpu_reader *reader);
/* If it returns true, the reader must forget every allocation that it has found. */
bool cpu_anything_released(cpu_reader *reader);
/* The allocation, live or released, whose footprint holds the address, or NULL. For readers. */
cpu_allocation *cpu_find_allocation(gk_address address);

/* The range lies within the allocation. */
void cpu_mark_written(cpu_allocation *allocation, gk_address address, size_t bytes);
bool cpu_is_written(const cpu_allocation *allocation, gk_address address);

#endif
