/* The reductions' arguments. */
#include "python/reduction.h"

#include <math.h>

#define K(name) GK_KEYWORD_##name
#define COMMON_KEYWORDS (GK_ALLOW(out) | GK_ALLOW(stream))

typedef struct {
    int required, positional;
    gk_keyword order[3];
    uint32_t keyword_only;
} signature;

typedef struct {
    gk_reduction reduction;
    PyObject *values[GK_KEYWORD_COUNT];
} call;

/* `self` is the first argument if it is an array. */
static int parse(call *call, const signature *signature, PyObject *self, PyObject *const *arguments,
                 Py_ssize_t count, PyObject *names) {
    const char *function = call->reduction.function;
    int first = gk_is_array(self);
    if (first) call->values[signature->order[0]] = self;
    if (count > signature->positional - first)
        return gk_error(PyExc_TypeError, "%s() takes at most %d positional arguments, not %zd",
                        function, signature->positional - first, count);
    uint32_t allowed = signature->keyword_only | COMMON_KEYWORDS;
    for (int i = first; i < signature->positional; ++i) {
        allowed |= 1u << signature->order[i];
        if (i - first < count) call->values[signature->order[i]] = arguments[i - first];
    }
    if (gk_parse_keywords(function, arguments + count, names, allowed, call->values) < 0) return -1;
    for (int i = 0; i < signature->required; ++i)
        if (!gk_given(call->values[signature->order[i]]))
            return gk_error(PyExc_TypeError, "%s() needs a device array for %R", function,
                            gk.keywords[signature->order[i]]);
    return 0;
}

/* The first array decides the queue. */
static int take_array(call *call, gk_keyword keyword, ArrayObject **array) {
    gk_reduction *reduction = &call->reduction;
    PyObject *value = call->values[keyword];
    if (!gk_given(value)) return 0;
    PyObject *shared = gk_share_array(value);
    if (!shared) return -1;
    if (!gk_is_array(shared)) {
        Py_DECREF(shared);
        return gk_error(PyExc_TypeError,
                        "%s(): %R must be a device array, not %s; see gk.asarray()",
                        reduction->function, gk.keywords[keyword], Py_TYPE(value)->tp_name);
    }
    *array = (ArrayObject *)shared;
    DeviceObject *device = gk_array_device(*array);
    if (!reduction->queue && !(reduction->queue = gk_queue_for(device, call->values[K(stream)])))
        return -1;
    if (device == reduction->queue->device) return 0;
    return gk_error(PyExc_ValueError, "%s(): %R is on %U, but the first array is on %U",
                    reduction->function, gk.keywords[keyword], device->label,
                    reduction->queue->device->label);
}

static int add_operand(call *call, gk_keyword keyword) {
    return take_array(call, keyword, &call->reduction.operands[call->reduction.count++]);
}

/* Runs the reduction unless `prepared` is negative, and releases the call either way. */
static PyObject *finish(call *call, int prepared) {
    gk_reduction *reduction = &call->reduction;
    PyObject *result = NULL;
    if (prepared == 0 && take_array(call, K(out), &reduction->out) == 0)
        result = gk_reduce(reduction);
    for (int k = 0; k < reduction->count; ++k) Py_XDECREF(reduction->operands[k]);
    Py_XDECREF(reduction->out);
    return result;
}

static int prepare_array_reduction(call *call) {
    gk_reduction *reduction = &call->reduction;
    /* numpy.mean(x) passes dtype=None to the method. */
    if (gk_given(call->values[K(axis)]) || gk_given(call->values[K(dtype)]))
        return gk_error(PyExc_NotImplementedError,
                        "%s() reduces the whole array, to its natural dtype: axis and dtype must "
                        "be None",
                        reduction->function);
    int keepdims = gk_parse_flag(call->values[K(keepdims)]);
    reduction->keepdims = keepdims > 0;
    return keepdims < 0 ? -1 : add_operand(call, K(x));
}

