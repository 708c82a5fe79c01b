/* NumPy's ufuncs on device arrays. */
#include "python/compute/work.h"

#include <math.h>

#define MAX_INPUTS 3
#define MAX_OUTPUTS 2

/* Made as gpukern is imported, and never freed. */
struct gk_ufunc {
    PyMethodDef definition;
    PyObject *arguments; /* of make_ufunc; the definition's texts are theirs */
    PyObject *planner, *plans;
    int inputs, outputs;
};

/* As gk::Scalars in kernels/array/ufuncs.cu. */
typedef struct {
    _Alignas(16) char slots[MAX_INPUTS][16];
} scalars;

typedef struct {
    PyObject *inputs[MAX_INPUTS], *outputs[MAX_OUTPUTS], *dtype, *stream;
    bool is_operator;
} arguments;

/* A new reference to a scalar's dtype or, for Python's numbers, which take the arrays' precision,
 * to their type. NULL with no exception for anything else. */
static PyObject *scalar_kind(PyObject *value) {
    if (PyArray_IsScalar(value, Generic)) return (PyObject *)PyArray_DescrFromScalar(value);
    if (PyBool_Check(value)) return Py_NewRef(gk_dtypes[GK_BOOL]);
    if (PyFloat_Check(value)) return Py_NewRef(&PyFloat_Type);
    if (PyLong_Check(value)) return Py_NewRef(&PyLong_Type);
    if (PyComplex_Check(value)) return Py_NewRef(&PyComplex_Type);
    if (PyArray_CheckExact(value) && PyArray_IsZeroDim(value))
        return Py_NewRef(PyArray_DESCR((PyArrayObject *)value));
    return NULL;
}

/* A new reference to what the plan's key holds for an input, or to NotImplemented. */
static PyObject *take_input(gk_work *work, PyObject *value, bool is_operator, ArrayObject **array) {
    PyObject *kind = gk_is_array(value) ? NULL : scalar_kind(value);
    if (kind || PyErr_Occurred()) return kind;
    int found = gk_offer_array(work, NULL, value, array);
    if (found != 0) return found < 0 ? NULL : Py_NewRef((*array)->dtype);
    /* NumPy would compute with these, so Python must not go on to compare their identities. */
    bool host_data = PyArray_Check(value) || PyList_Check(value) || PyTuple_Check(value);
    if (is_operator && !host_data) Py_RETURN_NOTIMPLEMENTED;
    return PyErr_Format(
        PyExc_TypeError, "%s() takes device arrays and scalars, not %s%s", work->function,
        Py_TYPE(value)->tp_name,
        host_data ? "; upload it with gk.asarray(), or download the other with get()" : "");
}

/* (dtype=, whether each input is an array..., the inputs' kinds..., the outputs' dtypes...) */
static PyObject *take_operands(gk_ufunc *self, gk_work *work, const arguments *given) {
    PyObject *key = PyTuple_New(1 + self->inputs + work->count);
    const int kinds = 1 + self->inputs;
    for (int i = 0; key && i < self->inputs; ++i) {
        ArrayObject **array = &work->operands[self->outputs + i];
        PyObject *kind = take_input(work, given->inputs[i], given->is_operator, array);
        if (!kind || kind == Py_NotImplemented) {
            Py_DECREF(key);
            return kind;
        }
        PyTuple_SET_ITEM(key, 1 + i, Py_NewRef(*array ? Py_True : Py_False));
        PyTuple_SET_ITEM(key, kinds + i, kind);
    }
    for (int k = 0; key && k < self->outputs; ++k) {
        ArrayObject **out = &work->operands[k];
        if (gk_take_array(work, "out", given->outputs[k], out) < 0)
            Py_CLEAR(key);
        else
            PyTuple_SET_ITEM(key, kinds + self->inputs + k,
                             Py_NewRef(*out ? (PyObject *)(*out)->dtype : Py_None));
    }
    if (!key) return NULL;
    PyObject *dtype =
        gk_given(given->dtype) ? (PyObject *)gk_dtype_from(given->dtype) : Py_NewRef(Py_None);
    PyTuple_SET_ITEM(key, 0, dtype);
    if (dtype && !work->queue)
        PyErr_Format(PyExc_TypeError, "%s() needs a device array among its arguments",
                     work->function);
    if (!dtype || !work->queue) Py_CLEAR(key);
    return key;
}

static PyObject *apply(gk_ufunc *self, const arguments *given);

/* An integer that the arrays' type cannot hold compares with all of them as an infinity does. */
static PyObject *compare_with_infinity(gk_ufunc *self, const arguments *given, int input) {
    PyErr_Clear();
    int overflow;
    long long value = PyLong_AsLongLongAndOverflow(given->inputs[input], &overflow);
    arguments replaced = *given;
    replaced.inputs[input] =
        PyFloat_FromDouble((overflow ? overflow : value) < 0 ? -HUGE_VAL : HUGE_VAL);
    PyObject *result = replaced.inputs[input] ? apply(self, &replaced) : NULL;
    Py_XDECREF(replaced.inputs[input]);
    return result;
}

