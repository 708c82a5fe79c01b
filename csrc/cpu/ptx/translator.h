/* The state of one translation, and what its stages share. It is a single pass: each statement is
 * parsed and lowered, and each function finished, before the next is read. Any failure jumps
 * straight out, so all memory belongs to arenas. */
#ifndef GK_PTX_TRANSLATOR_H
#define GK_PTX_TRANSLATOR_H

#include <setjmp.h>

#include "cpu/program.h"
#include "cpu/table.h"

#define PTX_MAX_TEXT_BYTES ((size_t)256 << 20)
#define PTX_MAX_NESTING 64
#define PTX_MAX_FUNCTIONS 65536
#define PTX_MAX_INSTRUCTIONS 4194304 /* of the module, once lowered */
#define PTX_MAX_CONSTANT_BYTES ((size_t)256 << 20)
#define PTX_MAX_SHARED_WINDOWS 4096 /* shared addresses have 32 bits */
#define PTX_MAX_MODIFIERS 16
#define PTX_MAX_OPERANDS 8
#define PTX_MAX_TERMS 1024

#define PTX_LIST(Item)                                                                             \
    struct {                                                                                       \
        Item *items;                                                                               \
        size_t count, capacity;                                                                    \
    }

/* Adds the item that follows. Earlier items may move. */
#define PTX_APPEND(t, list, ...)                                                                   \
    do {                                                                                           \
        __typeof__((list).items[0]) appended[1] = {__VA_ARGS__};                                   \
        (list).items =                                                                             \
            ptx_make_room(t, (list).items, (list).count, &(list).capacity, sizeof appended);       \
        (list).items[(list).count++] = appended[0];                                                \
    } while (0)

/* A copy of a list's items that lives as long as the module. */
#define PTX_KEEP(t, list)                                                                          \
    ptx_keep(t, (list).items, (list).count * sizeof(__typeof__((list).items[0])))

/* For "%.*s". */
#define PTX_SHOW(text) (int)((text).length < 200 ? (text).length : 200), (text).start

typedef enum {
    PTX_END,
    PTX_NAME,
    PTX_WORD, /* a directive or a modifier; its text leaves out the dot */
    PTX_INTEGER,
    PTX_SINGLE,
    PTX_DOUBLE,
    PTX_STRING,
    PTX_PUNCTUATION,
} ptx_token_kind;

typedef struct {
    ptx_token_kind kind;
    cpu_text text;
    uint64_t bits; /* of a number */
    int line;
} ptx_token;

typedef struct {
    const char *cursor, *end;
    int line;
    ptx_token token; /* the next to be consumed */
} ptx_lexer;

typedef enum {
    PTX_REGISTER,
    PTX_REGISTER_RANGE,
    PTX_VARIABLE,
    PTX_FUNCTION,
    PTX_LABEL,
    PTX_BRANCH_TABLE,
    PTX_PROTOTYPE,
    PTX_UNSUPPORTED,
} ptx_symbol_kind;

typedef struct {
    ptx_symbol_kind kind;
    cpu_type type;     /* of registers */
    cpu_operand value; /* of a register */
    size_t count;      /* of a range's registers, or a branch table's targets */
    size_t position;   /* of a label in the code */
    cpu_text *targets;
    cpu_space space;
    uint64_t address; /* a variable's, in its space */
    cpu_slot slot;    /* of a local variable or a parameter */
    size_t window;    /* of a variable in the frame, plus one; 0 until its address is taken */
    cpu_function *function;
    const char *feature; /* that an unsupported symbol needs */
} ptx_symbol;

/* A name plus an offset, or a number. */
typedef struct {
    ptx_token_kind kind;
    cpu_text name, component;
    uint64_t bits;
    bool negated;
} ptx_term;

typedef struct {
    enum { PTX_PLAIN, PTX_PAIR, PTX_ADDRESS, PTX_VECTOR, PTX_ARGUMENTS } shape;
    const ptx_term *terms;
    size_t count;
} ptx_operand;

typedef struct {
    cpu_text mnemonic, spelling;
    int line;
    cpu_text modifiers[PTX_MAX_MODIFIERS]; /* those not yet understood */
    size_t modifier_count;
    ptx_operand operands[PTX_MAX_OPERANDS];
    size_t operand_count, operands_used;
    ptx_term terms[PTX_MAX_TERMS];
    size_t term_count;
    bool allows_wider_registers;
} ptx_statement;

typedef struct {
    bool wide, temporary;
} ptx_register;

typedef struct {
    size_t instruction, scope;
    cpu_text label;
    int line;
} ptx_jump;

typedef struct {
    size_t instruction;
    uint32_t offset;
} ptx_depot_use;

