/* gpukern.Device */
#include "python/runtime/device.h"

#include "cpu/cpu.h"
#include "cuda/gpu.h"
#include "python/runtime/graph.h"

static bool switched_off(const char *variable) {
    const char *value = getenv(variable);
    return value && strcmp(value, "0") == 0;
}

/* The result is immortal: queues and blocks point into it. */
static PyObject *wrap(gk_device *device, PyObject *label) {
    PyObject *index = label ? PyLong_FromLong(device->index) : NULL;
    DeviceObject *self = index ? (DeviceObject *)PyType_GenericAlloc(gk.classes.device, 0) : NULL;
    if (!self) {
        Py_XDECREF(label);
        Py_XDECREF(index);
        return NULL;
    }
    self->device = device;
    self->label = label;
    self->index = index;
    self->pool.device = device;
    self->pool.caching = !device->checks_accesses && !switched_off("GPUKERN_POOL");
    self->queue.device = self;
    gk_pool_add_cache(&self->pool, &self->queue.cache, NULL);
    return Py_NewRef(self);
}

DeviceObject *gk_device_from(PyObject *argument) {
    if (!gk_given(argument)) return gk_current_device();
    if (Py_IS_TYPE(argument, gk.classes.device)) return (DeviceObject *)argument;
    PyObject *found = PyObject_CallOneArg(gk.hooks.find_device, argument);
    Py_XDECREF(found);
    return (DeviceObject *)found;
}

static PyObject *device_new(PyTypeObject *Py_UNUSED(type), PyObject *args, PyObject *kwargs) {
    PyObject *name;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O:Device", (char *[]){"name", NULL}, &name))
        return NULL;
    return Py_XNewRef(gk_device_from(name));
}

static PyObject *device_str(DeviceObject *self) { return Py_NewRef(self->label); }

static PyObject *device_repr(DeviceObject *self) {
    return PyUnicode_FromFormat("<Device %U: %s>", self->label, self->device->name);
}

/* A device equals its full name. Between devices, Python's fallback to identity is right. */
static PyObject *device_compare(DeviceObject *self, PyObject *other, int operation) {
    if (!PyUnicode_Check(other) || (operation != Py_EQ && operation != Py_NE))
        Py_RETURN_NOTIMPLEMENTED;
    return PyObject_RichCompare(self->label, other, operation);
}

static Py_hash_t device_hash(DeviceObject *self) { return PyObject_Hash(self->label); }

static PyObject *get_name(DeviceObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromFormat("%s", self->device->name);
}

static PyObject *get_kind(DeviceObject *self, void *Py_UNUSED(closure)) {
    return PyUnicode_FromString(self->device->kind);
}

static PyObject *get_compute_capability(DeviceObject *self, void *Py_UNUSED(closure)) {
    const int *capability = self->device->compute_capability;
    return Py_BuildValue("ii", capability[0], capability[1]);
}

static PyObject *get_attributes(DeviceObject *self, void *Py_UNUSED(closure)) {
#define FORMAT(name) "si"
#define ITEM(name) , #name, self->device->attributes.name
    return Py_BuildValue("{" GK_DEVICE_ATTRIBUTES(FORMAT) "}" GK_DEVICE_ATTRIBUTES(ITEM));
#undef ITEM
#undef FORMAT
}

static PyObject *get_runs_cubin(DeviceObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(self->device->runs_cubin);
}

static PyObject *get_checks_accesses(DeviceObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(self->device->checks_accesses);
}

static PyObject *get_can_sanitize(DeviceObject *self, void *Py_UNUSED(closure)) {
    return PyBool_FromLong(self->device->can_sanitize);
}

static PyObject *get_uses_default_stream(DeviceObject *self, void *Py_UNUSED(closure)) {
    gk_queue *queue = gk_own_queue(self);
    return queue ? PyBool_FromLong(queue == &self->queue) : NULL;
}

static PyObject *get_launches(DeviceObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromUnsignedLongLong(self->launches);
}

