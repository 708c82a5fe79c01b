/* The Kernel object. launch.c calls it. */
#include "python/kernel/kernel.h"

KernelObject *gk_kernel_on(KernelObject *self, DeviceObject *device) {
    if (self->image->device == device) return self;
    PyObject *sibling = PyDict_GetItem(self->siblings, (PyObject *)device);
    if (sibling) return (KernelObject *)sibling;
    sibling =
        PyObject_CallFunction(gk.hooks.sibling_kernel, "OOO", self->origin, self->name, device);
    PyObject *kept =
        sibling ? PyDict_SetDefault(self->siblings, (PyObject *)device, sibling) : NULL;
    Py_XDECREF(sibling);
    return (KernelObject *)kept;
}

static int find_function(KernelObject *self, const char *symbol) {
    gk_kernel *kernel = &self->kernel;
    gk_device *device = kernel->device = self->image->device->device;
    gk_status status = GK_WITHOUT_GIL(device->operations->find_function(
        device, self->image->module, symbol, &kernel->function, &kernel->attributes));
    return gk_check(self->image->device, status);
}

static PyObject *make_kernel(PyObject *Py_UNUSED(module), PyObject *args, PyObject *kwargs) {
    static char *keywords[] = {"image",
                               "symbol",
                               "name",
                               "signature",
                               "parameters",
                               "origin",
                               "traits",
                               "constants",
                               "launch_bounds",
                               "required_block",
                               "thread_indices",
                               "block_indices",
                               "axes",
                               "indexing",
                               "needs_block",
                               "fixed_block_axes",
                               "needs_two_dimensions",
                               "needs_configuration",
                               NULL};
    KernelObject given = {0};
    gk_kernel *kernel = &given.kernel;
    const char *symbol;
    if (!PyArg_ParseTupleAndKeywords(
            args, kwargs, "O!sUUOOOO!i(LLL)iiiipipp", keywords, gk.classes.image, &given.image,
            &symbol, &given.name, &given.signature, &given.plan, &given.origin, &given.traits,
            &PyTuple_Type, &given.constants, &kernel->launch_bounds, &kernel->required_block[0],
            &kernel->required_block[1], &kernel->required_block[2], &kernel->thread_indices,
            &kernel->block_indices, &kernel->axes, &given.indexing, &given.needs_block,
            &given.fixed_block_axes, &given.needs_two_dimensions, &given.needs_configuration))
        return NULL;
    KernelObject *self = (KernelObject *)PyType_GenericAlloc(gk.classes.kernel, 0);
    if (!self) return NULL;
    given.ob_base = self->ob_base;
    *self = given;
    self->vectorcall = gk_call_kernel;
    Py_INCREF(self->image);
    Py_INCREF(self->name);
    Py_INCREF(self->signature);
    Py_INCREF(self->plan);
    Py_INCREF(self->origin);
    Py_INCREF(self->traits);
    Py_INCREF(self->constants);
    if (!(self->kernel.name = PyUnicode_AsUTF8(self->name)) || !(self->siblings = PyDict_New()) ||
        gk_read_parameter(self->plan, &self->parameters) < 0 || find_function(self, symbol) < 0) {
        Py_DECREF(self);
        return NULL;
    }
    self->region_count = gk_count_regions(&self->parameters);
    return (PyObject *)self;
}

static void kernel_dealloc(KernelObject *self) {
    if (self->weak_references) PyObject_ClearWeakRefs((PyObject *)self);
    gk_free_parameter(&self->parameters);
    Py_XDECREF(self->siblings);
    Py_DECREF(self->constants);
    Py_DECREF(self->traits);
    Py_DECREF(self->origin);
    Py_DECREF(self->plan);
    Py_DECREF(self->signature);
    Py_DECREF(self->name);
    Py_DECREF(self->image);
    gk_free_object(self);
}

static PyObject *kernel_repr(KernelObject *self) {
    return PyUnicode_FromFormat("<Kernel %U>", self->signature);
}

static KernelObject *on_current_device(KernelObject *self) {
    DeviceObject *device = gk_current_device();
    return device ? gk_kernel_on(self, device) : NULL;
}

static PyObject *get_attributes(KernelObject *self, void *Py_UNUSED(closure)) {
    if (!(self = on_current_device(self))) return NULL;
    int threads = gk_choose_threads(self, NULL), blocks;
    if (threads < 0 ||
        gk_check(self->image->device, gk_resident_blocks(&self->kernel, threads, 0, &blocks)))
        return NULL;
    int lanes = (threads + GK_WARP_SIZE - 1) & -GK_WARP_SIZE;
    double occupancy =
        (double)blocks * lanes / self->kernel.device->attributes.max_threads_per_multiprocessor;
    const gk_function_attributes *attributes = &self->kernel.attributes;
    return Py_BuildValue(
        "{sisisisisNsNsdsi}", "registers", attributes->registers, "static_shared_bytes",
        attributes->static_shared_bytes, "local_bytes", attributes->local_bytes,
        "max_threads_per_block", attributes->max_threads_per_block, "spill_store_bytes",
        PyObject_GetAttrString(self->traits, "spill_store_bytes"), "spill_load_bytes",
        PyObject_GetAttrString(self->traits, "spill_load_bytes"), "occupancy", occupancy,
        "occupancy_block", threads);
}

static PyObject *get_function(KernelObject *self, void *Py_UNUSED(closure)) {
    return PyLong_FromVoidPtr(self->kernel.function);
}

static PyObject *find_sibling(KernelObject *self, PyObject *Py_UNUSED(unused)) {
    return Py_XNewRef(on_current_device(self));
}

