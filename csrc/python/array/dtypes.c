#include "python/array/dtypes.h"

#define MAX_RECORD_DEPTH 32

const char *const gk_type_names[] = {
#define X(type, number, name) name,
    GK_NUMBER_TYPES(X)
#undef X
        "struct"};

PyArray_Descr *gk_dtypes[GK_RECORD];

int gk_prepare_dtypes(void) {
    static const int numbers[] = {
#define X(type, number, name) number,
        GK_NUMBER_TYPES(X)
#undef X
    };
    for (int type = 0; type < GK_RECORD; ++type)
        if (!(gk_dtypes[type] = PyArray_DescrFromType(numbers[type]))) return -1;
    return 0;
}

gk_type gk_type_of(const PyArray_Descr *dtype) {
    int type = 0;
    while (type < GK_RECORD && gk_dtypes[type] != dtype) ++type;
    return (gk_type)type;
}

/* Borrowed; NULL with no exception if it is not one of our numbers. */
static PyArray_Descr *find_number(PyArray_Descr *dtype) {
    if (!PyDataType_ISNUMBER(dtype) || !PyDataType_ISNOTSWAPPED(dtype)) return NULL;
    for (int type = 0; type < GK_RECORD; ++type)
        if (gk_dtypes[type]->kind == dtype->kind &&
            PyDataType_ELSIZE(gk_dtypes[type]) == PyDataType_ELSIZE(dtype))
            return gk_dtypes[type];
    return NULL;
}

static bool is_record_of_numbers(PyArray_Descr *dtype, int depth) {
    if (!PyDataType_HASFIELDS(dtype) || !PyDataType_ELSIZE(dtype) || depth == MAX_RECORD_DEPTH)
        return false;
    PyObject *name, *entry;
    for (Py_ssize_t i = 0; PyDict_Next(PyDataType_FIELDS(dtype), &i, &name, &entry);) {
        PyArray_Descr *field = (PyArray_Descr *)PyTuple_GET_ITEM(entry, 0);
        while (PyDataType_HASSUBARRAY(field)) field = PyDataType_SUBARRAY(field)->base;
        if (!find_number(field) && !is_record_of_numbers(field, depth + 1)) return false;
    }
    return true;
}

PyArray_Descr *gk_dtype_from(PyObject *argument) {
    PyArray_Descr *dtype;
    if (!PyArray_DescrConverter(argument, &dtype) || !dtype) return NULL;
    PyArray_Descr *supported = find_number(dtype);
    if (!supported && is_record_of_numbers(dtype, 0)) supported = dtype;
    if (supported)
        Py_INCREF(supported);
    else
        PyErr_Format(PyExc_TypeError,
                     "device arrays cannot have %R. They take bool, (u)int8 to 64, float16 to 64, "
                     "complex64 and complex128 in native byte order, and structures of these "
                     "nested up to %d deep",
                     dtype, MAX_RECORD_DEPTH);
    Py_DECREF(dtype);
    return supported;
}
