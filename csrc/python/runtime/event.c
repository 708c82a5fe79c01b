/* gpukern.Event */
#include "python/runtime/graph.h"
#include "python/runtime/turn.h"

typedef struct {
    PyObject_HEAD
    DeviceObject *device; /* NULL until it is first recorded */
    gk_event event;
} EventObject;

static int require_recorded(EventObject *self, DeviceObject *device) {
    if (!self->device)
        return gk_error(PyExc_ValueError, "the event has not been recorded; call record() first");
    if (!device || device == self->device) return 0;
    return gk_error(PyExc_ValueError, "the event belongs to %U, not to %U", self->device->label,
                    device->label);
}

int gk_queue_after_event(gk_queue *queue, PyObject *event) {
    EventObject *self = (EventObject *)event;
    if (require_recorded(self, queue->device) < 0) return -1;
    return gk_queue_order_after_event(queue, self->event);
}

static PyObject *event_new(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, ":Event", (char *[]){NULL})) return NULL;
    return type->tp_alloc(type, 0);
}

static void event_dealloc(EventObject *self) {
    if (self->device) GK_RELEASE(self->device, destroy_event, self->event);
    gk_free_object(self);
}

static int create(EventObject *self, DeviceObject *device) {
    gk_event event = NULL;
    if (gk_check(device, GK_OPERATE(device, create_event, &event))) return -1;
    if (self->device) { /* Another thread was first. */
        GK_RELEASE(device, destroy_event, event);
        return 0;
    }
    self->device = device;
    self->event = event;
    return 0;
}

static PyObject *record(EventObject *self, PyObject *args, PyObject *kwargs) {
    PyObject *stream = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|O:record", (char *[]){"stream", NULL},
                                     &stream))
        return NULL;
    gk_queue *queue = gk_queue_for(NULL, stream);
    if (!queue || gk_forbid_in_capture("recording an event") < 0 ||
        gk_forbid_library_capture(queue->device) < 0 || gk_catch_up(queue) < 0)
        return NULL;
    if (!self->device && create(self, queue->device) < 0) return NULL;
    if (require_recorded(self, queue->device) < 0) return NULL;
    gk_status status = GK_OPERATE(self->device, record_event, self->event, queue->cache.stream);
    return gk_check(self->device, status) ? NULL : Py_NewRef(self);
}

static int wait_for(EventObject *self, DeviceObject *expected) {
    if (require_recorded(self, expected) < 0 || gk_forbid_in_capture("waiting for an event") < 0)
        return -1;
    gk_status status = GK_OPERATE(self->device, wait_for_event, self->event);
    gk_forget_current_streams();
    if (status == GK_OK) gk_release_finished(self->device);
    return gk_check(self->device, status);
}

static PyObject *synchronize(EventObject *self, PyObject *Py_UNUSED(unused)) {
    return wait_for(self, NULL) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *seconds_since(EventObject *self, PyObject *other) {
    if (!Py_IS_TYPE(other, gk.classes.event))
        return PyErr_Format(PyExc_TypeError, "seconds_since() takes an Event, not %s",
                            Py_TYPE(other)->tp_name);
    EventObject *start = (EventObject *)other;
    if (wait_for(self, NULL) < 0 || wait_for(start, self->device) < 0) return NULL;
    double seconds;
    gk_status status = GK_OPERATE(self->device, time_between, start->event, self->event, &seconds);
    return gk_check(self->device, status) ? NULL : PyFloat_FromDouble(seconds);
}

static PyObject *get_done(EventObject *self, void *Py_UNUSED(closure)) {
    if (require_recorded(self, NULL) < 0) return NULL;
    bool done;
    gk_status status = GK_OPERATE(self->device, query_event, self->event, &done);
    return gk_check(self->device, status) ? NULL : PyBool_FromLong(done);
}

static PyGetSetDef event_properties[] = {
    {"done", (getter)get_done, NULL, "Whether the work before it has finished.", NULL},
    {0},
};

static PyMethodDef event_methods[] = {
    {"record", GK_METHOD(record), METH_VARARGS | METH_KEYWORDS,
     "record($self, /, stream=None)\n--\n\n"
     "Place the event after the stream's work so far, and return it."},
    {"synchronize", GK_METHOD(synchronize), METH_NOARGS,
     "synchronize($self, /)\n--\n\nWait for the work before the event."},
    {"seconds_since", GK_METHOD(seconds_since), METH_O,
     "seconds_since($self, start, /)\n--\n\n"
     "Wait for both events, and return the device time from `start` to this one."},
    {0},
};

static PyType_Slot event_slots[] = {
    {Py_tp_doc, "Event()\n--\n\n"
                "A point in a stream, to wait for or to time. It stays with the device that it is\n"
                "first recorded on."},
    {Py_tp_new, event_new},
    {Py_tp_dealloc, event_dealloc},
    {Py_tp_getset, event_properties},
    {Py_tp_methods, event_methods},
    {0},
};

PyType_Spec gk_event_spec = {"gpukern.Event", sizeof(EventObject), 0, GK_FINAL_CLASS, event_slots};
