"""Random right-hand sides f(t, y), all of which can be traced.

A program grows by a statement at a time. Each is tried in NumPy, and stays only if every value is
modest and well conditioned at the program's `points`. There, any correct evaluation is within
TOLERANCE of NumPy's.
"""

import cmath
import dataclasses
import math
import random
import re
import textwrap
import warnings
from trace import statements

import numpy as np
import scipy.sparse
from hypothesis import strategies as st

TOLERANCE = 1e-10  # absolute
SIZES = [1, 2, 3, 4, 6, 8, 12, 16, 24, 30, 36, 60, 67, 100, 144, 360]
MAX_VALUE, MAX_ELEMENTS, MAX_BRANCHES = 50, 1500, 3
NUDGE, MAX_GAIN = 1e-9, 1e3

KINDS = {
    "elementwise": (statements.ELEMENTWISE, 5),
    "scalars": (statements.SCALARS, 2),
    "moves": (statements.MOVES, 6),
    "reductions": (statements.REDUCTIONS, 3),
    "products": (statements.PRODUCTS, 2),
    "new_arrays": (statements.NEW_ARRAYS, 2),
    "updates": (statements.UPDATES, 8),
    "loops": (statements.LOOPS, 1),
    "branches": (statements.BRANCHES, 2),
}
WORDS = {
    "smooth": "sin cos exp sinh square",
    "smooth_math": "sin cos tanh atan exp erf",
    "of_positive": "sqrt log log1p log10 cbrt reciprocal tanh arctan arcsinh",
    "of_two_reals": "maximum minimum fmax hypot arctan2 logaddexp copysign",
    "stepped": "floor ceil rint trunc sign",
    "stacking": "vstack hstack column_stack array",
    "update": "+= -= *=",
    "mode": "'constant' 'edge' 'wrap' 'reflect' 'symmetric'",
    "overlap": "'same' 'full' 'valid'",
    "shift": "1 -1 2 -3 7",
    "small": "0 1 2",
    "one_or_two": "1 2",
    "fft_length": "2 6 8 15 20 64",
}
PRELUDE = "def helper(u, gain):\n    return gain * u / (1 + abs(u) ** 2)\n\n"


@dataclasses.dataclass(repr=False)
class Program:
    source: str  # defines f
    globals: dict
    points: list  # of (t, y)

    @property
    def y0(self):
        return self.points[0][1]

    def function(self):
        names = {"np": np, "math": math, "cmath": cmath, "__name__": "program", **self.globals}
        exec(self.source, names)
        return names["f"]

    def __repr__(self):
        return f"# y: {self.y0.dtype} {self.y0.shape}\n{self.source}"


def _read_only(array):
    array.flags.writeable = False
    return array


class Blanks:
    """Fills one statement. The first array in it is the one that indices and tables must fit."""

    def __init__(self, builder):
        self.builder, self.random = builder, builder.random
        self.globals, self.filled, self.shape = {}, {}, ()

    def __getitem__(self, name):
        if name in WORDS:
            return self.random.choice(WORDS[name].split())
        if name in ("c", "positive", "slices", "element", "sparse", "matrix"):  # new each time
            return getattr(self, name)()
        if name not in self.filled:
            self.filled[name] = getattr(self, name)()
        return self.filled[name]

    def _variable(self, fits):
        """Recent ones are likelier, which makes expressions deep."""
        names = [name for name, value in self.builder.values.items() if fits(value)]
        return self.random.choices(names, [2**k for k in range(len(names))])[0]

    def _array(self, fits):
        name = self._variable(lambda x: np.ndim(x) and fits(x))
        self.shape = self.shape or self.builder.values[name].shape
        return name

    def _leading_shape(self):
        if not self.shape:
            self["a"]
        return self.shape

    def _global(self, stem, value):
        name = f"{stem}{len(self.builder.globals) + len(self.globals)}"
        self.globals[name] = _read_only(value) if type(value) is np.ndarray else value
        return name

    def x(self):
        return f"x{len(self.builder.lines)}"

    def a(self):
        return self._array(lambda x: True)

    def v(self):
        return self._array(lambda x: x.ndim == 1)

    def m(self):
        return self._array(lambda x: x.ndim == 2)

    def own(self):
        owned = [self.builder.values[name] for name in self.builder.owned]
        return self._array(lambda x: any(np.shares_memory(x, other) for other in owned))

    def b(self):
        shape = self._leading_shape()
        return self._variable(lambda x: np.shape(x) in (shape, shape[-1:], ()))

    def s(self):
        if self.random.random() < 0.4:
            return f"y[{self.random.randrange(self.builder.size)}]"
        return self._variable(lambda x: not np.ndim(x))

    w, s2 = v, s

    def c(self):
        return f"{self.random.uniform(-1, 1):.7f}"

    def positive(self):
        return f"{self.random.uniform(0.2, 1.5):.7f}"

    def p(self):
        return self._global("p", self.random.choice([float, np.float64])(self.c()))

    def table(self):
        return self._global("table", self.builder.numbers.uniform(-1, 1, self._leading_shape()))

    def mask(self):
        return self._global("mask", self.builder.numbers.random(self._leading_shape()) < 0.5)

    def indices(self):
        chosen = self.builder.numbers.integers(-self.shape[0], self.shape[0], self.shape[0])
        return self._global("indices", chosen)

    def _matrix(self):
        side = self._leading_shape()[0]
        return self.builder.numbers.uniform(-1, 1, (side, side)) / side**0.5

    def matrix(self):
        return self._global("matrix", self._matrix())

    def sparse(self):
        dense = self._matrix()
        dense = dense * (self.builder.numbers.random(dense.shape) < 3 / len(dense))
        return self._global("sparse", scipy.sparse.csr_array(dense * self.random.choice([1, 1j])))

    def axis(self):
        return self.random.randrange(-len(self.shape), len(self.shape))

    def element(self):
        return ", ".join(str(self.random.randrange(-n, n)) for n in self.shape)

    def slices(self):
        forms = [":", "1:", ":-1", "1:-1", "::2", "1::2", "::-1", "-2::-3", ":3", "0", "-1"]
        return ", ".join(self.random.choices(forms, k=self.random.randint(1, len(self.shape))))

    same_slices = slices

    def other_shape(self):
        left, shape = math.prod(self.shape), []
        for _ in range(self.random.choice([1, 1, 2])):
            shape.append(self.random.choice([k for k in range(1, 13) if left % k == 0][-3:]))
            left //= shape[-1]
        return (*shape, -1)


