/* Converting an argument: the choice of converter, structs, and the wording of refusals. */
#include "python/kernel/parameter.h"

int gk_refuse_argument(const gk_call *call, const gk_parameter *parameter, PyObject *exception,
                       const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    PyObject *reason = PyUnicode_FromFormatV(format, arguments);
    va_end(arguments);
    if (reason)
        PyErr_Format(exception, "%s: argument '%s' (%s) %U", call->kernel, parameter->name,
                     parameter->declaration, reason);
    Py_XDECREF(reason);
    return -1;
}

int gk_refuse_type(const gk_call *call, const gk_parameter *parameter, const char *wanted,
                   PyObject *value) {
    if (gk_is_array(value))
        return gk_refuse_argument(call, parameter, PyExc_TypeError,
                                  "takes %s, not a device array of %S", wanted,
                                  ((ArrayObject *)value)->dtype);
    return gk_refuse_argument(call, parameter, PyExc_TypeError, "takes %s, not %s", wanted,
                              Py_TYPE(value)->tp_name);
}

int gk_accepts(gk_parameter *parameter, PyArray_Descr *dtype) {
    if (dtype == parameter->accepted || parameter->accepts == Py_None) return 1;
    PyObject *answer = PyObject_CallOneArg(parameter->accepts, (PyObject *)dtype);
    if (!answer) return -1;
    bool accepted = answer == Py_True;
    Py_DECREF(answer);
    if (accepted) Py_XSETREF(parameter->accepted, (PyArray_Descr *)Py_NewRef(dtype));
    return accepted;
}

int gk_copy_scalar(gk_call *call, gk_parameter *parameter, PyObject *value, char *to) {
    PyArrayObject *scalar = (PyArrayObject *)PyArray_FromScalar(value, NULL);
    if (!scalar) return -1;
    PyArray_Descr *dtype = PyArray_DESCR(scalar);
    int accepted = gk_accepts(parameter, dtype), result = -1;
    if (accepted > 0 && PyDataType_ELSIZE(dtype) == parameter->size) {
        memcpy(to, PyArray_DATA(scalar), parameter->size);
        result = 0;
    } else if (accepted == 0 && parameter->kind != GK_PARAMETER_UNTYPED) {
        gk_refuse_argument(call, parameter, PyExc_TypeError, "does not have the layout of %S; %S",
                           dtype, parameter->accepts);
    } else if (accepted >= 0) {
        gk_refuse_argument(call, parameter, PyExc_TypeError,
                           "has %zd bytes, and not the layout of %S, which has %zd",
                           parameter->size, dtype, PyDataType_ELSIZE(dtype));
    }
    Py_DECREF(scalar);
    return result;
}

static int convert_items(gk_call *call, gk_parameter *parameter, PyObject *value, char *to) {
    bool repeated = parameter->kind == GK_PARAMETER_ARRAY;
    Py_ssize_t count = repeated ? parameter->multiple : parameter->member_count;
    Py_ssize_t given = PyObject_Size(value);
    if (given < 0) return -1;
    if (given != count)
        return gk_refuse_argument(call, parameter, PyExc_TypeError,
                                  "has %zd %s, but %zd were given", count,
                                  repeated ? "elements" : "members", given);
    for (Py_ssize_t i = 0; i < count; ++i) {
        gk_parameter *member = &parameter->members[repeated ? 0 : i];
        PyObject *item = PyDict_Check(value) ? Py_XNewRef(PyDict_GetItem(value, member->key))
                                             : PySequence_GetItem(value, i);
        if (!item && !PyErr_Occurred())
            gk_refuse_argument(call, parameter, PyExc_TypeError,
                               "has a member %R, which was not given", member->key);
        char *base = repeated ? to + i * member->size : to;
        int result = item ? gk_convert_argument(call, member, item, base) : -1;
        Py_XDECREF(item);
        if (result < 0) return -1;
    }
    return 0;
}

static bool is_sequence(PyObject *value) {
    return PyTuple_Check(value) || PyList_Check(value) ||
           (PyArray_Check(value) && !PyArray_IsZeroDim(value));
}

