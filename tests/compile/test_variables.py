"""A module's variables, as template instances and copies of the module see them."""

import copy
import pickle

import numpy as np
import pytest

import gpukern as gk
from gpukern import _libraries
from gpukern._compile import Unit, _redirect, expand

SHARED = """
__device__ int total, *where, add[2], *first = add;
__device__ int *const second = add + 1;
__constant__ int *const also_total = &total, step;
__device__ __noinline__ void bump(int i) { add[i] += step; }
__global__ void aim() { where = &total; }
template <int K> __global__ void through_pointers(int *argument) {
    *where += K, total += 10, *also_total += 100, *argument += 1000, total *= 2;
    *first += K, *second += K, add[1] *= 2;
    bump(0);
}
template <int K> __global__ void aim_at() { where = add + K; }
__global__ void store(int value) { *where = value; }
template <int K> __global__ void count() { atomicAdd(&total, K); }"""


def values(module, *names):
    return [module.variable(name).get().tolist() for name in names]


def result_of(kernel, dtype=np.int32):
    x = gk.zeros(1, dtype)
    kernel(x)
    return x.item()


@pytest.mark.parametrize("options", [[], ["-G"]])
def test_an_instance_and_its_module_have_one_copy(device, options):
    module = gk.Module(SHARED, options=options)
    module.variable("step").fill(7)
    module["aim"]()
    module["through_pointers<3>"](module.variable("total"))
    assert values(module, "total", "add") == [2226, [10, 6]]
    module["aim_at<1>"]()
    module["store"](-1)
    assert values(module, "add") == [[10, -1]]


def test_instances_on_two_streams_lose_no_update(device):
    module, streams = gk.Module(SHARED), [gk.Stream(), gk.Stream()]
    for _ in range(10):
        for name, stream in zip(("count<1>", "count<2>"), streams, strict=True):
            module[name](grid=4, block=32, stream=stream)
    gk.synchronize()
    assert values(module, "total") == [10 * 128 * 3]


def test_a_first_use_may_be_in_a_graph(device):
    original = gk.Module(SHARED)
    original.variable("total").fill(5)
    module = copy.copy(original)
    with gk.Graph() as graph:
        module["count<1>"]()
    module["count<1>"]()
    graph.launch(), graph.launch()
    assert values(module, "total") == [8]


def test_tuning_an_instance_leaves_the_variables(device):
    module = gk.Module(SHARED)
    module["count<1>"].tune(size=64, blocks=[32, 64])
    assert values(module, "total") == [0]


@pytest.mark.parametrize("choose", [min, max])
def test_redirected_code_assembles_for_other_cards(choose):
    capability = divmod(choose(_libraries.compiler().architectures), 10)
    unit = Unit(expand(SHARED, None))
    ptx = unit.compile(capability, "through_pointers<3>", typed=False).ptx.decode()
    cubin = unit.assemble(capability, _redirect.redirected(ptx, ["total", "add", "where"]))
    assert b"through_pointers" in cubin
    assert _redirect.TABLE.encode() in cubin


@pytest.mark.parametrize(
    ("declaration", "use"),
    [
        ("__device__ int (*p)();", "p()"),
        ("__device__ int (*p)() = f;", "p()"),
        ("__device__ const int *p = c;", "*p"),
        ("struct Base { virtual __device__ int get(); }; __device__ Base *p;", "p->get()"),
        ("template <class T> __device__ T *p = v;", "*p<T>"),
    ],
)
def test_an_instance_that_cannot_share_a_variable_is_refused(device, declaration, use):
    source = f"""__device__ int v[1] = {{3}}; __constant__ int c[1] = {{4}};
    __device__ int f() {{ return 1; }} __device__ int (*const fixed[2])() = {{f, f}};
    {declaration}
    template <class T> __global__ void k(T *x) {{ *x = {use}; }}
    template <class T> __global__ void allowed(T *x) {{ *x = fixed[*x]() + v[0]; }}"""
    module = gk.Module(source)
    with pytest.raises(gk.CompileError, match=r"it (uses|adds) p.*Instantiate the template"):
        module["k<int>"]
    assert result_of(module["allowed<int>"]) == 4


@pytest.fixture(params=[copy.copy, lambda x: pickle.loads(pickle.dumps(copy.deepcopy(x)))])
def clone(request, device):
    return request.param


def test_a_copy_keeps_the_values_beside_pointers(clone):
    module = gk.Module("""
    __device__ int numbers[3] = {1, 2, 3};
    struct __attribute__((packed)) Item { char tag; int *p; };
    struct Table { double gain; Item items[4]; };
    __device__ Table table = {0, {{0, numbers}, {0, numbers}, {0, numbers}, {0, nullptr}}};
    __global__ void set(int *outside) {
        table = {2.5, {{'a', numbers + 3}, {'b', nullptr}, {'c', outside}, {'d', outside}}};
    }""")
    outside = gk.zeros(1, np.int32)
    module["set"](outside)
    other = clone(module)
    table, start = other.variable("table").get(), other.variable("numbers").ptr
    assert (table["gain"], bytes(table["items"]["tag"])) == (2.5, b"abcd")
    assert table["items"]["p"].tolist() == [start + 12, 0, start, 0]


UNTYPED = """
__device__ int one() { return 1; }
__device__ int two() { return 2; }
__device__ int numbers[2] = {10, 20};
union Either { long long number; int *pointer; };
__device__ Either either[2];
struct State { long long calls; int (*functions[2])(); int *inside, *outside; };
__device__ State &state() { static State s = {0, {one, two}, numbers, nullptr}; return s; }
__global__ void set(int *outside) {
    state().calls = 10000000000, ++state().inside, state().outside = outside;
    either[0].number = 300, either[1].pointer = outside;
}
__global__ void get(long long *x) {
    State &s = state();
    *x = s.calls + s.functions[*x + 1]() + (*s.inside)++ + either[0].number;
    if (s.outside || either[1].pointer) *x = -1;
}"""


@pytest.mark.parametrize("form", ["source", "ptx"])
def test_a_copy_keeps_statics_unions_and_the_variables_of_ptx(clone, tmp_path, form):
    module = gk.Module(UNTYPED)
    if form == "ptx":
        (tmp_path / "k.ptx").write_text(module.ptx)
        module = gk.Module.load(tmp_path / "k.ptx")
    outside = gk.zeros(1, np.int32)
    module["set"](outside)
    for _ in range(2):  # The first copy must not have changed the original.
        assert result_of(clone(module)["get"], np.int64) == 10_000_000_322


def test_a_copy_keeps_the_variables_that_only_instances_have(clone):
    module = gk.Module("""template <class T> __device__ T total;
    template <class T> __global__ void add(T *x) { *x = total<T> += 3; }
    template <class T> __global__ void get(T *x) { *x = total<T>; }""")
    result_of(module["add<int>"])
    other = clone(module)
    assert [result_of(other[name]) for name in ("get<int>", "add<int>")] == [3, 6]
    assert result_of(module["get<int>"]) == 3


def test_a_copy_has_the_values_of_the_current_device(gpu):
    module = gk.Module(SHARED)
    with gk.Device("cpu"):
        module.variable("total").fill(4)
        assert values(copy.copy(module), "total") == [4]
    assert values(copy.copy(module), "total") == [0]
