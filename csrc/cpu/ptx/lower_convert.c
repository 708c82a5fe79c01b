/* `cvt`, and the way into and out of the types that floating-point arithmetic is done in. */
#include <math.h>

#include "cpu/ptx/lower.h"
#include "cpu/scalar.h"

static cpu_small_format format_of(cpu_type type) {
    switch (type) {
    case CPU_BF16:
    case CPU_BF16X2: return CPU_BFLOAT;
    case CPU_TF32: return CPU_TENSOR_FLOAT;
    case CPU_E4M3X2: return CPU_E4M3;
    case CPU_E5M2X2: return CPU_E5M2;
    default: return CPU_HALF;
    }
}

ptx_float_form ptx_take_float_form(ptx_translator *t, cpu_type type) {
    int rounding = ptx_take_among(t, "rn rz rm rp");
    return (ptx_float_form){
        .type = type,
        .rounding = rounding < 0 ? CPU_ROUND_NEAREST : (cpu_rounding)rounding,
        .flushes = ptx_take_modifier(t, "ftz"),
        .saturates = ptx_take_modifier(t, "sat"),
        .stays_finite = ptx_take_modifier(t, "satfinite"),
        .rectifies = ptx_take_modifier(t, "relu"),
    };
}

cpu_type ptx_working_type(cpu_type type) { return type == CPU_F32 ? CPU_F32 : CPU_F64; }

cpu_operand ptx_float_constant(ptx_translator *t, cpu_type type, double value) {
    return ptx_constant(t, type, ptx_number_as(t, PTX_DOUBLE, bits_of_f64(value), type));
}

static cpu_operand flush_if_asked(ptx_translator *t, const ptx_float_form *form,
                                  cpu_operand value) {
    if (!form->flushes) return value;
    if (ptx_kind_of(form->type) == PTX_FLOAT)
        return PTX_COMPUTE(t, PTX_FLOATING(FLUSH, form->type), value);
    if (format_of(form->type) == CPU_HALF) return PTX_COMPUTE(t, CPU_FLUSH_F16, value);
    cpu_operand as_single = ptx_pack(t, PTX_ZERO, value, 16); /* a bfloat16 is its upper half */
    return ptx_shift_down(t, PTX_COMPUTE(t, CPU_FLUSH_F32, as_single), 16);
}

cpu_operand ptx_to_working(ptx_translator *t, const ptx_float_form *form, cpu_operand value,
                           uint32_t part) {
    value = flush_if_asked(t, form, ptx_shift_down(t, value, part * ptx_bits_of(form->type) / 2));
    if (ptx_kind_of(form->type) == PTX_FLOAT) return value;
    return PTX_COMPUTE(t, CPU_SMALL_TO_F64, value, ptx_word(t, format_of(form->type)));
}

cpu_operand ptx_from_working(ptx_translator *t, const ptx_float_form *form, cpu_operand value) {
    if (form->saturates) value = PTX_COMPUTE(t, PTX_FLOATING(SATURATE, form->type), value);
    if (form->rectifies)
        value = PTX_COMPUTE(t, PTX_FLOATING(MAXIMUM_NAN, form->type), value, PTX_ZERO);
    if (ptx_kind_of(form->type) == PTX_FLOAT) return flush_if_asked(t, form, value);
    uint32_t rounding = form->rounding | (form->stays_finite ? CPU_STAY_FINITE : 0) |
                        (form->flushes ? CPU_FLUSH_TINY : 0);
    value = PTX_COMPUTE(t, CPU_F64_TO_SMALL, value, ptx_word(t, format_of(form->type)),
                        ptx_word(t, rounding));
    return form->type == CPU_TF32 ? ptx_pack(t, PTX_ZERO, value, 13) : value;
}

static int64_t lowest_of(uint32_t bits, bool is_signed) {
    return is_signed ? (int64_t)(UINT64_MAX << (bits - 1)) : 0;
}

static uint64_t highest_of(uint32_t bits, bool is_signed) {
    return UINT64_MAX >> (64 - bits + is_signed);
}

