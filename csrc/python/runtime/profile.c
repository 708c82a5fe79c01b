/* The recorder, for gpukern/_timing/_profile.py. */
#include "python/kernel/kernel.h"

#include "core/recorder.h"

static PyObject *start_recording(PyObject *Py_UNUSED(module), PyObject *name) {
    DeviceObject *device = gk_device_from(name);
    if (!device || gk_check(device, GK_WITHOUT_GIL(gk_start_recording(device->device))))
        return NULL;
    Py_RETURN_NONE;
}

static PyObject *stop_recording(PyObject *Py_UNUSED(module), PyObject *name) {
    DeviceObject *device = gk_device_from(name);
    if (!device) return NULL;
    gk_stop_recording(device->device);
    Py_RETURN_NONE;
}

static PyObject *collect_tallies(PyObject *Py_UNUSED(module), PyObject *name) {
    DeviceObject *device = gk_device_from(name);
    gk_tally *tallies;
    size_t count;
    if (!device ||
        gk_check(device, GK_WITHOUT_GIL(gk_collect_tallies(device->device, &tallies, &count))))
        return NULL;
    PyObject *list = PyList_New((Py_ssize_t)count);
    for (size_t i = 0; list && i < count; ++i) {
        const gk_tally *tally = &tallies[i];
        PyObject *item =
            Py_BuildValue("sNLLLLd", tally->kind, PyLong_FromVoidPtr(tally->function),
                          (long long)tally->blocks, (long long)tally->threads,
                          (long long)tally->count, (long long)tally->bytes, tally->seconds);
        if (item)
            PyList_SET_ITEM(list, i, item);
        else
            Py_CLEAR(list);
    }
    free(tallies);
    return list;
}

PyMethodDef gk_profile_functions[] = {
    {"start_recording", start_recording, METH_O, NULL},
    {"stop_recording", stop_recording, METH_O, NULL},
    {"collect_tallies", collect_tallies, METH_O, NULL},
    {0},
};
