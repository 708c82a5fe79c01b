/* Argument parsing for the calls that are too hot for PyArg_ParseTupleAndKeywords. */
#include "python/core.h"

static int find_keyword(PyObject *name) {
    for (int k = 0; k < GK_KEYWORD_COUNT; ++k)
        if (gk.keywords[k] == name) return k;
    for (int k = 0; k < GK_KEYWORD_COUNT; ++k)
        if (PyUnicode_Check(name) && PyUnicode_Compare(gk.keywords[k], name) == 0) return k;
    return -1;
}

static int refuse_keyword(const char *function, PyObject *name, uint32_t allowed) {
    char list[256] = "";
    size_t length = 0;
    for (int k = 0; k < GK_KEYWORD_COUNT; ++k)
        if (allowed >> k & 1)
            length += snprintf(list + length, sizeof list - length, "%s%s", length ? ", " : "",
                               PyUnicode_AsUTF8(gk.keywords[k]));
    return gk_error(PyExc_TypeError, "%s() got an unexpected keyword argument %R; it takes %s",
                    function, name, list);
}

int gk_parse_keywords(const char *function, PyObject *const *arguments, PyObject *names,
                      uint32_t allowed, PyObject **values) {
    for (Py_ssize_t i = 0; names && i < PyTuple_GET_SIZE(names); ++i) {
        PyObject *name = PyTuple_GET_ITEM(names, i);
        int k = find_keyword(name);
        if (k < 0 || !(allowed >> k & 1)) return refuse_keyword(function, name, allowed);
        if (values[k])
            return gk_error(PyExc_TypeError, "%s() got multiple values for %R", function, name);
        values[k] = arguments[i];
    }
    return 0;
}

int gk_parse_flag(PyObject *argument) { return argument ? PyObject_IsTrue(argument) : 0; }

int gk_parse_integer(const char *what, PyObject *argument, int64_t *value) {
    if (!PyLong_CheckExact(argument) && (PyBool_Check(argument) || !PyIndex_Check(argument)))
        return gk_error(PyExc_TypeError, "%s must be an integer, not %s", what,
                        Py_TYPE(argument)->tp_name);
    int overflow;
    *value = PyLong_AsLongLongAndOverflow(argument, &overflow);
    if (overflow) return gk_error(PyExc_OverflowError, "%s does not fit in 64 bits", what);
    return *value == -1 && PyErr_Occurred() ? -1 : 0;
}

PyObject *gk_tuple_of(int count, const int64_t *values) {
    PyObject *tuple = PyTuple_New(count);
    for (int i = 0; tuple && i < count; ++i) {
        PyObject *item = PyLong_FromLongLong(values[i]);
        if (item)
            PyTuple_SET_ITEM(tuple, i, item);
        else
            Py_CLEAR(tuple);
    }
    return tuple;
}
