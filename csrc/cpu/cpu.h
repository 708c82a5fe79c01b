/* The CPU device: an interpreter for PTX. */
#ifndef GK_CPU_H
#define GK_CPU_H

#include "core/device.h"

/* The process's one CPU device. Starts no thread until a launch needs one. */
gk_status gk_cpu_open(gk_device **device);
/* Whether it lies in or beside one of the device's allocations. */
bool gk_cpu_has_address(gk_address address);

#endif
