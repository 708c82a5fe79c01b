/* Calling a gk.Elementwise, a gk.Reduction or a gk.Scan. */
#include "python/compute/reduction.h"

/* As Kind in gpukern/_array/_planner.py. */
typedef enum { ELEMENTWISE, REDUCTION, SCAN } kind;

typedef struct {
    PyMethodDef definition;
    PyObject *arguments; /* of make_generated; the name is theirs */
    PyObject *planner, *plans;
    int kind;
} generated;

typedef struct {
    gk_reduction reduction;
    gk_call call;
    Py_ssize_t count;
    PyObject *const *values;
    ArrayObject *arrays[GK_MAX_GENERATED_PARAMETERS]; /* owned; NULL for other values */
    PyObject *keywords[GK_KEYWORD_COUNT];
} call;

/* (device, for each value: an array's dtype, or else its type) */
static PyObject *make_key(call *call) {
    gk_work *work = &call->reduction.work;
    for (Py_ssize_t i = 0; i < call->count; ++i)
        if (gk_offer_array(work, NULL, call->values[i], &call->arrays[i]) < 0) return NULL;
    if (gk_take_array(work, "out", call->keywords[GK_KEYWORD_out], &call->reduction.out) < 0 ||
        (!work->queue && !(work->queue = gk_queue_for(NULL, work->stream))))
        return NULL;
    PyObject *key = PyTuple_New(1 + call->count);
    if (key) PyTuple_SET_ITEM(key, 0, Py_NewRef(work->queue->device));
    for (Py_ssize_t i = 0; key && i < call->count; ++i)
        PyTuple_SET_ITEM(key, 1 + i,
                         call->arrays[i] ? Py_NewRef(call->arrays[i]->dtype)
                                         : Py_NewRef(Py_TYPE(call->values[i])));
    return key;
}

/* Each value becomes an operand of the walk, or a member of the body. */
static int sort_values(call *call) {
    gk_work *work = &call->reduction.work;
    gk_parameter *member = work->plan->values.members;
    for (Py_ssize_t i = 0; i < call->count; ++i) {
        char role = work->plan->roles[i];
        PyObject *value = call->arrays[i] ? (PyObject *)call->arrays[i] : call->values[i];
        if (role == GK_ROLE_MEMBER) {
            if (gk_convert_argument(&call->call, member++, value, work->body) < 0) return -1;
            continue;
        }
        work->outputs |= (uint32_t)(role == GK_ROLE_OUTPUT) << work->count;
        work->operands[work->count++] = (ArrayObject *)Py_NewRef(value);
    }
    work->regions = call->call.regions;
    work->region_count = call->call.region_count;
    if (!call->call.downloads) return 0;
    return gk_error(PyExc_TypeError, "%s() takes device arrays, not gk.In, gk.Out or gk.InOut",
                    work->function);
}

/* The body's first member is n. */
static int set_size(call *call) {
    gk_work *work = &call->reduction.work;
    PyObject *size = call->keywords[GK_KEYWORD_size];
    work->sized = work->count == 0;
    if (work->sized != gk_given(size))
        return gk_error(PyExc_TypeError,
                        work->sized ? "%s() has no array to take its size from, so it needs size="
                                    : "%s() takes its size from its arrays, and not from size=",
                        work->function);
    if (work->sized) {
        if (gk_parse_integer("size", size, &work->size) < 0) return -1;
        if (work->size < 0) return gk_error(PyExc_ValueError, "size is negative: %R", size);
    } else {
        gk_walk walk;
        const gk_view *views[GK_MAX_OPERANDS];
        for (int k = 0; k < work->count; ++k) views[k] = &work->operands[k]->view;
        if (gk_walk_start(&walk, work->count, views)) /* If not, that is reported later. */
            work->size = gk_element_count(walk.rank, walk.shape);
    }
    memcpy(work->body, &work->size, sizeof work->size);
    return 0;
}

/* Threads would read through a pointer what others have, or have not yet, written. */
static int refuse_overlap(const gk_work *work) {
    for (int k = 0; k < work->count; ++k) {
        const ArrayObject *out = work->operands[k];
        if (!(work->outputs >> k & 1) || !out->size) continue;
        const gk_region *region = gk_find_overlap(work, out);
        if (region)
            return gk_error(PyExc_ValueError, "%s(): '%s' overlaps an output; pass a copy()",
                            work->function, region->name);
        for (int j = 0; j < k; ++j)
            if (work->outputs >> j & 1 && work->operands[j]->view.address == out->view.address)
                return gk_error(PyExc_ValueError, "%s(): two outputs overlap", work->function);
    }
    return 0;
}

