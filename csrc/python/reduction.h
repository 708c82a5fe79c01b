/* Full reductions. */
#ifndef GK_REDUCTION_H
#define GK_REDUCTION_H

#include "python/array.h"

#define GK_REDUCTION_PARAMETERS "axis=None, *, out=None, keepdims=False, stream=None)\n--\n\n"

/* The reductions of one array, which are both functions and methods. */
#define GK_ARRAY_REDUCTIONS(X)                                                                     \
    X(max, "The largest element; NaN if there is one.")                                            \
    X(min, "The smallest element; NaN if there is one.")                                           \
    X(nanmax, "The largest element that is not NaN.")                                              \
    X(nanmin, "The smallest element that is not NaN.")                                             \
    X(argmax, "The flat index of the first largest element, or of the first NaN.")                 \
    X(argmin, "The flat index of the first smallest element, or of the first NaN.")                \
    X(sum, "The sum, accumulated in 64 bits.")                                                     \
    X(prod, "The product, accumulated in 64 bits.")                                                \
    X(mean, "The mean, accumulated in float64.")                                                   \
    X(any, "Whether some element is nonzero.")                                                     \
    X(all, "Whether every element is nonzero.")

/* `self` is the array, or the module. */
#define X(name, summary)                                                                           \
    PyObject *gk_##name(PyObject *self, PyObject *const *arguments, Py_ssize_t count,              \
                        PyObject *names);
GK_ARRAY_REDUCTIONS(X)
#undef X

extern PyMethodDef gk_reduction_functions[];

/* One call's work, for reduce.c. */
typedef struct {
    const char *function;  /* for messages */
    const char *operation; /* see gpukern/_builtins.py */
    gk_queue *queue;
    int count;
    ArrayObject *operands[GK_MAX_OPERANDS]; /* owned; NULL where left out */
    double scalars[2];
    bool gives_index;
    bool needs_elements;
    ArrayObject *out; /* owned, or NULL */
    bool keepdims;
} gk_reduction;

/* Returns a NumPy scalar or, with `out` or `keepdims`, an array. */
PyObject *gk_reduce(gk_reduction *reduction);

#endif
