/* Lowering: from the current statement to instructions.
 *
 * A lowering takes the modifiers that it understands, reads operands into values, computes, and
 * writes its result last, since that may be one of its sources. A modifier or an operand that it
 * leaves over makes the statement unsupported. */
#ifndef GK_PTX_LOWER_H
#define GK_PTX_LOWER_H

#include "cpu/ptx/translator.h"
#include "cpu/small_floats.h"

typedef enum {
    PTX_PREDICATE = 1,
    PTX_BITS = 2,
    PTX_UNSIGNED = 4,
    PTX_SIGNED = 8,
    PTX_INTEGER_PAIR = 16,
    PTX_FLOAT = 32,
    PTX_SMALL_FLOAT = 64,
    PTX_FLOAT_PAIR = 128,
    PTX_ANY_INTEGER = PTX_BITS | PTX_UNSIGNED | PTX_SIGNED,
    PTX_ANY_FLOAT = PTX_FLOAT | PTX_SMALL_FLOAT | PTX_FLOAT_PAIR,
    PTX_ANY_DATA = PTX_ANY_INTEGER | PTX_ANY_FLOAT,
} ptx_kind;

/* types.c */
int ptx_type_named(cpu_text name); /* -1 if none is */
size_t ptx_size_of(cpu_type type);
ptx_kind ptx_kind_of(cpu_type type);
/* The bits of a literal, as a value of this type. */
uint64_t ptx_number_as(ptx_translator *t, ptx_token_kind kind, uint64_t bits, cpu_type type);

static inline bool ptx_is_wide(cpu_type type) { return ptx_size_of(type) == 8; }
static inline bool ptx_is_signed(cpu_type type) { return ptx_kind_of(type) == PTX_SIGNED; }
static inline uint32_t ptx_bits_of(cpu_type type) { return 8 * (uint32_t)ptx_size_of(type); }

