from collections.abc import Callable, Iterable, Iterator, Sequence
from contextvars import ContextVar
from types import EllipsisType
from typing import (
    Any,
    ClassVar,
    Literal,
    Protocol,
    Self,
    SupportsIndex,
    TypeAlias,
    final,
    type_check_only,
)

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from gpukern._program import Traits

_Shape: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
_Index: TypeAlias = SupportsIndex | slice | EllipsisType | None
_Shared: TypeAlias = SupportsIndex | Callable[[int], SupportsIndex]
_Triple: TypeAlias = tuple[int, int, int]
# A DeviceArray, or a GPU array with DLPack or __cuda_array_interface__.
_Array: TypeAlias = Any
# A NumPy scalar; with out= or keepdims=True, a DeviceArray.
_Reduced: TypeAlias = Any

@type_check_only
class MemoryInfo(tuple[int, int]):
    @property
    def free(self) -> int: ...
    @property
    def total(self) -> int: ...
    @property
    def cached(self) -> int: ...

@final
class Device:
    def __new__(cls, name: str | Device) -> Self: ...
    @property
    def name(self) -> str: ...
    @property
    def kind(self) -> Literal["cuda", "cpu"]: ...
    @property
    def compute_capability(self) -> tuple[int, int]: ...
    @property
    def attributes(self) -> dict[str, int]: ...
    @property
    def _runs_cubin(self) -> bool: ...
    @property
    def _can_sanitize(self) -> bool: ...
    @property
    def _launches(self) -> int: ...
    def memory_info(self) -> MemoryInfo: ...
    def trim_memory(self) -> None: ...
    def __eq__(self, other: object, /) -> bool: ...
    def __hash__(self) -> int: ...
    def synchronize(self) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

@final
class Stream:
    def __new__(cls, device: str | Device | None = None) -> Self: ...
    @property
    def device(self) -> Device: ...
    @property
    def done(self) -> bool: ...
    def synchronize(self) -> None: ...
    @property
    def handle(self) -> int: ...
    @classmethod
    def wrap(cls, stream: Any, /, *, device: str | Device | None = None) -> Stream: ...
    @classmethod
    def _from_handle(cls, device: Device, handle: int, wrapped: object, /) -> Stream: ...
    def __cuda_stream__(self) -> tuple[int, int]: ...
    def wait(self, other: Event | Stream, /) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

@final
class Graph:
    def __new__(cls, device: str | Device | None = None) -> Self: ...
    @property
    def device(self) -> Device: ...
    def launch(self, *, stream: Stream | None = None) -> None: ...
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

@final
class Event:
    def __new__(cls) -> Self: ...
    @property
    def done(self) -> bool: ...
    def record(self, stream: Stream | None = None) -> Self: ...
    def synchronize(self) -> None: ...
    def seconds_since(self, start: Event, /) -> float: ...

