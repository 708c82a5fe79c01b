/* Moves, logic, shifts and bit fields. */
#include "cpu/ptx/lower.h"

static cpu_type take_long_type(ptx_translator *t) {
    cpu_type type = ptx_take_type(t, PTX_ANY_INTEGER);
    if (ptx_size_of(type) < 4) ptx_refuse(t, NULL);
    return type;
}

static cpu_operand all_ones(ptx_translator *t, cpu_type type) {
    return ptx_constant(t, type, UINT64_MAX);
}

/* The type of each of the `count` parts that make up a value of this type. */
static cpu_type part_type(ptx_translator *t, cpu_type whole, size_t count) {
    if ((count != 2 && count != 4) || ptx_size_of(whole) < count || whole == CPU_PRED)
        ptx_malformed(t, "'%.*s' cannot have %zu parts", PTX_SHOW(t->statement.spelling), count);
    size_t bytes = ptx_size_of(whole) / count;
    return bytes == 1 ? CPU_B8 : bytes == 2 ? CPU_B16 : CPU_B32;
}

static void lower_pack(ptx_translator *t, cpu_type type, const ptx_operand *vector) {
    cpu_type part = part_type(t, type, vector->count);
    cpu_operand values[CPU_MAX_ELEMENTS] = {0};
    for (size_t i = 0; i < vector->count; i++)
        values[i] = ptx_read_term(t, &vector->terms[i], part);
    cpu_operand whole = ptx_pack(t, values[0], values[1], ptx_bits_of(part));
    if (vector->count == 4)
        whole = ptx_pack(t, whole, ptx_pack(t, values[2], values[3], ptx_bits_of(part)),
                         2 * ptx_bits_of(part));
    ptx_write(t, type, whole);
}

static void lower_unpack(ptx_translator *t, cpu_type type, const ptx_operand *vector) {
    cpu_type part = part_type(t, type, vector->count);
    cpu_operand whole = ptx_read_term(t, ptx_term_at(t, 1), type);
    for (uint32_t i = (uint32_t)vector->count; i-- > 0;) { /* the lowest part may use up `whole` */
        uint32_t position = i * ptx_bits_of(part);
        cpu_operand word = whole;
        if (ptx_is_wide(type))
            word = PTX_COMPUTE(t, position < 32 ? CPU_LOW_WORD : CPU_HIGH_WORD, whole);
        ptx_write_term(t, &vector->terms[i], part, ptx_shift_down(t, word, position % 32));
    }
}

static void lower_move(ptx_translator *t, int variant) {
    (void)variant;
    cpu_type type = ptx_take_type(t, PTX_ANY_DATA | PTX_PREDICATE);
    if (ptx_take_modifier(t, "v2 v4")) ptx_refuse(t, "vector registers");
    const ptx_operand *target = ptx_operand_at(t, 0), *source = ptx_operand_at(t, 1);
    if (source->shape == PTX_VECTOR && source->count != 1) {
        lower_pack(t, type, source);
    } else if (target->shape == PTX_VECTOR && target->count != 1) {
        lower_unpack(t, type, target);
    } else {
        ptx_write(t, type, ptx_read_term(t, ptx_term_at(t, 1), type));
    }
}

static void lower_logic(ptx_translator *t, int variant) {
    enum { AND, OR, XOR, NOT };
    cpu_type type = ptx_take_type(t, PTX_ANY_INTEGER | PTX_PREDICATE);
    cpu_opcode opcode = variant == AND  ? PTX_SIZED(AND, type)
                        : variant == OR ? PTX_SIZED(OR, type)
                                        : PTX_SIZED(XOR, type);
    cpu_operand a = ptx_read_term(t, ptx_term_at(t, 1), type);
    cpu_operand b = variant == NOT ? all_ones(t, type) : ptx_read_term(t, ptx_term_at(t, 2), type);
    ptx_write(t, type, PTX_COMPUTE(t, opcode, a, b));
}

static void lower_logical_not(ptx_translator *t, int variant) {
    (void)variant;
    cpu_type type = ptx_take_type(t, PTX_ANY_INTEGER);
    cpu_operand is_zero = PTX_COMPUTE(t, PTX_SIZED(EQUAL, type), ptx_read(t, 1, type));
    ptx_write(t, type, ptx_resize(t, ptx_mask(t, is_zero, 1), CPU_U32, type));
}

