"""Where a GPUArray's elements are: its layout, its views, and copies to and from the host."""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

import gpukern as gk
from gpukern import _core
from gpukern.pycuda._context import Stream, native_stream
from gpukern.pycuda._errors import warn
from gpukern.pycuda._host import pagelocked_empty
from gpukern.pycuda._memory import DeviceAllocation, TypedMemory, address_of, device_of, mem_alloc
from gpukern.pycuda._occupancy import splay

Allocator = Callable[[int], Any]
Extents = tuple[int, ...]


class Flags(NamedTuple):
    """An array's contiguity. `forc` is either kind."""

    c_contiguous: bool
    f_contiguous: bool
    forc: bool


def to_shape(shape: Any) -> Extents:
    is_sequence = isinstance(shape, tuple) or np.iterable(shape)
    extents = tuple(map(operator.index, shape if is_sequence else [shape]))
    if extents and min(extents) < 0:
        raise ValueError(f"a shape cannot have a negative extent: {extents}")
    return extents


def packed_strides(shape: Extents, itemsize: int, axes: Sequence[int]) -> Extents:
    """Strides without gaps. `axes` runs from the slowest to the fastest."""
    strides = [0] * len(shape)
    for axis in reversed(axes):
        strides[axis] = itemsize
        itemsize *= shape[axis] or 1
    return tuple(strides)


def axes_in_order(order: str, rank: int) -> range:
    if order not in ("C", "F"):
        raise ValueError(f"order must be 'C' or 'F', not {order!r}")
    return range(rank) if order == "C" else range(rank)[::-1]


@functools.lru_cache(maxsize=256)
def _flags(shape: Extents, strides: Extents, itemsize: int) -> Flags:
    def is_packed(order: str) -> bool:
        packed = packed_strides(shape, itemsize, axes_in_order(order, len(shape)))
        axes = zip(shape, strides, packed, strict=True)
        return 0 in shape or all(extent == 1 or ours == wanted for extent, ours, wanted in axes)

    return Flags(is_packed("C"), is_packed("F"), is_packed("C") or is_packed("F"))


def axes_of(array: Any) -> Sequence[int]:
    """An array's axes, from the slowest in memory to the fastest."""
    if array.ndim < 2 or (flags := array.flags).c_contiguous:
        return range(array.ndim)
    if flags.f_contiguous:
        return range(array.ndim)[::-1]
    return sorted(range(array.ndim), key=lambda axis: -abs(array.strides[axis]))


