/* NVRTC for Python. */
#include "python/kernel/image.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>

#include "cuda/compiler.h"

/* Exit would take NVRTC apart under a compile that Ctrl-C or a daemon thread has left running. */
static atomic_int running;

static void forget_running(void) { running = 0; }

static void wait_for_running(void) {
    while (running) nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

/* No compile starts once Python has ended. The handler that is added last runs first, and none runs
 * if an unhandled Ctrl-C ends the process. */
static void wait_at_exit(void) {
    if (atexit(wait_for_running) != 0) wait_for_running();
}

static int guard_exit(void) {
    static bool guarded;
    if (!guarded && (pthread_atfork(NULL, NULL, forget_running) || Py_AtExit(wait_at_exit) < 0))
        return gk_error(PyExc_RuntimeError, "could not register the compiler's exit handler");
    guarded = true;
    return 0;
}

static bool has_own_cache; /* NVRTC 12.9 */

/* For its first compile alone, NVRTC makes SIGINT and SIGTERM end the process, and it puts their
 * handlers back with other flags. So the first is one that fails at once, on a macro's name. */
static void spend_first_compile(bool uses_copy) {
    struct sigaction interrupt, terminate;
    sigaction(SIGINT, NULL, &interrupt);
    sigaction(SIGTERM, NULL, &terminate);
    const char *options[] = {"-D1", "--no-cache"};
    gk_compile_request request = {.source = "",
                                  .name = "first",
                                  .option_count = 1 + has_own_cache,
                                  .options = options,
                                  .uses_copy = uses_copy};
    gk_compile_result result = {0};
    gk_compile(&request, &result);
    gk_free_compile_result(&result);
    sigaction(SIGINT, &interrupt, NULL);
    sigaction(SIGTERM, &terminate, NULL);
}

static void prepare(bool uses_copy) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool is_spent[2];
    pthread_mutex_lock(&lock);
    if (!is_spent[uses_copy]) spend_first_compile(uses_copy);
    is_spent[uses_copy] = true;
    pthread_mutex_unlock(&lock);
}

static gk_status compile_and_leave(const gk_compile_request *request, gk_compile_result *result,
                                   bool *lacks_copy) {
    gk_status status = GK_OK;
    *lacks_copy = request->uses_copy && !gk_compiler_load_copy();
    if (!*lacks_copy) {
        prepare(request->uses_copy);
        status = gk_compile(request, result);
    }
    --running;
    return status;
}

static PyObject *load_compiler(PyObject *Py_UNUSED(module), PyObject *path) {
    PyObject *encoded;
    if (guard_exit() < 0 || !PyUnicode_FSConverter(path, &encoded)) return NULL;
    gk_compiler_info info;
    gk_status status = gk_compiler_load(PyBytes_AS_STRING(encoded), &info);
    Py_DECREF(encoded);
    if (gk_check(NULL, status)) return NULL;
    has_own_cache = 100 * info.version[0] + info.version[1] >= 1209;
    int64_t architectures[GK_MAX_ARCHITECTURES];
    for (int i = 0; i < info.architecture_count; ++i) architectures[i] = info.architectures[i];
    return Py_BuildValue("(ii)N", info.version[0], info.version[1],
                         gk_tuple_of(info.architecture_count, architectures));
}

/* The strings of a tuple of bytes, which must outlive the result. Free it with PyMem_Free. */
static const char **list_strings(PyObject *tuple) {
    const char **strings = PyMem_Calloc(PyTuple_GET_SIZE(tuple) + 1, sizeof *strings);
    if (!strings) return (const char **)PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple); ++i)
        if (PyBytes_AsStringAndSize(PyTuple_GET_ITEM(tuple, i), (char **)&strings[i], NULL) < 0) {
            PyMem_Free(strings);
            return NULL;
        }
    return strings;
}

static PyObject *run(const gk_compile_request *request) {
    gk_compile_result result = {0};
    bool lacks_copy = false;
    ++running;
    gk_status status = GK_WITHOUT_GIL(compile_and_leave(request, &result, &lacks_copy));
    if (lacks_copy) Py_RETURN_NONE;
    PyObject *outputs = NULL;
    if (status == GK_OK || (status == GK_BAD_CODE && result.log.data))
        outputs = Py_BuildValue("zyyy#y", status == GK_OK ? NULL : gk_message(), result.log.data,
                                result.ptx.data, result.cubin.data, result.cubin.size,
                                result.instance_symbol.data);
    else
        gk_raise(NULL, status);
    gk_free_compile_result(&result);
    return outputs;
}

static PyObject *compile(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_compile_request request = {0};
    PyObject *names, *headers, *options;
    int uses_copy;
    if (!PyArg_ParseTuple(args, "yyO!O!O!zp", &request.source, &request.name, &PyTuple_Type, &names,
                          &PyTuple_Type, &headers, &PyTuple_Type, &options, &request.instance,
                          &uses_copy))
        return NULL;
    request.uses_copy = uses_copy;
    request.header_count = (int)Py_MIN(PyTuple_GET_SIZE(names), PyTuple_GET_SIZE(headers));
    request.option_count = (int)PyTuple_GET_SIZE(options);
    PyObject *outputs = NULL;
    if ((request.header_names = list_strings(names)) && (request.headers = list_strings(headers)) &&
        (request.options = list_strings(options)))
        outputs = run(&request);
    PyMem_Free(request.header_names);
    PyMem_Free(request.headers);
    PyMem_Free(request.options);
    return outputs;
}

PyMethodDef gk_compiler_functions[] = {
    {"load_compiler", load_compiler, METH_O, NULL},
    {"compile", compile, METH_VARARGS, NULL},
    {0},
};
