/* Compiled code, loaded on one device. */
#ifndef GK_IMAGE_H
#define GK_IMAGE_H

#include "python/runtime/device.h"

typedef struct {
    PyObject_HEAD
    DeviceObject *device;
    gk_module module;
} ImageObject;

/* compile.c */
extern PyMethodDef gk_compiler_functions[];

#endif
