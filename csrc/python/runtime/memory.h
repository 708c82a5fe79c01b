/* Device memory with an owner. Every view of an array shares one such object. */
#ifndef GK_MEMORY_H
#define GK_MEMORY_H

#include "python/runtime/device.h"

/* A stream that __cuda_array_interface__ named, which must follow our work on its memory. */
typedef struct gk_producer {
    gk_stream stream;
    size_t memories; /* that are alive */
    gk_queue *user;  /* the last queue to use one */
    bool shared;     /* there have been several such queues */
    struct gk_producer *next;
} gk_producer;

typedef struct MemoryObject {
    PyObject_HEAD
    DeviceObject *device;
    gk_block *block; /* NULL if it is empty or another's */
    PyObject *owner; /* keeps another's memory alive */
    size_t bytes;    /* for another's, as far as is known */
    gk_queue *user;  /* the last queue to use another's memory */
    bool shared;     /* any stream may use it: it was exported, or has had several such users */
    gk_producer *producer;
} MemoryObject;

/* memory.c */

/* Collects garbage and empties the cache before it reports that there is no memory. */
MemoryObject *gk_allocate_memory(gk_queue *queue, size_t bytes);

/* The owner is kept until the memory has died and the work that used it has finished. */
MemoryObject *gk_borrow_memory(DeviceObject *device, PyObject *owner);

/* Gives up a block and a reference, either of which may be NULL. */
void gk_drop_memory(gk_block *block, PyObject *owner);

int gk_trim_memory(DeviceObject *device);
int gk_set_producer(MemoryObject *memory, gk_stream stream);

/* graph.c */

int gk_capture_memory(gk_queue *queue, MemoryObject *memory);

/* Call before queueing work that touches the memory. */
static inline int gk_use_memory(MemoryObject *memory, gk_queue *queue) {
    if (queue->graph) return gk_capture_memory(queue, memory);
    if (memory->producer) {
        memory->producer->shared |= memory->producer->user && memory->producer->user != queue;
        memory->producer->user = queue;
    }
    if (memory->block)
        return gk_check(queue->device, gk_block_use(memory->block, queue->cache.stream));
    memory->shared |= memory->user && memory->user != queue;
    memory->user = queue;
    return 0;
}

/* held.c */

/* Takes over the block and the owner of dying memory that is `shared` or has a `user`. Returns
 * false if nothing can be using them. Sets no exception. */
bool gk_hold_memory(const MemoryObject *memory);

/* Drops what was held for work that has finished. Sets no exception, but may run any code. */
void gk_release_finished(DeviceObject *device);

/* The same, but waits for earlier work if too much is held. */
int gk_limit_held(DeviceObject *device);

/* dlpack.c */

/* Drops the exports whose deleters ran on threads that Python does not know. */
void gk_release_exports(void);

#endif