static PyObject *memory_info(DeviceObject *self, PyObject *Py_UNUSED(unused)) {
    static PyStructSequence_Field fields[] = {
        {"free", "Bytes that nothing has allocated."},
        {"total", "Bytes that the device has."},
        {"cached", "Bytes of dead arrays that gpukern keeps for reuse; they are not in `free`."},
        {NULL, NULL},
    };
    static PyStructSequence_Desc description = {"gpukern.MemoryInfo", NULL, fields, 2};
    static PyTypeObject *type;
    if (!type && !(type = PyStructSequence_NewType(&description))) return NULL;
    size_t free_bytes = 0, total = 0;
    if (gk_check(self, GK_OPERATE(self, memory_info, &free_bytes, &total))) return NULL;
    return PyObject_CallFunction((PyObject *)type, "((nnn))", free_bytes, total,
                                 self->pool.cached_bytes);
}

static PyObject *trim_memory(DeviceObject *self, PyObject *Py_UNUSED(unused)) {
    return gk_trim_memory(self) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *synchronize(DeviceObject *self, PyObject *Py_UNUSED(unused)) {
    if (gk_forbid_in_capture("waiting for a device") < 0) return NULL;
    return gk_wait_for_device(self) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyGetSetDef device_properties[] = {
    {"name", (getter)get_name, NULL, "The product name.", NULL},
    {"kind", (getter)get_kind, NULL, "'cuda' or 'cpu'.", NULL},
    {"compute_capability", (getter)get_compute_capability, NULL,
     "The (major, minor) architecture that kernels are compiled for.", NULL},
    {"attributes", (getter)get_attributes, NULL, "A dict of limits and counts; sizes in bytes.",
     NULL},
    {"_runs_cubin", (getter)get_runs_cubin, NULL, NULL, NULL},
    {"_uses_default_stream", (getter)get_uses_default_stream, NULL, NULL, NULL},
    {"_launches", (getter)get_launches, NULL, NULL, NULL},
    {"_checks_accesses", (getter)get_checks_accesses, NULL, NULL, NULL},
    {"_can_sanitize", (getter)get_can_sanitize, NULL, NULL, NULL},
    {0},
};

GK_HOOK_METHOD(device_html)

static PyMethodDef device_methods[] = {
    {"_repr_html_", GK_METHOD(device_html), GK_WITH_KEYWORDS, NULL},
    {"memory_info", GK_METHOD(memory_info), METH_NOARGS,
     "memory_info($self, /)\n--\n\n"
     "Bytes of memory as a named tuple (free, total), which also has the attribute `cached`."},
    {"trim_memory", GK_METHOD(trim_memory), METH_NOARGS,
     "trim_memory($self, /)\n--\n\n"
     "Give the cached memory of dead arrays back, so that other libraries can have it."},
    {"synchronize", GK_METHOD(synchronize), METH_NOARGS,
     "synchronize($self, /)\n--\n\nWait for all work on this device."},
    {"__enter__", gk_enter_scope, METH_NOARGS, NULL},
    {"__exit__", gk_exit_scope, METH_VARARGS, NULL},
    {0},
};

static PyType_Slot device_slots[] = {
    {Py_tp_doc, "Device(name)\n--\n\n"
                "The device called 'cuda', 'cuda:N' or 'cpu'.\n\n"
                "`with device:` makes it current for this thread and block."},
    {Py_tp_new, device_new},
    {Py_tp_str, device_str},
    {Py_tp_repr, device_repr},
    {Py_tp_richcompare, device_compare},
    {Py_tp_hash, device_hash},
    {Py_tp_getset, device_properties},
    {Py_tp_methods, device_methods},
    {0},
};

PyType_Spec gk_device_spec = {"gpukern.Device", sizeof(DeviceObject), 0, GK_FINAL_CLASS,
                              device_slots};

static PyObject *open_cpu(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    gk_device *device;
    if (gk_check(NULL, gk_cpu_open(&device))) return NULL;
    return wrap(device, PyUnicode_FromString(device->kind));
}

static PyObject *open_gpus(PyObject *Py_UNUSED(module), PyObject *path) {
    PyObject *encoded;
    if (!PyUnicode_FSConverter(path, &encoded)) return NULL;
    int version = 0, count = 0;
    gk_status status = GK_WITHOUT_GIL(gk_gpu_start(PyBytes_AS_STRING(encoded), &version, &count));
    Py_DECREF(encoded);
    if (status != GK_NO_DEVICE && gk_check(NULL, status)) return NULL;
    PyObject *devices = PyTuple_New(count);
    for (int i = 0; devices && i < count; ++i) {
        gk_device *device;
        PyObject *object = gk_check(NULL, GK_WITHOUT_GIL(gk_gpu_open(i, &device)))
                               ? NULL
                               : wrap(device, PyUnicode_FromFormat("%s:%d", device->kind, i));
        if (object)
            PyTuple_SET_ITEM(devices, i, object);
        else
            Py_CLEAR(devices);
    }
    return Py_BuildValue("iN", version, devices);
}

static PyObject *gpu_index_of(PyObject *Py_UNUSED(module), PyObject *argument) {
    gk_address address = PyLong_AsUnsignedLongLong(argument);
    int index = -1;
    if (PyErr_Occurred() || gk_check(NULL, GK_WITHOUT_GIL(gk_gpu_index_of(address, &index))))
        return NULL;
    return PyLong_FromLong(index);
}

static PyObject *is_device_address(PyObject *Py_UNUSED(module), PyObject *argument) {
    gk_address address = PyLong_AsUnsignedLongLong(argument);
    int index = -1;
    if (PyErr_Occurred() || gk_check(NULL, GK_WITHOUT_GIL(gk_gpu_index_of(address, &index))))
        return NULL;
    return PyBool_FromLong(index >= 0 || gk_cpu_has_address(address));
}

static PyObject *current_device(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    return Py_XNewRef(gk_current_device());
}

static PyObject *set_device(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs) {
    PyObject *name;
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O:set_device", (char *[]){"device", NULL},
                                     &name))
        return NULL;
    DeviceObject *device = gk_device_from(name);
    if (!device) return NULL;
    gk.default_device = (PyObject *)device;
    Py_RETURN_NONE;
}

