/* Asking other libraries for their current streams; see gpukern/_array/_neighbours.py.
 *
 * Launches ask, so the hook only supplies the libraries' own functions. */
#include "python/runtime/turn.h"

/* Asking PyTorch and CuPy adds 0.2 us to a launch. Changing streams and beginning a capture takes
 * several times as long as this in either. */
#define TOO_SOON_NS 1000

static struct {
    int64_t until;
    const DeviceObject *device;
    uint64_t thread;
} no_capture;

static PyObject *modules;       /* sys.modules */
static Py_ssize_t module_count; /* when `finders` was made */
static PyObject *finders;       /* a list of (function, attribute or None) */

static int update_finders(void) {
    if (!modules) modules = Py_NewRef(PyImport_GetModuleDict());
    Py_ssize_t count = PyDict_GET_SIZE(modules);
    if (count == module_count || !Py_IsInitialized()) return 0;
    PyObject *found = PyObject_CallNoArgs(gk.hooks.stream_finders);
    if (!found) return -1;
    module_count = count;
    Py_XSETREF(finders, found);
    return 0;
}

static int ask(PyObject *finder, PyObject *index, gk_stream *stream) {
    PyObject *function = PyTuple_GET_ITEM(finder, 0), *attribute = PyTuple_GET_ITEM(finder, 1);
    PyObject *answer = PyObject_Vectorcall(function, &index, 1, NULL);
    if (answer && attribute != Py_None) Py_SETREF(answer, PyObject_GetAttr(answer, attribute));
    if (!answer) return -1;
    *stream = PyLong_AsVoidPtr(answer);
    Py_DECREF(answer);
    return !*stream && PyErr_Occurred() ? -1 : 0;
}

int gk_find_current_streams(DeviceObject *device, gk_stream streams[GK_MAX_LIBRARIES]) {
    if (!device->device->queues_launches) return 0;
    if (update_finders() < 0) return -1;
    int count = 0;
    /* A finder may run any code, so the list is looked up afresh each time. */
    for (int i = 0; finders && i < PyList_GET_SIZE(finders) && i < GK_MAX_LIBRARIES; ++i) {
        PyObject *finder = Py_NewRef(PyList_GET_ITEM(finders, i));
        int result = ask(finder, device->index, &streams[count]);
        Py_DECREF(finder);
        if (result < 0) return -1;
        if ((uintptr_t)streams[count] > GK_LEGACY_STREAM) ++count;
    }
    return count;
}

void gk_note_default_streams(const DeviceObject *device) {
    if (!finders || PyList_GET_SIZE(finders) == 0) return;
    no_capture.device = device;
    no_capture.thread = gk_thread_number();
    no_capture.until = gk_now() + TOO_SOON_NS;
}

bool gk_capture_is_ruled_out(const DeviceObject *device) {
    return no_capture.device == device && no_capture.thread == gk_thread_number() &&
           gk_now() < no_capture.until;
}

int gk_library_is_capturing(DeviceObject *device) {
    gk_stream streams[GK_MAX_LIBRARIES];
    int count = gk_find_current_streams(device, streams);
    for (int i = 0; i < count; ++i)
        if (GK_OPERATE(device, check_capture, streams[i]) == GK_CAPTURING) return true;
    return count < 0 ? -1 : false;
}

int gk_forbid_library_capture(DeviceObject *device) {
    int capturing = gk_library_is_capturing(device);
    return capturing > 0 ? gk_check(device, GK_CAPTURING) : capturing;
}
