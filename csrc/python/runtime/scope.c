/* The current device, stream and graph: `with` blocks stack up in a context variable.
 *
 * A scope is (Device, Stream or Graph; the outer scope; its thread's number), or None. A context
 * reaches other threads by copy_context(), and new ones inherit it in some Pythons. The scopes of
 * another thread count for nothing. */
#include "python/runtime/graph.h"

uint64_t gk_thread_number(void) { return PyThreadState_GetID(PyThreadState_Get()); }

static bool is_scope(PyObject *scope) {
    if (!PyTuple_CheckExact(scope) || PyTuple_GET_SIZE(scope) != 3) return false;
    PyTypeObject *type = Py_TYPE(PyTuple_GET_ITEM(scope, 0));
    return type == gk.classes.device || type == gk.classes.stream || type == gk.classes.graph;
}

bool gk_is_this_thread(PyObject *number) {
    int overflow;
    return PyLong_CheckExact(number) &&
           (uint64_t)PyLong_AsLongLongAndOverflow(number, &overflow) == gk_thread_number();
}

/* Borrowed: the context keeps it alive. */
static PyObject *innermost_scope(void) {
    PyObject *scope;
    if (PyContextVar_Get(gk.scope, Py_None, &scope) < 0) return NULL;
    Py_DECREF(scope);
    return is_scope(scope) && gk_is_this_thread(PyTuple_GET_ITEM(scope, 2)) ? scope : Py_None;
}

/* The queue of the Stream that opened a scope, or NULL if something else did. */
static gk_queue *scope_queue(PyObject *scope) {
    PyObject *owner = PyTuple_GET_ITEM(scope, 0);
    return Py_IS_TYPE(owner, gk.classes.stream) ? ((StreamObject *)owner)->queue : NULL;
}

static PyObject *set_scope(PyObject *scope, PyObject *result) {
    PyObject *token = PyContextVar_Set(gk.scope, scope);
    if (!token) return NULL;
    Py_DECREF(token);
    return Py_NewRef(result);
}

PyObject *gk_enter_scope(PyObject *self, PyObject *Py_UNUSED(unused)) {
    PyObject *outer = innermost_scope();
    PyObject *scope =
        outer ? Py_BuildValue("OOK", self, outer, (unsigned long long)gk_thread_number()) : NULL;
    if (!scope) return NULL;
    PyObject *result = set_scope(scope, self);
    Py_DECREF(scope);
    return result;
}

PyObject *gk_exit_scope(PyObject *self, PyObject *Py_UNUSED(unused)) {
    PyObject *scope = innermost_scope();
    if (!scope) return NULL;
    if (!is_scope(scope) || PyTuple_GET_ITEM(scope, 0) != self)
        return PyErr_Format(PyExc_RuntimeError, "%R is not the innermost `with` of this thread",
                            self);
    return set_scope(PyTuple_GET_ITEM(scope, 1), Py_None);
}

DeviceObject *gk_current_device(void) {
    PyObject *scope = innermost_scope();
    if (!scope) return NULL;
    if (is_scope(scope)) {
        PyObject *owner = PyTuple_GET_ITEM(scope, 0);
        if (Py_IS_TYPE(owner, gk.classes.graph)) return ((GraphObject *)owner)->device;
        gk_queue *queue = scope_queue(scope);
        return queue ? queue->device : (DeviceObject *)owner;
    }
    if (!gk.default_device) {
        PyObject *found = PyObject_CallOneArg(gk.hooks.find_device, Py_None);
        if (!found) return NULL;
        if (!gk.default_device) gk.default_device = found; /* Another thread may have set it. */
    }
    return (DeviceObject *)gk.default_device;
}

static gk_queue *find_queue(DeviceObject *device, PyObject *scope) {
    for (; is_scope(scope); scope = PyTuple_GET_ITEM(scope, 1)) {
        gk_queue *queue = scope_queue(scope);
        if (queue && queue->device == device) return queue;
    }
    return &device->queue;
}

/* The queue of the innermost graph that is being captured, or NULL. A task's copy of the context
 * can outlive a capture. */
static gk_queue *find_capture(PyObject *scope) {
    for (; gk_capture_count && is_scope(scope); scope = PyTuple_GET_ITEM(scope, 1)) {
        GraphObject *graph = (GraphObject *)PyTuple_GET_ITEM(scope, 0);
        if (Py_IS_TYPE(graph, gk.classes.graph) && graph->queue) return graph->queue;
    }
    return NULL;
}

PyObject *gk_is_capturing(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    PyObject *scope = innermost_scope();
    return scope ? PyBool_FromLong(find_capture(scope) != NULL) : NULL;
}

int gk_forbid_in_capture(const char *what) {
    PyObject *scope = innermost_scope();
    if (!scope) return -1;
    return find_capture(scope) ? gk_refuse_capture(what) : 0;
}

gk_queue *gk_own_queue(DeviceObject *device) {
    PyObject *scope = innermost_scope();
    if (!scope) return NULL;
    gk_queue *capture = find_capture(scope);
    return capture && capture->device == device ? capture : find_queue(device, scope);
}

static gk_queue *choose_queue(DeviceObject *device, PyObject *stream) {
    gk_queue *queue = NULL;
    if (gk_given(stream)) {
        PyObject *ours =
            Py_IS_TYPE(stream, gk.classes.stream) ? stream : gk_unwrap(stream, gk.classes.stream);
        if (!ours) {
            PyErr_Format(PyExc_TypeError,
                         "stream must be a gpukern.Stream or None, not %s; "
                         "gk.Stream.wrap() takes another library's",
                         Py_TYPE(stream)->tp_name);
            return NULL;
        }
        queue = ((StreamObject *)ours)->queue;
    } else {
        if (!device && !(device = gk_current_device())) return NULL;
        PyObject *scope = innermost_scope();
        if (!scope) return NULL;
        queue = is_scope(scope) ? scope_queue(scope) : NULL;
        if (!queue) return find_queue(device, scope);
    }
    if (!device || queue->device == device) return queue;
    PyErr_Format(PyExc_ValueError, "the stream is on %U, but the work is on %U",
                 queue->device->label, device->label);
    return NULL;
}

gk_queue *gk_queue_for(DeviceObject *device, PyObject *stream) {
    gk_queue *queue = choose_queue(device, stream);
    if (!queue || !gk_capture_count) return queue;
    PyObject *scope = innermost_scope();
    if (!scope) return NULL;
    gk_queue *capture = find_capture(scope);
    if (!capture) return queue;
    if (capture->device == queue->device) return capture;
    PyErr_Format(PyExc_ValueError, "the Graph being captured is on %U, but the work is on %U",
                 capture->device->label, queue->device->label);
    return NULL;
}
