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
    /* To say what a fault may have come from. The numbers count the device's launches. */
    uint64_t finished, forgotten;
    struct {
        PyObject *name;
        uint64_t launch;
    } recent[GK_RECENT_KERNELS];
} gk_queue;

/* One for each device, never freed. */
struct DeviceObject {
    PyObject_HEAD
    gk_device *device;
    PyObject *label;           /* "cuda:0" or "cpu" */
    PyObject *builtin_kernels; /* see builtin.c */
    gk_pool pool;
    gk_queue queue; /* the default stream */
    gk_queue *idle_queues;
    uint64_t launches, finished;
};

typedef struct {
    PyObject_HEAD
    gk_queue *queue;
    PyObject *weak_references;
} StreamObject;

/* A device operation on a queue's stream, without the GIL. Yields 0, or -1 with an exception. */
#define GK_ENQUEUE(queue, operation, ...)                                                          \
    gk_check((queue)->device, GK_WITHOUT_GIL((queue)->device->device->operations->operation(       \
                                  (queue)->device->device, (queue)->cache.stream, __VA_ARGS__)))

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
 * or the current one. */
gk_queue *gk_queue_for(DeviceObject *device, PyObject *stream);

/* The current queue of `device`, even inside a `with` for another device. */
gk_queue *gk_own_queue(DeviceObject *device);

PyObject *gk_enter_scope(PyObject *self, PyObject *unused);
PyObject *gk_exit_scope(PyObject *self, PyObject *unused);

/* stream.c */

int gk_wait_for_queue(gk_queue *queue);

/* event.c */

int gk_queue_after_event(gk_queue *queue, PyObject *event);

#endif
