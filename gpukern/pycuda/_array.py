"""GPUArray: one native array, with PyCUDA's attributes and dtypes."""

import operator
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike, NDArray

import gpukern as gk
from gpukern import _core
from gpukern.pycuda import _arithmetic, _layout, _memory
from gpukern.pycuda._arithmetic import SCALARS, Ufunc, assign, common_dtype, gives_its_like
from gpukern.pycuda._context import Event, Stream, native_stream
from gpukern.pycuda._errors import TEXTURES, refuse, warn
from gpukern.pycuda._host import pagelocked_empty
from gpukern.pycuda._layout import Extents, axes_of, packed_strides, stored_dtype, with_axes
from gpukern.pycuda._memory import DeviceAllocation, address_of, device_of, mem_alloc, new_array
from gpukern.pycuda._occupancy import splay

Allocator = Callable[[int], Any]


def require_array(value: Any) -> "GPUArray":
    if not isinstance(value, GPUArray):
        raise TypeError(f"a GPUArray is expected, not {type(value).__name__}; see to_gpu()")
    return value


def to_native(value: Any) -> Any:
    return value._native() if isinstance(value, GPUArray) else value


def wrap(native: gk.DeviceArray) -> "GPUArray":
    """`native` is new and has no gaps. Its `gpudata` is made when a program asks for that."""
    array = GPUArray.__new__(GPUArray)
    array._wrapped = native
    return array


def empty_as(
    model: "GPUArray", dtype: Any = None, shape: Extents | None = None, allocator: Any = None
) -> "GPUArray":
    """A GPUArray on the model's device, and with its order of axes unless `shape` is given."""
    dtype = model.dtype if dtype is None else np.dtype(dtype)
    shape, axes = (model.shape, axes_of(model)) if shape is None else (shape, range(len(shape)))
    allocator, device = allocator or model.allocator, model._wrapped.device
    if allocator is mem_alloc and axes == range(len(shape)):
        return wrap(new_array(shape, stored_dtype(dtype), device))
    with device:
        strides = packed_strides(shape, dtype.itemsize, axes)
        return GPUArray(shape, dtype, allocator, strides=strides)


def new_result(operands: Sequence[Any], dtype: DTypeLike, allocator: Any = None) -> "GPUArray":
    """An array of the operands' broadcast shape, made by the first that has that shape."""
    arrays = [x for x in operands if isinstance(x, GPUArray)]
    if not arrays:
        raise TypeError("one operand must be a GPUArray; see to_gpu()")
    shapes = {x.shape for x in operands if not isinstance(x, SCALARS)}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    for x in arrays:
        if x.shape == shape:
            return empty_as(x, dtype, None, allocator) if allocator else x._new_like_me(dtype)
    return empty_as(arrays[0], dtype, shape, allocator)


def apply(
    ufunc: Ufunc, operands: Sequence[Any], dtype: DTypeLike, out: Any = None, stream: Any = None
) -> "GPUArray":
    """`dtype` is that of a new result. As in C, a result of another kind is cast to it."""
    result = new_result(operands, dtype) if out is None else require_array(out)
    natives, target, queue = list(map(to_native, operands)), result._native(), native_stream(stream)
    try:
        ufunc(*natives, out=target, stream=queue)
    except TypeError:  # Any cause but the cast raises again.
        assign(target, ufunc(*natives, stream=queue), queue)
    return result


def reduce(
    reduction: Ufunc, array: "GPUArray", dtype: Any, stream: Any, allocator: Any = None
) -> "GPUArray":
    """A 0-d array. `dtype` is the one that `reduction` gives, if that is not the array's."""
    out = empty_as(require_array(array), dtype, (), allocator)
    reduction(array._native(), out=out._native(), stream=native_stream(stream))
    return out


def _is_operand(value: object) -> bool:
    return isinstance(value, (GPUArray, gk.DeviceArray, *SCALARS))


