"""The forms of cvt."""

import itertools

import numpy as np
from conformance.instructions.floating import ROUNDING
from conformance.instructions.forms import expand, forms

INTEGER = "{u8,s8,u16,s16,u32,s32,u64,s64}"
WHOLE = "{rni,rzi,rmi,rpi}"


def _conversions(*patterns):
    for pattern in patterns:
        yield from forms(f"cvt{pattern}", "D <- T")


def _holds(outer, inner):
    outer, inner = (np.iinfo(x.replace("u", "uint").replace("s", "int")) for x in (outer, inner))
    return outer.min <= inner.min and inner.max <= outer.max


def between_integers():
    yield from _conversions(f".{INTEGER}.{INTEGER}")
    for to, source in itertools.product(expand(INTEGER), repeat=2):
        if not _holds(to, source):  # Otherwise .sat is illegal.
            yield from _conversions(f".sat.{to}.{source}")
    for register in ("b32", "b64"):
        pattern = "cvt.{u8,s8,u16,s16,u32,s32}.{u8,s8,s16,u32}"
        yield from forms(pattern, f"{register} <- {register}", note=f"in {register}")
    yield from forms("cvt.pack.sat.{u16,s16}.s32", "b32 <- T T")
    yield from forms("cvt.pack.sat.{u2,s2,u4,s4,u8,s8}.s32.b32", "b32 <- s32 s32 b32")


def to_integers():
    yield from _conversions(
        f".{WHOLE}.{INTEGER}.{{f16,f32,f64}}",
        f".{WHOLE}.{{u16,s16,u32,s32,u64,s64}}.bf16",
        f".{WHOLE}.ftz.{INTEGER}.f32",
        f".rni.sat.{INTEGER}.{{f16,f32,f64}}",
    )
    yield from forms("cvt.rzi.{u8,s8,u16,s16}.{f32,f64}", "b32 <- T", note="in b32")


def from_integers():
    yield from _conversions(
        f".{ROUNDING}.{{f16,f32,f64}}.{INTEGER}",
        f".{ROUNDING}.bf16.{{u16,s16,u32,s32,u64,s64}}",
        f".rn.sat.{{f16,f32,f64}}.{INTEGER}",
        f".rn.ftz.f32.{INTEGER}",
    )


def between_floats():
    yield from _conversions(
        "{,.rni,.rzi,.rmi,.rpi}{,.sat}.{f16.f16,f64.f64}",
        "{,.rni,.rzi,.rmi,.rpi}{,.ftz}{,.sat}.f32.f32",
        f".{WHOLE}.bf16.bf16",
        "{,.ftz}{,.sat}.{f32.f16,f64.f32}",
        "{,.sat}.f64.f16",
        "{,.ftz}.f32.bf16",
        ".f64.bf16",
        f".{ROUNDING}{{,.ftz}}{{,.sat}}.{{f16.f32,f32.f64}}",
        f".{ROUNDING}{{,.sat}}.f16.f64",
        f".{ROUNDING}{{,.ftz}}.bf16.f32",
        f".{ROUNDING}.{{bf16.f64,bf16.f16,f16.bf16}}",
        ".{rn,rz}{.relu,.satfinite,.relu.satfinite}.{f16,bf16}.f32",
        ".rna{,.satfinite}.tf32.f32",
        ".{rn,rz}{,.relu}.tf32.f32",
        ".rn{,.relu}.f16x2.{e4m3x2,e5m2x2}",
        ".rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.f16x2",
    )
    yield from forms("cvt.{rn,rz}{,.relu}{,.satfinite}.{f16x2,bf16x2}.f32", "D <- T T")
    yield from forms("cvt.rn.satfinite{,.relu}.{e4m3x2,e5m2x2}.f32", "D <- T T")