/* The member of a family of opcodes that suits a type. */
#define PTX_SIZED(name, type) (ptx_is_wide(type) ? CPU_##name##_64 : CPU_##name##_32)
#define PTX_TYPED(name, type)                                                                      \
    ((const cpu_opcode[]){CPU_##name##_U32, CPU_##name##_S32, CPU_##name##_U64,                    \
                          CPU_##name##_S64}[2 * ptx_is_wide(type) + ptx_is_signed(type)])
#define PTX_FLOATING(name, type) ((type) == CPU_F32 ? CPU_##name##_F32 : CPU_##name##_F64)

/* statements.c. `choices` are separated by spaces; the result is a position among them, or -1. */
int ptx_take_among(ptx_translator *t, const char *choices);
bool ptx_take_modifier(ptx_translator *t, const char *choices);
/* These two refuse the statement if there is no such modifier. */
int ptx_require_among(ptx_translator *t, const char *choices);
cpu_type ptx_take_type(ptx_translator *t, unsigned kinds);
/* Abandons the statement, and marks its function. `feature` may be NULL. */
_Noreturn void ptx_refuse(ptx_translator *t, const char *feature);

/* emit.c */
#define PTX_ZERO ((cpu_operand)0)
cpu_operand ptx_new_register(ptx_translator *t, bool wide);
/* A register for one value, which ptx_assign may do away with. */
cpu_operand ptx_new_temporary(ptx_translator *t, bool wide);
cpu_operand ptx_constant(ptx_translator *t, cpu_type type, uint64_t bits);
cpu_operand ptx_word(ptx_translator *t, uint32_t bits);
cpu_operand ptx_truth(ptx_translator *t, bool value);
void ptx_emit(ptx_translator *t, cpu_instruction instruction);
/* Emits an instruction with one result, and returns that. */
cpu_operand ptx_emit_value(ptx_translator *t, bool wide, cpu_instruction instruction);
cpu_operand ptx_compute(ptx_translator *t, cpu_opcode opcode, const cpu_operand sources[3]);
#define PTX_COMPUTE(t, opcode, ...) ptx_compute(t, opcode, (const cpu_operand[3]){__VA_ARGS__})
/* Makes the computation just emitted, which yields `value`, round that way. */
cpu_operand ptx_rounded(ptx_translator *t, cpu_rounding rounding, cpu_operand value);
/* A temporary `value` must not be used afterwards. */
void ptx_assign(ptx_translator *t, cpu_operand target, cpu_operand value);
cpu_operand ptx_not(ptx_translator *t, cpu_operand predicate);
cpu_operand ptx_mask(ptx_translator *t, cpu_operand word, uint32_t mask);
cpu_operand ptx_shift_down(ptx_translator *t, cpu_operand word, uint32_t count);
/* `low`, cut to `bits`, with `high` above it. */
cpu_operand ptx_pack(ptx_translator *t, cpu_operand low, cpu_operand high, uint32_t bits);
/* An integer of one type as another: extended by its own signedness, or cut to a word. */
cpu_operand ptx_resize(ptx_translator *t, cpu_operand value, cpu_type from, cpu_type to);

/* operands.c */
const ptx_operand *ptx_operand_at(ptx_translator *t, size_t index);
const ptx_term *ptx_term_at(ptx_translator *t, size_t index);
/* The terms of a vector of `count`, or of a plain operand if that is 1. */
const ptx_term *ptx_elements_at(ptx_translator *t, size_t index, size_t count);
/* The first term of `a|b` or of `a`. `second` becomes NULL if there is none. */
const ptx_term *ptx_pair_at(ptx_translator *t, size_t index, const ptx_term **second);
/* Fails if the term names nothing. */
ptx_symbol *ptx_symbol_of(ptx_translator *t, const ptx_term *term);
uint64_t ptx_literal_at(ptx_translator *t, size_t index);
uint64_t ptx_address_of_function(const ptx_translator *t, cpu_function *function);
/* Leaves the bits above an 8- or 16-bit value as they are. */
cpu_operand ptx_read_term(ptx_translator *t, const ptx_term *term, cpu_type type);
/* Extends an 8- or 16-bit integer to a word. */
cpu_operand ptx_read(ptx_translator *t, size_t index, cpu_type type);
/* The register that a term names, if a zero-extended value can go there unchanged; else 0. */
cpu_operand ptx_plain_target(ptx_translator *t, const ptx_term *term, cpu_type type);
void ptx_write_term(ptx_translator *t, const ptx_term *term, cpu_type type, cpu_operand value);
/* To the first operand. */
void ptx_write(ptx_translator *t, cpu_type type, cpu_operand value);

/* special_registers.c: false if the term names none. */
bool ptx_read_special(ptx_translator *t, const ptx_term *term, cpu_operand *value, cpu_type *type);

/* lower_convert.c */
typedef struct {
    cpu_type type;
    cpu_rounding rounding;
    bool flushes, saturates, stays_finite, rectifies;
} ptx_float_form;
/* Takes the modifiers that say how a floating-point result is made. */
ptx_float_form ptx_take_float_form(ptx_translator *t, cpu_type type);
/* The type that values are computed in: float32 for itself, float64 for all others. */
cpu_type ptx_working_type(cpu_type type);
/* One part of a pair, or part 0 of any other, in its working type; and the way back. */
cpu_operand ptx_to_working(ptx_translator *t, const ptx_float_form *form, cpu_operand value,
                           uint32_t part);
cpu_operand ptx_from_working(ptx_translator *t, const ptx_float_form *form, cpu_operand value);
cpu_operand ptx_float_constant(ptx_translator *t, cpu_type type, double value);

/* lower_memory.c */
cpu_operand ptx_load_slot(ptx_translator *t, cpu_slot slot, cpu_type type);
void ptx_store_slot(ptx_translator *t, cpu_slot slot, cpu_type type, cpu_operand value);

/* lower_control.c */
void ptx_emit_return(ptx_translator *t);
/* A jump if `condition` is NULL. */
void ptx_emit_branch(ptx_translator *t, cpu_text label, const cpu_operand *condition, bool negated);

/* mnemonics.c */
typedef void ptx_lowering(ptx_translator *t, int variant);

typedef struct {
    const char *names;   /* separated by spaces; a name's position is the lowering's `variant` */
    ptx_lowering *lower; /* NULL if the instruction is refused */
    const char *feature; /* that a refused instruction belongs to */
} ptx_mnemonics;

void ptx_learn_mnemonics(ptx_translator *t);
/* NULL if PTX has no such instruction. Some names have another lowering for floating types. */
const ptx_mnemonics *ptx_find_mnemonic(const ptx_translator *t, cpu_text name, bool on_floats);

/* Each file of lowerings lists its own, ending with a zeroed entry. */
extern const ptx_mnemonics ptx_integer_mnemonics[], ptx_bit_mnemonics[], ptx_float_mnemonics[],
    ptx_compare_mnemonics[], ptx_convert_mnemonics[], ptx_memory_mnemonics[],
    ptx_control_mnemonics[], ptx_warp_mnemonics[];

#endif
