/* What every file of the extension shares. Unless a comment says otherwise, a function needs the
 * GIL, and fails by returning NULL or -1 with an exception set. */
#ifndef GK_CORE_H
#define GK_CORE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

#define NPY_NO_DEPRECATED_API NPY_1_25_API_VERSION
#define NPY_TARGET_VERSION NPY_2_0_API_VERSION
#define PY_ARRAY_UNIQUE_SYMBOL gk_numpy_api
#ifndef GK_OWNS_NUMPY_API
#define NO_IMPORT_ARRAY
#endif
#include <numpy/arrayobject.h>

#include "core/device.h"

// clang-format off
/* Each X(name) has a gk_##name##_spec. */
#define GK_CLASSES(X)                                                                              \
    X(device) X(stream) X(event) X(graph) X(memory) X(array) X(iterator) X(image) X(kernel)       \
    X(wrapper)

/* What C raises; gpukern/_hooks.py supplies these too. */
#define GK_EXCEPTIONS(X)                                                                           \
    X(CompileError) X(LaunchError) X(KernelFault) X(DeviceError) X(OutOfMemoryError)

/* Everything in the package that C calls or tests for; gpukern/_hooks.py supplies each by name. */
#define GK_HOOKS(X)                                                                                \
    X(find_device) X(device_html) X(wrap_stream) X(cuda_stream) X(stream_finders)                  \
    X(kernel_html) X(tune) X(sibling_kernel) X(describe_site)                                      \
    X(pointer) X(pointer_address) X(host_argument) X(stage_argument) X(finish_argument)            \
    X(as_record) X(plan_builtin) X(upload_tolerance) X(array_ufunc)                                \
    X(share_array) X(to_dlpack) X(dlpack_device) X(cuda_interface) X(reduce_array)                 \
    X(overrides_ufuncs) X(defer_operator) X(array_function) X(array_method)                        \
    X(matrix_product) X(select_by_arrays) X(assign_by_arrays)                                      \
    X(array_str) X(array_html) X(pretty_array)

/* Keywords, interned so that they usually compare by address. */
#define GK_KEYWORDS(X)                                                                             \
    X(grid) X(block) X(size) X(shared) X(stream) X(grid_stride) X(cooperative) X(x) X(a) X(b)      \
    X(axis) X(out) X(keepdims) X(dtype) X(ord) X(err) X(y0) X(y1) X(rtol) X(atol) X(norm)
// clang-format on

typedef enum {
#define X(name) GK_KEYWORD_##name,
    GK_KEYWORDS(X)
#undef X
        GK_KEYWORD_COUNT
} gk_keyword;

/* Devices belong to the process, and NumPy to one interpreter, so there is one state. */
typedef struct {
    struct {
#define X(name) PyTypeObject *name;
        GK_CLASSES(X)
#undef X
    } classes;
    struct {
#define X(name) PyObject *name;
        GK_EXCEPTIONS(X)
#undef X
    } exceptions;
    struct {
#define X(name) PyObject *name;
        GK_HOOKS(X)
#undef X
    } hooks;
    PyObject *keywords[GK_KEYWORD_COUNT];
    PyObject *scope;      /* a ContextVar: see scope.c */
    PyObject *sanitizing; /* a ContextVar: the number of the thread that is */
    PyObject *default_device;
    PyObject *builtin_plans; /* see plan.h */
    bool has_sanitized;      /* so `sanitizing` is worth looking up */
    bool wait_after_launch;  /* GPUKERN_SYNC, or the process is ending */
} gk_state;

extern gk_state gk;

#define X(name) extern PyType_Spec gk_##name##_spec;
GK_CLASSES(X)
#undef X

#define GK_FINAL_CLASS (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE)
#define GK_INTERNAL_CLASS (GK_FINAL_CLASS | Py_TPFLAGS_DISALLOW_INSTANTIATION)
#define GK_METHOD(function) ((PyCFunction)(void (*)(void))(function))

/* Evaluates a status without the GIL. */
#define GK_WITHOUT_GIL(call)                                                                       \
    __extension__({                                                                                \
        PyThreadState *thread = PyEval_SaveThread();                                               \
        gk_status outcome = (call);                                                                \
        PyEval_RestoreThread(thread);                                                              \
        outcome;                                                                                   \
    })

/* Sets an exception and yields -1. */
#define gk_error(...) (PyErr_Format(__VA_ARGS__), -1)

/* The last step of deallocating an instance of a heap type. */
static inline void gk_free_object(void *object) {
    PyTypeObject *type = Py_TYPE(object);
    type->tp_free(object);
    Py_DECREF(type);
}

static inline bool gk_given(PyObject *argument) { return argument && argument != Py_None; }

/* wrapper.c */

typedef struct {
    PyObject_HEAD
    PyObject *wrapped; /* a DeviceArray or a Stream, which cannot lead back here; or NULL */
    bool is_raw;       /* the array is bytes that may hold any type */
} WrapperObject;

/* Borrowed, until Python code runs: what `value` wraps if that has this class, or else NULL. */
static inline PyObject *gk_unwrap(PyObject *value, PyTypeObject *wanted) {
    if (!PyObject_TypeCheck(value, gk.classes.wrapper)) return NULL;
    PyObject *wrapped = ((WrapperObject *)value)->wrapped;
    return wrapped && Py_IS_TYPE(wrapped, wanted) ? wrapped : NULL;
}

/* module.c */

/* Calls a hook with `self` before the arguments. `kwargs` may be NULL. */
PyObject *gk_call_as_method(PyObject *hook, PyObject *self, PyObject *args, PyObject *kwargs);

/* Defines a METH_VARARGS | METH_KEYWORDS method whose work is done by the hook of that name. */
#define GK_HOOK_METHOD(hook)                                                                       \
    static PyObject *hook(PyObject *self, PyObject *args, PyObject *kwargs) {                      \
        return gk_call_as_method(gk.hooks.hook, self, args, kwargs);                               \
    }
#define GK_WITH_KEYWORDS (METH_VARARGS | METH_KEYWORDS)

/* keywords.c */

/* Sorts a vectorcall's keyword arguments into `values`, which is indexed by gk_keyword and already
 * holds any positional ones. `allowed` is a mask of GK_ALLOW bits. */
int gk_parse_keywords(const char *function, PyObject *const *arguments, PyObject *names,
                      uint32_t allowed, PyObject **values);
#define GK_ALLOW(name) (1u << GK_KEYWORD_##name)

/* An optional argument's truth, or -1. */
int gk_parse_flag(PyObject *argument);

/* An integer, which a bool is not, that fits 64 bits. */
int gk_parse_integer(const char *what, PyObject *argument, int64_t *value);

PyObject *gk_tuple_of(int count, const int64_t *values);

#endif