/* A parameter or result that the function's text treats as a register. */
typedef struct {
    const ptx_symbol *symbol;
    cpu_slot slot;
} ptx_register_slot;

/* The function being translated. A jump's `immediate` is its target's index until it is laid out.
 */
typedef struct {
    cpu_function *function;
    PTX_LIST(cpu_instruction) code;
    PTX_LIST(ptx_register) registers;
    PTX_LIST(ptx_jump) jumps;
    PTX_LIST(cpu_call) calls;
    PTX_LIST(cpu_local_object) objects;
    PTX_LIST(uint32_t) shared_windows;
    ptx_register_slot result;
    size_t frame_bytes, frame_peak, parameter_bytes;
    size_t
        lasting_bytes; /* of the frame, up to the last local variable, which outlives its braces */
    cpu_operand carry;
    uint32_t location; /* from the last .loc */
    struct {
        const ptx_symbol *variable;
        PTX_LIST(ptx_depot_use) uses;
        size_t mentions; /* of the stack pointers, less those understood */
    } depot;
} ptx_body;

typedef struct {
    uint64_t file;
    int line;
    uint32_t inlined_at;
} ptx_location;

typedef struct {
    cpu_module *module;
    cpu_arena scratch;
    cpu_arena pass; /* cleared after each function */
    jmp_buf on_failure, on_refusal;
    gk_status status;
    ptx_lexer lexer;
    int line; /* for messages */
    const cpu_lane_loops *loops;

    cpu_table symbols;       /* by name and scope */
    PTX_LIST(size_t) scopes; /* each one's parent; 0 is the module's */
    size_t scope;
    cpu_table known; /* constants, files, locations and mnemonics */
    PTX_LIST(uint64_t) constants;
    PTX_LIST(cpu_function *) functions;
    PTX_LIST(cpu_variable) variables, shared;
    size_t constant_bytes, instruction_count;
    PTX_LIST(ptx_location) locations;

    ptx_body body;
    ptx_statement statement;
} ptx_translator;

/* translator.c */
_Noreturn void ptx_malformed(ptx_translator *t, const char *format, ...)
    __attribute__((format(printf, 2, 3)));
/* Gives up with a status whose message is already set. */
_Noreturn void ptx_abandon(ptx_translator *t, gk_status status);
void *ptx_take(ptx_translator *t, cpu_arena *arena, size_t count, size_t size)
    __attribute__((returns_nonnull));
void *ptx_make_room(ptx_translator *t, void *items, size_t count, size_t *capacity, size_t size)
    __attribute__((returns_nonnull));
void *ptx_keep(ptx_translator *t, const void *data, size_t bytes);
char *ptx_keep_text(ptx_translator *t, cpu_text text);
cpu_entry *ptx_enter(ptx_translator *t, cpu_table *table, cpu_text text, uint64_t number);
/* Records that the current function cannot run, because `what` needs `feature` (may be NULL). */
void ptx_mark_refused(ptx_translator *t, cpu_text what, const char *feature);

/* symbols.c */
void ptx_open_scope(ptx_translator *t);
void ptx_close_scope(ptx_translator *t);
ptx_symbol *ptx_declare(ptx_translator *t, cpu_text name, ptx_symbol_kind kind);
/* NULL if it is not declared in `scope` or around it. */
ptx_symbol *ptx_look_up(ptx_translator *t, cpu_text name, size_t scope);

/* declarations.c: each starts after its directive, and ends before any semicolon. */
void ptx_parse_registers(ptx_translator *t);
void ptx_parse_variables(ptx_translator *t, cpu_space space, bool external);
/* One parameter, in the kernel's parameters or in the frame. */
ptx_register_slot ptx_parse_parameter(ptx_translator *t, cpu_space space);
cpu_slot ptx_reserve_slot(ptx_translator *t, cpu_space space, uint64_t bytes, uint64_t alignment);

/* functions.c */
void ptx_parse_function(ptx_translator *t, bool is_kernel);

/* statements.c: an instruction, after its guard and its mnemonic. */
void ptx_parse_instruction(ptx_translator *t, cpu_text mnemonic, const ptx_term *guard);

/* locations.c */
void ptx_parse_file(ptx_translator *t);
void ptx_parse_location(ptx_translator *t);
uint32_t ptx_current_location(ptx_translator *t);
void ptx_keep_locations(ptx_translator *t);

/* depot.c */
void ptx_note_mention(ptx_translator *t, const ptx_term *term);
/* The last instruction adds `term`, if that is a stack pointer, and a constant `offset`. */
void ptx_note_depot_use(ptx_translator *t, const ptx_term *term, uint64_t offset);
void ptx_split_depot(ptx_translator *t);

#endif
