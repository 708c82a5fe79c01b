/* gpukern.Graph
 *
 * Steps are recorded here and not by the driver's stream capture, under which an allocation, a
 * compile or another thread's wait would be an error. */
#include "python/runtime/graph.h"
#include "python/runtime/turn.h"

Py_ssize_t gk_capture_count;

int gk_refuse_capture(const char *what) {
    return gk_error(PyExc_RuntimeError,
                    "%s cannot be captured in a Graph, whose work runs only when it is launched. "
                    "Do it outside the `with`, or keep results on the device with out=.",
                    what);
}

int gk_capture_memory(gk_queue *queue, MemoryObject *memory) {
    return PyDict_SetItem(queue->graph->memories, (PyObject *)memory, Py_None);
}

int gk_forbid_captured(MemoryObject *memory, const char *what) {
    gk_queue *queue = gk_own_queue(memory->device);
    if (!queue) return -1;
    int captured = queue->graph ? PyDict_Contains(queue->graph->memories, (PyObject *)memory) : 0;
    return captured > 0 ? gk_refuse_capture(what) : captured;
}

int gk_capture_step(gk_queue *queue, const gk_step *step) {
    GraphObject *self = queue->graph;
    if (self->step_count == self->step_capacity) {
        size_t capacity = 2 * self->step_capacity + 16;
        gk_step *steps = PyMem_Realloc(self->steps, capacity * sizeof *steps);
        if (!steps) {
            PyErr_NoMemory();
            return -1;
        }
        self->steps = steps;
        self->step_capacity = capacity;
    }
    self->steps[self->step_count++] = *step;
    return 0;
}

static size_t padded(size_t bytes) { return (bytes + 15) & ~(size_t)15; }

static size_t text_bytes(const char *text) { return text ? strlen(text) + 1 : 0; }

/* Copies to `*end`, and moves that on. */
static void *append(char **end, const void *data, size_t bytes) {
    if (!data) return NULL;
    void *copy = memcpy(*end, data, bytes);
    *end += padded(bytes);
    return copy;
}

/* The launch and everything that it points to, in one allocation. */
static gk_launch *copy_launch(const KernelObject *kernel, const gk_launch *launch) {
    const gk_parameter *parameters = kernel->parameters.members;
    size_t count = kernel->parameters.member_count, pointer_bytes = count * sizeof(void *);
    size_t region_bytes = launch->region_count * sizeof(gk_region);
    size_t bytes = padded(sizeof *launch) + padded(pointer_bytes) + padded(region_bytes);
    for (size_t i = 0; i < count; ++i) bytes += padded(parameters[i].size);
    for (size_t i = 0; i < launch->region_count; ++i)
        bytes += padded(text_bytes(launch->regions[i].name)) +
                 padded(text_bytes(launch->regions[i].dtype));
    char *end = PyMem_Malloc(bytes);
    if (!end) return (gk_launch *)PyErr_NoMemory();
    gk_launch *copy = append(&end, launch, sizeof *launch);
    copy->parameters = (void **)append(&end, (void *)launch->parameters, pointer_bytes);
    for (size_t i = 0; i < count; ++i)
        copy->parameters[i] = append(&end, launch->parameters[i], parameters[i].size);
    gk_region *regions = append(&end, launch->regions, region_bytes);
    for (size_t i = 0; i < launch->region_count; ++i) {
        regions[i].name = append(&end, regions[i].name, text_bytes(regions[i].name));
        regions[i].dtype = append(&end, regions[i].dtype, text_bytes(regions[i].dtype));
    }
    copy->regions = regions;
    return copy;
}

int gk_capture_launch(gk_queue *queue, KernelObject *kernel, const gk_launch *launch) {
    GraphObject *self = queue->graph;
    if (PyDict_SetItem(self->names, kernel->name, Py_None) < 0) return -1;
    gk_launch *copy = copy_launch(kernel, launch);
    if (copy && gk_capture_step(queue, &(gk_step){.kind = GK_STEP_LAUNCH, .launch = copy}) == 0) {
        if (PyList_Append(self->launched, (PyObject *)kernel) == 0) return 0;
        --self->step_count;
    }
    PyMem_Free(copy);
    return -1;
}

static void forget_steps(GraphObject *self) {
    for (size_t i = 0; i < self->step_count; ++i) PyMem_Free((void *)self->steps[i].launch);
    PyMem_Free(self->steps);
    self->steps = NULL;
    self->step_count = self->step_capacity = 0;
    Py_CLEAR(self->memories);
    Py_CLEAR(self->launched);
    Py_CLEAR(self->names);
}

