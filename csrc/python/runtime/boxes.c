/* Copies between boxes of bytes. A box is an array, NumPy's or ours, of layers of rows of bytes. */
#include "python/array/foreign.h"

static int refuse_layout(void) {
    return gk_error(PyExc_ValueError,
                    "a box needs rows of bytes, at most %d apart, and layers of whole rows",
                    GK_MAX_PITCH);
}

/* Fills in a view that is valid while the array lives, and how it lies in memory. */
static int describe(PyObject *array, gk_view *view, gk_box_layout *layout) {
    PyArrayObject *host = PyArray_Check(array) ? (PyArrayObject *)array : NULL;
    if (!host && !gk_is_array(array)) return refuse_layout();
    *view = host ? (gk_view){(uintptr_t)PyArray_DATA(host), PyArray_NDIM(host),
                             (int64_t *)PyArray_DIMS(host), (int64_t *)PyArray_STRIDES(host)}
                 : ((ArrayObject *)array)->view;
    const int64_t *shape = view->shape, *strides = view->strides;
    if (view->rank != 3 || gk_element_count(3, shape) == 0 || strides[2] != 1 ||
        strides[1] < shape[2] || strides[1] > GK_MAX_PITCH || strides[0] % strides[1] ||
        strides[0] / strides[1] < shape[1])
        return refuse_layout();
    *layout = (gk_box_layout){strides[1], strides[0] / strides[1], host != NULL};
    return 0;
}

static DeviceObject *device_of(PyObject *array) {
    return gk_is_array(array) ? gk_array_device((ArrayObject *)array) : NULL;
}

/* A new reference to what keeps the array until the copy has run. */
static MemoryObject *memory_of(PyObject *array, DeviceObject *device) {
    if (!gk_is_array(array)) return gk_borrow_memory(device, array);
    if (device_of(array) == device)
        return (MemoryObject *)Py_NewRef(((ArrayObject *)array)->memory);
    PyErr_Format(PyExc_ValueError, "cannot copy a box from %U to %U", device_of(array)->label,
                 device->label);
    return NULL;
}

static int require_writable(PyObject *array) {
    if (!gk_is_array(array))
        return PyArray_FailUnlessWriteable((PyArrayObject *)array, "the destination");
    ((ArrayObject *)array)->memory->odd_bools = true; /* Any bytes may arrive. */
    return gk_require_writable((ArrayObject *)array);
}

static bool is_pageable(DeviceObject *device, gk_address address, const gk_box_layout *layout) {
    return layout->on_host && !gk_is_pinned(device, (void *)(uintptr_t)address);
}

static int run(gk_queue *queue, const gk_step *step, bool wait) {
    bool pageable = is_pageable(queue->device, step->to, &step->box.to) ||
                    is_pageable(queue->device, step->from, &step->box.from);
    /* The driver would wait before such a copy too, but without heeding Ctrl-C. */
    if (pageable && gk_wait_for_queue(queue) < 0) return -1;
    if (gk_queue_step(queue, step) < 0) return -1;
    bool touches_host = step->box.to.on_host || step->box.from.on_host;
    return pageable || (wait && touches_host) ? gk_wait_for_queue(queue) : 0;
}

/* With `wait`, or for memory that is not pinned, the host's arrays are free to use afterwards. */
static PyObject *copy_box(PyObject *Py_UNUSED(module), PyObject *args) {
    PyObject *target, *source, *stream;
    int wait;
    gk_view to, from;
    gk_step step = {.kind = GK_STEP_COPY_BOX};
    if (!PyArg_ParseTuple(args, "OOOp", &target, &source, &stream, &wait) ||
        describe(target, &to, &step.box.to) < 0 || describe(source, &from, &step.box.from) < 0)
        return NULL;
    if (!PyArray_CompareLists(to.shape, from.shape, 3)) {
        gk_refuse_shapes("cannot copy into a box of shape %R from one of %R", &to, &from);
        return NULL;
    }
    gk_queue *queue = gk_queue_for(device_of(gk_is_array(target) ? target : source), stream);
    if (!queue || require_writable(target) < 0) return NULL;
    gk_release_finished(queue->device);
    step.to = to.address;
    step.from = from.address;
    step.box.layers = to.shape[0];
    step.box.rows = to.shape[1];
    step.box.width = to.shape[2];
    step.to_memory = memory_of(target, queue->device);
    step.from_memory = step.to_memory ? memory_of(source, queue->device) : NULL;
    int result = step.from_memory ? run(queue, &step, wait) : -1;
    Py_XDECREF(step.to_memory);
    Py_XDECREF(step.from_memory);
    return result < 0 ? NULL : Py_NewRef(Py_None);
}

PyMethodDef gk_box_functions[] = {{"copy_box", copy_box, METH_VARARGS, NULL}, {0}};
