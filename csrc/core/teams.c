#include "core/teams.h"

#define LOG_WARP 5
#define LOG_BLOCK 8

/* A team beyond a warp meets at barriers, which this many turns each make up for. */
#define WORTHWHILE_TURNS 8

/* The partial results that one thread may have to gather at the end. */
#define MAX_GATHERED 256

static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

static int log_above(int64_t count) { return count <= 1 ? 0 : 64 - __builtin_clzll(count - 1); }

static int64_t rough_root(int64_t count) { return (int64_t)1 << log_above(count) / 2; }

static int64_t resident_threads(const gk_device *device) {
    return (int64_t)device->attributes.multiprocessor_count *
           device->attributes.max_threads_per_multiprocessor;
}

/* Splits lines until the device is full. */
static gk_sharing split(const gk_device *device, int64_t lines, int log_size, int64_t most) {
    int64_t blocks = ((lines - 1) >> (LOG_BLOCK - log_size)) + 1;
    int64_t splits = least(resident_threads(device) / GK_TEAM_BLOCK / blocks, most);
    return (gk_sharing){log_size, blocks, splits > 1 ? splits : 1};
}

gk_sharing gk_share_reduction(const gk_device *device, int64_t lines, int64_t turns, bool across,
                              int depth) {
    /* A warp should read adjacent memory: 32 lines, or 32 chunks of one. On a short line, four
     * chunks will do if that leaves each thread more turns: an H200 then multiplies rows of 100
     * by a vector 10 to 30% faster. */
    int log_spread = log_above(turns) - 2;
    int coalesced = across ? 0 : log_spread < 2 ? 2 : (int)least(LOG_WARP, log_spread);
    int64_t log_adjacent_lines = across ? least(LOG_WARP, log_above(lines)) : 0;
    int limit = (int)least(log_above(turns), LOG_BLOCK - log_adjacent_lines);
    int log_size = (int)least(coalesced, limit);
    while (log_size < limit &&
           (turns >> log_size >= WORTHWHILE_TURNS || lines < resident_threads(device) >> log_size))
        ++log_size;
    /* More splits shorten each one's share, and lengthen the gathering of them all. */
    int64_t most = least(2 * rough_root(turns), (MAX_GATHERED << log_size) / depth);
    return split(device, lines, log_size, least(turns >> log_size >> 1, most));
}

gk_sharing gk_share_scan(const gk_device *device, int64_t lines, int64_t turns, bool across) {
    int log_size = across ? 0 : log_above(turns);
    if (log_size > LOG_WARP) log_size = turns >= GK_TEAM_BLOCK ? LOG_BLOCK : LOG_WARP;
    /* A split first gathers all before it, which should cost no more than its own part. */
    int64_t most = least(rough_root(turns), (turns >> log_size) / WORTHWHILE_TURNS);
    return split(device, lines, log_size, most);
}
