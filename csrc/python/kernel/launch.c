/* Calling a kernel. */
#include "python/runtime/graph.h"
#include "python/runtime/turn.h"

#define LAUNCH_KEYWORDS                                                                            \
    (GK_ALLOW(grid) | GK_ALLOW(block) | GK_ALLOW(size) | GK_ALLOW(shared) | GK_ALLOW(stream) |     \
     GK_ALLOW(grid_stride) | GK_ALLOW(cooperative))

/* Enough for about 40 arguments without touching the heap. */
#define STACK_WORDS 256

static PyObject *describe_site(const gk_fault_site *site) {
    PyObject *frames = PyTuple_New(site->frame_count);
    for (int i = 0; frames && i < site->frame_count; ++i) {
        PyObject *frame = Py_BuildValue("yi", site->frames[i].file, site->frames[i].line);
        if (frame)
            PyTuple_SET_ITEM(frames, i, frame);
        else
            Py_CLEAR(frames);
    }
    const uint32_t *block = site->block, *thread = site->thread;
    return Py_BuildValue("(III)(III)N", block[0], block[1], block[2], thread[0], thread[1],
                         thread[2], frames);
}

/* Adds the source lines to the device's message. */
static int raise_fault(KernelObject *self, const gk_fault *fault) {
    PyObject *text = PyUnicode_FromFormat("%s", gk_message());
    for (int i = 0; text && i < fault->site_count; ++i)
        PyUnicode_AppendAndDel(&text,
                               PyObject_CallFunction(gk.hooks.describe_site, "ON", self->origin,
                                                     describe_site(&fault->sites[i])));
    if (text) PyErr_SetObject(gk.exceptions.KernelFault, text);
    Py_XDECREF(text);
    return -1;
}

int gk_find_sanitizing(DeviceObject *device) {
    if (!gk.has_sanitized) return false;
    PyObject *flag;
    if (PyContextVar_Get(gk.sanitizing, Py_False, &flag) < 0) return -1;
    bool sanitizing = flag != Py_False && gk_is_this_thread(flag);
    Py_DECREF(flag);
    if (!sanitizing || device->device->can_sanitize) return sanitizing;
    return gk_error(gk.exceptions.DeviceError,
                    "gk.sanitize() cannot check a launch on %U; use the CPU device", device->label);
}

int gk_start_kernel(KernelObject *self, gk_queue *queue, gk_launch *launch) {
    launch->function = self->kernel.function;
    launch->name = self->kernel.name;
    if (queue->graph) return gk_capture_launch(queue, self, launch);
    int sanitizing = gk_find_sanitizing(queue->device);
    if (sanitizing < 0) return -1;
    gk_turn turn = {.queue = queue};
    for (size_t i = 0; i < launch->region_count; ++i)
        if (gk_turn_add(&turn, launch->regions[i].memory) < 0) return -1;
    if (gk_begin_turn(&turn) < 0) return -1;
    gk_fault fault;
    fault.site_count = 0;
    launch->sanitize = sanitizing;
    launch->fault = &fault;
    gk_status status = GK_OPERATE(queue->device, launch, queue->cache.stream, launch);
    launch->fault = NULL;
    if (status == GK_FAULT) {
        gk_abandon_turn(&turn);
        return raise_fault(self, &fault);
    }
    if (status == GK_OK) gk_note_launch(queue, self->name);
    if (gk_end_turn(&turn, status) < 0) return -1;
    return gk.wait_after_launch ? gk_wait_for_queue(queue) : 0;
}

/* A template instance has constant memory of its own, which must follow the module's. */
static int refresh_constants(KernelObject *self, gk_queue *queue) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(self->constants); ++i) {
        ArrayObject *copy, *original;
        if (!PyArg_ParseTuple(PyTuple_GET_ITEM(self->constants, i), "O!O!", gk.classes.array, &copy,
                              gk.classes.array, &original) ||
            gk_copy_array(queue, copy, original) < 0)
            return -1;
    }
    return 0;
}

static int download_results(const gk_call *call) {
    for (Py_ssize_t i = 0; call->downloads && i < PyList_GET_SIZE(call->downloads); ++i) {
        PyObject *pair = PyList_GET_ITEM(call->downloads, i);
        PyObject *result =
            PyObject_CallFunction(gk.hooks.finish_argument, "OOO", PyTuple_GET_ITEM(pair, 0),
                                  PyTuple_GET_ITEM(pair, 1), call->stream);
        if (!result) return -1;
        Py_DECREF(result);
    }
    return 0;
}

