/* Preloaded, it makes one of the allocations of gpukern's C code fail, and nobody else's. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for RTLD_NEXT */
#endif
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>

/* For tests to set: the addresses of the extension's code, and how many of its allocations succeed
 * before one fails. The count is negative once that has happened. */
uintptr_t failing_from, failing_to;
_Atomic long failing_countdown = -1;

static bool fails(const void *caller) {
    if ((uintptr_t)caller - failing_from >= failing_to - failing_from) return false;
    if (failing_countdown < 0 || failing_countdown-- != 0) return false;
    errno = ENOMEM;
    return true;
}

#define INTERPOSE(name, failure, ...)                                                              \
    static __typeof__(name) *next;                                                                 \
    if (!next) next = dlsym(RTLD_NEXT, #name);                                                     \
    return fails(__builtin_return_address(0)) ? (failure) : next(__VA_ARGS__)

void *malloc(size_t bytes) { INTERPOSE(malloc, NULL, bytes); }

void *calloc(size_t count, size_t bytes) { INTERPOSE(calloc, NULL, count, bytes); }

void *realloc(void *old, size_t bytes) { INTERPOSE(realloc, NULL, old, bytes); }

void *mmap(void *at, size_t bytes, int protection, int flags, int file, off_t offset) {
    INTERPOSE(mmap, MAP_FAILED, at, bytes, protection, flags, file, offset);
}

int pthread_create(pthread_t *thread, const pthread_attr_t *options, void *(*run)(void *),
                   void *argument) {
    INTERPOSE(pthread_create, EAGAIN, thread, options, run, argument);
}
