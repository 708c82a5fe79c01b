/* Basic blocks, and the order that makes diverged lanes meet again.
 *
 * A warp always runs the lanes that are furthest behind. That reunites them at every join, provided
 * that a join comes after all the paths to it, and a loop's exits after all of its body. The
 * compiler's order promises neither. */
#include "cpu/ptx/flow.h"

static bool falls_through(const cpu_instruction *instruction) {
    cpu_opcode opcode = instruction->opcode;
    return opcode != CPU_JUMP && opcode != CPU_RETURN && opcode != CPU_EXIT && opcode != CPU_TRAP;
}

static uint32_t *take_numbers(ptx_translator *t, size_t count) {
    return ptx_take(t, &t->pass, count, sizeof(uint32_t));
}

static void link_blocks(ptx_translator *t, ptx_flow *flow) {
    for (uint32_t i = 0; i < flow->count; i++) {
        ptx_block *block = &flow->blocks[i];
        const cpu_instruction *last = &t->body.code.items[block->end - 1];
        if (falls_through(last)) block->successors[block->successor_count++] = i + 1;
        if (ptx_is_jump(last))
            block->successors[block->successor_count++] = flow->block_of[last->immediate];
        for (uint32_t s = 0; s < block->successor_count; s++)
            flow->blocks[block->successors[s]].predecessor_count++;
    }
    uint32_t *edges = take_numbers(t, 2 * (size_t)flow->count);
    for (uint32_t i = 0; i < flow->count; i++) {
        flow->blocks[i].predecessors = edges;
        edges += flow->blocks[i].predecessor_count;
        flow->blocks[i].predecessor_count = 0;
    }
    for (uint32_t i = 0; i < flow->count; i++)
        for (uint32_t s = 0; s < flow->blocks[i].successor_count; s++) {
            ptx_block *successor = &flow->blocks[flow->blocks[i].successors[s]];
            successor->predecessors[successor->predecessor_count++] = i;
        }
}

ptx_flow ptx_find_flow(ptx_translator *t) {
    const cpu_instruction *code = t->body.code.items;
    uint32_t length = (uint32_t)t->body.code.count;
    bool *starts = ptx_take(t, &t->pass, length + 1, sizeof *starts);
    starts[0] = true;
    for (uint32_t i = 0; i < length; i++) {
        if (ptx_is_jump(&code[i])) starts[code[i].immediate] = true;
        if (ptx_is_jump(&code[i]) || !falls_through(&code[i])) starts[i + 1] = true;
    }
    ptx_flow flow = {.block_of = take_numbers(t, length)};
    for (uint32_t i = 0; i < length; i++) {
        flow.count += starts[i];
        flow.block_of[i] = flow.count - 1;
    }
    flow.blocks = ptx_take(t, &t->pass, flow.count, sizeof *flow.blocks);
    for (uint32_t i = 0; i < length; i++) {
        if (starts[i]) flow.blocks[flow.block_of[i]].first = i;
        flow.blocks[flow.block_of[i]].end = i + 1;
    }
    link_blocks(t, &flow);
    return flow;
}

typedef struct {
    uint32_t entered, left; /* times in a depth-first search; 0 if unreachable */
    uint32_t successors_seen;
    uint32_t depth;    /* the loops around it, not counting one that it heads */
    uint32_t loop;     /* the last header whose loop was found to hold it, plus one */
    uint32_t waiting;  /* for this many predecessors to be placed */
    uint32_t position; /* of its first instruction in the new order */
} node;

static void search(const ptx_flow *flow, node *nodes, uint32_t *stack) {
    uint32_t time = 0, height = 0;
    stack[height++] = 0;
    nodes[0].entered = ++time;
    while (height > 0) {
        const ptx_block *block = &flow->blocks[stack[height - 1]];
        node *top = &nodes[stack[height - 1]];
        if (top->successors_seen == block->successor_count) {
            top->left = ++time;
            height--;
            continue;
        }
        uint32_t next = block->successors[top->successors_seen++];
        if (nodes[next].entered) continue;
        nodes[next].entered = ++time;
        stack[height++] = next;
    }
}

/* An edge from `inner` to `outer` then closes a loop. */
static bool descends_from(const node *inner, const node *outer) {
    return outer->entered && outer->entered <= inner->entered && inner->left <= outer->left;
}