/* The function of `count` inputs whose truth table is given, the first input most significant. */
static cpu_operand look_up(ptx_translator *t, uint64_t table, const cpu_operand *inputs,
                           int count) {
    if (count == 0) return ptx_truth(t, table & 1);
    cpu_operand if_set = look_up(t, table >> (1 << (count - 1)), inputs + 1, count - 1);
    cpu_operand if_clear = look_up(t, table, inputs + 1, count - 1);
    return if_set == if_clear ? if_set : PTX_COMPUTE(t, CPU_MERGE_32, if_set, if_clear, inputs[0]);
}

static void lower_truth_table(ptx_translator *t, int variant) {
    (void)variant;
    ptx_require_among(t, "b32");
    if (t->statement.modifier_count > 0) ptx_refuse(t, NULL);
    cpu_operand inputs[3];
    for (size_t i = 0; i < 3; i++) inputs[i] = ptx_read(t, i + 1, CPU_B32);
    ptx_write(t, CPU_B32, look_up(t, ptx_literal_at(t, 4), inputs, 3));
}

static void lower_shift(ptx_translator *t, int rightwards) {
    cpu_type type = ptx_take_type(t, PTX_ANY_INTEGER);
    cpu_opcode opcode = rightwards ? PTX_TYPED(SHIFT_RIGHT, type) : PTX_SIZED(SHIFT_LEFT, type);
    ptx_write(t, type, PTX_COMPUTE(t, opcode, ptx_read(t, 1, type), ptx_read(t, 2, CPU_U32)));
}

/* A count of bits, of which `.wrap` keeps the low five and `.clamp` at most 32. */
static cpu_operand read_count(ptx_translator *t, size_t index, bool wraps) {
    cpu_operand count = ptx_read(t, index, CPU_U32);
    return wraps ? ptx_mask(t, count, 31) : PTX_COMPUTE(t, CPU_MINIMUM_U32, count, ptx_word(t, 32));
}

static bool take_wrapping(ptx_translator *t) { return ptx_require_among(t, "clamp wrap") == 1; }

static void lower_funnel_shift(ptx_translator *t, int variant) {
    (void)variant;
    cpu_opcode opcode = ptx_require_among(t, "l r") ? CPU_FUNNEL_RIGHT : CPU_FUNNEL_LEFT;
    ptx_require_among(t, "b32");
    cpu_operand count = read_count(t, 3, take_wrapping(t));
    ptx_write(t, CPU_B32,
              PTX_COMPUTE(t, opcode, ptx_read(t, 1, CPU_B32), ptx_read(t, 2, CPU_B32), count));
}

static void lower_count(ptx_translator *t, int variant) {
    cpu_type type = take_long_type(t);
    const cpu_opcode opcodes[] = {PTX_SIZED(COUNT_ONES, type), PTX_SIZED(LEADING_ZEROS, type),
                                  PTX_SIZED(REVERSE, type)};
    ptx_write(t, variant == 2 ? type : CPU_U32,
              PTX_COMPUTE(t, opcodes[variant], ptx_read(t, 1, type)));
}

static void lower_find_top_bit(ptx_translator *t, int variant) {
    (void)variant;
    cpu_type type = take_long_type(t);
    cpu_operand a = ptx_read(t, 1, type), top = ptx_word(t, ptx_bits_of(type) - 1);
    if (ptx_is_signed(type))
        a = PTX_COMPUTE(t, PTX_SIZED(XOR, type), a,
                        PTX_COMPUTE(t, PTX_TYPED(SHIFT_RIGHT, type), a, top));
    cpu_operand zeros = PTX_COMPUTE(t, PTX_SIZED(LEADING_ZEROS, type), a);
    ptx_write(t, CPU_U32,
              ptx_take_modifier(t, "shiftamt")
                  ? PTX_COMPUTE(t, CPU_OR_32, zeros, PTX_COMPUTE(t, PTX_SIZED(EQUAL, type), a))
                  : PTX_COMPUTE(t, CPU_SUBTRACT_32, top, zeros));
}

static void lower_extract(ptx_translator *t, int variant) {
    (void)variant;
    cpu_type type = take_long_type(t);
    ptx_write(t, type,
              PTX_COMPUTE(t, PTX_TYPED(EXTRACT, type), ptx_read(t, 1, type),
                          ptx_read(t, 2, CPU_U32), ptx_read(t, 3, CPU_U32)));
}

