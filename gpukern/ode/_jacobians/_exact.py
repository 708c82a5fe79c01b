"""The provider of kernels/ode/jacobians/exact.cuh."""

import functools
from dataclasses import dataclass
from typing import NamedTuple

from gpukern._compile import C_TYPES
from gpukern.ode._glue import Glue
from gpukern.ode._jacobians._evaluators import evaluator, function_of, room_for
from gpukern.ode._jacobians._provider import Code, Provider
from gpukern.ode._patterns import Pattern
from gpukern.ode._strategy import Store, Team
from gpukern.ode._system import Form, System, Traced, filled_in, headers_of, in_namespace
from gpukern.ode._workspace import Workspace


class Product(NamedTuple):
    """The code for J v."""

    function: Traced
    needs_colours: bool  # for entries, since its components have work on v in common


class Functions(NamedTuple):
    """The derivatives in one form: for one thread, or for a team."""

    product: Product
    drift: Traced | None  # df/dt, unless that is 0
    matrix: Traced | None = None  # each entry of the pattern
    local: Product | None = None  # without the wide couplings

    @property
    def needs_warps(self) -> bool:
        products = [x.function for x in (self.product, self.local) if x]
        return any(x.teamwork for x in (*products, self.drift) if x)


@dataclass(frozen=True)
class Exact:
    """A traced right-hand side's derivatives, in one form or both."""

    pattern: Pattern
    local_pattern: Pattern | None
    alone: Functions | None
    shared: Functions | None

    def provider(self, system: System) -> Provider:
        whole = self._provider(system, self.pattern, is_local=False)
        if not self.local_pattern:
            return whole
        return whole._replace(local=self._provider(system, self.local_pattern, is_local=True))

    def _provider(self, system: System, pattern: Pattern, *, is_local: bool) -> Provider:
        forms = [x for x in (self.alone, self.shared) if x]
        return Provider(
            pattern,
            functools.partial(self._write, system, is_local),
            needs_colours=any(
                _for_entries(x, is_local).needs_colours for x in forms if not x.matrix
            ),
            needs_warps=forms[0].needs_warps,
        )

    def _write(self, system: System, is_local: bool, workspace: Workspace, glue: Glue) -> Code:
        problem, is_alone = system.problem, workspace.strategy.team == Team.THREAD
        functions = (self.alone or self.shared) if is_alone else (self.shared or self.alone)
        assert functions
        product, drift, matrix = functions.product, functions.drift, functions.matrix
        local = functions.local if is_local else None
        used = {
            "gk_product": product.function,
            "gk_drift": drift,
            "gk_matrix": matrix,
            "gk_local": local.function if local else None,
        }
        if product.function.form == Form.WHOLE:
            memory = workspace.near(problem.dtype, problem.size)
        else:
            memory = room_for(workspace, *used.values())
        arguments = glue.placeholders["RHS_ARGUMENTS"]

        def evaluating(name: str) -> str:
            if not (function := used[name]):
                return "AllZeros()"
            own = arguments if name == "gk_drift" else f", v{arguments}"
            return evaluator(function.form, f"::{name}", own, memory)

        if matrix:
            call = f"::gk_matrix::jacobian(t, y, more{arguments})"
            filling = f"filling<SpelledOut>({function_of(call)})"
        else:
            way = "ByColours" if _for_entries(functions, is_local).needs_colours else "OneByOne"
            filling = f"filling<{way}>({evaluating('gk_local' if local else 'gk_product')})"
        direction = f"InThread<{C_TYPES[problem.dtype.name]}, 1>"
        if workspace.strategy.store != Store.STREAMING:
            direction = workspace.near(problem.dtype, problem.size)
        parts = ", ".join([filling, evaluating("gk_product"), evaluating("gk_drift")])
        before, after = filled_in("jacobians/exact.cuh"), {}
        for name, function in used.items():
            if function:
                before |= headers_of(function)
                after[f"<{name}>"] = in_namespace(name, function.text)
        return Code(f"exact<{direction}>({parts})", before, after)


def _for_entries(functions: Functions, is_local: bool) -> Product:
    return functions.local if is_local and functions.local else functions.product