@final
class DeviceArray:
    __array_ufunc__: ClassVar[None]
    __hash__: ClassVar[None]  # type: ignore[assignment]
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def ndim(self) -> int: ...
    @property
    def size(self) -> int: ...
    @property
    def itemsize(self) -> int: ...
    @property
    def nbytes(self) -> int: ...
    @property
    def ptr(self) -> int: ...
    @property
    def device(self) -> Device: ...
    @property
    def real(self) -> DeviceArray: ...
    @property
    def imag(self) -> DeviceArray: ...
    @property
    def _contiguous(self) -> bool: ...
    @property
    def _readonly(self) -> bool: ...
    @property
    def T(self) -> DeviceArray: ...
    def get(
        self, out: NDArray[Any] | None = None, *, stream: Stream | None = None, wait: bool = True
    ) -> NDArray[Any]: ...
    def set(self, host: ArrayLike, *, stream: Stream | None = None, wait: bool = True) -> None: ...
    def fill(self, value: Any, *, stream: Stream | None = None) -> None: ...
    def copy(self, *, stream: Stream | None = None) -> DeviceArray: ...
    def astype(
        self, dtype: DTypeLike, *, copy: bool = True, stream: Stream | None = None
    ) -> DeviceArray: ...
    def to_device(self, device: str | Device, *, stream: Stream | None = None) -> DeviceArray: ...
    def reshape(self, *shape: _Shape) -> DeviceArray: ...
    def view(self, dtype: DTypeLike | None = None) -> DeviceArray: ...
    def item(self) -> Any: ...
    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any: ...
    def __dlpack_device__(self) -> tuple[int, int]: ...
    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...
    def max(
        self,
        axis: None = None,
        *,
        out: DeviceArray | None = None,
        keepdims: bool = False,
        stream: Stream | None = None,
    ) -> _Reduced: ...
    def min(
        self,
        axis: None = None,
        *,
        out: DeviceArray | None = None,
        keepdims: bool = False,
        stream: Stream | None = None,
    ) -> _Reduced: ...
    def nanmax(
        self,
        axis: None = None,
        *,
        out: DeviceArray | None = None,
        keepdims: bool = False,
        stream: Stream | None = None,
    ) -> _Reduced: ...
    def nanmin(
        self,
        axis: None = None,
        *,
        out: DeviceArray | None = None,
        keepdims: bool = False,
        stream: Stream | None = None,
    ) -> _Reduced: ...
    def argmax(
        self,
        axis: None = None,
        *,
        out: DeviceArray | None = None,
        keepdims: bool = False,
        stream: Stream | None = None,
    ) -> _Reduced: ...
    def argmin(
        self,
        axis: None = None,
        *,
        out: DeviceArray | None = None,
        keepdims: bool = False,
        stream: Stream | None = None,
    ) -> _Reduced: ...
    def sum(
        self,
        axis: None = None,
        *,
        out: DeviceArray | None = None,
        keepdims: bool = False,
        stream: Stream | None = None,
    ) -> _Reduced: ...
    def prod(
        self,
        axis: None = None,
        *,
        out: DeviceArray | None = None,
        keepdims: bool = False,
        stream: Stream | None = None,
    ) -> _Reduced: ...
    def mean(
        self,
        axis: None = None,
        *,
        out: DeviceArray | None = None,
        keepdims: bool = False,
        stream: Stream | None = None,
    ) -> _Reduced: ...
    def any(
        self,
        axis: None = None,
        *,
        out: DeviceArray | None = None,
        keepdims: bool = False,
        stream: Stream | None = None,
    ) -> _Reduced: ...
    def all(
        self,
        axis: None = None,
        *,
        out: DeviceArray | None = None,
        keepdims: bool = False,
        stream: Stream | None = None,
    ) -> _Reduced: ...
    def __getitem__(self, index: _Index | tuple[_Index, ...] | str, /) -> DeviceArray: ...
    def __setitem__(self, index: _Index | tuple[_Index, ...] | str, value: Any, /) -> None: ...
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[DeviceArray]: ...
    def __bool__(self) -> bool: ...
    def __int__(self) -> int: ...
    def __float__(self) -> float: ...
    def __format__(self, format_spec: str, /) -> str: ...
    def __complex__(self) -> complex: ...
    def __array__(
        self, dtype: DTypeLike | None = None, copy: bool | None = None
    ) -> NDArray[Any]: ...
    def __copy__(self) -> DeviceArray: ...
    def __deepcopy__(self, memo: object, /) -> DeviceArray: ...

@final
class Kernel:
    @property
    def name(self) -> str: ...
    @property
    def signature(self) -> str: ...
    @property
    def attributes(self) -> dict[str, Any]: ...
    @property
    def _traits(self) -> Traits: ...
    @property
    def _function(self) -> int: ...
    def _on_current_device(self) -> Kernel: ...
    def tune(
        self,
        *arguments: Any,
        size: _Shape,
        blocks: Iterable[_Shape] | None = None,
        shared: _Shared = 0,
        grid_stride: bool = False,
        cooperative: bool = False,
        stream: Stream | None = None,
    ) -> dict[str, Any]: ...
    def launch_config(
        self,
        size: _Shape,
        shared: _Shared = 0,
        *,
        block: _Shape | None = None,
        grid_stride: bool = False,
    ) -> dict[str, Any]: ...
    def __call__(
        self,
        *arguments: Any,
        grid: _Shape | None = None,
        block: _Shape | None = None,
        size: _Shape | None = None,
        shared: _Shared = 0,
        stream: Stream | None = None,
        grid_stride: bool = False,
        cooperative: bool = False,
    ) -> None: ...

