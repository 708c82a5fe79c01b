"""Wrong arguments for every entry point. It runs in a process of its own, which must survive."""

import collections
import functools
import mmap
import random
import re
import warnings

import numpy as np
from hypothesis import Phase, given, settings, strategies as st
from layouts import seeded
from stress import entry_points, jobs
from stress.entry_points import CutShort
from support import DTYPES, EXHAUSTIVE

import gpukern as gk
from gpukern._compile import Unit
from gpukern.pycuda import driver, gpuarray

REFUSALS = (TypeError, ValueError, OverflowError, LookupError, MemoryError, BufferError, OSError)
REFUSALS += (gk.Error, RuntimeError)
NEVER = (SystemError, UnboundLocalError, gk.KernelFault)
# Smaller numbers would be granted, as gigabytes or as hours.
HUGE = [sign * 2**bits + by for sign in (1, -1) for bits in (45, 62, 63, 64) for by in (-1, 0)]
HUGE += [10**400, -(10**5000)]
RECORD = np.dtype([("a", "u1"), ("b", "f8", (2,))])


class Alien:
    """No parameter has a use for it, unless only its truth matters."""


class Hostile:
    """It claims to be a number, a sequence and an array, and then fails."""

    def fail(self, *arguments, **options):
        raise ValueError("hostile")

    __index__ = __float__ = __len__ = __getitem__ = __iter__ = __bool__ = __array__ = fail
    __dlpack__ = __dlpack_device__ = __cuda_stream__ = __fspath__ = __call__ = fail


class Shrinking(list):
    """It is emptied as its first item is read."""

    def __init__(self):
        super().__init__([self, 1, 1])

    def __index__(self):
        self.clear()
        return 1


def nested(depth):
    return functools.reduce(lambda inner, _: [inner], range(depth), 1)


def circular():
    loop = []
    loop.append(loop)
    return loop


def freed():
    memory = driver.mem_alloc(32)
    memory.free()
    return memory


def view(place, dtype, shape, steps, transposed):
    base = np.zeros([3 * extent for extent in shape], dtype)
    index = tuple(slice(None, None, step) for step in steps[: len(shape)])
    array = {"host": np.asarray, "device": gk.asarray, "pycuda": gpuarray.to_gpu}[place](base)
    array = array[index] if index else array
    return array.T if transposed else array


# Each is source text, so that a failure can show it, and every call gets a fresh one.
ODDITIES = [
    *("None", "True", "...", "NotImplemented", "1j", "b'\\xff'", "bytearray(3)", "{}", "{1: 2}"),
    *("''", "'\\0'", "'\\ud800'", "'%(x'", "'O'", "'cpu'", "'x' * 5000", "['\\0']", "[None]"),
    *("int", "len", "set()", "range(3)", "iter([1])", "slice(None, None, 0)", "(1,) * 70"),
    *("slice(-2**70, 2**70, -2**63)", "(None,) * 70", "(0, 2**62)", "(2**62, 0)", "[[1], []]"),
    *("Alien()", "Hostile()", "[Hostile()]", "Shrinking()", "nested(3000)", "circular()"),
    *("np.float16('inf')", "np.uint64(2**64 - 1)", "np.int8(-128)", "np.longdouble(1)"),
    *("np.timedelta64(1)", "np.str_('a')", "np.zeros((), RECORD)[()]", "RECORD", "np.dtype('>f4')"),
    *("np.dtype('V0')", "np.dtype(('f4', (2,)))", "np.dtype([('a', 'f4', (0,)), ('b', 'u1')])"),
    *("np.array([None])", "np.zeros(8, '>f4')", "np.ma.masked_all(8, 'f4')", "np.zeros((1,) * 64)"),
    *("np.broadcast_to(np.float32(1), 8)", "gk.zeros(8, RECORD)", "gk.zeros(8, RECORD)['b']"),
    *("gk.empty((0, 2**62), 'u1')", "gk.empty((3, 0, 2**57), 'f4')", "gk.zeros((1,) * 32, 'f4')"),
    *("gk.zeros(33, 'u1')[1:].view('f4')", "gk.zeros(8, 'f4').imag", "gk.empty(0, 'c16')"),
    *("gk.from_dlpack(np.broadcast_to(np.float32(1), 8))", "gk.zeros(8, 'f4', device='cpu')"),
    *("gk.Event()", "gk.Graph()", "gk.Stream()", "gk.Stream('cpu')", "gk.current_device()"),
    *("gk.InOut(np.zeros(8, 'f4'))", "gk.ode.Each([1, 2])", "jobs.add_kernel()", "freed()"),
    *("float('nan')", "float('inf')", "-1e308", "1e308", "5e-324", "0", "-1"),
    *map(hex, HUGE),
]
integers = st.integers(-3, 9).map(hex) | st.sampled_from([hex(n) for n in HUGE])
wrong_values = st.one_of(
    st.sampled_from(ODDITIES),
    integers,
    st.lists(integers, max_size=4).map(lambda items: f"tuple([{', '.join(items)}])"),
    st.tuples(integers, integers, integers).map(lambda x: f"slice({', '.join(x)})"),
    st.text(max_size=8).map(ascii),
    st.tuples(
        st.sampled_from(["host", "device", "device", "pycuda"]),
        st.sampled_from(["float32", *DTYPES]),
        st.lists(st.integers(0, 3), max_size=3),
        st.lists(st.sampled_from([1, -1, 2, -3]), min_size=3, max_size=3),
        st.booleans(),
    ).map(lambda choices: f"view{choices}"),
)
parsed = functools.cache(lambda text: compile(text, "<value>", "eval"))

