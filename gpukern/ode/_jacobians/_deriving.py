"""A traced right-hand side's derivatives and pattern. Only this part here imports the tracer."""

import functools
from collections.abc import Sequence
from typing import Any

from gpukern import _trace
from gpukern._trace import Derivative, Facts, Linearisation, Node, Structure
from gpukern.ode._jacobians._exact import Exact, Functions, Product
from gpukern.ode._patterns import MAX_ENTRIES, Pattern
from gpukern.ode._system import Form
from gpukern.ode._system._tracing import as_traced

# A system by component that is this small may get a team of one thread.
MOST_UNKNOWNS_ALONE = 64


def _product(written: Linearisation | None, *, is_whole: bool = False) -> Product | None:
    if not written:
        return None
    return Product(as_traced(written.model), is_whole or written.prepares_direction)


@functools.lru_cache(maxsize=32)
def _functions(derivative: Derivative, wide: frozenset[Node], is_whole: bool) -> Functions | None:
    """None if they would be too much code."""
    product = _product(derivative.product(is_whole=is_whole), is_whole=is_whole)
    drift = derivative.time_derivative(is_whole=is_whole) if derivative.of_time else None
    local = _product(derivative.product(wide, is_whole=False)) if wide else None
    if not product or (derivative.of_time and not drift) or (wide and not local):
        return None
    return Functions(product, as_traced(drift) if drift else None, local=local)


def _spelled_out(derivative: Derivative, facts: Facts, unknowns: int) -> Exact | None:
    entries = derivative.entries(facts)
    if entries is None or not (alone := _functions(derivative, frozenset(), True)):
        return None
    pattern = Pattern.of_entries(unknowns, [x[0] for x in entries], [x[1] for x in entries])
    if not (matrix := derivative.matrix([entries.get(place) for place in pattern.places()])):
        return None
    return Exact(pattern, None, alone._replace(matrix=as_traced(matrix)), None)


@functools.lru_cache(maxsize=8)
def _derive(derivative: Derivative, facts: Facts, form: Form) -> Exact | None:
    size, parts = derivative.root.size, 2 if derivative.root.dtype.kind == "c" else 1
    is_small = form == Form.COMPONENT and size * parts <= MOST_UNKNOWNS_ALONE
    is_whole = form == Form.WHOLE
    if (is_whole or is_small) and (spelled := _spelled_out(derivative, facts, size * parts)):
        shared = _functions(derivative, frozenset(), False) if is_small else None
        return Exact(spelled.pattern, None, spelled.alone, shared)

    rows, columns, wide = derivative.sparsity(facts)
    is_too_large = (len(rows) + size) * parts**2 > MAX_ENTRIES
    has_local = wide and not is_whole and not is_too_large
    if not (functions := _functions(derivative, wide if has_local else frozenset(), is_whole)):
        return None
    pattern = Pattern(size) if is_too_large else Pattern.of_entries(size, rows, columns)
    pattern = pattern.of_parts() if parts == 2 else pattern
    return Exact(
        Pattern(size * parts) if wide else pattern,
        pattern if has_local else None,
        functions if is_whole else None,
        None if is_whole else functions,
    )


def derive(structure: Structure, constants: Sequence[Any], form: Form) -> Exact | None:
    """`form` is that of the right-hand side. None if differences must do."""
    if not (derivative := _trace.derivative(structure)):
        return None
    return _derive(derivative, derivative.facts(constants), form)
