#include "python/kernel/image.h"

static PyObject *image_new(PyTypeObject *type, PyObject *args, PyObject *Py_UNUSED(kwargs)) {
    DeviceObject *owner;
    PyObject *code;
    if (!PyArg_ParseTuple(args, "O!S", gk.classes.device, &owner, &code)) return NULL;
    ImageObject *self = (ImageObject *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    gk_device *device = owner->device;
    gk_status status = GK_WITHOUT_GIL(device->operations->load_module(
        device, PyBytes_AS_STRING(code), PyBytes_GET_SIZE(code), &self->module));
    if (gk_check(owner, status))
        Py_CLEAR(self);
    else
        self->device = owner;
    return (PyObject *)self;
}

static void image_dealloc(ImageObject *self) {
    if (self->device) GK_RELEASE(self->device, unload_module, self->module);
    gk_free_object(self);
}

static PyObject *find_variable(ImageObject *self, PyObject *name) {
    const char *symbol = PyUnicode_AsUTF8(name);
    if (!symbol) return NULL;
    gk_device *device = self->device->device;
    gk_address address = 0;
    size_t bytes = 0;
    gk_status status = GK_WITHOUT_GIL(
        device->operations->find_variable(device, self->module, symbol, &address, &bytes));
    if (gk_check(self->device, status)) return NULL;
    return Py_BuildValue("Kn", (unsigned long long)address, bytes);
}

static PyObject *parameter_sizes(ImageObject *self, PyObject *name) {
    const char *symbol = PyUnicode_AsUTF8(name);
    if (!symbol) return NULL;
    gk_device *device = self->device->device;
    gk_function function = NULL;
    gk_function_attributes attributes;
    gk_status status = GK_WITHOUT_GIL(
        device->operations->find_function(device, self->module, symbol, &function, &attributes));
    PyObject *sizes = gk_check(self->device, status) ? NULL : PyList_New(0);
    while (sizes) {
        size_t bytes = 0;
        status = GK_OPERATE(self->device, parameter_size, function, PyList_GET_SIZE(sizes), &bytes);
        if (status == GK_OK && bytes == 0) break;
        PyObject *size = gk_check(self->device, status) ? NULL : PyLong_FromSize_t(bytes);
        if (!size || PyList_Append(sizes, size) < 0) Py_CLEAR(sizes);
        Py_XDECREF(size);
    }
    return sizes;
}

static PyMethodDef image_methods[] = {
    {"find_variable", GK_METHOD(find_variable), METH_O, NULL},
    {"parameter_sizes", GK_METHOD(parameter_sizes), METH_O, NULL},
    {0},
};

static PyType_Slot image_slots[] = {
    {Py_tp_new, image_new},
    {Py_tp_dealloc, image_dealloc},
    {Py_tp_methods, image_methods},
    {0},
};

PyType_Spec gk_image_spec = {"gpukern._core.Image", sizeof(ImageObject), 0, GK_FINAL_CLASS,
                             image_slots};
