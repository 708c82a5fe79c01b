/* A caching, stream-ordered allocator over any device.
 *
 * A block belongs to the stream it was allocated on, its home. A dead block goes straight back to
 * that stream's cache: whatever uses it next is queued behind whatever used it last. Another
 * stream may visit a block. It then first waits for the home stream, and when the block dies it is
 * parked until the visitor has finished.
 *
 * The first group of functions keeps the pool's lists, and callers serialise them. The second
 * calls the device, and must be called without that lock.
 */
#ifndef GK_POOL_H
#define GK_POOL_H

#include "core/device.h"

/* Eight sizes for each power of two, so rounding wastes at most an eighth. */
#define GK_SIZE_CLASSES (64 * 8)

typedef struct gk_cache gk_cache;

typedef struct gk_visit {
    gk_stream stream;
    gk_event finished;
    struct gk_visit *next;
} gk_visit;

typedef struct gk_block {
    gk_address address;
    size_t bytes;
    bool reusable; /* its size is a class's */
    gk_cache *home;
    gk_visit *visits;
    struct gk_block *next;
} gk_block;

typedef struct {
    gk_device *device;
    bool caching;
    size_t cached_bytes; /* parked blocks included */
    gk_cache *caches;
    gk_block *first_parked, *last_parked;
} gk_pool;

struct gk_cache {
    gk_pool *pool;
    gk_stream stream;
    gk_cache *next;
    gk_block *blocks[GK_SIZE_CLASSES];
};

/* The lists */

/* Adds a zeroed cache, which must live as long as the pool. */
void gk_pool_add_cache(gk_pool *pool, gk_cache *cache, gk_stream stream);

/* A cached block of at least `bytes`, or NULL. */
gk_block *gk_pool_take(gk_cache *cache, size_t bytes);

/* Keeps a dead, reusable block. One with visits is parked, and needs gk_block_end_visits first. */
void gk_pool_keep(gk_block *block);

/* Takes out the block that has been parked longest, or returns NULL. */
gk_block *gk_pool_unpark(gk_pool *pool);

/* Undoes that. */
void gk_pool_repark(gk_block *block);

/* Takes every cached block out of the pool, as a list. */
gk_block *gk_pool_drain(gk_pool *pool);

/* Whether work on `stream` that touches the block must be preceded by a visit. */
static inline bool gk_block_needs_visit(const gk_block *block, gk_stream stream) {
    /* The default stream is ordered against all others anyway. */
    if (!stream || stream == block->home->stream) return false;
    for (const gk_visit *visit = block->visits; visit; visit = visit->next)
        if (visit->stream == stream) return false;
    return true;
}

void gk_block_add_visit(gk_block *block, gk_visit *visit);

/* The device */

/* A new block; `exact` forgoes rounding and reuse. */
gk_status gk_pool_allocate(gk_cache *cache, size_t bytes, bool exact, gk_block **block);

/* Gives a block back to the device. After a failure it is still the caller's. */
gk_status gk_block_release(gk_block *block);

/* Makes the stream wait for the block's home. The visit is for gk_block_add_visit. */
gk_status gk_block_start_visit(const gk_block *block, gk_stream stream, gk_visit **visit);

/* Marks the end of a dead block's work on each stream that visited it. */
gk_status gk_block_end_visits(gk_block *block);

/* Forgets an unparked block's visits that have finished. */
void gk_block_forget_finished_visits(gk_block *block);

/* Makes later work on `waiting` follow what is now queued on `awaited`. */
gk_status gk_order_streams(gk_device *device, gk_stream waiting, gk_stream awaited);

#endif
