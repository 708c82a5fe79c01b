/* gpukern.Graph. While one is captured, its queue records work instead of running it. */
#ifndef GK_GRAPH_H
#define GK_GRAPH_H

#include "python/kernel/kernel.h"

typedef struct GraphObject {
    PyObject_HEAD
    DeviceObject *device;
    enum { GK_GRAPH_NEW, GK_GRAPH_CAPTURING, GK_GRAPH_READY, GK_GRAPH_ABANDONED } state;
    gk_queue *queue; /* while it is captured */
    gk_step *steps;
    size_t step_count, step_capacity;
    PyObject *launched;           /* a list: the Kernel of each launch among the steps */
    PyObject *names;              /* a dict whose keys are their names */
    PyObject *memories;           /* a dict whose keys are all the memory that the steps touch */
    gk_queue *last_queue;         /* that memory knows that this queue uses it */
    gk_graph built;               /* NULL if the device has no graphs, or there are no steps */
    PyThread_type_lock replaying; /* held while the steps are queued one by one */
    PyObject *weak_references;
} GraphObject;

/* How many graphs are being captured, in any thread. */
extern Py_ssize_t gk_capture_count;

int gk_capture_step(gk_queue *queue, const gk_step *step);
int gk_capture_launch(gk_queue *queue, KernelObject *kernel, const gk_launch *launch);

/* Raises the error for something that a graph cannot hold, and returns -1. */
int gk_refuse_capture(const char *what) __attribute__((cold));

/* The same, if this thread is capturing a graph that uses the memory; else returns 0. */
int gk_forbid_captured(MemoryObject *memory, const char *what);

/* launch.c */

/* Whether gk.sanitize() is in force; an error if the device cannot do that. */
int gk_find_sanitizing(DeviceObject *device);

/* scope.c */

/* As gk_refuse_capture, if this thread is capturing a graph; else returns 0. */
int gk_forbid_in_capture(const char *what);

PyObject *gk_is_capturing(PyObject *module, PyObject *unused);

#endif