static void stop_capturing(GraphObject *self) {
    gk_return_queue(self->queue);
    self->queue = NULL;
    self->state = GK_GRAPH_ABANDONED;
    --gk_capture_count;
}

static PyObject *graph_new(PyTypeObject *type, PyObject *args, PyObject *kwargs) {
    PyObject *name = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|O:Graph", (char *[]){"device", NULL}, &name))
        return NULL;
    DeviceObject *device = gk_device_from(name);
    GraphObject *self = device ? (GraphObject *)type->tp_alloc(type, 0) : NULL;
    if (!self) return NULL;
    self->device = device;
    if ((self->launched = PyList_New(0)) && (self->names = PyDict_New()) &&
        (self->memories = PyDict_New()) && (self->replaying = PyThread_allocate_lock()))
        return (PyObject *)self;
    Py_DECREF(self);
    return PyErr_NoMemory();
}

static void graph_dealloc(GraphObject *self) {
    if (self->weak_references) PyObject_ClearWeakRefs((PyObject *)self);
    if (self->queue) stop_capturing(self);
    if (self->built) GK_RELEASE(self->device, destroy_graph, self->built);
    if (self->replaying) PyThread_free_lock(self->replaying);
    forget_steps(self);
    gk_free_object(self);
}

static PyObject *enter(GraphObject *self, PyObject *unused) {
    gk_queue *queue = gk_take_queue(self->device);
    if (!queue) return NULL;
    if (self->state != GK_GRAPH_NEW) {
        gk_return_queue(queue);
        return PyErr_Format(PyExc_RuntimeError, "a Graph is captured only once; make a new one");
    }
    self->state = GK_GRAPH_CAPTURING;
    self->queue = queue;
    queue->graph = self;
    ++gk_capture_count;
    PyObject *result = gk_enter_scope((PyObject *)self, unused);
    if (!result) stop_capturing(self);
    return result;
}

static int build(GraphObject *self) {
    gk_device *device = self->device->device;
    if (!device->operations->build_graph || !self->step_count) return 0;
    return gk_check(self->device, GK_OPERATE(self->device, build_graph, self->steps,
                                             self->step_count, &self->built));
}

static PyObject *leave(GraphObject *self, PyObject *exception) {
    PyObject *result = gk_exit_scope((PyObject *)self, exception);
    if (!result || !self->queue) return result;
    stop_capturing(self);
    bool failed = PyTuple_GET_SIZE(exception) > 0 && PyTuple_GET_ITEM(exception, 0) != Py_None;
    if (!failed && build(self) == 0) {
        self->state = GK_GRAPH_READY;
        return result;
    }
    forget_steps(self);
    if (!failed) Py_CLEAR(result);
    return result;
}

static int use_memories(GraphObject *self, gk_queue *queue) {
    if (queue == self->last_queue && !queue->graph) return 0;
    PyObject *memory;
    for (Py_ssize_t position = 0; PyDict_Next(self->memories, &position, &memory, NULL);)
        if (gk_use_memory((MemoryObject *)memory, queue) < 0) return -1;
    self->last_queue = queue->graph ? NULL : queue;
    return 0;
}

/* Memory may have been shared since the capture. */
static MemoryObject *next_shared(GraphObject *self, Py_ssize_t *position) {
    PyObject *memory;
    while (self->device->has_shared && PyDict_Next(self->memories, position, &memory, NULL))
        if (((MemoryObject *)memory)->shared) return (MemoryObject *)memory;
    return NULL;
}

static int recall_loans(GraphObject *self) {
    Py_ssize_t position = 0;
    for (MemoryObject *memory; (memory = next_shared(self, &position));)
        if (memory->graph_may_write && gk_recall_loans(memory, NULL) < 0) return -1;
    return 0;
}

static int launch_built(GraphObject *self, gk_queue *queue) {
    if (gk_find_sanitizing(self->device) < 0) return -1;
    gk_turn turn = {.queue = queue};
    Py_ssize_t position = 0;
    for (MemoryObject *memory; (memory = next_shared(self, &position));)
        if (gk_turn_add(&turn, memory) < 0) return -1;
    if (gk_begin_turn(&turn) < 0) return -1;
    gk_status status = GK_OPERATE(self->device, launch_graph, queue->cache.stream, self->built);
    PyObject *name;
    for (position = 0; status == GK_OK && PyDict_Next(self->names, &position, &name, NULL);)
        gk_note_launch(queue, name);
    return gk_end_turn(&turn, status);
}

