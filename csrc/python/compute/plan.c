#include "python/compute/plan.h"

static void free_plan(PyObject *capsule) {
    gk_plan *plan = PyCapsule_GetPointer(capsule, NULL);
    gk_free_parameter(&plan->values);
    Py_XDECREF(plan->kernels);
    Py_XDECREF(plan->source);
    PyMem_Free(plan);
}

/* None stays NULL. The plan's source keeps each dtype alive, but for numbers, which are ours. */
static int read_dtypes(PyObject *tuple, PyArray_Descr **dtypes) {
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple); ++i) {
        if (PyTuple_GET_ITEM(tuple, i) == Py_None) continue;
        if (!(dtypes[i] = gk_dtype_from(PyTuple_GET_ITEM(tuple, i)))) return -1;
        Py_DECREF(dtypes[i]);
    }
    return 0;
}

static int read_plan(gk_plan *plan) {
    PyObject *results, *scalars, *values;
    if (!PyArg_ParseTuple(plan->source, "OO!iO!OpyOp", &plan->build, &PyTuple_Type, &results,
                          &plan->state_bytes, &PyTuple_Type, &scalars, &plan->check,
                          &plan->compares, &plan->roles, &values, &plan->indexed) ||
        read_dtypes(results, plan->results) < 0 || read_dtypes(scalars, plan->scalars) < 0 ||
        !(plan->kernels = PyDict_New()))
        return -1;
    return values == Py_None ? 0 : gk_read_parameter(values, &plan->values);
}

static PyObject *make_plan(PyObject *planner, PyObject *key) {
    gk_plan *plan = PyMem_Calloc(1, sizeof *plan);
    PyObject *capsule = plan ? PyCapsule_New(plan, NULL, free_plan) : PyErr_NoMemory();
    if (!capsule)
        PyMem_Free(plan);
    else if (!(plan->source = PyObject_Call(planner, key, NULL)) || read_plan(plan) < 0)
        Py_CLEAR(capsule);
    return capsule;
}

/* Borrowed. Steals `made`, which may be NULL. Another thread may have been first. */
static PyObject *keep(PyObject *cache, PyObject *key, PyObject *made) {
    PyObject *kept = made ? PyDict_SetDefault(cache, key, made) : NULL;
    Py_XDECREF(made);
    return kept;
}

gk_plan *gk_find_plan(PyObject *plans, PyObject *planner, PyObject *key) {
    if (!key) return NULL;
    PyObject *capsule = PyDict_GetItemWithError(plans, key);
    if (!capsule && !PyErr_Occurred()) capsule = keep(plans, key, make_plan(planner, key));
    Py_DECREF(key);
    return capsule ? PyCapsule_GetPointer(capsule, NULL) : NULL;
}

static PyObject *or_none(PyArray_Descr *dtype) {
    return Py_NewRef(dtype ? (PyObject *)dtype : Py_None);
}

gk_plan *gk_builtin_plan(const char *operation, PyArray_Descr *dtype, int count,
                         PyArray_Descr *const *dtypes) {
    PyObject *name = PyUnicode_FromString(operation);
    PyObject *key = name ? PyTuple_New(2 + count) : NULL;
    if (key) {
        PyTuple_SET_ITEM(key, 0, Py_NewRef(name));
        PyTuple_SET_ITEM(key, 1, or_none(dtype));
        for (int k = 0; k < count; ++k) PyTuple_SET_ITEM(key, 2 + k, or_none(dtypes[k]));
    }
    Py_XDECREF(name);
    return gk_find_plan(gk.builtin_plans, gk.hooks.plan_builtin, key);
}

static PyObject *build(const gk_plan *plan, const gk_layout *layout) {
    return PyObject_CallFunction(
        plan->build, "Oiii((iii)(iii))y", layout->device, layout->form, layout->width,
        layout->unroll, layout->walks[0].count, layout->walks[0].rank, layout->walks[0].narrow,
        layout->walks[1].count, layout->walks[1].rank, layout->walks[1].narrow, layout->accesses);
}

KernelObject *gk_plan_kernel(gk_plan *plan, const gk_layout *layout) {
    _Static_assert(sizeof *layout == sizeof(void *) + 9 + sizeof layout->accesses, "no padding");
    const char *bytes = (const char *)layout;
    if (memcmp(bytes, &plan->last_layout, sizeof *layout) == 0) return plan->last_kernel;
    PyObject *key = PyBytes_FromStringAndSize(bytes, sizeof *layout);
    PyObject *kernel = key ? PyDict_GetItemWithError(plan->kernels, key) : NULL;
    if (!kernel && !PyErr_Occurred()) kernel = keep(plan->kernels, key, build(plan, layout));
    Py_XDECREF(key);
    if (!kernel) return NULL;
    plan->last_layout = *layout;
    return plan->last_kernel = (KernelObject *)kernel;
}
