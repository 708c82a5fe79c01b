#include "cpu/arena.h"

#include <stdlib.h>

/* Each piece is an allocation of its own, so that AddressSanitizer sees its bounds. */
struct cpu_arena_piece {
    struct cpu_arena_piece *older;
    max_align_t data[];
};

void *cpu_arena_take(cpu_arena *arena, size_t count, size_t size) {
    size_t bytes;
    if (__builtin_mul_overflow(count, size, &bytes) ||
        __builtin_add_overflow(bytes, sizeof(struct cpu_arena_piece), &bytes))
        return NULL;
    struct cpu_arena_piece *piece = calloc(1, bytes);
    if (!piece) return NULL;
    piece->older = arena->newest;
    arena->newest = piece;
    return piece->data;
}

void cpu_arena_clear(cpu_arena *arena) {
    while (arena->newest) {
        struct cpu_arena_piece *piece = arena->newest;
        arena->newest = piece->older;
        free(piece);
    }
}
