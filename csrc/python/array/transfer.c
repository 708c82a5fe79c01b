/* Moving data between NumPy and a device. */
#include "python/array/foreign.h"

static gk_view host_view(PyArrayObject *host) {
    return (gk_view){0, PyArray_NDIM(host), (int64_t *)PyArray_DIMS(host), NULL};
}

static int require_shape(const ArrayObject *array, const gk_view *other) {
    if (other->rank == array->view.rank &&
        PyArray_CompareLists(other->shape, array->view.shape, other->rank))
        return 0;
    return gk_refuse_shapes("the device array has shape %R, but the other has %R", &array->view,
                            other);
}

/* Queues a copy between a contiguous array and pinned memory, which is kept until that has run. */
static int start_transfer(gk_queue *queue, PyArrayObject *host, const gk_step *step) {
    gk_release_finished(queue->device);
    MemoryObject *memory = gk_borrow_memory(queue->device, (PyObject *)host);
    int result = memory && gk_use_memory(memory, queue) == 0 ? gk_queue_step(queue, step) : -1;
    Py_XDECREF(memory);
    return result;
}

/* Copies between contiguous arrays of the same size. Only pinned memory can do without `wait`. */
static int transfer(gk_queue *queue, ArrayObject *array, PyArrayObject *host, bool up, bool wait) {
    void *data = PyArray_DATA(host);
    gk_address address = array->view.address;
    size_t bytes = array->size * array->itemsize;
    if (up && array->type == GK_BOOL) /* A graph reads the host's bytes later. */
        array->memory->odd_bools |= queue->graph || gk_has_odd_bools(host);
    if (!wait && gk_is_pinned(queue->device, data))
        return start_transfer(queue, host,
                              &(gk_step){.kind = up ? GK_STEP_UPLOAD : GK_STEP_DOWNLOAD,
                                         .to = up ? address : (gk_address)data,
                                         .from = up ? (gk_address)data : address,
                                         .to_memory = up ? array->memory : NULL,
                                         .from_memory = up ? NULL : array->memory,
                                         .bytes = bytes});
    if (!wait && queue->graph)
        return gk_error(PyExc_RuntimeError,
                        "a Graph can copy with wait=False only to and from a C-contiguous array of "
                        "gk.pinned_empty() that has the device array's dtype");
    return up ? gk_queue_upload(queue, gk_place_of(array), data, bytes)
              : gk_queue_download(queue, data, gk_place_of(array), bytes);
}

/* `host` is contiguous, with the array's shape and dtype. */
static int download_into(gk_queue *queue, ArrayObject *array, PyArrayObject *host, bool wait) {
    if (array->size == 0) return 0;
    ArrayObject *source = array->contiguous ? (ArrayObject *)Py_NewRef(array)
                                            : gk_copy_as(queue, array, array->dtype);
    int result = source ? transfer(queue, source, host, false, wait) : -1;
    Py_XDECREF(source);
    return result;
}

static PyObject *download_new(gk_queue *queue, ArrayObject *array, bool wait) {
    const gk_view *view = &array->view;
    PyObject *host =
        wait ? PyArray_Empty(view->rank, view->shape, (PyArray_Descr *)Py_NewRef(array->dtype), 0)
             : gk_new_pinned(queue->device, array->dtype, view->rank, view->shape);
    if (host && download_into(queue, array, (PyArrayObject *)host, wait) < 0) Py_CLEAR(host);
    return host;
}

PyObject *gk_download(gk_queue *queue, ArrayObject *array) {
    return download_new(queue, array, true);
}

static int download_to(gk_queue *queue, ArrayObject *array, PyObject *out, bool wait) {
    if (!PyArray_Check(out))
        return gk_error(PyExc_TypeError, "out must be a NumPy array, not %s",
                        Py_TYPE(out)->tp_name);
    PyArrayObject *host = (PyArrayObject *)out;
    gk_view view = host_view(host);
    if (!PyArray_EquivTypes(PyArray_DESCR(host), array->dtype))
        return gk_error(PyExc_TypeError, "the device array has dtype %S, but out has %S",
                        array->dtype, PyArray_DESCR(host));
    if (require_shape(array, &view) < 0 || PyArray_FailUnlessWriteable(host, "out") < 0) return -1;
    if (PyArray_IS_C_CONTIGUOUS(host)) return download_into(queue, array, host, wait);
    PyObject *temporary = gk_download(queue, array);
    int result = temporary ? PyArray_CopyInto(host, (PyArrayObject *)temporary) : -1;
    Py_XDECREF(temporary);
    return result;
}

