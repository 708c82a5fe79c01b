/* Comparisons and selections. */
#include "cpu/ptx/lower.h"

typedef enum { EQUAL, DIFFERENT, LESS, LESS_EQUAL, UNORDERED } relation;

typedef struct {
    relation relation;
    bool swapped, inverted;
} comparison;

#define COMPARISONS "eq ne lt le gt ge lo ls hi hs equ neu ltu leu gtu geu num nan"
enum { FIRST_UNSIGNED = 6, FIRST_UNORDERED = 10 };

/* An unordered comparison is the inverse of the opposite ordered one. */
static const comparison comparisons[] = {
    {EQUAL, false, false},      {DIFFERENT, false, false},  {LESS, false, false},
    {LESS_EQUAL, false, false}, {LESS, true, false},        {LESS_EQUAL, true, false},
    {LESS, false, false},       {LESS_EQUAL, false, false}, {LESS, true, false},
    {LESS_EQUAL, true, false},  {DIFFERENT, false, true},   {EQUAL, false, true},
    {LESS_EQUAL, true, true},   {LESS, true, true},         {LESS_EQUAL, false, true},
    {LESS, false, true},        {UNORDERED, false, true},   {UNORDERED, false, false},
};

static cpu_operand compare(ptx_translator *t, int which, cpu_type type, cpu_operand a,
                           cpu_operand b) {
    comparison how = comparisons[which];
    cpu_opcode opcode;
    if (ptx_kind_of(type) & PTX_ANY_FLOAT) {
        opcode = (const cpu_opcode[]){PTX_FLOATING(EQUAL, type), PTX_FLOATING(DIFFERENT, type),
                                      PTX_FLOATING(LESS, type), PTX_FLOATING(LESS_EQUAL, type),
                                      PTX_FLOATING(UNORDERED, type)}[how.relation];
    } else {
        if (which >= FIRST_UNORDERED || (which >= FIRST_UNSIGNED && ptx_is_signed(type)))
            ptx_refuse(t, NULL);
        opcode = how.relation >= LESS ? PTX_TYPED(LESS, type) : PTX_SIZED(EQUAL, type);
        how.inverted = how.relation == DIFFERENT || how.relation == LESS_EQUAL;
        how.swapped ^= how.relation == LESS_EQUAL;
    }
    return PTX_COMPUTE(t, opcode, how.swapped ? b : a, how.swapped ? a : b,
                       ptx_truth(t, how.inverted));
}

/* Compares operands 1 and 2, and applies `.and`, `.or` or `.xor` with operand 3. For a pair, the
 * two outcomes are its parts'; otherwise the second, if wanted, comes from the inverse. */
static void compare_operands(ptx_translator *t, cpu_type type, cpu_operand *outcomes,
                             size_t count) {
    int which = ptx_require_among(t, COMPARISONS), logic = ptx_take_among(t, "and or xor");
    ptx_float_form form = {.type = type, .flushes = ptx_take_modifier(t, "ftz")};
    cpu_operand a = ptx_read(t, 1, type), b = ptx_read(t, 2, type);
    for (uint32_t part = 0; part < count; part++) {
        if (part == 1 && ptx_kind_of(type) != PTX_FLOAT_PAIR) {
            outcomes[1] = ptx_not(t, outcomes[0]);
        } else if (ptx_kind_of(type) & PTX_ANY_FLOAT) {
            outcomes[part] = compare(t, which, type, ptx_to_working(t, &form, a, part),
                                     ptx_to_working(t, &form, b, part));
        } else {
            outcomes[part] = compare(t, which, type, a, b);
        }
    }
    for (size_t part = 0; part < count && logic >= 0; part++)
        outcomes[part] = PTX_COMPUTE(t, ((cpu_opcode[]){CPU_AND_32, CPU_OR_32, CPU_XOR_32})[logic],
                                     outcomes[part], ptx_read(t, 3, CPU_PRED));
}

static void lower_set_predicate(ptx_translator *t, int variant) {
    (void)variant;
    const ptx_term *second, *first = ptx_pair_at(t, 0, &second);
    cpu_operand outcomes[2];
    compare_operands(t, ptx_take_type(t, PTX_ANY_DATA), outcomes, second ? 2 : 1);
    if (second) ptx_write_term(t, second, CPU_PRED, outcomes[1]);
    ptx_write_term(t, first, CPU_PRED, outcomes[0]);
}

static void lower_set(ptx_translator *t, int variant) {
    (void)variant;
    cpu_type result_type = ptx_take_type(t, PTX_ANY_DATA), type = ptx_take_type(t, PTX_ANY_DATA);
    if (ptx_is_wide(result_type)) ptx_refuse(t, NULL);
    bool is_pair = ptx_kind_of(type) == PTX_FLOAT_PAIR;
    cpu_operand outcomes[2];
    compare_operands(t, type, outcomes, is_pair ? 2 : 1);
    cpu_operand result = is_pair ? ptx_pack(t, outcomes[0], outcomes[1], 16) : outcomes[0];
    if (result_type == CPU_F32) result = ptx_mask(t, result, 0x3f800000); /* 1.0 in each format */
    if (result_type == CPU_F16 || result_type == CPU_F16X2)
        result = ptx_mask(t, result, 0x3c003c00);
    if (result_type == CPU_BF16 || result_type == CPU_BF16X2)
        result = ptx_mask(t, result, 0x3f803f80);
    ptx_write(t, result_type, result);
}

static void lower_select(ptx_translator *t, int by_sign) {
    cpu_type type = ptx_take_type(t, PTX_ANY_DATA);
    cpu_operand condition;
    if (!by_sign) {
        condition = ptx_read(t, 3, CPU_PRED);
    } else if (ptx_require_among(t, "s32 f32") == 0) {
        condition =
            PTX_COMPUTE(t, CPU_LESS_S32, ptx_read(t, 3, CPU_S32), PTX_ZERO, ptx_truth(t, true));
    } else {
        ptx_float_form form = {.type = CPU_F32, .flushes = ptx_take_modifier(t, "ftz")};
        condition = PTX_COMPUTE(t, CPU_LESS_EQUAL_F32, PTX_ZERO,
                                ptx_to_working(t, &form, ptx_read(t, 3, CPU_F32), 0));
    }
    ptx_write(t, type,
              PTX_COMPUTE(t, PTX_SIZED(SELECT, type), ptx_read_term(t, ptx_term_at(t, 1), type),
                          ptx_read_term(t, ptx_term_at(t, 2), type), condition));
}

const ptx_mnemonics ptx_compare_mnemonics[] = {
    {"setp", .lower = lower_set_predicate},
    {"set", .lower = lower_set},
    {"selp slct", .lower = lower_select},
    {0},
};
