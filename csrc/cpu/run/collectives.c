/* Shuffles, votes and their kin. A lane waits until each live lane in its mask is at an instruction
 * of the same kind and with the same mask, though not necessarily the same one. */
#include "cpu/run/sanitizer.h"

typedef struct {
    const uint32_t *members, *b, *c;
} operands;

static uint32_t reduce(const cpu_instruction *instruction, const uint32_t *values,
                       cpu_lane_mask among) {
    uint64_t total = values[cpu_first(among)];
    CPU_FOR_EACH (lane, among & (among - 1))
        total = cpu_combine((cpu_atomic)instruction->immediate, instruction->type, total,
                            values[lane], 0);
    return (uint32_t)total;
}

static cpu_lane_mask match(const operands *given, uint32_t lane) {
    cpu_lane_mask same = 0;
    for (uint32_t other = 0; other < GK_WARP_SIZE; other++)
        same |= (uint32_t)(given->b[other] == given->b[lane] && given->c[other] == given->c[lane])
                << other;
    return same;
}

static void evaluate(cpu_warp *warp, const cpu_instruction *instruction, const operands *given,
                     cpu_lane_mask lanes, uint32_t *results) {
    if (warp->order) cpu_order_lanes(warp, given->members, lanes);
    if (instruction->variant == CPU_SHUFFLE) {
        warp->worker->loops->shuffle(results, given->b, given->c);
    } else if (instruction->variant == CPU_MATCH) {
        CPU_FOR_EACH (lane, lanes)
            results[lane] = match(given, lane) & given->members[lane] & lanes;
    } else if (instruction->variant == CPU_BALLOT) {
        cpu_lane_mask votes = warp->worker->loops->where_true(given->b) & lanes;
        for (uint32_t lane = 0; lane < GK_WARP_SIZE; lane++)
            results[lane] = votes & given->members[lane];
    } else if (instruction->variant == CPU_REDUCE) {
        for (cpu_lane_mask left = lanes, group; left; left &= ~group) {
            group = (given->members[cpu_first(left)] | (left & (0 - left))) & lanes;
            uint32_t total = reduce(instruction, given->b, group);
            CPU_FOR_EACH (lane, group) results[lane] = total;
        }
    }
}

static operands operands_of(const cpu_warp *warp, const cpu_path *path) {
    return (operands){cpu_source(warp, path, 0), cpu_source(warp, path, 1),
                      cpu_source(warp, path, 2)};
}

/* Those of `present` whose members are all there with the same mask, or have exited. */
static cpu_lane_mask complete_lanes(const cpu_warp *warp, const uint32_t *members,
                                    cpu_lane_mask present) {
    cpu_lane_mask complete = 0;
    for (cpu_lane_mask left = present, group; left; left &= ~group) {
        uint32_t mask = members[cpu_first(left)];
        group = left & (0 - left);
        CPU_FOR_EACH (lane, mask & present) group |= (uint32_t)(members[lane] == mask) << lane;
        if (!(mask & warp->live & ~group)) complete |= group;
    }
    return complete;
}

bool cpu_try_collective(cpu_warp *warp) {
    const cpu_path *path = warp->paths;
    operands given = operands_of(warp, path);
    /* A literal mask is the same in every lane. */
    if (cpu_is_register(path->next->sources[0])
            ? complete_lanes(warp, given.members, path->lanes) != path->lanes
            : (given.members[0] & warp->live & ~path->lanes) != 0)
        return false;
    uint32_t *results = warp->worker->scratch.narrow;
    evaluate(warp, path->next, &given, path->lanes, results);
    cpu_set_result(warp, path, results);
    return true;
}

static bool waits_at_like(const cpu_path *path, const cpu_instruction *instruction) {
    return path->state == CPU_AT_COLLECTIVE && path->next->variant == instruction->variant &&
           path->next->immediate == instruction->immediate;
}

static bool meet_at(cpu_warp *warp, const cpu_instruction *instruction) {
    _Alignas(CPU_ROW_ALIGNMENT) uint32_t rows[3][GK_WARP_SIZE] = {0}, results[GK_WARP_SIZE] = {0};
    cpu_lane_mask present = 0;
    for (const cpu_path *path = warp->paths; path < warp->paths + warp->path_count; path++) {
        if (!waits_at_like(path, instruction)) continue;
        for (size_t i = 0; i < 3; i++)
            warp->worker->loops->blend[0](rows[i], cpu_source(warp, path, i), path->lanes);
        present |= path->lanes;
    }
    present = complete_lanes(warp, rows[0], present);
    if (!present) return false;

    evaluate(warp, instruction, &(operands){rows[0], rows[1], rows[2]}, present, results);
    for (uint32_t i = 0, count = warp->path_count; i < count; i++) {
        cpu_path *path = &warp->paths[i];
        if (!(path->lanes & present)) continue;
        if (path->lanes & ~present) cpu_split_path(warp, path, path->lanes & ~present);
        cpu_set_result(warp, path, results);
        path->next++;
        path->state = CPU_READY;
    }
    return true;
}

bool cpu_meet_at_collectives(cpu_warp *warp) {
    for (uint32_t i = 0; i < warp->path_count; i++)
        if (warp->paths[i].state == CPU_AT_COLLECTIVE && meet_at(warp, warp->paths[i].next))
            return true;
    return false;
}
