/* Runs a grid. */
#ifndef GK_CPU_LAUNCH_H
#define GK_CPU_LAUNCH_H

#include "cpu/module.h"

/* Returns when the kernel has ended. Uses at most `cores` threads, the caller among them. */
gk_status cpu_launch(const gk_launch *launch, const cpu_lane_loops *loops, int cores);

#endif