static PyObject *run(gk_ufunc *self, gk_work *work, const arguments *given) {
    PyObject *key = take_operands(self, work, given);
    if (key == Py_NotImplemented) return key;
    gk_plan *plan = work->plan = gk_find_plan(self->plans, self->planner, key);
    if (!plan) return NULL;
    for (int i = 0; i < self->inputs; ++i) {
        PyObject *value = given->inputs[i];
        if (!plan->scalars[i] ||
            PyArray_Pack(plan->scalars[i], ((scalars *)work->body)->slots[i], value) == 0)
            continue;
        bool beyond = plan->compares && PyErr_ExceptionMatches(PyExc_OverflowError);
        return beyond ? compare_with_infinity(self, given, i) : NULL;
    }
    if (plan->check != Py_None) {
        PyObject *checked = PyObject_CallFunctionObjArgs(
            plan->check, given->inputs[1], given->stream ? given->stream : Py_None, NULL);
        if (!checked) return NULL;
        Py_DECREF(checked);
    }
    return gk_run_elementwise(work) < 0 ? NULL : gk_outputs_of(work);
}

static PyObject *apply(gk_ufunc *self, const arguments *given) {
    scalars body = {0};
    gk_work work = {.function = self->definition.ml_name,
                    .stream = given->stream,
                    .body = &body,
                    .count = self->outputs + self->inputs,
                    .outputs = (1u << self->outputs) - 1};
    PyObject *result = run(self, &work, given);
    gk_release_work(&work);
    return result;
}

PyObject *gk_apply_operator(gk_ufunc *self, PyObject *const *inputs, PyObject *out) {
    arguments given = {.outputs = {out}, .is_operator = true};
    for (int i = 0; i < self->inputs; ++i) given.inputs[i] = inputs[i];
    return apply(self, &given);
}

static PyObject *call(PyObject *holder, PyObject *const *values, Py_ssize_t count,
                      PyObject *names) {
    gk_ufunc *self = PyModule_GetState(holder);
    const char *name = self->definition.ml_name;
    if (count < self->inputs || count > self->inputs + self->outputs)
        return PyErr_Format(PyExc_TypeError, "%s() takes %d input%s, but %zd %s given", name,
                            self->inputs, self->inputs == 1 ? "" : "s", count,
                            count == 1 ? "was" : "were");
    PyObject *keywords[GK_KEYWORD_COUNT] = {0};
    if (count > self->inputs) keywords[GK_KEYWORD_out] = Py_None; /* to refuse a second one */
    if (gk_parse_keywords(name, values + count, names,
                          GK_ALLOW(out) | GK_ALLOW(dtype) | GK_ALLOW(stream), keywords) < 0)
        return NULL;
    arguments given = {.dtype = keywords[GK_KEYWORD_dtype], .stream = keywords[GK_KEYWORD_stream]};
    memcpy(given.inputs, values, self->inputs * sizeof(PyObject *));
    memcpy(given.outputs, values + self->inputs, (count - self->inputs) * sizeof(PyObject *));
    PyObject *out = keywords[GK_KEYWORD_out];
    if (gk_given(out)) {
        bool several = PyTuple_Check(out);
        if ((several ? PyTuple_GET_SIZE(out) : 1) != self->outputs)
            return PyErr_Format(PyExc_TypeError, "%s(): out must be a tuple of %d", name,
                                self->outputs);
        for (int k = 0; k < self->outputs; ++k)
            given.outputs[k] = several ? PyTuple_GET_ITEM(out, k) : out;
    }
    return apply(self, &given);
}

/* Each is the state of a module of its own: a module's functions print, and pickle, by name. */
static PyObject *make_ufunc(PyObject *Py_UNUSED(module), PyObject *args) {
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, "gpukern", .m_size = sizeof(gk_ufunc)};
    PyObject *holder = PyModule_Create(&definition);
    if (!holder) return NULL;
    gk_ufunc *self = PyModule_GetState(holder);
    self->definition.ml_meth = GK_METHOD(call);
    self->definition.ml_flags = METH_FASTCALL | METH_KEYWORDS;
    self->arguments = Py_NewRef(args);
    if (!PyArg_ParseTuple(args, "ssiiO", &self->definition.ml_name, &self->definition.ml_doc,
                          &self->inputs, &self->outputs, &self->planner) ||
        !(self->plans = PyDict_New()))
        return NULL;
    gk_offer_operator(self->definition.ml_name, self);
    PyObject *package = PyModule_GetNameObject(holder);
    PyObject *function = package ? PyCFunction_NewEx(&self->definition, holder, package) : NULL;
    Py_XDECREF(package);
    return function;
}

PyMethodDef gk_ufunc_functions[] = {{"make_ufunc", make_ufunc, METH_VARARGS, NULL}, {0}};