/* Brings a value, extended to its row, within the range of an integer of `bits`. */
static cpu_operand clamp(ptx_translator *t, cpu_operand value, cpu_type from, uint32_t bits,
                         bool is_signed) {
    if (highest_of(bits, is_signed) < highest_of(ptx_bits_of(from), ptx_is_signed(from)))
        value = PTX_COMPUTE(t, PTX_TYPED(MINIMUM, from), value,
                            ptx_constant(t, from, highest_of(bits, is_signed)));
    if (lowest_of(bits, is_signed) > lowest_of(ptx_bits_of(from), ptx_is_signed(from)))
        value = PTX_COMPUTE(t, PTX_TYPED(MAXIMUM, from), value,
                            ptx_constant(t, from, (uint64_t)lowest_of(bits, is_signed)));
    return value;
}

static cpu_operand integer_to_integer(ptx_translator *t, cpu_type to, cpu_type from) {
    if (!ptx_take_modifier(t, "sat"))
        return ptx_resize(t, ptx_read_term(t, ptx_term_at(t, 1), from), from, to);
    return ptx_resize(t, clamp(t, ptx_read(t, 1, from), from, ptx_bits_of(to), ptx_is_signed(to)),
                      from, to);
}

/* A 64-bit integer as a float64 that rounds to a small format as the integer itself would. */
static cpu_operand long_to_odd(ptx_translator *t, cpu_operand value, cpu_type from) {
    cpu_operand high = PTX_COMPUTE(t, ptx_is_signed(from) ? CPU_TO_F64_S32 : CPU_TO_F64_U32,
                                   PTX_COMPUTE(t, CPU_HIGH_WORD, value));
    cpu_operand low = PTX_COMPUTE(t, CPU_TO_F64_U32, PTX_COMPUTE(t, CPU_LOW_WORD, value));
    return PTX_COMPUTE(t, CPU_MULTIPLY_ADD_ODD, high, ptx_float_constant(t, CPU_F64, 0x1p32), low);
}

static cpu_operand integer_to_float(ptx_translator *t, cpu_type to, cpu_type from) {
    ptx_float_form form = ptx_take_float_form(t, to);
    cpu_operand value = ptx_read(t, 1, from);
    form.flushes = false; /* no integer is that small */
    if (ptx_kind_of(to) != PTX_FLOAT && ptx_is_wide(from))
        return ptx_from_working(t, &form, long_to_odd(t, value, from));
    value =
        PTX_COMPUTE(t, to == CPU_F32 ? PTX_TYPED(TO_F32, from) : PTX_TYPED(TO_F64, from), value);
    return ptx_from_working(t, &form, ptx_rounded(t, form.rounding, value));
}

static cpu_operand round_to_whole(ptx_translator *t, cpu_operand value, cpu_type type, int mode) {
    const cpu_opcode opcodes[] = {PTX_FLOATING(NEAREST, type), PTX_FLOATING(TOWARD_ZERO, type),
                                  PTX_FLOATING(FLOOR, type), PTX_FLOATING(CEILING, type)};
    return PTX_COMPUTE(t, opcodes[mode], value);
}

#define WHOLE_ROUNDINGS "rni rzi rmi rpi"

static cpu_operand float_to_integer(ptx_translator *t, cpu_type to, cpu_type from) {
    int mode = ptx_require_among(t, WHOLE_ROUNDINGS);
    ptx_take_modifier(t, "sat"); /* it always does */
    ptx_float_form form = {.type = from, .flushes = ptx_take_modifier(t, "ftz") && from == CPU_F32};
    cpu_operand value = ptx_to_working(t, &form, ptx_read(t, 1, from), 0);
    if (mode != CPU_ROUND_TO_ZERO) value = round_to_whole(t, value, from, mode);

    uint32_t bits = ptx_bits_of(to);
    uint64_t top_bit =
        ptx_is_signed(to) ? (uint64_t)lowest_of(bits, true) : (uint64_t)1 << (bits - 1);
    cpu_operand for_nan = ptx_constant(t, to, from == CPU_F64 || bits == 64 ? top_bit : 0);
    value = PTX_COMPUTE(t, from == CPU_F32 ? PTX_TYPED(FROM_F32, to) : PTX_TYPED(FROM_F64, to),
                        value, for_nan);
    if (bits >= 32) return value;
    return clamp(t, value, ptx_is_signed(to) ? CPU_S32 : CPU_U32, bits, ptx_is_signed(to));
}

