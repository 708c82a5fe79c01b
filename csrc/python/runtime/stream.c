/* gpukern.Stream */
#include "python/runtime/graph.h"
#include "python/runtime/turn.h"

#include <sys/mman.h>

/* Each thread's own default stream. Any higher handle is a pointer. */
#define PER_THREAD_STREAM 2

int gk_check_stream_handle(DeviceObject *device, unsigned long long handle) {
    if (!device->device->queues_launches || handle <= PER_THREAD_STREAM) return 0;
    /* An asynchronous msync does nothing but look the page up. */
    void *page = (void *)(handle - handle % (size_t)sysconf(_SC_PAGESIZE));
    if (msync(page, 1, MS_ASYNC) == 0 || errno != ENOMEM) return 0;
    return gk_error(PyExc_ValueError, "%llu is not the handle of a stream", handle);
}

static PyObject *stream_new(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    PyObject *name = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|O:Stream", (char *[]){"device", NULL}, &name))
        return NULL;
    DeviceObject *device = gk_device_from(name);
    StreamObject *self = device ? (StreamObject *)type->tp_alloc(type, 0) : NULL;
    if (self && !(self->queue = gk_take_queue(device))) Py_CLEAR(self);
    return (PyObject *)self;
}

static PyObject *from_handle(PyTypeObject *type, PyObject *args) {
    DeviceObject *device;
    unsigned long long handle;
    PyObject *wrapped;
    if (!PyArg_ParseTuple(args, "O!KO", gk.classes.device, &device, &handle, &wrapped) ||
        gk_check_stream_handle(device, handle) < 0)
        return NULL;
    StreamObject *self = (StreamObject *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->wrapped = Py_NewRef(wrapped);
    self->queue = handle <= GK_LEGACY_STREAM ? &device->queue : gk_take_queue(device);
    if (self->queue && handle > GK_LEGACY_STREAM) self->queue->foreign = (gk_stream)handle;
    /* This fails if the stream is another device's. */
    if (!self->queue || gk_catch_up(self->queue) < 0) Py_CLEAR(self);
    return (PyObject *)self;
}

static void stream_dealloc(StreamObject *self) {
    if (self->weak_references) PyObject_ClearWeakRefs((PyObject *)self);
    if (self->queue && self->queue != &self->queue->device->queue) gk_return_queue(self->queue);
    Py_XDECREF(self->wrapped);
    gk_free_object(self);
}

static gk_stream handle_of(const StreamObject *self) {
    return self->queue->foreign ? self->queue->foreign : self->queue->cache.stream;
}

static PyObject *stream_repr(StreamObject *self) {
    return PyUnicode_FromFormat("<Stream on %U at %p>", self->queue->device->label, self);
}

static PyObject *get_device(StreamObject *self, void *Py_UNUSED(closure)) {
    return Py_NewRef(self->queue->device);
}

static PyObject *get_handle(StreamObject *self, void *Py_UNUSED(closure)) {
    gk_queue *queue = self->queue;
    if (queue->cache.stream && !queue->foreign) queue->handle_is_known = true;
    return PyLong_FromVoidPtr(handle_of(self));
}

static PyObject *get_done(StreamObject *self, void *Py_UNUSED(closure)) {
    DeviceObject *owner = self->queue->device;
    bool done;
    gk_stream handle = handle_of(self);
    gk_status status = GK_OPERATE(owner, query_stream, handle, &done);
    if (status == GK_OK) gk_release_finished(owner);
    return gk_check(owner, status) ? NULL : PyBool_FromLong(done);
}

static PyObject *synchronize(StreamObject *self, PyObject *Py_UNUSED(unused)) {
    if (gk_forbid_in_capture("waiting for a stream") < 0) return NULL;
    return gk_wait_for_queue(self->queue) < 0 ? NULL : Py_NewRef(Py_None);
}

static int queue_after(gk_queue *queue, PyObject *other) {
    if (Py_IS_TYPE(other, gk.classes.event)) return gk_queue_after_event(queue, other);
    if (!Py_IS_TYPE(other, gk.classes.stream))
        return gk_error(PyExc_TypeError, "a stream can wait for an Event or a Stream, not %s",
                        Py_TYPE(other)->tp_name);
    DeviceObject *device = queue->device;
    gk_queue *awaited = gk_queue_for(device, other);
    if (!awaited) return -1;
    if (queue->graph) return 0; /* A graph's steps run in order. */
    gk_turn turn = {.queue = queue};
    if (gk_catch_up(awaited) < 0 || gk_begin_turn(&turn) < 0) return -1;
    return gk_end_turn(&turn, GK_WITHOUT_GIL(gk_order_streams(device->device, queue->cache.stream,
                                                              awaited->cache.stream)));
}

static PyObject *wait_for(StreamObject *self, PyObject *other) {
    gk_queue *queue = gk_queue_for(NULL, (PyObject *)self);
    return !queue || queue_after(queue, other) < 0 ? NULL : Py_NewRef(Py_None);
}

GK_HOOK_METHOD(wrap_stream)
GK_HOOK_METHOD(cuda_stream)

static PyGetSetDef stream_properties[] = {
    {"device", (getter)get_device, NULL, "The device that runs its work.", NULL},
    {"handle", (getter)get_handle, NULL,
     "The CUstream as an integer, for other libraries. On the CPU device it is only a number.",
     NULL},
    {"done", (getter)get_done, NULL, "Whether all its work has finished.", NULL},
    {0},
};

static PyMemberDef stream_members[] = {
    {"__weaklistoffset__", T_PYSSIZET, offsetof(StreamObject, weak_references), READONLY, NULL},
    {0},
};

static PyMethodDef stream_methods[] = {
    {"synchronize", GK_METHOD(synchronize), METH_NOARGS,
     "synchronize($self, /)\n--\n\nWait for all work on this stream."},
    {"wait", GK_METHOD(wait_for), METH_O,
     "wait($self, other, /)\n--\n\n"
     "Make later work on this stream follow an Event, or what another Stream has queued."},
    {"wrap", GK_METHOD(wrap_stream), GK_WITH_KEYWORDS | METH_CLASS,
     "wrap($type, stream, /, *, device=None)\n--\n\n"
     "A Stream whose work takes its place in another library's stream, which it keeps alive.\n\n"
     "That is an object with __cuda_stream__, CuPy's or PyTorch's stream, or an integer handle."},
    {"_from_handle", GK_METHOD(from_handle), METH_VARARGS | METH_CLASS, NULL},
    {"__cuda_stream__", GK_METHOD(cuda_stream), GK_WITH_KEYWORDS, NULL},
    {"__enter__", gk_enter_scope, METH_NOARGS, NULL},
    {"__exit__", gk_exit_scope, METH_VARARGS, NULL},
    {0},
};

static PyType_Slot stream_slots[] = {
    {Py_tp_doc, "Stream(device=None)\n--\n\n"
                "A queue of work that may overlap with that of other streams.\n\n"
                "`with stream:` makes it and its device current for this thread and block.\n"
                "Work on the default stream is ordered against every stream's."},
    {Py_tp_new, stream_new},
    {Py_tp_dealloc, stream_dealloc},
    {Py_tp_repr, stream_repr},
    {Py_tp_getset, stream_properties},
    {Py_tp_members, stream_members},
    {Py_tp_methods, stream_methods},
    {0},
};

PyType_Spec gk_stream_spec = {"gpukern.Stream", sizeof(StreamObject), 0, GK_FINAL_CLASS,
                              stream_slots};
