/* The one place that turns a status into an exception. */
#include "python/runtime/device.h"

void gk_note_launch(gk_queue *queue, PyObject *name) {
    int oldest = 0;
    for (int i = 0; i < GK_RECENT_KERNELS; ++i) {
        if (queue->recent[i].name == name) {
            queue->recent[i].launch = ++queue->device->launches;
            return;
        }
        if (queue->recent[i].launch < queue->recent[oldest].launch) oldest = i;
    }
    queue->forgotten = queue->recent[oldest].launch;
    queue->recent[oldest].launch = ++queue->device->launches;
    Py_XSETREF(queue->recent[oldest].name, Py_NewRef(name));
}

bool gk_has_suspects(const DeviceObject *device) {
    for (const gk_cache *cache = device->pool.caches; cache; cache = cache->next) {
        const gk_queue *queue = (const gk_queue *)cache;
        for (int i = 0; i < GK_RECENT_KERNELS; ++i)
            if (queue->recent[i].launch > Py_MAX(queue->finished, device->finished)) return true;
    }
    return false;
}

static int add_once(PyObject *names, PyObject *name) {
    int known = name ? PySequence_Contains(names, name) : -1;
    return known ? known : PyList_Append(names, name);
}

/* The names of the kernels that are not known to have finished. */
static PyObject *list_suspects(DeviceObject *device) {
    PyObject *names = PyList_New(0);
    bool more = false;
    for (gk_cache *cache = device->pool.caches; names && cache; cache = cache->next) {
        gk_queue *queue = (gk_queue *)cache;
        uint64_t finished = Py_MAX(queue->finished, device->finished);
        more |= queue->forgotten > finished;
        for (int i = 0; names && i < GK_RECENT_KERNELS; ++i)
            if (queue->recent[i].launch > finished && add_once(names, queue->recent[i].name) < 0)
                Py_CLEAR(names);
    }
    PyObject *others = names && more ? PyUnicode_FromString("and earlier ones") : NULL;
    if (names && more && add_once(names, others) < 0) Py_CLEAR(names);
    Py_XDECREF(others);
    return names;
}

static void raise_lost_device(DeviceObject *device) {
    device->fault_was_raised = true;
    PyObject *names = list_suspects(device), *separator = PyUnicode_FromString(", ");
    PyObject *list = names && separator ? PyUnicode_Join(separator, names) : NULL;
    if (list)
        PyErr_Format(gk.exceptions.KernelFault,
                     "a kernel failed on %U: %s\n"
                     "  kernels launched since the last synchronisation: %s\n"
                     "The GPU cannot recover, so this process must restart. To find the cause, run "
                     "again with %sGPUKERN_DEVICE=cpu, which checks every access.",
                     device->label, gk_message(),
                     PyList_GET_SIZE(names) ? PyUnicode_AsUTF8(list) : "none by gpukern",
                     gk.wait_after_launch ? "" : "GPUKERN_SYNC=1, which pins it to one, or ");
    Py_XDECREF(list);
    Py_XDECREF(separator);
    Py_XDECREF(names);
}

void gk_raise(DeviceObject *device, gk_status status) {
    PyObject *type = gk.exceptions.DeviceError;
    switch (status) {
    case GK_INTERRUPTED: /* The signal handler's exception is already set. */
        if (device) device->interrupted_launch = device->launches;
        return;
    case GK_DEVICE_LOST:
        if (!device) break;
        raise_lost_device(device);
        return;
    case GK_OUT_OF_MEMORY: type = gk.exceptions.OutOfMemoryError; break;
    case GK_BAD_CODE: type = gk.exceptions.CompileError; break;
    case GK_BAD_LAUNCH: type = gk.exceptions.LaunchError; break;
    case GK_FAULT: type = gk.exceptions.KernelFault; break;
    default: break;
    }
    PyErr_Format(type, "%s", gk_message());
}
