/* Device memory with an owner. Every view of an array shares one such object. */
#ifndef GK_MEMORY_H
#define GK_MEMORY_H

#include "python/device.h"

typedef struct {
    PyObject_HEAD
    DeviceObject *device;
    gk_block *block; /* NULL if it is empty or another's */
    PyObject *owner; /* keeps another's memory alive */
} MemoryObject;

/* Collects garbage and empties the cache before it reports that there is no memory. */
MemoryObject *gk_allocate_memory(gk_queue *queue, size_t bytes);

MemoryObject *gk_borrow_memory(DeviceObject *device, PyObject *owner);

int gk_trim_memory(DeviceObject *device);

#endif
