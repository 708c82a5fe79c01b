"""NumPy's functions that give views, or that ask about an array without reading it.

broadcast_arrays is left to the host: Matplotlib and SciPy call it to turn inputs into ndarrays.
"""

import inspect
import types
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from gpukern._array import _creation, _views
from gpukern._array._numpy._table import Lacking, implements
from gpukern._core import DeviceArray

_ORIGIN = 2**62  # of a model, far enough from both ends for any offset
_function: Callable[..., Any]


def _model_of(array: DeviceArray, address: int, itemsize: int) -> NDArray[Any]:
    """A host array with the same shape and strides, over memory that is not its own."""
    interface = {
        "version": 3,
        "data": (address, False),
        "typestr": f"|V{itemsize}",
        "shape": array.shape,
        "strides": array.strides,
    }
    return np.asarray(types.SimpleNamespace(__array_interface__=interface))


def _view_as(array: DeviceArray, model: NDArray[Any], result: Any) -> Any:
    """The view that is to `array` what `result` is to `model`."""
    if isinstance(result, list | tuple):
        return type(result)(_view_as(array, model, part) for part in result)
    if result is model:
        return array
    if not isinstance(result, np.ndarray):  # a scalar, of an array without dimensions
        return array[()]
    offset = result.ctypes.data - _ORIGIN if result.size else 0
    view = _views.restrided(array, result.shape, result.strides, offset)
    return view if result.flags.writeable else view._readonly_view()


def _viewed(function: Callable[..., Any], array: Any, *args: Any, **options: Any) -> Any:
    """NumPy works the view out, on a model whose elements have no bytes and so are never read."""
    if not isinstance(array, DeviceArray):
        raise Lacking("the array is on the host")
    model = _model_of(array, _ORIGIN, itemsize=0)
    return _view_as(array, model, function(model, *args, **options))


def _implement_view(function: Callable[..., Any]) -> None:
    @implements(function)
    def view(*args: Any, **options: Any) -> Any:
        if not args:
            args = (options.pop(next(iter(inspect.signature(function).parameters))),)
        return _viewed(function, *args, **options)


def _implement_view_of_each(function: Callable[..., Any]) -> None:
    @implements(function)
    def views(*arrays: Any) -> Any:
        results = [
            _viewed(function, x) if isinstance(x, DeviceArray) else function(x) for x in arrays
        ]
        return results[0] if len(results) == 1 else tuple(results)


for _function in (
    np.transpose,
    np.matrix_transpose,
    np.swapaxes,
    np.moveaxis,
    np.rollaxis,
    np.squeeze,
    np.expand_dims,
    np.flip,
    np.fliplr,
    np.flipud,
    np.rot90,
    np.split,
    np.array_split,
    np.hsplit,
    np.vsplit,
    np.dsplit,
    np.diagonal,
    np.broadcast_to,
    np.linalg.diagonal,
    np.linalg.matrix_transpose,
):
    _implement_view(_function)

for _function in (np.atleast_1d, np.atleast_2d, np.atleast_3d):
    _implement_view_of_each(_function)


@implements(sliding_window_view)
def windows(x: Any, window_shape: Any, axis: Any = None) -> Any:
    """Never writeable, since threads would race where the windows overlap."""
    return _viewed(sliding_window_view, x, window_shape, axis)


if hasattr(np, "unstack"):  # from NumPy 2.1

    @implements(np.unstack)
    def unstack(x: Any, /, *, axis: int = 0) -> tuple[Any, ...]:
        return tuple(np.moveaxis(x, axis, 0))


