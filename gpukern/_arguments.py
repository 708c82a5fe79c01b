"""What a pointer parameter takes besides device arrays."""

import operator
from typing import Any, SupportsIndex

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gpukern._core import Device, DeviceArray, Stream, empty


class Pointer:
    """A raw device address, as an argument. Nothing but its alignment can be checked."""

    __slots__ = ("_address",)

    def __init__(self, address: SupportsIndex) -> None:
        self._address = operator.index(address)
        if not 0 <= self._address < 2**64:
            raise OverflowError("an address must be from 0 to 2^64 - 1")

    @property
    def address(self) -> int:
        """The address."""
        return self._address

    def __repr__(self) -> str:
        return f"Pointer({self._address:#x})"


class HostArgument:
    """A NumPy array for which a launch makes a temporary device array."""

    _uploads = _downloads = False

    def __init__(self, host: NDArray[Any]) -> None:
        name = f"gk.{type(self).__name__}"
        if not isinstance(host, np.ndarray):
            raise TypeError(f"{name} takes a NumPy array, not {type(host).__name__}")
        if self._downloads and not host.flags.writeable:
            raise ValueError(f"{name} writes to its array, but this one is read-only")
        self._host = host

    def _stage(self, device: Device, stream: Stream | None) -> DeviceArray:
        array = empty(self._host.shape, self._host.dtype, device=device, stream=stream)
        if self._uploads:
            array.set(self._host, stream=stream)
        else:
            array.fill(np.zeros((), array.dtype), stream=stream)
        return array

    def _finish(self, array: DeviceArray, stream: Stream | None) -> None:
        if self._downloads:
            array.get(self._host, stream=stream)


class In(HostArgument):
    """Host data that is uploaded for one launch."""

    _uploads = True

    def __init__(self, host: ArrayLike) -> None:
        super().__init__(np.asanyarray(host))  # A mask must reach set(), which refuses it.


class Out(HostArgument):
    """A NumPy array that receives a kernel's output; the launch waits for it.

    It is not uploaded: the kernel gets zeros, and what it does not write comes back as 0.
    """

    _downloads = True


class InOut(HostArgument):
    """A NumPy array that is uploaded, and copied back after the launch, which waits for it."""

    _uploads = _downloads = True
