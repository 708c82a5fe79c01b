/* The base of gpukern.pycuda's Function: launches whose kinds of argument it has seen before.
 *
 * Python decides how a kind of argument converts, and notes the kinds that need no more than
 * unwrapping. Any other call goes to a Python function, whole. */
#include "python/kernel/kernel.h"

#define MAX_ARGUMENTS 64

typedef struct {
    PyObject_HEAD
    PyObject *kernel; /* its pointer parameters take integers */
    /* For each parameter, the set of types, and of arrays' dtypes, that were noted. */
    PyObject *usual, *usual_prepared;
    PyTypeObject *allocation_class, *array_class, *stream_class;
    PyObject *call, *prepared_call, *prepared_async_call; /* each takes the launcher first */
} LauncherObject;

/* In the order of `names.keywords`. */
typedef struct {
    PyObject *grid, *block, *shared, *stream;
} settings;

static struct { PyObject *address, *gpudata, *stream, *shared_size, *keywords; } names;

/* Each of these returns a new reference, or NULL with no exception to leave the call to Python. */

static PyObject *address_of(LauncherObject *self, PyObject *value) {
    if (PyLong_CheckExact(value)) return Py_NewRef(value);
    if (!PyObject_TypeCheck(value, self->allocation_class)) return NULL;
    PyObject *address = PyObject_GetAttr(value, names.address);
    if (address && !PyLong_CheckExact(address)) Py_CLEAR(address);
    return address;
}

static PyObject *unwrap(LauncherObject *self, PyObject *usual, PyObject *value) {
    if (PySet_Contains(usual, (PyObject *)Py_TYPE(value)) > 0)
        return PyObject_TypeCheck(value, self->allocation_class) ? address_of(self, value)
                                                                 : Py_NewRef(value);
    if (PyErr_Occurred() || !PyObject_TypeCheck(value, self->array_class)) return NULL;
    PyObject *dtype = PyObject_GetAttr(value, gk.keywords[GK_KEYWORD_dtype]);
    bool noted = dtype && PySet_Contains(usual, dtype) > 0;
    Py_XDECREF(dtype);
    PyObject *memory = noted ? PyObject_GetAttr(value, names.gpudata) : NULL;
    if (memory) Py_SETREF(memory, address_of(self, memory));
    return memory;
}

static PyObject *unwrap_stream(LauncherObject *self, PyObject *stream) {
    if (!gk_given(stream)) return Py_NewRef(Py_None);
    return PyObject_TypeCheck(stream, self->stream_class) ? PyObject_GetAttr(stream, names.stream)
                                                          : NULL;
}

static PyObject *launch(LauncherObject *self, PyObject *usual, PyObject *const *arguments,
                        Py_ssize_t count, settings given) {
    if (count != PyTuple_GET_SIZE(usual) || count > MAX_ARGUMENTS) return NULL;
    PyObject *values[MAX_ARGUMENTS + 4], *stream = NULL, *result = NULL;
    Py_ssize_t done = 0;
    while (done < count &&
           (values[done] = unwrap(self, PyTuple_GET_ITEM(usual, done), arguments[done])))
        ++done;
    if (done == count && (stream = unwrap_stream(self, given.stream))) {
        values[count] = given.grid;
        values[count + 1] = given.block;
        values[count + 2] = given.shared ? given.shared : Py_None;
        values[count + 3] = stream;
        result = gk_call_kernel(self->kernel, values, count, names.keywords);
        /* Nothing was launched, and Python either wraps the number or words the refusal. */
        if (!result && (PyErr_ExceptionMatches(PyExc_OverflowError) ||
                        PyErr_ExceptionMatches(gk.exceptions.LaunchError)))
            PyErr_Clear();
    }
    Py_XDECREF(stream);
    while (done > 0) Py_DECREF(values[--done]);
    return result;
}

static PyObject *refuse_uninitialised(void) {
    return PyErr_Format(PyExc_TypeError, "the function has not been initialised");
}

static PyObject *launcher_call(LauncherObject *self, PyObject *args, PyObject *kwargs) {
    if (!self->kernel) return refuse_uninitialised();
    settings given = {0};
    PyObject **slots[] = {&given.grid, &given.block, &given.shared, &given.stream};
    Py_ssize_t known = 0;
    for (int k = 0; kwargs && k < 4 && known < PyDict_GET_SIZE(kwargs); ++k)
        known += (*slots[k] = PyDict_GetItem(kwargs, PyTuple_GET_ITEM(names.keywords, k))) != NULL;
    if (gk_given(given.block) && known == PyDict_GET_SIZE(kwargs)) {
        PyObject *one = PyLong_FromLong(1);
        if (!gk_given(given.grid)) given.grid = one;
        PyObject *result =
            launch(self, self->usual, PySequence_Fast_ITEMS(args), PyTuple_GET_SIZE(args), given);
        Py_DECREF(one);
        if (result || PyErr_Occurred()) return result;
    }
    return gk_call_as_method(self->call, (PyObject *)self, args, kwargs);
}

