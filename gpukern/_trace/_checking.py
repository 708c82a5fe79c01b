"""Comparing a trace with one real call of its function.

How far rounding may part the two depends on the cancellation in the graph. Where they are not
plainly equal, that is measured: the graph is evaluated again with noise in each rounded result.
"""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern._compile import in_background
from gpukern._core import DeviceArray
from gpukern._trace import _graph, _places
from gpukern._trace._graph import Fold, Node, Op
from gpukern._trace._run import Untraceable
from gpukern._trace._tracer import Trace, Tracer, Variable
from gpukern._trace._world import new_world
from gpukern._unassigned import describe_unassigned

Array = NDArray[Any]

# The noise is a hundred roundings or more, so each sample hides one with a chance of at most 1%.
SAMPLES = 7
_EXACT = frozenset(
    {"where", "real", "imag", "complex", "negative", "positive", "conjugate", "copysign", "fabs"}
    | {"maximum", "minimum", "fmax", "fmin", "floor", "ceil", "trunc", "rint", "heaviside"}
)


def _noise_level(dtype: np.dtype[Any]) -> float:
    """1e-11 in double precision, and 1e-5 in single."""
    return float(np.finfo(dtype).eps ** 0.7)


def _magnitude(x: Array) -> Array:
    """It stays a broadcast if it is one."""
    compact = x[(*(slice(None) if stride else slice(1) for stride in x.strides), ...)]
    return np.broadcast_to(np.abs(compact), x.shape)


def _rounding(node: Node, inputs: Sequence[Array], value: Array) -> Any:
    """The size of the noise for a node, or None if it is exact."""
    if node.dtype.kind not in "fc":
        return None
    level, eps = _noise_level(node.dtype), float(np.finfo(node.dtype).eps)
    if node.op is Op.MAP:
        is_widening = node.detail.name == "cast" and np.can_cast(inputs[0].dtype, node.dtype)
        return None if is_widening or node.detail.name in _EXACT else level * np.abs(value)
    if node.op is Op.FFT:
        return level * np.linalg.norm(inputs[0], axis=-1, keepdims=True)
    if node.op is Op.SPARSE:
        return level * _graph.value_of(node, [*inputs[:2], *map(np.abs, inputs[2:])], {}).real
    if node.op is Op.SCAN or (node.op is Op.REDUCE and node.detail in (Fold.SUM, Fold.PRODUCT)):
        # The errors of a sum taken in order can all have one sign.
        level += node.inputs[0].shape[-1] * eps / 8
        return level * np.real(_graph.value_of(node, [_magnitude(x) for x in inputs], {}))
    return None


def _noisy(random: Any, node: Node, inputs: Sequence[Array], arguments: Any) -> Any:
    value = np.asarray(_graph.value_of(node, inputs, arguments))
    if (size := _rounding(node, inputs, value)) is None:
        return value
    noise = random.uniform(-1, 1, node.shape)
    if node.dtype.kind == "c":
        noise = noise + 1j * random.uniform(-1, 1, node.shape)
    return value + np.where(np.isfinite(size), size, 0) * noise


def _differs(a: Array, b: Array, tolerance: Any) -> Array:
    if a.dtype.kind not in "fc" and b.dtype.kind not in "fc":
        return np.asarray(a != b)
    if "c" in (a.dtype.kind, b.dtype.kind):  # Which part of it is infinite depends on the method.
        alike = ~np.isfinite(a) & ~np.isfinite(b)
    else:
        alike = (a == b) | (np.isnan(a) & np.isnan(b))
    distance = np.abs(a - b)
    return np.asarray(~(alike | (np.isfinite(distance) & (distance <= tolerance))))


def _first_difference(
    root: Node, arguments: dict[int, Any], ours: Array, real: Array
) -> tuple[int, ...] | None:
    if np.array_equal(ours, real):
        return None
    level = _noise_level(ours.dtype) if ours.dtype.kind in "fc" else 0
    suspect = _differs(ours, real, level * np.abs(ours))
    for sample in range(SAMPLES):
        if not suspect.any():
            break
        compute = functools.partial(_noisy, np.random.default_rng(sample))
        (noisy,) = _graph.evaluate([root], arguments, compute)
        spread = np.abs(noisy - ours) if level else 0
        suspect &= _differs(ours, real, spread) & _differs(noisy, real, spread)
    return tuple(np.argwhere(suspect)[0].tolist()) if suspect.any() else None


def _on_host(roots: Sequence[Node]) -> list[Node]:
    nodes: dict[Node, Node] = {}
    for node in _graph.in_order(roots):
        if type(node.detail) is DeviceArray:
            nodes[node] = _graph.constant(node.detail.get())
        else:
            nodes[node] = node.with_inputs(tuple([nodes[x] for x in node.inputs]))
    return [nodes[root] for root in roots]


def _host_value(value: Any, variable: Variable | None) -> Any:
    """The function cannot change the caller's array through it."""
    if type(value) is DeviceArray:
        value = value.get()
    if variable is not None:
        array = np.array(value, variable.dtype)
        value = array.item() if variable.is_python else array[()]
    if type(value) is np.ndarray:
        value = value.view()
        value.flags.writeable = False
    return value


def _real_results(trace: Trace, function: Any, values: list[Any], has_device: bool) -> list[Array]:
    try:
        result = function(*values)
        results = result if trace.is_tuple else [result]
        return [x.get() if type(x) is DeviceArray else np.asarray(x) for x in results]
    except Exception as error:
        if not has_device:
            raise _places.refusal_for(error) from error
    # NumPy does not mix its arrays with the device's, so a copy of the function is run that finds
    # NumPy's in their place. With nothing traced, NumPy does all of its arithmetic.
    tracer = Tracer(new_world(is_on_host=True), several=trace.is_tuple)
    return _graph.evaluate(tracer.roots_of(function, values), {})


def _compare(trace: Trace, function: Any, values: Sequence[Any]) -> None:
    given = [_host_value(x, trace.variables.get(k)) for k, x in enumerate(values)]
    roots, arguments = _on_host(trace.roots), {k: given[k] for k in trace.variables}
    # For a large system each takes a tenth of a second, most of it without the GIL.
    evaluated = in_background(np.errstate(all="ignore")(lambda: _graph.evaluate(roots, arguments)))
    results = _real_results(trace, function, given, has_device=roots != trace.roots)
    if [x.shape for x in results] != [x.shape for x in roots]:
        raise Untraceable("its trace and a real call give results of different shapes")
    for root, ours, real in zip(roots, evaluated(), results, strict=True):
        if mistake := describe_unassigned(ours):
            refusal = Untraceable(f"it {mistake}")
            refusal.mistake = mistake
            raise refusal
        # Branches that give different dtypes have been given a common one.
        may_be_wider = trace.has_branches or real.dtype.kind in "biu"
        if real.dtype != ours.dtype and not (may_be_wider and np.can_cast(real.dtype, ours.dtype)):
            raise Untraceable(f"its trace gives {ours.dtype} where a real call gives {real.dtype}")
        if (index := _first_difference(root, arguments, ours, real)) is not None:
            place = f" at {list(index)}" if index else ""
            raise Untraceable(
                f"its trace gives {ours[index]}{place} where a real call gives {real[index]}"
            )


def check(trace: Trace, function: Any, values: Sequence[Any]) -> None:
    """`values` are for all arguments. It raises Untraceable if the results differ."""
    try:
        with np.errstate(all="ignore"):
            _compare(trace, function, values)
    except Untraceable as refusal:
        _places.place_at_definition(refusal, function)
        raise
