"""NVRTC's log, retold in terms of the text that the user wrote."""

import re

from gpukern import _regex
from gpukern._compile._template import Rendering
from gpukern._errors import CompileError

MAX_ERRORS = 10

# NVRTC 12.8 and 12.9 say this in every compile for a card below sm_75.
_NOTICE = _regex.lazy(r"^nvrtc: warning: Architectures prior to .*\n?", re.MULTILINE)
_CLASH = _regex.lazy(
    "already been declared|ambiguous|more than one instance|conflicts|incompatible"
    "|which instance of overloaded|<unknown-type>|cannot deduce"
)
_LINE_DIRECTIVE = _regex.lazy(r"^[ \t]*#[ \t]*line[ \t]+(\d{1,9})[ \t\r]*\n", re.MULTILINE)
_PRELUDE_NAME = _regex.lazy(r"\b(?:real|imag|conj|norm|Random)\b")


def without_notices(log: str) -> str:
    return _NOTICE.sub("", log)


def with_log(message: str, log: str) -> CompileError:
    """An error that keeps all that NVRTC said, for `log_of`."""
    error = CompileError(message)
    vars(error)["_log"] = log
    return error


def log_of(error: CompileError) -> str:
    return str(vars(error).get("_log", ""))


def first_error(errors: str) -> str:
    """Its message, and the line that it quotes."""
    return errors.partition("error: ")[2].partition("^\n")[0]


def clashing_name(errors: str) -> str | None:
    """The name in globals.cuh that the first error may be due to."""
    first = first_error(errors)
    name = _PRELUDE_NAME.search(first)
    return name[0] if name and _CLASH.search(first) else None


def _caret(line: str, column: int) -> str:
    return re.sub(r"[^\t]", " ", line[:column]) + "^"


def only_errors(log: str) -> str:
    """The first few errors, without the warnings that would bury them."""
    messages = [text for text in log.split("\n\n") if text.strip()]
    errors = [text for text in messages if not re.match(r"Remark: |.*: warning\b", text)]
    return "\n\n".join(errors if len(errors) <= MAX_ERRORS else [*errors[:MAX_ERRORS], errors[-1]])


def placeholder_hint(source: Rendering, errors: str) -> str | None:
    """Advice on a placeholder that reached the compiler. `i %(n)` alone is valid C."""
    for match in re.finditer(r"%\([A-Za-z_]\w*\)([\w.]*)", source.text):
        if match[1] or match[0] in errors:
            return (
                f"The source still contains {match[0]}. If that is a placeholder, pass params; the "
                "conversions are s, d, f, e and g, with no flags or width."
            )
    if spaced := re.search(r"% \([A-Za-z_]\w*\)[sdfeg]\b", source.text):
        return (
            f"If {spaced[0]} is a placeholder, remove its space. clang-format puts one there, "
            "except between `// clang-format off` and `// clang-format on`."
        )
    return None


def _renumbered(source: Rendering, line: int) -> str | None:
    """The text of a line that has this number from a `#line` of the user's."""
    for directive in reversed(list(_LINE_DIRECTIVE.finditer(source.template))):
        following = source.template[directive.end() :].split("\n")
        if 0 <= line - int(directive[1]) < len(following):
            return following[line - int(directive[1])].strip()
    return None


def quote_line(source: Rendering, line: int) -> tuple[int, str]:
    """The number and text of the template's line behind a line of the compiled text."""
    if (text := _renumbered(source, line)) is not None:
        return line, text
    number, _ = source.locate(line)
    return number, source.template.split("\n")[number - 1].strip()


def retell(log: str, name: str, source: Rendering) -> str:
    """Point each diagnostic about the file `name` at the template instead of its expansion."""
    compiled, written = source.text.split("\n"), source.template.split("\n")

    def retell_one(match: re.Match[str]) -> str:
        if not 0 < int(match["line"]) <= len(compiled):
            return match[0]
        text = compiled[int(match["line"]) - 1].rstrip()
        if _renumbered(source, int(match["line"])) == match["quoted"].strip():
            return match[0]
        # NVRTC counts columns in bytes.
        column = len(text.encode()[: len(match["indent"])].decode(errors="ignore"))
        line, column = source.locate(int(match["line"]), column)
        own = written[line - 1].rstrip()
        retold = f"{name}({line}){match['message']}  {own}\n  {_caret(own, column)}"
        return retold if own == text else f"{retold}\n  after substitution: {text.strip()}"

    diagnostic = (
        rf"^{re.escape(name)}\((?P<line>\d+)\)(?P<message>: .*\n(?: .*\n)*?)"
        r"  (?P<quoted>.*)\n  (?P<indent>[ \t]*)\^$"
    )
    return re.sub(diagnostic, retell_one, log, flags=re.MULTILINE).strip()
