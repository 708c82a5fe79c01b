#include "python/kernel/parameter.h"

int gk_read_parameter(PyObject *plan, gk_parameter *parameter) {
    int kind;
    PyObject *members;
    if (!PyTuple_Check(plan)) return gk_error(PyExc_TypeError, "a plan must be a Parameter");
    if (!PyArg_ParseTuple(plan, "issOnnO!OnnpO", &kind, &parameter->name, &parameter->declaration,
                          &parameter->key, &parameter->offset, &parameter->size, &PyTuple_Type,
                          &members, &parameter->accepts, &parameter->alignment,
                          &parameter->multiple, &parameter->writes, &parameter->adapt))
        return -1;
    parameter->kind = (gk_parameter_kind)kind;
    Py_ssize_t count = PyTuple_GET_SIZE(members);
    if (count == 0) return 0;
    parameter->members = PyMem_Calloc(count, sizeof(gk_parameter));
    if (!parameter->members) {
        PyErr_NoMemory();
        return -1;
    }
    parameter->member_count = count;
    for (Py_ssize_t i = 0; i < count; ++i)
        if (gk_read_parameter(PyTuple_GET_ITEM(members, i), &parameter->members[i]) < 0) return -1;
    return 0;
}

void gk_free_parameter(gk_parameter *parameter) {
    for (Py_ssize_t i = 0; i < parameter->member_count; ++i)
        gk_free_parameter(&parameter->members[i]);
    PyMem_Free(parameter->members);
    Py_XDECREF(parameter->accepted);
}

size_t gk_count_regions(const gk_parameter *parameter) {
    size_t count = parameter->kind == GK_PARAMETER_POINTER ||
                   parameter->kind == GK_PARAMETER_UNTYPED ||
                   parameter->kind == GK_PARAMETER_ADDRESS;
    for (Py_ssize_t i = 0; i < parameter->member_count; ++i)
        count += gk_count_regions(&parameter->members[i]);
    return parameter->kind == GK_PARAMETER_ARRAY ? count * parameter->multiple : count;
}
