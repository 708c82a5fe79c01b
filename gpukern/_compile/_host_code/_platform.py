"""The macros and headers that nvcc has from the host, by which a program may choose its types.

NVRTC lacks the macros, and CUDA's headers would take them to mean that there is a host. So they
are defined under other names of the same length, which the user's directives get too.
"""

import platform
import re

from gpukern._compile._cpp import directives
from gpukern._compile._source_text import logical_lines

_IS_X86 = platform.machine() == "x86_64"
_VALUES = {
    **{"__GNUC__": 12, "__GNUC_MINOR__": 0, "__GNUC_PATCHLEVEL__": 0, "__GNUG__": 12},
    **dict.fromkeys(("__linux__", "__linux", "__gnu_linux__", "__unix__", "__unix"), 1),
    **dict.fromkeys(("__ELF__", "__NVCC__", f"__{platform.machine()}__"), 1),
    **dict.fromkeys(("__x86_64", "__amd64__", "__amd64") if _IS_X86 else (), 1),
}
_NAME = re.compile(rf"\b(?:{'|'.join(_VALUES)})\b")
_HAS_INCLUDE = re.compile(r'\b__has_include[ \t]*\([ \t]*[<"]([^>"\n]+)[>"][ \t]*\)')

_CPP = """algorithm any array atomic barrier bit bitset cctype cerrno cfenv charconv chrono
    cinttypes clocale codecvt compare complex concepts condition_variable csetjmp csignal cstdarg
    cstdbool ctime cwchar cwctype deque exception execution filesystem format forward_list fstream
    functional future initializer_list iomanip ios iosfwd iostream istream iterator latch limits
    list locale map memory memory_resource mutex new numbers numeric optional ostream print queue
    random ranges ratio regex scoped_allocator semaphore set shared_mutex source_location span
    sstream stack stdexcept streambuf string string_view system_error thread tuple type_traits
    typeindex typeinfo unordered_map unordered_set utility valarray variant vector version"""
_C = """alloca complex ctype dirent dlfcn endian err errno execinfo fcntl fenv getopt glob inttypes
    libgen locale malloc memory netdb omp poll pthread pwd sched semaphore setjmp signal stdarg
    strings termios time unistd wchar"""
_STANDARD = {*_CPP.split(), *(f"{name}.h" for name in _C.split())}
_OF_LINUX = re.compile(
    r"sys/(?:file|ioctl|mman|param|resource|socket|stat|syscall|sysinfo|times?|types|wait)\.h"
    r"|(?:arpa|netinet)/.*|bits/stdc\+\+\.h"
)
_OF_TOOLKIT = re.compile(
    r"(?:cublas|cufft|cusparse|cusolver|npp|nvrtc|nvml|nvjpeg)\w*\.h|nvtx3/.*"
    r"|(?:curand|cuda_runtime_api|cuda_profiler_api|cuda_\w+_interop|cudaGL|cudaEGL)\.h"
    # NVRTC has what a kernel can use of these, and would have it twice.
    r"|(?:device_(?:atomic_)?functions|math_functions|sm_\d+_\w+|texture_\w+|surface_\w+)\.h"
)


def has_header(name: str) -> bool:
    """Whether it is one that any nvcc on Linux finds, and that NVRTC does without."""
    return bool(name in _STANDARD or _OF_LINUX.fullmatch(name) or _OF_TOOLKIT.fullmatch(name))


def _alias(name: str) -> str:
    return f"_H{name[2:]}"


def _definition(name: str, value: int) -> str:
    """An option may have given it a value."""
    start = f"#define {_alias(name)}"
    return f"#ifdef {name}\n{start} {name}\n#else\n{start} {value}\n#endif\n"


DEFINITIONS = "".join(_definition(*each) for each in _VALUES.items())


def _answered(query: re.Match[str]) -> str:
    return "1".ljust(len(query[0])) if has_header(query[1]) else query[0]


def as_for_nvcc(text: str) -> str:
    """With directives that choose as they would for nvcc. All else keeps its place."""
    if not _NAME.search(text) and not _HAS_INCLUDE.search(text):
        return text
    pieces, place = [], 0
    for start, end, keyword, _ in directives(logical_lines(text)):
        if keyword.startswith(("if", "elif", "define", "undef")):
            directive = _NAME.sub(lambda x: _alias(x[0]), text[start:end])
            pieces += [text[place:start], _HAS_INCLUDE.sub(_answered, directive)]
            place = end
    return "".join([*pieces, text[place:]])