def current_device() -> Device: ...
def set_device(device: str | Device) -> None: ...
def synchronize() -> None: ...
def empty(
    shape: _Shape,
    dtype: DTypeLike | None = None,
    *,
    device: str | Device | None = None,
    stream: Stream | None = None,
) -> DeviceArray: ...
def max(
    x: _Array,
    axis: None = None,
    *,
    out: DeviceArray | None = None,
    keepdims: bool = False,
    stream: Stream | None = None,
) -> _Reduced: ...
def min(
    x: _Array,
    axis: None = None,
    *,
    out: DeviceArray | None = None,
    keepdims: bool = False,
    stream: Stream | None = None,
) -> _Reduced: ...
def nanmax(
    x: _Array,
    axis: None = None,
    *,
    out: DeviceArray | None = None,
    keepdims: bool = False,
    stream: Stream | None = None,
) -> _Reduced: ...
def nanmin(
    x: _Array,
    axis: None = None,
    *,
    out: DeviceArray | None = None,
    keepdims: bool = False,
    stream: Stream | None = None,
) -> _Reduced: ...
def argmax(
    x: _Array,
    axis: None = None,
    *,
    out: DeviceArray | None = None,
    keepdims: bool = False,
    stream: Stream | None = None,
) -> _Reduced: ...
def argmin(
    x: _Array,
    axis: None = None,
    *,
    out: DeviceArray | None = None,
    keepdims: bool = False,
    stream: Stream | None = None,
) -> _Reduced: ...
def sum(
    x: _Array,
    axis: None = None,
    *,
    out: DeviceArray | None = None,
    keepdims: bool = False,
    stream: Stream | None = None,
) -> _Reduced: ...
def prod(
    x: _Array,
    axis: None = None,
    *,
    out: DeviceArray | None = None,
    keepdims: bool = False,
    stream: Stream | None = None,
) -> _Reduced: ...
def mean(
    x: _Array,
    axis: None = None,
    *,
    out: DeviceArray | None = None,
    keepdims: bool = False,
    stream: Stream | None = None,
) -> _Reduced: ...
def any(
    x: _Array,
    axis: None = None,
    *,
    out: DeviceArray | None = None,
    keepdims: bool = False,
    stream: Stream | None = None,
) -> _Reduced: ...
def all(
    x: _Array,
    axis: None = None,
    *,
    out: DeviceArray | None = None,
    keepdims: bool = False,
    stream: Stream | None = None,
) -> _Reduced: ...
def dot(
    a: _Array, b: _Array, *, out: DeviceArray | None = None, stream: Stream | None = None
) -> _Reduced: ...
def vdot(
    a: _Array, b: _Array, *, out: DeviceArray | None = None, stream: Stream | None = None
) -> _Reduced: ...
def norm(
    x: _Array,
    ord: float | None = None,
    *,
    out: DeviceArray | None = None,
    stream: Stream | None = None,
) -> _Reduced: ...
def max_error(
    a: _Array,
    b: _Array | None = None,
    *,
    out: DeviceArray | None = None,
    stream: Stream | None = None,
) -> _Reduced: ...
def error_norm(
    err: _Array,
    y0: _Array | None = None,
    y1: _Array | None = None,
    *,
    rtol: ArrayLike = 1e-3,
    atol: ArrayLike = 1e-6,
    norm: Literal["rms", "max"] = "rms",
    out: DeviceArray | None = None,
    stream: Stream | None = None,
) -> _Reduced: ...

