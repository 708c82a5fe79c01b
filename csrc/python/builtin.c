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

int gk_run_builtin(gk_queue *queue, const gk_builtin *builtin, const gk_walk *walk, void *job,
                   int blocks, int threads) {
    int64_t words[GK_PACKED_WALK_WORDS];
    gk_walk_pack(walk, words);
    gk_launch launch = {.configuration = {.grid = {blocks, 1, 1}, .block = {threads, 1, 1}},
                        .parameters = (void *[]){words, job}};
    return gk_start_kernel(builtin->kernel, queue, &launch);
}
