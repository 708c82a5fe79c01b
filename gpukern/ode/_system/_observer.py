"""`observe` in CUDA C: which of its forms a function has, from its declaration."""

import numpy as np

from gpukern._compile import CType, Function, declaration, is_const
from gpukern.ode._system._description import Gauge, Sharing

OBSERVER_FORMS = """An observable defines one function, as any of
  __device__ R observe(double t, gk::State y, ...)                            // one value
  __device__ void observe(double t, gk::State y, R (&values)[K], ...)         // K values
  __device__ R observe(int i, double t, gk::State y, ...)                     // summed over i
  __device__ void observe(int i, double t, gk::State y, R (&terms)[K], ...)   // K such sums
where R is float, double or a gk::complex of either"""
# One thread holds them all, and the sums in its registers.
MAX_VALUES, MAX_SUMS = 1024, 64


def _is_value(ctype: CType) -> bool:
    return ctype.kind == "number" and ctype.dtype in ("f4", "f8", "c8", "c16")


def read_gauge(function: Function) -> tuple[Gauge, tuple[str, ...]]:
    """Also gives the roles of its leading parameters."""
    types = [ctype for _, ctype in function.parameters]
    is_summed = bool(types) and types[0].kind == "number" and types[0].dtype[0] in "iu"
    roles = ("i", "t", "y") if is_summed else ("t", "y")
    sharing = Sharing.SUMS if is_summed else Sharing.ALONE
    if function.result.kind != "void":
        if not _is_value(function.result):
            raise TypeError(
                f"observe cannot return {declaration(function.result)}. {OBSERVER_FORMS}"
            )
        return Gauge(sharing, 1, np.dtype(function.result.dtype), returns=True), roles
    given = types[len(roles)] if len(types) > len(roles) else None
    array = given.inner if given and given.kind == "pointer" and given.name == "&" else None
    if not array or array.kind != "array" or is_const(array) or not _is_value(array.inner):
        raise TypeError(
            "observe returns nothing, so after y it must take a reference to an array, whose "
            f"length tells how many values it gives. {OBSERVER_FORMS}"
        )
    if array.length > (most := MAX_SUMS if is_summed else MAX_VALUES):
        kind = "sums" if is_summed else "values"
        raise ValueError(f"observe in CUDA C may give {most} {kind}, not {array.length}")
    return Gauge(sharing, array.length, np.dtype(array.inner.dtype)), (*roles, "values")
