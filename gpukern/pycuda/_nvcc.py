"""nvcc's options as NVRTC's."""

import re
import shlex
from collections.abc import Iterable, Iterator

# Short name: long name. NVRTC takes each long one.
_WITH_VALUE = {
    "std": "std",
    "ftz": "ftz",
    "fmad": "fmad",
    "prec-div": "prec-div",
    "prec-sqrt": "prec-sqrt",
    "maxrregcount": "maxrregcount",
    "Xptxas": "ptxas-options",
    "diag-suppress": "diag-suppress",
    "diag-warn": "diag-warn",
    "diag-error": "diag-error",
    "include": "pre-include",
    "isystem": "include-path",
    "system-include": "include-path",
    "I": "include-path",
    "D": "define-macro",
    "U": "undefine-macro",
}
_ARCHITECTURE = {"arch", "gpu-architecture", "code", "gpu-code", "gencode", "generate-code"}
_RELOCATABLE = {"rdc", "relocatable-device-code"}
# These concern the host's compiler, the linker or files, or ask for what NVRTC does anyway.
_DROPPED_WITH_VALUE = {
    *("Xcompiler", "compiler-options", "Xlinker", "linker-options", "Xnvlink", "nvlink-options"),
    *("Xcudafe", "Xcicc", "Xfatbin", "ccbin", "compiler-bindir", "cudart", "cudadevrt", "x"),
    *("O", "optimize", "m", "machine", "l", "library", "L", "library-path", "t", "threads"),
    *("e", "entries", "default-stream", "keep-dir", "Werror", "o"),
}
_DROPPED = re.compile(
    r"O\d|m64|g|debug|pg|profile|v|verbose|[lL](?!ineinfo$)\S+|W\S+|cubin|ptx|fatbin|c"
    r"|keep|save-temps|shared|res-usage|resource-usage|src-in-ptx|source-in-ptx"
    r"|(expt-)?(relaxed-constexpr|extended-lambda)|allow-unsupported-compiler|use-local-env"
    r"|forward-unknown-to-host-(compiler|linker)|no-host-device-\S+|dlto|dlink-time-opt"
)
# Their values may hold spaces and quotes.
_VERBATIM = ("-D", "-I", "--define-macro", "--include-path")


def _words(options: Iterable[str]) -> Iterator[str]:
    """Programs also put several words into one string."""
    for option in map(str.strip, options):
        several = option.startswith("-") and not option.startswith(_VERBATIM)
        yield from shlex.split(option) if several else filter(None, [option])


def translate(
    options: Iterable[str], capability: tuple[int, int], for_linking: bool = False
) -> list[str]:
    """Options that are not known here are left for NVRTC to take or to name.

    Code that is loaded as it is has no use for being relocatable, which would slow it.
    """
    translated: list[str] = []
    words = _words(options)
    for word in words:
        name, joined, value = word.lstrip("-").partition("=")
        name = name.replace("_", "-") if name.startswith("diag") else name
        long_name = _WITH_VALUE.get(name, name)
        kept = long_name in _WITH_VALUE.values()
        if not joined and (kept or name in _ARCHITECTURE | _RELOCATABLE | _DROPPED_WITH_VALUE):
            value = next(words, "")
        if name in _ARCHITECTURE:
            # Code is for the device at hand, so only a request for its special features matters.
            if special := re.search(r"_({}{}[af])\b".format(*capability), value):
                translated = [x for x in translated if not x.startswith("-arch")]
                translated.append(f"-arch=sm_{special[1]}")
        elif name in _RELOCATABLE or name in ("dc", "device-c"):
            translated += [f"-rdc={value or 'true'}"] if for_linking else []
        elif name == "std" and value in ("c++03", "c++11", "c++14"):
            continue  # Our headers need C++17, which is the default.
        elif long_name == "ptxas-options":
            translated += [f"--ptxas-options={x}" for x in re.findall(r"[^,\s]+", value)]
        elif kept:
            translated.append(f"--{long_name}={value}")
        elif name not in _DROPPED_WITH_VALUE and not (word[0] == "-" and _DROPPED.fullmatch(name)):
            translated.append(word)
    return translated
