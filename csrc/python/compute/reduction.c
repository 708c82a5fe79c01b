/* The reductions' arguments. */
#include "python/compute/reduction.h"

#include <math.h>

#define K(name) GK_KEYWORD_##name
#define COMMON_KEYWORDS (GK_ALLOW(out) | GK_ALLOW(stream))
#define AXIS_KEYWORDS (GK_ALLOW(axis) | GK_ALLOW(keepdims))

typedef struct {
    int required, positional;
    gk_keyword order[3];
    uint32_t keyword_only;
} signature;

typedef struct {
    gk_reduction reduction;
    const char *operation; /* see gpukern/_array/_reductions.py */
    double tolerances[2];  /* the kernel's function object */
    PyObject *values[GK_KEYWORD_COUNT];
} call;

/* `self` is the first argument if it is an array. */
static int parse(call *call, const signature *signature, PyObject *self, PyObject *const *arguments,
                 Py_ssize_t count, PyObject *names) {
    const char *function = call->reduction.work.function;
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
    call->reduction.work.stream = call->values[K(stream)];
    for (int i = 0; i < signature->required; ++i)
        if (!gk_given(call->values[signature->order[i]]))
            return gk_error(PyExc_TypeError, "%s() needs a device array for %R", function,
                            gk.keywords[signature->order[i]]);
    return 0;
}

static int add_operand(call *call, gk_keyword keyword) {
    gk_work *work = &call->reduction.work;
    return gk_take_array(work, PyUnicode_AsUTF8(gk.keywords[keyword]), call->values[keyword],
                         &work->operands[work->count++]);
}

static int find_plan(call *call) {
    gk_work *work = &call->reduction.work;
    PyArray_Descr *dtypes[GK_MAX_OPERANDS], *dtype = NULL;
    for (int k = 0; k < work->count; ++k)
        dtypes[k] = work->operands[k] ? work->operands[k]->dtype : NULL;
    if (gk_given(call->values[K(dtype)]) && !(dtype = gk_dtype_from(call->values[K(dtype)])))
        return -1;
    work->plan = gk_builtin_plan(call->operation, dtype, work->count, dtypes);
    Py_XDECREF(dtype);
    return work->plan ? 0 : -1;
}

/* Runs the call unless `prepared` is negative, and releases it either way. */
static PyObject *finish_with(PyObject *(*run)(gk_reduction *), call *call, int prepared) {
    gk_reduction *reduction = &call->reduction;
    int keepdims = prepared < 0 ? -1 : gk_parse_flag(call->values[K(keepdims)]);
    reduction->keepdims = keepdims > 0;
    reduction->axis = call->values[K(axis)];
    reduction->work.body = call->tolerances;
    PyObject *result = NULL;
    if (keepdims >= 0 &&
        gk_take_array(&reduction->work, "out", call->values[K(out)], &reduction->out) == 0 &&
        find_plan(call) == 0)
        result = run(reduction);
    gk_release_work(&reduction->work);
    Py_XDECREF(reduction->out);
    return result;
}

static PyObject *finish(call *call, int prepared) { return finish_with(gk_reduce, call, prepared); }

/* As NumPy does, where a NaN stands for "no answer". */
static PyObject *warn_of_nan(PyObject *result) {
    if (!result || !PyArray_IsScalar(result, Floating)) return result;
    if (isnan(PyFloat_AsDouble(result)) &&
        PyErr_WarnEx(PyExc_RuntimeWarning, "All-NaN slice encountered", 1) < 0)
        Py_CLEAR(result);
    return result;
}

enum { NEEDS_ELEMENTS = 1, GIVES_INDEX = 2, SKIPS_NAN = 4, DIVIDES = 8 };

static PyObject *reduce_array(const char *name, int traits, PyObject *self,
                              PyObject *const *arguments, Py_ssize_t count, PyObject *names) {
    /* numpy.any(x) passes dtype=None to the method. */
    static const signature signature = {1, 2, {K(x), K(axis)}, AXIS_KEYWORDS | GK_ALLOW(dtype)};
    call call = {.reduction = {.work = {.function = name},
                               .gives_index = traits & GIVES_INDEX,
                               .needs_elements = traits & NEEDS_ELEMENTS,
                               .warns_if_empty = traits & DIVIDES},
                 .operation = name};
    if (parse(&call, &signature, self, arguments, count, names) < 0) return NULL;
    PyObject *result = finish(&call, add_operand(&call, K(x)));
    return traits & SKIPS_NAN ? warn_of_nan(result) : result;
}

