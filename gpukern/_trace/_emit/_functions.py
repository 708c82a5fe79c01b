"""The C++ for a MAP node, and about how many instructions it takes."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from gpukern._compile import C_TYPES
from gpukern._trace._graph import Fold, Node

# Files in kernels/ that the code needs.
BASICS = "trace/elements.cuh"
_OPERATIONS = "math/operations.cuh"
_SPECIAL = "math/special.cuh"

# These mean in C++ what they do in NumPy, for any types...
_FOR_ALL = {
    "where": "{} ? {} : {}",
    "real": "gk::real({})",
    "imag": "gk::imag({})",
    "conjugate": "gk::conj({})",
    "maximum": "gk::max({}, {})",
    "minimum": "gk::min({}, {})",
    "positive": "{}",
    "marked": "{}",
    "times_i": "gk::trace::times_i({})",
    "finite_or_zero": "gk::trace::finite_or_zero({})",
    "unit_circle": "gk::trace::unit_circle({})",
    "squared_modulus": "gk::norm({})",
    "turns_of_sin": "floor({} / M_PI + 0.5)",  # how many extremes it has passed
    "turns_of_cos": "floor({} / M_PI)",
}
# ...for real and complex floating point...
_FOR_INEXACT = {
    "add": "{} + {}",
    "subtract": "{} - {}",
    "multiply": "{} * {}",
    "divide": "{} / {}",
    "negative": "-{}",
    "square": "{0} * {0}",
    "absolute": "gk::abs({})",
}
# ...for real floating point...
_SAME_NAMES = "sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan sinh cosh tanh floor ceil"
_FOR_REAL = {
    **{name: name + "({})" for name in _SAME_NAMES.split()},
    **{f"arc{name}": f"a{name}({{}})" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "arctan2": "atan2({}, {})",
    "hypot": "hypot({}, {})",
    "power": "pow({}, {})",
}
# ...for two of one type...
_COMPARISONS = {
    "equal": "{} == {}",
    "not_equal": "{} != {}",
    "less": "{} < {}",
    "less_equal": "{} <= {}",
    "greater": "{} > {}",
    "greater_equal": "{} >= {}",
}
# ...and for bools.
_FOR_BOOL = {
    **dict.fromkeys(("logical_and", "bitwise_and", "multiply"), "{} && {}"),
    **dict.fromkeys(("logical_or", "bitwise_or", "add"), "{} || {}"),
    **dict.fromkeys(("logical_not", "invert"), "!{}"),
}

_FREE = {"cast", "real", "imag", "complex", "conjugate", "positive", "negative", "times_i"}
_SIMPLE = {
    *_FOR_ALL,
    *_COMPARISONS,
    *_FOR_BOOL,
    *("subtract", "square", "absolute", "sign", "heaviside", "floor", "ceil", "trunc", "rint"),
} - {"unit_circle"}
_MIDDLING = {"divide", "reciprocal", "sqrt", "hypot"}
_LONG = 60  # instructions, for any other


def type_name(dtype: np.dtype[Any]) -> str:
    return C_TYPES[dtype.name]


def fold_type(fold: Fold, dtype: np.dtype[Any]) -> str:
    """One of those in kernels/trace/elements.cuh. Sums and products are in double precision."""
    widens = fold in (Fold.SUM, Fold.PRODUCT) and dtype.kind in "fc"
    state = np.promote_types(dtype, float) if widens else dtype
    return f"gk::trace::{fold.name.title()}<{type_name(state)}>"


def _plain_form(node: Node) -> str | None:
    name, first = node.detail.name, node.inputs[0].dtype
    tables = [_FOR_ALL]
    if first.kind in "fc":
        tables.append(_FOR_INEXACT)
    if first.kind == "f":
        tables.append(_FOR_REAL)
    if all(x.dtype == first for x in node.inputs):
        tables += [_COMPARISONS, _FOR_BOOL] if first.kind == "b" else [_COMPARISONS]
    match name:
        case "cast":
            return f"gk::cast<{type_name(node.dtype)}>({{}})"
        case "complex":
            return f"{type_name(node.dtype)}({{}}, {{}})"
        case "whole_power":
            exponent = node.detail.exponent
            return "{0} * {0}" if exponent == 2 else f"gk::trace::power<{exponent}>({{}})"
    return next((table[name] for table in tables if name in table), None)


def expression(node: Node, operands: Sequence[str]) -> str:
    """Each operand is a name or a call, and so needs no brackets."""
    if form := _plain_form(node):
        return form.format(*operands)
    call = f"gk::ufunc_{node.detail.name}()({', '.join(operands)})"
    return call if node.dtype.kind in "fc" else f"{type_name(node.dtype)}({call})"


def is_long(node: Node) -> bool:
    """Whether it is one of the library's functions of floating point, such as sin or pow."""
    is_uniform = all(x.dtype == node.dtype for x in node.inputs)
    in_library = not _plain_form(node) or (hasattr(np, node.detail.name) and is_uniform)
    return in_library and node.dtype.kind in "fc" and cost(node) >= _LONG


def call(node: Node, operands: Sequence[str]) -> str:
    """The expression of a long function, without a copy of its code. It needs `library`."""
    return f"gk::trace::called<gk::ufunc_{node.detail.name}>({', '.join(operands)})"


def library(node: Node) -> str:
    return _OPERATIONS if hasattr(np, node.detail.name) else _SPECIAL


def header(node: Node) -> str:
    return BASICS if _plain_form(node) else library(node)


def cost(node: Node) -> int:
    name, is_complex = node.detail.name, node.inputs[-1].dtype.kind == "c"
    if name in _FREE:
        return 0
    if header(node) == _SPECIAL:
        return 500
    if name == "absolute" and is_complex:
        return 30
    if name == "whole_power":
        real_cost = abs(node.detail.exponent).bit_length() + (15 if node.detail.exponent < 0 else 0)
    else:
        real_cost = 1 if name in _SIMPLE else 15 if name in _MIDDLING else _LONG
    return 3 * int(real_cost) if is_complex else int(real_cost)
