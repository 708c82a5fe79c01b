"""The includes that are not the user's files: which are the host's, and what stands in for them."""

import enum
import os
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from gpukern._compile._cpp import Directive
from gpukern._compile._host_code._branches import STAND_INS, File, Stream
from gpukern._compile._host_code._platform import has_header
from gpukern._compile._includes import PRELUDE_FOLDER, library_file

# The host's headers that only some machines have. Those of `has_header` are on all.
_HOST_LIBRARY = re.compile(
    r"(?:sys|bits|linux|opencv2?|gtest|pybind11)/.*"
    r"|(?:GL|GLES[23]?|GLFW|GLUT|EGL|X11|SDL2?|vulkan)/.*"
    r"|(?:cudnn|nccl|nvToolsExt)\w*\.h"
    r"|(?:arm_neon|conio|cpuid|direct|intrin|io|mpi|process|tchar|[wW]indows|x86intrin)\.h"
    r"|\w+mmintrin\.h"
    r"|helper_(?:cuda\w*|functions|gl|image|string|timer)\.h"  # of NVIDIA's samples
)
_THRUST_FOR_KERNELS = re.compile(
    r"thrust/(?:tuple|pair|functional|limits|swap|version|random.*|iterator/.*)\.h"
)
_VERSION_MACRO = re.compile(r"([A-Z]+)_(?:VER|MAJOR|MINOR)\w*")
_USES_COMPLEX = ("cublas", "cufft", "cusparse", "cusolver")

# The parts of the host's library that nvcc lets a kernel use, by their headers in libcu++.
_IN_LIBCUDACXX = {
    "limits": "numeric_limits",
    "type_traits": r"(?:is_(?!sorted|heap|perm|part)|remove_(?:c[ovr]|ref|poi|vol)|add_)\w+"
    r"|(?:enable_if|conditional|decay|common_type|underlying_type|make_(?:un)?signed)(?:_t)?"
    r"|void_t|(?:integral|bool)_constant|(?:true|false)_type",
    "utility": r"move|forward|declval|(?:make_)?pair|(?:make_)?(?:index|integer)_sequence",
    "array": "array",
    "tuple": "(?:make_)?tuple|tie|get",
}
# Thrust's containers bring these with them.
_IN_THRUST = {
    "tuple.h": "(?:make_)?tuple|tie|get",
    "pair.h": "(?:make_)?pair",
    "functional.h": "plus|minus|multiplies|divides|maximum|minimum|less|greater|equal_to",
}
_OF_THRUST = re.compile(r"\bthrust\s*::\s*(\w+)")
_OF_STD = re.compile(r"(?<!cuda::)\bstd\s*::\s*(\w+)")
_OF_CUB = re.compile(r"(Block|Warp)((?:[A-Z][a-z]+)+)")


class Fate(enum.Enum):
    STAYS = enum.auto()
    HOSTS = enum.auto()
    MISSING = enum.auto()
    FAILS = enum.auto()  # one of CUDA's that NVRTC does not compile


class Include(NamedTuple):
    file: File
    directive: Directive
    name: str


def _is_ours(header: str) -> bool:
    return os.path.isfile(path := PRELUDE_FOLDER / header) and path.is_relative_to(PRELUDE_FOLDER)


def _fate(name: str) -> Fate:
    is_thrusts = name.startswith("thrust/") and not _THRUST_FOR_KERNELS.fullmatch(name)
    if has_header(name) or name == "cub/cub.cuh" or is_thrusts or _HOST_LIBRARY.fullmatch(name):
        return Fate.HOSTS
    return Fate.STAYS if library_file(name) else Fate.MISSING


class Headers:
    def __init__(self, stream: Stream) -> None:
        self.includes = [
            Include(file, directive, name)
            for file, directive in stream.directives
            if directive.keyword == "include"
            and (name := file.header(directive))
            and not (name in stream.files or _is_ours(name))
        ]
        self.fates = {name: _fate(name) for name in {each.name for each in self.includes}}

    def having(self, fate: Fate) -> list[Include]:
        """The first include of each such header."""
        found = {x.name: x for x in reversed(self.includes) if self.fates[x.name] is fate}
        return list(found.values())[::-1]

    def may_define(self, include: Include, macro: str) -> bool:
        """Whether it is left out, and could have that macro. A library's are known by name."""
        if self.fates[include.name] is Fate.HOSTS:
            version = _VERSION_MACRO.fullmatch(macro)
            return bool(version and re.match(rf"{version[1].lower()}[\W_A-Z]", include.name))
        return self.fates[include.name] is not Fate.STAYS

    def goes(self, name: str, wanted: Collection[str]) -> bool:
        is_unused = name.startswith("thrust/") and "thrust" not in wanted  # They take seconds.
        return is_unused or self.fates[name] is not Fate.STAYS

    def stand_ins(self, code: str, wanted: Collection[str]) -> Iterator[str]:
        """Lines for the preamble. `code` is all that stays, and `wanted` the names in it."""
        if any(name.startswith(_USES_COMPLEX) for name in self.fates) and library_file(
            "cuComplex.h"
        ):
            yield f'#include "{STAND_INS / "libraries.h"}"'
        if "cub/cub.cuh" in self.fates:
            for match in filter(None, map(_OF_CUB.fullmatch, sorted(wanted))):
                team, rest = match[1].lower(), re.sub("(?=[A-Z])", "_", match[2]).lower()
                if library_file(header := f"cub/{team}/{team}{rest}.cuh"):
                    yield f"#include <{header}>"
        of_thrust = set(_OF_THRUST.findall(code))
        for header, pattern in _IN_THRUST.items():
            is_used = any(re.fullmatch(pattern, name) for name in of_thrust)
            if is_used and library_file(f"thrust/{header}"):
                yield f"#include <thrust/{header}>"
        names = set(_OF_STD.findall(code))
        if "limits" in self.fates and "numeric_limits" in wanted:
            names.add("numeric_limits")  # It may follow `using namespace std`.
        if names & {"min", "max", "clamp", "swap"}:
            yield f'#include "{STAND_INS / "algorithm.h"}"'
        for header, pattern in _IN_LIBCUDACXX.items():
            used = [name for name in sorted(names) if re.fullmatch(pattern, name)]
            if used and self.fates and library_file(f"cuda/std/{header}"):
                yield f"#include <cuda/std/{header}>"
                yield from (f"namespace std {{ using ::cuda::std::{name}; }}" for name in used)
