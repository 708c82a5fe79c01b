"""Ways to write operands. The CPU device makes several steps of many instructions, so a guard or a
result in a source's register could go wrong between them."""

from conformance.instructions.forms import forms

BINARY = (
    "{add.s16,add.sat.s32,mul.hi.s16,mul.hi.u64,mul24.hi.s32,min.s16x2,max.relu.s32,"
    "sub.rz.ftz.sat.f32,div.rp.f64,mul.f16x2,max.xorsign.abs.f32,copysign.f64}"
)
TERNARY = "{mad.hi.s32,mad.lo.u64,sad.s16,fma.rm.f32,fma.rn.f64,fma.rn.relu.bf16x2,prmt.b32}"

INTEGER_LITERALS = ["-1", "0x7fU", "017", "0b101", "32767"]
FLOAT_LITERALS = ["0f3F800001", "0d3FF0000010000001", "0.1", "-1e-40", "3e10"]


def operand_styles():
    for pattern, rest in ((BINARY, ""), (TERNARY, ", c")):
        sources = "T T T" if rest else "T T"
        for note, text in {
            "into a": f"mov.B d, a; OP d, d, b{rest}",
            "into b": f"mov.B d, b; OP d, a, d{rest}",
        }.items():
            yield from forms(pattern, f"T <- {sources}", text, note)
        for guard in ("@f", "@!f"):
            text = f"mov.B d, c; {guard} OP d, a, b{rest}"
            yield from forms(pattern, "T <- T T T pred", text, guard)
    yield from forms(TERNARY, "T <- T T T", "mov.B d, c; OP d, a, b, d", "into c")
    text = "mov.pred d, c; mov.pred e, c; @d OP d|e, a, b, d"
    yield from forms("setp.lt.xor.s32", "pred pred <- T T pred", text, "into its guard")

    for literal in INTEGER_LITERALS:
        pattern = "{add.s16,mul.hi.u32,min.s64,div.s32,rem.u64}"
        yield from forms(pattern, "T <- T", f"OP d, a, {literal}", literal)
    for literal in FLOAT_LITERALS:
        yield from forms("{add.rp,mul.rn}.{f32,f64}", "T <- T", f"OP d, a, {literal}", literal)
    for count in (0, 15, 16, 31, 32, 63, 64, 200):
        pattern = "{shl.b16,shl.b64,shr.s16,shr.u32,shr.s64}"
        yield from forms(pattern, "T <- T", f"OP d, a, {count}", f"by {count}")
