"""From a trace to a version of the function, which serves calls for as long as it is current."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpukern._array import asarray
from gpukern._core import Device, DeviceArray, is_capturing
from gpukern._errors import warn_of_imaginary_parts
from gpukern._trace._checking import check
from gpukern._trace._fuse._calls import FlatCall, is_array
from gpukern._trace._fuse._preparing import prepare
from gpukern._trace._fuse._programs import program_for
from gpukern._trace._fuse._steps import Run
from gpukern._trace._graph import in_order, separate
from gpukern._trace._tracer import Trace

MAX_CHECKED_SIZE = 2**16  # A real call on larger arrays would cost more than the compile.


class Version(NamedTuple):
    run: Run | None
    is_current: Callable[[], bool]
    table_bytes: int = 0  # that it keeps on the device


AS_IT_IS = Version(None, lambda: True)


def _waits_for(device: Device) -> bool:
    """It cannot while a graph is being captured."""
    if is_capturing():
        return False
    device.synchronize()
    return True


def _can_be_checked(traced: Trace, values: Sequence[Any]) -> bool:
    arrays = [*in_order(traced.roots), *filter(is_array, values)]
    is_small = all(x.size <= MAX_CHECKED_SIZE for x in arrays)
    return is_small and all(abs(x) < 2**63 for x in values if type(x) is int)


def _is_table(constant: Any) -> bool:
    return type(constant) is np.ndarray and bool(constant.shape)


def _for_launch(constant: Any, device: Device) -> Any:
    if _is_table(constant):
        return asarray(constant, None, device)
    return constant if type(constant) is DeviceArray else constant.item()


def _uploading(run: Run, places: list[int], device: Device) -> Run:
    def upload_and_run(values: Sequence[Any]) -> Any:
        return run([asarray(x, None, device) if k in places else x for k, x in enumerate(values)])

    return upload_and_run


def _warning(run: Run, name: str) -> Run:
    def warn_and_run(values: Sequence[Any]) -> Any:
        warn_of_imaginary_parts(name)
        return run(values)

    return warn_and_run


class Builder:
    def __init__(self, function: FlatCall, name: str, *, for_any_shape: bool) -> None:
        self._function, self._name, self._for_any_shape = function, name, for_any_shape
        self._checked: set[int] = set()  # the hashes of structures

    def build(self, traced: Trace, values: Sequence[Any]) -> Version:
        """A function that meets no device array is NumPy's to compute."""
        structure, constants = separate(prepare(traced.roots))
        device = next((x.device for x in (*values, *constants) if type(x) is DeviceArray), None)
        if device is None:
            return AS_IT_IS
        digest = hash(structure)
        if digest not in self._checked and _can_be_checked(traced, values) and _waits_for(device):
            given = [x.reshape(x.shape or (1,)) if is_array(x) else x for x in values]
            check(traced, self._function, given)
            self._checked.add(digest)
        bind = program_for(
            structure,
            len(values),
            self._name,
            device,
            is_tuple=traced.is_tuple,
            for_any_shape=self._for_any_shape,
        )
        run = bind(*[_for_launch(x, device) for x in constants])
        if on_host := [k for k, x in enumerate(values) if type(x) is np.ndarray]:
            run = _uploading(run, on_host, device)
        if structure.drops_imaginary_parts:
            run = _warning(run, self._name)
        # Tables serve again only once they have arrived: a later call may be on another stream,
        # and a graph's uploads run only when it does.
        sizes = [x.nbytes for x in constants if _is_table(x)]
        if sizes and not (traced.is_current() and _waits_for(device)):
            return Version(run, lambda: False, sum(sizes))
        return Version(run, traced.is_current, sum(sizes))
