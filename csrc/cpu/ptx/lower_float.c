/* Floating-point arithmetic. `.approx` instructions use the host's math library. */
#include "cpu/ptx/lower.h"

static ptx_float_form take_form(ptx_translator *t) {
    cpu_type type = ptx_take_type(t, PTX_ANY_FLOAT);
    if (type == CPU_TF32 || type == CPU_E4M3X2 || type == CPU_E5M2X2) ptx_refuse(t, NULL);
    return ptx_take_float_form(t, type);
}

static uint64_t sign_bits(cpu_type type) {
    if (ptx_kind_of(type) == PTX_FLOAT_PAIR) return 0x80008000;
    return (uint64_t)1 << (ptx_bits_of(type) - 1);
}

/* The same computation with `.ftz` built in, if there is one. */
static cpu_opcode flushing(cpu_opcode opcode) {
    switch (opcode) {
    case CPU_ADD_F32: return CPU_ADD_FTZ;
    case CPU_SUBTRACT_F32: return CPU_SUBTRACT_FTZ;
    case CPU_MULTIPLY_F32: return CPU_MULTIPLY_FTZ;
    case CPU_MULTIPLY_ADD_F32: return CPU_MULTIPLY_ADD_FTZ;
    case CPU_DIVIDE_F32: return CPU_DIVIDE_FTZ;
    default: return opcode;
    }
}

/* Applies a computation of the working type to `count` values, one part at a time. */
static cpu_operand apply(ptx_translator *t, const ptx_float_form *form, cpu_opcode opcode,
                         const cpu_operand *values, size_t count) {
    ptx_float_form plain = *form;
    if (form->flushes && flushing(opcode) != opcode) {
        opcode = flushing(opcode);
        plain.flushes = false;
        form = &plain;
    }
    bool is_pair = ptx_kind_of(form->type) == PTX_FLOAT_PAIR;
    cpu_operand results[2];
    for (uint32_t part = 0; part <= is_pair; part++) {
        cpu_operand sources[3] = {0};
        for (size_t i = 0; i < count; i++) sources[i] = ptx_to_working(t, form, values[i], part);
        cpu_operand result = ptx_rounded(t, form->rounding, ptx_compute(t, opcode, sources));
        results[part] = ptx_from_working(t, form, result);
    }
    return is_pair ? ptx_pack(t, results[0], results[1], 16) : results[0];
}

static void lower_with(ptx_translator *t, const ptx_float_form *form, cpu_opcode opcode,
                       size_t count) {
    cpu_operand values[3];
    for (size_t i = 0; i < count; i++) values[i] = ptx_read(t, i + 1, form->type);
    ptx_write(t, form->type, apply(t, form, opcode, values, count));
}

static void lower_arithmetic(ptx_translator *t, int variant) {
    ptx_float_form form = take_form(t);
    cpu_type type = form.type;
    if (t->statement.modifier_count > 0) ptx_refuse(t, NULL); /* mixed types, for one */
    cpu_opcode fused =
        ptx_kind_of(type) == PTX_FLOAT ? PTX_FLOATING(MULTIPLY_ADD, type) : CPU_MULTIPLY_ADD_ODD;
    const cpu_opcode opcodes[] = {PTX_FLOATING(ADD, type), PTX_FLOATING(SUBTRACT, type),
                                  PTX_FLOATING(MULTIPLY, type), fused, fused};
    lower_with(t, &form, opcodes[variant], variant < 3 ? 2 : 3);
}

static void lower_divide(ptx_translator *t, int variant) {
    (void)variant;
    ptx_float_form form = take_form(t);
    bool is_fast = form.type == CPU_F32 && ptx_take_among(t, "approx full") == 0;
    lower_with(t, &form, is_fast ? CPU_DIVIDE_FAST : PTX_FLOATING(DIVIDE, form.type), 2);
}

static void lower_function(ptx_translator *t, int variant) {
    enum { RECIPROCAL, INVERSE_ROOT };
    ptx_float_form form = take_form(t);
    cpu_type type = form.type;
    const cpu_opcode opcodes[] = {PTX_FLOATING(DIVIDE, type),      PTX_FLOATING(INVERSE_ROOT, type),
                                  PTX_FLOATING(SQUARE_ROOT, type), PTX_FLOATING(EXP2, type),
                                  PTX_FLOATING(LOG2, type),        PTX_FLOATING(SINE, type),
                                  PTX_FLOATING(COSINE, type),      PTX_FLOATING(TANH, type)};
    /* The hardware's first guesses for float64 see and give only the upper word. */
    bool is_coarse = ptx_take_modifier(t, "approx") && type == CPU_F64 && form.flushes;
    cpu_operand upper = is_coarse ? ptx_constant(t, type, (uint64_t)UINT32_MAX << 32) : PTX_ZERO;
    cpu_operand a = ptx_read(t, 1, type), result;
    if (is_coarse) a = PTX_COMPUTE(t, CPU_AND_64, a, upper);
    if (variant == RECIPROCAL) {
        if (ptx_kind_of(type) != PTX_FLOAT) ptx_refuse(t, NULL);
        result = apply(t, &form, opcodes[variant],
                       (cpu_operand[]){ptx_float_constant(t, type, 1), a}, 2);
    } else {
        result = apply(t, &form, opcodes[variant], &a, 1);
    }
    ptx_write(t, type, is_coarse ? PTX_COMPUTE(t, CPU_AND_64, result, upper) : result);
}

