"""Finding the addresses through which a kernel could write to memory that tuning has not copied."""

import contextlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gpukern import _core, _devices
from gpukern._arguments import HostArgument
from gpukern._array import share_array
from gpukern._compile import CType, is_const, pointees
from gpukern._core import Kernel
from gpukern._ctypes_structs import as_record
from gpukern._errors import Error
from gpukern._nested import map_values

_WORD = 8
_LOWEST_GPU_ADDRESS = 2**32


def refusal(kernel: Kernel, what: str) -> TypeError:
    return TypeError(
        f"cannot tune {kernel.name}: {what}, and the memory there cannot be copied. Pass it as an "
        "array, or compare blocks with gk.benchmark() on data that you can spare"
    )


def _can_write(ctype: CType) -> bool:
    """Whether a value of this type may lead to memory that is not const."""
    return any(
        target.name != "function" and (not is_const(target) or _can_write(target))
        for target in pointees(ctype)
    )


def _words(value: Any) -> NDArray[np.uint64]:
    """All in an array or a number that could be an address."""
    data: Any = value._host if isinstance(value, HostArgument) else share_array(value)
    if isinstance(value, int) and 0 < value < 2**64:
        data = np.uint64(value)
    elif isinstance(value, np.generic | np.ndarray):
        data = value
    if data is None or data.dtype.kind not in "iuV" or data.itemsize % _WORD:
        return np.empty(0, np.uint64)
    return np.frombuffer(np.asarray(data).tobytes(), np.uint64)


def _is_in_our_memory(words: NDArray[np.uint64]) -> bool:
    """Only memory whose `ptr` was read can have its address in a number."""
    starts, ends = np.sort(np.frombuffer(_core.revealed_spans(), np.uint64).reshape(-1, 2), 0).T
    return bool((starts.searchsorted(words, "right") > ends.searchsorted(words, "right")).any())


def _is_on_a_gpu(words: NDArray[np.uint64]) -> bool:
    """For other libraries' memory. A table of addresses shows in its first few large numbers."""
    large = words[words >= _LOWEST_GPU_ADDRESS][:64].tolist() if _devices.started_gpus() else []
    return any(_core.gpu_index_of(word) >= 0 for word in large)


def _check(kernel: Kernel, what: str, ctypes: Sequence[CType], value: Any) -> None:
    """`ctypes` are those of data that the launch takes as it is. If they show no pointer, or are
    not known, the values are searched."""
    if any(map(_can_write, ctypes)):
        raise refusal(kernel, f"{what} holds pointers that are not to const")
    if any(list(pointees(ctype)) for ctype in ctypes):
        return
    found: list[NDArray[np.uint64]] = []
    map_values(lambda item: found.append(_words(item)), value)
    if any(_is_in_our_memory(words) or _is_on_a_gpu(words) for words in found if words.size):
        raise refusal(kernel, f"{what} holds an address")


def refuse_hidden_pointers(kernel: Kernel, arguments: Sequence[Any]) -> None:
    declared = kernel._traits.info.declared
    for number, value in enumerate(map(as_record, arguments)):
        if not declared:
            _check(kernel, f"argument {number + 1}", [], value)
        elif value is not None:
            name, ctype = declared[number]
            is_raw = isinstance(value, np.generic | np.ndarray)
            _check(kernel, f"argument '{name}'", [ctype] if is_raw else [*pointees(ctype)], value)
    for variable in kernel._traits.variables():
        words = None
        with contextlib.suppress(Error):  # A cubin lists its shared arrays too.
            memory = kernel._traits.build.raw_variable(variable.symbol)
            words = memory[: memory.size // _WORD * _WORD].view(np.uint64)
        ctypes = [variable.ctype] if variable.ctype else []
        _check(kernel, f"variable '{variable.name}'", ctypes, words)
