/* NumPy arrays over pinned memory. */
#include "python/array/foreign.h"

#define CAPSULE_NAME "gpukern pinned memory"

static void release(gk_device *device, void *host) {
    Py_BEGIN_ALLOW_THREADS
    device->operations->release_pinned(device, host);
    Py_END_ALLOW_THREADS
}

static void destroy_capsule(PyObject *capsule) {
    release(PyCapsule_GetContext(capsule), PyCapsule_GetPointer(capsule, CAPSULE_NAME));
}

static void *allocate(DeviceObject *owner, size_t bytes) {
    gk_device *device = owner->device;
    void *host = NULL;
    gk_release_finished(owner);
    gk_status status = GK_OPERATE(owner, allocate_pinned, bytes, &host);
    if (status == GK_OUT_OF_MEMORY)
        gk_set_message("could not allocate %zu bytes of pinned host memory for %s; delete pinned "
                       "arrays or use smaller ones",
                       bytes, device->name);
    return gk_check(owner, status) ? NULL : host;
}

bool gk_is_pinned(DeviceObject *owner, const void *host) {
    PyThreadState *thread = PyEval_SaveThread();
    bool pinned = owner->device->operations->is_pinned(owner->device, host);
    PyEval_RestoreThread(thread);
    return pinned;
}

PyObject *gk_new_pinned(DeviceObject *device, PyArray_Descr *dtype, int rank,
                        const int64_t *shape) {
    int64_t strides[GK_MAX_DIMENSIONS], itemsize = PyDataType_ELSIZE(dtype);
    for (int d = 0; d < rank; ++d)
        if (shape[d] < 0)
            return PyErr_Format(PyExc_ValueError, "a shape cannot have a negative extent (%lld)",
                                shape[d]);
    if (!gk_contiguous_strides(rank, shape, itemsize, strides))
        return PyErr_Format(PyExc_ValueError, "the array is too big: the limit is 2^63 - 1 bytes");
    int64_t bytes = gk_element_count(rank, shape) * itemsize;
    void *host = allocate(device, bytes ? bytes : 1);
    if (!host) return NULL;
    PyObject *capsule = PyCapsule_New(host, CAPSULE_NAME, destroy_capsule);
    if (!capsule) {
        release(device->device, host);
        return NULL;
    }
    PyCapsule_SetContext(capsule, device->device);
    PyObject *array = PyArray_NewFromDescr(&PyArray_Type, (PyArray_Descr *)Py_NewRef(dtype), rank,
                                           shape, NULL, host, NPY_ARRAY_CARRAY, NULL);
    if (array && PyArray_SetBaseObject((PyArrayObject *)array, Py_NewRef(capsule)) < 0)
        Py_CLEAR(array);
    Py_DECREF(capsule);
    return array;
}

PyObject *gk_pinned_empty(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs) {
    PyObject *extents, *type = Py_None, *name = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|O$O:pinned_empty",
                                     (char *[]){"shape", "dtype", "device", NULL}, &extents, &type,
                                     &name))
        return NULL;
    int64_t shape[GK_MAX_DIMENSIONS];
    int rank = gk_parse_extents("an extent of a shape", extents, shape);
    DeviceObject *device = rank < 0 ? NULL : gk_device_from(name);
    PyArray_Descr *dtype = device ? gk_dtype_from(type) : NULL;
    PyObject *array = dtype ? gk_new_pinned(device, dtype, rank, shape) : NULL;
    Py_XDECREF(dtype);
    return array;
}
