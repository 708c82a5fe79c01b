"""GPUArray's arithmetic: gpukern's ufuncs, with PyCUDA's dtypes."""

from collections.abc import Callable, Sequence
from typing import Any, NoReturn, Self

import numpy as np
from numpy.typing import DTypeLike

import gpukern as gk
from gpukern.pycuda._context import Event, Stream, native_stream
from gpukern.pycuda._errors import TEXTURES, refuse
from gpukern.pycuda._memory import mem_alloc
from gpukern.pycuda._storage import Allocator, Storage, assign, axes_of, packed_strides, to_native

Ufunc = Callable[..., Any]

_SCALARS = (int, float, complex, np.number, np.bool_)
_linear_combination = gk.Elementwise(
    "T a, T x, T b, T y, T& z", "z = a * x + b * y", name="mul_add"
)


def is_operand(value: object) -> bool:
    return isinstance(value, (Storage, gk.DeviceArray, *_SCALARS))


def common_dtype(*operands: Any) -> np.dtype[Any]:
    return np.result_type(*[getattr(x, "dtype", x) for x in operands])


def require_array(value: Any) -> "GPUArray":
    if not isinstance(value, GPUArray):
        raise TypeError(f"a GPUArray is expected, not {type(value).__name__}; see to_gpu()")
    return value


def new_result(
    operands: Sequence[Any], dtype: DTypeLike, allocator: Allocator | None = None
) -> "GPUArray":
    """An array of the operands' broadcast shape, laid out like the first that has that shape."""
    arrays = [x for x in operands if isinstance(x, GPUArray)]
    if not arrays:
        raise TypeError("one operand must be a GPUArray; see to_gpu()")
    shapes = {x.shape for x in operands if not isinstance(x, _SCALARS)}
    shape = shapes.pop() if len(shapes) == 1 else np.broadcast_shapes(*shapes)
    model = next((x for x in arrays if x.shape == shape), arrays[0])
    return model._new_like_me(dtype, shape, allocator)


def apply(
    ufunc: Ufunc,
    operands: Sequence[Any],
    dtype: DTypeLike,
    out: "GPUArray | None" = None,
    stream: Stream | None = None,
) -> "GPUArray":
    """`dtype` is that of a new result. As in C, a result of another kind is cast."""
    out = new_result(operands, dtype) if out is None else require_array(out)
    natives, queue = [to_native(x) for x in operands], native_stream(stream)
    if out.dtype.kind == "c" or all(_kind_fits(x, out.dtype) for x in operands):
        ufunc(*natives, out=out._native(), stream=queue)
    else:
        assign(out._native(), ufunc(*natives, stream=queue), queue)
    return out


def _kind_fits(operand: Any, dtype: np.dtype[Any]) -> bool:
    if not hasattr(operand, "dtype"):
        return common_dtype(operand, dtype) == dtype
    return operand.dtype == dtype or np.can_cast(operand.dtype, dtype, "same_kind")


def _divide(a: Any, b: Any, *, out: Any = None, stream: gk.Stream | None = None) -> Any:
    """As in C, the quotient of integers is rounded toward zero."""
    if common_dtype(a, b).kind not in "biu":
        return gk.divide(a, b, out=out, stream=stream)
    multiple = gk.subtract(a, gk.fmod(a, b, stream=stream), stream=stream)
    return gk.floor_divide(multiple, b, out=out, stream=stream)


def _is_alike(array: "GPUArray", other: Any) -> bool:
    """A quick test that the result of an operation on the two has the array's shape and dtype."""
    if isinstance(other, GPUArray):
        return other.dtype is array.dtype and other.shape == array.shape
    return type(other) in (int, float) and array.dtype.kind in "fc"


def _operators(ufunc: Ufunc) -> tuple[Callable[..., Any], ...]:
    """The plain method, the reflected one, and the one that works in place."""

    def plain(self: "GPUArray", other: Any) -> Any:
        if _is_alike(self, other):
            out = self._new_like_me()
            ufunc(self._native(), to_native(other), out=out._native())
            return out
        if not is_operand(other):
            return NotImplemented
        return apply(ufunc, (self, other), common_dtype(self, other))

    def reflected(self: "GPUArray", other: Any) -> Any:
        if not is_operand(other):
            return NotImplemented
        return apply(ufunc, (other, self), common_dtype(self, other))

    def in_place(self: "GPUArray", other: Any) -> Any:
        if not is_operand(other):
            return NotImplemented
        if common_dtype(self, other).kind == "c" != self.dtype.kind:
            raise TypeError(f"a complex result cannot be stored in an array of {self.dtype}")
        return apply(ufunc, (self, other), self.dtype, self)

    return plain, reflected, in_place