/* NumPy warns where a NaN stands for "no answer". */
static PyObject *warn_of_nan(PyObject *result, const char *message) {
    if (!result || !PyArray_IsScalar(result, Inexact)) return result;
    if (isnan(PyComplex_AsCComplex(result).real) &&
        PyErr_WarnEx(PyExc_RuntimeWarning, message, 1) < 0)
        Py_CLEAR(result);
    return result;
}

enum { NEEDS_ELEMENTS = 1, GIVES_INDEX = 2, SKIPS_NAN = 4, DIVIDES = 8 };

static PyObject *reduce_array(const char *name, int traits, PyObject *self,
                              PyObject *const *arguments, Py_ssize_t count, PyObject *names) {
    static const signature signature = {
        1, 2, {K(x), K(axis)}, GK_ALLOW(keepdims) | GK_ALLOW(dtype)};
    call call = {.reduction = {.function = name,
                               .operation = name,
                               .gives_index = traits & GIVES_INDEX,
                               .needs_elements = traits & NEEDS_ELEMENTS}};
    if (parse(&call, &signature, self, arguments, count, names) < 0) return NULL;
    int prepared = prepare_array_reduction(&call);
    bool empty = prepared == 0 && call.reduction.operands[0]->size == 0;
    PyObject *result = finish(&call, prepared);
    if (traits & SKIPS_NAN) return warn_of_nan(result, "All-NaN slice encountered");
    return traits & DIVIDES && empty ? warn_of_nan(result, "Mean of empty slice") : result;
}

