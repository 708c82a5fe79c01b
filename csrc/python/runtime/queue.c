/* Work on a queue, other than launches: it is run, or recorded if the queue is capturing. */
#include "python/runtime/graph.h"

int gk_begin_work(gk_queue *queue) {
    if (!queue->foreign) return 0;
    return gk_check(queue->device,
                    gk_order_streams(queue->device->device, queue->cache.stream, queue->foreign));
}

int gk_end_work(gk_queue *queue) {
    DeviceObject *owner = queue->device;
    gk_stream stream = queue->cache.stream, follower = queue->foreign;
    queue->latest = ++owner->launches;
    if (follower && gk_check(owner, gk_order_streams(owner->device, follower, stream))) return -1;
    for (gk_producer *producer = owner->producers; producer; producer = producer->next)
        if (producer->stream != follower && (producer->user == queue || producer->shared) &&
            gk_check(owner, gk_order_streams(owner->device, producer->stream, stream)))
            return -1;
    return 0;
}

/* A device operation on the queue's stream, without the GIL. */
#define RUN(queue, operation, ...)                                                                 \
    (gk_begin_work(queue) < 0 ||                                                                   \
             gk_check((queue)->device,                                                             \
                      GK_WITHOUT_GIL((queue)->device->device->operations->operation(               \
                          (queue)->device->device, (queue)->cache.stream, __VA_ARGS__)))           \
         ? -1                                                                                      \
         : gk_end_work(queue))

int gk_queue_step(gk_queue *queue, const gk_step *step) {
    if (queue->graph) return gk_capture_step(queue, step);
    switch (step->kind) {
    case GK_STEP_COPY: return RUN(queue, copy, step->to, step->from, step->bytes);
    case GK_STEP_FILL: return RUN(queue, fill, step->to, step->value, step->bytes);
    case GK_STEP_UPLOAD:
        return RUN(queue, start_upload, step->to, (const void *)step->from, step->bytes);
    default: return RUN(queue, start_download, (void *)step->to, step->from, step->bytes);
    }
}

int gk_queue_copy(gk_queue *queue, gk_address to, gk_address from, size_t bytes) {
    return gk_queue_step(queue,
                         &(gk_step){.kind = GK_STEP_COPY, .to = to, .from = from, .bytes = bytes});
}

int gk_queue_fill(gk_queue *queue, gk_address to, unsigned char value, size_t bytes) {
    return gk_queue_step(
        queue, &(gk_step){.kind = GK_STEP_FILL, .to = to, .value = value, .bytes = bytes});
}

int gk_queue_upload(gk_queue *queue, gk_address to, const void *host, size_t bytes) {
    if (!queue->graph) return RUN(queue, upload, to, host, bytes);
    /* The host's data may change or die, so a graph copies from a snapshot on the device. */
    MemoryObject *snapshot = gk_allocate_memory(queue, bytes);
    int result = snapshot ? RUN(queue, upload, snapshot->block->address, host, bytes) : -1;
    if (result == 0) result = gk_use_memory(snapshot, queue);
    if (result == 0) result = gk_queue_copy(queue, to, snapshot->block->address, bytes);
    Py_XDECREF(snapshot);
    return result;
}

int gk_queue_download(gk_queue *queue, void *host, gk_address from, size_t bytes) {
    if (queue->graph) return gk_refuse_capture("reading a device array on the host");
    uint64_t launches = queue->device->launches;
    if (RUN(queue, download, host, from, bytes) < 0) return -1;
    /* The download took a number too. If no other work did meanwhile, it is the next one. */
    gk_note_finished(queue, queue->latest == launches + 1 ? queue->latest : launches);
    return 0;
}

int gk_queue_order_after_event(gk_queue *queue, gk_event event) {
    if (queue->graph) return gk_refuse_capture("waiting for an event");
    return RUN(queue, order_after_event, event);
}

void gk_note_finished(gk_queue *queue, uint64_t launches) {
    if (launches > queue->finished) queue->finished = launches;
    gk_release_finished(queue->device);
}

int gk_wait_for_queue(gk_queue *queue) {
    if (queue->graph) return gk_refuse_capture("waiting for a stream or a result");
    if (gk_begin_work(queue) < 0) return -1;
    gk_device *device = queue->device->device;
    uint64_t launches = queue->device->launches;
    gk_status status =
        GK_WITHOUT_GIL(device->operations->wait_for_stream(device, queue->cache.stream));
    if (status == GK_OK) gk_note_finished(queue, launches);
    return gk_check(queue->device, status);
}

gk_queue *gk_take_queue(DeviceObject *owner) {
    gk_device *device = owner->device;
    for (gk_queue **link = &owner->idle_queues, *queue; (queue = *link); link = &queue->next_idle) {
        bool done;
        if (gk_check(owner, device->operations->query_stream(device, queue->cache.stream, &done)))
            return NULL;
        if (!done) continue;
        *link = queue->next_idle;
        return queue;
    }
    gk_queue *queue = PyMem_RawCalloc(1, sizeof *queue);
    if (!queue) return (gk_queue *)PyErr_NoMemory();
    gk_stream stream = NULL;
    if (gk_check(owner, GK_WITHOUT_GIL(device->operations->create_stream(device, &stream)))) {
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