static int launch_converted(KernelObject *self, gk_call *call, PyObject *const *arguments,
                            PyObject *const *keywords, void **pointers) {
    gk_launch launch; /* The rest is set later, and clearing it would slow every launch. */
    launch.parameters = pointers;
    launch.regions = call->regions;
    launch.region_count = call->region_count;
    gk_launch_arrays arrays = {arguments, self->parameters.member_count, call->temporaries};
    int found = gk_configure(self, keywords, &arrays, &launch.configuration);
    if (found <= 0) return found;
    if (refresh_constants(self, call->queue) < 0) return -1;
    if (gk_start_kernel(self, call->queue, &launch) < 0) return -1;
    return download_results(call);
}

/* Converts the arguments and, if the call has a queue, launches. */
static int run_pass(KernelObject *self, gk_call *call, PyObject *const *arguments, Py_ssize_t count,
                    PyObject *const *keywords) {
    gk_parameter *parameters = self->parameters.members;
    if (count != self->parameters.member_count)
        return gk_error(PyExc_TypeError, "%U takes %zd argument%s, but %zd %s given",
                        self->signature, self->parameters.member_count,
                        self->parameters.member_count == 1 ? "" : "s", count,
                        count == 1 ? "was" : "were");
    size_t region_words = self->region_count * (sizeof(gk_region) / sizeof(void *));
    size_t words = count + region_words + self->parameters.size / sizeof(void *) + 1;
    void *stack[STACK_WORDS];
    void **pointers = words <= STACK_WORDS ? stack : PyMem_Malloc(words * sizeof(void *));
    if (!pointers) {
        PyErr_NoMemory();
        return -1;
    }
    call->regions = (gk_region *)(pointers + count);
    char *values = (char *)(pointers + count + region_words);
    int result = 0;
    for (Py_ssize_t i = 0; result == 0 && i < count; ++i) {
        pointers[i] = values + parameters[i].offset;
        result = gk_convert_argument(call, &parameters[i], arguments[i], values);
        if (!call->queue && call->device) break; /* That is all that this pass is for. */
    }
    if (result == 0 && call->queue)
        result = launch_converted(self, call, arguments, keywords, pointers);
    if (pointers != stack) PyMem_Free(pointers);
    call->regions = NULL;
    call->region_count = 0;
    Py_CLEAR(call->temporaries);
    Py_CLEAR(call->downloads);
    return result;
}

/* The device is the call's, or else that of its stream, or else the current one. */
static inline PyObject *launch(KernelObject *self, gk_call *call, PyObject *const *arguments,
                               Py_ssize_t count, PyObject *const *keywords) {
    if (!(call->queue = gk_queue_for(call->device, call->stream))) return NULL;
    call->device = call->queue->device;
    if (!(self = gk_kernel_on(self, call->device))) return NULL;
    return run_pass(self, call, arguments, count, keywords) < 0 ? NULL : Py_NewRef(Py_None);
}

PyObject *gk_call_kernel(PyObject *callable, PyObject *const *arguments, size_t count_and_flag,
                         PyObject *names) {
    KernelObject *self = (KernelObject *)callable;
    Py_ssize_t count = PyVectorcall_NARGS(count_and_flag);
    PyObject *keywords[GK_KEYWORD_COUNT] = {0};
    if (gk_parse_keywords(self->kernel.name, arguments + count, names, LAUNCH_KEYWORDS, keywords) <
        0)
        return NULL;
    PyObject *stream = keywords[GK_KEYWORD_stream];
    gk_call call = {.kernel = self->kernel.name, .stream = stream ? stream : Py_None};
    for (Py_ssize_t i = 0; i < count && !call.device; ++i)
        if (gk_is_array(arguments[i])) call.device = gk_array_device((ArrayObject *)arguments[i]);
    /* An array in a struct, or another library's, may yet decide the device. */
    if (!call.device && self->region_count && run_pass(self, &call, arguments, count, keywords) < 0)
        return NULL;
    return launch(self, &call, arguments, count, keywords);
}

PyObject *gk_launch_here(KernelObject *self, PyObject *const *given, Py_ssize_t count) {
    if (count != 5 || !PyTuple_Check(given[0]))
        return PyErr_Format(PyExc_TypeError, "it takes a tuple, grid, block, shared and stream");
    PyObject *keywords[GK_KEYWORD_COUNT] = {[GK_KEYWORD_grid] = given[1],
                                            [GK_KEYWORD_block] = given[2],
                                            [GK_KEYWORD_shared] = given[3]};
    gk_call call = {.kernel = self->kernel.name, .stream = given[4]};
    return launch(self, &call, PySequence_Fast_ITEMS(given[0]), Py_SIZE(given[0]), keywords);
}
