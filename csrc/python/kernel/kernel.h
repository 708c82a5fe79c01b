/* gpukern.Kernel */
#ifndef GK_KERNEL_H
#define GK_KERNEL_H

#include "python/kernel/image.h"
#include "python/kernel/parameter.h"

#include "core/configuration.h"

/* How a kernel finds its element. As Indexing in gpukern/_compile/_indexing.py. */
typedef enum { GK_INDEXING_UNKNOWN, GK_INDEXING_FLAT, GK_INDEXING_BY_AXIS } gk_indexing;

/* A kernel on one device. Called with another device's arrays, it hands over to a sibling. */
typedef struct {
    PyObject_HEAD
    vectorcallfunc vectorcall;
    gk_kernel kernel;
    ImageObject *image;
    PyObject *name, *signature;
    PyObject *plan;          /* what `parameters` borrows from */
    gk_parameter parameters; /* as the members of one struct */
    size_t region_count;
    int indexing;             /* a gk_indexing */
    int needs_block;          /* it has static shared arrays, sized for some block */
    int fixed_block_axes;     /* bit d: it reads both indices along d, but never blockDim */
    int needs_two_dimensions; /* its y index is no part of a flat one */
    int needs_configuration;  /* it reads an index, or nothing is known about its code */
    PyObject *origin;         /* its Program, for the hooks */
    PyObject *traits;         /* see Traits in _compile/_build.py */
    PyObject *siblings;       /* a dict by Device */
    PyObject *constants;      /* see Build in _compile/_build.py */
    struct {                  /* the last automatic choice */
        int64_t shared_bytes;
        int threads;
    } best;
    PyObject *weak_references;
} KernelObject;

/* kernel.c */

/* Borrowed: the kernel, or its sibling on `device`. */
KernelObject *gk_kernel_on(KernelObject *kernel, DeviceObject *device);
extern PyMethodDef gk_kernel_functions[];

/* profile.c */

extern PyMethodDef gk_profile_functions[];

/* launch.c */

PyObject *gk_call_kernel(PyObject *callable, PyObject *const *arguments, size_t count_and_flag,
                         PyObject *names);

/* The same by position, for wrappers, whose keywords would cost a dict: a tuple of the arguments,
 * grid, block, shared and stream. It runs on the stream's device, or the current one. */
PyObject *gk_launch_here(KernelObject *kernel, PyObject *const *given, Py_ssize_t count);

/* Queues a launch whose configuration, parameters and regions are set. */
int gk_start_kernel(KernelObject *kernel, gk_queue *queue, gk_launch *launch);

/* size.c */

typedef struct {
    int64_t extents[3];
    int rank;       /* how many of them were given */
    bool is_listed; /* as a tuple or a list */
} gk_size;

/* Where a launch's arrays are. Other objects among them are ignored. */
typedef struct {
    PyObject *const *arguments;
    Py_ssize_t count;
    PyObject *others; /* a list, or NULL: those in structs, staged ones and other libraries' */
} gk_launch_arrays;

/* An integer, or a tuple or list of up to three. The others become 1. */
int gk_parse_triple(const char *what, PyObject *argument, int64_t values[3]);
int gk_parse_size(KernelObject *kernel, PyObject *given, gk_size *size);

/* Refuses an array's shape that was passed where its reverse is needed. */
int gk_check_size_order(KernelObject *kernel, const gk_size *size, const gk_launch_arrays *arrays);

/* configure.c */

/* Turns a launch's keywords, indexed by gk_keyword, into a checked configuration. Returns 1, or 0
 * if the size is 0. */
int gk_configure(KernelObject *kernel, PyObject *const *keywords, const gk_launch_arrays *arrays,
                 gk_configuration *configuration);

/* The threads of an automatic block, given `shared=` or NULL. If no block can run, the smallest. */
int gk_choose_threads(KernelObject *kernel, PyObject *shared);

#endif
