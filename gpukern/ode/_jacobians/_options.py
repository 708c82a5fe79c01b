"""Choosing where a solve's Jacobian comes from, given SciPy's options."""

import operator
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpukern.ode import _system
from gpukern.ode._inputs import Each, JacobianOptions, State, row_of
from gpukern.ode._jacobians._differences import Differences
from gpukern.ode._jacobians._given import Compiled, Uploaded
from gpukern.ode._jacobians._host import CalledJac, Placing
from gpukern.ode._jacobians._matrices import Layout, Matrix, checked, read_matrix
from gpukern.ode._jacobians._provider import Recipe
from gpukern.ode._patterns import Pattern
from gpukern.ode._system import Equations, Refusal, Sources, Traced

MOST_ALWAYS_DENSE = 64  # components, for which a sparse result's pattern is not worth finding
# In SciPy these take a square `jac` whatever the bands, and a constant one.
SQUARE_METHODS = ("Radau", "BDF")


class Context(NamedTuple):
    """The rest of the call."""

    span: tuple[float, float]
    y0: State
    params: Mapping[str, Any] | None
    trace: bool | None
    method: str


def _band(name: str, value: Any) -> int:
    try:
        count = operator.index(0 if value is None else value)
    except TypeError:
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}") from None
    if count < 0:
        raise ValueError(f"{name} must not be negative, but is {count}")
    return count


def _first_of(value: Any) -> Any:
    return row_of(np.array(value._rows()[:1]), 0) if isinstance(value, Each) else value


def exact_recipe(sources: Sources, graph: Any) -> Recipe | None:
    """Of a traced right-hand side. `graph` is that of the Equations."""
    if not isinstance(sources.rhs, Traced) or not graph:
        return None
    from gpukern.ode._jacobians._deriving import derive

    structure, constants = graph
    return derive(structure, constants, sources.rhs.form)


class _Choice:
    def __init__(self, equations: Equations, options: JacobianOptions, context: Context) -> None:
        self.equations, self._jac, self._context = equations, options.jac, context
        self._size, self._dtype = context.y0.shape[-1], context.y0.dtype
        bands = _band("lband", options.lband), _band("uband", options.uband)
        has_bands = options.lband is not None or options.uband is not None
        prefers_square = context.method in SQUARE_METHODS
        self._layout = Layout(self._size, bands if has_bands else None, prefers_square)
        self._sparsity = options.jac_sparsity
        if self._sparsity is not None:
            checked("jac_sparsity", self._sparsity, Layout(self._size), np.dtype(complex))
        self.host: NDArray[Any] | CalledJac | None = None

    def _pattern(self) -> Pattern | None:
        """The user's. With both, it is what lies within the bands."""
        size, bands = self._size, self._layout.bands
        if self._sparsity is None:
            return Pattern.banded(size, *bands) if bands else None
        matrix = read_matrix("jac_sparsity", self._sparsity, Layout(size), np.dtype(complex))
        if bands:
            offsets = matrix.columns.astype(int) - matrix.rows
            matrix = Matrix(*(x[(offsets >= -bands[0]) & (offsets <= bands[1])] for x in matrix))
        return matrix.nonzero().pattern(size)

    def _first_call(self) -> tuple[float, State, Sequence[Any]] | None:
        """Of the first member, if there is one."""
        y0, args = self._context.y0, self.equations.args[self.equations.sources.first_argument :]
        if not y0.size or not all(len(x._rows()) for x in args if isinstance(x, Each)):
            return None
        return self._context.span[0], y0 if y0.ndim == 1 else y0[0], list(map(_first_of, args))

    def _check_function(self) -> None:
        """That is not going to be used."""
        if callable(self._jac) and (first := self._first_call()):
            result = CalledJac(self._jac, self._layout, self._dtype).call(*first)
            checked("jac", result, self._layout, self._dtype)

    def _constant(self) -> Recipe:
        matrix = read_matrix("jac", self._jac, self._layout, self._dtype)
        placing = Placing(matrix.nonzero().pattern(self._size), self._dtype)
        self.host, _ = placing.entries(matrix)
        return Uploaded(placing.pattern, is_constant=True)

    def _called(self) -> Recipe:
        called = self.host = CalledJac(self._jac, self._layout, self._dtype)
        pattern = self._pattern()
        if not pattern and self._size > MOST_ALWAYS_DENSE and (first := self._first_call()):
            pattern = called.find_pattern(*first)
        called.placing = Placing(pattern or Pattern(self._size), self._dtype)
        return Uploaded(called.placing.pattern, is_constant=False)

    def _written(self) -> Recipe:
        context = self._context
        sources = _system.with_jac(self.equations.sources, self._jac, context.y0, context.params)
        self.equations = self.equations._replace(sources=sources)
        return Compiled(self._pattern(), self._layout.bands)

    def _traced(self) -> Recipe:
        """The right-hand side is on the device, where differences are far quicker than a call."""
        from gpukern.ode._system._tracing import traced_jac

        context, shapes = self._context, []

        def check(shape: tuple[int, ...]) -> None:
            shapes.append(self._layout.is_packed("jac", shape))

        outcome: Equations | Refusal = Refusal.of(self._jac, "trace=False was given")
        if context.trace is None or context.trace:
            outcome = traced_jac(self.equations, self._jac, context.span, context.y0, check)
        if isinstance(outcome, Equations):
            self.equations = outcome
            return Compiled(self._pattern(), self._layout.bands if shapes[0] else None)
        if context.trace:
            raise outcome.error()
        self._check_function()
        outcome.warn("The solver takes differences of the right-hand side instead")
        return Differences(self._pattern())

    def recipe(self) -> Recipe:
        jac = self._jac
        is_constant = jac is not None and not isinstance(jac, str) and not callable(jac)
        if is_constant and self._layout.prefers_square:
            return self._constant()
        if exact := exact_recipe(self.equations.sources, self.equations.graph):
            if is_constant:
                checked("jac", jac, self._layout, self._dtype)
            self._check_function()
            return exact
        if jac is None:
            return Differences(self._pattern())
        if is_constant:
            return self._constant()
        if isinstance(jac, str):
            return self._written()
        return self._called() if self.equations.form is None else self._traced()


def with_jacobian(equations: Equations, options: JacobianOptions, context: Context) -> Equations:
    """A trace's Jacobian is exact, so with one the options are only checked."""
    choice = _Choice(equations, options, context)
    recipe = choice.recipe()
    sources = choice.equations.sources._replace(jacobian=recipe)
    return choice.equations._replace(sources=sources, jac=choice.host)
