/* Keeping our work in order with other libraries' streams, and out of their graph captures. */
#ifndef GK_TURN_H
#define GK_TURN_H

#include "python/runtime/memory.h"

/* One launch, copy or fill. It runs after what its partners have queued, and they go on after it.
 * Set `queue` alone, add the memory that the work touches, begin, queue the work, and end. After a
 * step that fails, the turn is over. */
typedef struct {
    gk_queue *queue;
    bool shares_memory;
    size_t partner_count;
    gk_stream *partners;
} gk_turn;

/* turn.c */

int gk_turn_add_shared(gk_turn *turn, const MemoryObject *memory);

/* `memory` may be NULL. */
static inline int gk_turn_add(gk_turn *turn, const MemoryObject *memory) {
    return memory && memory->shared ? gk_turn_add_shared(turn, memory) : 0;
}

/* Fails if a graph capture would swallow the work, or go on without it. */
int gk_begin_turn(gk_turn *turn);

/* Takes the status of queueing the work, and raises if that failed. */
int gk_end_turn(gk_turn *turn, gk_status status);
void gk_abandon_turn(gk_turn *turn);

/* For what only reads a queue's place, such as a wait: it follows the stream that it wraps. */
int gk_catch_up(gk_queue *queue);

/* Makes later work on `waiting` follow what is now queued on `awaited`. */
int gk_follow(DeviceObject *device, gk_stream waiting, gk_stream awaited);

/* libraries.c */

#define GK_MAX_LIBRARIES 4

/* The streams that are current for this thread in the libraries that have been imported, other
 * than the default stream. Returns their number. */
int gk_find_current_streams(DeviceObject *device, gk_stream streams[GK_MAX_LIBRARIES]);

/* Whether this thread found none just now, and has not waited since. Work on our own arrays takes
 * that for an answer. */
bool gk_found_no_streams_lately(const DeviceObject *device);
void gk_forget_current_streams(void);

/* Whether a current stream is capturing a graph, or -1. If so, gk_message() explains. */
int gk_library_is_capturing(DeviceObject *device);
int gk_forbid_library_capture(DeviceObject *device);

#endif
