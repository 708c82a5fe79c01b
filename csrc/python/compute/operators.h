/* DeviceArray's operators. */
#ifndef GK_OPERATORS_H
#define GK_OPERATORS_H

#include "python/array/array.h"

// clang-format off
/* Python's slot, and the ufunc. Each of these has a form that works in place. */
#define GK_BINARY_OPERATORS(X)                                                                     \
    X(add, add) X(subtract, subtract) X(multiply, multiply) X(true_divide, divide)                 \
    X(floor_divide, floor_divide) X(remainder, remainder) X(and, bitwise_and) X(or, bitwise_or)    \
    X(xor, bitwise_xor) X(lshift, left_shift) X(rshift, right_shift)

#define GK_UNARY_OPERATORS(X)                                                                      \
    X(negative, negative) X(positive, positive) X(absolute, absolute) X(invert, invert)
// clang-format on

#define X(slot, ufunc)                                                                             \
    PyObject *gk_operator_##slot(PyObject *a, PyObject *b);                                        \
    PyObject *gk_in_place_##slot(PyObject *a, PyObject *b);
GK_BINARY_OPERATORS(X)
#undef X
#define X(slot, ufunc) PyObject *gk_operator_##slot(PyObject *x);
GK_UNARY_OPERATORS(X)
#undef X

PyObject *gk_operator_power(PyObject *a, PyObject *b, PyObject *modulus);
PyObject *gk_in_place_power(PyObject *a, PyObject *b, PyObject *modulus);
PyObject *gk_operator_divmod(PyObject *a, PyObject *b);
PyObject *gk_operator_matmul(PyObject *a, PyObject *b);
PyObject *gk_in_place_matmul(PyObject *a, PyObject *b);
PyObject *gk_compare(PyObject *a, PyObject *b, int comparison);
PyObject *gk_array_conjugate(ArrayObject *self, PyObject *unused);

/* __array_ufunc__ */
PyObject *gk_array_ufunc(PyObject *self, PyObject *const *arguments, Py_ssize_t count,
                         PyObject *names);

#endif
