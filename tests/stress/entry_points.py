"""Every public function, class and method, found in the package, with arguments that suit it."""

import enum
import functools
import importlib
import inspect
import pkgutil
from typing import NamedTuple

import numpy as np
from stress import jobs
from support import EXHAUSTIVE

import gpukern as gk
import gpukern.pycuda
from gpukern.ode._members import ENDING
from gpukern.pycuda import compiler, driver, gpuarray, tools

# They would change the process for the calls that follow.
LEFT_OUT = {"install", "load_ipython_extension", "make_context", "make_default_context"}
LEFT_OUT |= {"set_device", "push", "pop", "detach", "__enter__", "__exit__", "__del__"}
LEFT_OUT |= {"__init__", "__new__", "__setstate__", "__getattr__", "__getattribute__"}
LEFT_OUT |= {"__setattr__", "__delattr__", "__array_ufunc__", "__reduce_ex__", "__deepcopy__"}
LEFT_OUT |= {"__array_function__"}
# Drawing takes a tenth of a second.
LEFT_OUT |= set() if EXHAUSTIVE else {"plot", "plot_errors"}


# It touches no memory, so any fault is gpukern's.
HARMLESS = """__global__ void add(float *x, float value, long long n) {
    if (blockIdx.x * blockDim.x + threadIdx.x == ~0u) *x = value + n;
}"""


class CutShort(BaseException):
    """Ends a call that would now compile, or call a function of ours for long."""


def cut_short(*arguments, **options):
    raise CutShort


class EntryPoint(NamedTuple):
    name: str
    function: object
    parameters: list[inspect.Parameter]
    valid: dict  # makes the value of each parameter that needs one


def array():
    return gk.asarray(jobs.numbers(0, 8))


def host():
    return jobs.numbers(0, 8)


def gpu_array():
    return gpuarray.to_gpu(host())


def graph():
    with gk.Graph() as captured:
        array().fill(0)
    return captured


@functools.cache
def module():
    return gk.Module(HARMLESS + "__device__ float values[8];")


def integers():
    return gk.asarray(np.arange(8, dtype=np.int32))


def solution():
    steps = gk.ode.Steps(t=host(), h=host() + 1, error=host(), accepted=host() > 0)
    absent = dict.fromkeys(["sol", "t_events", "y_events", "global_error"])
    ending = {"nfev": 1, "status": 0, "message": ""}
    return gk.ode.Solution(t=host(), y=host()[None], steps=steps, **ending, **absent)


@functools.cache
def pycuda_module():
    return compiler.SourceModule(HARMLESS)


def pycuda_linker():
    linker = driver.Linker()
    linker.add_data(compiler.compile(HARMLESS, target="ptx"), driver.jit_input_type.PTX)
    return linker


def box_copy(kind):
    copy = kind()
    copy.set_src_host(host())
    copy.set_dst_device(driver.mem_alloc(32))
    copy.width_in_bytes = copy.src_pitch = copy.dst_pitch = 8
    copy.height = copy.src_height = copy.dst_height = copy.depth = 2
    return copy


def each(names, make):
    return dict.fromkeys(names.split(), make)


def same(names, value):
    return each(names, lambda: value)


INSTANCES = {
    gk.DeviceArray: array,
    gk.Device: gk.current_device,
    gk.Stream: gk.Stream,
    gk.Event: lambda: gk.Event().record(),
    gk.Graph: graph,
    gk.Kernel: lambda: module()["add"],
    gk.Module: module,
    gk.Elementwise: lambda: jobs.axpy,
    gk.ode.Solution: solution,
    gk.ode.Interpolant: lambda: gk.ode.Interpolant(np.arange(2.0), 1, gk.zeros((1, 2, 3)), True),
    gk.ode.EnsembleSolution: lambda: gk.ode.EnsembleSolution(
        host(), {"y": np.zeros((2, 1, 8))}, np.zeros(2, ENDING)
    ),
    driver.AlignedHostAllocation: lambda: driver.aligned_empty(8, np.uint8).base,
    driver.Context: driver.Context.get_current,
    driver.DeviceAllocation: lambda: driver.mem_alloc(32),
    driver.Event: lambda: driver.Event().record(),
    driver.Function: lambda: pycuda_module().get_function("add").prepare("Pfq"),
    driver.Module: pycuda_module,
    driver.ManagedAllocation: lambda: driver.managed_empty(8, np.uint8).base,
    driver.Memcpy2D: lambda: box_copy(driver.Memcpy2D),
    driver.Memcpy3D: lambda: box_copy(driver.Memcpy3D),
    driver.Linker: pycuda_linker,
    compiler.DynamicModule: lambda: compiler.DynamicModule().add_source(HARMLESS),
    compiler.DynamicSourceModule: functools.cache(lambda: compiler.DynamicSourceModule(HARMLESS)),
    compiler.SourceModule: pycuda_module,
    gpuarray.GPUArray: gpu_array,
}

