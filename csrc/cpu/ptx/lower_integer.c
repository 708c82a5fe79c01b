/* Integer arithmetic. 16-bit operands are extended to words, and computed as those. */
#include "cpu/ptx/lower.h"

#define NUMBERS (PTX_UNSIGNED | PTX_SIGNED)

static cpu_operand field(ptx_translator *t, cpu_operand word, bool is_signed, uint32_t position,
                         uint32_t length) {
    return PTX_COMPUTE(t, is_signed ? CPU_EXTRACT_S32 : CPU_EXTRACT_U32, word,
                       ptx_word(t, position), ptx_word(t, length));
}

static cpu_operand carry_flag(ptx_translator *t) {
    if (!t->body.carry) t->body.carry = ptx_new_register(t, false);
    return t->body.carry;
}

static cpu_operand is_below(ptx_translator *t, cpu_type type, cpu_operand a, cpu_operand b) {
    return PTX_COMPUTE(t, ptx_is_wide(type) ? CPU_LESS_U64 : CPU_LESS_U32, a, b);
}

/* a + b or a - b, with the carry flag in if `carries_in`, and out after `.cc`. As in hardware, a
 * subtraction adds the complement, so its flag means that it did not borrow. NVIDIA's 128-bit
 * division relies on that. */
static cpu_operand add_with_carry(ptx_translator *t, cpu_type type, bool subtracts, bool carries_in,
                                  cpu_operand a, cpu_operand b) {
    bool carries_out = ptx_take_modifier(t, "cc");
    if (!carries_in && !carries_out)
        return PTX_COMPUTE(t, subtracts ? PTX_SIZED(SUBTRACT, type) : PTX_SIZED(ADD, type), a, b);
    if (subtracts) b = PTX_COMPUTE(t, PTX_SIZED(XOR, type), b, ptx_constant(t, type, UINT64_MAX));
    cpu_operand carry = carries_in ? ptx_resize(t, ptx_mask(t, carry_flag(t), 1), CPU_U32, type)
                                   : ptx_constant(t, type, subtracts);
    cpu_operand partial = PTX_COMPUTE(t, PTX_SIZED(ADD, type), a, b);
    cpu_operand total = PTX_COMPUTE(t, PTX_SIZED(ADD, type), partial, carry);
    if (carries_out)
        ptx_assign(t, carry_flag(t),
                   PTX_COMPUTE(t, CPU_OR_32, is_below(t, type, partial, a),
                               is_below(t, type, total, partial)));
    return total;
}

static cpu_operand add_saturating(ptx_translator *t, cpu_opcode opcode, cpu_operand a,
                                  cpu_operand b) {
    cpu_operand exact = PTX_COMPUTE(t, opcode, ptx_resize(t, a, CPU_S32, CPU_S64),
                                    ptx_resize(t, b, CPU_S32, CPU_S64));
    exact = PTX_COMPUTE(t, CPU_MINIMUM_S64, exact, ptx_constant(t, CPU_S64, INT32_MAX));
    exact = PTX_COMPUTE(t, CPU_MAXIMUM_S64, exact, ptx_constant(t, CPU_S64, (uint64_t)INT32_MIN));
    return PTX_COMPUTE(t, CPU_LOW_WORD, exact);
}

/* Applies a computation on words to both halves of `.u16x2` or `.s16x2` operands. */
static void lower_pair(ptx_translator *t, cpu_type type, cpu_opcode opcode, bool rectifies) {
    cpu_operand a = ptx_read(t, 1, type), b = ptx_read(t, 2, type), halves[2];
    for (uint32_t i = 0; i < 2; i++) {
        halves[i] = PTX_COMPUTE(t, opcode, field(t, a, type == CPU_S16X2, 16 * i, 16),
                                field(t, b, type == CPU_S16X2, 16 * i, 16));
        if (rectifies) halves[i] = PTX_COMPUTE(t, CPU_MAXIMUM_S32, halves[i], PTX_ZERO);
    }
    ptx_write(t, type, ptx_pack(t, halves[0], halves[1], 16));
}

static void lower_add(ptx_translator *t, int variant) {
    bool subtracts = variant % 2 == 1, carries_in = variant >= 2;
    cpu_type type = ptx_take_type(t, variant == 0 ? NUMBERS | PTX_INTEGER_PAIR : NUMBERS);
    if (ptx_kind_of(type) == PTX_INTEGER_PAIR) {
        lower_pair(t, type, CPU_ADD_32, false);
        return;
    }
    cpu_operand a = ptx_read(t, 1, type), b = ptx_read(t, 2, type);
    if (type == CPU_S32 && ptx_take_modifier(t, "sat")) {
        ptx_write(t, type, add_saturating(t, subtracts ? CPU_SUBTRACT_64 : CPU_ADD_64, a, b));
        return;
    }
    bool is_plain = variant == 0 && t->statement.modifier_count == 0;
    cpu_operand sum = add_with_carry(t, type, subtracts, carries_in, a, b);
    const ptx_term *first = ptx_term_at(t, 1), *second = ptx_term_at(t, 2);
    if (is_plain && type == CPU_U64 && second->kind == PTX_INTEGER)
        ptx_note_depot_use(t, first, second->bits);
    ptx_write(t, type, sum);
}

