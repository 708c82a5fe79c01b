/* PTX has thousands of registers, few of them alive at once. Sharing rows among them keeps a warp
 * within the processor's cache. */
#include "cpu/ptx/flow.h"

#define OPERAND_COUNT (2 * CPU_MAX_ELEMENTS + 1)

/* Sources first, since they are read before the results are written. */
static cpu_operand *operand_at(cpu_instruction *instruction, size_t index) {
    return index <= CPU_MAX_ELEMENTS ? &instruction->sources[index]
                                     : &instruction->results[index - CPU_MAX_ELEMENTS - 1];
}

/* A register's first mention in a block. Lists of these, and of lifetimes, end at index 0. */
typedef struct {
    uint32_t block, next;
    bool is_read;
} mention;

/* From before instruction `first` until after instruction `end` - 1. */
typedef struct {
    uint32_t first, end;
    uint32_t mentions;
    uint32_t next_starting, next_ending;
    uint32_t row;
} lifetime;

static void cover(lifetime *life, uint32_t instruction) {
    if (life->end == 0 || instruction < life->first) life->first = instruction;
    if (instruction >= life->end) life->end = instruction + 1;
}

static mention *find_mentions(ptx_translator *t, const ptx_flow *flow, lifetime *lives) {
    size_t most = 1;
    for (size_t i = 0; i < t->body.code.count; i++)
        for (size_t o = 0; o < OPERAND_COUNT; o++)
            most += cpu_is_register(*operand_at(&t->body.code.items[i], o));
    mention *mentions = ptx_take(t, &t->pass, most, sizeof *mentions);
    uint32_t count = 1;
    for (uint32_t i = 0; i < t->body.code.count; i++)
        for (size_t o = 0; o < OPERAND_COUNT; o++) {
            cpu_operand operand = *operand_at(&t->body.code.items[i], o);
            if (!cpu_is_register(operand)) continue;
            lifetime *life = &lives[operand / 2 + 1];
            cover(life, i);
            if (life->mentions && mentions[life->mentions].block == flow->block_of[i]) continue;
            mentions[count] = (mention){flow->block_of[i], life->mentions, o <= CPU_MAX_ELEMENTS};
            life->mentions = count++;
        }
    return mentions;
}

/* Extends each lifetime backwards from its reads, along every path, as far as a write. */
static void find_lifetimes(ptx_translator *t, const ptx_flow *flow, lifetime *lives) {
    const mention *mentions = find_mentions(t, flow, lives);
    uint32_t *settled = ptx_take(t, &t->pass, flow->count, sizeof *settled); /* for this register */
    uint32_t *stack = ptx_take(t, &t->pass, flow->count, sizeof *stack);
    int64_t steps = (int64_t)(PTX_STEPS_PER_INSTRUCTION * t->body.code.count);
    for (uint32_t r = 1; r <= t->body.registers.count; r++) {
        size_t height = 0;
        for (uint32_t m = lives[r].mentions; m; m = mentions[m].next) {
            settled[mentions[m].block] = r;
            if (mentions[m].is_read) stack[height++] = mentions[m].block;
        }
        while (height > 0 && steps > 0) {
            const ptx_block *block = &flow->blocks[stack[--height]];
            cover(&lives[r], block->first);
            for (uint32_t p = 0; p < block->predecessor_count; p++, steps--) {
                uint32_t earlier = block->predecessors[p];
                cover(&lives[r], flow->blocks[earlier].end - 1);
                if (settled[earlier] != r) stack[height++] = earlier;
                settled[earlier] = r;
            }
        }
        if (height > 0) {
            cover(&lives[r], 0);
            cover(&lives[r], (uint32_t)t->body.code.count - 1);
        }
    }
}

size_t ptx_assign_registers(ptx_translator *t, const ptx_flow *flow) {
    size_t length = t->body.code.count, count = t->body.registers.count;
    const ptx_register *registers = t->body.registers.items;
    lifetime *lives = ptx_take(t, &t->pass, count + 1, sizeof *lives); /* by number plus one */
    find_lifetimes(t, flow, lives);

    uint32_t *starting = ptx_take(t, &t->pass, length, sizeof *starting);
    uint32_t *ending = ptx_take(t, &t->pass, length, sizeof *ending);
    for (uint32_t r = 1; r <= count; r++) {
        if (lives[r].end == 0) continue;
        lives[r].next_starting = starting[lives[r].first];
        lives[r].next_ending = ending[lives[r].end - 1];
        starting[lives[r].first] = ending[lives[r].end - 1] = r;
    }

    /* A row keeps its width, so that lanes on different paths never overlap in it. */
    uint32_t *free_rows[2] = {ptx_take(t, &t->pass, count, sizeof(uint32_t)),
                              ptx_take(t, &t->pass, count, sizeof(uint32_t))};
    size_t free_count[2] = {0, 0}, bytes = 0;
    for (size_t i = 0; i < length; i++) {
        for (uint32_t r = starting[i]; r; r = lives[r].next_starting) {
            bool wide = registers[r - 1].wide;
            if (free_count[wide] > 0) {
                lives[r].row = free_rows[wide][--free_count[wide]];
            } else {
                lives[r].row = (uint32_t)bytes;
                bytes += wide ? CPU_WIDE_ROW_BYTES : CPU_NARROW_ROW_BYTES;
                if (bytes / GK_WARP_SIZE > CPU_MAX_LOCAL_BYTES)
                    ptx_malformed(t, "a function has more than %d bytes of live registers",
                                  CPU_MAX_LOCAL_BYTES);
            }
        }
        for (size_t o = 0; o < OPERAND_COUNT; o++) {
            cpu_operand *operand = operand_at(&t->body.code.items[i], o);
            if (cpu_is_register(*operand)) *operand = lives[*operand / 2 + 1].row + 1;
        }
        for (uint32_t r = ending[i]; r; r = lives[r].next_ending) {
            bool wide = registers[r - 1].wide;
            free_rows[wide][free_count[wide]++] = lives[r].row;
        }
    }
    return bytes;
}