/* A loop is its header's descendants that can get back to it. */
static void measure_depths(const ptx_flow *flow, node *nodes, uint32_t *stack, size_t steps) {
    for (uint32_t header = 0; header < flow->count; header++) {
        uint32_t height = 0;
        stack[height++] = header;
        nodes[header].loop = header + 1;
        while (height > 0) {
            const ptx_block *block = &flow->blocks[stack[--height]];
            for (uint32_t p = 0; p < block->predecessor_count; p++) {
                if (steps-- == 0) return;
                node *earlier = &nodes[block->predecessors[p]];
                if (earlier->loop == header + 1 || !descends_from(earlier, &nodes[header]))
                    continue;
                earlier->loop = header + 1;
                earlier->depth++;
                stack[height++] = block->predecessors[p];
            }
        }
    }
}

/* Among the blocks whose predecessors are all placed, the deepest goes next, so that a loop is
 * finished before it is left. A tie keeps the compiler's order. */
typedef struct {
    uint64_t *keys;
    size_t count;
} heap;

static void push(heap *ready, const node *nodes, uint32_t block) {
    uint64_t key = (uint64_t)~nodes[block].depth << 32 | block;
    size_t hole = ready->count++;
    for (; hole > 0 && key < ready->keys[(hole - 1) / 2]; hole = (hole - 1) / 2)
        ready->keys[hole] = ready->keys[(hole - 1) / 2];
    ready->keys[hole] = key;
}

static uint32_t pop(heap *ready) {
    uint64_t first = ready->keys[0], key = ready->keys[--ready->count];
    size_t hole = 0;
    for (size_t child; (child = 2 * hole + 1) < ready->count; hole = child) {
        if (child + 1 < ready->count && ready->keys[child + 1] < ready->keys[child]) child++;
        if (key < ready->keys[child]) break;
        ready->keys[hole] = ready->keys[child];
    }
    ready->keys[hole] = key;
    return (uint32_t)first;
}

/* Returns how many blocks are reachable. */
static uint32_t sort_blocks(ptx_translator *t, const ptx_flow *flow, node *nodes, uint32_t *order) {
    for (uint32_t i = 0; i < flow->count; i++)
        for (uint32_t p = 0; p < flow->blocks[i].predecessor_count; p++) {
            const node *earlier = &nodes[flow->blocks[i].predecessors[p]];
            nodes[i].waiting += earlier->entered && !descends_from(earlier, &nodes[i]);
        }
    heap ready = {ptx_take(t, &t->pass, flow->count, sizeof *ready.keys), 0};
    uint32_t placed = 0;
    for (push(&ready, nodes, 0); ready.count > 0;) {
        uint32_t i = order[placed++] = pop(&ready);
        for (uint32_t s = 0; s < flow->blocks[i].successor_count; s++) {
            uint32_t next = flow->blocks[i].successors[s];
            if (!descends_from(&nodes[i], &nodes[next]) && --nodes[next].waiting == 0)
                push(&ready, nodes, next);
        }
    }
    return placed;
}

void ptx_lay_out(ptx_translator *t, const ptx_flow *flow) {
    node *nodes = ptx_take(t, &t->pass, flow->count, sizeof *nodes);
    uint32_t *order = take_numbers(t, flow->count);
    search(flow, nodes, order);
    measure_depths(flow, nodes, order, PTX_STEPS_PER_INSTRUCTION * t->body.code.count);
    uint32_t placed = sort_blocks(t, flow, nodes, order), length = 0;

    const cpu_instruction *old = t->body.code.items;
    size_t capacity = t->body.code.count + placed;
    cpu_instruction *code = ptx_take(t, &t->pass, capacity, sizeof *code);
    for (uint32_t i = 0; i < placed; i++) {
        const ptx_block *block = &flow->blocks[order[i]];
        uint32_t next = i + 1 < placed ? order[i + 1] : UINT32_MAX;
        nodes[order[i]].position = length;
        for (uint32_t from = block->first; from < block->end; from++) code[length++] = old[from];
        cpu_instruction last = code[length - 1];
        if (last.opcode == CPU_JUMP && block->successors[0] == next) length--;
        if (falls_through(&last) && block->successors[0] != next)
            code[length++] = (cpu_instruction){
                .opcode = CPU_JUMP, .immediate = (int32_t)block->end, .location = last.location};
    }
    for (uint32_t i = 0; i < length; i++)
        if (ptx_is_jump(&code[i]))
            code[i].immediate = (int32_t)nodes[flow->block_of[code[i].immediate]].position;
    t->body.code.items = code;
    t->body.code.count = length;
    t->body.code.capacity = capacity;
}