# By the name of a parameter.
VALID = {
    **each("x x1 x2 y a b err low high condition prototype actual desired value key", array),
    **each("obj host y0 values", host),
    **same("shape start stop size fill_value index item address h t member", 1),
    **same("order error_order calls seconds bytes", 1),
    **same("dtype dtype_out", np.float32),
    **same("source", jobs.ADD),
    **same("params", {}),
    **same("parameters", "T x"),
    **same("operation map", "x"),
    **same("reduce reduce_expr scan_expr", "a + b"),
    **same("identity neutral", "0"),
    **same("name", "add"),
    **same("fn fun function", cut_short),
    **same("t_span", (0, 1)),
    **same("samples", [1.0]),
    **same("path filename", __file__),
    "arrays": lambda: [array(), array()],
    "indices": lambda: gk.asarray([0]),
    "device": gk.current_device,
    "stream": gk.Stream,
    "other": gk.Stream,
}
VALID_FOR_PYCUDA = {
    **VALID,
    **each("x x1 x2 a b array arg mod other other_ary significand exponent out", gpu_array),
    **each("criterion then_ else_ value input_ary", gpu_array),
    **each("dest src devptr", lambda: driver.mem_alloc(32)),
    **each("ary bf_obj", host),
    **same("data count width height number flags n selffac otherfac threads", 1),
    **same("pitch access_size size", 4),
    **same("number", 0),
    **same("grid block", (1, 1, 1)),
    **same("arguments", "float *x"),
    **same("operation", "x[i] = 0"),
    **same("arg_types", "Pfq"),
    **same("word_size dtype_size", 4),
    **same("c_arg", "float *x"),
    **same("c_names", ["float"]),
    **same("index", slice(None)),
    "arrays": lambda: [gpu_array(), gpu_array()],
    "indices": lambda: gpuarray.to_gpu(np.zeros(1, np.int32)),
    "subset": lambda: gpuarray.to_gpu(np.zeros(1, np.int32)),
    "stream": driver.Stream,
    "event": lambda: driver.Event().record(),
    "device": lambda: driver.Device(0),
    "devdata": tools.DeviceData,
}
# By the end of an entry point's name. Arguments beyond a signature's are numbered.
ADD_ARGUMENTS = {"0": array, **same("1 2 size", 8)}
INTEGER_FUNCTIONS = "_shift shift__ bitwise_and bitwise_or bitwise_xor invert and__ or__"
SPECIAL = {
    "gpukern.Device": {"name": gk.current_device},
    "gpukern.Kernel.__call__": ADD_ARGUMENTS,
    "Kernel.tune": {**ADD_ARGUMENTS, "blocks": lambda: [32]},
    "Elementwise.__call__": {"0": lambda: 3, **each("1 2", array)},
    "Reduction.__call__": {"0": array},
    "Scan.__call__": {"0": array},
    "Module.variable": same("name", "values"),
    "Module.__getitem__": same("name", "add"),
    "etitem__": same("key", slice(None)),
    **dict.fromkeys(INTEGER_FUNCTIONS.split(), each("self x x1 x2 value", integers)),
    "gpukern.bincount": {"x": integers},
    "gpukern.ldexp": {"x2": integers},
    "__array__": same("0", None),
    "solve_ensemble": same("fun", "__device__ void rhs(double, const float *, float *) {}"),
    "ReductionKernel": same("arguments", "float *in"),
    "ScanKernel": same("neutral", "0"),
    "Array.fill": same("value", 0),
    "reshape": same("0", -1),
    "seconds_since": {"start": lambda: gk.Event().record()},
    "ode.step": {"y": host},
    "ode.Tableau": {"a": lambda: [[], [1]], "b": lambda: [0.5, 0.5], "b_hat": lambda: [1, 0]}
    | {"order": lambda: 2},
    "memcpy_htod": {"src": host},
    "memcpy_htod_async": {"src": host},
    "memcpy_dtoh": {"dest": host},
    "memcpy_dtoh_async": {"dest": host},
    "Function.__call__": {
        "0": gpu_array,
        "1": np.float32,
        "2": np.int64,
        **same("block", (1, 1, 1)),
    },
    "_call": {"0": lambda: driver.mem_alloc(32), **same("1 2", 1)},
    "Kernel.__call__": {"0": gpu_array},
}
# For those that have no signature to read them from.
LAUNCH_KEYWORDS = dict.fromkeys(["grid", "block", "size", "shared", "stream"])
KEYWORDS = {
    "gpukern.Kernel.__call__": LAUNCH_KEYWORDS | {"grid_stride": False, "cooperative": False},
    "gpukern.DeviceArray.__dlpack__": dict.fromkeys(["stream", "max_version", "dl_device", "copy"]),
}


def public_modules(package=gk):
    yield package
    for found in pkgutil.iter_modules(getattr(package, "__path__", [])):
        # pycuda.gl only refuses to be imported.
        if not found.name.startswith("_") and found.name not in ("kernels", "gl"):
            yield from public_modules(importlib.import_module(f"{package.__name__}.{found.name}"))


