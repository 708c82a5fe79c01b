/* Memory that has died here while queued work may still use it, and that the pool cannot order by
 * itself: another library's, or ours once another library has seen it.
 *
 * It waits for an event on the queue that used it. Exported memory needs an event after all of the
 * device's work, and recording one spoils any graph capture. Memory can die at any time, so it is
 * first listed as unmarked, and gets that event only when memory is needed. */
#include "python/runtime/turn.h"

/* The host runs far ahead of the device, and must not hold all the memory there is meanwhile. */
#define MAX_HELD_BYTES ((size_t)1 << 30)
#define MAX_UNMARKED 256

typedef struct gk_remains {
    gk_block *block;
    PyObject *owner;
    size_t bytes;
    struct gk_remains *next;
} gk_remains;

typedef struct gk_held {
    gk_event finished;
    uint64_t launch; /* the latest on its queue when the last of its remains died */
    gk_remains *remains;
    struct gk_held *next;
} gk_held;

static void drop_remains(DeviceObject *device, gk_remains *remains) {
    while (remains) {
        gk_remains dead = *remains;
        PyMem_RawFree(remains);
        device->held_bytes -= dead.bytes;
        gk_drop_memory(dead.block, dead.owner);
        remains = dead.next;
    }
}

/* A list is taken out before the GIL is given up, so that one thread alone deals with it. */
static gk_remains *take_unmarked(DeviceObject *device) {
    gk_remains *all = device->unmarked;
    device->unmarked = NULL;
    device->unmarked_count = 0;
    return all;
}

static void add_unmarked(DeviceObject *device, gk_remains *remains) {
    while (remains) {
        gk_remains *next = remains->next;
        remains->next = device->unmarked;
        device->unmarked = remains;
        ++device->unmarked_count;
        remains = next;
    }
    device->unmarked_launch = device->launches;
}

static gk_held *take_first(gk_queue *queue) {
    gk_held *held = queue->first_held;
    queue->first_held = held->next;
    return held;
}

static void put_back(gk_queue *queue, gk_held *held) {
    held->next = queue->first_held;
    if (!held->next) queue->last_held = held;
    queue->first_held = held;
}

static void let_go(DeviceObject *device, gk_held *held) {
    GK_RELEASE(device, destroy_event, held->finished);
    drop_remains(device, held->remains);
    PyMem_RawFree(held);
}

typedef enum { AFTER_QUEUE, AFTER_DEVICE } event_place;

/* Needs no GIL. */
static gk_status place_event(const gk_queue *queue, event_place place, gk_event *event) {
    gk_device *device = queue->device->device;
    const gk_device_operations *operations = device->operations;
    GK_TRY(operations->create_event(device, event));
    gk_status status = place == AFTER_DEVICE
                           ? operations->record_device_event(device, *event)
                           : operations->record_event(device, *event, queue->cache.stream);
    if (status != GK_OK) operations->destroy_event(device, *event);
    return status;
}

/* Makes the remains wait for a new event. If there can be none, they become unmarked. */
static void mark(gk_queue *queue, event_place place, gk_remains *remains, uint64_t launch) {
    gk_held *held = PyMem_RawMalloc(sizeof *held);
    gk_event event = NULL;
    gk_status status = held ? GK_WITHOUT_GIL(place_event(queue, place, &event)) : GK_OUT_OF_MEMORY;
    if (status != GK_OK) {
        PyMem_RawFree(held);
        add_unmarked(queue->device, remains);
        return;
    }
    *held = (gk_held){.finished = event, .launch = launch, .remains = remains};
    if (queue->first_held)
        queue->last_held->next = held;
    else
        queue->first_held = held;
    queue->last_held = held;
}

static int mark_unmarked(DeviceObject *device) {
    int capturing = gk_library_is_capturing(device);
    if (capturing < 0) return -1;
    if (!capturing && device->unmarked)
        mark(&device->queue, AFTER_DEVICE, take_unmarked(device), device->unmarked_launch);
    return 0;
}

/* Returns false if work on the queue still needs its oldest. */
static bool release_oldest(gk_queue *queue) {
    gk_held *held = take_first(queue);
    bool done = false;
    gk_status status = GK_OPERATE(queue->device, query_event, held->finished, &done);
    bool finished = status == GK_OK ? done : status == GK_DEVICE_LOST; /* Nothing more runs then. */
    if (finished)
        let_go(queue->device, held);
    else
        put_back(queue, held);
    return finished;
}