# The rest is for gpukern's own Python code.

sanitizing: ContextVar[bool]

@final
class Memory: ...

@final
class Image:
    def __new__(cls, device: Device, code: bytes, /) -> Self: ...
    def find_variable(self, symbol: str, /) -> tuple[int, int]: ...  # address, bytes
    def parameter_sizes(self, symbol: str, /) -> list[int]: ...

class Launcher:
    def __init__(
        self,
        kernel: Kernel,
        usual: tuple[set[object], ...],
        usual_prepared: tuple[set[object], ...],
        allocation_class: type,
        array_class: type,
        stream_class: type,
        /,
    ) -> None: ...
    def __call__(self, *args: Any, **settings: Any) -> Any: ...
    def prepared_call(self, grid: Any, block: Any, /, *args: Any, shared_size: int = 0) -> None: ...
    def prepared_async_call(
        self, grid: Any, block: Any, stream: Any, /, *args: Any, shared_size: int = 0
    ) -> None: ...

@type_check_only
class KernelOrigin(Protocol):
    def kernel(self, name: str, device: Device, /) -> Kernel: ...
    def describe_site(
        self, block: _Triple, thread: _Triple, frames: Sequence[tuple[bytes, int]], /
    ) -> str: ...

def connect(
    find_device: Callable[[object], Device],  # by name; None for the default
    build_kernel: Callable[
        [Device, str, int, bool, Sequence[str | None]], tuple[Kernel, np.dtype[Any] | None, int]
    ],
    share_array: Callable[[object], DeviceArray | None],
    upload_tolerance: Callable[[str, object, Device, Stream | None], DeviceArray],
    host_argument: type,
    pointer: type,
) -> None: ...
def open_cpu() -> Device: ...
def open_gpus(driver: str, /) -> tuple[int, tuple[Device, ...]]: ...  # its version, its GPUs
def gpu_index_of(address: int, /) -> int: ...
def load_compiler(path: str, /) -> tuple[tuple[int, int], tuple[int, ...]]: ...

# Returns the reason for a failure, the log, the PTX, the cubin and the instance's symbol.
def compile(
    source: bytes,
    name: bytes,
    header_names: tuple[bytes, ...],
    headers: tuple[bytes, ...],
    options: tuple[bytes, ...],
    instance: str | None,
    /,
) -> tuple[str | None, bytes, bytes | None, bytes | None, bytes | None]: ...
def make_kernel(
    image: Image,
    symbol: str,
    name: str,
    signature: str,
    parameters: tuple[Any, ...],
    origin: KernelOrigin,
    traits: Traits,
    mirrors: tuple[tuple[DeviceArray, DeviceArray, bool], ...],
    launch_bounds: int,
    required_block: tuple[int, ...],
    thread_indices: int,
    block_indices: int,
    needs_block: bool,
    fixed_block_axes: int,
    needs_two_dimensions: bool,
    needs_configuration: bool,
) -> Kernel: ...
def start_recording(device: Device, /) -> None: ...
def stop_recording(device: Device, /) -> None: ...

# Each is a kind, a kernel's function, blocks and threads, and the calls, bytes and seconds.
def collect_tallies(device: Device, /) -> list[tuple[str, int, int, int, int, int, float]]: ...
def borrow_memory(
    device: Device,
    owner: object,
    address: int,
    dtype: DTypeLike,
    shape: _Shape,
    strides: _Shape | None,
    readonly: bool,
    /,
) -> DeviceArray: ...
def borrow_dlpack(device: Device, capsule: object, /) -> DeviceArray: ...
def export_dlpack(
    array: DeviceArray, device: tuple[int, int], versioned: bool, copied: bool, /
) -> object: ...
def follow_stream(array: DeviceArray, handle: int, /) -> None: ...
def lend_array(array: DeviceArray, handle: int, /) -> None: ...
def pinned_empty(
    shape: _Shape, dtype: DTypeLike | None = None, *, device: str | Device | None = None
) -> NDArray[Any]: ...
