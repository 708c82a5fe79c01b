"""A module's code as plain data, for pickles."""

import os
import pickle

from gpukern._compile import (
    Compiled,
    Edit,
    Rendering,
    Snapshot,
    Unit,
    describe_cubin,
    describe_ptx,
)
from gpukern._errors import CompileError
from gpukern._pickling import State


def save(code: Unit | Compiled, capability: tuple[int, int] | None) -> State:
    """`capability` is one that it has been compiled for, if it came from files."""
    if isinstance(code, Compiled):
        return {"ptx": code.ptx} if code.ptx else {"cubin": code.cubin}
    snapshot = code.includes.snapshot()
    state = {
        "template": code.source.template,
        "source": code.source.text,
        "substitutions": list(map(tuple, code.source.edits)),
        "path": code.path,
        "options": code.given_options,
        "prelude": code.prelude,
        "includes": list(snapshot.links),
        "headers": dict(snapshot.texts),
    }
    if capability and not code.includes.is_complete:
        _require_no_files(state, capability)
    return state


def _require_no_files(state: State, capability: tuple[int, int]) -> None:
    """Only the compiler knows whether an `#include MACRO` is used, and for a file of the user's."""

    def nowhere(path: str) -> str:
        return os.devnull + os.path.abspath(path)

    moved = {
        "path": nowhere(state["path"] or "source"),
        "includes": [(nowhere(x), name, y and nowhere(y)) for x, name, y in state["includes"]],
        "headers": {nowhere(path): text for path, text in state["headers"].items()},
    }
    try:
        _load_unit(state | moved).compile(capability, typed=False)
    except CompileError as error:
        raise pickle.PicklingError(
            "this Module cannot be pickled with its headers, since a macro computes the name "
            'of one, or it has an #embed; write the name in the directive, as in #include "name.h"'
        ) from error


def _load_unit(state: State) -> Unit:
    edits = tuple(Edit(*edit) for edit in state["substitutions"])
    return Unit(
        Rendering(state["template"], state["source"], edits),
        state["path"],
        state["options"],
        prelude=state["prelude"],
        snapshot=Snapshot(tuple(state["includes"]), tuple(state["headers"].items())),
        whole_program=True,
    )


def load(state: State) -> Unit | Compiled:
    if "ptx" in state:
        return describe_ptx(state["ptx"])
    if "cubin" in state:
        return describe_cubin(state["cubin"], "the pickled module")
    return _load_unit(state)