# Results, which only hold their fields; wrappers, which a launch or a solve checks; text for
# messages; and PyCUDA's parameters, of which many mean nothing here.
TAKES_ANYTHING = re.compile(
    r"(Timing|ProfileRow|Solution|Steps|\.In|Each|Vary)\(|\(err_msg|Tableau\(name|pycuda"
)
# An assertion; and what trusts an argument to be what it looks like, as PyCUDA and Matplotlib do.
RAISES_ANYTHING = re.compile(r"assert_|pycuda|\.plot")
# On a GPU, PyCUDA's raw addresses are the caller's to get right.
ADDRESSES = {"dest", "src", "devptr", "allocator"}


class Thrower:
    def __init__(self, diary):
        """The file `diary` always names the call in progress, for the case that it crashes."""
        warnings.simplefilter("ignore")
        jobs.run_jobs()
        self.entries = [entry for entry in entry_points.discover() if entry.parameters]
        self.findings, self.outcomes = {}, collections.Counter()
        self.compiles_left = 150 if EXHAUSTIVE else 0
        with open(diary, "w+b") as file:
            file.truncate(1024)
            self.diary = mmap.mmap(file.fileno(), 0)
        self.compile, Unit._cached = Unit._cached, lambda *arguments: self.ration(*arguments)

    def ration(self, *arguments):
        self.compiles_left -= 1
        if self.compiles_left < 0:
            raise CutShort
        return self.compile(*arguments)

    def throw(self, entry, texts):
        raw = "pycuda" in entry.name and gk.current_device().kind == "cuda"
        if raw and ADDRESSES & texts.keys():
            return "left out"
        label = f"{entry.name} with {texts}"
        self.diary[:] = label.encode()[:1024].ljust(1024)
        values = {name: eval(parsed(text)) for name, text in texts.items()}
        outcome = "refused"
        try:
            if entry_points.call(entry, values) is not NotImplemented:
                outcome = "returned"
        except CutShort:
            outcome = "cut short"
        except Exception as error:
            clear = isinstance(error, REFUSALS) or RAISES_ANYTHING.search(entry.name)
            endless = isinstance(error, RecursionError) and "nested(" not in label
            if isinstance(error, NEVER) or endless or not clear:
                key = (entry.name, *texts, type(error))
                self.findings.setdefault(key, f"{label:.200}: {error!r:.200}")
        self.outcomes[outcome] += 1
        return outcome

    def throw_aliens(self):
        for entry in self.entries:
            for parameter in entry.parameters:
                label = f"{entry.name}({parameter.name})"
                if self.throw(entry, {parameter.name: "Alien()"}) != "returned":
                    continue
                if not isinstance(parameter.default, bool) and not TAKES_ANYTHING.search(label):
                    self.findings[label] = f"{label} took an object of no use"

    def throw_every_oddity(self):
        for entry in self.entries:
            for parameter in entry.parameters:
                for text in ODDITIES:
                    self.throw(entry, {parameter.name: text})

    def throw_at_random(self, examples):
        @settings(seeded(examples), phases=[Phase.generate])
        @given(st.lists(wrong_values, min_size=40, max_size=40, unique=True), st.integers(0, 2**32))
        def throw(texts, seed):
            chooser = random.Random(seed)
            for entry in self.entries:
                names = [parameter.name for parameter in entry.parameters]
                for name in names:
                    wrong = {name, chooser.choice(names)} if chooser.random() < 0.3 else {name}
                    self.throw(entry, {key: chooser.choice(texts) for key in sorted(wrong)})

        throw()