def _comparison(ufunc: Ufunc) -> Any:
    def compare(self: "GPUArray", other: Any) -> Any:
        if isinstance(other, np.ndarray):
            raise TypeError("a GPUArray cannot be compared with a NumPy array; get() it first")
        if not is_operand(other):
            return NotImplemented
        dtype = self.dtype if isinstance(other, _SCALARS) else common_dtype(self, other)
        # PyCUDA compares with a Python float as the double that it is.
        return apply(ufunc, (self, np.float64(other) if type(other) is float else other), dtype)

    return compare


def reduce(
    reduction: Ufunc,
    array: "GPUArray",
    dtype: DTypeLike | None,
    stream: Stream | None,
    allocator: Allocator | None,
) -> "GPUArray":
    """A 0-d array. `dtype` is the one that `reduction` gives, if that is not the array's."""
    out = require_array(array)._new_like_me(dtype, (), allocator)
    reduction(array._native(), out=out._native(), stream=native_stream(stream))
    out._is_awaited = out.dtype.kind in "iuf"
    return out


class GPUArray(Storage):
    """An array on the device, as in PyCUDA.

    `allocator(bytes)` gives its memory, unless `gpudata` is memory that exists already, which
    `base` keeps alive. `gk.from_dlpack()` gives a native array over the same elements.
    """

    __array_priority__ = 100
    __array_ufunc__ = None
    __hash__ = None  # type: ignore[assignment]

    __add__, __radd__, __iadd__ = _operators(gk.add)
    __sub__, __rsub__, __isub__ = _operators(gk.subtract)
    __mul__, __rmul__, __imul__ = _operators(gk.multiply)
    __truediv__, __rtruediv__, __itruediv__ = _operators(_divide)
    __pow__, __rpow__, __ipow__ = _operators(gk.power)
    __eq__, __ne__ = _comparison(gk.equal), _comparison(gk.not_equal)
    __lt__, __le__ = _comparison(gk.less), _comparison(gk.less_equal)
    __gt__, __ge__ = _comparison(gk.greater), _comparison(gk.greater_equal)

    def __pos__(self) -> Self:
        return self

    def __neg__(self) -> "GPUArray":
        return apply(gk.negative, [self], self.dtype)

    def __abs__(self) -> "GPUArray":
        out = self._new_like_me(self._real_dtype)
        gk.absolute(self._native(), out=out._native())
        return out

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

    @property
    def _real_dtype(self) -> np.dtype[Any]:
        return np.finfo(self.dtype).dtype if self.dtype.kind == "c" else self.dtype

    @property
    def real(self) -> Self:
        """A copy of the real parts, or a real array itself."""
        if self.dtype.kind != "c":
            return self
        return self._view(self.shape, self.strides, self._real_dtype).copy()

    @property
    def imag(self) -> Self:
        """A copy of the imaginary parts."""
        if self.dtype.kind != "c":
            return self._new_like_me().fill(0)
        address = self.ptr + self.itemsize // 2
        return self._view(self.shape, self.strides, self._real_dtype, address).copy()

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
        queue, start = native_stream(stream), Event().record(stream) if add_timer else None
        terms = [
            to_native(x).astype(dtype, copy=False, stream=queue) if isinstance(x, Storage) else x
            for x in (selffac, self, otherfac, other)
        ]
        result = out if out.dtype == dtype else out._new_like_me(dtype)
        _linear_combination(*terms, result._native(), stream=queue)
        if result is not out:
            assign(out._native(), result._native(), queue)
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
    strides = packed_strides(ary.shape, ary.itemsize, axes_of(ary))
    return GPUArray(ary.shape, ary.dtype, allocator, strides=strides)


def to_gpu(ary: Any, allocator: Allocator = mem_alloc) -> GPUArray:
    """A copy of a NumPy array, with the same order of axes."""
    result = empty_for(ary, allocator)
    result.set(ary)
    return result


to_gpu.__module__ = "gpukern.pycuda.gpuarray"  # Pickles name it there.