static cpu_operand float_to_float(ptx_translator *t, cpu_type to, cpu_type from) {
    int whole_mode = ptx_take_among(t, WHOLE_ROUNDINGS);
    ptx_float_form form = ptx_take_float_form(t, to);
    /* Here `.ftz` is only about float32, and a GPU ignores it on the way to float16. */
    ptx_float_form source = {.type = from,
                             .flushes = form.flushes && from == CPU_F32 && to != CPU_F16};
    form.flushes &= to == CPU_F32;
    bool to_pair = ptx_kind_of(to) == PTX_FLOAT_PAIR,
         from_pair = ptx_kind_of(from) == PTX_FLOAT_PAIR;
    cpu_operand parts[2];
    for (uint32_t part = 0; part <= to_pair; part++) {
        /* Of two sources, the first makes the upper part. */
        cpu_operand value = ptx_read(t, to_pair && !from_pair ? 2 - part : 1, from);
        value = ptx_to_working(t, &source, value, from_pair ? part : 0);
        if (whole_mode >= 0) value = round_to_whole(t, value, from, whole_mode);
        if (from == CPU_F32 && to != CPU_F32) value = PTX_COMPUTE(t, CPU_F32_TO_F64, value);
        if (from != CPU_F32 && to == CPU_F32)
            value = ptx_rounded(
                t, form.rounding,
                PTX_COMPUTE(t, form.flushes ? CPU_F64_TO_F32_FTZ : CPU_F64_TO_F32, value));
        parts[part] = ptx_from_working(t, &form, value);
    }
    return to_pair ? ptx_pack(t, parts[0], parts[1], ptx_bits_of(to) / 2) : parts[0];
}

static cpu_operand is_finite(ptx_translator *t, cpu_operand single) {
    return PTX_COMPUTE(t, CPU_LESS_U32, ptx_mask(t, single, INT32_MAX),
                       ptx_float_constant(t, CPU_F32, INFINITY));
}

/* A GPU does `cvt.rna.tf32.f32` in integers, so a NaN with a small payload becomes infinite. */
static cpu_operand round_ties_away(ptx_translator *t) {
    const uint32_t unit = 0x2000;
    cpu_operand value = ptx_read(t, 1, CPU_F32);
    value = PTX_COMPUTE(t, CPU_ADD_32, value, ptx_mask(t, is_finite(t, value), unit / 2));
    value = ptx_mask(t, value, ~(unit - 1));
    if (!ptx_take_modifier(t, "satfinite")) return value;
    return PTX_COMPUTE(t, CPU_SUBTRACT_32, value,
                       ptx_mask(t, ptx_not(t, is_finite(t, value)), unit));
}

/* Two integers clamped and packed, below what there is room for of a third operand. */
static void lower_convert_and_pack(ptx_translator *t) {
    int target = ptx_require_among(t, "u2 s2 u4 s4 u8 s8 u16 s16");
    uint32_t bits = 2U << target / 2;
    ptx_require_among(t, "sat");
    ptx_require_among(t, "s32");
    cpu_operand result = ptx_take_modifier(t, "b32") ? ptx_read(t, 3, CPU_B32) : PTX_ZERO;
    for (size_t i = 1; i <= 2; i++)
        result =
            ptx_pack(t, clamp(t, ptx_read(t, i, CPU_S32), CPU_S32, bits, target % 2), result, bits);
    ptx_write(t, CPU_B32, result);
}

static void lower_convert(ptx_translator *t, int variant) {
    (void)variant;
    if (ptx_take_modifier(t, "pack")) {
        lower_convert_and_pack(t);
        return;
    }
    cpu_type to = ptx_take_type(t, PTX_ANY_DATA), from = ptx_take_type(t, PTX_ANY_DATA);
    if (from == CPU_TF32 || ptx_take_modifier(t, "rs")) ptx_refuse(t, NULL);
    if (to == CPU_TF32 && from == CPU_F32 && ptx_take_modifier(t, "rna")) {
        ptx_write(t, to, round_ties_away(t));
        return;
    }
    t->statement.allows_wider_registers = true;
    bool to_float = ptx_kind_of(to) & PTX_ANY_FLOAT, from_float = ptx_kind_of(from) & PTX_ANY_FLOAT;
    ptx_write(t, to,
              from_float ? (to_float ? float_to_float : float_to_integer)(t, to, from)
                         : (to_float ? integer_to_float : integer_to_integer)(t, to, from));
}

const ptx_mnemonics ptx_convert_mnemonics[] = {
    {"cvt", .lower = lower_convert},
    {0},
};