static bool is_pair_of_reals(const gk_parameter *parameter) {
    const gk_parameter *members = parameter->members;
    return parameter->member_count == 2 && members[0].kind == GK_PARAMETER_REAL &&
           members[1].kind == GK_PARAMETER_REAL && members[0].size == members[1].size;
}

/* A new reference to what convert_items can take: a named tuple goes by its names. */
static PyObject *items_of(PyObject *value) {
    if (PyTuple_CheckExact(value) || PyDict_Check(value)) return Py_NewRef(value);
    if (!is_sequence(value)) {
        Py_complex number = PyComplex_AsCComplex(value);
        return PyErr_Occurred() ? NULL : Py_BuildValue("dd", number.real, number.imag);
    }
    bool named = PyTuple_Check(value) && PyObject_HasAttrString(value, "_asdict");
    return named ? PyObject_CallMethod(value, "_asdict", NULL) : Py_NewRef(value);
}

bool gk_is_aggregate(PyObject *value) {
    return is_sequence(value) || PyDict_Check(value) || PyArray_IsScalar(value, Void);
}

int gk_convert_struct(gk_call *call, gk_parameter *parameter, PyObject *value, char *to) {
    bool is_pair = is_pair_of_reals(parameter) &&
                   (PyComplex_Check(value) || PyArray_IsScalar(value, ComplexFloating));
    if (!is_pair && PyArray_IsScalar(value, Generic))
        return gk_copy_scalar(call, parameter, value, to);
    if (!is_pair && !gk_is_aggregate(value))
        return gk_refuse_type(call, parameter,
                              "a tuple, a dict, a list, a structured scalar or a ctypes struct",
                              value);
    PyObject *items = items_of(value);
    if (!items) return -1;
    memset(to, 0, parameter->size);
    int result = convert_items(call, parameter, items, to);
    Py_DECREF(items);
    return result;
}

static int convert(gk_call *call, gk_parameter *parameter, PyObject *value, char *to) {
    switch (parameter->kind) {
    case GK_PARAMETER_POINTER: return gk_convert_pointer(call, parameter, value, to);
    case GK_PARAMETER_STRUCT: return gk_convert_struct(call, parameter, value, to);
    case GK_PARAMETER_OPAQUE:
        if (PyArray_IsScalar(value, Generic)) return gk_copy_scalar(call, parameter, value, to);
        return gk_refuse_type(call, parameter, "a NumPy scalar of its size that holds its bits",
                              value);
    case GK_PARAMETER_ARRAY:
        if (is_sequence(value)) return convert_items(call, parameter, value, to);
        return gk_refuse_type(call, parameter, "a tuple, a list or a NumPy array", value);
    case GK_PARAMETER_UNTYPED:
        if (PyArray_IsScalar(value, Generic)) return gk_copy_scalar(call, parameter, value, to);
        if (parameter->multiple && !PyArray_IsPythonNumber(value))
            return gk_convert_pointer(call, parameter, value, to);
        return gk_refuse_type(call, parameter,
                              "a NumPy scalar of its size, since PTX and cubins carry no C++ types",
                              value);
    case GK_PARAMETER_BITS:
    case GK_PARAMETER_ADDRESS: return gk_convert_loosely(call, parameter, value, to);
    default: return gk_convert_scalar(call, parameter, value, to);
    }
}

/* A ctypes struct has a buffer and a metaclass, which no common argument has. */
static bool may_be_ctypes(const gk_parameter *parameter, PyObject *value) {
    return !Py_IS_TYPE(Py_TYPE(value), &PyType_Type) && parameter->kind != GK_PARAMETER_POINTER &&
           PyObject_CheckBuffer(value);
}

int gk_convert_argument(gk_call *call, gk_parameter *parameter, PyObject *value, char *base) {
    char *to = base + parameter->offset;
    if (!may_be_ctypes(parameter, value)) return convert(call, parameter, value, to);
    PyObject *record = PyObject_CallOneArg(gk.hooks.as_record, value);
    int result = record ? convert(call, parameter, record, to) : -1;
    Py_XDECREF(record);
    return result;
}
