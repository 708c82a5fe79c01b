/* Numbers as arguments. The host is little-endian, like the devices. */
#include "python/kernel/parameter.h"

static int refuse_range(gk_call *call, gk_parameter *parameter, PyObject *value) {
    PyErr_Clear();
    PyObject *text = PyObject_Str(value);
    PyErr_Clear(); /* Python refuses to print a huge integer. */
    gk_refuse_argument(call, parameter, PyExc_OverflowError, "cannot hold the %s %V",
                       Py_TYPE(value)->tp_name, text, "given");
    Py_XDECREF(text);
    return -1;
}

static bool is_integer(PyObject *value) {
    return PyLong_Check(value) || PyArray_IsScalar(value, Bool) ||
           (PyArray_IsScalar(value, Integer) && !PyArray_IsScalar(value, Timedelta));
}

static bool is_real(PyObject *value) {
    return PyFloat_Check(value) || is_integer(value) || PyArray_IsScalar(value, Floating);
}

static bool fits(const gk_parameter *parameter, PyObject *integer, uint64_t *bits) {
    int overflow, width = 8 * (int)parameter->size;
    long long value = PyLong_AsLongLongAndOverflow(integer, &overflow);
    *bits = value;
    if (parameter->kind == GK_PARAMETER_SIGNED)
        return !overflow && (value >> (width - 1) == 0 || value >> (width - 1) == -1);
    if (overflow > 0 && width == 64) {
        *bits = PyLong_AsUnsignedLongLong(integer);
        return !PyErr_Occurred();
    }
    if (parameter->kind == GK_PARAMETER_BOOL) width = 1;
    return !overflow && value >= 0 && (width == 64 || value >> width == 0);
}

static int convert_integer(gk_call *call, gk_parameter *parameter, PyObject *value, char *to) {
    if (!is_integer(value))
        return gk_refuse_type(
            call, parameter, parameter->kind == GK_PARAMETER_BOOL ? "a bool" : "an integer", value);
    PyObject *integer = PyLong_CheckExact(value) ? Py_NewRef(value) : PyNumber_Long(value);
    if (!integer) return -1;
    uint64_t bits;
    bool in_range = fits(parameter, integer, &bits);
    Py_DECREF(integer);
    if (!in_range) return refuse_range(call, parameter, value);
    if (parameter->size == sizeof(int32_t)) /* A constant size needs no call. */
        memcpy(to, &bits, sizeof(int32_t));
    else
        memcpy(to, &bits, parameter->size);
    return 0;
}

/* Fails if a finite number would become infinite. */
static int pack_real(double value, Py_ssize_t size, char *to) {
    if (size == 2) return PyFloat_Pack2(value, to, 1);
    if (size == 4) return PyFloat_Pack4(value, to, 1);
    memcpy(to, &value, sizeof value);
    return 0;
}

static int convert_real(gk_call *call, gk_parameter *parameter, PyObject *value, char *to) {
    if (!is_real(value)) return gk_refuse_type(call, parameter, "a real number", value);
    double number = PyFloat_AsDouble(value);
    if ((number == -1 && PyErr_Occurred()) || pack_real(number, parameter->size, to) < 0)
        return refuse_range(call, parameter, value);
    return 0;
}

static int convert_complex(gk_call *call, gk_parameter *parameter, PyObject *value, char *to) {
    if (!PyComplex_Check(value) && !is_real(value) && !PyArray_IsScalar(value, ComplexFloating))
        return gk_is_aggregate(value) ? gk_convert_struct(call, parameter, value, to)
                                      : gk_refuse_type(call, parameter, "a number", value);
    Py_complex number = PyComplex_AsCComplex(value);
    Py_ssize_t half = parameter->size / 2;
    if ((number.real == -1 && PyErr_Occurred()) || pack_real(number.real, half, to) < 0 ||
        pack_real(number.imag, half, to + half) < 0)
        return refuse_range(call, parameter, value);
    return 0;
}

int gk_convert_scalar(gk_call *call, gk_parameter *parameter, PyObject *value, char *to) {
    switch (parameter->kind) {
    case GK_PARAMETER_REAL: return convert_real(call, parameter, value, to);
    case GK_PARAMETER_COMPLEX: return convert_complex(call, parameter, value, to);
    default: return convert_integer(call, parameter, value, to);
    }
}