static cpu_operand magnitude(ptx_translator *t, cpu_type type, cpu_operand value) {
    return PTX_COMPUTE(t, PTX_SIZED(AND, type), value, ptx_constant(t, type, ~sign_bits(type)));
}

static cpu_operand with_sign_of(ptx_translator *t, cpu_type type, cpu_operand sign,
                                cpu_operand value) {
    return PTX_COMPUTE(t, PTX_SIZED(MERGE, type), sign, value,
                       ptx_constant(t, type, sign_bits(type)));
}

static void lower_extreme(ptx_translator *t, int is_maximum) {
    ptx_float_form form = take_form(t);
    cpu_type type = form.type;
    const cpu_opcode opcodes[2][2] = {
        {PTX_FLOATING(MINIMUM, type), PTX_FLOATING(MAXIMUM, type)},
        {PTX_FLOATING(MINIMUM_NAN, type), PTX_FLOATING(MAXIMUM_NAN, type)}};
    cpu_opcode opcode = opcodes[ptx_take_modifier(t, "NaN")][is_maximum];
    if (t->statement.operand_count > 3) ptx_refuse(t, "three inputs to a minimum or maximum");
    if (!ptx_take_modifier(t, "xorsign")) {
        lower_with(t, &form, opcode, 2);
        return;
    }
    ptx_require_among(t, "abs");
    cpu_operand a = ptx_read(t, 1, type), b = ptx_read(t, 2, type);
    cpu_operand result =
        apply(t, &form, opcode, (cpu_operand[]){magnitude(t, type, a), magnitude(t, type, b)}, 2);
    ptx_write(t, type, with_sign_of(t, type, PTX_COMPUTE(t, PTX_SIZED(XOR, type), a, b), result));
}

static void lower_sign(ptx_translator *t, int negates) {
    ptx_float_form form = take_form(t);
    cpu_type type = form.type;
    cpu_operand a = ptx_read(t, 1, type);
    if (form.flushes) a = apply(t, &form, PTX_SIZED(MOVE, ptx_working_type(type)), &a, 1);
    ptx_write(t, type,
              negates
                  ? PTX_COMPUTE(t, PTX_SIZED(XOR, type), a, ptx_constant(t, type, sign_bits(type)))
                  : magnitude(t, type, a));
}

static void lower_copy_sign(ptx_translator *t, int variant) {
    (void)variant;
    cpu_type type = ptx_take_type(t, PTX_FLOAT);
    ptx_write(t, type, with_sign_of(t, type, ptx_read(t, 1, type), ptx_read(t, 2, type)));
}

/* Each class is a range of magnitudes, taken as integers. PTX counts zero as normal. */
static void lower_classify(ptx_translator *t, int variant) {
    (void)variant;
    enum { FINITE, INFINITE, NUMBER, NOT_A_NUMBER, SUBNORMAL, NORMAL };
    int test = ptx_require_among(t, "finite infinite number notanumber subnormal normal");
    cpu_type type = ptx_take_type(t, PTX_FLOAT);
    uint64_t smallest = (uint64_t)1 << (type == CPU_F32 ? 23 : 52);
    uint64_t infinity = sign_bits(type) - smallest;
    const uint64_t ranges[][2] = {
        [FINITE] = {0, infinity},     [INFINITE] = {infinity, infinity + 1},
        [NUMBER] = {0, infinity + 1}, [NOT_A_NUMBER] = {infinity + 1, sign_bits(type)},
        [SUBNORMAL] = {1, smallest},  [NORMAL] = {smallest, infinity}};
    cpu_operand size = magnitude(t, type, ptx_read(t, 1, type));
    cpu_operand into_range =
        PTX_COMPUTE(t, PTX_SIZED(SUBTRACT, type), size, ptx_constant(t, type, ranges[test][0]));
    cpu_operand result = PTX_COMPUTE(t, PTX_TYPED(LESS, type), into_range,
                                     ptx_constant(t, type, ranges[test][1] - ranges[test][0]));
    if (test == NORMAL)
        result = PTX_COMPUTE(t, CPU_OR_32, result, PTX_COMPUTE(t, PTX_SIZED(EQUAL, type), size));
    ptx_write(t, CPU_PRED, result);
}

const ptx_mnemonics ptx_float_mnemonics[] = {
    {"add sub mul fma mad", .lower = lower_arithmetic},
    {"div", .lower = lower_divide},
    {"rcp rsqrt sqrt ex2 lg2 sin cos tanh", .lower = lower_function},
    {"min max", .lower = lower_extreme},
    {"abs neg", .lower = lower_sign},
    {"copysign", .lower = lower_copy_sign},
    {"testp", .lower = lower_classify},
    {0},
};
