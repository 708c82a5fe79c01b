/* Reductions and scans. */
#ifndef GK_REDUCTION_H
#define GK_REDUCTION_H

#include "python/compute/work.h"

/* As in gpukern/_array/_planner.py. */
#define GK_MAX_STATE_BYTES 64

#define GK_DTYPE "dtype=None, "
#define GK_REDUCTION_DOC(dtype, summary)                                                           \
    "axis=None, *, " dtype "out=None, keepdims=False, stream=None)\n--\n\n" summary

/* The reductions of one array, which are both functions and methods. */
#define GK_ARRAY_REDUCTIONS(X)                                                                     \
    X(max, , "The largest element; NaN if there is one.")                                          \
    X(min, , "The smallest element; NaN if there is one.")                                         \
    X(nanmax, , "The largest element that is not NaN.")                                            \
    X(nanmin, , "The smallest element that is not NaN.")                                           \
    X(argmax, , "The index of the first largest element, or of the first NaN.")                    \
    X(argmin, , "The index of the first smallest element, or of the first NaN.")                   \
    X(sum, GK_DTYPE, "The sum, accumulated in 64 bits.")                                           \
    X(prod, GK_DTYPE, "The product, accumulated in 64 bits.")                                      \
    X(mean, GK_DTYPE, "The mean, accumulated in float64.")                                         \
    X(any, , "Whether some element is nonzero.")                                                   \
    X(all, , "Whether every element is nonzero.")

/* `self` is the array, or the module. */
#define X(name, dtype, summary)                                                                    \
    PyObject *gk_##name(PyObject *self, PyObject *const *arguments, Py_ssize_t count,              \
                        PyObject *names);
GK_ARRAY_REDUCTIONS(X)
#undef X

extern PyMethodDef gk_reduction_functions[];

typedef struct {
    gk_work work;
    PyObject *axis;   /* NULL or None for all of them */
    ArrayObject *out; /* owned, or NULL */
    bool keepdims, gives_index, needs_elements, warns_if_empty;
} gk_reduction;

/* axes.c. Each takes work whose plan and inputs are set. */

/* Returns a NumPy scalar or, with `axis`, `out` or `keepdims`, an array. */
PyObject *gk_reduce(gk_reduction *reduction);
PyObject *gk_scan(gk_reduction *scan);

/* reduce_all.c. `out` has one element; with none, it waits and returns a NumPy scalar. */
PyObject *gk_reduce_all(gk_reduction *reduction, gk_walk *walk, ArrayObject *out);

/* lines.c. The walk is not empty, and its last operand is the output. */

int gk_reduce_lines(gk_reduction *reduction, gk_walk *walk, uint64_t axes);
int gk_scan_lines(gk_work *work, gk_walk *walk, uint64_t axes);

ArrayObject *gk_new_scratch(gk_queue *queue, int64_t bytes);
int gk_clear_scratch(gk_queue *queue, ArrayObject *scratch, size_t bytes);

#endif