static PyObject *scan(const char *name, PyObject *module, PyObject *const *arguments,
                      Py_ssize_t count, PyObject *names) {
    static const signature signature = {1, 2, {K(x), K(axis)}, GK_ALLOW(dtype)};
    call call = {.reduction = {.work = {.function = name}}, .operation = name};
    if (parse(&call, &signature, module, arguments, count, names) < 0) return NULL;
    int prepared = add_operand(&call, K(x));
    /* So that integers can be summed in place, where the natural result is wider. */
    ArrayObject *x = call.reduction.work.operands[0], *out = (ArrayObject *)call.values[K(out)];
    if (x && out && gk_is_array((PyObject *)out) && !gk_given(call.values[K(dtype)]) &&
        PyArray_CanCastTypeTo(x->dtype, out->dtype, NPY_SAFE_CASTING))
        call.values[K(dtype)] = (PyObject *)out->dtype;
    return finish_with(gk_scan, &call, prepared);
}

static PyObject *cumsum(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                        PyObject *names) {
    return scan("cumsum", module, arguments, count, names);
}

static PyObject *cumprod(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                         PyObject *names) {
    return scan("cumprod", module, arguments, count, names);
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
    ArrayObject **operands = reduction->work.operands;
    int reshaped = operands[1]->contiguous || !operands[0]->contiguous;
    const gk_view *model = &operands[!reshaped]->view;
    Py_SETREF(operands[reshaped],
              gk_reshaped(reduction->work.queue, operands[reshaped], model->rank, model->shape));
    return operands[reshaped] ? 0 : -1;
}

static int prepare_product(call *call, bool flatten) {
    if (add_operand(call, K(a)) < 0 || add_operand(call, K(b)) < 0) return -1;
    ArrayObject *a = call->reduction.work.operands[0], *b = call->reduction.work.operands[1];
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
    call call = {.reduction = {.work = {.function = name}}, .operation = name};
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
    static const signature signature = {1, 3, {K(x), K(ord), K(axis)}, AXIS_KEYWORDS};
    call call = {.reduction = {.work = {.function = "norm"}}};
    if (parse(&call, &signature, module, arguments, count, names) < 0) return NULL;
    PyObject *ord = call.values[K(ord)];
    double order = !gk_given(ord) ? 2 : is_real_number(ord) ? PyFloat_AsDouble(ord) : 0;
    if (PyErr_Occurred()) return NULL;
    if (order != 1 && order != 2 && order != INFINITY)
        return PyErr_Format(PyExc_ValueError, "norm(): ord must be 1, 2 or inf, not %R", ord);
    call.operation = order == 1 ? "norm_1" : order == 2 ? "norm_2" : "norm_inf";
    int prepared = add_operand(&call, K(x));
    PyObject *axis = call.values[K(axis)];
    if (prepared == 0 && gk_given(ord) &&
        (!gk_given(axis) ? call.reduction.work.operands[0]->view.rank > 1
                         : PyTuple_Check(axis) && PyTuple_GET_SIZE(axis) > 1))
        prepared = gk_error(PyExc_ValueError,
                            "norm(): with ord and several axes, NumPy gives a matrix norm, which "
                            "gpukern lacks. For the norm of all elements, pass x.reshape(-1)");
    return finish(&call, prepared);
}

/* A column against a row would broadcast to a matrix, and compare every pair. */
static int prepare_max_error(call *call) {
    if (add_operand(call, K(a)) < 0 || add_operand(call, K(b)) < 0) return -1;
    const ArrayObject *a = call->reduction.work.operands[0], *b = call->reduction.work.operands[1];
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
    static const signature signature = {1, 2, {K(a), K(b)}, AXIS_KEYWORDS};
    call call = {.reduction = {.work = {.function = "max_error"}, .needs_elements = true},
                 .operation = "max_error"};
    if (parse(&call, &signature, module, arguments, count, names) < 0) return NULL;
    return finish(&call, prepare_max_error(&call));
}

/* A number goes in `*scalar`; anything else becomes an operand. */
static int add_tolerance(call *call, gk_keyword keyword, double *scalar) {
    gk_reduction *reduction = &call->reduction;
    PyObject *value = call->values[keyword];
    if (value && !is_real_number(value)) {
        PyObject *stream = call->values[K(stream)];
        PyObject *array = PyObject_CallFunctionObjArgs(
            gk.hooks.upload_tolerance, gk.keywords[keyword], value, reduction->work.queue->device,
            stream ? stream : Py_None, NULL);
        call->values[keyword] = array;
        int result = array ? add_operand(call, keyword) : -1;
        Py_XDECREF(array);
        return result;
    }
    ++reduction->work.count;
    if (!value) return 0;
    *scalar = PyFloat_AsDouble(value);
    if (*scalar >= 0 && *scalar < INFINITY) return 0;
    if (PyErr_Occurred()) return -1;
    return gk_error(PyExc_ValueError, "%U must be finite and not negative, but is %R",
                    gk.keywords[keyword], value);
}

