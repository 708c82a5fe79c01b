/* The lane loops for any processor, and the choice among the variants. */
#include <stdlib.h>

#ifndef __clang__
#pragma GCC optimize("tree-vectorize", "no-trapping-math", "fp-contract=off")
#endif

#define LOOPS cpu_portable_loops
#define LOOPS_NAME "portable"
#include "cpu/lanes_template.h"

const cpu_lane_loops *cpu_best_loops(void) {
    const char *portable = getenv("GPUKERN_CPU_PORTABLE");
    if (portable && strcmp(portable, "1") == 0) return &cpu_portable_loops;
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
        __builtin_cpu_supports("bmi") && __builtin_cpu_supports("bmi2"))
        return &cpu_avx2_loops;
#endif
    return &cpu_portable_loops;
}