/* The `leading` arguments are the grid, the block and perhaps a stream. */
static PyObject *call_prepared(LauncherObject *self, PyObject *fallback, Py_ssize_t leading,
                               PyObject *const *arguments, Py_ssize_t count, PyObject *keywords) {
    if (!self->kernel) return refuse_uninitialised();
    bool sized = keywords && PyTuple_GET_SIZE(keywords) == 1 &&
                 PyTuple_GET_ITEM(keywords, 0) == names.shared_size;
    if (count >= leading && (sized || !keywords)) {
        settings given = {arguments[0], arguments[1], sized ? arguments[count] : NULL,
                          leading > 2 ? arguments[2] : NULL};
        PyObject *result =
            launch(self, self->usual_prepared, arguments + leading, count - leading, given);
        if (result || PyErr_Occurred()) return result;
    }
    PyObject *method = PyMethod_New(fallback, (PyObject *)self);
    if (method) Py_SETREF(method, PyObject_Vectorcall(method, arguments, count, keywords));
    return method;
}

static PyObject *prepared_call(LauncherObject *self, PyObject *const *arguments, Py_ssize_t count,
                               PyObject *keywords) {
    return call_prepared(self, self->prepared_call, 2, arguments, count, keywords);
}

static PyObject *prepared_async_call(LauncherObject *self, PyObject *const *arguments,
                                     Py_ssize_t count, PyObject *keywords) {
    return call_prepared(self, self->prepared_async_call, 3, arguments, count, keywords);
}

static int intern_names(void) {
    if (!(names.address = PyUnicode_InternFromString("_address")) ||
        !(names.gpudata = PyUnicode_InternFromString("gpudata")) ||
        !(names.stream = PyUnicode_InternFromString("_stream")) ||
        !(names.shared_size = PyUnicode_InternFromString("shared_size")))
        return -1;
    names.keywords = PyTuple_Pack(4, gk.keywords[GK_KEYWORD_grid], gk.keywords[GK_KEYWORD_block],
                                  gk.keywords[GK_KEYWORD_shared], gk.keywords[GK_KEYWORD_stream]);
    return names.keywords ? 0 : -1;
}

static int launcher_init(LauncherObject *self, PyObject *args, PyObject *Py_UNUSED(kwargs)) {
    if (self->kernel) return gk_error(PyExc_TypeError, "a function cannot be initialised twice");
    LauncherObject given;
    if ((!names.keywords && intern_names() < 0) ||
        !PyArg_ParseTuple(args, "O!O!O!O!O!O!OOO", gk.classes.kernel, &given.kernel, &PyTuple_Type,
                          &given.usual, &PyTuple_Type, &given.usual_prepared, &PyType_Type,
                          &given.allocation_class, &PyType_Type, &given.array_class, &PyType_Type,
                          &given.stream_class, &given.call, &given.prepared_call,
                          &given.prepared_async_call))
        return -1;
    self->kernel = Py_NewRef(given.kernel);
    self->usual = Py_NewRef(given.usual);
    self->usual_prepared = Py_NewRef(given.usual_prepared);
    self->allocation_class = (PyTypeObject *)Py_NewRef(given.allocation_class);
    self->array_class = (PyTypeObject *)Py_NewRef(given.array_class);
    self->stream_class = (PyTypeObject *)Py_NewRef(given.stream_class);
    self->call = Py_NewRef(given.call);
    self->prepared_call = Py_NewRef(given.prepared_call);
    self->prepared_async_call = Py_NewRef(given.prepared_async_call);
    return 0;
}

static void launcher_dealloc(LauncherObject *self) {
    Py_XDECREF(self->kernel);
    Py_XDECREF(self->usual);
    Py_XDECREF(self->usual_prepared);
    Py_XDECREF(self->allocation_class);
    Py_XDECREF(self->array_class);
    Py_XDECREF(self->stream_class);
    Py_XDECREF(self->call);
    Py_XDECREF(self->prepared_call);
    Py_XDECREF(self->prepared_async_call);
    gk_free_object(self);
}

static PyMethodDef launcher_methods[] = {
    {"prepared_call", GK_METHOD(prepared_call), METH_FASTCALL | METH_KEYWORDS,
     "prepared_call($self, grid, block, /, *args, shared_size=0)\n--\n\n"
     "Launch with arguments of the types that prepare() was given."},
    {"prepared_async_call", GK_METHOD(prepared_async_call), METH_FASTCALL | METH_KEYWORDS,
     "prepared_async_call($self, grid, block, stream, /, *args, shared_size=0)\n--\n\n"
     "As prepared_call(), on a stream."},
    {0},
};

static PyType_Slot launcher_slots[] = {
    {Py_tp_new, PyType_GenericNew},    {Py_tp_init, launcher_init},
    {Py_tp_call, launcher_call},       {Py_tp_dealloc, launcher_dealloc},
    {Py_tp_methods, launcher_methods}, {0},
};

PyType_Spec gk_launcher_spec = {"gpukern._core.Launcher", sizeof(LauncherObject), 0,
                                Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_IMMUTABLETYPE,
                                launcher_slots};