@implements(np.einsum, or_traced=True)
def einsum(*operands: Any, out: Any = None, **options: Any) -> Any:
    """Of one array, and with nothing to sum, as in "ii->i"."""
    arrays = operands[1:] if isinstance(operands[0], str) else operands[:-1:2]
    if out is not None or len(arrays) != 1 or not isinstance(array := arrays[0], DeviceArray):
        raise Lacking("it is no view")

    def of(model: NDArray[Any]) -> Any:
        return np.einsum(*[model if x is array else x for x in operands], **options)

    sample = np.ones([1] * array.ndim, array.dtype)
    if not np.shares_memory(of(sample), sample):
        raise Lacking("it is no view")
    return _viewed(of, array)


@implements(np.real)
def real(val: DeviceArray) -> DeviceArray:
    return val.real


@implements(np.imag)
def imag(val: DeviceArray) -> DeviceArray:
    return val.imag


def _is_fortran(array: DeviceArray, order: str | None) -> bool:
    """Whether `order` has the first index change fastest."""
    if order not in ("C", "F", "A", None):
        raise ValueError(f"order must be 'C', 'F' or 'A', not {order!r}")
    return order == "F" or (order == "A" and array.T._contiguous and not array._contiguous)


@implements(np.ravel)
def ravel(a: DeviceArray, order: str | None = "C") -> DeviceArray:
    if order == "K":
        axes = sorted(range(a.ndim), key=lambda axis: -abs(a.strides[axis]))
        return _views.ravel(_views.transpose(a, axes))
    return _views.ravel(a.T if _is_fortran(a, order) else a)


@implements(np.reshape)
def reshape(
    a: DeviceArray,
    shape: Any = None,
    order: str | None = "C",
    *,
    newshape: Any = None,  # its name in NumPy 2.0
    copy: bool | None = None,
) -> DeviceArray:
    shape = newshape if shape is None else shape
    if _is_fortran(a, order):
        return reshape(a.T, tuple(shape)[::-1] if np.iterable(shape) else shape, copy=copy).T
    result = (a.copy() if copy else a).reshape(shape)
    if copy is False and a.size and result._address != a._address:
        raise ValueError(f"an array with strides {a.strides} has no view of shape {result.shape}")
    return result


@implements(np.diag)
def diag(v: Any, k: int = 0) -> Any:
    if v.ndim == 2:
        return np.diagonal(v, k)
    if v.ndim != 1:
        raise ValueError(f"diag() takes one or two dimensions, not shape {v.shape}")
    matrix = _creation.zeros_like(v, shape=(v.size + abs(k),) * 2)
    _views.diagonal(matrix, k)[...] = v
    return matrix


def _hollow(value: Any) -> Any:
    """A host array of the same shape and dtype that takes no memory."""
    if not isinstance(value, DeviceArray):
        return value
    return np.broadcast_to(np.zeros((), value.dtype), value.shape)


def _implement_question(function: Callable[..., Any]) -> None:
    @implements(function)
    def ask(*args: Any, **options: Any) -> Any:
        return function(*map(_hollow, args), **{name: _hollow(x) for name, x in options.items()})


for _function in (
    np.result_type,
    np.can_cast,
    np.common_type,
    np.iscomplexobj,
    np.isrealobj,
    np.size,
    np.diag_indices_from,
    np.tril_indices_from,
    np.triu_indices_from,
):
    _implement_question(_function)


@implements(np.shape)
def shape(a: DeviceArray) -> tuple[int, ...]:
    return a.shape


@implements(np.ndim)
def ndim(a: DeviceArray) -> int:
    return a.ndim


def _at_its_address(value: Any) -> Any:
    """A host array that must not be read, so no variable may hold it."""
    if not isinstance(value, DeviceArray):
        return value
    return _model_of(value, value._address, value.itemsize) if value.size else np.empty(0)


def _implement_overlap(function: Callable[..., Any]) -> None:
    """The host and the GPUs have one space of addresses."""

    @implements(function)
    def overlap(a: Any, b: Any, /, *args: Any, **options: Any) -> Any:
        return function(_at_its_address(a), _at_its_address(b), *args, **options)


for _function in (np.shares_memory, np.may_share_memory):
    _implement_overlap(_function)