PyObject *gk_array_get(ArrayObject *self, PyObject *args, PyObject *kwargs) {
    PyObject *out = NULL, *stream = NULL;
    int wait = true;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|O$Op:get",
                                     (char *[]){"out", "stream", "wait", NULL}, &out, &stream,
                                     &wait))
        return NULL;
    gk_queue *queue = gk_queue_for(gk_array_device(self), stream);
    if (!queue) return NULL;
    if (!gk_given(out)) return download_new(queue, self, wait);
    return download_to(queue, self, out, wait) < 0 ? NULL : Py_NewRef(out);
}

PyObject *gk_array_to_numpy(ArrayObject *self, PyObject *args, PyObject *kwargs) {
    PyObject *dtype = NULL, *copy = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|OO:__array__",
                                     (char *[]){"dtype", "copy", NULL}, &dtype, &copy))
        return NULL;
    if (copy == Py_False)
        return PyErr_Format(PyExc_ValueError, "a device array reaches NumPy only as a copy");
    gk_queue *queue = gk_own_queue(gk_array_device(self));
    PyObject *host = queue ? gk_download(queue, self) : NULL;
    if (host && gk_given(dtype)) Py_SETREF(host, PyObject_CallMethod(host, "astype", "(O)", dtype));
    return host;
}

static bool is_all_zero(const char *bytes, int64_t count) {
    return bytes[0] == 0 && memcmp(bytes, bytes + 1, count - 1) == 0;
}

/* `host` is contiguous, has the array's dtype, and is broadcast. */
static int upload_from(gk_queue *queue, ArrayObject *array, PyArrayObject *host, bool wait) {
    gk_view view = host_view(host);
    if (view.rank > GK_MAX_DIMENSIONS) return gk_refuse_rank();
    if (array->contiguous) {
        int64_t bytes = array->size * array->itemsize;
        bool whole = view.rank == array->view.rank &&
                     PyArray_CompareLists(view.shape, array->view.shape, view.rank);
        if (whole || (view.rank == 0 && is_all_zero(PyArray_DATA(host), array->itemsize))) {
            if (bytes == 0) return 0;
            if (whole) return transfer(queue, array, host, true, wait);
            return gk_queue_fill(queue, gk_place_of(array), 0, bytes);
        }
    }
    ArrayObject *staged = gk_new_array(queue, array->dtype, view.rank, view.shape);
    int result = staged && upload_from(queue, staged, host, wait) == 0
                     ? gk_copy_array(queue, array, staged)
                     : -1;
    Py_XDECREF(staged);
    return result;
}

static PyArrayObject *to_host_array(PyObject *value, PyArray_Descr *dtype) {
    return (PyArrayObject *)PyArray_FromAny(value, (PyArray_Descr *)Py_NewRef(dtype), 0, 0,
                                            NPY_ARRAY_C_CONTIGUOUS | NPY_ARRAY_FORCECAST, NULL);
}

/* Conversion would drop a mask, and expose the values under it. */
static int refuse_masked(PyObject *value) {
    if (!PyArray_Check(value) || PyArray_CheckExact(value) ||
        !PyObject_HasAttrString(value, "mask"))
        return 0;
    PyObject *mask = PyObject_GetAttrString(value, "mask");
    if (mask) Py_SETREF(mask, PyArray_FROM_O(mask));
    npy_intp masked = mask ? PyArray_CountNonzero((PyArrayObject *)mask) : -1;
    Py_XDECREF(mask);
    if (masked <= 0) return (int)masked;
    return gk_error(PyExc_TypeError, "a device array has no mask; pass the masked array's "
                                     "filled() or compressed()");
}

/* A new reference to `value` as a device array on the same device, or as a NumPy array that
 * upload_from can take. */
static PyObject *prepare_source(ArrayObject *array, PyObject *value) {
    if (value == Py_None) /* NumPy would make it NaN. */
        return PyErr_Format(PyExc_TypeError, "cannot store None in a device array");
    if (refuse_masked(value) < 0) return NULL;
    PyObject *source = gk_share_array(value);
    if (source == Py_None) Py_SETREF(source, (PyObject *)to_host_array(value, array->dtype));
    if (!source || !gk_is_array(source)) return source;
    DeviceObject *device = gk_array_device((ArrayObject *)source);
    if (device == gk_array_device(array)) return source;
    Py_DECREF(source);
    return PyErr_Format(PyExc_ValueError, "cannot copy from %U to %U; use to_device()",
                        device->label, gk_array_device(array)->label);
}

typedef enum { ANY_SHAPE, SAME_SHAPE, ONE_VALUE } shape_rule;