def _source(lines):
    return PRELUDE + "def f(t, y):\n" + textwrap.indent("\n".join(lines), "    ") + "\n"


def _is_tame(value, nudged):
    if not isinstance(value, float | complex | np.inexact | np.ndarray) or np.ndim(value) > 3:
        return False
    if np.result_type(value) not in (float, complex) or not 0 < np.size(value) <= MAX_ELEMENTS:
        return False
    return np.all(abs(value) < MAX_VALUE) and np.all(abs(value - nudged) < NUDGE * MAX_GAIN)


class Builder:
    def __init__(self, seed, size, is_complex):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.size, self.is_complex = size, is_complex
        self.points = [(self.random.uniform(0, 2), self._state()) for _ in range(2)]
        self.nudged = [(t + NUDGE, _read_only(y + NUDGE * self._state())) for t, y in self.points]
        self.lines, self.globals, self.owned, self.branches = [], {}, [], 0
        self.values = dict(zip("ty", self.points[0], strict=True))

    def _state(self):
        real, imag = self.numbers.uniform(-1, 1, (2, self.size))
        return _read_only(real + 1j * imag if self.is_complex else real)

    def _values_after(self, line, new_globals):
        """At the first point, or None if the statement will not do."""
        source = _source([*self.lines, line, "return locals()"])
        f = Program(source, self.globals | new_globals, []).function()
        runs = []
        for point, nudged in zip(self.points, self.nudged, strict=True):
            with warnings.catch_warnings(action="error"), np.errstate(all="ignore"):
                try:
                    values, others = f(*point), f(*nudged)
                except (ValueError, TypeError, IndexError, ArithmeticError, Warning):
                    return None
            names = ["t", "y", *sorted(filter(re.compile(r"x\d").match, values), key=_number)]
            if not all(_is_tame(values[name], others[name]) for name in names):
                return None
            runs.append({name: values[name] for name in names})
        return runs[0]

    def try_statement(self, kinds):
        (kind,) = self.random.choices(kinds, [KINDS[name][1] for name in kinds])
        if kind == "branches" and self.branches == MAX_BRANCHES:
            return
        blanks = Blanks(self)
        try:
            line = self.random.choice(KINDS[kind][0]).format_map(blanks)
        except IndexError:  # There is no variable that fits.
            return
        if values := self._values_after(line, blanks.globals):
            self.owned += [blanks["x"]] if kind == "new_arrays" else []
            self.branches += kind == "branches"
            self.lines.append(line)
            self.globals |= blanks.globals
            self.values = values

    def _contribution(self, name):
        value, term = self.values[name], name
        if np.iscomplexobj(value) and not self.is_complex:
            term = f"({name}.real + {name}.imag)"
        if np.ndim(value) > 1:
            term += ".ravel()"
        if np.shape(value) == () or value.size == self.size:
            return f"dy = dy + {term}"
        if value.size < self.size:
            start = self.random.randint(0, self.size - value.size)
            return f"dy[{start}:{start + value.size}] += {term}"
        folded = f"np.pad({term}, (0, {-value.size % self.size})).reshape(-1, {self.size})"
        return "dy += " + self.random.choice([f"{term}[-{self.size}:]", f"{folded}.mean(0)"])

    def finish(self):
        """All that is written to counts in the result, and all that nothing else uses."""
        names = [x for x in list(self.values)[2:] if x in self.owned or not _is_read(x, self.lines)]
        ending = "return list(dy)" if self.size < 5 and self.random.random() < 0.5 else "return dy"
        lines = [*self.lines, "dy = -y", *map(self._contribution, names), ending]
        return Program(_source(lines), self.globals, self.points)


def _number(name):
    return int(name[1:])


def _is_read(name, lines):
    return any(re.search(rf"\b{name}\b", line) for line in lines[_number(name) + 1 :])


def program(seed, length, size, is_complex, kinds=tuple(KINDS)):
    """A shorter one of the same seed is the start of a longer, so failures shrink."""
    builder = Builder(seed, size, is_complex)
    while len(builder.lines) < length:
        builder.try_statement(kinds)
    return builder.finish()


def programs(max_length=12, sizes=SIZES, kinds=tuple(KINDS)):
    seeds, lengths = st.integers(0, 2**32), st.integers(1, max_length)
    return st.builds(program, seeds, lengths, st.sampled_from(sizes), st.booleans(), st.just(kinds))
