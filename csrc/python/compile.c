/* NVRTC for Python. */
#include "python/image.h"

#include "cuda/compiler.h"

static PyObject *load_compiler(PyObject *Py_UNUSED(module), PyObject *path) {
    PyObject *encoded;
    if (!PyUnicode_FSConverter(path, &encoded)) return NULL;
    gk_compiler_info info;
    gk_status status = gk_compiler_load(PyBytes_AS_STRING(encoded), &info);
    Py_DECREF(encoded);
    if (gk_check(NULL, status)) return NULL;
    int64_t architectures[GK_MAX_ARCHITECTURES];
    for (int i = 0; i < info.architecture_count; ++i) architectures[i] = info.architectures[i];
    return Py_BuildValue("(ii)N", info.version[0], info.version[1],
                         gk_tuple_of(info.architecture_count, architectures));
}

/* The strings of a tuple of bytes, which must outlive the result. Free it with PyMem_Free. */
static const char **list_strings(PyObject *tuple) {
    const char **strings = PyMem_Calloc(PyTuple_GET_SIZE(tuple) + 1, sizeof *strings);
    if (!strings) return (const char **)PyErr_NoMemory();
    for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(tuple); ++i)
        if (PyBytes_AsStringAndSize(PyTuple_GET_ITEM(tuple, i), (char **)&strings[i], NULL) < 0) {
            PyMem_Free(strings);
            return NULL;
        }
    return strings;
}

static PyObject *run(const gk_compile_request *request) {
    gk_compile_result result = {0};
    gk_status status = GK_WITHOUT_GIL(gk_compile(request, &result));
    PyObject *outputs = NULL;
    if (status == GK_OK || (status == GK_BAD_CODE && result.log.data))
        outputs = Py_BuildValue("zyyy#y", status == GK_OK ? NULL : gk_message(), result.log.data,
                                result.ptx.data, result.cubin.data, result.cubin.size,
                                result.instance_symbol.data);
    else
        gk_raise(NULL, status);
    gk_free_compile_result(&result);
    return outputs;
}

static PyObject *compile(PyObject *Py_UNUSED(module), PyObject *args) {
    gk_compile_request request = {0};
    PyObject *names, *headers, *options;
    if (!PyArg_ParseTuple(args, "yyO!O!O!z", &request.source, &request.name, &PyTuple_Type, &names,
                          &PyTuple_Type, &headers, &PyTuple_Type, &options, &request.instance))
        return NULL;
    request.header_count = (int)Py_MIN(PyTuple_GET_SIZE(names), PyTuple_GET_SIZE(headers));
    request.option_count = (int)PyTuple_GET_SIZE(options);
    PyObject *outputs = NULL;
    if ((request.header_names = list_strings(names)) && (request.headers = list_strings(headers)) &&
        (request.options = list_strings(options)))
        outputs = run(&request);
    PyMem_Free(request.header_names);
    PyMem_Free(request.headers);
    PyMem_Free(request.options);
    return outputs;
}

PyMethodDef gk_compiler_functions[] = {
    {"load_compiler", load_compiler, METH_O, NULL},
    {"compile", compile, METH_VARARGS, NULL},
    {0},
};