/* A column against a row would broadcast to a matrix, and quietly give the wrong norm. */
static int require_shape_of_error(const gk_reduction *reduction) {
    const ArrayObject *error = reduction->work.operands[0];
    for (int k = 1; k < reduction->work.count; ++k) {
        if (!reduction->work.operands[k]) continue;
        const gk_view *other = &reduction->work.operands[k]->view;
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
        call->operation = "error_rms";
    else if (text && PyUnicode_CompareWithASCIIString(kind, "max") == 0)
        call->operation = "error_max";
    else
        return gk_error(PyExc_ValueError, "norm must be 'rms' or 'max', not %R", kind);
    if (add_operand(call, K(err)) < 0 || add_operand(call, K(y0)) < 0 ||
        add_operand(call, K(y1)) < 0 || add_tolerance(call, K(rtol), &call->tolerances[0]) < 0 ||
        add_tolerance(call, K(atol), &call->tolerances[1]) < 0)
        return -1;
    return require_shape_of_error(reduction);
}

static PyObject *error_norm(PyObject *module, PyObject *const *arguments, Py_ssize_t count,
                            PyObject *names) {
    static const signature signature = {1,
                                        3,
                                        {K(err), K(y0), K(y1)},
                                        GK_ALLOW(rtol) | GK_ALLOW(atol) | GK_ALLOW(norm) |
                                            AXIS_KEYWORDS};
    call call = {.reduction = {.work = {.function = "error_norm"}}, .tolerances = {1e-3, 1e-6}};
    if (parse(&call, &signature, module, arguments, count, names) < 0) return NULL;
    return finish(&call, prepare_error_norm(&call));
}

#define FAST_KEYWORDS (METH_FASTCALL | METH_KEYWORDS)
#define RESULT_NOTE                                                                                \
    "\n\nReturns a NumPy scalar. With out=, a device array of one element, the result stays\n"     \
    "there and nothing waits."
#define AXIS_NOTE                                                                                  \
    "\n\nReturns a NumPy scalar. With axis=, keepdims=True or out=, the result is a device "       \
    "array\n"                                                                                      \
    "and nothing waits."
#define SCAN_PARAMETERS "(x, axis=None, *, dtype=None, out=None, stream=None)\n--\n\n"

PyMethodDef gk_reduction_functions[] = {
#define X(name, dtype, summary)                                                                    \
    {#name, GK_METHOD(gk_##name), FAST_KEYWORDS,                                                   \
     #name "(x, " GK_REDUCTION_DOC(dtype, summary) AXIS_NOTE},
    GK_ARRAY_REDUCTIONS(X)
#undef X
        {"dot", GK_METHOD(dot), FAST_KEYWORDS,
         "dot(a, b, *, out=None, stream=None)\n--\n\n"
         "The sum of a * b, for two 1-D arrays of one length." RESULT_NOTE},
    {"vdot", GK_METHOD(vdot), FAST_KEYWORDS,
     "vdot(a, b, *, out=None, stream=None)\n--\n\n"
     "The sum of conj(a) * b, for two arrays of one size, both flattened." RESULT_NOTE},
    {"norm", GK_METHOD(norm), FAST_KEYWORDS,
     "norm(x, ord=None, axis=None, *, out=None, keepdims=False, stream=None)\n--\n\n"
     "The 2-norm of all the elements or, with ord, the 1, 2 or inf norm of a vector. It\n"
     "overflows only if the result does." AXIS_NOTE},
    {"max_error", GK_METHOD(max_error), FAST_KEYWORDS,
     "max_error(a, b=None, *, axis=None, out=None, keepdims=False, stream=None)\n--\n\n"
     "The largest `abs(a - b)`, or `abs(a)`, also for complex values. NaN propagates." AXIS_NOTE},
    {"error_norm", GK_METHOD(error_norm), FAST_KEYWORDS,
     "error_norm(err, y0=None, y1=None, *, rtol=1e-3, atol=1e-6, norm='rms', axis=None, "
     "out=None, keepdims=False, stream=None)\n--\n\n"
     "The 'rms' or 'max' norm of `abs(err) / (atol + rtol * max(abs(y0), abs(y1)))`.\n"
     "An ODE step is within tolerance if it is below 1.\n\n"
     "Either tolerance may be an array. An omitted y0 or y1, and 0/0, count as 0. A non-finite\n"
     "element gives a non-finite result." AXIS_NOTE},
    {"cumsum", GK_METHOD(cumsum), FAST_KEYWORDS,
     "cumsum" SCAN_PARAMETERS
     "The running sum along an axis, or of the flattened array, accumulated in 64 bits."},
    {"cumprod", GK_METHOD(cumprod), FAST_KEYWORDS,
     "cumprod" SCAN_PARAMETERS "The running product along an axis, or of the flattened array."},
    {0},
};
