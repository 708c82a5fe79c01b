/* What becomes of each loaded value. The compiler loads padding along with a struct, and whole
 * vectors for some of their elements; neither is a bug in the program. */
#include "cpu/ptx/flow.h"

/* Each pass carries the answer back across one more loop edge. */
#define PASSES 4

enum { USED = 1, CONSUMED = 2 };

/* Whether source `index` reaches the result, or memory, with its bits at most rearranged. */
static bool only_copies(const cpu_instruction *instruction, size_t index) {
    switch (instruction->opcode) {
    case CPU_MOVE_32:
    case CPU_MOVE_64:
    case CPU_AND_32:
    case CPU_AND_64:
    case CPU_OR_32:
    case CPU_OR_64:
    case CPU_WIDEN_U32:
    case CPU_LOW_WORD:
    case CPU_HIGH_WORD:
    case CPU_JOIN_WORDS: return true;
    case CPU_MERGE_32:
    case CPU_MERGE_64:
    case CPU_SELECT_32:
    case CPU_SELECT_64:
    case CPU_PERMUTE: return index < 2;
    case CPU_SHIFT_LEFT_32:
    case CPU_SHIFT_LEFT_64:
    case CPU_SHIFT_RIGHT_U32:
    case CPU_SHIFT_RIGHT_U64:
    case CPU_EXTRACT_U32:
    case CPU_EXTRACT_U64:
    case CPU_SIGN_EXTEND: return index == 0;
    case CPU_STORE: return index > 0;
    case CPU_COLLECTIVE: return instruction->variant == CPU_SHUFFLE && index == 1;
    default: return false;
    }
}

void ptx_mark_load_usage(ptx_translator *t) {
    uint8_t *usage = ptx_take(t, &t->pass, t->body.registers.count, sizeof *usage);
    for (int pass = 0; pass < PASSES; pass++)
        for (size_t i = t->body.code.count; i-- > 0;) {
            cpu_instruction *instruction = &t->body.code.items[i];
            cpu_operand result = instruction->results[0];
            uint8_t of_copy = cpu_is_register(result) ? usage[result / 2] : USED;
            for (size_t s = 0; s <= CPU_MAX_ELEMENTS; s++)
                if (cpu_is_register(instruction->sources[s]))
                    usage[instruction->sources[s] / 2] |=
                        only_copies(instruction, s) ? of_copy : USED | CONSUMED;
            if (instruction->opcode != CPU_LOAD) continue;
            for (size_t element = 0; element < instruction->count; element++) {
                uint8_t of_element = usage[instruction->results[element] / 2];
                if (of_element & USED) instruction->used |= 1U << element;
                if (of_element & CONSUMED) instruction->consumed |= 1U << element;
            }
        }
}
