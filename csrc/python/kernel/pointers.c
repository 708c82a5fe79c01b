/* Arrays and addresses as arguments. */
#include "python/kernel/parameter.h"

int gk_remember(PyObject **list, PyObject *item) {
    if (!item || (!*list && !(*list = PyList_New(0)))) return -1;
    return PyList_Append(*list, item);
}

static inline int pass_address(gk_call *call, gk_parameter *parameter, gk_address address,
                               char *to) {
    if (address & (parameter->alignment - 1))
        return gk_refuse_argument(call, parameter, PyExc_ValueError,
                                  "must be aligned to %zd bytes, but its address is %p",
                                  parameter->alignment, (void *)address);
    memcpy(to, &address, sizeof address);
    return 0;
}

static int check_array(gk_call *call, gk_parameter *parameter, ArrayObject *array) {
    bool known = array->dtype == parameter->accepted || parameter->kind == GK_PARAMETER_UNTYPED;
    int accepted = known ? 1 : gk_accepts(parameter, array->dtype);
    if (accepted < 0) return -1;
    if (!accepted)
        return gk_refuse_argument(call, parameter, PyExc_TypeError,
                                  "does not match an array of %S; %S", array->dtype,
                                  parameter->accepts);
    if (!array->contiguous)
        return gk_refuse_argument(call, parameter, PyExc_ValueError,
                                  "needs a C-contiguous array, and this view of %S is strided; "
                                  "pass a copy()",
                                  array->dtype);
    if (gk_is_element(array) && parameter->writes)
        return gk_refuse_argument(call, parameter, PyExc_ValueError,
                                  "is not const, but an element is read-only: " GK_ELEMENT_ADVICE);
    if (array->readonly && parameter->writes)
        return gk_refuse_argument(call, parameter, PyExc_ValueError,
                                  "is not const, but the array of %S is read-only", array->dtype);
    if (array->readonly && array->memory->shared && parameter->kind == GK_PARAMETER_UNTYPED)
        return gk_refuse_argument(call, parameter, PyExc_ValueError,
                                  "may be written, since PTX and cubins do not say what is const, "
                                  "but the shared array is read-only; pass a copy()");
    if (parameter->multiple > array->itemsize &&
        array->size * array->itemsize % parameter->multiple)
        return gk_refuse_argument(call, parameter, PyExc_ValueError,
                                  "needs a multiple of %lld elements of %S, but the array has %lld",
                                  parameter->multiple / array->itemsize, array->dtype, array->size);
    if (!call->device) call->device = gk_array_device(array);
    if (call->device == gk_array_device(array)) return 0;
    return gk_refuse_argument(call, parameter, PyExc_ValueError,
                              "is on %U, but another argument is on %U; move it with to_device()",
                              gk_array_device(array)->label, call->device->label);
}

static int pass_array(gk_call *call, gk_parameter *parameter, ArrayObject *array, char *to) {
    if (check_array(call, parameter, array) < 0) return -1;
    bool may_write = parameter->writes || parameter->kind == GK_PARAMETER_UNTYPED;
    if (call->queue && may_write && gk_prepare_write(array) < 0) return -1;
    if (array->type == GK_BOOL && array->memory->odd_bools && call->queue &&
        !(array = gk_plain_bools(call->queue, array, may_write && !array->readonly,
                                 &call->temporaries)))
        return -1;
    if (call->queue && gk_use_array(array, call->queue) < 0) return -1;
    call->regions[call->region_count++] =
        (gk_region){array->view.address, array->size * array->itemsize, array->itemsize,
                    parameter->name,     gk_type_names[array->type],    array->memory};
    return pass_address(call, parameter, array->view.address, to);
}

static int pass_raw_pointer(gk_call *call, gk_parameter *parameter, PyObject *pointer, char *to) {
    PyObject *number = PyObject_CallOneArg(gk.hooks.pointer_address, pointer);
    if (!number) return -1;
    gk_address address = PyLong_AsUnsignedLongLong(number);
    Py_DECREF(number);
    call->regions[call->region_count++] = (gk_region){.address = address, .name = parameter->name};
    return PyErr_Occurred() ? -1 : pass_address(call, parameter, address, to);
}

/* A new reference to what stands in for a gk.In, Out or InOut. */
static PyObject *stage_argument(gk_call *call, PyObject *host) {
    PyObject *array =
        PyObject_CallFunction(gk.hooks.stage_argument, "OOO", host, call->device, call->stream);
    PyObject *pair = array ? PyTuple_Pack(2, host, array) : NULL;
    if (gk_remember(&call->downloads, pair) < 0) Py_CLEAR(array);
    Py_XDECREF(pair);
    return array;
}

static int pass_other(gk_call *call, gk_parameter *parameter, PyObject *value, char *to) {
    if (PyObject_TypeCheck(value, (PyTypeObject *)gk.hooks.pointer))
        return pass_raw_pointer(call, parameter, value, to);
    if (PyArray_Check(value))
        return gk_refuse_argument(call, parameter, PyExc_TypeError,
                                  "takes a device array, not a NumPy array of %S; upload it with "
                                  "gk.asarray(), or wrap it in gk.In, gk.Out or gk.InOut",
                                  PyArray_DESCR((PyArrayObject *)value));
    bool hosted = PyObject_TypeCheck(value, (PyTypeObject *)gk.hooks.host_argument);
    if (hosted && !call->queue) return 0;
    PyObject *array = hosted ? stage_argument(call, value) : gk_share_array(value);
    if (!array) return -1;
    int result = -1;
    if (!gk_is_array(array))
        gk_refuse_type(call, parameter, "a device array, a gk.Pointer or None", value);
    else if (gk_remember(&call->temporaries, array) == 0)
        result = pass_array(call, parameter, (ArrayObject *)array, to);
    Py_DECREF(array);
    return result;
}

int gk_convert_pointer(gk_call *call, gk_parameter *parameter, PyObject *value, char *to) {
    if (gk_is_array(value)) {
        /* The caller holds a top-level argument, but a dict or list could drop a member. */
        if (parameter->key != Py_None && gk_remember(&call->temporaries, value) < 0) return -1;
        return pass_array(call, parameter, (ArrayObject *)value, to);
    }
    if (value != Py_None) return pass_other(call, parameter, value, to);
    memset(to, 0, sizeof(gk_address));
    return 0;
}
