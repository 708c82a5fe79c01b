"""Which of Python's, NumPy's and SciPy's functions are pure. One that is not listed is not."""

import enum
import os
import sys
from typing import Any


class Kind(enum.Enum):
    HARMLESS = enum.auto()  # It touches its arguments only through their own methods.
    NUMERICAL = enum.auto()  # It is pure, but needs real numbers and arrays.
    UNKNOWN = enum.auto()


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_BUILTINS = _names(
    """abs all any ascii bin bool bytes chr classmethod complex dict divmod enumerate filter float
    format frozenset getattr hasattr hex int isinstance issubclass iter len list locals map max min
    next object oct ord pow property range repr reversed round set setattr delattr slice sorted
    staticmethod str sum super tuple vars zip __build_class__"""
)
_HARMLESS_MODULES = _names("operator _operator itertools numbers collections.abc typing _bisect")
_HARMLESS = {
    "collections": _names("Counter OrderedDict defaultdict deque namedtuple"),
    "copy": _names("copy deepcopy"),
    "dataclasses": _names("asdict astuple fields is_dataclass replace"),
    "functools": _names("partial update_wrapper wraps"),
    "_functools": _names("reduce"),
    "types": _names("SimpleNamespace"),
}
_NUMERICAL_PARTS = {
    "numpy": _names("_core dtypes exceptions fft lib linalg polynomial"),
    "scipy": _names(
        "constants fft fftpack integrate interpolate linalg ndimage optimize signal sparse spatial "
        "special"
    ),
}
_RANDOM = _names(
    """rand random random_array basinhopping differential_evolution dual_annealing qmc_quad eigs
    eigsh svds onenormest clarkson_woodruff_transform Rotation"""
)
_FILES = _names(
    """DataSource fromfile fromregex genfromtxt load load_npz loadtxt memmap open_memmap save
    save_npz savetxt savez savez_compressed read_array write_array"""
)
_IMPURE = _names(
    """add_docstring add_newdoc datetime64 errstate get_printoptions getbufsize geterr geterrcall
    info printoptions register_backend set_backend set_global_backend set_printoptions set_workers
    setbufsize seterr seterrcall show_config show_options show_runtime skip_backend
    from_dlpack"""
)
_STANDARD_FOLDER = os.path.dirname(enum.__file__) + os.sep
_DEVICE_PACKAGES = _names("gpukern cupy cupyx cupy_backends pycuda cuda triton")
_EFFECTS = {
    "draws random numbers": _names("random secrets uuid numpy.random"),
    "reads a clock": _names("time datetime"),
    "logs": _names("logging"),
    "warns": _names("warnings"),
    "prints": _names("builtins.print pprint tqdm"),
    "uses a file": _names("io pathlib builtins.open"),
}


def package_of(module: str) -> str:
    return module.partition(".")[0]


def is_standard(package: str) -> bool:
    """A user's own file may have the name of one in the standard library."""
    if package not in sys.stdlib_module_names:
        return False
    file = getattr(sys.modules.get(package), "__file__", None) or ""
    return not file.endswith(".py") or file.startswith(_STANDARD_FOLDER)


def is_for_device(module: str) -> bool:
    return package_of(module) in _DEVICE_PACKAGES or module.startswith("numba.cuda")


def is_open(module: str) -> bool:
    """Whether its Python code is run as copies. Whatever is impure in that refuses in its turn."""
    package = package_of(module)
    is_closed = is_standard(package) or package in _NUMERICAL_PARTS
    return not is_closed and package not in ("numba", "tqdm") and not is_for_device(module)


def kind_of(module: str, name: str) -> Kind:
    if module in ("math", "cmath") or (module == "builtins" and name in _BUILTINS):
        return Kind.NUMERICAL
    if module.startswith("scipy.") and name == "issparse":  # Its home is a private module.
        return Kind.HARMLESS
    if module in _HARMLESS_MODULES or name in _HARMLESS.get(module, ()):
        return Kind.HARMLESS
    package, part, *_ = *module.split("."), ""
    if module == "numpy" or part in _NUMERICAL_PARTS.get(package, ()):
        is_pure = name not in _RANDOM and name not in _FILES and name not in _IMPURE
        return Kind.NUMERICAL if is_pure else Kind.UNKNOWN
    return Kind.UNKNOWN


def module_of(thing: Any) -> str:
    """Of a function or a class."""
    module = getattr(thing, "__module__", None)
    return module if type(module) is str else ""


def reason_against(module: str, name: str, *, is_instance: bool) -> str:
    """For a function, a class or an instance of that class, which is not known to be pure."""
    public = module.lstrip("_").partition("._")[0]
    for effect, places in _EFFECTS.items():
        if not places.isdisjoint([".".join(f"{public}.{name}".split(".")[:k]) for k in (1, 2)]):
            return f"it {effect}"
    if package_of(module) in _NUMERICAL_PARTS and name in _FILES:
        return "it uses a file"
    if public not in ("builtins", "main__", ""):
        name = f"{public}.{name}"
    if is_instance:
        return f"it uses an object of type {name}"
    return f"it uses {name}" if is_for_device(module) else f"it uses {name}, which may have effects"
