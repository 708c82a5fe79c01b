/* Parameters that take what they are given: addresses, and values as their bits.
 *
 * The usual arguments are converted here. The parameter's `adapt` turns any other into one of
 * those, or says why it cannot. */
#include "python/kernel/parameter.h"

#include <float.h>

/* Each pass_ function returns 1 once it has passed the value, and 0 if that needs adapting. */

static int pass_number(gk_call *call, gk_parameter *number, PyObject *value, char *to) {
    if (number->kind == GK_PARAMETER_BOOL &&
        (PyLong_Check(value) || PyArray_IsScalar(value, Integer))) {
        int truth = PyObject_IsTrue(value);
        *to = (char)(truth > 0);
        return truth < 0 ? -1 : 1;
    }
    if (number->kind == GK_PARAMETER_REAL && number->size == sizeof(float) &&
        PyFloat_Check(value) && fabs(PyFloat_AS_DOUBLE(value)) > FLT_MAX &&
        isfinite(PyFloat_AS_DOUBLE(value)))
        return 0;
    return gk_convert_scalar(call, number, value, to) < 0 ? -1 : 1;
}

/* An accepted scalar keeps its bits if it has the parameter's size, and otherwise its value. */
static int pass_numpy_scalar(gk_call *call, gk_parameter *parameter, PyObject *value, char *to) {
    PyArray_Descr *dtype = PyArray_DescrFromScalar(value);
    if (!dtype) return -1;
    int accepted = gk_accepts(parameter, dtype);
    bool same_size = PyDataType_ELSIZE(dtype) == parameter->size;
    bool is_number = PyDataType_ISNUMBER(dtype);
    Py_DECREF(dtype);
    if (accepted <= 0) return accepted;
    gk_parameter *number = parameter->members;
    if (!is_number) return gk_copy_scalar(call, parameter, value, to) < 0 ? -1 : 1;
    if (number && (!same_size || number->kind == GK_PARAMETER_BOOL))
        return pass_number(call, number, value, to);
    if (same_size) PyArray_ScalarAsCtype(value, to);
    return same_size;
}

static int pass_bits(gk_call *call, gk_parameter *parameter, PyObject *value, char *to) {
    if (!PyLong_CheckExact(value) && PyArray_IsScalar(value, Generic))
        return pass_numpy_scalar(call, parameter, value, to);
    if (PyLong_Check(value) || PyFloat_Check(value) || PyComplex_Check(value))
        return parameter->members ? pass_number(call, parameter->members, value, to) : 0;
    if (!PyBytes_Check(value) || PyBytes_GET_SIZE(value) != parameter->size) return 0;
    memcpy(to, PyBytes_AS_STRING(value), parameter->size);
    return 1;
}

/* The kernel may reach all of the allocation, in any layout, as through a raw pointer. */
static int pass_start(gk_call *call, gk_parameter *parameter, ArrayObject *array, bool is_raw,
                      char *to) {
    if (gk_remember(&call->temporaries, (PyObject *)array) < 0) return -1;
    if (!is_raw && array->dtype != parameter->accepted && gk_accepts(parameter, array->dtype) < 0)
        return -1;
    DeviceObject *device = gk_array_device(array);
    if (device == call->device) {
        if (gk_use_array(array, call->queue) < 0) return -1;
        call->regions[call->region_count++] = (gk_region){
            .address = array->view.address, .name = parameter->name, .memory = array->memory};
    } else if (array->memory->block) { /* Of others' memory, the device may be only a guess. */
        return gk_refuse_argument(call, parameter, PyExc_ValueError,
                                  "is on %U, but the launch is on %U", device->label,
                                  call->device->label);
    }
    memcpy(to, &array->view.address, sizeof(gk_address));
    return 1;
}

static int pass_usual(gk_call *call, gk_parameter *parameter, PyObject *value, char *to) {
    if (parameter->kind == GK_PARAMETER_BITS) return pass_bits(call, parameter, value, to);
    if (PyLong_CheckExact(value)) return pass_bits(call, parameter->members, value, to);
    bool is_native = gk_is_array(value);
    ArrayObject *array = (ArrayObject *)(is_native ? value : gk_unwrap(value, gk.classes.array));
    if (!array) return pass_bits(call, parameter->members, value, to);
    /* A wrapper that must look its address up has none, and an element's is that of a copy. */
    if (!array->view.address || gk_is_element(array)) return 0;
    bool is_raw = !is_native && ((WrapperObject *)value)->is_raw;
    /* Any Python code may free a wrapper's memory, even a finalizer that an allocation runs. */
    Py_INCREF(array);
    int passed = pass_start(call, parameter, array, is_raw, to);
    Py_DECREF(array);
    return passed;
}

int gk_convert_loosely(gk_call *call, gk_parameter *parameter, PyObject *value, char *to) {
    if (!call->queue) return 0; /* No such argument decides the device. */
    int passed = pass_usual(call, parameter, value, to);
    if (passed) return passed < 0 ? -1 : 0;
    PyObject *adapted = PyObject_CallOneArg(parameter->adapt, value);
    passed = adapted ? pass_usual(call, parameter, adapted, to) : -1;
    Py_XDECREF(adapted);
    if (!passed) return gk_refuse_type(call, parameter, "a number or device memory", value);
    return passed < 0 ? -1 : 0;
}
