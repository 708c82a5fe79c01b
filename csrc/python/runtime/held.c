/* Memory that has died here while queued work may still use it, and that the pool cannot order by
 * itself: another library's, or ours once another library has seen it. */
#include "python/runtime/memory.h"

/* The host runs far ahead of the device, and must not hold all the memory there is meanwhile. */
#define MAX_HELD_BYTES ((size_t)1 << 30)

typedef struct gk_held {
    gk_event finished;
    uint64_t launch; /* the latest on its queue when it died */
    gk_block *block;
    PyObject *owner;
    size_t bytes;
    struct gk_held *next;
} gk_held;

static gk_held *take_first(gk_queue *queue) {
    gk_held *held = queue->first_held;
    queue->first_held = held->next;
    queue->device->held_bytes -= held->bytes;
    return held;
}

static void put_back(gk_queue *queue, gk_held *held) {
    if (!(held->next = queue->first_held)) queue->last_held = held;
    queue->first_held = held;
    queue->device->held_bytes += held->bytes;
}

static void let_go(gk_device *device, gk_held *held) {
    device->operations->destroy_event(device, held->finished);
    gk_drop_memory(held->block, held->owner);
    PyMem_RawFree(held);
}

void gk_release_finished(DeviceObject *owner) {
    gk_release_exports();
    gk_device *device = owner->device;
    for (gk_cache *cache = owner->pool.caches; cache && owner->held_bytes; cache = cache->next)
        for (gk_queue *queue = (gk_queue *)cache; queue->first_held;) {
            bool done; /* A device that fails runs nothing more. */
            if (!device->operations->query_event(device, queue->first_held->finished, &done) &&
                !done)
                break;
            let_go(device, take_first(queue));
        }
}

int gk_limit_held(DeviceObject *owner) {
    gk_release_finished(owner);
    gk_device *device = owner->device;
    for (gk_cache *cache = owner->pool.caches; cache; cache = cache->next) {
        gk_queue *queue = (gk_queue *)cache;
        if (owner->held_bytes <= MAX_HELD_BYTES) break;
        /* The latest work is not waited for, so that the device stays busy. */
        while (owner->held_bytes > MAX_HELD_BYTES && queue->first_held &&
               queue->first_held->launch < (cache->stream ? queue->latest : owner->launches)) {
            gk_held *held = take_first(queue);
            gk_status status =
                GK_WITHOUT_GIL(device->operations->wait_for_event(device, held->finished));
            if (status != GK_OK) {
                put_back(queue, held);
                return gk_check(owner, status);
            }
            let_go(device, held);
        }
    }
    return 0;
}

static gk_status mark_end(const MemoryObject *memory, gk_event *event) {
    gk_device *device = memory->device->device;
    const gk_device_operations *operations = device->operations;
    GK_TRY(operations->create_event(device, event));
    gk_status status = memory->shared
                           ? GK_WITHOUT_GIL(operations->record_device_event(device, *event))
                           : operations->record_event(device, *event, memory->user->cache.stream);
    if (status != GK_OK) operations->destroy_event(device, *event);
    return status;
}

/* Returns false if Ctrl-C ended the wait. */
static bool wait_quietly(gk_device *device) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    gk_status status = GK_WITHOUT_GIL(device->operations->wait_for_device(device));
    if (status == GK_INTERRUPTED) PyErr_WriteUnraisable(NULL);
    PyErr_Restore(type, value, traceback);
    return status != GK_INTERRUPTED;
}

bool gk_hold_memory(const MemoryObject *memory) {
    DeviceObject *owner = memory->device;
    gk_queue *queue = memory->shared ? &owner->queue : memory->user;
    if (!owner->device->queues_launches || (!memory->block && !memory->owner)) return false;
    if (!memory->shared && Py_MAX(queue->finished, owner->finished) >= queue->latest) return false;
    gk_held *held = PyMem_RawCalloc(1, sizeof *held);
    gk_status status = held ? mark_end(memory, &held->finished) : GK_OUT_OF_MEMORY;
    if (status != GK_OK) {
        PyMem_RawFree(held);
        if (memory->block) memory->block->reusable = false; /* Releasing it waits. */
        /* To leak it is safe. After any other failure, the device runs nothing more. */
        return status == GK_OUT_OF_MEMORY && !wait_quietly(owner->device);
    }
    held->launch = memory->shared ? owner->launches : queue->latest;
    held->block = memory->block;
    held->owner = memory->owner;
    held->bytes = memory->bytes + 1; /* so that the sum tells whether anything is held */
    owner->held_bytes += held->bytes;
    *(queue->first_held ? &queue->last_held->next : &queue->first_held) = held;
    queue->last_held = held;
    return true;
}
