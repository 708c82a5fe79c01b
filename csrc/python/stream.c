/* gpukern.Stream */
#include "python/device.h"

int gk_wait_for_queue(gk_queue *queue) {
    gk_device *device = queue->device->device;
    uint64_t launches = queue->device->launches;
    gk_status status =
        GK_WITHOUT_GIL(device->operations->wait_for_stream(device, queue->cache.stream));
    if (status == GK_OK && launches > queue->finished) queue->finished = launches;
    return gk_check(queue->device, status);
}

static gk_status query(gk_queue *queue, bool *done) {
    gk_device *device = queue->device->device;
    return device->operations->query_stream(device, queue->cache.stream, done);
}

/* An idle queue that has finished its work, or else a new one. */
static gk_queue *take_queue(DeviceObject *owner) {
    for (gk_queue **link = &owner->idle_queues, *queue; (queue = *link); link = &queue->next_idle) {
        bool done;
        if (gk_check(owner, query(queue, &done))) return NULL;
        if (!done) continue;
        *link = queue->next_idle;
        return queue;
    }
    gk_queue *queue = PyMem_RawCalloc(1, sizeof *queue);
    if (!queue) return (gk_queue *)PyErr_NoMemory();
    gk_device *device = owner->device;
    gk_stream stream = NULL;
    if (gk_check(owner, GK_WITHOUT_GIL(device->operations->create_stream(device, &stream)))) {
        PyMem_RawFree(queue);
        return NULL;
    }
    queue->device = owner;
    gk_pool_add_cache(&owner->pool, &queue->cache, stream);
    return queue;
}

static PyObject *stream_new(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    PyObject *name = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|O:Stream", (char *[]){"device", NULL}, &name))
        return NULL;
    DeviceObject *device = gk_device_from(name);
    StreamObject *self = device ? (StreamObject *)type->tp_alloc(type, 0) : NULL;
    if (self && !(self->queue = take_queue(device))) Py_CLEAR(self);
    return (PyObject *)self;
}

static void stream_dealloc(StreamObject *self) {
    if (self->weak_references) PyObject_ClearWeakRefs((PyObject *)self);
    if (self->queue) {
        self->queue->next_idle = self->queue->device->idle_queues;
        self->queue->device->idle_queues = self->queue;
    }
    gk_free_object(self);
}

static PyObject *stream_repr(StreamObject *self) {
    return PyUnicode_FromFormat("<Stream on %U at %p>", self->queue->device->label, self);
}

static PyObject *get_device(StreamObject *self, void *Py_UNUSED(closure)) {
    return Py_NewRef(self->queue->device);
}

static PyObject *get_done(StreamObject *self, void *Py_UNUSED(closure)) {
    bool done;
    return gk_check(self->queue->device, query(self->queue, &done)) ? NULL : PyBool_FromLong(done);
}

static PyObject *synchronize(StreamObject *self, PyObject *Py_UNUSED(unused)) {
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
    return gk_check(device,
                    gk_order_streams(device->device, queue->cache.stream, awaited->cache.stream));
}

static PyObject *wait_for(StreamObject *self, PyObject *other) {
    return queue_after(self->queue, other) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyGetSetDef stream_properties[] = {
    {"device", (getter)get_device, NULL, "The device that runs its work.", NULL},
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
