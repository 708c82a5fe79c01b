/* The end of the process, for gpukern/_exit.py. */
#include "python/runtime/device.h"

static bool found_fault;

static void fail_after_fault(void) {
    if (found_fault) exit(EXIT_FAILURE);
}

void gk_prepare_exit(void) { Py_AtExit(fail_after_fault); }

/* Whoever stopped waiting for a kernel with Ctrl-C does not want to wait for it again. */
static bool was_given_up(DeviceObject *device) {
    if (device->interrupted_launch <= Py_MAX(device->finished, device->queue.finished))
        return false;
    bool done = false;
    return GK_OPERATE(device, query_stream, NULL, &done) == GK_OK && !done;
}

/* Raises only for a fault that may be ours and is news, or for Ctrl-C. A wait is due even if all
 * work is known to have ended, since it is what delivers printf's output. */
static PyObject *finish_device(PyObject *Py_UNUSED(module), PyObject *name) {
    DeviceObject *device = gk_device_from(name);
    if (!device) return NULL;
    if (!device->launches || device->fault_was_raised || was_given_up(device)) Py_RETURN_NONE;
    gk_status status = GK_OPERATE(device, wait_for_stream, NULL);
    if (status == GK_INTERRUPTED) return NULL;
    if (status != GK_DEVICE_LOST || !gk_has_suspects(device)) Py_RETURN_NONE;
    found_fault = true;
    gk_raise(device, status);
    return NULL;
}

static PyObject *wait_after_launches(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    gk.wait_after_launch = true;
    Py_RETURN_NONE;
}

PyMethodDef gk_exit_functions[] = {
    {"finish_device", finish_device, METH_O, NULL},
    {"wait_after_launches", wait_after_launches, METH_NOARGS, NULL},
    {0},
};
