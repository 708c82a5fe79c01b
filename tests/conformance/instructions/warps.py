"""Forms through which threads see each other, or themselves."""

from conformance.instructions.forms import forms

SHUFFLE = "shfl.sync.{up,down,bfly,idx}.b32"


def warps():
    yield from forms(SHUFFLE, "T pred <- T count segments", "OP d|e, a, b, c, -1")
    yield from forms(SHUFFLE, "T pred <- T lane b32", "OP d|e, a, b, c, -1", "any clamp")
    yield from forms(SHUFFLE, "T <- T", "mov.T d, a; OP d, d, 3, 0x101f, -1", "in place")
    # Reading a lane outside the mask is undefined, so each group reads its last member.
    text = "bfind.u32 word, b; OP d, a, word, 31, b"
    yield from forms("shfl.sync.idx.b32", "T <- T members", text, "groups")
    for operand, note in (("a", ""), ("!a", "negated")):
        pattern = "vote.sync.{all.pred,any.pred,uni.pred,ballot.b32}"
        yield from forms(pattern, "T <- opinion members", f"OP d, {operand}, b", note)
    for bits in (32, 64):
        yield from forms(f"match.any.sync.b{bits}", f"b32 <- alike{bits} members")
        yield from forms(
            f"match.all.sync.b{bits}", f"b32 pred <- alike{bits} members", "OP d|e, a, b"
        )
    yield from forms("redux.sync.{add,min,max}.{u32,s32}", "T <- T members")
    yield from forms("redux.sync.{and,or,xor}.b32", "T <- alike32 members")
    # Which lane is elected is not specified, only that there is one, and that all know it.
    text = "OP word|flag, -1; vote.sync.ballot.b32 d, flag, -1; shr.b32 d, d, word"
    yield from forms("elect.sync", "b32 <- b32", text)

    yield from forms("activemask.b32", "T <- T", "bar.warp.sync -1; OP d")

    for operand, note in (("a", ""), ("!a", "negated")):
        pattern = "{bar,barrier}.red.{popc.u32,and.pred,or.pred}"
        yield from forms(pattern, "T <- opinion", f"OP d, 0, {operand}", note)
    yield from forms("barrier.cta.red.popc.aligned.u32", "T <- pred", "OP d, 1, 128, a")

    registers = ["laneid", "dynamic_smem_size", "tid.x", "tid.y", "ntid.x", "ntid.z", "ctaid.x"]
    registers += [
        "nctaid.x",
        "nctaid.y",
        *(f"lanemask_{x}" for x in ("eq", "lt", "le", "gt", "ge")),
    ]
    for register in registers:
        yield from forms("mov.u32", "T <- T", f"OP d, %{register}", register)
    yield from forms("mov.u32", "T <- T", "OP d, WARP_SZ", "WARP_SZ")