def _operators(ufunc: Ufunc) -> tuple[Callable[..., Any], ...]:
    """The plain method, the reflected one, and the one that works in place."""

    def plain(self: "GPUArray", other: Any, *, reflected: bool = False) -> Any:
        if type(self) is GPUArray and self.allocator is mem_alloc:
            a, b = self._native(), to_native(other)
            if gives_its_like(a, b):
                return wrap(ufunc(b, a) if reflected else ufunc(a, b))
        if not _is_operand(other):
            return NotImplemented
        operands = (other, self) if reflected else (self, other)
        return apply(ufunc, operands, common_dtype(self, other))

    def in_place(self: "GPUArray", other: Any) -> Any:
        if not _is_operand(other):
            return NotImplemented
        if common_dtype(self, other).kind == "c" and self.dtype.kind != "c":
            raise TypeError(f"a complex result cannot be stored in an array of {self.dtype}")
        return apply(ufunc, (self, other), self.dtype, self)

    return plain, lambda self, other: plain(self, other, reflected=True), in_place


def _comparison(ufunc: Ufunc) -> Any:
    def compare(self: "GPUArray", other: Any) -> Any:
        if isinstance(other, np.ndarray):
            raise TypeError("a GPUArray cannot be compared with a NumPy array; get() it first")
        if not _is_operand(other):
            return NotImplemented
        dtype = self.dtype if isinstance(other, SCALARS) else common_dtype(self, other)
        # PyCUDA compares with a Python float as the double that it is.
        return apply(ufunc, (self, np.float64(other) if type(other) is float else other), dtype)

    return compare


class _Count:
    """A number that the native array has, unless a subclass assigns its own."""

    def __init__(self, name: str) -> None:
        self._read = operator.attrgetter(f"_wrapped.{name}")

    def __get__(self, array: Any, owner: object = None) -> Any:
        return self if array is None else self._read(array)