#define DEFINE(name, traits)                                                                       \
    PyObject *gk_##name(PyObject *self, PyObject *const *arguments, Py_ssize_t count,              \
                        PyObject *names) {                                                         \
        return reduce_array(#name, traits, self, arguments, count, names);                         \
    }
DEFINE(max, NEEDS_ELEMENTS)
DEFINE(min, NEEDS_ELEMENTS)
DEFINE(nanmax, NEEDS_ELEMENTS | SKIPS_NAN)
DEFINE(nanmin, NEEDS_ELEMENTS | SKIPS_NAN)
DEFINE(argmax, NEEDS_ELEMENTS | GIVES_INDEX)
DEFINE(argmin, NEEDS_ELEMENTS | GIVES_INDEX)
DEFINE(sum, 0)
DEFINE(prod, 0)
DEFINE(mean, DIVIDES)
DEFINE(any, 0)
DEFINE(all, 0)
#undef DEFINE

/* vdot pairs elements in C order, whatever the shapes. */
static int match_shapes(gk_reduction *reduction) {
    ArrayObject **operands = reduction->operands;
    int reshaped = operands[1]->contiguous || !operands[0]->contiguous;
    const gk_view *model = &operands[!reshaped]->view;
    Py_SETREF(operands[reshaped],
              gk_reshaped(reduction->queue, operands[reshaped], model->rank, model->shape));
    return operands[reshaped] ? 0 : -1;
}

static int prepare_product(call *call, bool flatten) {
    if (add_operand(call, K(a)) < 0 || add_operand(call, K(b)) < 0) return -1;
    ArrayObject *a = call->reduction.operands[0], *b = call->reduction.operands[1];
    if (!flatten && (a->view.rank != 1 || b->view.rank != 1))
        return gk_refuse_shapes("dot() takes two 1-D arrays, not shapes %R and %R; vdot() flattens",
                                &a->view, &b->view);
    if (a->size != b->size)
        return gk_refuse_shapes("shapes %R and %R have different sizes", &a->view, &b->view);
    return flatten ? match_shapes(&call->reduction) : 0;
}

static PyObject *product(const char *name, bool flatten, PyObject *module,
                         PyObject *const *arguments, Py_ssize_t count, PyObject *names) {
    static const signature signature = {2, 2, {K(a), K(b)}, 0};
    call call = {.reduction = {.function = name, .operation = name}};
    if (parse(&call, &signature, module, arguments, count, names) < 0) return NULL;
    return finish(&call, prepare_product(&call, flatten));
}

static PyObject *dot(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                     PyObject *names) {
    return product("dot", false, module, arguments, count, names);
}

static PyObject *vdot(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                      PyObject *names) {
    return product("vdot", true, module, arguments, count, names);
}

static bool is_real_number(PyObject *value) {
    return PyFloat_Check(value) || PyLong_Check(value) || PyArray_IsScalar(value, Floating) ||
           PyArray_IsScalar(value, Integer);
}

static PyObject *norm(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                      PyObject *names) {
    static const signature signature = {1, 2, {K(x), K(ord)}, 0};
    call call = {.reduction = {.function = "norm"}};
    if (parse(&call, &signature, module, arguments, count, names) < 0) return NULL;
    PyObject *ord = call.values[K(ord)];
    double order = !gk_given(ord) ? 2 : is_real_number(ord) ? PyFloat_AsDouble(ord) : 0;
    if (PyErr_Occurred()) return NULL;
    if (order != 1 && order != 2 && order != INFINITY)
        return PyErr_Format(PyExc_ValueError, "norm(): ord must be 1, 2 or inf, not %R", ord);
    call.reduction.operation = order == 1 ? "norm_1" : order == 2 ? "norm_2" : "norm_inf";
    int prepared = add_operand(&call, K(x));
    if (prepared == 0 && gk_given(ord) && call.reduction.operands[0]->view.rank > 1)
        prepared = gk_error(PyExc_ValueError,
                            "norm(): with ord, NumPy gives a matrix norm for %d dimensions, which "
                            "gpukern lacks. For the norm of all elements, pass x.reshape(-1)",
                            call.reduction.operands[0]->view.rank);
    return finish(&call, prepared);
}

/* A column against a row would broadcast to a matrix, and compare every pair. */
static int prepare_max_error(call *call) {
    if (add_operand(call, K(a)) < 0 || add_operand(call, K(b)) < 0) return -1;
    const ArrayObject *a = call->reduction.operands[0], *b = call->reduction.operands[1];
    gk_walk walk;
    if (!b || a->size <= 1 || b->size <= 1) return 0;
    if (!gk_walk_start(&walk, 2, (const gk_view *[]){&a->view, &b->view}) ||
        gk_element_count(walk.rank, walk.shape) != Py_MAX(a->size, b->size))
        return gk_refuse_shapes("max_error(): shapes %R and %R do not broadcast to one of the two",
                                &a->view, &b->view);
    return 0;
}

static PyObject *max_error(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                           PyObject *names) {
    static const signature signature = {1, 2, {K(a), K(b)}, 0};
    call call = {
        .reduction = {.function = "max_error", .operation = "max_error", .needs_elements = true}};
    if (parse(&call, &signature, module, arguments, count, names) < 0) return NULL;
    return finish(&call, prepare_max_error(&call));
}

/* A number goes in `*scalar`; anything else becomes an operand. */
static int add_tolerance(call *call, gk_keyword keyword, double *scalar) {
    gk_reduction *reduction = &call->reduction;
    PyObject *value = call->values[keyword];
    if (value && !is_real_number(value)) {
        PyObject *stream = call->values[K(stream)];
        PyObject *array =
            PyObject_CallFunctionObjArgs(gk.hooks.upload_tolerance, gk.keywords[keyword], value,
                                         reduction->queue->device, stream ? stream : Py_None, NULL);
        call->values[keyword] = array;
        int result = array ? add_operand(call, keyword) : -1;
        Py_XDECREF(array);
        return result;
    }
    ++reduction->count;
    if (!value) return 0;
    *scalar = PyFloat_AsDouble(value);
    if (*scalar >= 0 && *scalar < INFINITY) return 0;
    if (PyErr_Occurred()) return -1;
    return gk_error(PyExc_ValueError, "%U must be finite and not negative, but is %R",
                    gk.keywords[keyword], value);
}

/* A column against a row would broadcast to a matrix, and quietly give the wrong norm. */
static int require_shape_of_error(const gk_reduction *reduction) {
    const ArrayObject *error = reduction->operands[0];
    for (int k = 1; k < reduction->count; ++k) {
        if (!reduction->operands[k]) continue;
        const gk_view *other = &reduction->operands[k]->view;
        gk_walk walk;
        if (!gk_walk_start(&walk, 2, (const gk_view *[]){&error->view, other}) ||
            gk_element_count(walk.rank, walk.shape) != error->size)
            return gk_refuse_shapes(
                "error_norm(): err has shape %R, and %R does not broadcast to it", &error->view,
                other);
    }
    return 0;
}

static int prepare_error_norm(call *call) {
    gk_reduction *reduction = &call->reduction;
    PyObject *kind = call->values[K(norm)];
    bool text = kind && PyUnicode_Check(kind);
    if (!kind || (text && PyUnicode_CompareWithASCIIString(kind, "rms") == 0))
        reduction->operation = "error_rms";
    else if (text && PyUnicode_CompareWithASCIIString(kind, "max") == 0)
        reduction->operation = "error_max";
    else
        return gk_error(PyExc_ValueError, "norm must be 'rms' or 'max', not %R", kind);
    if (add_operand(call, K(err)) < 0 || add_operand(call, K(y0)) < 0 ||
        add_operand(call, K(y1)) < 0 || add_tolerance(call, K(rtol), &reduction->scalars[0]) < 0 ||
        add_tolerance(call, K(atol), &reduction->scalars[1]) < 0)
        return -1;
    return require_shape_of_error(reduction);
}

static PyObject *error_norm(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                            PyObject *names) {
    static const signature signature = {
        1, 3, {K(err), K(y0), K(y1)}, GK_ALLOW(rtol) | GK_ALLOW(atol) | GK_ALLOW(norm)};
    call call = {.reduction = {.function = "error_norm", .scalars = {1e-3, 1e-6}}};
    if (parse(&call, &signature, module, arguments, count, names) < 0) return NULL;
    return finish(&call, prepare_error_norm(&call));
}

#define FAST_KEYWORDS (METH_FASTCALL | METH_KEYWORDS)
#define RESULT_NOTE                                                                                \
    "\n\nReturns a NumPy scalar. With out=, a device array of one element, the result stays\n"     \
    "there and nothing waits."

PyMethodDef gk_reduction_functions[] = {
#define X(name, summary)                                                                           \
    {#name, GK_METHOD(gk_##name), FAST_KEYWORDS,                                                   \
     #name "(x, " GK_REDUCTION_PARAMETERS summary RESULT_NOTE " Nor does it with keepdims=True."},
    GK_ARRAY_REDUCTIONS(X)
#undef X
        {"dot", GK_METHOD(dot), FAST_KEYWORDS,
         "dot(a, b, *, out=None, stream=None)\n--\n\n"
         "The sum of a * b, for two 1-D arrays of one length." RESULT_NOTE},
    {"vdot", GK_METHOD(vdot), FAST_KEYWORDS,
     "vdot(a, b, *, out=None, stream=None)\n--\n\n"
     "The sum of conj(a) * b, for two arrays of one size, both flattened." RESULT_NOTE},
    {"norm", GK_METHOD(norm), FAST_KEYWORDS,
     "norm(x, ord=None, *, out=None, stream=None)\n--\n\n"
     "The 2-norm of all the elements or, with ord, the 1, 2 or inf norm of a vector. It\n"
     "overflows only if the result does." RESULT_NOTE},
    {"max_error", GK_METHOD(max_error), FAST_KEYWORDS,
     "max_error(a, b=None, *, out=None, stream=None)\n--\n\n"
     "The largest |a - b|, or |a|: the modulus for complex values. NaN propagates." RESULT_NOTE},
    {"error_norm", GK_METHOD(error_norm), FAST_KEYWORDS,
     "error_norm(err, y0=None, y1=None, *, rtol=1e-3, atol=1e-6, norm='rms', out=None, "
     "stream=None)\n--\n\n"
     "The 'rms' or 'max' norm of |err| / (atol + rtol * max(|y0|, |y1|)). An ODE step is within\n"
     "tolerance if it is below 1.\n\n"
     "Either tolerance may be an array. An omitted y0 or y1, and 0/0, count as 0. A non-finite\n"
     "element gives a non-finite result." RESULT_NOTE},
    {0},
};
