"""The derivative of each elementwise function."""

import math
from collections.abc import Callable, Sequence

from gpukern._trace._derivative._algebra import GUARD, Algebra, Value, real_dtype
from gpukern._trace._graph import Node, Op

Tangents = Sequence[Node | None]  # of a node's inputs; None is zero everywhere


class NoRule(Exception):
    """The graph has a function whose derivative is not known."""


LN2, LN10, ROOT_PI = math.log(2), math.log(10), math.sqrt(math.pi)

# Of the result r and the inputs, the partial derivative by each input. For complex numbers, these
# are holomorphic. A slope that is infinite must come out so, and not as a large number.
Partial = Callable[..., Value] | None
PARTIALS: dict[str, Sequence[Partial]] = {
    "multiply": [lambda r, x, y: y, lambda r, x, y: x],
    "divide": [lambda r, x, y: 1 / y, lambda r, x, y: -r * (1 / y)],
    "reciprocal": [lambda r, x: -(r * r)],
    "square": [lambda r, x: 2 * x],
    "power": [lambda r, x, y: y * x.call("power", y - 1), lambda r, x, y: r * x.call("log")],
    "remainder": [lambda r, x, y: r.literal(1), lambda r, x, y: -x.call("floor_divide", y)],
    "fmod": [lambda r, x, y: r.literal(1), lambda r, x, y: ((r - x) / y).call("rint")],
    "sqrt": [lambda r, x: 0.5 / r],
    "cbrt": [lambda r, x: (1 / 3) / (r * r)],
    "exp": [lambda r, x: r],
    "exp2": [lambda r, x: LN2 * r],
    "expm1": [lambda r, x: x.call("exp")],
    "log": [lambda r, x: 1 / x],
    "log2": [lambda r, x: (1 / LN2) / x],
    "log10": [lambda r, x: (1 / LN10) / x],
    "log1p": [lambda r, x: 1 / (1 + x)],
    "logaddexp": [lambda r, x, y: (x - r).call("exp"), lambda r, x, y: (y - r).call("exp")],
    "sin": [lambda r, x: x.call("cos")],
    "cos": [lambda r, x: -x.call("sin")],
    "tan": [lambda r, x: 1 + r * r],
    "sinh": [lambda r, x: x.call("cosh")],
    "cosh": [lambda r, x: x.call("sinh")],
    "tanh": [lambda r, x: 1 - r * r],
    "arcsin": [lambda r, x: 1 / ((1 - x) * (1 + x)).call("sqrt")],
    "arccos": [lambda r, x: -1 / ((1 - x) * (1 + x)).call("sqrt")],
    "arctan": [lambda r, x: 1 / (1 + x * x)],
    "arcsinh": [lambda r, x: 1 / (1 + x * x).call("sqrt")],
    "arccosh": [lambda r, x: 1 / ((x - 1).call("sqrt") * (x + 1).call("sqrt"))],
    "arctanh": [lambda r, x: 1 / ((1 - x) * (1 + x))],
    "arctan2": [lambda r, y, x: x / (x * x + y * y), lambda r, y, x: -y / (x * x + y * y)],
    "hypot": [lambda r, x, y: x / r, lambda r, x, y: y / r],
    "deg2rad": [lambda r, x: r.literal(math.pi / 180)],
    "rad2deg": [lambda r, x: r.literal(180 / math.pi)],
    "fabs": [lambda r, x: 1 - 2 * x.test("less", 0)],
    "copysign": [lambda r, x, y: (1 - 2 * x.test("less", 0)) * (1 - 2 * y.test("signbit")), None],
    "heaviside": [None, lambda r, x, y: x.test("equal", 0)],
    "ldexp": [lambda r, x, n: r.literal(1).call("ldexp", n, dtype=r.node.dtype), None],
    "erf": [lambda r, x: (2 / ROOT_PI) * (-x * x).call("exp")],
    "erfc": [lambda r, x: (-2 / ROOT_PI) * (-x * x).call("exp")],
    "erfcx": [lambda r, x: 2 * x * r - 2 / ROOT_PI],
    "erfinv": [lambda r, x: (ROOT_PI / 2) * (r * r).call("exp")],
    "erfcinv": [lambda r, x: (-ROOT_PI / 2) * (r * r).call("exp")],
    "ndtr": [lambda r, x: (1 / math.sqrt(math.tau)) * (-0.5 * x * x).call("exp")],
    "ndtri": [lambda r, x: math.sqrt(math.tau) * (0.5 * r * r).call("exp")],
    "gamma": [lambda r, x: r * x.call("psi")],
    "gammaln": [lambda r, x: x.call("psi")],
    "j0": [lambda r, x: -x.call("j1")],
    "y0": [lambda r, x: -x.call("y1")],
    "j1": [lambda r, x: 0.5 * (x.call("j0") - x.literal(2).call("jv", x))],
    "y1": [lambda r, x: x.call("y0") - r / x],
    "jv": [None, lambda r, n, x: 0.5 * ((n - 1).call("jv", x) - (n + 1).call("jv", x))],
    "yv": [None, lambda r, n, x: 0.5 * ((n - 1).call("yv", x) - (n + 1).call("yv", x))],
    "iv": [None, lambda r, n, x: (1 - n).call("iv", x) - n * _over(r, x, at_zero=0.5)],  # n is 0, 1
    **dict.fromkeys(("floor", "ceil", "trunc", "rint", "sign"), (None,)),
    "floor_divide": [None, None],
}
PARTIALS |= {"float_power": PARTIALS["power"], "absolute": PARTIALS["fabs"]}

