#ifndef _GNU_SOURCE
#define _GNU_SOURCE /* NOLINT(bugprone-reserved-identifier): for sched_getaffinity */
#endif
#include "cpu/host.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define MAX_CORES 256

/* The rest of the first line that starts with `key`, less any colon and blanks. */
static bool read_field(const char *path, const char *key, char *value, size_t size) {
    FILE *file = fopen(path, "re");
    if (!file) return false;
    char line[256];
    bool found = false;
    while (!found && fgets(line, sizeof line, file)) found = strncmp(line, key, strlen(key)) == 0;
    fclose(file);
    if (!found) return false;
    const char *rest = line + strlen(key);
    rest += strspn(rest, ": \t");
    snprintf(value, size, "%.*s", (int)strcspn(rest, "\n"), rest);
    return true;
}

/* SIZE_MAX if there is none, as for a limit of "max". */
static size_t read_bytes(const char *path, const char *key, size_t unit) {
    char text[64], *end;
    if (!read_field(path, key, text, sizeof text)) return SIZE_MAX;
    size_t number = strtoull(text, &end, 10);
    return end == text ? SIZE_MAX : number * unit;
}

static size_t smaller(size_t a, size_t b) { return a < b ? a : b; }

int cpu_host_cores(void) {
    const char *chosen = getenv("GPUKERN_CPU_THREADS");
    long cores = chosen ? strtol(chosen, NULL, 10) : 0;
    cpu_set_t allowed;
    if (cores < 1)
        cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed)
                                                                    : sysconf(_SC_NPROCESSORS_ONLN);
    return cores < 1 ? 1 : cores > MAX_CORES ? MAX_CORES : (int)cores;
}

size_t cpu_host_total_bytes(void) {
    size_t installed = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
    return smaller(smaller(installed, read_bytes("/sys/fs/cgroup/memory.max", "", 1)),
                   read_bytes("/sys/fs/cgroup/memory/memory.limit_in_bytes", "", 1));
}

size_t cpu_host_available_bytes(void) {
    size_t total = cpu_host_total_bytes();
    size_t in_container = read_bytes("/sys/fs/cgroup/memory.stat", "anon ", 1);
    if (in_container != SIZE_MAX) total -= smaller(total, in_container);
    return smaller(total, read_bytes("/proc/meminfo", "MemAvailable", 1024));
}

size_t cpu_host_resident_bytes(void) { return read_bytes("/proc/self/status", "RssAnon", 1024); }

int cpu_host_cache_bytes(void) {
    size_t bytes = read_bytes("/sys/devices/system/cpu/cpu0/cache/index2/size", "", 1024);
    return bytes <= INT_MAX ? (int)bytes : 0;
}

void cpu_host_name(char *name, size_t size) {
    if (!read_field("/proc/cpuinfo", "model name", name, size)) snprintf(name, size, "CPU");
}