static PyObject *launch_config(KernelObject *self, PyObject *args, PyObject *kwargs) {
    PyObject *values[GK_KEYWORD_COUNT] = {0};
    if (!PyArg_ParseTupleAndKeywords(args, kwargs, "O|O$OO:launch_config",
                                     (char *[]){"size", "shared", "block", "grid_stride", NULL},
                                     &values[GK_KEYWORD_size], &values[GK_KEYWORD_shared],
                                     &values[GK_KEYWORD_block], &values[GK_KEYWORD_grid_stride]))
        return NULL;
    if (values[GK_KEYWORD_size] == Py_None)
        return PyErr_Format(PyExc_TypeError, "launch_config() needs a size");
    gk_configuration chosen;
    gk_launch_arrays none = {0};
    int found = (self = on_current_device(self)) ? gk_configure(self, values, &none, &chosen) : -1;
    if (found < 0) return NULL;
    if (found == 0) return Py_BuildValue("{sisi}", "size", 0, "block", 1);
    return Py_BuildValue("{s(III)s(III)sn}", "grid", chosen.grid[0], chosen.grid[1], chosen.grid[2],
                         "block", chosen.block[0], chosen.block[1], chosen.block[2], "shared",
                         chosen.shared_bytes);
}

static PyObject *find_extents(KernelObject *self, PyObject *args) {
    PyObject *given;
    gk_launch_arrays arrays = {0};
    gk_size size = {0};
    if (!PyArg_ParseTuple(args, "OO!", &given, &PyList_Type, &arrays.others) ||
        gk_parse_size(self, given, &size) < 0 || gk_check_size_order(self, &size, &arrays) < 0)
        return NULL;
    return gk_tuple_of(size.rank, size.extents);
}

static PyMemberDef kernel_members[] = {
    {"name", T_OBJECT_EX, offsetof(KernelObject, name), READONLY, "The kernel's C++ name."},
    {"signature", T_OBJECT_EX, offsetof(KernelObject, signature), READONLY,
     "The declaration that arguments are checked against, as text."},
    {"_traits", T_OBJECT_EX, offsetof(KernelObject, traits), READONLY, NULL},
    {"__vectorcalloffset__", T_PYSSIZET, offsetof(KernelObject, vectorcall), READONLY, NULL},
    {"__weaklistoffset__", T_PYSSIZET, offsetof(KernelObject, weak_references), READONLY, NULL},
    {0},
};

static PyGetSetDef kernel_properties[] = {
    {"attributes", (getter)get_attributes, NULL,
     "A dict of what the kernel uses on the current device: registers, shared and local memory,\n"
     "spills, and the occupancy of its automatic block.",
     NULL},
    {"_function", (getter)get_function, NULL, NULL, NULL},
    {0},
};

GK_HOOK_METHOD(kernel_html)
GK_HOOK_METHOD(tune)

static PyMethodDef kernel_methods[] = {
    {"_repr_html_", GK_METHOD(kernel_html), GK_WITH_KEYWORDS, NULL},
    {"launch_config", GK_METHOD(launch_config), METH_VARARGS | METH_KEYWORDS,
     "launch_config($self, /, size, shared=0, *, block=None, grid_stride=False)\n--\n\n"
     "What `size=` would choose on the current device, as keywords for a launch."},
    {"tune", GK_METHOD(tune), GK_WITH_KEYWORDS,
     "tune($self, /, *arguments, size, blocks=None, shared=0, grid_stride=False, "
     "cooperative=False, stream=None)\n--\n\n"
     "Time several blocks for this launch, and return the fastest as keywords for one.\n\n"
     "It runs on copies of the arrays, and leaves the module's variables as they were. `blocks`\n"
     "lists the blocks to try; by default they are the powers of two that the code allows."},
    {"_launch_here", GK_METHOD(gk_launch_here), METH_FASTCALL, NULL},
    {"_extents", GK_METHOD(find_extents), METH_VARARGS, NULL},
    {"_on_current_device", GK_METHOD(find_sibling), METH_NOARGS, NULL},
    {0},
};

static PyType_Slot kernel_slots[] = {
    {Py_tp_doc,
     "A __global__ function of a Module. Call it to launch it:\n\n"
     "    kernel(*arguments, grid=..., block=...)   # ints, or (x, y, z) tuples\n"
     "    kernel(*arguments, size=n)                # at least n threads\n"
     "    kernel(*arguments, size=u)                # a thread for each element of an array\n"
     "    kernel(*arguments)                        # one thread, if it reads no index\n\n"
     "With size=, block= fixes the block, and grid_stride=True caps the grid for a kernel that\n"
     "loops. shared= is bytes of dynamic shared memory or, with size=, a function of the number\n"
     "of threads in a block. cooperative=True allows grid.sync(). stream= queues it on a Stream."},
    {Py_tp_dealloc, kernel_dealloc},
    {Py_tp_repr, kernel_repr},
    {Py_tp_call, PyVectorcall_Call},
    {Py_tp_members, kernel_members},
    {Py_tp_getset, kernel_properties},
    {Py_tp_methods, kernel_methods},
    {0},
};

PyType_Spec gk_kernel_spec = {"gpukern.Kernel", sizeof(KernelObject), 0,
                              GK_INTERNAL_CLASS | Py_TPFLAGS_HAVE_VECTORCALL, kernel_slots};

PyMethodDef gk_kernel_functions[] = {
    {"make_kernel", GK_METHOD(make_kernel), METH_VARARGS | METH_KEYWORDS, NULL},
    {0},
};