static int store(ArrayObject *array, PyObject *value, PyObject *stream, shape_rule rule,
                 bool wait) {
    gk_queue *queue = gk_queue_for(gk_array_device(array), stream);
    if (!queue || gk_require_writable(array) < 0) return -1;
    PyObject *source = prepare_source(array, value);
    if (!source) return -1;
    bool on_device = gk_is_array(source);
    gk_view view = on_device ? ((ArrayObject *)source)->view : host_view((PyArrayObject *)source);
    int result = 0;
    if (rule == SAME_SHAPE) result = require_shape(array, &view);
    if (rule == ONE_VALUE && view.rank > 0)
        result = gk_error(PyExc_ValueError, "fill() takes one value; assign arrays to x[...]");
    if (result == 0)
        result = on_device ? gk_copy_array(queue, array, (ArrayObject *)source)
                           : upload_from(queue, array, (PyArrayObject *)source, wait);
    Py_DECREF(source);
    return result;
}

/* Python's integers have no dtype: they suit any number that they fit, which storing checks. */
static int holds_only_integers(PyObject *value) {
    PyArrayObject *items = (PyArrayObject *)PyArray_FROM_OTF(value, NPY_OBJECT, NPY_ARRAY_CARRAY);
    if (!items) return -1;
    PyObject **item = (PyObject **)PyArray_DATA(items);
    npy_intp left = PyArray_SIZE(items);
    while (left > 0 && (PyLong_Check(item[left - 1]) || PyArray_IsScalar(item[left - 1], Integer)))
        --left;
    Py_DECREF(items);
    return left == 0;
}

static int require_same_kind(const ArrayObject *array, PyObject *value) {
    bool typed = gk_is_array(value) || PyArray_Check(value);
    if (!typed && PyDataType_HASFIELDS(array->dtype)) return 0; /* Tuples are its records. */
    PyObject *data = typed ? Py_NewRef(value) : PyArray_FROM_O(value);
    if (!data) return -1;
    PyArray_Descr *dtype =
        gk_is_array(data) ? ((ArrayObject *)data)->dtype : PyArray_DESCR((PyArrayObject *)data);
    int suits = PyArray_CanCastTypeTo(dtype, array->dtype, NPY_SAME_KIND_CASTING);
    if (!suits && !typed && (!PyDataType_ISBOOL(array->dtype) || array->size == 0))
        suits = holds_only_integers(value);
    if (!suits)
        PyErr_Format(PyExc_TypeError,
                     "setting %S data in a %S array would lose information; cast it first", dtype,
                     array->dtype);
    Py_DECREF(data);
    return suits > 0 ? 0 : -1;
}

PyObject *gk_array_set(ArrayObject *self, PyObject *args, PyObject *kwargs) {
    PyObject *host, *stream = NULL;
    int wait = true;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|$Op:set",
                                     (char *[]){"host", "stream", "wait", NULL}, &host, &stream,
                                     &wait))
        return NULL;
    PyObject *shared = gk_share_array(host);
    if (!shared) return NULL;
    if (shared != Py_None) host = shared;
    bool failed =
        require_same_kind(self, host) < 0 || store(self, host, stream, SAME_SHAPE, wait) < 0;
    Py_DECREF(shared);
    return failed ? NULL : Py_NewRef(Py_None);
}

PyObject *gk_array_fill(ArrayObject *self, PyObject *args, PyObject *kwargs) {
    PyObject *value, *stream = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|$O:fill", (char *[]){"value", "stream", NULL},
                                     &value, &stream))
        return NULL;
    return store(self, value, stream, ONE_VALUE, true) < 0 ? NULL : Py_NewRef(Py_None);
}

int gk_array_assign(ArrayObject *self, PyObject *index, PyObject *value) {
    if (!value) return gk_error(PyExc_ValueError, "cannot delete array elements");
    if (!gk_is_basic_index(index)) {
        PyObject *none =
            PyObject_CallFunctionObjArgs(gk.hooks.assign_by_arrays, self, index, value, NULL);
        Py_XDECREF(none);
        return none ? 0 : -1;
    }
    PyObject *target = gk_view_at(self, index);
    int result = target ? store((ArrayObject *)target, value, NULL, ANY_SHAPE, true) : -1;
    Py_XDECREF(target);
    return result;
}

PyObject *gk_array_to_device(ArrayObject *self, PyObject *args, PyObject *kwargs) {
    PyObject *name, *stream = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|$O:to_device",
                                     (char *[]){"device", "stream", NULL}, &name, &stream))
        return NULL;
    DeviceObject *device = gk_device_from(name);
    if (!device) return NULL;
    gk_queue *to = gk_given(stream) ? gk_queue_for(device, stream) : gk_own_queue(device);
    if (to && device == gk_array_device(self)) return Py_NewRef(self);
    gk_queue *from = to ? gk_own_queue(gk_array_device(self)) : NULL;
    PyObject *host = from ? gk_download(from, self) : NULL;
    ArrayObject *copy =
        host ? gk_new_array(to, self->dtype, self->view.rank, self->view.shape) : NULL;
    if (copy && upload_from(to, copy, (PyArrayObject *)host, true) < 0) Py_CLEAR(copy);
    Py_XDECREF(host);
    return (PyObject *)copy;
}
