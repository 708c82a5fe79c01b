/* Asking other libraries for their current streams; see gpukern/_array/_neighbours.py.
 *
 * Launches ask, so the hook only supplies the libraries' own functions. */
#include "python/runtime/turn.h"

/* Asking PyTorch and CuPy takes 0.2 us, a twentieth of a launch, so a run of launches on our own
 * arrays shares one answer for this long. */
#define ANSWER_LIFE_NS 50000

static struct {
    const DeviceObject *device; /* NULL unless every current stream was the default one */
    uint64_t thread;
    int64_t until;
} last_answer;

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
    gk_forget_current_streams();
    if (!finders || PyList_GET_SIZE(finders) == 0) return 0;
    int count = 0;
    /* A finder may run any code, so the list is looked up afresh each time. */
    for (int i = 0; i < PyList_GET_SIZE(finders) && i < GK_MAX_LIBRARIES; ++i) {
        PyObject *finder = Py_NewRef(PyList_GET_ITEM(finders, i));
        int result = ask(finder, device->index, &streams[count]);
        Py_DECREF(finder);
        if (result < 0) return -1;
        if ((uintptr_t)streams[count] > GK_LEGACY_STREAM) ++count;
    }
    if (count == 0) {
        last_answer.device = device;
        last_answer.thread = gk_thread_number();
        last_answer.until = gk_now() + ANSWER_LIFE_NS;
    }
    return count;
}

bool gk_found_no_streams_lately(const DeviceObject *device) {
    return last_answer.device == device && last_answer.thread == gk_thread_number() &&
           gk_now() < last_answer.until;
}

void gk_forget_current_streams(void) { last_answer.device = NULL; }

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
