"""The C++ for observables, events and actions, which see the whole state.

See kernels/ode/observers.cuh.
"""

import numpy as np

from gpukern._compile import C_TYPES
from gpukern.ode._glue import Glue
from gpukern.ode._strategy import Team
from gpukern.ode._system import Call, Sharing, System
from gpukern.ode._workspace import Workspace


def _memory(size: int, workspace: Workspace) -> str:
    """For the arrays that a trace keeps."""
    if not size:
        return "nullptr"
    is_block = workspace.strategy.team == Team.BLOCK
    place = (workspace.of_each_block if is_block else workspace.in_memory)(np.uint8, size)
    return f"{place}::in(store.space)"


def _together(call: Call, arguments: str, workspace: Workspace, put: str) -> str:
    """They use `store`, `t` and `y`. `arguments` follow the leading ones, each after a comma."""
    gauge = call.gauge
    assert gauge
    value, ctype = f"::{call.name}({', '.join(call.leading)}{arguments})", C_TYPES[gauge.dtype.name]
    if gauge.sharing in (Sharing.ALONE, Sharing.SUMS):
        name, index = ("alone", "") if gauge.sharing == Sharing.ALONE else ("sums", "int i, ")
        work = f"more[0] = {value}" if gauge.returns else value
        fill = f"[&]({index}{ctype} (&more)[{gauge.length}]) {{ {work}; }}"
        return f"observe_{name}<{ctype}, {gauge.length}>(store.team, {fill}, {put});"
    each = f"observe_each<{gauge.length}>(store.team, [&](int i) {{ return {value}; }}, {put});"
    if gauge.sharing == Sharing.EACH:
        return each
    space = call.name.rpartition("::")[0]
    return (
        f"::{space}::Shared more; more.memory = {_memory(gauge.bytes, workspace)}; "
        f"::{space}::prepare(store.team, t, y, more{arguments}); {each}"
    )


def _action(call: Call, arguments: str, workspace: Workspace) -> str:
    """It fills `next`; see kernels/ode/actions.cuh."""
    put = "[&](int i, auto value) { next[i] = cast<Number>(value); }"
    if call.gauge:
        return _together(call, arguments, workspace, put)
    value = f"::{call.name}({', '.join(call.leading)}{arguments})"
    if "i" in call.leading:
        return f"observe_each<size>(store.team, [&](int i) {{ return {value}; }}, {put});"
    return f"if (store.team.rank() == 0) {value};"


def placeholders(system: System, glue: Glue, workspace: Workspace) -> dict[str, str]:
    """Those of solve.cu."""
    together, alone, observing = "", "", ""
    for number, call in enumerate(system.events):
        arguments = glue.own_arguments[call.name]
        if call.gauge:
            put = f"[&](int, double level) {{ put({number}, level); }}"
            together += f"{{ {_together(call, arguments, workspace, put)} }} "
        else:
            alone += f"put({number}, ::{call.name}({', '.join(call.leading)}{arguments})); "
    if observer := system.observer:
        observing = _together(observer, glue.own_arguments[observer.name], workspace, "put")
    events = f"{together}if (store.team.rank() == 0) {{ {alone} }}" if together else alone
    actions = "".join(
        f"if (event == {event}) {{ {_action(call, glue.own_arguments[call.name], workspace)} }} "
        for (event, _), call in zip(system.problem.sources.actions, system.actions, strict=True)
    )
    return {"EVENT_CALLS": events, "OBSERVER": observing, "ACTION_CALLS": actions}
