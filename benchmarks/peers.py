"""The other libraries, each None unless it is installed and gpukern runs on the first GPU."""

import ctypes
import functools
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gpukern as gk
from benchmarks.harness import optional


def on_gpu(name: str) -> Any:
    return optional(name) if str(gk.current_device()) == "cuda:0" else None


cupy = on_gpu("cupy")
torch = on_gpu("torch")
cuda_core = on_gpu("cuda.core")
# PyCUDA compiles with nvcc, and must share the primary context.
pycuda = on_gpu("pycuda") if shutil.which("nvcc") and on_gpu("pycuda.autoprimaryctx") else None
if pycuda:
    for _name in ("compiler", "driver", "gpuarray", "reduction"):
        optional(f"pycuda.{_name}")


@functools.cache
def native() -> ctypes.CDLL | None:
    """native.cu, if there is an nvcc to build it."""
    if not shutil.which("nvcc") or str(gk.current_device()) != "cuda:0":
        return None
    major, minor = gk.current_device().compute_capability
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).with_name("native.cu"), f"{folder}/native.so"
        options = ["-O3", f"-arch=sm_{major}{minor}", "-shared", "-Xcompiler=-fPIC", "-lcuda"]
        subprocess.run(["nvcc", *options, str(source), "-o", library], check=True)
        return ctypes.CDLL(library)


def finished(work: Callable[[], Any]) -> Callable[[], Any]:
    """For work whose result stays on the device. Everyone uses its default stream."""

    def run() -> Any:
        result = work()
        gk.synchronize()
        return result

    return run


def to_host(result: Any) -> Any:
    if hasattr(result, "cpu"):
        return result.cpu().numpy()
    return result.get() if hasattr(result, "get") else result


def versions() -> str:
    """The solvers are imported later, by the suites that time them."""
    found = {"CuPy": cupy, "PyTorch": torch, "cuda.core": cuda_core}
    names = [f"{name} {module.__version__}" for name, module in found.items() if module]
    names += [f"PyCUDA {pycuda.VERSION_TEXT}"] if pycuda else []
    solvers = [x for x in ("CuBIE", "diffrax", "torchdiffeq", "SciPy") if find_spec(x.lower())]
    return ", ".join(names + [f"{x} {metadata.version(x)}" for x in solvers]) or "none"
