"""PyCUDA's modules, on gpukern. Import them from here, or call `install()` first."""

import importlib
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

__all__ = ["VERSION", "VERSION_STATUS", "VERSION_TEXT", "install"]

# The release of PyCUDA whose behaviour this follows.
VERSION = (2026, 1)
VERSION_STATUS = ""
VERSION_TEXT = "2026.1"

_MODULES = (
    *("characterize", "compiler", "cumath", "curandom", "driver", "elementwise", "gpuarray"),
    *("reduction", "scan", "tools"),
)
_STAND_IN = os.path.join(os.path.dirname(__file__), "_stand_in")


class _Alias:
    """An import hook under which `pycuda.x` is the very module `gpukern.pycuda.x`."""

    @classmethod
    def find_spec(cls, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, cls) if name.startswith("pycuda.") else None  # type: ignore[arg-type]

    @staticmethod
    def create_module(spec: ModuleSpec) -> None:
        return None

    @staticmethod
    def exec_module(module: ModuleType) -> None:
        name = module.__name__
        # PyCUDA's classes give their module as pycuda._driver, so programs name it too.
        ours = "gpukern.pycuda.driver" if name == "pycuda._driver" else f"gpukern.{name}"
        sys.modules[name] = importlib.import_module(ours)


def install() -> None:
    """Make `import pycuda` give this package in this process and multiprocessing's children."""
    package = sys.modules[__name__]
    if sys.modules.setdefault("pycuda", package) is not package:
        raise RuntimeError("PyCUDA itself is already imported; call install() before importing it")
    if _Alias not in sys.meta_path:
        sys.meta_path.insert(0, _Alias)
        sys.path.insert(0, _STAND_IN)


def __getattr__(name: str) -> ModuleType:
    # In PyCUDA, importing one module binds the others that it uses, and programs rely on that.
    if name in _MODULES:
        return importlib.import_module(f"{__name__}.{name}")
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