# These are linear over the reals.
_LINEAR = {"cast", "real", "imag", "complex", "conjugate", "times_i"}
# The test for taking the first input, and the same with a tie.
_EXTREMES = {
    **dict.fromkeys(("maximum", "fmax"), ("greater", "greater_equal")),
    **dict.fromkeys(("minimum", "fmin"), ("less", "less_equal")),
}


def _over(top: Value, bottom: Value, at_zero: float) -> Value:
    return bottom.call("equal", 0, dtype=bool).call("where", top.literal(at_zero), top / bottom)


def carries(node: Node, place: int) -> bool:
    """Whether a small change in that input of a MAP can change its result."""
    name = node.detail.name
    if name == "sign":
        return node.dtype.kind == "c"
    return name not in PARTIALS or PARTIALS[name][place] is not None


def _or_zeros(algebra: Algebra, inputs: Sequence[Node], tangents: Tangents) -> list[Node]:
    return [dx or algebra.number(0, x.dtype) for x, dx in zip(inputs, tangents, strict=True)]


def _of_extreme(algebra: Algebra, node: Node, tangents: Tangents) -> Node:
    """At a tie, as when max(y, 0) starts from 0, it takes the side that moves."""
    name, (x, y) = node.detail.name, node.inputs
    takes_first = algebra.call(_EXTREMES[name][_is_moving(x) >= _is_moving(y)], x, y, dtype=bool)
    if name in ("fmax", "fmin"):
        takes_first = algebra.call("logical_or", takes_first, algebra.call("isnan", y, dtype=bool))
    return algebra.call("where", takes_first, *_or_zeros(algebra, node.inputs, tangents))


def _is_moving(x: Node) -> bool:
    """It must not ask the tangents, or each column of a Jacobian could take another side."""
    while len(x.inputs) == 1:
        x = x.inputs[0]
    return x.op is not Op.CONSTANT


def _along(algebra: Algebra, part: str, direction: Node, dz: Node) -> Node:
    """A part of conj(direction) * dz."""
    product = algebra.times(dz, algebra.call("conjugate", algebra.finite(direction)))
    return algebra.call(part, product, dtype=real_dtype(dz))


def _of_modulus(algebra: Algebra, node: Node, dz: Node) -> Node:
    (z,) = node.inputs
    return _along(algebra, "real", algebra.call("divide", z, algebra.cast(node, z.dtype)), dz)


def _of_phase(algebra: Algebra, node: Node, dz: Node) -> Node:
    """Of np.sign, which for a complex number is z / abs(z)."""
    (z,) = node.inputs
    modulus = algebra.cast(algebra.call("absolute", z, dtype=real_dtype(z)), z.dtype)
    angle = algebra.cast(
        _along(algebra, "imag", algebra.call("divide", node, modulus), dz), z.dtype
    )
    return algebra.call("times_i", algebra.times(angle, algebra.finite(node)))


def squared_modulus_of(node: Node) -> Node | None:
    """The z of abs(z) ** 2, whose derivative needs no root and no division."""
    is_square = node.function == "square" or (
        node.function == "whole_power" and node.detail.exponent == 2
    )
    if is_square and node.inputs[0].function == "absolute":
        (z,) = node.inputs[0].inputs
        return z if z.dtype.kind == "c" else None
    return None


def of_squared_modulus(algebra: Algebra, z: Node, dz: Node) -> Node:
    return algebra.times(_along(algebra, "real", z, dz), algebra.number(2, real_dtype(z)))


def _partials(node: Node) -> Sequence[Partial]:
    name, n, _ = node.detail
    if name == "whole_power":
        return [(lambda r, x: n * x ** (n - 1) if n != 1 else r.literal(1)) if n else None]
    if name not in PARTIALS:
        raise NoRule(name)
    return PARTIALS[name]


def of_function(algebra: Algebra, node: Node, tangents: Tangents) -> Node | None:
    """The tangent of a MAP, some input of which has one. It may be a scalar that stands for all.

    A partial derivative that is not finite counts as 0. So the result is linear in the tangents,
    and one that is 0 gives 0."""
    name, first = node.detail.name, tangents[0]
    if name in ("add", "subtract"):
        second = tangents[1]
        second = algebra.negative(second) if second and name == "subtract" else second
        return algebra.plus(first, second) if first and second else first or second
    if name in ("positive", "negative", GUARD):  # Sensitivities have guards, and a Jacobian.
        return algebra.negative(first) if first and name == "negative" else first
    if name == "cast" and first:
        return algebra.cast(first, node.dtype)
    if name in _LINEAR:
        return algebra.call(name, *_or_zeros(algebra, node.inputs, tangents), dtype=node.dtype)
    if name == "where":
        sides = _or_zeros(algebra, node.inputs[1:], tangents[1:])
        return algebra.call("where", node.inputs[0], *sides)
    if name in _EXTREMES:
        return _of_extreme(algebra, node, tangents)
    if name in ("absolute", "sign") and first and first.dtype.kind == "c":
        return (_of_modulus if name == "absolute" else _of_phase)(algebra, node, first)

    values, total = [Value(algebra, x) for x in (node, *node.inputs)], None
    for partial, tangent in zip(_partials(node), tangents, strict=True):
        if partial and tangent:
            term = algebra.times(tangent, algebra.finite(partial(*values).node))
            total = algebra.plus(total, term) if total else term
    return total
