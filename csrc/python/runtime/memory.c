#include "python/runtime/memory.h"

static void release(gk_block *blocks) {
    Py_BEGIN_ALLOW_THREADS
    gk_pool_release(blocks);
    Py_END_ALLOW_THREADS
}

int gk_trim_memory(DeviceObject *device) {
    /* Releasing would wait too, but without heeding Ctrl-C. */
    if (gk_wait_for_device(device) < 0) return -1;
    release(gk_pool_drain(&device->pool));
    return 0;
}

static void describe_size(size_t bytes, char text[32]) {
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    int unit = 0;
    while (bytes >> 10 * (unit + 1) >= 1024) ++unit;
    snprintf(text, 32, "%.1f %s", (double)bytes / (double)(1024ull << 10 * unit), units[unit]);
}

static void report_shortage(DeviceObject *owner, size_t bytes) {
    size_t free_bytes, total;
    if (gk_check(owner, owner->device->operations->memory_info(owner->device, &free_bytes, &total)))
        return;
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
    if (gk_limit_held(queue->device) < 0) return NULL;
    if ((block = gk_pool_take(&queue->cache, bytes))) return block;
    gk_status status = GK_WITHOUT_GIL(gk_pool_allocate(&queue->cache, bytes, false, &block));
    if (status == GK_OUT_OF_MEMORY) {
        int was_enabled = PyGC_Enable(); /* A disabled collector would do nothing. */
        PyGC_Collect();
        if (!was_enabled) PyGC_Disable();
        if (gk_trim_memory(queue->device) < 0) return NULL;
        status = GK_WITHOUT_GIL(gk_pool_allocate(&queue->cache, bytes, false, &block));
    }
    if (status == GK_OUT_OF_MEMORY) /* The rounding may be all that does not fit. */
        status = GK_WITHOUT_GIL(gk_pool_allocate(&queue->cache, bytes, true, &block));
    if (status == GK_OK) return block;
    if (status == GK_OUT_OF_MEMORY)
        report_shortage(queue->device, bytes);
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

void gk_drop_memory(gk_block *block, PyObject *owner) {
    if (block && !gk_pool_keep(block)) release(block);
    Py_XDECREF(owner);
}

/* The link to the stream's producer, or the end of the list. */
static gk_producer **find_producer(DeviceObject *device, gk_stream stream) {
    gk_producer **link = &device->producers;
    while (*link && (*link)->stream != stream) link = &(*link)->next;
    return link;
}

int gk_set_producer(MemoryObject *memory, gk_stream stream) {
    gk_producer **link = find_producer(memory->device, stream);
    if (!*link && !(*link = PyMem_RawCalloc(1, sizeof **link))) return PyErr_NoMemory(), -1;
    memory->producer = *link;
    memory->producer->stream = stream;
    ++memory->producer->memories;
    return 0;
}

static void memory_dealloc(MemoryObject *self) {
    if (self->producer && --self->producer->memories == 0) {
        *find_producer(self->device, self->producer->stream) = self->producer->next;
        PyMem_RawFree(self->producer);
    }
    if (!((self->shared || self->user) && gk_hold_memory(self)))
        gk_drop_memory(self->block, self->owner);
    gk_free_object(self);
}

static PyType_Slot memory_slots[] = {{Py_tp_dealloc, memory_dealloc}, {0}};

PyType_Spec gk_memory_spec = {"gpukern._core.Memory", sizeof(MemoryObject), 0, GK_INTERNAL_CLASS,
                              memory_slots};
