#include "python/compute/operators.h"

#include "python/compute/work.h"

// clang-format off
/* The comparisons come first, in the order of Py_LT to Py_GE. */
#define UFUNCS(X)                                                                                  \
    X(, less) X(, less_equal) X(, equal) X(, not_equal) X(, greater) X(, greater_equal)            \
    X(, power) X(, divmod) X(, conjugate) GK_BINARY_OPERATORS(X) GK_UNARY_OPERATORS(X)
// clang-format on

#define NUMBER(slot, ufunc) UFUNC_##ufunc,
enum { UFUNCS(NUMBER) UFUNC_COUNT };

static gk_ufunc *ufuncs[UFUNC_COUNT];

#define NAME(slot, ufunc) #ufunc,
static const char *const ufunc_names[] = {UFUNCS(NAME)};

void gk_offer_operator(const char *name, gk_ufunc *ufunc) {
    for (int i = 0; i < UFUNC_COUNT; ++i)
        if (strcmp(name, ufunc_names[i]) == 0) ufuncs[i] = ufunc;
}

/* Whether an operand, which may be NULL, has its own say about ufuncs (NEP 13), or -1. */
static int overrides_ufuncs(PyObject *operand) {
    if (!operand || gk_is_array(operand) || PyFloat_CheckExact(operand) ||
        PyLong_CheckExact(operand) || PyComplex_CheckExact(operand) || PyBool_Check(operand) ||
        PyArray_IsScalar(operand, Generic) || PyArray_CheckExact(operand))
        return 0;
    PyObject *answer = PyObject_CallOneArg(gk.hooks.overrides_ufuncs, operand);
    Py_XDECREF(answer);
    return answer ? answer == Py_True : -1;
}

static PyObject *defer(const char *ufunc, PyObject *a, PyObject *b, PyObject *out) {
    return PyObject_CallFunction(gk.hooks.defer_operator, "sOOO", ufunc, a, b, out ? out : Py_None);
}

static PyObject *apply(int ufunc, PyObject *a, PyObject *b, PyObject *out) {
    int deferred = overrides_ufuncs(gk_is_array(a) ? b : a);
    if (deferred) return deferred < 0 ? NULL : defer(ufunc_names[ufunc], a, b, out);
    return gk_apply_operator(ufuncs[ufunc], (PyObject *[]){a, b}, out);
}

/* `total += x` gives a value's name a new array, as it does a NumPy scalar's. */
static PyObject *apply_in_place(int ufunc, PyObject *a, PyObject *b) {
    const ArrayObject *array = (ArrayObject *)a;
    return apply(ufunc, a, b, array->is_value && array->view.rank == 0 ? NULL : a);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define X(slot, ufunc)                                                                             \
    PyObject *gk_operator_##slot(PyObject *a, PyObject *b) {                                       \
        return apply(UFUNC_##ufunc, a, b, NULL);                                                   \
    }                                                                                              \
    PyObject *gk_in_place_##slot(PyObject *a, PyObject *b) {                                       \
        return apply_in_place(UFUNC_##ufunc, a, b);                                                \
    }
GK_BINARY_OPERATORS(X)
#undef X

#define X(slot, ufunc)                                                                             \
    PyObject *gk_operator_##slot(PyObject *x) { return apply(UFUNC_##ufunc, x, NULL, NULL); }
GK_UNARY_OPERATORS(X)
#undef X
// NOLINTEND(bugprone-macro-parentheses)

PyObject *gk_operator_power(PyObject *a, PyObject *b, PyObject *modulus) {
    return modulus == Py_None ? apply(UFUNC_power, a, b, NULL) : Py_NewRef(Py_NotImplemented);
}

PyObject *gk_in_place_power(PyObject *a, PyObject *b, PyObject *Py_UNUSED(modulus)) {
    return apply_in_place(UFUNC_power, a, b);
}

PyObject *gk_operator_divmod(PyObject *a, PyObject *b) { return apply(UFUNC_divmod, a, b, NULL); }

static PyObject *matrix_product(PyObject *a, PyObject *b, PyObject *out) {
    int deferred = overrides_ufuncs(gk_is_array(a) ? b : a);
    if (deferred) return deferred < 0 ? NULL : defer("matmul", a, b, out);
    return PyObject_CallFunctionObjArgs(gk.hooks.matrix_product, a, b, out, NULL);
}

PyObject *gk_operator_matmul(PyObject *a, PyObject *b) { return matrix_product(a, b, NULL); }

PyObject *gk_in_place_matmul(PyObject *a, PyObject *b) { return matrix_product(a, b, a); }

/* If neither operand can say, Python would compare identities, and call equal values unequal. */
PyObject *gk_compare(PyObject *a, PyObject *b, int comparison) {
    PyObject *result = apply(comparison, a, b, NULL);
    if (result != Py_NotImplemented || b == Py_None || (comparison != Py_EQ && comparison != Py_NE))
        return result;
    richcmpfunc reflected = Py_TYPE(b)->tp_richcompare;
    if (reflected) Py_SETREF(result, reflected(b, a, comparison));
    if (result != Py_NotImplemented) return result;
    Py_DECREF(result);
    return PyErr_Format(PyExc_TypeError, "a device array cannot be compared with %s",
                        Py_TYPE(b)->tp_name);
}

PyObject *gk_array_conjugate(ArrayObject *self, PyObject *Py_UNUSED(unused)) {
    if (self->type < GK_COMPLEX64) return Py_NewRef(self); /* as NumPy's method does */
    return apply(UFUNC_conjugate, (PyObject *)self, NULL, NULL);
}

static int any_overrides_ufuncs(PyObject *const *operands, Py_ssize_t count) {
    int found = 0;
    for (Py_ssize_t i = 0; found == 0 && i < count; ++i) found = overrides_ufuncs(operands[i]);
    return found;
}

/* NumPy passes the ufunc, its method's name, the inputs, and `out` as a tuple. */
PyObject *gk_array_ufunc(PyObject *Py_UNUSED(self), PyObject *const *arguments, Py_ssize_t count,
                         PyObject *names) {
    int deferred = count > 2 ? any_overrides_ufuncs(arguments + 2, count - 2) : 0;
    for (Py_ssize_t i = 0; deferred == 0 && names && i < PyTuple_GET_SIZE(names); ++i) {
        PyObject *name = PyTuple_GET_ITEM(names, i), *value = arguments[count + i];
        if (PyUnicode_CompareWithASCIIString(name, "out") == 0 && PyTuple_Check(value))
            deferred = any_overrides_ufuncs(PySequence_Fast_ITEMS(value), PyTuple_GET_SIZE(value));
        else if (PyUnicode_CompareWithASCIIString(name, "where") == 0)
            deferred = overrides_ufuncs(value);
    }
    if (deferred) return deferred < 0 ? NULL : Py_NewRef(Py_NotImplemented);
    return PyObject_Vectorcall(gk.hooks.array_ufunc, arguments, count, names);
}
