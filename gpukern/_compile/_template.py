"""Substitution of %(name)s placeholders in CUDA C."""

import math
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from gpukern import _regex
from gpukern._compile._source_text import string_spans
from gpukern._errors import TemplateError

# Each is one token, so that `T(1)` compiles.
C_TYPES = {
    "bool": "bool",
    **{f"{sign}int{bits}": f"{sign}int{bits}_t" for sign in ("", "u") for bits in (8, 16, 32, 64)},
    "float16": "__half",
    "float32": "float",
    "float64": "double",
    "complex64": "gk::complex<float>",
    "complex128": "gk::complex<double>",
}

# A literal's suffix, as in %(N)dULL, must end up inside a negative number's parentheses.
_PLACEHOLDER = _regex.lazy(
    r"%%|%\((?P<name>\w+)\)(?P<precision>\.\d{1,3})?(?P<conversion>[sdfeg])"
    r"(?P<suffix>(?:\.\d*)?[uUlLfF]{0,3}(?!\w))?"
)


class Edit(NamedTuple):
    """A span of the template, and the span of the result that it became."""

    start: int
    end: int
    new_start: int
    new_end: int


class Rendering(NamedTuple):
    template: str
    text: str
    edits: tuple[Edit, ...]

    def locate(self, line: int, column: int = 0) -> tuple[int, int]:
        """Where a place in the text came from. Lines count from 1, and columns from 0."""
        offset = sum(len(text) + 1 for text in self.text.split("\n")[: line - 1]) + column
        for edit in reversed(self.edits):
            if offset >= edit.new_start:
                offset = edit.start if offset < edit.new_end else edit.end + offset - edit.new_end
                break
        before = self.template[:offset]
        return before.count("\n") + 1, len(before) - before.rfind("\n") - 1


def _integer(value: int, suffix: str) -> str:
    if not -(2**63) <= value < 2**64:
        raise ValueError("it does not fit in 64 bits")
    if value == -(2**63):  # Its magnitude is no signed literal.
        return f"{value + 1}LL - 1"
    return f"{value}{suffix or ('ULL' if value >= 2**63 else '')}"


def _real(value: Any, precision: str, conversion: str, suffix: str) -> str:
    single = isinstance(value, np.float16 | np.float32)
    if single and not suffix:
        suffix = "f"
    if not math.isfinite(value):
        name = "__NAN__" if math.isnan(value) else "__INFINITY__"  # They need no prelude.
        literal = f"float({name})" if suffix.lower() == "f" else f"double({name})"
        return f"-{literal}" if value < 0 else literal
    if precision and conversion in "feg":
        digits = format(float(value), precision + conversion)
    else:
        digits = str(np.float32(value)) if single and suffix.lower() == "f" else repr(float(value))
    if digits.lstrip("-").isdigit():
        digits += ".0"
    return digits + suffix


def _number(value: Any, precision: str, conversion: str, suffix: str) -> str:
    if isinstance(value, complex | np.complexfloating):
        parts = ", ".join(_real(x, precision, conversion, "") for x in (value.real, value.imag))
        name = "complex64" if isinstance(value, np.complex64) else "complex128"
        return f"{C_TYPES[name]}({parts}){suffix}"
    if conversion == "d" and not (math.isfinite(value) and value == int(value)):
        raise ValueError(f"{value} is not an integer")
    if conversion == "d" or (conversion == "s" and isinstance(value, int | np.integer)):
        return _integer(int(value), suffix)
    return _real(value, precision, conversion, suffix)


def _spell(value: Any, match: re.Match[str], in_string: bool) -> str:
    suffix = match["suffix"] or ""
    if isinstance(value, str):
        return value + suffix
    if isinstance(value, bool | np.bool_):
        return ("true" if value else "false") + suffix
    if isinstance(value, int | float | complex | np.number):
        text = _number(value, match["precision"] or "", match["conversion"], suffix)
        return f"({text})" if text.startswith("-") and not in_string else text
    if not isinstance(value, np.dtype | type):
        raise ValueError(f"a {type(value).__name__} is not a dtype, a number, a bool or a string")
    dtype = np.dtype(value)
    if dtype.name not in C_TYPES or not dtype.isnative:
        raise ValueError(f"{dtype} has no C type; declare one in the source and pass its name")
    return C_TYPES[dtype.name] + suffix


def _replacement(match: re.Match[str], params: Mapping[str, Any], in_string: bool) -> str:
    name = match["name"]
    if name is None:
        return "%%" if in_string else "%"
    try:
        return _spell(params[name], match, in_string)
    except KeyError:
        problem = f"no value was given, only for: {', '.join(map(str, params)) or 'nothing'}"
    except (ValueError, TypeError, OverflowError) as error:
        problem = str(error)
    line = match.string.count("\n", 0, match.start())
    text = match.string.split("\n")[line].strip()
    raise TemplateError(f"cannot fill in '{name}' on line {line + 1}: {problem}\n  {text}")


def expand(source: str, params: Mapping[str, Any] | None) -> Rendering:
    if not isinstance(source, str):
        raise TypeError(
            f"the source must be a str, not {type(source).__name__}; Module.load() reads files"
        )
    if params is None:
        return Rendering(source, source, ())
    if not isinstance(params, Mapping):
        raise TypeError(f"params must be a dict or None, not {type(params).__name__}")
    strings = string_spans(source)
    string = (0, 0)
    edits: list[Edit] = []

    def replace(match: re.Match[str]) -> str:
        nonlocal string
        start, end = match.span()
        while string[1] <= start:
            string = next(strings, (len(source), len(source)))
        text = _replacement(match, params, in_string=string[0] <= start)
        new_start = start + (edits[-1].new_end - edits[-1].end if edits else 0)
        edits.append(Edit(start, end, new_start, new_start + len(text)))
        return text

    text = _PLACEHOLDER.sub(replace, source)
    return Rendering(source, text, tuple(edits))


def with_names_for_placeholders(source: str) -> str:
    """So that a template can be parsed."""
    return _PLACEHOLDER.sub(lambda match: match["name"] or "%", source)


def render_given(source: str, params: Mapping[str, Any]) -> str:
    """Fill in only the placeholders that have values. The result is a template still."""
    strings = list(string_spans(source))

    def replace(match: re.Match[str]) -> str:
        if match["name"] not in params:
            return match[0]
        in_string = any(start <= match.start() < end for start, end in strings)
        text = _replacement(match, params, in_string)
        return text if in_string else text.replace("%", "%%")

    return _PLACEHOLDER.sub(replace, source)


def render(source: str, params: Mapping[str, Any] | None) -> str:
    """Fill in a source's placeholders, as Module does.

    `%(name)s` and `%(name)d` take a dtype, a number, a bool or a string. `%(name)f`, `e` and `g`
    are exact unless they have a `.precision`. Outside string literals `%%` becomes `%`, and every
    other `%` stays. With `params=None` nothing changes.
    """
    return expand(source, params).text
