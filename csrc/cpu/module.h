/* A module's lifetime, and its kernels. */
#ifndef GK_CPU_MODULE_H
#define GK_CPU_MODULE_H

#include "cpu/program.h"

/* An entry function, with everything that it can call. */
typedef struct cpu_kernel {
    cpu_module *module;
    const cpu_function *function;
    bool uses_workspace;
    size_t static_shared_bytes; /* as a GPU would count them */
    size_t dynamic_offset;      /* in a block's shared memory, after all the rest */
    cpu_slot shared[];          /* by window; empty for variables that it does not use */
} cpu_kernel;

/* The module starts with one reference. */
gk_status cpu_load_module(const char *text, size_t bytes, cpu_module **module);
void cpu_hold_module(cpu_module *module);
void cpu_drop_module(cpu_module *module);
gk_status cpu_find_kernel(cpu_module *module, const char *symbol, const cpu_kernel **kernel);

#endif
