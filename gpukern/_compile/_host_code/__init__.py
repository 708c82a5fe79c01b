"""Compiling the device's part of a whole program, which has `main()` and the rest of a host's code.

NVRTC takes no host code, so that becomes spaces, and all else keeps its line. This is tried only
after the source has failed as it is.

| file | job |
|---|---|
| `_platform` | the macros and headers of the host's compiler |
| `_branches` | which text the compiler reaches |
| `_items` | a declaration, and what has become of it |
| `_selection` | which of its declarations the device's code needs |
| `_launchers` | which functions go from a macro that defines kernels too |
| `_headers` | which includes go, and what stands in for them |
| `_doubts` | whether a header that is left out could have changed the device's code |
| `_texts` | the files without what goes |
| `_attempts` | compiling those, until no error is left that is the host's |
"""

from gpukern import _regex
from gpukern._compile._host_code._compiler import IMPLICIT_NAMES, SOURCE, Compiler
from gpukern._compile._results import Compiled
from gpukern._errors import CompileError

__all__ = ["SOURCE", "Compiler", "build_device_part", "may_help"]

_OF_PROGRAMS = _regex.lazy("|".join([r"main|<<\s*<|__host__|cuda[A-Z]|include", *IMPLICIT_NAMES]))


def may_help(text: str) -> bool:
    """If not, the source would only fail again, so the parser need not be loaded."""
    return bool(_OF_PROGRAMS.search(text))


def build_device_part(
    name: str,
    texts: dict[str, str],
    instance: str | None,
    compiler: Compiler,
    failure: CompileError,
) -> Compiled:
    """`failure` is that of the whole, which stands if nothing can be left out."""
    from gpukern._compile._host_code._attempts import Attempts  # It loads the parser.

    return Attempts(name, texts, instance, compiler).run(failure)