class Storage(TypedMemory):
    """The part of GPUArray that computes nothing."""

    # For the result of a reduction, which get() is likely to wait for. A reduction of that one
    # element reaches the host through mapped memory: on an H100, 5 to 9 us sooner than a download.
    _is_awaited = False

    def __init__(
        self,
        shape: Any,
        dtype: DTypeLike,
        allocator: Allocator | None = mem_alloc,
        base: Any = None,
        gpudata: Any = None,
        strides: Sequence[int] | None = None,
        order: str = "C",
    ) -> None:
        shape, dtype = to_shape(shape), np.dtype(dtype)
        if dtype.hasobject:
            raise TypeError("a GPUArray cannot hold Python objects")
        if strides is None:
            strides = packed_strides(shape, dtype.itemsize, axes_in_order(order, len(shape)))
        strides = tuple(map(operator.index, strides))
        if len(strides) != len(shape):
            raise ValueError(f"shape {shape} does not go with strides {strides}")
        if gpudata is None and min(strides, default=0) < 0:
            raise ValueError(f"a new array cannot have negative strides: {strides}")
        self._describe(shape, dtype, strides, allocator or mem_alloc)
        extent = sum(map(operator.mul, strides, shape)) - sum(strides) + dtype.itemsize
        if isinstance(gpudata, DeviceAllocation) and self.size and extent > gpudata._live().size:
            raise ValueError(f"it needs {extent} bytes, and gpudata has {gpudata._live().size}")
        self.base = base
        self.gpudata = self.allocator(extent) if gpudata is None and self.size else gpudata
        self._device: gk.Device = (
            base._device if isinstance(base, Storage) else device_of(self.gpudata)
        )

    def _describe(
        self, shape: Extents, dtype: np.dtype[Any], strides: Extents, allocator: Allocator
    ) -> None:
        self.shape, self.dtype, self.strides, self.allocator = shape, dtype, strides, allocator
        self.itemsize = dtype.itemsize
        self.size = self.mem_size = math.prod(shape)
        self.nbytes = self.size * self.itemsize

    def _over(self, dtype: np.dtype[Any], shape: Any, strides: Extents | None) -> gk.DeviceArray:
        """A native array that starts at `gpudata`. None is kept, since that may be freed."""
        if type(self.gpudata) is DeviceAllocation:
            owner: Any = self.gpudata._live()
            address = owner.ptr
        else:
            memory = self.base.gpudata if isinstance(self.base, Storage) else self.gpudata
            owner = memory._live() if isinstance(memory, DeviceAllocation) else self
            address = self.ptr
        return _core.borrow_memory(self._device, owner, address, dtype, shape, strides, False)

    def _native(self, axes: Sequence[int] | None = None) -> gk.DeviceArray:
        """The same elements, with the axes in this order."""
        if axes is None:
            return self._over(self.dtype, self.shape, self.strides)
        shape, strides = [self.shape[k] for k in axes], tuple(self.strides[k] for k in axes)
        return self._over(self.dtype, shape, strides)

    def _flat(self, dtype: np.dtype[Any] | None = None) -> gk.DeviceArray:
        """The elements in the order of memory, or their bytes as another dtype."""
        self._require_contiguous()
        dtype = dtype or self.dtype
        return self._over(dtype, self.nbytes // dtype.itemsize, None)

    @property
    def _grid(self) -> tuple[int, int]:
        """With `_block`, how programs launch what `get_elwise_kernel` gives."""
        return splay(self.size)[0]

    @property
    def _block(self) -> tuple[int, int, int]:
        return splay(self.size)[1]

    def _require_contiguous(self) -> None:
        if self.strides != (self.itemsize,) and not self.flags.forc:
            raise RuntimeError("this needs a contiguous array, and not a strided view; copy() it")

    def _new_like_me(
        self,
        dtype: DTypeLike | None = None,
        shape: Extents | None = None,
        allocator: Allocator | None = None,
    ) -> Self:
        """An array on the same device, and with the same order of axes if it has this shape."""
        if self._device is not gk.current_device():
            with self._device:
                return self._new_like_me(dtype, shape, allocator)
        dtype = self.dtype if dtype is None or dtype is self.dtype else np.dtype(dtype)
        shape = self.shape if shape is None else shape
        if len(shape) < 2:
            strides = (dtype.itemsize,) * len(shape)
        else:
            axes = axes_of(self) if shape == self.shape else range(len(shape))
            strides = packed_strides(shape, dtype.itemsize, axes)
        if type(self).__init__ is not Storage.__init__ or dtype.hasobject:
            return type(self)(shape, dtype, allocator=allocator or self.allocator, strides=strides)
        # Every operation comes here, and the constructor's checks cost as much as a launch.
        new = object.__new__(type(self))
        new._describe(shape, dtype, strides, allocator or self.allocator)
        new.gpudata = new.allocator(new.nbytes) if new.size else None
        new.base, new._device = None, self._device
        return new

    def _view(
        self, shape: Extents, strides: Extents, dtype: Any = None, address: int | None = None
    ) -> Self:
        dtype, address = dtype or self.dtype, self.ptr if address is None else address
        owner = self.base if isinstance(self.base, Storage) else self
        return type(self)(shape, dtype, self.allocator, owner, address, strides)

    @property
    def ptr(self) -> int:
        """The address of the first element."""
        # A view knows only an address, so it asks whether the memory behind that was freed.
        if isinstance(self.base, Storage):
            self.base.ptr  # noqa: B018
        return 0 if self.gpudata is None else address_of(self.gpudata)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return len(self.shape)

    @property
    def flags(self) -> Flags:
        """Whether it is contiguous."""
        return _flags(self.shape, self.strides, self.itemsize)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        return {
            "shape": self.shape,
            "strides": self.strides,
            "typestr": self.dtype.str,
            "data": (self.ptr, False),
            "stream": None,
            "version": 3,
        }

    def __dlpack__(self, **options: Any) -> Any:
        return self._native().__dlpack__(**options)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._native().__dlpack_device__()

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("a 0-d array has no length")
        return self.shape[0]

    def _matched(self, host: Any) -> NDArray[Any]:
        if not isinstance(host, np.ndarray | np.generic | Storage):
            raise TypeError(f"an array is expected, not {type(host).__name__}")
        if host.size != self.size:
            raise ValueError(f"the GPUArray has shape {self.shape}, but the other has {host.shape}")
        if host.shape != self.shape:
            warn(f"copying between shapes {self.shape} and {host.shape}")
        matched: NDArray[Any] = host.reshape(self.shape) if host.shape != self.shape else host  # type: ignore[assignment]
        return matched

    def set(self, ary: Any, async_: bool = False, stream: Stream | None = None) -> None:
        """Copy in an array of the same dtype and size."""
        source, axes = self._matched(ary), axes_of(self)
        if source.dtype != self.dtype:
            raise ValueError(f"the GPUArray has dtype {self.dtype}, but the other has {ary.dtype}")
        data = source._native(axes) if isinstance(ary, Storage) else source.transpose(axes)  # type: ignore[attr-defined]
        self._native(axes).set(data, stream=native_stream(stream), wait=not async_)

    def set_async(self, ary: Any, stream: Stream | None = None) -> None:
        """As `set`, on a stream. From page-locked memory it does not wait."""
        self.set(ary, True, stream)

    def get(
        self,
        ary: NDArray[Any] | None = None,
        pagelocked: bool = False,
        async_: bool = False,
        stream: Stream | None = None,
    ) -> NDArray[Any]:
        """A copy on the host: `ary`, or a new array with the same order of axes."""
        if ary is None and stream is None and len(self.shape) < 2 and not pagelocked:
            native = self._over(self.dtype, self.shape, self.strides)
            return np.asarray(gk.max(native)) if self._is_awaited else native.get()
        axes, queue = axes_of(self), native_stream(stream)
        if ary is None:
            make: Any = pagelocked_empty if pagelocked else np.empty
            ary = make([self.shape[k] for k in axes], self.dtype)
            if list(axes) != sorted(axes):
                ary = ary.transpose(np.argsort(axes))
        target = self._matched(ary)
        if target is not ary and ary.size and not np.may_share_memory(target, ary):
            raise ValueError(f"this array of shape {ary.shape} has no view of shape {self.shape}")
        self._native(axes).get(target.transpose(axes), stream=queue, wait=not async_)
        return target

    def get_async(
        self, stream: Stream | None = None, ary: NDArray[Any] | None = None
    ) -> NDArray[Any]:
        """As `get`, on a stream. Into page-locked memory it does not wait."""
        return self.get(ary, async_=True, stream=stream)

    def fill(self, value: Any, stream: Stream | None = None) -> Self:
        """Set every element, and return the array."""
        self._native(axes_of(self)).fill(to_native(value), stream=native_stream(stream))
        return self

    def astype(self, dtype: DTypeLike, stream: Stream | None = None) -> Self:
        """A copy with another dtype."""
        result = self._new_like_me(dtype)
        assign(result._native(), self._native(), native_stream(stream))
        return result

    def copy(self) -> Self:
        """A copy without gaps, with the same order of axes."""
        return self.astype(self.dtype)

    __copy__ = copy

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def reverse(self, stream: Stream | None = None) -> Self:
        """A copy with the elements in the opposite order in memory."""
        result = self._new_like_me()
        result._flat().set(self._flat()[::-1], stream=native_stream(stream))
        return result

    def reshape(self, *shape: Any, order: str = "C") -> Self:
        """A view that lays a shape, in this order, over the same memory."""
        wanted = shape[0] if len(shape) == 1 and np.iterable(shape[0]) else shape
        extents = self._flat().reshape(tuple(wanted)).shape
        axes = axes_in_order(order, len(extents))
        strides = packed_strides(extents, self.itemsize, axes)
        same = (extents, strides) == (self.shape, self.strides)
        return self if same else self._view(extents, strides)

    def ravel(self) -> Self:
        """A 1-D view, in the order of memory."""
        return self.reshape(self.size)

    def view(self, dtype: DTypeLike | None = None) -> Self:
        """A view of the bytes as another dtype. The fastest axis changes its length."""
        axes = axes_of(self)
        seen = self._native(axes).view(dtype)
        back = [axes.index(axis) for axis in range(self.ndim)]
        shape, strides = tuple(seen.shape[k] for k in back), tuple(seen.strides[k] for k in back)
        return self._view(shape, strides, seen.dtype)

    def squeeze(self) -> Self:
        """A view without the axes of length 1."""
        kept = self._native([axis for axis, extent in enumerate(self.shape) if extent != 1])
        return self._view(kept.shape, kept.strides)

    def transpose(self, axes: Sequence[int] | None = None) -> Self:
        """A view with the axes in this order, by default reversed."""
        order = range(self.ndim)[::-1] if axes is None else axes
        if sorted(k + self.ndim * (k < 0) for k in order) != list(range(self.ndim)):
            raise ValueError(f"{axes} is no permutation of {self.ndim} axes")
        turned = self._native(order)
        view = self._view(turned.shape, turned.strides)
        view.gpudata = self.gpudata
        return view

    @property
    def T(self) -> Self:
        """A view with the axes reversed."""
        return self.transpose()

    def __getitem__(self, index: Any) -> Self:
        part = self._native()._view_at(index)
        return self._view(part.shape, part.strides, part.dtype, part.ptr)

    def __setitem__(self, index: Any, value: Any) -> None:
        self._native()[index] = to_native(value)


def to_native(value: Any) -> Any:
    return value._native() if isinstance(value, Storage) else value


def assign(target: gk.DeviceArray, source: gk.DeviceArray, stream: gk.Stream | None) -> None:
    """Copies with any cast."""
    with stream or target.device:
        target[...] = source
