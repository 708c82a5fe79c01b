/* The extension module gpukern._core. */
#define GK_OWNS_NUMPY_API
#include "python/kernel/kernel.h"
#include "python/compute/reduction.h"

gk_state gk;

static bool check_signals(void) {
    PyGILState_STATE held = PyGILState_Ensure();
    bool raised = PyErr_Occurred() || PyErr_CheckSignals() < 0;
    PyGILState_Release(held);
    return raised;
}

static void *release_gil(void) { return PyEval_SaveThread(); }

static void retake_gil(void *thread) { PyEval_RestoreThread(thread); }

PyObject *gk_call_as_method(PyObject *hook, PyObject *self, PyObject *args, PyObject *kwargs) {
    PyObject *method = PyMethod_New(hook, self);
    PyObject *result = method ? PyObject_Call(method, args, kwargs) : NULL;
    Py_XDECREF(method);
    return result;
}

static PyObject *connect_hooks(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs) {
#define FORMAT(name) "O"
#define NAME(name) #name,
#define HOOK(name) , &gk.hooks.name
#define EXCEPTION(name) , &gk.exceptions.name
    static char *names[] = {GK_HOOKS(NAME) GK_EXCEPTIONS(NAME) NULL};
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, GK_HOOKS(FORMAT) GK_EXCEPTIONS(FORMAT),
                                     names GK_HOOKS(HOOK) GK_EXCEPTIONS(EXCEPTION)))
        return NULL;
#define X(name) Py_INCREF(gk.exceptions.name);
    GK_EXCEPTIONS(X)
#undef X
#define X(name) Py_INCREF(gk.hooks.name);
    GK_HOOKS(X)
#undef X
    Py_RETURN_NONE;
}

static int make_state(void) {
    static const char *const keywords[] = {GK_KEYWORDS(NAME)};
    if (PyArray_ImportNumPyAPI() < 0 || gk_prepare_dtypes() < 0) return -1;
    for (int k = 0; k < GK_KEYWORD_COUNT; ++k)
        if (!(gk.keywords[k] = PyUnicode_InternFromString(keywords[k]))) return -1;
#define X(name)                                                                                    \
    if (!(gk.classes.name = (PyTypeObject *)PyType_FromSpec(&gk_##name##_spec))) return -1;
    GK_CLASSES(X)
#undef X
    if (!(gk.builtin_plans = PyDict_New())) return -1;
    const char *sync = getenv("GPUKERN_SYNC");
    gk.wait_after_launch = sync && *sync && strcmp(sync, "0") != 0;
    gk_interrupted = check_signals;
    gk_unlock_caller = release_gil;
    gk_relock_caller = retake_gil;
    gk_prepare_exit();
    if (!(gk.sanitizing = PyContextVar_New("gpukern.sanitizing", NULL))) return -1;
    return (gk.scope = PyContextVar_New("gpukern.scope", NULL)) ? 0 : -1;
}

static int execute(PyObject *module) {
    if (!gk.scope && make_state() < 0) return -1;
#define X(name)                                                                                    \
    if (PyModule_AddType(module, gk.classes.name) < 0) return -1;
    GK_CLASSES(X)
#undef X
    PyMethodDef *const tables[] = {
        gk_device_functions,    gk_array_functions,   gk_foreign_functions,   gk_compiler_functions,
        gk_kernel_functions,    gk_profile_functions, gk_reduction_functions, gk_ufunc_functions,
        gk_generated_functions, gk_exit_functions,    gk_host_functions,      gk_box_functions};
    for (size_t i = 0; i < sizeof tables / sizeof(PyMethodDef *); ++i)
        if (PyModule_AddFunctions(module, tables[i]) < 0) return -1;
    return PyModule_AddObjectRef(module, "sanitizing", gk.sanitizing);
}

static PyMethodDef functions[] = {
    {"connect", GK_METHOD(connect_hooks), METH_VARARGS | METH_KEYWORDS, NULL},
    {0},
};

static PyModuleDef_Slot slots[] = {
    {Py_mod_exec, execute},
#ifdef Py_mod_multiple_interpreters
    {Py_mod_multiple_interpreters, Py_MOD_MULTIPLE_INTERPRETERS_NOT_SUPPORTED},
#endif
    {0},
};

static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "gpukern._core",
                                 .m_methods = functions, .m_slots = slots};

PyMODINIT_FUNC PyInit__core(void) { return PyModuleDef_Init(&definition); }
