#include "core/status.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

static _Thread_local char message[2048];

void gk_set_message(const char *format, ...) {
    char text[sizeof message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(message, text, strlen(text) + 1);
}

const char *gk_message(void) { return message; }

static bool never(void) { return false; }

bool (*gk_interrupted)(void) = never;

void *(*gk_unlock_caller)(void);
void (*gk_relock_caller)(void *state);

int64_t gk_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}
