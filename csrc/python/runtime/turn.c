#include "python/runtime/turn.h"

void gk_abandon_turn(gk_turn *turn) {
    if (turn->partners) PyMem_Free(turn->partners);
    *turn = (gk_turn){0};
}

static int add_partner(gk_turn *turn, gk_stream stream) {
    if (stream == turn->queue->cache.stream) return 0;
    for (size_t i = 0; i < turn->partner_count; ++i)
        if (turn->partners[i] == stream) return 0;
    gk_stream *partners = PyMem_Realloc(turn->partners, (turn->partner_count + 1) * sizeof stream);
    if (!partners) {
        PyErr_NoMemory();
        return -1;
    }
    partners[turn->partner_count++] = stream;
    turn->partners = partners;
    return 0;
}

int gk_turn_add_shared(gk_turn *turn, const MemoryObject *memory) {
    turn->shares_memory = true;
    if (!memory->producer || add_partner(turn, memory->producer) == 0) return 0;
    gk_abandon_turn(turn);
    return -1;
}

int gk_follow(DeviceObject *device, gk_stream waiting, gk_stream awaited) {
    return gk_check(device, GK_WITHOUT_GIL(gk_order_streams(device->device, waiting, awaited)));
}

static int forbid_capture(DeviceObject *device, gk_stream stream) {
    return gk_check(device, GK_OPERATE(device, check_capture, stream));
}

/* Following a partner fails if that is capturing, so only other streams need a check. */
static int follow_partners(gk_turn *turn) {
    gk_queue *queue = turn->queue;
    DeviceObject *device = queue->device;
    gk_stream current[GK_MAX_LIBRARIES];
    bool must_ask = turn->shares_memory || !gk_found_no_streams_lately(device);
    int count = must_ask ? gk_find_current_streams(device, current) : 0;
    if (count < 0) return -1;
    for (int i = 0; i < count; ++i) {
        int result = turn->shares_memory ? add_partner(turn, current[i])
                                         : forbid_capture(device, current[i]);
        if (result < 0) return -1;
    }
    if (queue->handle_is_known && forbid_capture(device, queue->cache.stream) < 0) return -1;
    if (queue->foreign && add_partner(turn, queue->foreign) < 0) return -1;
    for (size_t i = 0; i < turn->partner_count; ++i)
        if (gk_follow(device, queue->cache.stream, turn->partners[i]) < 0) return -1;
    return 0;
}

int gk_begin_turn(gk_turn *turn) {
    if (follow_partners(turn) == 0) return 0;
    gk_abandon_turn(turn);
    return -1;
}

int gk_end_turn(gk_turn *turn, gk_status status) {
    gk_queue *queue = turn->queue;
    /* Even work that fails, such as a copy that Ctrl-C ends, may have been queued in part. */
    queue->latest = ++queue->device->launches;
    int result = gk_check(queue->device, status);
    for (size_t i = 0; result == 0 && i < turn->partner_count; ++i)
        result = gk_follow(queue->device, turn->partners[i], queue->cache.stream);
    gk_abandon_turn(turn);
    return result;
}

int gk_catch_up(gk_queue *queue) {
    return queue->foreign ? gk_follow(queue->device, queue->cache.stream, queue->foreign) : 0;
}
