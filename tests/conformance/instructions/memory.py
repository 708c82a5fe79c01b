"""Loads, stores and atomics, each thread on a cell of its own. The corpus has the contention."""

from conformance.instructions.forms import forms

# A modifier, the register with such an address, and a note. `to_` marks a generic address.
ATOMIC_SPACES = [
    (".global", "in_global", ""),
    (".shared", "in_shared", ""),
    ("", "to_global", "global"),
    ("", "to_shared", "shared"),
]
SPACES = [*ATOMIC_SPACES, (".local", "in_local", ""), ("", "to_local", "local")]

INTEGER_UPDATES = "{add.u32,add.s32,add.u64,inc.u32,dec.u32}"
FLOAT_UPDATES = "add.{f32,f64,noftz.f16,noftz.f16x2,noftz.bf16,noftz.bf16x2}"
UPDATES = [INTEGER_UPDATES, FLOAT_UPDATES, "{min,max}.{u32,s32,u64,s64}", "{and,or,xor}.{b32,b64}"]


def atomics():
    for space, cell, note in ATOMIC_SPACES:
        around = f"st{space}.B [{cell}], a; {{}}; ld{space}.B d, [{cell}]".format
        for update in [*UPDATES, "exch.{b32,b64}"]:
            text = around(f"OP e, [{cell}], b")
            yield from forms(f"atom{space}.{update}", "T T <- T T", text, note)
        text = around(f"OP e, [{cell}], b, c")
        yield from forms(f"atom{space}.cas.{{b16,b32,b64}}", "T T <- T T T", text, note)
        for update in UPDATES if space else []:
            yield from forms(f"red{space}.{update}", "T <- T T", around(f"OP [{cell}], b"))
    pattern = "atom.{relaxed,acquire,release,acq_rel}.{cta,gpu,sys}.global.add.u32"
    text = "st.global.B [in_global], a; OP e, [in_global], b; ld.global.B d, [in_global]"
    yield from forms(pattern, "T T <- T T", text)
    text = (
        "st.global.v2.B [in_global], {a, b}; OP {d, e}, [in_global], {c, f}; "
        "ld.global.v2.B {g, h}, [in_global]"
    )
    for update in ("add.v2.f32", "{add,min,max}.noftz.v2.{f16,bf16,f16x2,bf16x2}"):
        yield from forms(f"atom.global.{update}", "T T T T <- T T T T", text)
    text = (
        "st.global.v4.B [in_global], {a, b, b, a}; OP [in_global], {c, f, c, f}; "
        "ld.global.v4.B {d, e, g, h}, [in_global]"
    )
    for update in ("add.v4.f32", "{add,min,max}.noftz.v4.{f16,bf16x2}"):
        yield from forms(f"red.global.{update}", "T T T T <- T T T T", text)


def accesses():
    for space, cell, note in SPACES:
        fill = f"st{space}.v2.b64 [{cell}], {{a, b}}; "
        load, store = f"{fill} OP d, [{cell}+8]", f"{fill} OP [{cell}+8], c"
        read_back = f"; ld{space}.v2.b64 {{d, e}}, [{cell}]"
        # A register may be wider than what is loaded into it or stored from it.
        yield from forms(f"ld{space}.{{u8,s8,u16,s16,u32,s32,b64}}", "b64 <- b64 b64", load, note)
        yield from forms(f"ld{space}.{{f32,f64}}", "B <- b64 b64", load, note)
        pattern = f"st{space}.{{u8,s16,b32,u64}}"
        yield from forms(pattern, "b64 b64 <- b64 b64 b64", store + read_back, note)
        pattern, text = f"ld{space}.v4.{{s8,u16,f32}}", f"{fill} OP {{d, e, g, h}}, [{cell}]"
        yield from forms(pattern, "B B B B <- b64 b64", text, note)
        pattern, text = f"ld{space}.v2.{{u8,s16,u32,f64}}", f"{fill} OP {{d, e}}, [{cell}]"
        yield from forms(pattern, "B B <- b64 b64", text, note)
        pattern, text = f"st{space}.v4.{{u8,b16,f32}}", f"{fill} OP [{cell}], {{c, f, f, c}}"
        yield from forms(pattern, "b64 b64 <- b64 b64 B B", text + read_back, note)

    text = "st.global.T [in_global], a; OP d, [in_global]"
    yield from forms("ld.{volatile,relaxed.gpu,acquire.sys}.global.b32", "T <- T", text)
    yield from forms("ld.global.{ca,cg,cs,lu,cv,L2::128B,L1::evict_last}.b32", "T <- T", text)
    text = "OP [in_global], a; ld.global.T d, [in_global]"
    yield from forms("st.{volatile,relaxed.cta,release.gpu}.global.b32", "T <- T", text)
    yield from forms("st.global.{wb,cg,cs,wt}.b32", "T <- T", text)
    for space in ("global", "shared", "local"):
        text = "OP d, to_global; OP e, to_shared; OP g, to_local"
        yield from forms(f"isspacep.{space}", "pred pred pred <- b32", text)
    for size in ("4", "8", "16", "16, 5", "16, 0"):
        text = (
            "st.global.v2.b64 [in_global], {a, b}; st.shared.v2.b64 [in_shared], {b, a}; "
            f"OP [in_shared], [in_global], {size}; cp.async.wait_all; "
            "ld.shared.v2.b64 {d, e}, [in_shared]"
        )
        yield from forms("cp.async.ca.shared.global", "b64 b64 <- b64 b64", text, size)
