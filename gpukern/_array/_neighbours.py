"""What the sharing protocols do not say about particular libraries. None is ever imported here."""

import enum
import sys
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any, NamedTuple


class StreamFinder(NamedTuple):
    """How csrc/python/runtime/libraries.c gets the handle of a library's current stream."""

    function: Callable[[int], Any]  # of a GPU's index
    attribute: str | None  # of its result, unless that is the handle


def stream_finders() -> list[StreamFinder]:
    """One for each library that has been imported. The core asks again after any import."""
    finders: list[StreamFinder] = []
    if (torch := sys.modules.get("torch.cuda")) and hasattr(torch, "is_initialized"):
        _add_torch(finders, torch)
    if (find := getattr(sys.modules.get("cupy.cuda"), "get_current_stream", None)) is not None:
        try:
            find(0)
        except RuntimeError:  # This CuPy cannot use the driver, so it has no streams.
            return finders
        finders.append(StreamFinder(find, "ptr"))
    return finders


def _add_torch(finders: list[StreamFinder], cuda: ModuleType) -> None:
    position = len(finders)

    def find_once_started(index: int) -> Any:
        """Asking any sooner would start PyTorch's CUDA, which may be absent."""
        if not cuda.is_initialized() or cuda.torch.version.hip:
            return 0
        # Triton and PyTorch's own compiled code use it; current_stream() takes microseconds.
        find = cuda.torch._C._cuda_getCurrentRawStream
        finders[position] = StreamFinder(find, None)
        return find(index)

    finders.append(StreamFinder(find_once_started, None))


def is_immutable(array: object) -> bool:
    """JAX and TensorFlow export with the DLPack that has no flag for this."""
    classes = [
        getattr(sys.modules.get("jax"), "Array", ()),
        getattr(sys.modules.get("tensorflow"), "Tensor", ()),
    ]
    return isinstance(array, tuple(classes))


class Consumer(enum.Enum):
    GPUKERN = enum.auto()
    JAX = enum.auto()
    PYTORCH = enum.auto()
    OTHER = enum.auto()


_IMPORTING_MODULES = {
    "gpukern._array._interop": Consumer.GPUKERN,
    "jax._src.dlpack": Consumer.JAX,
    "jax._src.numpy.array_constructors": Consumer.JAX,
    "jax._src.numpy.lax_numpy": Consumer.JAX,  # before JAX 0.7
    "torch.utils.dlpack": Consumer.PYTORCH,
}
_FORWARDERS = ("__dlpack__", "__cuda_array_interface__")


def consumer_in(frame: FrameType | None) -> Consumer:
    """Who is asking for an array, given the frame that asks. No protocol tells the producer."""
    while frame is not None and frame.f_code.co_name in _FORWARDERS:
        frame = frame.f_back
    module = None if frame is None else frame.f_globals.get("__name__")
    return _IMPORTING_MODULES.get(str(module), Consumer.OTHER)