def _parameters(name, function, valid):
    """*args becomes numbered parameters, and **kwargs those of KEYWORDS."""
    kinds = inspect.Parameter
    keywords = [kinds(k, kinds.KEYWORD_ONLY, default=v) for k, v in KEYWORDS.get(name, {}).items()]
    try:
        declared = list(inspect.signature(function).parameters.values())
    except ValueError:
        declared = [] if keywords else [kinds("args", kinds.VAR_POSITIONAL)]
    for parameter in declared + keywords:
        if parameter.kind == kinds.VAR_POSITIONAL:
            for number in sorted(filter(str.isdecimal, valid)) or ["0"]:
                yield kinds(f"_{number}", kinds.POSITIONAL_ONLY)
        elif parameter.kind != kinds.VAR_KEYWORD:
            yield parameter


def special_values(name):
    endings = [ending for ending in SPECIAL if name.endswith(ending)]
    return SPECIAL[max(endings, key=len)] if endings else {}


def _describe(name, function, example):
    table, special = VALID_FOR_PYCUDA if "pycuda" in name else VALID, special_values(name)
    parameters = list(_parameters(name, example, special))
    valid = {}
    for parameter in parameters:
        key = parameter.name.lstrip("_")
        if key in special or parameter.default is parameter.empty:
            valid[parameter.name] = special.get(key) or table.get(key, lambda: 1)
    return EntryPoint(name, function, parameters, valid)


def call(entry, changes):
    """With valid arguments, but for `changes`."""
    values = {name: make() for name, make in entry.valid.items() if name not in changes} | changes
    by_position = [p for p in entry.parameters if p.kind != p.KEYWORD_ONLY]
    while by_position and by_position[-1].name not in values:
        by_position.pop()
    arguments = [values.pop(p.name, p.default) for p in by_position]
    return entry.function(*arguments, **values)


def _methods(name, cls, constructor):
    make = INSTANCES.get(cls) or functools.partial(call, constructor, {})
    try:
        example = make()
    except driver.UnsupportedError:
        return
    ours = [base for base in cls.__mro__ if base.__module__.startswith("gpukern")]
    for method in dict.fromkeys(key for base in ours for key in vars(base)):
        public = not method.startswith("_") or method.endswith("__")
        static = inspect.getattr_static(cls, method)
        is_method = inspect.isroutine(static) and callable(getattr(cls, method))
        if public and is_method and method not in LEFT_OUT:
            maker = special_values(method).get("self", make) if cls is gk.DeviceArray else make

            def function(*arguments, _make=maker, _method=method, **options):
                return getattr(_make(), _method)(*arguments, **options)

            yield _describe(f"{name}.{method}", function, getattr(example, method))


def _through_numpy(ufunc):
    kinds = inspect.Parameter
    keywords = ["out", "dtype", *(["casting"] if ufunc is np.add else ["axis"])]
    parameters = [kinds(x, kinds.POSITIONAL_ONLY) for x in ["x"] * (ufunc is np.add)]
    parameters += [kinds(x, kinds.KEYWORD_ONLY, default=None) for x in keywords]

    def function(*arguments, **options):
        return ufunc(array(), *arguments, **options)

    valid = {"x": array} if ufunc is np.add else {}
    return EntryPoint(f"numpy.{ufunc.__name__}", function, parameters, valid)


def _through_arrays():
    """Each value is tried as one item of an index that has an array, and as what is assigned."""

    def read(index):
        return array().reshape(2, 4)[[1, 0], index]

    def assign(index, value):
        array().reshape(2, 4)[[1, 0], index] = value

    def add_at(index, value):
        np.add.at(array(), index, value)

    for function in (read, assign, add_at):
        parameters = list(inspect.signature(function).parameters.values())
        valid = {parameter.name: lambda: 1 for parameter in parameters}
        yield EntryPoint(f"index arrays: {function.__name__}", function, parameters, valid)


def discover():
    importlib.import_module("gpukern.pycuda.autoinit")
    for ufunc in (np.add, np.add.reduce, np.add.accumulate):  # They reach __array_ufunc__.
        yield _through_numpy(ufunc)
    yield from _through_arrays()
    seen = set()
    for place in public_modules():
        names = getattr(place, "__all__", vars(place))
        for key in list(names):
            value, name = getattr(place, key), f"{place.__name__}.{key}"
            ours = (getattr(value, "__module__", None) or "gpukern").startswith("gpukern")
            if key.startswith("_") or key in LEFT_OUT or not (callable(value) and ours):
                continue
            if id(value) in seen or isinstance(value, enum.EnumType):
                continue
            seen.add(id(value))
            if inspect.isclass(value) and issubclass(value, BaseException):
                continue
            entry = _describe(name, value, value)
            yield entry
            if inspect.isclass(value):
                yield from _methods(name, value, entry)
