/* Work on a queue, other than launches: it is run, or recorded if the queue is capturing. */
#include "python/runtime/graph.h"
#include "python/runtime/turn.h"

/* Either memory may be NULL. */
static int use_memories(gk_queue *queue, MemoryObject *first, MemoryObject *second) {
    if (first && gk_use_memory(first, queue) < 0) return -1;
    return second ? gk_use_memory(second, queue) : 0;
}

static int begin(gk_turn *turn, gk_queue *queue, MemoryObject *first, MemoryObject *second) {
    *turn = (gk_turn){.queue = queue};
    if (gk_turn_add(turn, first) < 0 || gk_turn_add(turn, second) < 0) return -1;
    return gk_begin_turn(turn);
}

/* Needs no GIL. */
static gk_status start_step(gk_device *device, gk_stream stream, const gk_step *step) {
    const gk_device_operations *operations = device->operations;
    switch (step->kind) {
    case GK_STEP_COPY: return operations->copy(device, stream, step->to, step->from, step->bytes);
    case GK_STEP_COPY_BOX:
        return operations->copy_box(device, stream, step->to, step->from, &step->box);
    case GK_STEP_FILL: return operations->fill(device, stream, step->to, step->value, step->bytes);
    case GK_STEP_UPLOAD:
        return operations->start_upload(device, stream, step->to, (void *)step->from, step->bytes);
    default:
        return operations->start_download(device, stream, (void *)step->to, step->from,
                                          step->bytes);
    }
}

int gk_queue_step(gk_queue *queue, const gk_step *step) {
    if (use_memories(queue, step->to_memory, step->from_memory) < 0) return -1;
    if (queue->graph) return gk_capture_step(queue, step);
    gk_turn turn;
    if (begin(&turn, queue, step->to_memory, step->from_memory) < 0) return -1;
    gk_device *device = queue->device->device;
    return gk_end_turn(&turn, GK_WITHOUT_GIL(start_step(device, queue->cache.stream, step)));
}

int gk_queue_copy(gk_queue *queue, gk_place to, gk_place from, size_t bytes) {
    gk_step step = {.kind = GK_STEP_COPY,
                    .to = to.address,
                    .to_memory = to.memory,
                    .from = from.address,
                    .from_memory = from.memory,
                    .bytes = bytes};
    return gk_queue_step(queue, &step);
}

int gk_queue_fill(gk_queue *queue, gk_place to, unsigned char value, size_t bytes) {
    gk_step step = {.kind = GK_STEP_FILL,
                    .to = to.address,
                    .to_memory = to.memory,
                    .value = value,
                    .bytes = bytes};
    return gk_queue_step(queue, &step);
}

static int upload_now(gk_queue *queue, gk_place to, const void *host, size_t bytes) {
    gk_turn turn;
    if (begin(&turn, queue, to.memory, NULL) < 0) return -1;
    return gk_end_turn(
        &turn, GK_OPERATE(queue->device, upload, queue->cache.stream, to.address, host, bytes));
}

int gk_queue_upload(gk_queue *queue, gk_place to, const void *host, size_t bytes) {
    if (!queue->graph)
        return gk_use_memory(to.memory, queue) < 0 ? -1 : upload_now(queue, to, host, bytes);
    /* The host's data may change or die, so a graph copies from a snapshot on the device. */
    MemoryObject *memory = gk_allocate_memory(queue, bytes);
    if (!memory) return -1;
    gk_place snapshot = {memory, memory->block->address};
    int result = upload_now(queue, snapshot, host, bytes);
    if (result == 0) result = gk_queue_copy(queue, to, snapshot, bytes);
    Py_DECREF(memory);
    return result;
}

int gk_queue_download(gk_queue *queue, void *host, gk_place from, size_t bytes) {
    if (queue->graph) return gk_refuse_capture("reading a device array on the host");
    gk_turn turn;
    if (gk_use_memory(from.memory, queue) < 0 || begin(&turn, queue, from.memory, NULL) < 0)
        return -1;
    uint64_t launches = queue->device->launches;
    gk_status status =
        GK_OPERATE(queue->device, download, queue->cache.stream, host, from.address, bytes);
    if (gk_end_turn(&turn, status) < 0) return -1;
    /* The download took a number too. If no other work did meanwhile, it is the next one. */
    gk_note_finished(queue, queue->latest == launches + 1 ? queue->latest : launches);
    return 0;
}

int gk_queue_order_after_event(gk_queue *queue, gk_event event) {
    if (queue->graph) return gk_refuse_capture("waiting for an event");
    gk_turn turn = {.queue = queue};
    if (gk_begin_turn(&turn) < 0) return -1;
    return gk_end_turn(&turn,
                       GK_OPERATE(queue->device, order_after_event, queue->cache.stream, event));
}

void gk_flush_queue(gk_queue *queue) {
    gk_device *device = queue->device->device;
    bool done;
    device->operations->query_stream(device, queue->cache.stream, &done);
}

void gk_note_finished(gk_queue *queue, uint64_t launches) {
    if (launches > queue->finished) queue->finished = launches;
    gk_forget_current_streams();
    gk_release_finished(queue->device);
}

int gk_wait_for_queue(gk_queue *queue) {
    if (queue->graph) return gk_refuse_capture("waiting for a stream or a result");
    if (gk_catch_up(queue) < 0) return -1;
    uint64_t launches = queue->device->launches;
    gk_status status = GK_OPERATE(queue->device, wait_for_stream, queue->cache.stream);
    if (status == GK_OK) gk_note_finished(queue, launches);
    return gk_check(queue->device, status);
}

/* Unlinks the first queue of a list that has finished its work, if there is one. Needs no GIL. */
static gk_status unlink_finished(gk_device *device, gk_queue **list, gk_queue **found) {
    for (gk_queue **link = list; *link; link = &(*link)->next_idle) {
        bool done = false;
        gk_status status = device->operations->query_stream(device, (*link)->cache.stream, &done);
        if (status == GK_CAPTURING || (status == GK_OK && !done)) continue;
        GK_TRY(status);
        *found = *link;
        *link = (*link)->next_idle;
        break;
    }
    return GK_OK;
}

static int take_idle_queue(DeviceObject *owner, gk_queue **found) {
    gk_queue *list = owner->idle_queues;
    owner->idle_queues = NULL;
    gk_status status = GK_WITHOUT_GIL(unlink_finished(owner->device, &list, found));
    gk_queue **end = &owner->idle_queues; /* Other threads may have returned some meanwhile. */
    while (*end) end = &(*end)->next_idle;
    *end = list;
    return gk_check(owner, status);
}

gk_queue *gk_take_queue(DeviceObject *owner) {
    gk_queue *queue = NULL;
    if (take_idle_queue(owner, &queue) < 0) return NULL;
    if (queue) return queue;
    if (!(queue = PyMem_RawCalloc(1, sizeof *queue))) return (gk_queue *)PyErr_NoMemory();
    gk_stream stream = NULL;
    if (gk_check(owner, GK_OPERATE(owner, create_stream, &stream))) {
        PyMem_RawFree(queue);
        return NULL;
    }
    queue->device = owner;
    gk_pool_add_cache(&owner->pool, &queue->cache, stream);
    return queue;
}

void gk_return_queue(gk_queue *queue) {
    queue->foreign = NULL;
    queue->graph = NULL;
    queue->next_idle = queue->device->idle_queues;
    queue->device->idle_queues = queue;
}
