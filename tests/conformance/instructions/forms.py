"""Instruction forms: how tables spell them, and how they are run."""

import itertools
import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import numpy as np
from conformance.answers import Answer
from conformance.instructions.operands import CASES, KINDS, cases
from conformance.tolerances import Tolerance
from support import without_unused_cubin

import gpukern as gk

KERNEL = Path(__file__).with_name("forms.cu").read_text()
BLOCK = 128
SOURCES, RESULTS = "abcf", "degh"
COLUMN_BYTES = 8 * CASES


class Form(NamedTuple):
    name: str
    text: str
    results: tuple[str, ...]
    sources: tuple[str, ...]
    tolerance: Tolerance | None
    where: Callable[..., np.ndarray] | None


def expand(pattern):
    """Every spelling of a pattern such as `{add,sub}{,.sat}.s32`, as a shell would list them."""
    pieces = [piece.split(",") for piece in re.split("[{}]", pattern)]
    return ["".join(choice) for choice in itertools.product(*pieces)]


def forms(pattern, signature, text=None, note="", *, tolerance=None, where=None):
    """A form for each spelling of `pattern`.

    `signature` lists kinds of operand, as in "T pred <- T count". The results are the registers
    d, e, g and h, and the sources a, b, c and f. `text` is the PTX, by default the instruction on
    those in order. In both, OP is the spelling, D its first type and T its last; B is untyped bits
    as wide as T, and W twice as wide. `where` picks the cases whose result PTX specifies.
    """
    for spelling in expand(pattern):
        types = [word for word in spelling.split(".") if word in KINDS] or ["b32"]
        bits = KINDS[types[-1]].bits
        words = {
            "OP": spelling,
            "D": types[0],
            "T": types[-1],
            "B": f"b{bits}",
            "W": f"b{2 * bits}",
        }
        results, sources = (tuple(_fill(side, words).split()) for side in signature.split("<-"))
        plain = "OP " + ", ".join(RESULTS[: len(results)] + SOURCES[: len(sources)])
        name = f"{spelling} ({note})" if note else spelling
        yield Form(name, _fill(text or plain, words), results, sources, tolerance, where)


def _fill(text, words):
    return re.sub(r"\b(OP|[DTBW])\b", lambda match: words[match[0]], text)


def _load(register, bits, column):
    address = f"[operands+{column * COLUMN_BYTES}]"
    if bits > 1:
        return f".reg .b{bits} {register}; ld.global.b{bits} {register}, {address};"
    return f".reg .pred {register}; ld.global.b32 word, {address}; setp.ne.b32 {register}, word, 0;"


def _store(register, bits, column):
    address = f"[results+{column * COLUMN_BYTES}]"
    if bits > 1:
        return f"st.global.b{bits} {address}, {register};"
    return f"selp.b32 word, 1, 0, {register}; st.global.b32 {address}, word;"


def _ptx(form, source_column, result_column):
    lines = ["{ .reg .b32 word; .reg .pred flag;"]
    for i, kind in enumerate(form.sources):
        lines.append(_load(SOURCES[i], KINDS[kind].bits, source_column + i))
    widths = [KINDS[kind].bits for kind in form.results]
    for register, bits in zip(RESULTS, widths, strict=False):
        lines.append(f".reg .{f'b{bits}' if bits > 1 else 'pred'} {register};")
    lines.append(form.text.replace("%", "%%") + ";")
    lines += [_store(RESULTS[i], bits, result_column + i) for i, bits in enumerate(widths)]
    return " ".join(lines) + " }\n"


def _parts(column, kind):
    """A result as a row for each case, with a packed pair of floats as two numbers."""
    bits = column.astype(f"uint{max(kind.bits, 8)}").reshape(-1, 1)
    return kind.format.with_one_nan(bits.view(kind.format.dtype)) if kind.format else bits


def _answer(form, columns):
    operands, kinds = cases(form.sources), [KINDS[name] for name in form.results]
    bits = np.hstack([_parts(next(columns), kind) for kind in kinds])
    kept = form.where(*operands.T) if form.where else slice(None)
    format = kinds[0].format if len(set(form.results)) == 1 else None
    return Answer(bits[kept], format, form.tolerance, operands[kept])


def run(batch):
    """The answers of the current device, from one kernel."""
    starts, operands, text, result_count = {}, [], "", 0
    for form in batch:
        if form.sources not in starts:
            starts[form.sources] = len(operands)
            operands.extend(cases(form.sources).T)
        text += _ptx(form, starts[form.sources], result_count)
        result_count += len(form.results)
    source = f"#define FORMS {json.dumps(text)}\n{KERNEL}"
    module = gk.Module(source, options=without_unused_cubin(), prelude=False)
    results = gk.zeros((result_count, CASES), np.uint64)
    cells = gk.zeros((CASES, 4), np.uint32)
    module["run_forms"](gk.asarray(np.stack(operands)), results, cells, size=CASES, block=BLOCK)
    columns = iter(results.get())
    return {form.name: _answer(form, columns) for form in batch}
