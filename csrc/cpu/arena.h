/* Memory that is freed all at once. A zeroed arena is empty. */
#ifndef GK_CPU_ARENA_H
#define GK_CPU_ARENA_H

#include <stddef.h>

typedef struct {
    struct cpu_arena_piece *newest;
} cpu_arena;

/* Zeroed and aligned for any type, or NULL. */
void *cpu_arena_take(cpu_arena *arena, size_t count, size_t size);
void cpu_arena_clear(cpu_arena *arena);

#endif
