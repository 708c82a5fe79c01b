/* The base of Python classes that stand for an array or a stream in a launch. */
#include "python/core.h"

static void wrapper_dealloc(WrapperObject *self) {
    Py_XDECREF(self->wrapped);
    gk_free_object(self);
}

static PyMemberDef wrapper_members[] = {
    {"_wrapped", T_OBJECT, offsetof(WrapperObject, wrapped), 0, NULL},
    {"_is_raw", T_BOOL, offsetof(WrapperObject, is_raw), 0, NULL},
    {0},
};

static PyType_Slot wrapper_slots[] = {
    {Py_tp_dealloc, wrapper_dealloc},
    {Py_tp_members, wrapper_members},
    {0},
};

PyType_Spec gk_wrapper_spec = {"gpukern._core.Wrapper", sizeof(WrapperObject), 0,
                               GK_FINAL_CLASS | Py_TPFLAGS_BASETYPE, wrapper_slots};
