/* Devices, streams, and which of them is current. */
#ifndef GK_PYTHON_DEVICE_H
#define GK_PYTHON_DEVICE_H

#include "python/core.h"

#include "core/pool.h"

#define GK_RECENT_KERNELS 16

typedef struct DeviceObject DeviceObject;

/* What lies behind a Stream. Queues are never destroyed: a dead Stream's is used again, so its
 * blocks and its work in flight need no hand-over. */
typedef struct gk_queue {
    gk_cache cache; /* first, so that the pool's list of caches is the list of queues */
    DeviceObject *device;
    struct gk_queue *next_idle;
    struct gk_workspace *workspaces; /* reduction scratch that no call is using */
    struct GraphObject *graph;       /* records the work instead, while it is captured */
    /* Another library's stream. It may be non-blocking and may be destroyed, so work runs on our
     * own stream all the same, and events put it in that one's order. */
    gk_stream foreign;
    struct gk_held *first_held, *last_held; /* see held.c */
    /* These count the device's queued work: to say what a fault may have come from, and whether
     * anything is still running. */
    uint64_t latest, finished, forgotten;
    struct {
        PyObject *name;
        uint64_t launch;
    } recent[GK_RECENT_KERNELS];
} gk_queue;

/* One for each device, never freed. */
struct DeviceObject {
    PyObject_HEAD
    gk_device *device;
    PyObject *label; /* "cuda:0" or "cpu" */
    gk_pool pool;
    gk_queue queue; /* the default stream */
    gk_queue *idle_queues;
    uint64_t launches, finished;
    size_t held_bytes;
    struct gk_producer *producers; /* see memory.h */
};

typedef struct {
    PyObject_HEAD
    gk_queue *queue;
    PyObject *wrapped; /* keeps another library's stream alive */
    PyObject *weak_references;
} StreamObject;

/* A device operation on a queue, without the GIL. Yields 0, or -1 with an exception. */
#define GK_ENQUEUE(queue, operation, ...) gk_queue_##operation(queue, __VA_ARGS__)

/* errors.c */

/* Raises the exception for a failed status. `device` may be NULL. */
void gk_raise(DeviceObject *device, gk_status status) __attribute__((cold));

static inline int gk_check(DeviceObject *device, gk_status status) {
    if (status == GK_OK) return 0;
    gk_raise(device, status);
    return -1;
}

void gk_note_launch(gk_queue *queue, PyObject *name);

/* device.c */

/* Borrowed. Takes a Device or its name; NULL and None mean the current one. */
DeviceObject *gk_device_from(PyObject *argument);
int gk_wait_for_device(DeviceObject *device);
extern PyMethodDef gk_device_functions[];

/* scope.c */

/* Borrowed. */
DeviceObject *gk_current_device(void);

/* The queue for work on `device`, given a `stream=` argument. With no device, that of the stream
 * or the current one. While this thread captures a graph, it is always the graph's. */
gk_queue *gk_queue_for(DeviceObject *device, PyObject *stream);

/* The current queue of `device`, even inside a `with` for another device. */
gk_queue *gk_own_queue(DeviceObject *device);

PyObject *gk_enter_scope(PyObject *self, PyObject *unused);
PyObject *gk_exit_scope(PyObject *self, PyObject *unused);

/* queue.c */

/* An idle queue that has finished its work, or else a new one. */
gk_queue *gk_take_queue(DeviceObject *device);
void gk_return_queue(gk_queue *queue);

/* Whatever reaches a queue's stream goes between these, for the sake of other libraries' streams.
 */
int gk_begin_work(gk_queue *queue);
int gk_end_work(gk_queue *queue);

int gk_queue_copy(gk_queue *queue, gk_address to, gk_address from, size_t bytes);
int gk_queue_fill(gk_queue *queue, gk_address to, unsigned char value, size_t bytes);
int gk_queue_upload(gk_queue *queue, gk_address to, const void *host, size_t bytes);
int gk_queue_download(gk_queue *queue, void *host, gk_address from, size_t bytes);
int gk_queue_order_after_event(gk_queue *queue, gk_event event);

/* Any step but a launch. */
int gk_queue_step(gk_queue *queue, const gk_step *step);

int gk_wait_for_queue(gk_queue *queue);

/* The queue has been waited for; `launches` was the device's count before that. */
void gk_note_finished(gk_queue *queue, uint64_t launches);

/* stream.c */

/* Refuses a number that the driver would follow as a pointer to nowhere. */
int gk_check_stream_handle(DeviceObject *device, unsigned long long handle);

/* event.c */

int gk_queue_after_event(gk_queue *queue, PyObject *event);

#endif