void gk_release_finished(DeviceObject *device) {
    gk_release_exports();
    for (gk_cache *cache = device->pool.caches; cache && device->held_bytes; cache = cache->next) {
        gk_queue *queue = (gk_queue *)cache;
        while (queue->first_held && release_oldest(queue)) continue;
    }
}

/* The latest work is not waited for, so that the device stays busy. */
static bool must_wait_for_oldest(const gk_queue *queue) {
    const DeviceObject *device = queue->device;
    uint64_t latest = queue->cache.stream ? queue->latest : device->launches;
    return device->held_bytes > MAX_HELD_BYTES && queue->first_held &&
           queue->first_held->launch < latest;
}

int gk_limit_held(DeviceObject *device, gk_need need) {
    gk_release_exports();
    bool crowded = device->held_bytes > MAX_HELD_BYTES || device->unmarked_count > MAX_UNMARKED;
    if (device->unmarked && (crowded || need == GK_FOR_ALLOCATION) && mark_unmarked(device) < 0)
        return -1;
    gk_release_finished(device);
    for (gk_cache *cache = device->pool.caches; cache && crowded; cache = cache->next) {
        gk_queue *queue = (gk_queue *)cache;
        while (must_wait_for_oldest(queue)) {
            gk_held *held = take_first(queue);
            gk_status status = GK_OPERATE(device, wait_for_event, held->finished);
            if (status != GK_OK) {
                put_back(queue, held);
                return gk_check(device, status);
            }
            let_go(device, held);
        }
    }
    return 0;
}

/* Returns 1 if memory that it let go was all that kept other memory alive. */
static int wait_and_let_go(DeviceObject *device) {
    gk_release_exports();
    gk_remains *unmarked = take_unmarked(device);
    uint64_t launches = device->launches;
    gk_status status = GK_WITHOUT_GIL(device->device->operations->wait_for_device(device->device));
    if (status != GK_OK) {
        add_unmarked(device, unmarked);
        return gk_check(device, status);
    }
    if (launches > device->finished) device->finished = launches;
    gk_forget_current_streams();
    const gk_remains *latest = device->unmarked;
    drop_remains(device, unmarked);
    gk_release_finished(device);
    gk_reclaim_parked(&device->pool);
    return device->unmarked && device->unmarked != latest;
}

int gk_wait_for_device(DeviceObject *device) {
    if (gk_forbid_library_capture(device) < 0) return -1;
    int outcome;
    do outcome = wait_and_let_go(device);
    while (outcome > 0);
    return outcome;
}

/* Takes over the block and the owner, unless it returns NULL for lack of memory. */
static gk_remains *new_remains(DeviceObject *device, gk_block *block, PyObject *owner,
                               size_t bytes) {
    gk_remains *remains = PyMem_RawMalloc(sizeof *remains);
    if (!remains) return NULL;
    /* One more byte, so that the sum tells whether anything is held. */
    *remains = (gk_remains){.block = block, .owner = owner, .bytes = bytes + 1};
    device->held_bytes += remains->bytes;
    return remains;
}

void gk_hold_block(DeviceObject *device, gk_block *block) {
    add_unmarked(device, new_remains(device, block, NULL, block->bytes));
}

/* Returns whether the device has finished. */
static bool wait_quietly(DeviceObject *device) {
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    gk_status status = GK_WITHOUT_GIL(device->device->operations->wait_for_device(device->device));
    if (status == GK_INTERRUPTED) PyErr_WriteUnraisable(NULL);
    PyErr_Restore(type, value, traceback);
    return status == GK_OK || status == GK_DEVICE_LOST;
}

static bool may_be_in_use(const MemoryObject *memory) {
    const DeviceObject *device = memory->device;
    if (!device->device->queues_launches || (!memory->block && !memory->owner)) return false;
    if (memory->exported || memory->has_several_users) return true;
    return memory->user && Py_MAX(memory->user->finished, device->finished) < memory->user->latest;
}

bool gk_hold_memory(const MemoryObject *memory) {
    if (!may_be_in_use(memory)) return false;
    DeviceObject *device = memory->device;
    gk_remains *remains = new_remains(device, memory->block, memory->owner, memory->bytes);
    if (!remains) return !wait_quietly(device);
    if (memory->exported)
        add_unmarked(device, remains);
    else if (memory->has_several_users) /* The default stream follows all of ours. */
        mark(&device->queue, AFTER_QUEUE, remains, device->launches);
    else
        mark(memory->user, AFTER_QUEUE, remains, memory->user->latest);
    return true;
}
