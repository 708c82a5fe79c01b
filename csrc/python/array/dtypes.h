/* The element types of device arrays. */
#ifndef GK_DTYPES_H
#define GK_DTYPES_H

#include "python/core.h"

/* Ours, NumPy's, and the name. */
#define GK_NUMBER_TYPES(X)                                                                         \
    X(GK_BOOL, NPY_BOOL, "bool")                                                                   \
    X(GK_INT8, NPY_INT8, "int8")                                                                   \
    X(GK_INT16, NPY_INT16, "int16")                                                                \
    X(GK_INT32, NPY_INT32, "int32")                                                                \
    X(GK_INT64, NPY_INT64, "int64")                                                                \
    X(GK_UINT8, NPY_UINT8, "uint8")                                                                \
    X(GK_UINT16, NPY_UINT16, "uint16")                                                             \
    X(GK_UINT32, NPY_UINT32, "uint32")                                                             \
    X(GK_UINT64, NPY_UINT64, "uint64")                                                             \
    X(GK_FLOAT16, NPY_FLOAT16, "float16")                                                          \
    X(GK_FLOAT32, NPY_FLOAT32, "float32")                                                          \
    X(GK_FLOAT64, NPY_FLOAT64, "float64")                                                          \
    X(GK_COMPLEX64, NPY_COMPLEX64, "complex64")                                                    \
    X(GK_COMPLEX128, NPY_COMPLEX128, "complex128")

typedef enum {
#define X(type, number, name) type,
    GK_NUMBER_TYPES(X)
#undef X
        GK_RECORD,
} gk_type;

/* Indexed by gk_type, up to GK_RECORD. */
extern const char *const gk_type_names[];

/* One dtype for each number type, so that they compare by address. */
extern PyArray_Descr *gk_dtypes[GK_RECORD];

int gk_prepare_dtypes(void);

/* A new reference to the dtype that `argument` names, if device arrays can have it. */
PyArray_Descr *gk_dtype_from(PyObject *argument);

/* For a dtype from gk_dtype_from. */
gk_type gk_type_of(const PyArray_Descr *dtype);

static inline bool gk_is_complex(gk_type type) {
    return type == GK_COMPLEX64 || type == GK_COMPLEX128;
}

#endif