/* An input keeps the values that it had, whatever is written through a pointer. */
static int protect_inputs(call *call) {
    gk_work *work = &call->reduction.work;
    const gk_parameter *member = work->plan->values.members;
    for (Py_ssize_t i = 0; i < call->count; ++i) {
        if (work->plan->roles[i] != GK_ROLE_MEMBER || !member++->writes || !call->arrays[i])
            continue;
        for (ArrayObject **input = work->operands; input < work->operands + work->count; ++input) {
            if (!gk_arrays_may_overlap(*input, call->arrays[i])) continue;
            Py_SETREF(*input, gk_copy_as(work->queue, *input, (*input)->dtype));
            if (!*input) return -1;
        }
    }
    return 0;
}

static PyObject *run(generated *self, call *call) {
    gk_reduction *reduction = &call->reduction;
    gk_work *work = &reduction->work;
    if (!(work->plan = gk_find_plan(self->plans, self->planner, make_key(call)))) return NULL;
    if (work->plan->values.size > GK_MAX_BODY_BYTES ||
        gk_count_regions(&work->plan->values) > GK_MAX_GENERATED_PARAMETERS)
        return PyErr_Format(PyExc_TypeError,
                            "%s(): scalars and structs may hold %d bytes and %d pointers in all",
                            work->function, GK_MAX_BODY_BYTES, GK_MAX_GENERATED_PARAMETERS);
    call->call.queue = work->queue;
    call->call.device = work->queue->device;
    int keepdims = gk_parse_flag(call->keywords[GK_KEYWORD_keepdims]);
    if (keepdims < 0 || sort_values(call) < 0 || set_size(call) < 0 || refuse_overlap(work) < 0 ||
        protect_inputs(call) < 0)
        return NULL;
    reduction->keepdims = keepdims;
    reduction->axis = call->keywords[GK_KEYWORD_axis];
    if (self->kind != ELEMENTWISE) return (self->kind == SCAN ? gk_scan : gk_reduce)(reduction);
    return gk_run_elementwise(work) < 0 ? NULL : gk_outputs_of(work);
}

static PyObject *call_generated(PyObject *capsule, PyObject *const *values, Py_ssize_t count,
                                PyObject *names) {
    generated *self = PyCapsule_GetPointer(capsule, NULL);
    const char *name = self->definition.ml_name;
    if (count > GK_MAX_GENERATED_PARAMETERS)
        return PyErr_Format(PyExc_TypeError, "%s() cannot take %zd arguments", name, count);
    _Alignas(16) char body[GK_MAX_BODY_BYTES];
    gk_region regions[GK_MAX_GENERATED_PARAMETERS];
    call call = {.count = count, .values = values};
    uint32_t allowed = GK_ALLOW(size) | GK_ALLOW(stream);
    if (self->kind != ELEMENTWISE) allowed |= GK_ALLOW(axis) | GK_ALLOW(out);
    if (self->kind == REDUCTION) allowed |= GK_ALLOW(keepdims);
    if (gk_parse_keywords(name, values + count, names, allowed, call.keywords) < 0) return NULL;
    PyObject *stream = call.keywords[GK_KEYWORD_stream];
    call.reduction.work = (gk_work){.function = name, .stream = stream, .body = body};
    call.call = (gk_call){.kernel = name, .stream = stream ? stream : Py_None, .regions = regions};
    PyObject *result = run(self, &call);
    gk_release_work(&call.reduction.work);
    for (Py_ssize_t i = 0; i < count; ++i) Py_XDECREF(call.arrays[i]);
    Py_XDECREF(call.reduction.out);
    Py_XDECREF(call.call.temporaries);
    Py_XDECREF(call.call.downloads);
    return result;
}

static void free_generated(PyObject *capsule) {
    generated *self = PyCapsule_GetPointer(capsule, NULL);
    Py_XDECREF(self->plans);
    Py_XDECREF(self->arguments);
    PyMem_Free(self);
}

static PyObject *make_generated(PyObject *Py_UNUSED(module), PyObject *args) {
    generated *self = PyMem_Calloc(1, sizeof *self);
    if (!self) return PyErr_NoMemory();
    PyObject *capsule = PyCapsule_New(self, NULL, free_generated);
    if (!capsule) {
        PyMem_Free(self);
        return NULL;
    }
    self->definition =
        (PyMethodDef){NULL, GK_METHOD(call_generated), METH_FASTCALL | METH_KEYWORDS, NULL};
    self->arguments = Py_NewRef(args);
    PyObject *function = NULL;
    if (PyArg_ParseTuple(args, "siO", &self->definition.ml_name, &self->kind, &self->planner) &&
        (self->plans = PyDict_New()))
        function = PyCFunction_New(&self->definition, capsule);
    Py_DECREF(capsule);
    return function;
}

PyMethodDef gk_generated_functions[] = {{"make_generated", make_generated, METH_VARARGS, NULL},
                                        {0}};
