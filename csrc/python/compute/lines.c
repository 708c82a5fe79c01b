/* Running the kernels that work along axes; see kernels/array/teams.cuh. */
#include "python/compute/reduction.h"

#include "core/teams.h"

#define UNROLL 4
/* Each of a chunk's lines, and each element of a scan's chunk, has a state in registers. */
#define MAX_STATES 8

ArrayObject *gk_new_scratch(gk_queue *queue, int64_t bytes) {
    return gk_new_array(queue, gk_dtypes[GK_UINT8], 1, &bytes);
}

int gk_clear_scratch(gk_queue *queue, ArrayObject *scratch, size_t bytes) {
    return gk_queue_fill(queue, gk_place_of(scratch), 0, bytes);
}

static int64_t size_of(const gk_walk *walk) { return gk_element_count(walk->rank, walk->shape); }

/* The first operand that moves both ways decides. */
static bool is_across(const gk_walk *lines, const gk_walk *line) {
    for (int k = 0; k < lines->count; ++k) {
        int64_t between = llabs(lines->strides[k][lines->rank - 1]);
        int64_t within = llabs(line->strides[k][line->rank - 1]);
        if (between && within) return between < within;
    }
    return size_of(line) <= 1;
}

/* A ticket for each block, if blocks split lines, then `depth` states for each team. */
static int make_teams(const gk_work *work, const gk_sharing *sharing, int depth, gk_teams *teams,
                      ArrayObject **scratch) {
    *teams = (gk_teams){.log_size = sharing->log_size, .writes = true};
    if (sharing->splits == 1) return 0;
    int64_t tickets = sharing->blocks * (int64_t)sizeof(uint32_t);
    int64_t states =
        sharing->splits * sharing->blocks * (GK_TEAM_BLOCK >> sharing->log_size) * depth;
    if (!(*scratch = gk_new_scratch(work->queue, tickets + states * work->plan->state_bytes)))
        return -1;
    teams->tickets = (*scratch)->view.address;
    teams->partials = teams->tickets + tickets;
    return 0;
}

/* Whether one input streams from memory, and any other comes from the cache, as the vector does
 * that multiplies a matrix. */
static bool has_one_stream(const gk_walk *lines) {
    int inputs = lines->count - 1, last = lines->rank - 1;
    return inputs <= 1 || (inputs == 2 && (!lines->strides[0][last] || !lines->strides[1][last]));
}

static void choose_reduction(const gk_work *work, const gk_walk *lines, const gk_walk *line,
                             gk_layout *layout) {
    bool across = is_across(lines, line);
    const gk_walk *along = across ? lines : line;
    /* The output is written once for a whole line, so its size does not count. */
    gk_work inputs = *work;
    --inputs.count;
    int width = gk_chunk_width(&inputs, 16);
    if (across) width = Py_MIN(width, MAX_STATES);
    *layout = (gk_layout){.form = across ? GK_FORM_ACROSS_LINES : GK_FORM_WITHIN_LINES,
                          .unroll = has_one_stream(lines) ? UNROLL : UNROLL / 2};
    if (along->shape[along->rank - 1] % width == 0 &&
        gk_choose_accesses(across ? work : &inputs, along, across ? line : lines, width, layout))
        return;
    gk_access_by_element(work, layout);
    if (width > 1 && size_of(line) > layout->unroll) layout->unroll *= 2;
}

int gk_reduce_lines(gk_reduction *reduction, gk_walk *lines, uint64_t axes) {
    gk_work *work = &reduction->work;
    gk_walk line;
    gk_walk_split(lines, axes, &line);
    gk_walk_follow_memory(lines);
    gk_walk_merge(lines);
    if (!reduction->gives_index) gk_walk_follow_memory(&line);
    gk_walk_merge(&line);
    gk_layout layout;
    choose_reduction(work, lines, &line, &layout);
    layout.accesses[work->count - 1] = 0;

    bool across = layout.form == GK_FORM_ACROSS_LINES;
    int depth = across ? layout.width : 1, turn = layout.width / depth * layout.unroll;
    gk_sharing sharing = gk_share_reduction(work->queue->device->device, size_of(lines) / depth,
                                            (size_of(&line) + turn - 1) / turn, across, depth);
    gk_teams teams;
    gk_work_launch launch = {
        &layout, {sharing.blocks, sharing.splits}, GK_TEAM_BLOCK, {lines, &line}, &teams};
    if (make_teams(work, &sharing, depth, &teams, launch.others) < 0) return -1;
    ArrayObject *scratch = launch.others[0];
    int result =
        scratch ? gk_clear_scratch(work->queue, scratch, teams.partials - teams.tickets) : 0;
    if (result == 0) result = gk_launch_work(work, &launch);
    Py_XDECREF(scratch);
    return result;
}

int gk_scan_lines(gk_work *work, gk_walk *lines, uint64_t axes) {
    gk_walk line;
    gk_walk_split(lines, axes, &line);
    gk_walk_follow_memory(lines);
    gk_walk_merge(lines);
    gk_walk_merge(&line);
    bool across = is_across(lines, &line) && size_of(lines) >= GK_WARP_SIZE;
    gk_layout layout = {.form = GK_FORM_WITHIN_LINES};
    int width = Py_MIN(gk_chunk_width(work, 32), MAX_STATES);
    if (!gk_choose_accesses(work, &line, lines, width, &layout) && !across) layout.width = 1;

    gk_sharing sharing = gk_share_scan(work->queue->device->device, size_of(lines),
                                       (size_of(&line) - 1) / layout.width + 1, across);
    gk_teams teams;
    gk_work_launch launch = {
        &layout, {sharing.blocks, sharing.splits}, GK_TEAM_BLOCK, {lines, &line}, &teams};
    if (make_teams(work, &sharing, 1, &teams, launch.others) < 0) return -1;
    int result = 0;
    for (teams.writes = sharing.splits == 1; result == 0 && teams.writes <= 1; ++teams.writes)
        result = gk_launch_work(work, &launch);
    Py_XDECREF(launch.others[0]);
    return result;
}
