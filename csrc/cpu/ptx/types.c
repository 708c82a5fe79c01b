#include "cpu/ptx/lexer.h"
#include "cpu/ptx/lower.h"
#include "cpu/scalar.h"

static const struct {
    uint8_t bytes;
    ptx_kind kind;
} types[] = {
#define X(name, spelling, bytes, kind) {bytes, PTX_##kind},
    CPU_TYPES(X)
#undef X
};

int ptx_type_named(cpu_text name) {
#define X(name, spelling, ...) spelling " "
    return ptx_text_among(name, CPU_TYPES(X));
#undef X
}

size_t ptx_size_of(cpu_type type) { return types[type].bytes; }

ptx_kind ptx_kind_of(cpu_type type) { return types[type].kind; }

uint64_t ptx_number_as(ptx_translator *t, ptx_token_kind kind, uint64_t bits, cpu_type type) {
    bool is_float = ptx_kind_of(type) == PTX_FLOAT;
    if (kind == PTX_INTEGER && type == CPU_PRED) return truth(bits != 0);
    if (kind == PTX_INTEGER && !is_float) return bits;
    /* ptxas takes the bits of a float32 literal as they are, even for a float64. */
    if (kind == PTX_SINGLE && (is_float || type == CPU_B32)) return bits;
    if (kind == PTX_DOUBLE && (type == CPU_F64 || type == CPU_B64)) return bits;

    double value = kind == PTX_INTEGER  ? (double)(int64_t)bits
                   : kind == PTX_SINGLE ? f32_from_bits((u32)bits)
                                        : f64_from_bits(bits);
    if (type == CPU_F32 || type == CPU_B32) return bits_of_f32((float)value);
    if (type == CPU_F64) return bits_of_f64(value);
    if (type != CPU_F16 && type != CPU_BF16)
        ptx_malformed(t, "expected an integer, not a fraction");
    return cpu_encode_small(value, type == CPU_F16 ? CPU_HALF : CPU_BFLOAT, CPU_ROUND_NEAREST);
}
