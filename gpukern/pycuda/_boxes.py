"""Copies of blocks of rows, between memory of any two pitches."""

import operator
from collections.abc import Sequence
from typing import Any, NoReturn

import numpy as np
from numpy.lib.array_utils import byte_bounds
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

import gpukern as gk
from gpukern import _core
from gpukern.pycuda._context import MAX_PITCH, native_stream
from gpukern.pycuda._errors import TEXTURES, LogicError, refuse
from gpukern.pycuda._memory import address_of, device_bytes, host_array, host_bytes


def _host_span(buffer: Any) -> NDArray[np.uint8]:
    """The bytes from a buffer's first element to its end, with any gaps between its rows."""
    if (array := host_array(buffer)).flags.forc:
        return host_bytes(array)
    first = array[(slice(1),) * array.ndim].reshape(-1).view(np.uint8)
    size = byte_bounds(array)[1] - array.ctypes.data
    return as_strided(first, (size,), (1,))


class Memcpy2D:
    """A copy of `height` rows of `width_in_bytes`. Set its ends and pitches, and call it.

    A copy that leaves its pitch or its memory raises LogicError. The ends may overlap.
    """

    width_in_bytes = height = 0
    src_x_in_bytes = src_y = src_pitch = 0
    dst_x_in_bytes = dst_y = dst_pitch = 0

    def __init__(self) -> None:
        self._ends: dict[str, tuple[bool, Any]] = {}  # whether it is on the host, and the memory

    def set_src_host(self, buffer: Any) -> None:
        """Copy from an array or other buffer."""
        self._ends["src"] = True, _host_span(buffer)

    def set_dst_host(self, buffer: Any) -> None:
        """Copy into an array or other buffer."""
        self._ends["dst"] = True, _host_span(buffer)

    def set_src_device(self, devptr: Any) -> None:
        """Copy from an allocation or an address."""
        address_of(devptr)
        self._ends["src"] = False, devptr

    def set_dst_device(self, devptr: Any) -> None:
        """Copy into an allocation or an address."""
        address_of(devptr)
        self._ends["dst"] = False, devptr

    set_src_unified, set_dst_unified = set_src_host, set_dst_host

    def set_src_array(self, array: Any) -> NoReturn:
        """Textures are not supported."""
        refuse(TEXTURES, "a copy of an Array")

    set_dst_array = set_src_array

    def _number(self, name: str) -> int:
        if (value := operator.index(getattr(self, name))) < 0:
            raise LogicError(f"{name} cannot be negative ({value})")
        return value

    def _depth(self) -> int:
        return 1

    def _layers(self, end: str) -> tuple[int, int]:
        """The first layer of an end, and the rows in each."""
        return 0, 0

    def _box(self, end: str, shape: Sequence[int]) -> Any:
        """One end, as an array of layers of rows of bytes."""
        if end not in self._ends:
            raise LogicError(f"call set_{end}_host() or set_{end}_device() before the copy")
        depth, height, width = shape
        x, y, pitch = (self._number(f"{end}_{name}") for name in ("x_in_bytes", "y", "pitch"))
        z, rows = self._layers(end)
        if z + depth == 1:
            rows = y + height
        elif rows < y + height:
            raise LogicError(f"{end}_height is {rows}, less than {end}_y + height ({y + height})")
        if (z + depth) * rows == 1 and pitch == 0:
            pitch = x + width
        if not x + width <= pitch <= MAX_PITCH:
            raise LogicError(
                f"{end}_pitch is {pitch}, but must be from {end}_x_in_bytes + width_in_bytes "
                f"({x + width}) to {MAX_PITCH}"
            )
        start, strides = (z * rows + y) * pitch + x, (rows * pitch, pitch, 1)
        size = start + ((depth - 1) * rows + height - 1) * pitch + width
        on_host, memory = self._ends[end]
        if not on_host:
            span = device_bytes(memory, size)
            where = span.ptr + start, np.uint8, shape, strides
            return _core.borrow_memory(span.device, span, *where, span._readonly)
        if size > memory.size:
            raise LogicError(f"cannot access {size} bytes of a host buffer of {memory.size} bytes")
        return np.ndarray(shape, np.uint8, memory, start, strides)

    def __call__(self, stream: Any = None, aligned: bool = False) -> None:
        """Copy. With a stream, it does not wait for page-locked memory. Any alignment serves."""
        queue = None if isinstance(stream, int) else native_stream(stream)
        shape = self._depth(), self._number("height"), self._number("width_in_bytes")
        if 0 in shape:
            return
        target, source = self._box("dst", shape), self._box("src", shape)
        if _may_overlap(target, source):
            on_host = isinstance(source, np.ndarray)
            staged = gk.empty(shape, np.uint8, device=None if on_host else source.device)
            _core.copy_box(staged, source, queue, False)
            source = staged
        _core.copy_box(target, source, queue, queue is None)


def _may_overlap(*boxes: Any) -> bool:
    starts = [box.ctypes.data if isinstance(box, np.ndarray) else box.ptr for box in boxes]
    sizes = [1 + sum((n - 1) * s for n, s in zip(x.shape, x.strides, strict=True)) for x in boxes]
    return bool(max(starts) < min(map(operator.add, starts, sizes)))


class Memcpy3D(Memcpy2D):
    """As `Memcpy2D`, for `depth` layers. `src_height` and `dst_height` are the rows in a layer."""

    depth = 0
    src_z = src_height = src_lod = 0
    dst_z = dst_height = dst_lod = 0

    def _depth(self) -> int:
        return self._number("depth")

    def _layers(self, end: str) -> tuple[int, int]:
        return self._number(f"{end}_z"), self._number(f"{end}_height")
