/* A caching, stream-ordered allocator over any device.
 *
 * A block belongs to the stream it was allocated on, its home. A dead block goes straight back to
 * that stream's cache: whatever uses it next is queued behind whatever used it last. Another
 * stream may visit a block. It then first waits for the home stream, and when the block dies it is
 * parked until the visitor has finished.
 *
 * Callers serialise these functions, except the two that say otherwise.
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

/* Adds a zeroed cache, which must live as long as the pool. */
void gk_pool_add_cache(gk_pool *pool, gk_cache *cache, gk_stream stream);

/* A cached block of at least `bytes`, or NULL. */
gk_block *gk_pool_take(gk_cache *cache, size_t bytes);

/* A new block; `exact` forgoes rounding and reuse. May be slow, and needs no serialising. */
gk_status gk_pool_allocate(gk_cache *cache, size_t bytes, bool exact, gk_block **block);

/* Keeps a dead block for reuse. If it returns false, the caller must release the block. */
bool gk_pool_keep(gk_block *block);

/* Takes every cached block out of the pool, as a list for gk_pool_release. */
gk_block *gk_pool_drain(gk_pool *pool);

/* Gives a list of blocks back to the device. May wait, and needs no serialising. */
void gk_pool_release(gk_block *blocks);

gk_status gk_block_visit(gk_block *block, gk_stream stream);

/* Call before queueing work on `stream` that touches the block. */
static inline gk_status gk_block_use(gk_block *block, gk_stream stream) {
    /* The default stream is ordered against all others anyway. */
    return !stream || stream == block->home->stream ? GK_OK : gk_block_visit(block, stream);
}

/* Makes later work on `waiting` follow what is now queued on `awaited`. */
gk_status gk_order_streams(gk_device *device, gk_stream waiting, gk_stream awaited);

#endif
