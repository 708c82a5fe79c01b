/* Device memory with an owner. Every view of an array shares one such object. */
#ifndef GK_MEMORY_H
#define GK_MEMORY_H

#include "python/runtime/device.h"

typedef struct MemoryObject {
    PyObject_HEAD
    DeviceObject *device;
    gk_block *block; /* NULL if it is empty or another's */
    PyObject *owner; /* keeps another's memory alive */
    size_t bytes;    /* for another's, as far as is known */
    gk_queue *user;  /* the last queue to use another's memory */
    bool has_several_users;
    bool shared;        /* with another library, in either direction; see turn.h */
    bool exported;      /* so any stream may use it */
    gk_stream producer; /* a stream that __cuda_array_interface__ named, or NULL */
    /* These are for array/loans.c. */
    struct gk_loan *loans;
    bool loan_may_be_read, graph_may_write;
    bool odd_bools;           /* see array/bools.c */
    struct gk_span *revealed; /* see array/addresses.c */
} MemoryObject;

void gk_forget_span(struct gk_span *span);

static inline void gk_mark_shared(MemoryObject *memory) {
    memory->shared = true;
    memory->device->has_shared = true;
}

/* memory.c */

/* Collects garbage and empties the cache before it reports that there is no memory. */
MemoryObject *gk_allocate_memory(gk_queue *queue, size_t bytes);

/* The owner is kept until the memory has died and the work that used it has finished. */
MemoryObject *gk_borrow_memory(DeviceObject *device, PyObject *owner);

/* Gives up a block and a reference, either of which may be NULL. */
void gk_drop_memory(gk_block *block, PyObject *owner);

int gk_trim_memory(DeviceObject *device);

/* Raises the error for an allocation that did not fit even after that. */
void gk_report_shortage(DeviceObject *device, size_t bytes);

/* Even if the collector is disabled. */
void gk_collect_garbage(void);

int gk_visit_block(gk_block *block, gk_queue *queue);

/* Shelves parked blocks, oldest first, up to the first that is still in use. */
void gk_reclaim_parked(gk_pool *pool);

/* graph.c */

int gk_capture_memory(gk_queue *queue, MemoryObject *memory);

/* Call before queueing work that touches the memory. */
static inline int gk_use_memory(MemoryObject *memory, gk_queue *queue) {
    if (queue->graph) return gk_capture_memory(queue, memory);
    gk_block *block = memory->block;
    if (block)
        return gk_block_needs_visit(block, queue->cache.stream) ? gk_visit_block(block, queue) : 0;
    if (memory->user && memory->user != queue) memory->has_several_users = true;
    memory->user = queue;
    return 0;
}

/* held.c */

/* Takes over the block and the owner of dying memory that is `exported` or has a `user`. Returns
 * false if nothing can be using them. Sets no exception. */
bool gk_hold_memory(const MemoryObject *memory);

/* Keeps a dead block that cannot be reused or released now, as during a graph capture. */
void gk_hold_block(DeviceObject *device, gk_block *block);

/* Drops what was held for work that has finished. Sets no exception, but may run any code. */
void gk_release_finished(DeviceObject *device);

typedef enum { GK_FOR_IMPORT, GK_FOR_ALLOCATION } gk_need;

/* The same, but waits for earlier work if too much is held. */
int gk_limit_held(DeviceObject *device, gk_need need);

/* dlpack.c */

/* Drops the exports whose deleters ran on threads that Python does not know. */
void gk_release_exports(void);

#endif