static int queue_steps(GraphObject *self, gk_queue *queue) {
    Py_ssize_t launches = 0;
    for (size_t i = 0; i < self->step_count; ++i) {
        const gk_step *step = &self->steps[i];
        if (PyErr_CheckSignals() < 0) return -1;
        if (step->kind != GK_STEP_LAUNCH) {
            if (gk_queue_step(queue, step) < 0) return -1;
            continue;
        }
        gk_launch launch = *step->launch;
        KernelObject *kernel = (KernelObject *)PyList_GET_ITEM(self->launched, launches++);
        if (gk_start_kernel(kernel, queue, &launch) < 0) return -1;
    }
    return 0;
}

/* Launches of one graph share its temporaries, so they take turns, as a built graph's do. */
static int replay(GraphObject *self, gk_queue *queue, gk_queue *previous) {
    for (bool locked = PyThread_acquire_lock(self->replaying, NOWAIT_LOCK); !locked;) {
        if (PyErr_CheckSignals() < 0) return -1;
        PyThreadState *thread = PyEval_SaveThread();
        locked = PyThread_acquire_lock_timed(self->replaying, GK_INTERRUPT_INTERVAL_NS / 1000, 0) ==
                 PY_LOCK_ACQUIRED;
        PyEval_RestoreThread(thread);
    }
    int result = 0;
    if (previous && previous != queue && !queue->graph)
        result = gk_follow(self->device, queue->cache.stream, previous->cache.stream);
    if (result == 0) result = queue_steps(self, queue);
    PyThread_release_lock(self->replaying);
    return result;
}

static PyObject *launch(GraphObject *self, PyObject *args, PyObject *kwargs) {
    static const char *const reasons[] = {
        [GK_GRAPH_NEW] = "it has captured nothing; queue its work inside `with graph:`",
        [GK_GRAPH_CAPTURING] = "it is still being captured; launch it after the `with`",
        [GK_GRAPH_ABANDONED] = "its capture ended with an exception",
    };
    PyObject *stream = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "|$O:launch", (char *[]){"stream", NULL},
                                     &stream))
        return NULL;
    if (self->state != GK_GRAPH_READY)
        return PyErr_Format(PyExc_RuntimeError, "cannot launch the Graph: %s",
                            reasons[self->state]);
    gk_queue *queue = gk_queue_for(self->device, stream), *previous = self->last_queue;
    if (!queue || use_memories(self, queue) < 0 || recall_loans(self) < 0) return NULL;
    bool whole = self->built && self->device->device->operations->launch_graph && !queue->graph &&
                 !gk.wait_after_launch;
    int result = whole ? launch_built(self, queue) : replay(self, queue, previous);
    return result < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *graph_repr(GraphObject *self) {
    return PyUnicode_FromFormat("<Graph of %zu step%s on %U>", self->step_count,
                                self->step_count == 1 ? "" : "s", self->device->label);
}

static PyMemberDef graph_members[] = {
    {"device", T_OBJECT_EX, offsetof(GraphObject, device), READONLY,
     "The device that runs its work."},
    {"__weaklistoffset__", T_PYSSIZET, offsetof(GraphObject, weak_references), READONLY, NULL},
    {0},
};

static PyMethodDef graph_methods[] = {
    {"launch", GK_METHOD(launch), GK_WITH_KEYWORDS,
     "launch($self, /, *, stream=None)\n--\n\n"
     "Queue the captured work, on the same arrays and with the same scalars."},
    {"__enter__", GK_METHOD(enter), METH_NOARGS, NULL},
    {"__exit__", GK_METHOD(leave), METH_VARARGS, NULL},
    {0},
};

static PyType_Slot graph_slots[] = {
    {Py_tp_doc, "Graph(device=None)\n--\n\n"
                "Work that is captured once and launched many times, each for the cost of one "
                "call.\n\n"
                "`with graph:` records this thread's launches, copies and fills instead of running "
                "them.\nThe graph keeps their arrays and kernels alive. Anything that waits is a "
                "RuntimeError."},
    {Py_tp_new, graph_new},
    {Py_tp_dealloc, graph_dealloc},
    {Py_tp_repr, graph_repr},
    {Py_tp_members, graph_members},
    {Py_tp_methods, graph_methods},
    {0},
};

PyType_Spec gk_graph_spec = {"gpukern.Graph", sizeof(GraphObject), 0, GK_FINAL_CLASS, graph_slots};
