"""The providers of kernels/ode/jacobians/given.cuh."""

from dataclasses import dataclass

from gpukern.ode._glue import Glue
from gpukern.ode._jacobians._differences import pattern_for
from gpukern.ode._jacobians._evaluators import evaluator, function_of, room_for
from gpukern.ode._jacobians._matrices import Layout
from gpukern.ode._jacobians._provider import Code, Provider
from gpukern.ode._patterns import Pattern
from gpukern.ode._system import JAC_NAMESPACE, Form, System, Traced, filled_in
from gpukern.ode._workspace import Workspace

MOST_ELEMENTS_AT_ONCE = 2**22


@dataclass(frozen=True)
class Compiled:
    """Sources.jac, which is CUDA C or has been traced."""

    pattern: Pattern | None  # by component
    bands: tuple[int, int] | None  # if a whole result is packed

    def provider(self, system: System) -> Provider:
        assert system.jac
        jac, problem = system.problem.sources.jac, system.problem
        traced = jac if isinstance(jac, Traced) else None
        is_by_place = not traced and "i" in system.jac.leading
        is_at_once = traced.form == Form.WHOLE if traced else not is_by_place
        rows, columns = Layout(problem.size, self.bands).shape
        if is_at_once and rows * columns > MOST_ELEMENTS_AT_ONCE:
            raise ValueError(
                f"a jac may fill {MOST_ELEMENTS_AT_ONCE:,} elements, not {rows:,} x {columns:,}. "
                "Give narrow lband and uband, or write it as jac(i, j, t, y)"
            )
        layout = f"Packed<{self.bands[1]}>" if self.bands else "Square"

        def write(workspace: Workspace, glue: Glue) -> Code:
            if is_at_once:
                memory = workspace.near(problem.dtype, rows * columns)
            else:
                memory = room_for(workspace, traced)
            function = function_of(glue.placeholders["JAC_CALL"])
            if traced:
                arguments = glue.placeholders["JAC_ARGUMENTS"]
                jac = evaluator(traced.form, f"::{JAC_NAMESPACE}", arguments, memory)
            elif is_by_place:
                jac = f"element_by_element({function})"
            else:
                jac = f"all_by_one<{memory}, {rows * columns}>({function})"
            expression = f"compiled<{'ByPlace' if is_by_place else layout}>({jac})"
            return Code(expression, filled_in("jacobians/given.cuh"), {})

        return Provider(
            pattern_for(system, self.pattern),
            write,
            is_exact=False,
            needs_colours=False,
            needs_warps=bool(traced and traced.teamwork),
        )


@dataclass(frozen=True)
class Uploaded:
    """A matrix on the host, or a function there."""

    pattern: Pattern  # by component
    is_constant: bool

    def provider(self, system: System) -> Provider:
        expression = f"Uploaded<{str(self.is_constant).lower()}>()"
        return Provider(
            pattern_for(system, self.pattern),
            lambda workspace, glue: Code(expression, filled_in("jacobians/given.cuh"), {}),
            is_exact=False,
            is_constant=self.is_constant,
            needs_colours=False,
        )
