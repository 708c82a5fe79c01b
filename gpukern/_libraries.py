"""Finding the driver, NVRTC and headers. Nothing is looked for until it is needed."""

import functools
import os
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gpukern import _core
from gpukern._errors import CompileError, DeviceError

if TYPE_CHECKING:
    from cuda.pathfinder import LoadedDL

PACKAGE = Path(__file__).resolve().parent
# A wheel has the device code inside the package, and a checkout beside it.
KERNELS = PACKAGE / "kernels" if (PACKAGE / "kernels").is_dir() else PACKAGE.parent / "kernels"

INSTALL_HINT = (
    "install it with `pip install 'gpukern[cu13]'`, or 'gpukern[cu12]' for a driver older than "
    "580 or a card older than compute capability 7.5"
)

# For each package of headers, a file that is rewritten when it is upgraded.
_HEADER_MARKERS = {
    "cudart": "cuda_runtime_api.h",
    "cccl": "cuda/std/version",
    "nvcc": "crt/host_defines.h",
    "curand": "curand_kernel.h",
}


class Compiler(NamedTuple):
    path: str
    version: tuple[int, int]
    architectures: tuple[int, ...]
    fingerprint: str


class Headers(NamedTuple):
    folders: dict[str, str]
    fingerprint: str


def _fingerprint(path: str) -> str:
    status = os.stat(path)
    return f"{path} {status.st_size} {status.st_mtime_ns}"


def _find_library(name: str, error: type[Exception]) -> "LoadedDL | None":
    from cuda import pathfinder

    try:
        return pathfinder.load_nvidia_dynamic_lib(name)
    except pathfinder.DynamicLibNotFoundError:
        return None
    except (OSError, RuntimeError) as failure:
        raise error(f"lib{name} is installed, but does not load: {failure}") from failure


@functools.cache
def driver_path() -> str | None:
    library = _find_library("cuda", DeviceError)
    return str(library.abs_path) if library else None


def _compiler_path() -> str | None:
    """pathfinder prefers an NVRTC that, say, PyTorch has loaded, but the headers of CUDA 13.

    NVRTC 12 cannot read those, so the one that was installed with them comes first.
    """
    library = _find_library("nvrtc", CompileError)
    if library is None:
        return None
    if library.was_already_loaded_from_elsewhere and (
        headers := toolkit_headers().folders.get("cudart")
    ):
        for path in Path(headers).parent.glob("lib/libnvrtc.so.1[3-9]"):
            return os.path.realpath(path)
    return str(library.abs_path)


@functools.cache
def compiler() -> Compiler:
    path = _compiler_path()
    if path is None:
        raise CompileError(f"NVRTC, which compiles kernels, was not found; {INSTALL_HINT}")
    version, architectures = _core.load_compiler(path)
    if version < (12, 0):
        raise CompileError(f"{path} is NVRTC {version[0]}, and 12 is needed; {INSTALL_HINT}")
    return Compiler(path, version, architectures, _fingerprint(path))


@functools.cache
def toolkit_headers() -> Headers:
    from cuda import pathfinder

    found = {name: pathfinder.find_nvidia_header_directory(name) for name in _HEADER_MARKERS}
    # The wheel of the crt headers puts them beside the runtime's, where pathfinder overlooks them.
    runtime = found["cudart"]
    if runtime and os.path.exists(os.path.join(runtime, _HEADER_MARKERS["nvcc"])):
        found["nvcc"] = runtime
    folders = {name: folder for name, folder in found.items() if folder}
    markers = [os.path.join(folder, _HEADER_MARKERS[name]) for name, folder in folders.items()]
    return Headers(folders, "\n".join(map(_fingerprint, filter(os.path.exists, markers))))
