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

void gk_offer_operator(const char *name, gk_ufunc *ufunc) {
#define NAME(slot, ufunc) #ufunc,
    static const char *const names[] = {UFUNCS(NAME)};
    for (int i = 0; i < UFUNC_COUNT; ++i)
        if (strcmp(name, names[i]) == 0) ufuncs[i] = ufunc;
}

static PyObject *apply(int ufunc, PyObject *a, PyObject *b, PyObject *out) {
    return gk_apply_operator(ufuncs[ufunc], (PyObject *[]){a, b}, out);
}

// NOLINTBEGIN(bugprone-macro-parentheses)
#define X(slot, ufunc)                                                                             \
    PyObject *gk_operator_##slot(PyObject *a, PyObject *b) {                                       \
        return apply(UFUNC_##ufunc, a, b, NULL);                                                   \
    }                                                                                              \
    PyObject *gk_in_place_##slot(PyObject *a, PyObject *b) { return apply(UFUNC_##ufunc, a, b, a); }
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
    return apply(UFUNC_power, a, b, a);
}

PyObject *gk_operator_divmod(PyObject *a, PyObject *b) { return apply(UFUNC_divmod, a, b, NULL); }

PyObject *gk_refuse_matrix_product(PyObject *Py_UNUSED(a), PyObject *Py_UNUSED(b)) {
    return PyErr_Format(PyExc_TypeError,
                        "gpukern has no matrix product. Use gk.dot for two vectors, or share the "
                        "arrays with CuPy or PyTorch through DLPack");
}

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

PyObject *gk_array_ufunc(PyObject *Py_UNUSED(self), PyObject *const *arguments, Py_ssize_t count,
                         PyObject *names) {
    return PyObject_Vectorcall(gk.hooks.array_ufunc, arguments, count, names);
}
