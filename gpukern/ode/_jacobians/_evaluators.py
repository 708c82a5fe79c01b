"""The C++ for those in kernels/ode/jacobians/evaluators.cuh."""

from typing import Any

import numpy as np

from gpukern.ode._system import Form, Traced
from gpukern.ode._workspace import Workspace


def function_of(call: str) -> str:
    return f"[&](int i, double t, State y, auto &&more, auto v) {{ return {call}; }}"


def kept_bytes(function: Traced | None) -> int:
    return function.teamwork.bytes if function and function.teamwork else 0


def room(workspace: Workspace, dtype: Any, count: int) -> str:
    """It takes no memory for no elements."""
    return workspace.near(dtype, count) if count else "InThread<unsigned char, 1>"


def room_for(workspace: Workspace, *functions: Traced | None) -> str:
    """For the kept arrays of any one of them."""
    return room(workspace, np.uint8, max(map(kept_bytes, functions)))


def evaluator(form: Form, namespace: str, arguments: str, memory: str) -> str:
    """For the functions that the tracer has written. `arguments` follow those that a right-hand
    side has. `memory` is for the kept arrays or, in the form for one thread, for the result."""
    if form == Form.WHOLE:
        return f"all_by_one<{memory}, 0>({function_of(f'{namespace}::rhs(t, y, more{arguments})')})"
    if form == Form.COMPONENT:
        return f"element_by_element({function_of(f'{namespace}::rhs(i, t, y{arguments})')})"
    call = f"{namespace}::prepare(team, t, y, shared{arguments})"
    fill = f"[&](auto &team, double t, State y, {namespace}::Shared &shared, auto v) {{ {call}; }}"
    element = function_of(f"{namespace}::rhs(i, t, y, more{arguments})")
    return f"after_passes<{namespace}::Shared, {memory}>({fill}, {element})"