static cpu_operand multiply_wide(ptx_translator *t, cpu_type type, cpu_operand a, cpu_operand b) {
    if (ptx_size_of(type) < 4) return PTX_COMPUTE(t, CPU_MULTIPLY_32, a, b);
    return PTX_COMPUTE(t, ptx_is_signed(type) ? CPU_MULTIPLY_WIDE_S32 : CPU_MULTIPLY_WIDE_U32, a,
                       b);
}

static void lower_multiply(ptx_translator *t, int variant) {
    enum { MUL, MUL24, MAD, MAD24, MADC };
    enum { LOW, HIGH, WIDE };
    cpu_type type = ptx_take_type(t, NUMBERS), result_type = type;
    int part = ptx_require_among(t, "lo hi wide");
    bool has_24_bits = variant == MUL24 || variant == MAD24;
    if ((part == WIDE && ptx_is_wide(type)) || (has_24_bits && ptx_size_of(type) != 4))
        ptx_refuse(t, NULL);
    cpu_operand a = ptx_read(t, 1, type), b = ptx_read(t, 2, type), product;
    if (has_24_bits) {
        a = field(t, a, ptx_is_signed(type), 0, 24);
        b = field(t, b, ptx_is_signed(type), 0, 24);
    }
    if (part == LOW && variant == MAD && t->statement.modifier_count == 0) {
        ptx_write(t, type,
                  PTX_COMPUTE(t, PTX_SIZED(MULTIPLY_ADD, type), a, b, ptx_read(t, 3, type)));
        return;
    }
    if (part == LOW) {
        product = PTX_COMPUTE(t, PTX_SIZED(MULTIPLY, type), a, b);
    } else if (part == WIDE) {
        product = multiply_wide(t, type, a, b);
        result_type = ptx_size_of(type) == 4 ? CPU_B64 : CPU_B32;
    } else if (has_24_bits) {
        product = PTX_COMPUTE(
            t, CPU_LOW_WORD,
            PTX_COMPUTE(t, CPU_SHIFT_RIGHT_U64, multiply_wide(t, type, a, b), ptx_word(t, 16)));
    } else if (ptx_size_of(type) < 4) {
        product = ptx_shift_down(t, multiply_wide(t, type, a, b), ptx_bits_of(type));
    } else {
        product = PTX_COMPUTE(t, PTX_TYPED(MULTIPLY_HIGH, type), a, b);
    }
    if (variant >= MAD) {
        cpu_operand c = ptx_read(t, 3, result_type);
        product = result_type == CPU_S32 && ptx_take_modifier(t, "sat")
                      ? add_saturating(t, CPU_ADD_64, product, c)
                      : add_with_carry(t, result_type, false, variant == MADC, product, c);
    }
    ptx_write(t, result_type, product);
}

static void lower_divide(ptx_translator *t, int wants_remainder) {
    cpu_type type = ptx_take_type(t, NUMBERS);
    cpu_opcode opcode = wants_remainder ? PTX_TYPED(REMAINDER, type) : PTX_TYPED(DIVIDE, type);
    ptx_write(t, type, PTX_COMPUTE(t, opcode, ptx_read(t, 1, type), ptx_read(t, 2, type)));
}

static void lower_extreme(ptx_translator *t, int is_maximum) {
    cpu_type type = ptx_take_type(t, NUMBERS | PTX_INTEGER_PAIR);
    bool rectifies = (type == CPU_S32 || type == CPU_S16X2) && ptx_take_modifier(t, "relu");
    if (ptx_kind_of(type) == PTX_INTEGER_PAIR) {
        lower_pair(t, type, is_maximum ? CPU_MAXIMUM_S32 : CPU_MINIMUM_S32, rectifies);
        return;
    }
    cpu_opcode opcode = is_maximum ? PTX_TYPED(MAXIMUM, type) : PTX_TYPED(MINIMUM, type);
    cpu_operand value = PTX_COMPUTE(t, opcode, ptx_read(t, 1, type), ptx_read(t, 2, type));
    ptx_write(t, type, rectifies ? PTX_COMPUTE(t, CPU_MAXIMUM_S32, value, PTX_ZERO) : value);
}

static void lower_sign(ptx_translator *t, int negates) {
    cpu_type type = ptx_take_type(t, PTX_SIGNED);
    cpu_operand a = ptx_read(t, 1, type);
    ptx_write(t, type,
              negates ? PTX_COMPUTE(t, PTX_SIZED(SUBTRACT, type), PTX_ZERO, a)
                      : PTX_COMPUTE(t, PTX_SIZED(ABSOLUTE, type), a));
}

