/* A kernel's parameters, planned once so that a call only fills them in. */
#ifndef GK_PARAMETER_H
#define GK_PARAMETER_H

#include "python/array/array.h"

/* As Kind in gpukern/_compile/_parameters.py. */
typedef enum {
    GK_PARAMETER_BOOL,
    GK_PARAMETER_SIGNED,
    GK_PARAMETER_UNSIGNED,
    GK_PARAMETER_REAL,
    GK_PARAMETER_COMPLEX,
    GK_PARAMETER_POINTER,
    GK_PARAMETER_STRUCT,
    GK_PARAMETER_ARRAY,   /* a member of a struct; its one member is the element */
    GK_PARAMETER_UNTYPED, /* from PTX or a cubin */
    GK_PARAMETER_OPAQUE,  /* a union, a struct with bit fields, or a float that NumPy lacks */
    GK_PARAMETER_BITS,    /* any value of its size; a member, if any, converts other numbers */
    GK_PARAMETER_ADDRESS, /* any device memory, or what its one member of BITS takes */
} gk_parameter_kind;

/* The objects are borrowed from the plan that it was read from; see Parameter in Python. */
typedef struct gk_parameter {
    gk_parameter_kind kind;
    const char *name, *declaration;
    PyObject *key, *accepts, *adapt;
    Py_ssize_t offset, size, alignment, multiple;
    int writes;
    Py_ssize_t member_count;
    struct gk_parameter *members;
    PyArray_Descr *accepted; /* owned: the dtype that `accepts` last agreed to */
} gk_parameter;

/* The arguments of one launch, as they are converted. */
typedef struct {
    const char *kernel;
    DeviceObject *device; /* NULL until an array has decided it */
    gk_queue *queue;      /* NULL in a pass that only looks for the device */
    PyObject *stream;     /* the `stream=` argument, or None */
    gk_region *regions;
    size_t region_count;
    PyObject *temporaries; /* a list, or NULL: arrays to keep alive until the launch */
    PyObject *downloads;   /* a list, or NULL: (host argument, array) pairs to copy back */
} gk_call;

/* parameter.c */

/* Reads a Parameter into a zeroed `parameter`, which needs gk_free_parameter even on failure. */
int gk_read_parameter(PyObject *plan, gk_parameter *parameter);
void gk_free_parameter(gk_parameter *parameter);

/* The most regions that its value can add to a call. */
size_t gk_count_regions(const gk_parameter *parameter);

/* arguments.c */

/* Checks `value` and writes it at `base` plus the parameter's offset. */
int gk_convert_argument(gk_call *call, gk_parameter *parameter, PyObject *value, char *base);

/* Whether `value` could list the members of a struct. */
bool gk_is_aggregate(PyObject *value);
int gk_convert_struct(gk_call *call, gk_parameter *parameter, PyObject *value, char *to);

/* Raises "kernel: argument 'x' (float* x) " followed by the formatted text. Returns -1. */
int gk_refuse_argument(const gk_call *call, const gk_parameter *parameter, PyObject *exception,
                       const char *format, ...) __attribute__((cold));

/* Raises a TypeError: it "takes <wanted>, not <the value's type>". */
int gk_refuse_type(const gk_call *call, const gk_parameter *parameter, const char *wanted,
                   PyObject *value);

/* Whether the parameter's `accepts` agrees to a dtype, or -1. */
int gk_accepts(gk_parameter *parameter, PyArray_Descr *dtype);

/* Takes a NumPy scalar's bytes as they are. */
int gk_copy_scalar(gk_call *call, gk_parameter *parameter, PyObject *value, char *to);

/* pointers.c */

/* Appends `item`, which may be NULL after a failure, to a list that is made if need be. */
int gk_remember(PyObject **list, PyObject *item);

/* scalars.c, pointers.c and addresses.c, for gk_convert_argument. */
int gk_convert_scalar(gk_call *call, gk_parameter *parameter, PyObject *value, char *to);
int gk_convert_pointer(gk_call *call, gk_parameter *parameter, PyObject *value, char *to);
int gk_convert_loosely(gk_call *call, gk_parameter *parameter, PyObject *value, char *to);

#endif
