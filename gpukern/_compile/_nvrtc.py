"""One run of NVRTC, and its options."""

import functools
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import NamedTuple

from gpukern import _background, _core, _libraries, _regex
from gpukern._compile import _diagnostics
from gpukern._errors import CompileError

PREAMBLE = "<preamble>"  # the header that comes before the source
PRE_INCLUDE = f"--pre-include={PREAMBLE}"

_ARCHITECTURE_OPTIONS = ("-arch", "--gpu-architecture")
# They would thin out, or clash with, the debug information that declarations are read from.
_NOT_FOR_DECLARATIONS = (
    *("-lineinfo", "--generate-line-info", "-G", "--device-debug"),
    *("-dopt", "--dopt", "-Ofc", "--Ofast-compile"),
)
_DEBUG = _regex.lazy(r"(?<!\S)(-G|--device-debug)(?!\S)")
_DEBUG_OPTIMISED = _regex.lazy(r"(?<!\S)--?dopt[= ]+on(?!\S)")
_FASTEST = _regex.lazy(r"(?<!\S)(-Ofc|--Ofast-compile)[= ]*max(?!\S)")


class Output(NamedTuple):
    failure: str | None
    log: str
    ptx: bytes
    cubin: bytes
    instance: str | None


def _is_unoptimised(options: Sequence[str]) -> bool:
    """Such a compile gets a copy of NVRTC; see csrc/cuda/compiler.h."""
    line = " ".join(options)
    return bool(
        _FASTEST.search(line) or (_DEBUG.search(line) and not _DEBUG_OPTIMISED.search(line))
    )


def _run(
    text: str, name: str, headers: Mapping[str, str], options: Sequence[str], instance: str | None
) -> Output:
    request = (
        text.encode(errors="replace"),
        os.fsencode(name),
        tuple(map(os.fsencode, headers)),
        tuple(header.encode(errors="replace") for header in headers.values()),
        tuple(map(os.fsencode, options)),
        instance,
    )
    outputs = _core.compile(*request, _is_unoptimised(options))
    if outputs is None:
        from gpukern._compile import _other_process

        outputs = _other_process.compile_there(request)
    failure, log, ptx, cubin, symbol = outputs
    messages = _diagnostics.without_notices(log.decode(errors="replace"))
    return Output(failure, messages, ptx or b"", cubin or b"", symbol.decode() if symbol else None)


def start(
    text: str,
    name: str,
    headers: Mapping[str, str],
    options: Sequence[str],
    instance: str | None,
    *,
    self_contained: bool = False,
) -> Callable[[], Output]:
    """Returns a function that waits for it. `self_contained` says that it reads no file that a
    user may edit, so that it can join an equal run."""
    run: Callable[[], Output] = functools.partial(_run, text, name, headers, options, instance)
    if self_contained:
        run = _background.shared((text, name, *headers.items(), *options, instance), run)
    return _background.start(run)


def page_in() -> None:
    """Compiles nothing, which makes NVRTC load its own code and tables."""
    oldest = divmod(min(_libraries.compiler().architectures), 10)
    _run("", "<nothing>", {PREAMBLE: ""}, all_options([], [], oldest, minimal=True), None)


def _architecture(capability: tuple[int, int]) -> str:
    compiler = _libraries.compiler()
    wanted = 10 * capability[0] + capability[1]
    if wanted in compiler.architectures:
        return f"sm_{wanted}"
    older = [known for known in compiler.architectures if known < wanted]
    if not older:
        raise CompileError(
            f"NVRTC {compiler.version[0]} cannot compile for compute capability {capability[0]}."
            f"{capability[1]}; uninstall it, and `pip install 'gpukern[cu12]'`"
        )
    return f"compute_{max(older)}"  # The card is newer than NVRTC, so the driver finishes the job.


def for_ptx(options: Sequence[str]) -> list[str]:
    return [
        option.replace("sm_", "compute_") if option.startswith(_ARCHITECTURE_OPTIONS) else option
        for option in options
    ]


def without_debugging(options: Sequence[str]) -> list[str]:
    return [option for option in options if not option.startswith(_NOT_FOR_DECLARATIONS)]


def all_options(
    given: Sequence[str], folders: Iterable[str], capability: tuple[int, int], minimal: bool
) -> list[str]:
    """The user's, after ours and the defaults that theirs do not replace."""

    def lacks(*prefixes: str) -> bool:
        return not (given and any(option.startswith(prefixes) for option in given))

    version = _libraries.compiler().version
    # Without -default-device, NVRTC takes even a kernel's generic lambda for host code.
    options = ["-default-device", "--modify-stack-limit=false", PRE_INCLUDE]
    options += [f"-I{folder}" for folder in dict.fromkeys(folders)]
    if version >= (12, 9):
        options.append("--no-cache")  # Its own cache would start the driver, and break fork.
    if minimal and version >= (12, 4):
        options.append("-minimal")
    if lacks(*_ARCHITECTURE_OPTIONS):
        options.append(f"-arch={_architecture(capability)}")
    if lacks("-std", "--std"):
        options.append("-std=c++17")
    if lacks(*_NOT_FOR_DECLARATIONS):
        options.append("-lineinfo")
    return [*options, *given]
