#include "python/runtime/memory.h"

static DeviceObject *device_of(const gk_block *block) { return ((gk_queue *)block->home)->device; }

static void release(gk_block *block) {
    if (GK_WITHOUT_GIL(gk_block_release(block)) != GK_OK) gk_hold_block(device_of(block), block);
}

int gk_trim_memory(DeviceObject *device) {
    /* Releasing would wait too, but without heeding Ctrl-C. */
    if (gk_wait_for_device(device) < 0) return -1;
    /* What that let go may have been the last holder of memory that we exported. */
    if (device->unmarked && gk_wait_for_device(device) < 0) return -1;
    for (gk_block *block = gk_pool_drain(&device->pool), *next; block; block = next) {
        next = block->next;
        release(block);
    }
    return 0;
}

void gk_collect_garbage(void) {
    int was_enabled = PyGC_Enable();
    PyGC_Collect();
    if (!was_enabled) PyGC_Disable();
}

int gk_visit_block(gk_block *block, gk_queue *queue) {
    gk_visit *visit = NULL;
    gk_status status = GK_WITHOUT_GIL(gk_block_start_visit(block, queue->cache.stream, &visit));
    if (status == GK_OK) gk_block_add_visit(block, visit);
    return gk_check(queue->device, status);
}

void gk_reclaim_parked(gk_pool *pool) {
    for (gk_block *block; (block = gk_pool_unpark(pool));) {
        Py_BEGIN_ALLOW_THREADS
        gk_block_forget_finished_visits(block);
        Py_END_ALLOW_THREADS
        if (block->visits) {
            gk_pool_repark(block);
            return;
        }
        gk_pool_keep(block);
    }
}

static void describe_size(size_t bytes, char text[32]) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = 0;
    while (bytes >> 10 * (unit + 1) >= 1024) ++unit;
    snprintf(text, 32, "%.1f %s", (double)bytes / (double)(1024ull << 10 * unit), units[unit]);
}

void gk_report_shortage(DeviceObject *owner, size_t bytes) {
    size_t free_bytes, total;
    if (gk_check(owner, GK_OPERATE(owner, memory_info, &free_bytes, &total))) return;
    char texts[3][32];
    describe_size(bytes, texts[0]);
    describe_size(free_bytes, texts[1]);
    describe_size(total, texts[2]);
    PyErr_Format(gk.exceptions.OutOfMemoryError,
                 "could not allocate %zu bytes (%s) on %U: %s of %s are free, even after "
                 "collecting garbage and emptying the cache. Delete arrays or use smaller ones.",
                 bytes, texts[0], owner->label, texts[1], texts[2]);
}

static gk_block *allocate_block(gk_queue *queue, size_t bytes) {
    gk_block *block = gk_pool_take(&queue->cache, bytes);
    if (block) return block;
    gk_reclaim_parked(&queue->device->pool);
    if ((block = gk_pool_take(&queue->cache, bytes))) return block;
    if (gk_limit_held(queue->device, GK_FOR_ALLOCATION) < 0) return NULL;
    gk_reclaim_parked(&queue->device->pool);
    if ((block = gk_pool_take(&queue->cache, bytes))) return block;
    gk_status status = GK_WITHOUT_GIL(gk_pool_allocate(&queue->cache, bytes, false, &block));
    if (status == GK_OUT_OF_MEMORY) {
        gk_collect_garbage();
        if (gk_trim_memory(queue->device) < 0) return NULL;
        status = GK_WITHOUT_GIL(gk_pool_allocate(&queue->cache, bytes, false, &block));
    }
    if (status == GK_OUT_OF_MEMORY) /* The rounding may be all that does not fit. */
        status = GK_WITHOUT_GIL(gk_pool_allocate(&queue->cache, bytes, true, &block));
    if (status == GK_OK) return block;
    if (status == GK_OUT_OF_MEMORY)
        gk_report_shortage(queue->device, bytes);
    else
        gk_raise(queue->device, status);
    return NULL;
}

MemoryObject *gk_borrow_memory(DeviceObject *device, PyObject *owner) {
    /* A loop that lends an array to and fro makes a chain of owners. Python frees nested tuples
     * without overflowing the stack, so each owner goes in one. */
    if (owner && !(owner = PyTuple_Pack(1, owner))) return NULL;
    MemoryObject *self = PyObject_New(MemoryObject, gk.classes.memory);
    if (self)
        *self = (MemoryObject){.ob_base = self->ob_base, .device = device, .owner = owner};
    else
        Py_XDECREF(owner);
    return self;
}

MemoryObject *gk_allocate_memory(gk_queue *queue, size_t bytes) {
    MemoryObject *self = gk_borrow_memory(queue->device, NULL);
    if (self && bytes && !(self->block = allocate_block(queue, bytes))) Py_CLEAR(self);
    if (self) self->bytes = bytes;
    return self;
}

static void drop_block(gk_block *block) {
    if (!block->reusable)
        release(block);
    else if (block->visits && GK_WITHOUT_GIL(gk_block_end_visits(block)) != GK_OK)
        gk_hold_block(device_of(block), block);
    else
        gk_pool_keep(block);
}

void gk_drop_memory(gk_block *block, PyObject *owner) {
    if (block) drop_block(block);
    Py_XDECREF(owner);
}

static void memory_dealloc(MemoryObject *self) {
    if (self->revealed) gk_forget_span(self->revealed);
    bool held = (self->exported || self->user) && gk_hold_memory(self);
    if (!held) gk_drop_memory(self->block, self->owner);
    gk_free_object(self);
}

static PyType_Slot memory_slots[] = {{Py_tp_dealloc, memory_dealloc}, {0}};

PyType_Spec gk_memory_spec = {"gpukern._core.Memory", sizeof(MemoryObject), 0, GK_INTERNAL_CLASS,
                              memory_slots};
