"""Forms that compute on integers and on bits."""

from conformance.instructions.forms import forms

INTEGER = "{u16,s16,u32,s32,u64,s64}"
LONG = "{u32,s32,u64,s64}"
BITS = "{b16,b32,b64}"
SIGNEDNESS = "{u32,s32}"


def integers():
    yield from forms(f"{{add,sub,min,max,mul.lo,mul.hi}}.{INTEGER}", "T <- T T")
    yield from forms(f"{{div,rem}}.{INTEGER}", "T <- T T", where=lambda a, b: b != 0)
    yield from forms(f"{{mad.lo,mad.hi,sad}}.{INTEGER}", "T <- T T T")
    yield from forms("mul.wide.{u16,s16,u32,s32}", "W <- T T")
    yield from forms("mad.wide.{u16,s16,u32,s32}", "W <- T T W")
    yield from forms("{abs,neg}.{s16,s32,s64}", "T <- T")
    yield from forms("{add,sub}.sat.s32", "T <- T T")
    yield from forms("{mad,mad24}.hi.sat.s32", "T <- T T T")
    yield from forms(f"mul24.{{lo,hi}}.{SIGNEDNESS}", "T <- T T")
    yield from forms(f"mad24.{{lo,hi}}.{SIGNEDNESS}", "T <- T T T")
    yield from forms("{add,min,max}.{u16x2,s16x2}", "T <- T T")
    yield from forms("{min,max}.relu.{s32,s16x2}", "T <- T T")
    yield from forms(f"dp4a.{SIGNEDNESS}.{SIGNEDNESS}", "b32 <- bytes bytes b32")
    yield from forms(f"dp2a.{{lo,hi}}.{SIGNEDNESS}.{SIGNEDNESS}", "b32 <- u16x2 bytes b32")


def carries():
    # Sums and differences share the flag, and the compiler's 128-bit division mixes them.
    carry_out = "; addc.u32 e, 0, 0; subc.u32 g, 0, 0"
    yield from forms(f"{{add,sub}}.cc.{LONG}", "T b32 b32 <- T T", "OP d, a, b" + carry_out)
    yield from forms(f"mad.{{lo,hi}}.cc.{LONG}", "T b32 b32 <- T T T", "OP d, a, b, c" + carry_out)
    for setter in ("add", "sub"):
        carry_in = f"selp.b32 word, -1, 0, f; {setter}.cc.u32 word, 1, word; "
        for pattern, text in (("{addc,subc}", "OP d, a, b"), ("madc.{lo,hi}", "OP d, a, b, c")):
            yield from forms(
                f"{pattern}{{,.cc}}.{LONG}",
                "T b32 b32 <- T T T pred",
                carry_in + text + carry_out,
                f"after {setter}",
            )
        chain = f"{setter}.cc.T d, a, b; OP e, c, f; OP g, b, c; {setter}c.T h, f, a"
        yield from forms(f"{setter}c.cc.{{u32,u64}}", "T T T T <- T T T T", chain, "chain")


def video():
    types = "{u32.u32.u32,s32.s32.s32,u32.s32.s32,s32.u32.s32}"
    for count, kind in ((2, "u16x2"), (4, "bytes")):
        pattern = f"v{{add,sub,avrg,absdiff,min,max}}{count}.{types}{{,.sat,.add}}"
        yield from forms(pattern, f"b32 <- {kind} {kind} b32")


def bits():
    yield from forms("{and,or,xor}.{pred,b16,b32,b64}", "T <- T T")
    yield from forms("{not,mov}.{pred,b16,b32,b64}", "T <- T")
    yield from forms(f"cnot.{BITS}", "T <- T")
    yield from forms(f"{{shl,shr}}.{BITS}", "T <- T count")
    yield from forms(f"shr.{INTEGER}", "T <- T count")
    yield from forms("shf.{l,r}.{clamp,wrap}.b32", "T <- T T count")
    yield from forms("{popc,clz}.{b32,b64}", "u32 <- T")
    yield from forms("brev.{b32,b64}", "T <- T")
    yield from forms(f"bfind{{,.shiftamt}}.{LONG}", "u32 <- T")
    # PTX restricts a field's position and length to 0..255, and the base of fns to 0..31.
    yield from forms(f"bfe.{LONG}", "T <- T field field")
    yield from forms("bfi.{b32,b64}", "T <- T T field field")
    yield from forms("fns.b32", "T <- T lane offset")
    yield from forms("bmsk.{clamp,wrap}.b32", "T <- count count")
    yield from forms(f"szext.{{clamp,wrap}}.{SIGNEDNESS}", "T <- T count")
    yield from forms("prmt.b32{,.f4e,.b4e,.rc8,.ecl,.ecr,.rc16}", "b32 <- bytes bytes b32")
    # Each row of the truth table alone, then the usual functions.
    for table in [1 << row for row in range(8)] + [0x00, 0xFF, 0x96, 0xE8, 0xCA, 0x1A, 0x7F]:
        yield from forms("lop3.b32", "T <- T T T", f"OP d, a, b, c, {table}", hex(table))
    for whole, half in (("b32", "b16"), ("b64", "b32")):
        yield from forms(f"mov.{whole}", f"T <- {half} {half}", "OP d, {a, b}", "pack 2")
        yield from forms(f"mov.{whole}", f"{half} {half} <- T", "OP {d, e}, a", "unpack 2")
        yield from forms(f"mov.{whole}", f"{half} <- T", "OP {_, d}, a", "upper half")
    yield from forms("mov.b64", "T <- b16 b16 b16 b16", "OP d, {a, b, c, f}", "pack 4")
    yield from forms("mov.b64", "b16 b16 b16 b16 <- T", "OP {d, e, g, h}, a", "unpack 4")
    yield from forms("mov.{u16,s16,u32,s32,u64,s64,f32,f64}", "B <- T")
