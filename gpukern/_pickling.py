"""The version of our pickles, and those of arrays. docs/clusters.md describes the format.

Pickles name `load_array` in this module, so neither may ever be renamed.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from gpukern._array import asarray
from gpukern._core import DeviceArray

State = dict[str, Any]

# Raise it when an older release would misread a state, and go on reading all the earlier ones.
FORMAT = 4


def stamp(state: State) -> State:
    return {"format": FORMAT, **state}


def unstamp(state: State, what: str) -> State:
    """The state without its version, if this release can read it. The first pickles had none."""
    rest = dict(state)
    if (version := rest.pop("format", 0)) > FORMAT:
        import pickle

        raise pickle.UnpicklingError(
            f"this {what} was pickled in format {version}, and this release of gpukern reads "
            f"formats up to {FORMAT}; upgrade gpukern"
        )
    return rest


def added_attributes(obj: object, *own: str) -> State:
    """What the user, or a subclass, has stored on one of our objects besides its `own`."""
    return {name: value for name, value in vars(obj).items() if name not in own}


def reduce_array(array: DeviceArray, protocol: int) -> tuple[Callable[..., Any], tuple[State]]:
    return load_array, (stamp({"values": np.asarray(array)}),)


def load_array(state: State) -> DeviceArray:
    return asarray(unstamp(state, "DeviceArray")["values"])
