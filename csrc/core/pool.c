#include "core/pool.h"

#include <stdlib.h>

#define SMALLEST_BLOCK 512

/* Rounds `*bytes`, which is below 2^63, up to a class, and returns the class. */
static int round_to_class(size_t *bytes) {
    size_t last = (*bytes < SMALLEST_BLOCK ? SMALLEST_BLOCK : *bytes) - 1;
    int shift = 60 - __builtin_clzll(last); /* keeps the leading four bits */
    *bytes = ((last >> shift) + 1) << shift;
    return shift * 8 + (int)(last >> shift & 7);
}

void gk_pool_add_cache(gk_pool *pool, gk_cache *cache, gk_stream stream) {
    cache->pool = pool;
    cache->stream = stream;
    cache->next = pool->caches;
    pool->caches = cache;
}

gk_block *gk_pool_take(gk_cache *cache, size_t bytes) {
    gk_block **shelf = &cache->blocks[round_to_class(&bytes)];
    gk_block *block = *shelf;
    if (!block) return NULL;
    *shelf = block->next;
    block->next = NULL;
    cache->pool->cached_bytes -= block->bytes;
    return block;
}

static void shelve(gk_block *block) {
    size_t bytes = block->bytes;
    gk_block **shelf = &block->home->blocks[round_to_class(&bytes)];
    block->next = *shelf;
    *shelf = block;
}

static void park(gk_pool *pool, gk_block *block) {
    block->next = NULL;
    if (pool->first_parked)
        pool->last_parked->next = block;
    else
        pool->first_parked = block;
    pool->last_parked = block;
}

void gk_pool_keep(gk_block *block) {
    gk_pool *pool = block->home->pool;
    pool->cached_bytes += block->bytes;
    if (block->visits)
        park(pool, block);
    else
        shelve(block);
}

gk_block *gk_pool_unpark(gk_pool *pool) {
    gk_block *block = pool->first_parked;
    if (!block) return NULL;
    pool->first_parked = block->next;
    pool->cached_bytes -= block->bytes;
    return block;
}

void gk_pool_repark(gk_block *block) {
    gk_pool *pool = block->home->pool;
    pool->cached_bytes += block->bytes;
    block->next = pool->first_parked;
    if (!block->next) pool->last_parked = block;
    pool->first_parked = block;
}

gk_block *gk_pool_drain(gk_pool *pool) {
    gk_block *all = pool->first_parked;
    pool->first_parked = NULL;
    pool->cached_bytes = 0;
    for (gk_cache *cache = pool->caches; cache; cache = cache->next)
        for (int i = 0; i < GK_SIZE_CLASSES; ++i)
            while (cache->blocks[i]) {
                gk_block *block = cache->blocks[i];
                cache->blocks[i] = block->next;
                block->next = all;
                all = block;
            }
    return all;
}

void gk_block_add_visit(gk_block *block, gk_visit *visit) {
    visit->next = block->visits;
    block->visits = visit;
}

static gk_device *device_of(const gk_block *block) { return block->home->pool->device; }

gk_status gk_pool_allocate(gk_cache *cache, size_t bytes, bool exact, gk_block **result) {
    gk_device *device = cache->pool->device;
    gk_block *block = malloc(sizeof *block);
    if (!block) return gk_fail(GK_OUT_OF_MEMORY, "out of host memory");
    *block = (gk_block){.bytes = bytes, .reusable = cache->pool->caching && !exact, .home = cache};
    if (block->reusable) round_to_class(&block->bytes);
    gk_status status = device->operations->allocate(device, block->bytes, &block->address);
    if (status == GK_OK)
        *result = block;
    else
        free(block);
    return status;
}

static void forget_first_visit(gk_block *block) {
    gk_device *device = device_of(block);
    gk_visit *visit = block->visits;
    block->visits = visit->next;
    device->operations->destroy_event(device, visit->finished);
    free(visit);
}

gk_status gk_block_release(gk_block *block) {
    gk_device *device = device_of(block);
    GK_TRY(device->operations->release(device, block->address));
    while (block->visits) forget_first_visit(block);
    free(block);
    return GK_OK;
}

gk_status gk_block_start_visit(const gk_block *block, gk_stream stream, gk_visit **result) {
    gk_device *device = device_of(block);
    /* The block's previous life may not be over on its home stream. */
    if (block->home->stream) GK_TRY(gk_order_streams(device, stream, block->home->stream));
    gk_visit *visit = malloc(sizeof *visit);
    if (!visit) return gk_fail(GK_OUT_OF_MEMORY, "out of host memory");
    *visit = (gk_visit){.stream = stream};
    gk_status status = device->operations->create_event(device, &visit->finished);
    if (status == GK_OK)
        *result = visit;
    else
        free(visit);
    return status;
}

gk_status gk_block_end_visits(gk_block *block) {
    gk_device *device = device_of(block);
    for (gk_visit *visit = block->visits; visit; visit = visit->next)
        GK_TRY(device->operations->record_event(device, visit->finished, visit->stream));
    return GK_OK;
}

void gk_block_forget_finished_visits(gk_block *block) {
    gk_device *device = device_of(block);
    while (block->visits) {
        bool done;
        gk_status status = device->operations->query_event(device, block->visits->finished, &done);
        if (status != GK_OK || !done) return;
        forget_first_visit(block);
    }
}

gk_status gk_order_streams(gk_device *device, gk_stream waiting, gk_stream awaited) {
    const gk_device_operations *operations = device->operations;
    gk_event event;
    GK_TRY(operations->create_event(device, &event));
    gk_status status = operations->record_event(device, event, awaited);
    if (status == GK_OK) status = operations->order_after_event(device, waiting, event);
    operations->destroy_event(device, event);
    return status;
}
