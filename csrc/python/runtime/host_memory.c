/* Managed and registered memory. Each function gives a capsule, with which the memory is released,
 * and the address for kernels. */
#include "python/array/array.h"

#define CAPSULE_NAME "gpukern host memory"

typedef struct {
    gk_device *device;
    void *host;
    size_t bytes;
    gk_address address;
    PyObject *registered; /* the array, or NULL if the memory is managed */
} host_memory;

/* Needs no GIL. */
static gk_status obtain(host_memory *self) {
    const gk_device_operations *operations = self->device->operations;
    if (self->registered)
        return operations->register_host(self->device, self->host, self->bytes, &self->address);
    GK_TRY(operations->allocate_managed(self->device, self->bytes, &self->host));
    self->address = (uintptr_t)self->host;
    return GK_OK;
}

static void release(const host_memory *self) {
    Py_BEGIN_ALLOW_THREADS
    if (self->registered)
        self->device->operations->unregister_host(self->device, self->host);
    else
        self->device->operations->release_managed(self->device, self->host, self->bytes);
    Py_END_ALLOW_THREADS
}

static void destroy_capsule(PyObject *capsule) {
    host_memory *self = PyCapsule_GetPointer(capsule, CAPSULE_NAME);
    release(self);
    Py_XDECREF(self->registered);
    PyMem_Free(self);
}

static PyObject *hold(DeviceObject *device, host_memory wanted) {
    wanted.device = device->device;
    gk_release_finished(device);
    gk_status status = GK_WITHOUT_GIL(obtain(&wanted));
    if (status != GK_OK) { /* Dead arrays may be what takes the room, or pins the pages. */
        gk_collect_garbage();
        if (gk_trim_memory(device) < 0) return NULL;
        status = GK_WITHOUT_GIL(obtain(&wanted));
    }
    if (status == GK_OUT_OF_MEMORY && !wanted.registered) {
        gk_report_shortage(device, wanted.bytes);
        return NULL;
    }
    if (gk_check(device, status) < 0) return NULL;
    host_memory *self = PyMem_Malloc(sizeof *self);
    PyObject *capsule = self ? PyCapsule_New(self, CAPSULE_NAME, destroy_capsule) : NULL;
    if (!capsule) {
        release(&wanted);
        PyMem_Free(self);
        return PyErr_NoMemory();
    }
    *self = wanted;
    Py_XINCREF(self->registered);
    return Py_BuildValue("NK", capsule, (unsigned long long)self->address);
}

static PyObject *allocate_managed(PyObject *Py_UNUSED(module), PyObject *args) {
    DeviceObject *device;
    Py_ssize_t bytes;
    if (!PyArg_ParseTuple(args, "O!n", gk.classes.device, &device, &bytes)) return NULL;
    return hold(device, (host_memory){.bytes = bytes > 0 ? bytes : 1});
}

static PyObject *register_host(PyObject *Py_UNUSED(module), PyObject *args) {
    DeviceObject *device;
    PyArrayObject *array;
    if (!PyArg_ParseTuple(args, "O!O!", gk.classes.device, &device, &PyArray_Type, &array) ||
        PyArray_FailUnlessWriteable(array, "memory to register") < 0)
        return NULL;
    if (!PyArray_ISONESEGMENT(array) || PyArray_NBYTES(array) == 0)
        return PyErr_Format(PyExc_ValueError,
                            "memory to register must be contiguous, and not empty");
    return hold(device, (host_memory){.host = PyArray_DATA(array),
                                      .bytes = PyArray_NBYTES(array),
                                      .registered = (PyObject *)array});
}

PyMethodDef gk_host_functions[] = {
    {"allocate_managed", allocate_managed, METH_VARARGS, NULL},
    {"register_host", register_host, METH_VARARGS, NULL},
    {0},
};