static cpu_operand distance(ptx_translator *t, cpu_type type, cpu_operand a, cpu_operand b) {
    return PTX_COMPUTE(t, PTX_SIZED(SUBTRACT, type), PTX_COMPUTE(t, PTX_TYPED(MAXIMUM, type), a, b),
                       PTX_COMPUTE(t, PTX_TYPED(MINIMUM, type), a, b));
}

static void lower_sum_of_distance(ptx_translator *t, int variant) {
    (void)variant;
    cpu_type type = ptx_take_type(t, NUMBERS);
    cpu_operand apart = distance(t, type, ptx_read(t, 1, type), ptx_read(t, 2, type));
    ptx_write(t, type, PTX_COMPUTE(t, PTX_SIZED(ADD, type), apart, ptx_read(t, 3, type)));
}

static bool take_signedness(ptx_translator *t) { return ptx_require_among(t, "u32 s32") == 1; }

static void lower_dot_product(ptx_translator *t, int has_four) {
    uint32_t count = has_four ? 4 : 2, bits = 32 / count;
    uint32_t first_byte = has_four ? 0 : 2 * (uint32_t)ptx_require_among(t, "lo hi");
    bool a_signed = take_signedness(t), b_signed = take_signedness(t);
    cpu_operand a = ptx_read(t, 1, CPU_B32), b = ptx_read(t, 2, CPU_B32);
    cpu_operand sum = ptx_read(t, 3, CPU_B32);
    for (uint32_t i = 0; i < count; i++)
        sum = PTX_COMPUTE(t, CPU_MULTIPLY_ADD_32, field(t, a, a_signed, bits * i, bits),
                          field(t, b, b_signed, 8 * (first_byte + i), 8), sum);
    ptx_write(t, CPU_B32, sum);
}

static cpu_operand combine_parts(ptx_translator *t, int operation, cpu_operand a, cpu_operand b) {
    enum { ADD, SUBTRACT, MINIMUM, MAXIMUM, DISTANCE, AVERAGE };
    static const cpu_opcode opcodes[] = {CPU_ADD_32, CPU_SUBTRACT_32, CPU_MINIMUM_S32,
                                         CPU_MAXIMUM_S32};
    if (operation < DISTANCE) return PTX_COMPUTE(t, opcodes[operation], a, b);
    if (operation == DISTANCE) return distance(t, CPU_S32, a, b);
    /* A half rounds away from zero. */
    cpu_operand sum = PTX_COMPUTE(t, CPU_ADD_32, a, b);
    cpu_operand not_negative = PTX_COMPUTE(t, CPU_LESS_S32, sum, PTX_ZERO, ptx_truth(t, true));
    return PTX_COMPUTE(t, CPU_SHIFT_RIGHT_S32, PTX_COMPUTE(t, CPU_SUBTRACT_32, sum, not_negative),
                       ptx_word(t, 1));
}

/* The video instructions on two halves or four bytes, which __vabsdiffu4 and its kin use. */
static void lower_video(ptx_translator *t, int variant) {
    uint32_t count = variant % 2 ? 4 : 2, bits = 32 / count;
    bool result_signed = take_signedness(t);
    bool a_signed = take_signedness(t), b_signed = take_signedness(t);
    bool saturates = ptx_take_modifier(t, "sat"), sums = ptx_take_modifier(t, "add");
    cpu_operand a = ptx_read(t, 1, CPU_B32), b = ptx_read(t, 2, CPU_B32);
    cpu_operand result = ptx_read(t, 3, CPU_B32);
    uint32_t highest = (1U << (bits - result_signed)) - 1;
    for (uint32_t i = 0; i < count; i++) {
        cpu_operand part = combine_parts(t, variant / 2, field(t, a, a_signed, bits * i, bits),
                                         field(t, b, b_signed, bits * i, bits));
        if (saturates) {
            part = PTX_COMPUTE(t, CPU_MINIMUM_S32, part, ptx_word(t, highest));
            part = PTX_COMPUTE(t, CPU_MAXIMUM_S32, part, ptx_word(t, result_signed ? ~highest : 0));
        }
        result =
            sums ? PTX_COMPUTE(t, CPU_ADD_32, result, part) : ptx_pack(t, result, part, bits * i);
    }
    ptx_write(t, CPU_B32, result);
}

const ptx_mnemonics ptx_integer_mnemonics[] = {
    {"add sub addc subc", .lower = lower_add},
    {"mul mul24 mad mad24 madc", .lower = lower_multiply},
    {"div rem", .lower = lower_divide},
    {"min max", .lower = lower_extreme},
    {"abs neg", .lower = lower_sign},
    {"sad", .lower = lower_sum_of_distance},
    {"dp2a dp4a", .lower = lower_dot_product},
    {"vadd2 vadd4 vsub2 vsub4 vmin2 vmin4 vmax2 vmax4 vabsdiff2 vabsdiff4 vavrg2 vavrg4",
     .lower = lower_video},
    {0},
};
