"""Forms that compare and select."""

from conformance.instructions.forms import forms

ORDERED = "{eq,ne,lt,le,gt,ge}"
ANY_ORDER = "{eq,ne,lt,le,gt,ge,equ,neu,ltu,leu,gtu,geu,num,nan}"
LOGIC = "{and,or,xor}"
DATA = "{b16,b32,b64,u16,u32,u64,s16,s32,s64,f32,f64}"

# Each comparison with the types it applies to; a result's type goes between the two.
COMPARISONS = [
    ("{eq,ne}", "{b16,b32,b64}"),
    (ORDERED, "{u16,s16,u32,s32,u64,s64}"),
    ("{lo,ls,hi,hs}", "{u16,u32,u64}"),
    (ANY_ORDER, "{f32,f64}"),
    (f"{ANY_ORDER}.ftz", "f32"),
]


def predicates():
    both, pair = "pred pred <- T T", "OP d|e, a, b"
    for comparison, types in COMPARISONS:
        yield from forms(f"setp.{comparison}.{types}", both, pair)
    yield from forms(f"setp.{ANY_ORDER}.{{f16,ftz.f16,bf16}}", "pred <- T T")
    yield from forms(f"setp.{ANY_ORDER}.{{f16x2,ftz.f16x2,bf16x2}}", both, pair)
    for operand, note in (("c", ""), ("!c", "negated")):
        pattern = f"setp.{{lt,ne}}.{LOGIC}.{{s16,u32,s64,f32,f64,f16x2,bf16x2}}"
        yield from forms(pattern, f"{both} pred", f"{pair}, {operand}", note)
    yield from forms(f"setp.geu.{LOGIC}.{{f16,bf16,f32}}", "pred <- T T pred")


def selections():
    # A result of `set` is a mask or 1.0, so it is compared as bits.
    for comparison, types in COMPARISONS:
        yield from forms(f"set.{comparison}.u32.{types}", "b32 <- T T")
    yield from forms(f"set.{{eq,ne}}.{{s32,f32}}.{DATA}", "b32 <- T T")
    yield from forms(f"set.{ANY_ORDER}.{{f16.f16,f16x2.f16x2,bf16x2.bf16x2}}", "B <- T T")
    yield from forms("set.{lt,neu}.{u32,s32}.{f16,bf16,f16x2,bf16x2}", "b32 <- T T")
    yield from forms("set.{lt,neu}.{u16,s16}.{f16,bf16}", "b16 <- T T")
    yield from forms("set.{lt,ne}.{f16,bf16}.{s16,u32,s64,f32,f64}", "b16 <- T T")
    yield from forms("set.{lt,equ}.ftz.{f16.f16,f16x2.f16x2,u32.f16x2,f32.f32}", "B <- T T")
    pattern = f"set.le.{LOGIC}.{{u32.s32,f32.f64,s32.u16,u32.f16x2,f16x2.f16x2}}"
    yield from forms(pattern, "b32 <- T T pred")
    yield from forms(f"selp.{DATA}", "B <- T T pred")
    for bits in (16, 32, 64):
        types = f"{{b{bits},u{bits},s{bits}}}" if bits == 16 else f"{{b{bits},s{bits},f{bits}}}"
        for pattern in (f"slct.{types}.{{s32,f32}}", f"slct.ftz.{types}.f32"):
            yield from forms(pattern, f"b{bits} <- D D T")
