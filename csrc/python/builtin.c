#include "python/builtin.h"

static PyObject *build(DeviceObject *device, const char *operation, const gk_walk *walk, bool dense,
                       const gk_type *types) {
    PyObject *names = PyTuple_New(walk->count);
    for (int k = 0; names && k < walk->count; ++k) {
        PyObject *name = Py_BuildValue("z", types[k] == GK_ABSENT ? NULL : gk_type_names[types[k]]);
        if (name)
            PyTuple_SET_ITEM(names, k, name);
        else
            Py_CLEAR(names);
    }
    return PyObject_CallFunction(gk.hooks.build_kernel, "OsiON", device, operation, walk->rank,
                                 dense ? Py_True : Py_False, names);
}

int gk_find_builtin(DeviceObject *device, const char *operation, const gk_walk *walk, bool dense,
                    const gk_type *types, gk_builtin *builtin) {
    char bytes[sizeof operation + 2 + GK_MAX_OPERANDS], *end = bytes + sizeof operation;
    memcpy(bytes, (const void *)&operation, sizeof operation);
    *end++ = (char)walk->rank;
    *end++ = (char)dense;
    for (int k = 0; k < walk->count; ++k) *end++ = (char)types[k];
    PyObject *key = PyBytes_FromStringAndSize(bytes, end - bytes);
    if (!key) return -1;
    PyObject *entry = PyDict_GetItemWithError(device->builtin_kernels, key);
    if (!entry && !PyErr_Occurred()) {
        PyObject *built = build(device, operation, walk, dense, types);
        entry = built ? PyDict_SetDefault(device->builtin_kernels, key, built) : NULL;
        Py_XDECREF(built);
    }
    Py_DECREF(key);
    if (!entry) return -1;
    builtin->kernel = (KernelObject *)PyTuple_GET_ITEM(entry, 0);
    builtin->result = (PyArray_Descr *)PyTuple_GET_ITEM(entry, 1);
    builtin->elements_per_thread = (int)PyLong_AsLong(PyTuple_GET_ITEM(entry, 2));
    return 0;
}

int gk_run_builtin(gk_queue *queue, const gk_builtin *builtin, const gk_builtin_launch *request) {
    int64_t words[GK_PACKED_WALK_WORDS];
    gk_walk_pack(request->walk, words);
    gk_region regions[GK_MAX_OPERANDS + 1];
    gk_launch launch = {
        .configuration = {.grid = {request->blocks, 1, 1}, .block = {request->threads, 1, 1}},
        .parameters = (void *[]){words, request->job},
        .regions = regions};
    for (int k = 0; k <= GK_MAX_OPERANDS; ++k) {
        const ArrayObject *array = request->arrays[k];
        if (!array || !array->size) continue;
        if (gk_use_array(array, queue) < 0) return -1;
        gk_address low, high;
        gk_find_span(&array->view, array->itemsize, &low, &high);
        regions[launch.region_count++] =
            (gk_region){low, high - low, array->itemsize, "array", gk_type_names[array->type]};
    }
    return gk_start_kernel(builtin->kernel, queue, &launch);
}