class GPUArray(_core.Wrapper):
    """An array on the device, as in PyCUDA.

    `allocator(bytes)` gives its memory, unless `gpudata` is memory that exists already, which
    `base` keeps alive. `gk.from_dlpack()` gives a native array over the same elements.
    """

    __array_priority__ = 100
    __array_ufunc__ = None
    __hash__ = None  # type: ignore[assignment]

    allocator: Allocator = staticmethod(mem_alloc)
    base: Any = None
    # A launch takes its address, or asks for `ptr` if that is 0.
    _wrapped: gk.DeviceArray
    # Whether `_wrapped` keeps the memory alive. That of others may be kept by any attribute of this
    # object, which a native array could not hold for long without a cycle that is never collected.
    _holds_memory = True
    _is_view = False  # If so, `base` is all that keeps its memory, and serves its own views too.
    _allocation: DeviceAllocation | None = None
    _gpudata: Any = None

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
        self.allocator, self.base = allocator or mem_alloc, base
        dtype = stored_dtype(np.dtype(dtype))
        if strides is None and order == "C" and gpudata is None and self.allocator is mem_alloc:
            self._wrapped = new_array(shape, dtype)
            return
        shape = np.broadcast_shapes(shape)  # a tuple of valid extents
        if strides is None:
            axes = _layout.axes_in_order(order, len(shape))
            strides = packed_strides(shape, dtype.itemsize, axes)
        strides = tuple(map(operator.index, strides))
        if gpudata is None:
            if min(strides, default=0) < 0:
                raise ValueError(f"a new array cannot have negative strides: {strides}")
            size = _layout.bytes_spanned(shape, strides, dtype.itemsize)
            gpudata = self.allocator(size) if size else None
        self._place(gpudata, dtype, shape, strides)

    def _place(self, gpudata: Any, dtype: np.dtype[Any], shape: Extents, strides: Extents) -> None:
        size = _layout.bytes_spanned(shape, strides, dtype.itemsize)
        if isinstance(gpudata, DeviceAllocation) and min(strides, default=0) >= 0:
            if size > (memory := gpudata._live()).size:
                raise ValueError(f"it needs {size} bytes, and gpudata has {memory.size}")
            self._share(gpudata, _core.restride(memory, 0, dtype, shape, strides))
        else:
            has_base = isinstance(self.base, GPUArray)
            device = self.base._wrapped.device if has_base else device_of(gpudata)
            address = address_of(gpudata) if isinstance(gpudata, int | np.integer) else 0
            native = _core.borrow_memory(device, None, address, dtype, shape, strides, False)
            self._holds_memory, self._allocation, self._wrapped = False, None, native
        self._gpudata, self._is_view = gpudata, False

    def _share(self, allocation: DeviceAllocation, native: gk.DeviceArray) -> None:
        self._wrapped, self._allocation, self._holds_memory = native, allocation, True
        allocation._add_array(self)

    def _let_go(self, allocation: DeviceAllocation) -> None:
        """The allocation is being freed."""
        if allocation is self._allocation:
            self._gpudata, self._holds_memory = allocation, False
            self._wrapped = self._laid_over(None, 0)

    def _laid_over(self, owner: object, address: int) -> gk.DeviceArray:
        like = self._wrapped
        layout = like.dtype, like.shape, like.strides
        return _core.borrow_memory(like.device, owner, address, *layout, False)

    def _native(self) -> gk.DeviceArray:
        return self._wrapped if self._holds_memory else self._laid_over(self, self.ptr)

    def _flat(self, dtype: np.dtype[Any] | None = None) -> gk.DeviceArray:
        """The elements in the order of memory, or their bytes as another dtype."""
        self._require_contiguous()
        native = self._native()
        dtype = native.dtype if dtype is None else dtype
        return _core.restride(native, 0, dtype, native.nbytes // dtype.itemsize, dtype.itemsize)

    def _require_contiguous(self) -> None:
        if not self._wrapped._contiguous and not self.flags.forc:
            raise RuntimeError("this needs a contiguous array, and not a strided view; copy() it")

    def _view(self, native: gk.DeviceArray) -> "GPUArray":
        """`native` is a view of this array's. As in PyCUDA, the result is of no subclass."""
        view = wrap(native)
        view.allocator, view.base = self.allocator, self.base if self._is_view else self
        if self._holds_memory and self.gpudata is not None and self._allocation is not None:
            view._share(self._allocation, native)
            view._gpudata = native.ptr
        else:
            view._place(native.ptr, native.dtype, native.shape, native.strides)
        view._is_view = True
        return view

    def _new_like_me(self, dtype: DTypeLike | None = None, order: str = "C") -> "GPUArray":
        """PyCUDA's hook for results, which a subclass with its own constructor overrides."""
        if type(self) is GPUArray and order == "C":
            return empty_as(self, dtype)
        dtype = self.dtype if dtype is None else np.dtype(dtype)
        axes = axes_of(self) if order == "C" else _layout.axes_in_order(order, self.ndim)
        strides = packed_strides(self.shape, dtype.itemsize, axes)
        with self._wrapped.device:
            return type(self)(self.shape, dtype, allocator=self.allocator, strides=strides)

    size = mem_size = _Count("size")
    itemsize, nbytes, ndim = _Count("itemsize"), _Count("nbytes"), _Count("ndim")

    @property
    def gpudata(self) -> Any:
        """An allocation, an address, or None if there are no elements. It may be replaced."""
        if self._gpudata is None and self._holds_memory and (size := self._wrapped.nbytes):
            memory = _core.restride(self._wrapped, 0, np.uint8, size, 1)
            self._gpudata = DeviceAllocation.__new__(DeviceAllocation)._hold(memory)
            self._share(self._gpudata, self._wrapped)
        return self._gpudata

    @gpudata.setter
    def gpudata(self, gpudata: Any) -> None:
        self._place(gpudata, self._wrapped.dtype, self.shape, self.strides)

    @property
    def shape(self) -> Extents:
        """The extent of each axis. Assigning to it reshapes a contiguous array in place."""
        return self._wrapped.shape

    @shape.setter
    def shape(self, shape: Any) -> None:
        if not np.array_equal(shape, self.shape):
            self._lay_out_as(self.reshape(shape, order=_memory.order_of(self))._wrapped)

    @property
    def strides(self) -> Extents:
        """Bytes between neighbours along each axis."""
        return self._wrapped.strides

    @strides.setter
    def strides(self, strides: Sequence[int]) -> None:
        self._place(self.gpudata, self._wrapped.dtype, self.shape, tuple(strides))

    @property
    def dtype(self) -> np.dtype[Any]:
        """The NumPy element type. Assigning to it is `view` in place."""
        stored = self._wrapped.dtype
        return stored.metadata.get("stands for", stored) if stored.metadata else stored

    @dtype.setter
    def dtype(self, dtype: DTypeLike) -> None:
        self._lay_out_as(self.view(dtype)._wrapped)

    def _lay_out_as(self, native: gk.DeviceArray) -> None:
        self._place(self.gpudata, native.dtype, native.shape, native.strides)

    @property
    def ptr(self) -> int:
        """The address of the first element."""
        if self._holds_memory:
            return self._wrapped.ptr
        if isinstance(self.base, GPUArray):
            self.base.ptr  # noqa: B018, since it raises if the memory was freed
        return 0 if self._gpudata is None else address_of(self._gpudata)

    @property
    def flags(self) -> _layout.Flags:
        """Whether it is contiguous."""
        by_rows, by_columns = self._wrapped._contiguous, self._wrapped.T._contiguous
        return _layout.Flags(by_rows, by_columns, by_rows or by_columns)

    @property
    def _grid(self) -> tuple[int, int]:
        """With `_block`, how programs launch what `get_elwise_kernel` gives."""
        return splay(self.size)[0]

    @property
    def _block(self) -> tuple[int, int, int]:
        return splay(self.size)[1]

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
        return self._wrapped.__dlpack_device__()

    def __len__(self) -> int:
        return len(self._wrapped)

    def __bool__(self) -> bool:
        if self.size != 1:
            raise ValueError(f"an array of {self.size} elements has no truth; use any() or all()")
        return bool(self.get())

    def __repr__(self) -> str:
        return repr(self.get())

    def __str__(self) -> str:
        return str(self.get())

    def __reduce__(self) -> tuple[Any, ...]:
        return to_gpu, (self.get(),)

    # Copies

    def _matched(self, other: Any) -> Any:
        if not isinstance(other, np.ndarray | np.generic | GPUArray):
            raise TypeError(f"an array is expected, not {type(other).__name__}")
        if other.shape == self.shape:
            return other
        if other.size != self.size:
            raise ValueError(
                f"the GPUArray has shape {self.shape}, but the other has {other.shape}"
            )
        warn(f"copying between shapes {self.shape} and {other.shape}")
        return other.reshape(self.shape)

    def _as_stored(self, value: Any) -> Any:
        if isinstance(value, GPUArray) or self.dtype is self._wrapped.dtype:
            return to_native(value)
        return np.asarray(value, self.dtype).view(self._wrapped.dtype)

    def set(self, ary: Any, async_: bool = False, stream: Stream | None = None) -> None:
        """Copy in an array of the same dtype and size."""
        source, axes = self._as_stored(self._matched(ary)), axes_of(self)
        if ary.dtype != self.dtype:
            raise ValueError(f"the GPUArray has dtype {self.dtype}, but the other has {ary.dtype}")
        source = with_axes(source, axes) if isinstance(ary, GPUArray) else source.transpose(axes)
        with_axes(self._native(), axes).set(source, stream=native_stream(stream), wait=not async_)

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
        native = self._native()
        is_plain = native._contiguous and not native.dtype.metadata
        if ary is None and stream is None and is_plain and not pagelocked:
            return native.get()
        axes = axes_of(self)
        if ary is None:
            make: Any = pagelocked_empty if pagelocked else np.empty
            ary = make([self.shape[k] for k in axes], self.dtype)
            if list(axes) != sorted(axes):
                ary = ary.transpose(np.argsort(axes))
        result: NDArray[Any] = self._matched(ary)
        if result is not ary and ary.size and not np.may_share_memory(result, ary):
            raise ValueError(f"this array of shape {ary.shape} has no view of shape {self.shape}")
        if not isinstance(ary, np.ndarray) or ary.dtype != self.dtype:
            given = ary.dtype if isinstance(ary, np.ndarray) else type(ary).__name__
            raise TypeError(f"get() needs a NumPy array of {self.dtype}, not {given}")
        target = self._as_stored(result).transpose(axes)
        with_axes(native, axes).get(target, stream=native_stream(stream), wait=not async_)
        return result

    def get_async(
        self, stream: Stream | None = None, ary: NDArray[Any] | None = None
    ) -> NDArray[Any]:
        """As `get`, on a stream. Into page-locked memory it does not wait."""
        return self.get(ary, async_=True, stream=stream)

    def fill(self, value: Any, stream: Stream | None = None) -> Self:
        """Set every element, and return the array."""
        target = with_axes(self._native(), axes_of(self))
        target.fill(self._as_stored(value), stream=native_stream(stream))
        return self

    def _copy_of(self, source: gk.DeviceArray, dtype: Any = None, stream: Any = None) -> "GPUArray":
        result = self._new_like_me(source.dtype if dtype is None else dtype)
        assign(result._native(), source, native_stream(stream))
        return result

    def astype(self, dtype: DTypeLike, stream: Stream | None = None) -> "GPUArray":
        """A copy with another dtype."""
        return self._copy_of(self._native(), dtype, stream)

    def copy(self) -> "GPUArray":
        """A copy without gaps, with the same order of axes."""
        result = empty_as(self)
        result._native().set(self._native())
        return result

    def __deepcopy__(self, memo: object = None) -> "GPUArray":
        return self.copy()

    __copy__ = __deepcopy__

    def reverse(self, stream: Stream | None = None) -> "GPUArray":
        """A copy with the elements in the opposite order in memory."""
        result = self._new_like_me()
        result._flat().set(self._flat()[::-1], stream=native_stream(stream))
        return result

    # Views

    def reshape(self, *shape: Any, order: str = "C") -> "GPUArray":
        """A view that lays a shape, in this order, over the same memory."""
        extents = list(shape[0] if len(shape) == 1 and np.iterable(shape[0]) else shape)
        axes = _layout.axes_in_order(order, len(extents))
        seen = with_axes(self._flat().reshape([extents[k] for k in axes]), axes)
        same = (seen.shape, seen.strides) == (self.shape, self.strides)
        return self if same else self._view(seen)

    def ravel(self) -> "GPUArray":
        """A 1-D view, in the order of memory."""
        return self.reshape(self.size)

    def view(self, dtype: DTypeLike | None = None) -> "GPUArray":
        """A view of the bytes as another dtype. The fastest axis changes its length."""
        axes, dtype = axes_of(self), self.dtype if dtype is None else np.dtype(dtype)
        seen = with_axes(self._native(), axes).view(stored_dtype(dtype))
        return self._view(with_axes(seen, [axes.index(axis) for axis in range(self.ndim)]))

    def squeeze(self) -> "GPUArray":
        """A view without the axes of length 1."""
        return self._view(self._native().squeeze())

    def transpose(self, axes: Sequence[int] | None = None) -> "GPUArray":
        """A view with the axes in this order, by default reversed."""
        view = self._view(gk.transpose(self._native(), axes))
        view._gpudata = self.gpudata
        return view

    @property
    def T(self) -> "GPUArray":
        """A view with the axes reversed."""
        return self.transpose()

    def __getitem__(self, index: Any) -> "GPUArray":
        return self._view(self._native()._view_at(index))

    def __setitem__(self, index: Any, value: Any) -> None:
        self._native()[index] = self._as_stored(value)

    # Arithmetic

    __add__, __radd__, __iadd__ = _operators(gk.add)
    __sub__, __rsub__, __isub__ = _operators(gk.subtract)
    __mul__, __rmul__, __imul__ = _operators(gk.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators(_arithmetic.divide)
    __pow__, __rpow__, __ipow__ = _operators(gk.power)
    __eq__, __ne__ = _comparison(gk.equal), _comparison(gk.not_equal)
    __lt__, __le__ = _comparison(gk.less), _comparison(gk.less_equal)
    __gt__, __ge__ = _comparison(gk.greater), _comparison(gk.greater_equal)

    def __pos__(self) -> Self:
        return self

    def __neg__(self) -> "GPUArray":
        return apply(gk.negative, [self], self.dtype)

    def __abs__(self) -> "GPUArray":
        return apply(gk.absolute, [self], self._wrapped.real.dtype)

    @property
    def real(self) -> "GPUArray":
        """A copy of the real parts, or a real array itself."""
        return self._copy_of(self._native().real) if self.dtype.kind == "c" else self

    @property
    def imag(self) -> "GPUArray":
        """A copy of the imaginary parts."""
        return self._copy_of(self._native().imag)

    def conj(self, out: "GPUArray | None" = None) -> "GPUArray":
        """The complex conjugate, or a real array itself."""
        if self.dtype.kind != "c" and out is None:
            return self
        return apply(gk.conjugate, [self], self.dtype, out)

    conjugate = conj

    def mul_add(
        self,
        selffac: Any,
        other: "GPUArray",
        otherfac: Any,
        add_timer: Callable[[int, Callable[[], float]], object] | None = None,
        stream: Stream | None = None,
        out: "GPUArray | None" = None,
    ) -> "GPUArray":
        """`selffac * self + otherfac * other`.

        `add_timer` gets the number of operations, and a function that gives their seconds.
        """
        dtype = common_dtype(self, require_array(other), selffac, otherfac)
        out = new_result((self, other), dtype) if out is None else require_array(out)
        start = Event().record(stream) if add_timer else None
        terms = [to_native(x) for x in (selffac, self, otherfac, other)]
        _arithmetic.combine_linearly(terms, dtype, out._native(), native_stream(stream))
        if add_timer and start:
            end = Event().record(stream)
            add_timer(3 * self.size, lambda: end.time_since(start) / 1e3)
        return out

    def any(self, stream: Stream | None = None, allocator: Allocator | None = None) -> "GPUArray":
        """Whether some element is not zero, as a 0-d array."""
        return reduce(gk.any, self, np.bool_, stream, allocator)

    def all(self, stream: Stream | None = None, allocator: Allocator | None = None) -> "GPUArray":
        """Whether no element is zero, as a 0-d array."""
        return reduce(gk.all, self, np.bool_, stream, allocator)

    def bind_to_texref(self, *args: Any, **kwargs: Any) -> NoReturn:
        """Textures are not supported."""
        refuse(TEXTURES, "bind_to_texref")

    bind_to_texref_ext = bind_to_texref


def empty_for(ary: Any, allocator: Allocator) -> GPUArray:
    if not isinstance(ary, np.ndarray | np.generic | GPUArray):
        raise TypeError(f"a NumPy array is expected, not {type(ary).__name__}")
    is_plain = (axes := axes_of(ary)) == range(ary.ndim)
    strides = None if is_plain else packed_strides(ary.shape, ary.itemsize, axes)
    return GPUArray(ary.shape, ary.dtype, allocator, strides=strides)


def to_gpu(ary: Any, allocator: Allocator = mem_alloc) -> GPUArray:
    """A copy of a NumPy array, with the same order of axes."""
    result = empty_for(ary, allocator)
    result.set(ary)
    return result


to_gpu.__module__ = "gpukern.pycuda.gpuarray"  # Pickles name it there.