static cpu_operand field_mask(ptx_translator *t, cpu_type type, cpu_operand position,
                              cpu_operand length) {
    cpu_opcode extract = ptx_is_wide(type) ? CPU_EXTRACT_U64 : CPU_EXTRACT_U32;
    cpu_operand ones = PTX_COMPUTE(t, extract, all_ones(t, type), PTX_ZERO, length);
    return PTX_COMPUTE(t, PTX_SIZED(SHIFT_LEFT, type), ones, position);
}

static void lower_insert(ptx_translator *t, int variant) {
    (void)variant;
    cpu_type type = take_long_type(t);
    cpu_operand position = ptx_mask(t, ptx_read(t, 3, CPU_U32), 255);
    cpu_operand mask = field_mask(t, type, position, ptx_read(t, 4, CPU_U32));
    cpu_operand placed =
        PTX_COMPUTE(t, PTX_SIZED(SHIFT_LEFT, type), ptx_read(t, 1, type), position);
    ptx_write(t, type, PTX_COMPUTE(t, PTX_SIZED(MERGE, type), placed, ptx_read(t, 2, type), mask));
}

static void lower_make_mask(ptx_translator *t, int variant) {
    (void)variant;
    ptx_require_among(t, "b32");
    bool wraps = take_wrapping(t);
    ptx_write(t, CPU_B32, field_mask(t, CPU_B32, read_count(t, 1, wraps), read_count(t, 2, wraps)));
}

static void lower_extend(ptx_translator *t, int variant) {
    (void)variant;
    cpu_type type = ptx_require_among(t, "u32 s32") ? CPU_S32 : CPU_U32;
    cpu_operand length = read_count(t, 2, take_wrapping(t));
    ptx_write(t, type,
              PTX_COMPUTE(t, PTX_TYPED(EXTRACT, type), ptx_read(t, 1, type), PTX_ZERO, length));
}

static void lower_permute(ptx_translator *t, int variant) {
    (void)variant;
    /* Each mode's four sets of selectors, of which the low two bits of c pick one. */
    static const uint64_t modes[] = {0x6543543243213210, 0x0123701267015670, 0x3333222211110000,
                                     0x3333322232113210, 0x3210221011100000, 0x3232101032321010};
    ptx_require_among(t, "b32");
    int mode = ptx_take_among(t, "f4e b4e rc8 ecl ecr rc16");
    cpu_operand selectors = ptx_read(t, 3, CPU_B32);
    if (mode >= 0) {
        cpu_operand shift =
            PTX_COMPUTE(t, CPU_MULTIPLY_32, ptx_mask(t, selectors, 3), ptx_word(t, 16));
        selectors = PTX_COMPUTE(
            t, CPU_LOW_WORD,
            PTX_COMPUTE(t, CPU_SHIFT_RIGHT_U64, ptx_constant(t, CPU_B64, modes[mode]), shift));
    }
    ptx_write(
        t, CPU_B32,
        PTX_COMPUTE(t, CPU_PERMUTE, ptx_read(t, 1, CPU_B32), ptx_read(t, 2, CPU_B32), selectors));
}

static void lower_find_nth(ptx_translator *t, int variant) {
    (void)variant;
    ptx_require_among(t, "b32");
    ptx_write(t, CPU_B32,
              PTX_COMPUTE(t, CPU_FIND_NTH_ONE, ptx_read(t, 1, CPU_B32), ptx_read(t, 2, CPU_B32),
                          ptx_read(t, 3, CPU_B32)));
}

const ptx_mnemonics ptx_bit_mnemonics[] = {
    {"mov", .lower = lower_move},
    {"and or xor not", .lower = lower_logic},
    {"cnot", .lower = lower_logical_not},
    {"lop3", .lower = lower_truth_table},
    {"shl shr", .lower = lower_shift},
    {"shf", .lower = lower_funnel_shift},
    {"popc clz brev", .lower = lower_count},
    {"bfind", .lower = lower_find_top_bit},
    {"bfe", .lower = lower_extract},
    {"bfi", .lower = lower_insert},
    {"bmsk", .lower = lower_make_mask},
    {"szext", .lower = lower_extend},
    {"prmt", .lower = lower_permute},
    {"fns", .lower = lower_find_nth},
    {0},
};
