/* Devices, streams, and which of them is current. */
#ifndef GK_PYTHON_DEVICE_H
#define GK_PYTHON_DEVICE_H

#include "python/core.h"

#include "core/pool.h"

#define GK_RECENT_KERNELS 16

/* CUDA's name for the default stream, besides NULL. */
#define GK_LEGACY_STREAM 1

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
    bool handle_is_known; /* so another library may capture a graph from our stream */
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
    PyObject *index; /* among its kind */
    gk_pool pool;
    gk_queue queue; /* the default stream */
    gk_queue *idle_queues;
    uint64_t launches, finished;
    uint64_t interrupted_launch; /* the latest when Ctrl-C last ended a wait */
    bool fault_was_raised;
    bool has_shared; /* some memory with another library */
    /* These are for held.c. */
    size_t held_bytes, unmarked_count;
    struct gk_remains *unmarked;
    uint64_t unmarked_launch;
};

typedef struct {
    PyObject_HEAD
    gk_queue *queue;
    PyObject *wrapped; /* keeps another library's stream alive */
    PyObject *weak_references;
} StreamObject;

/* Calls an operation of a DeviceObject's device without the GIL, and yields its status. */
#define GK_OPERATE(owner, operation, ...)                                                          \
    GK_WITHOUT_GIL((owner)->device->operations->operation((owner)->device, __VA_ARGS__))

/* The same, for the operations that return nothing. */
#define GK_RELEASE(owner, operation, resource)                                                     \
    do {                                                                                           \
        PyThreadState *thread = PyEval_SaveThread();                                               \
        (owner)->device->operations->operation((owner)->device, resource);                         \
        PyEval_RestoreThread(thread);                                                              \
    } while (0)

/* An address, and the memory that it lies in. */
typedef struct {
    struct MemoryObject *memory;
    gk_address address;
} gk_place;

/* errors.c */

/* Raises the exception for a failed status. `device` may be NULL. */
void gk_raise(DeviceObject *device, gk_status status) __attribute__((cold));

static inline int gk_check(DeviceObject *device, gk_status status) {
    if (status == GK_OK) return 0;
    gk_raise(device, status);
    return -1;
}

void gk_note_launch(gk_queue *queue, PyObject *name);

/* Whether some kernel of ours is not known to have finished. */
bool gk_has_suspects(const DeviceObject *device);

/* device.c */

/* Borrowed. Takes a Device or its name; NULL and None mean the current one. */
DeviceObject *gk_device_from(PyObject *argument);
extern PyMethodDef gk_device_functions[];

/* boxes.c and host_memory.c */

extern PyMethodDef gk_box_functions[], gk_host_functions[];

/* held.c */

int gk_wait_for_device(DeviceObject *device);

/* exit.c */

void gk_prepare_exit(void);
extern PyMethodDef gk_exit_functions[];

/* scope.c */

/* Borrowed. */
DeviceObject *gk_current_device(void);

/* The queue for work on `device`, given a `stream=` argument. With no device, that of the stream
 * or the current one. While this thread captures a graph, it is always the graph's. */
gk_queue *gk_queue_for(DeviceObject *device, PyObject *stream);

/* The current queue of `device`, even inside a `with` for another device. */
gk_queue *gk_own_queue(DeviceObject *device);

/* Unlike its identifier, a thread's number is never used again. */
uint64_t gk_thread_number(void);
bool gk_is_this_thread(PyObject *number);

PyObject *gk_enter_scope(PyObject *self, PyObject *unused);
PyObject *gk_exit_scope(PyObject *self, PyObject *unused);

/* queue.c */

/* An idle queue that has finished its work, or else a new one. */
gk_queue *gk_take_queue(DeviceObject *device);
void gk_return_queue(gk_queue *queue);

/* These call gk_use_memory themselves. */
int gk_queue_copy(gk_queue *queue, gk_place to, gk_place from, size_t bytes);
int gk_queue_fill(gk_queue *queue, gk_place to, unsigned char value, size_t bytes);
int gk_queue_upload(gk_queue *queue, gk_place to, const void *host, size_t bytes);
int gk_queue_download(gk_queue *queue, void *host, gk_place from, size_t bytes);
int gk_queue_order_after_event(gk_queue *queue, gk_event event);

/* Any step but a launch. */
int gk_queue_step(gk_queue *queue, const gk_step *step);

int gk_wait_for_queue(gk_queue *queue);

/* Under WSL 2, launches wait in a batch until the driver is next asked about them. Whoever waits
 * for a result without the driver calls this, without the GIL. Any failure is left for later. */
void gk_flush_queue(gk_queue *queue);

/* The queue has been waited for; `launches` was the device's count before that. */
void gk_note_finished(gk_queue *queue, uint64_t launches);

/* stream.c */

/* Refuses a number that the driver would follow as a pointer to nowhere. */
int gk_check_stream_handle(DeviceObject *device, unsigned long long handle);

/* event.c */

int gk_queue_after_event(gk_queue *queue, PyObject *event);

#endif
