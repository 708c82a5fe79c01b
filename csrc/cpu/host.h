/* What the machine can give this process. */
#ifndef GK_CPU_HOST_H
#define GK_CPU_HOST_H

#include <stddef.h>

/* The cores that it may run on, or GPUKERN_CPU_THREADS if that is set. */
int cpu_host_cores(void);
/* Both heed a container's limit. */
size_t cpu_host_total_bytes(void);
size_t cpu_host_available_bytes(void);
/* The pages that it has touched, other than those of files; SIZE_MAX if unknown. */
size_t cpu_host_resident_bytes(void);
/* 0 if unknown. */
int cpu_host_cache_bytes(void);
void cpu_host_name(char *name, size_t size);

#endif