static PyObject *synchronize_current(PyObject *Py_UNUSED(module), PyObject *unused) {
    DeviceObject *device = gk_current_device();
    return device ? synchronize(device, unused) : NULL;
}

/* Returns a token for resetting the context variable. */
static PyObject *start_sanitizing(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(unused)) {
    PyObject *thread = PyLong_FromUnsignedLongLong(gk_thread_number());
    if (!thread) return NULL;
    gk.has_sanitized = true;
    PyObject *token = PyContextVar_Set(gk.sanitizing, thread);
    Py_DECREF(thread);
    return token;
}

PyMethodDef gk_device_functions[] = {
    {"is_capturing", gk_is_capturing, METH_NOARGS, NULL},
    {"start_sanitizing", start_sanitizing, METH_NOARGS, NULL},
    {"open_cpu", open_cpu, METH_NOARGS, NULL},
    {"open_gpus", open_gpus, METH_O, NULL},
    {"gpu_index_of", gpu_index_of, METH_O, NULL},
    {"is_device_address", is_device_address, METH_O, NULL},
    {"current_device", current_device, METH_NOARGS,
     "current_device()\n--\n\nThe device of the innermost `with`, or else the default one."},
    {"set_device", GK_METHOD(set_device), METH_VARARGS | METH_KEYWORDS,
     "set_device(device)\n--\n\n"
     "Set the process's default device: a Device, 'cuda', 'cuda:N' or 'cpu'."},
    {"synchronize", synchronize_current, METH_NOARGS,
     "synchronize()\n--\n\nWait for all work on the current device."},
    {0},
};
