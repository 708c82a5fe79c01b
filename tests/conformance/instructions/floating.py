"""Forms that compute on floating-point numbers."""

from conformance.instructions.forms import forms
from conformance.tolerances import INSTRUCTIONS

ROUNDING = "{rn,rz,rm,rp}"
OPTIONAL_ROUNDING = "{,.rn,.rz,.rm,.rp}"
HALVES, BFLOATS = "{f16,f16x2}", "{bf16,bf16x2}"


def floats():
    for flush, saturate, type in (("{,.ftz}", "{,.sat}", "f32"), ("", "", "f64")):
        yield from forms(f"{{add,sub,mul}}{OPTIONAL_ROUNDING}{flush}{saturate}.{type}", "T <- T T")
        yield from forms(f"{{fma,mad}}.{ROUNDING}{flush}{saturate}.{type}", "T <- T T T")
        yield from forms(f"div.{ROUNDING}{flush}.{type}", "T <- T T")
        yield from forms(f"{{rcp,sqrt}}.{ROUNDING}{flush}.{type}", "T <- T")
        yield from forms(f"{{abs,neg}}{flush}.{type}", "T <- T")
    yield from forms("{min,max}{,.ftz}{,.NaN}{,.xorsign.abs}.f32", "T <- T T")
    yield from forms("{min,max}.f64", "T <- T T")
    yield from forms("copysign.{f32,f64}", "B <- T T")
    yield from forms(
        "testp.{finite,infinite,number,notanumber,normal,subnormal}.{f32,f64}", "pred <- T"
    )


def halves():
    yield from forms(f"{{add,sub,mul}}{{,.rn}}{{,.ftz}}{{,.sat}}.{HALVES}", "T <- T T")
    yield from forms(f"{{add,sub,mul}}{{,.rn}}.{BFLOATS}", "T <- T T")
    yield from forms(f"fma.rn{{,.ftz}}{{,.sat,.relu}}.{HALVES}", "T <- T T T")
    yield from forms(f"fma.rn{{,.relu}}.{BFLOATS}", "T <- T T T")
    for flush, types in (("{,.ftz}", HALVES), ("", BFLOATS)):
        yield from forms(f"{{abs,neg}}{flush}.{types}", "T <- T")
        yield from forms(f"{{min,max}}{flush}{{,.NaN}}{{,.xorsign.abs}}.{types}", "T <- T T")


def approximations():
    def approximate(pattern, bound, signature="T <- T", note=""):
        return forms(pattern, signature, note=note, tolerance=INSTRUCTIONS[bound])

    yield from approximate("div.{approx,full}{,.ftz}.f32", "div.f32", "T <- T T")
    for name in ("rcp", "sqrt", "rsqrt", "ex2", "lg2"):
        yield from approximate(f"{name}.approx{{,.ftz}}.f32", f"{name}.f32")
    yield from approximate("tanh.approx.f32", "tanh.f32")
    # Beyond 100 pi, PTX promises nothing.
    for kind, note in (("turn", "within 2 pi"), ("turns", "within 100 pi")):
        yield from approximate("{sin,cos}.approx{,.ftz}.f32", f"sine {note}", f"T <- {kind}", note)
    yield from approximate("rsqrt.approx.f64", "rsqrt.f64")
    yield from approximate("{rcp,rsqrt}.approx.ftz.f64", "upper word of f64")
    yield from approximate(f"{{ex2,tanh}}.approx.{HALVES}", "16 bits")
    yield from approximate(f"{{ex2.approx.ftz,tanh.approx}}.{BFLOATS}", "16 bits")
