/* The CPU device: an interpreter for PTX. */
#ifndef GK_CPU_H
#define GK_CPU_H

#include "core/device.h"

/* The process's one CPU device. Starts no thread until a launch needs one. */
gk_status gk_cpu_open(gk_device **device);

#endif
