import collections
import ctypes
import sys

import numpy as np
import pytest
from support import INTEGERS, assert_same

import gpukern as gk

SOURCE = """
__global__ void scale(float *x, float a, int n) { for (int i = 0; i < n; ++i) x[i] *= a; }
__global__ void first(float *out, const float *x) { *out = x ? *x : -1; }
__global__ void rows(float x[][3]) { x[1][2] = 9; }
__global__ void bytes(char *out, const void *in) { *out = *(const char *)in; }
__global__ void vector(float4 *out, float4 value) { *out = value; }
__global__ void pairs(double2 *z) { z->y = z->x; }

enum Mode { OFF, ON };
struct Base { short id; };
struct Particle : Base { double position[2]; gk::complex<float> spin; Mode mode; };
__global__ void particle(Particle *out, Particle value) { *out = value; }

struct Span { const float *data; int size; };
__global__ void last(Span span, float *out) { *out = span.data[span.size - 1]; }
__global__ void nested(Span spans[1], Span span) { *(float *)span.data = span.size; }

struct __align__(16) Wide { float values[4]; };
__global__ void wide(Wide *x) { x[0] = x[1]; }

union Either { int whole; float real; };
__global__ void either(int *out, Either value) { *out = value.whole; }

struct Node { Node *next; int value; };
__global__ void node(Node *list) { list->value = list->next == nullptr; }

struct Table { float values[2000]; };
__global__ void table(float *out, Table table) { *out = table.values[1999]; }
"""
ECHO = "__global__ void echo_%s(%%(%s)s *out, %%(%s)s value) { *out = value; }"
SCALARS = ["bool", *INTEGERS, "float16", "float32", "float64", "complex64", "complex128"]
PARTICLE = np.dtype(
    [("id", "i2"), ("position", "f8", 2), ("spin", "c8"), ("mode", "i4")], align=True
)


@pytest.fixture
def module(device):
    return gk.Module(SOURCE)


@pytest.fixture
def echo(device):
    source = "".join(ECHO % (name, name, name) for name in SCALARS)
    module = gk.Module(source, {name: np.dtype(name) for name in SCALARS})

    def through_kernel(dtype, value):
        out = gk.empty(1, dtype)
        module[f"echo_{dtype}"](out, value)
        return out.get()[0]

    return through_kernel


@pytest.fixture
def ones(device):
    return gk.ones(4, np.float32)


@pytest.mark.parametrize("a", [3.0, 3, np.float64(3), np.float16(3), np.uint8(3)])
def test_any_real_number_is_converted(module, ones, a):
    module["scale"](ones, a, np.int64(4))
    assert_same(ones, np.full(4, 3, np.float32))


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda x: (gk.ones(4), 3, 4), TypeError, r"scale: argument 'x' \(float\*\).*float64"),
        (lambda x: (x[::2], 3, 2), ValueError, "'x'.*C-contiguous"),
        (lambda x: (x, 3, 2**32 + 2), OverflowError, r"'n' \(int\) cannot hold the int 4294967298"),
        (lambda x: (x, 4, 3.0), TypeError, r"'n' \(int\) takes an integer, not float"),
        (lambda x: (x, 3, 4, 5), TypeError, r"scale\(float\* x, float a, int n\) takes 3.*4 were"),
        (lambda x: (x, 3), TypeError, "takes 3 arguments, but 2 were given"),
        (lambda x: (x, 3j, 4), TypeError, "'a'.*real number, not complex"),
        (lambda x: (x, np.complex64(3), 4), TypeError, "'a'.*not numpy.complex64"),
        (lambda x: (x, x, 4), TypeError, "'a'.*not a device array of float32"),
        (lambda x: (x, np.array(3.0), 4), TypeError, "'a'.*not numpy.ndarray"),
        (lambda x: (x, "3", 4), TypeError, "'a'.*not str"),
        (lambda x: (x, None, 4), TypeError, "'a'.*not NoneType"),
        (lambda x: (x, 1e39, 4), OverflowError, "'a'.*1e\\+39"),
        (lambda x: (x, 10**5000, 4), OverflowError, "'a'"),
        (lambda x: (np.ones(4, "f4"), 3, 4), TypeError, r"'x'.*NumPy array.*gk\.asarray"),
        (lambda x: (x.ptr, 3, 4), TypeError, r"'x'.*gk\.Pointer.*not int"),
        (lambda x: ([1.0], 3, 4), TypeError, "'x'.*not list"),
        (lambda x: (x.view("u1")[1:5].view("f4"), 3, 1), ValueError, "'x'.*aligned to 4"),
        (lambda x: (gk.Pointer(x.ptr + 2), 3, 1), ValueError, "'x'.*aligned to 4"),
        (lambda x: (x.imag, 3, 4), ValueError, "'x'.*read-only"),
        (lambda x: (gk.In(np.ones(4)), 3, 4), TypeError, "'x'.*float64"),
    ],
)
def test_mistakes_are_refused_before_the_launch(module, ones, mistake, error, message):
    with pytest.raises(error, match=message):
        module["scale"](*mistake(ones))
    assert_same(ones, np.ones(4, np.float32))


def test_keywords_belong_to_the_launch(module, ones):
    with pytest.raises(TypeError, match=r"unexpected keyword argument 'n'.*grid, block"):
        module["scale"](ones, 3, n=4)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integers_fit_up_to_their_limits(echo, dtype):
    limits = np.iinfo(dtype)
    for value in (limits.min, limits.max, True, np.True_):
        assert echo(dtype, value) == value
    for value in (limits.min - 1, limits.max + 1, 2**200, -(2**200)):
        with pytest.raises(OverflowError, match="'value'"):
            echo(dtype, value)


def test_bools_take_only_zero_and_one(echo):
    assert [echo("bool", value) for value in (True, np.False_, 1, 0)] == [True, False, True, False]
    with pytest.raises(OverflowError):
        echo("bool", 2)
    with pytest.raises(TypeError, match="takes a bool"):
        echo("bool", 1.0)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "complex64", "complex128"])
def test_reals_round_as_numpy_does(echo, dtype):
    for value in (0.1, -1, np.inf, np.nan, np.float32(1 / 3)):
        np.testing.assert_array_equal(echo(dtype, value), np.array(value, dtype))


def test_complex_scalars(echo):
    assert echo("complex64", 0.1 - 2j) == np.complex64(0.1 - 2j)
    assert echo("complex128", np.complex64(1 + 2j)) == 1 + 2j
    with pytest.raises(OverflowError):
        echo("complex64", 1e300j)


def test_none_pointers_and_read_only_arrays(module, ones):
    out = gk.empty(1, np.float32)
    for given, expected in [(None, -1), (gk.Pointer(ones.ptr + 4), 1), (ones.imag, 0)]:
        module["first"](out, given)
        assert out.get()[0] == expected


def test_inner_extents_must_divide_the_size(module):
    x = gk.zeros(6, np.float32)
    module["rows"](x)
    assert x.get()[5] == 9
    with pytest.raises(ValueError, match=r"float\[\]\[3\].*multiple of 3 elements.*has 7"):
        module["rows"](gk.zeros(7, np.float32))


def test_void_and_char_pointers_take_any_dtype(module):
    out = gk.zeros(1, np.int64)
    module["bytes"](out, gk.full(1, 0x1234, np.int16))
    assert out.get()[0] == 0x34


@pytest.mark.parametrize(
    "value",
    [(1, 2, 3, 4), {"w": 4, "x": 1, "y": 2, "z": 3}, np.array((1, 2, 3, 4), "f4,f4,f4,f4")[()]],
)
def test_vectors_by_value_and_as_their_scalars(module, value):
    out = gk.empty(4, np.float32)
    module["vector"](out, value)
    assert_same(out, np.array([1, 2, 3, 4], np.float32))


@pytest.mark.parametrize(
    ("out", "value", "error", "message"),
    [
        (np.s_[:4], (1, 2, 3), TypeError, "4 members, but 3"),
        (np.s_[:4], {"x": 1, "y": 2, "z": 3, "q": 4}, TypeError, "member 'w'"),
        (np.s_[:4], (1, 2, 3, "4"), TypeError, r"'value\.w' \(float\)"),
        (np.s_[:4], np.zeros((), "f8,f8")[()], TypeError, "layout"),
        (np.s_[:4], 1.0, TypeError, "a tuple, a dict"),
        (np.s_[1:5], (1, 2, 3, 4), ValueError, "aligned to 16"),
        (np.s_[:6], (1, 2, 3, 4), ValueError, "multiple of 4"),
    ],
)
def test_other_layouts_are_refused(module, out, value, error, message):
    with pytest.raises(error, match=message):
        module["vector"](gk.empty(8, np.float32)[out], value)


def test_a_complex_array_has_the_layout_of_double2(module):
    z = gk.asarray([2 + 0j])
    module["pairs"](z)
    assert z.get()[0] == 2 + 2j
    with pytest.raises(TypeError, match="complex64"):
        module["pairs"](gk.zeros(2, np.complex64))


def test_structs_with_bases_arrays_and_enums(module):
    expected = np.array([(7, [1, 2], 3j, 1)], PARTICLE)
    for value in [(7, [1, 2], 3j, 1), (7, np.array([1, 2]), 3j, 1), expected[0]]:
        out = gk.zeros(1, PARTICLE)
        module["particle"](out, value)
        assert_same(out, expected)
    packed = np.dtype([(name, PARTICLE[name]) for name in PARTICLE.names])
    with pytest.raises(TypeError, match=r"'out' \(Particle\*\)"):
        module["particle"](gk.zeros(8, packed), expected[0])


def test_pointers_in_structs_are_checked_too(module):
    out = gk.empty(1, np.float32)
    module["last"]((gk.arange(5, dtype="f4"), 5), out)
    assert out.get()[0] == 4
    with pytest.raises(TypeError, match=r"'span\.data' \(const float\*\).*float64"):
        module["last"]((gk.zeros(5), 5), out)


def c_struct(base=ctypes.Structure, pack=0, **fields):
    packing = {"_pack_": pack, "_layout_": "ms"} if pack else {}
    return type("Struct", (base,), {**packing, "_fields_": list(fields.items())})


def test_a_ctypes_struct_is_passed_as_its_bytes(module):
    kind = c_struct(
        c_struct(id=ctypes.c_short),
        position=ctypes.c_double * 2,
        spin=c_struct(re=ctypes.c_float, im=ctypes.c_float),
        mode=ctypes.c_int,
    )
    out = gk.zeros(1, PARTICLE)
    module["particle"](out, kind(7, (1, 2), (0, 3), 1))
    assert_same(out, np.array([(7, [1, 2], 3j, 1)], PARTICLE))

    x = gk.arange(5, dtype="f4")
    for pointer in (ctypes.c_void_p, ctypes.POINTER(ctypes.c_float)):
        span, last = c_struct(data=pointer, size=ctypes.c_int), gk.zeros(1, np.float32)
        module["last"](span(ctypes.cast(x.ptr, pointer), 4), last)
        assert last.item() == 3

    bits = gk.empty(1, np.int32)
    either = c_struct(ctypes.Union, whole=ctypes.c_int, real=ctypes.c_float)
    module["either"](bits, either(real=1))
    assert bits.item() == np.float32(1).view(np.int32)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        (c_struct(data=ctypes.c_void_p, size=ctypes.c_long), "'span'.*layout"),
        (c_struct(data=ctypes.c_void_p, size=ctypes.c_float), "'span'.*layout"),
        (c_struct(size=ctypes.c_int, data=ctypes.c_void_p), "'span'.*layout"),
        (c_struct(pack=4, data=ctypes.c_void_p, size=ctypes.c_int), "'span'.*layout"),
        (c_struct(ctypes.BigEndianStructure, data=ctypes.c_ulong, size=ctypes.c_int), "layout"),
        (c_struct(data=ctypes.c_char_p, size=ctypes.c_int), "c_char_p.*c_void_p"),
        (c_struct(), "no fields"),
    ],
)
def test_a_ctypes_struct_of_another_layout_is_refused(module, kind, message):
    with pytest.raises(TypeError, match=message):
        module["last"](kind(), None)


def test_an_array_in_a_struct_decides_the_device(module):
    for device in gk.devices():
        x = gk.zeros(1, np.float32, device=device)
        module["nested"](None, (x, 3))
        assert x.get()[0] == 3


def test_declared_alignment_is_checked(module):
    with pytest.raises(ValueError, match="aligned to 16"):
        module["wide"](gk.zeros(9, np.float32)[1:])


def test_unions_take_a_numpy_scalar_of_their_size(module):
    out = gk.empty(1, np.int32)
    module["either"](out, np.float32(1))
    assert out.get()[0] == np.float32(1).view(np.int32)
    with pytest.raises(TypeError, match="NumPy scalar"):
        module["either"](out, (1, 2.0))


def test_recursive_structs(module):
    nodes = gk.zeros(1, np.dtype([("next", "u8"), ("value", "i4")], align=True))
    module["node"](nodes)
    assert nodes.get()["value"][0] == 1


def test_parameters_beyond_four_kibibytes(module):
    out = gk.empty(1, np.float32)
    module["table"](out, (np.arange(2000.0),))
    assert out.get()[0] == 1999


def test_host_arrays_go_in_and_out(module):
    out, host = np.zeros(1, np.float32), np.arange(8, dtype=np.float32)
    module["first"](gk.Out(out), gk.In(host[3:]))
    module["scale"](gk.InOut(host[::2]), 10, 4, stream=gk.Stream())
    assert out[0] == 3
    assert host.tolist() == [0, 1, 20, 3, 40, 5, 60, 7]


def test_what_a_kernel_leaves_unwritten_in_an_output_is_zero(module):
    gk.full(8, 7, np.float32)  # Its memory is the next to be used.
    out = np.ones(8, np.float32)
    module["first"](gk.Out(out), gk.In(np.float32([3])))
    assert out.tolist() == [3, 0, 0, 0, 0, 0, 0, 0]


def test_outputs_must_be_writable_numpy_arrays():
    with pytest.raises(TypeError, match="NumPy array, not list"):
        gk.Out([0.0])
    with pytest.raises(ValueError, match="read-only"):
        gk.InOut(np.broadcast_to(0.0, 3))
    with pytest.raises(OverflowError):
        gk.Pointer(-1)


def test_two_devices_cannot_be_mixed(gpu):
    kernel, here, there = (
        gk.Module(SOURCE)["first"],
        gk.ones(1, "f4"),
        gk.ones(1, "f4", device="cpu"),
    )
    with pytest.raises(ValueError, match="'x'.*is on cpu, but another argument is on cuda"):
        kernel(here, there)
    with pytest.raises(ValueError, match="the stream is on cpu"):
        kernel(here, here, stream=gk.Stream("cpu"))
    with pytest.raises(ValueError, match="'b' is on cpu"):
        gk.dot(here, there)


def test_launches_keep_no_references(module, ones):
    span, host = (ones, 4), gk.In(np.ones(1, np.float32))
    before = [sys.getrefcount(x) for x in (ones, span, host)]
    for _ in range(20):
        module["last"](span, ones)
        module["first"](ones, host)
        with pytest.raises(TypeError):
            module["last"](span, 1)
    assert [sys.getrefcount(x) for x in (ones, span, host)] == before


def stored(declarations, type_name, value, dtype, count=2):
    """The value as the kernel got it, seen as an array."""
    source = f"{declarations}\nusing T = {type_name};"
    source += "__global__ void k(void *out, T value) { *(T *)out = value; }"
    out = gk.empty(count, dtype)
    gk.Module(source)["k"](out, value)
    return out.get().tolist()


def pointer_kernel(declarations, type_name):
    return gk.Module(f"{declarations}\n__global__ void k({type_name} *p) {{ p[0] = p[1]; }}")["k"]


def test_fields_with_the_structs_names_must_be_in_its_order(device):
    source = "struct P { double mass, charge; }; struct Outer { P inner; };"
    swapped = np.dtype([("charge", "f8"), ("mass", "f8")])
    for name, dtype in [("P", swapped), ("Outer", np.dtype([("any", swapped)]))]:
        with pytest.raises(TypeError, match="does not match"):
            pointer_kernel(source, name)(gk.zeros(2, dtype))
    with pytest.raises(TypeError, match="layout"):
        stored(source, "P", np.zeros((), swapped)[()], "f8")
    pointer_kernel(source, "P")(gk.zeros(2, [("m", "f8"), ("charge", "f8")]))


def test_a_named_tuple_goes_by_its_names(device):
    source = "struct P { double mass, charge; };"
    assert stored(source, "P", collections.namedtuple("P", "charge mass")(-1, 5), "f8") == [5, -1]
    with pytest.raises(TypeError, match="member 'mass'"):
        stored(source, "P", collections.namedtuple("P", "charge m")(-1, 5), "f8")


@pytest.mark.parametrize("value", [[1, 2], np.array([1, 2]), 1 + 2j, np.complex64(1 + 2j)])
@pytest.mark.parametrize(("name", "dtype"), [("float2", "f4"), ("cuDoubleComplex", "f8")])
def test_a_pair_of_reals_takes_a_list_an_array_or_a_complex(device, name, dtype, value):
    assert stored("#include <cuComplex.h>", name, value, dtype) == [1, 2]


def test_a_struct_of_integers_is_no_complex_whatever_its_name(device):
    source = "struct complex { int re, im; };"
    assert stored(source, "complex", (1, 2), "i4") == [1, 2]
    with pytest.raises(TypeError, match="takes a tuple"):
        stored(source, "complex", 2j, "i4")
    with pytest.raises(TypeError, match="complex64"):
        pointer_kernel(source, "complex")(gk.zeros(2, np.complex64))


def test_a_sources_own_complex_is_a_number_and_a_struct(device):
    source, record = "struct complex { double r, i; };", np.dtype([("r", "f8"), ("i", "f8")])
    for value in (1 + 2j, (1, 2), {"i": 2, "r": 1}, np.array((1, 2), record)[()]):
        assert stored(source, "complex", value, "f8") == [1, 2]
    for dtype in (complex, record):
        pointer_kernel(source, "complex")(gk.zeros(5)[1:].view(dtype))


@pytest.mark.slow
def test_the_complex_of_libcudacxx(device):
    source = """#include <cuda/std/complex>
    __global__ void k(cuda::std::complex<double> *z, cuda::std::complex<float> a) { *z = a; }"""
    kernel, z = gk.Module(source)["k"], gk.zeros(1, complex)
    kernel(z, 3j)
    assert z.get()[0] == 3j
    with pytest.raises(ValueError, match="aligned to 16"):
        kernel(gk.zeros(3)[1:].view(complex), 3j)


def test_bfloat16_takes_its_bits_only_as_a_numpy_integer(device):
    source = "#include <cuda_bf16.h>"
    assert stored(source, "__nv_bfloat16", np.uint16(0x4000), "u2", 1) == [0x4000]
    for value in [(2,), 2.0, np.float16(2)]:
        with pytest.raises(TypeError, match="'value'"):
            stored(source, "__nv_bfloat16", value, "u2", 1)


@pytest.mark.parametrize(
    "declaration",
    [
        "typedef struct __align__(16) { float a[4]; } V;",
        "typedef struct { float a[4]; } __attribute__((aligned(16))) V;",
        "typedef struct Tag { float a[4]; } V __attribute__((aligned(16)));",
        "struct V { float a[4]; } __attribute__((aligned(16)));",
        "struct __attribute__((aligned(16))) V { float a[4]; };",
        "struct __builtin_align__(16) V { float a[4]; };",
        "struct V { __device__ void f() {} alignas(16) float a[4]; };",
        "struct alignas(16) Inner { float a[4]; }; struct V { Inner inner; };",
    ],
)
def test_alignment_is_seen_however_it_is_declared(device, declaration):
    with pytest.raises(ValueError, match="aligned to 16"):
        pointer_kernel(declaration, "V")(gk.zeros(9, np.float32)[1:])


def test_alignment_of_what_is_no_member_does_not_count(device):
    declaration = """// struct alignas(16) V {};
    struct V {
        struct alignas(16) Other { int i; };
        __device__ void f() { alignas(16) float local[4]; }
        float a[4];
    };"""
    x = gk.arange(9, dtype=np.float32)
    pointer_kernel(declaration, "V")(x[1:])
    assert x.tolist() == [0, 5, 6, 7, 8, 5, 6, 7, 8]


def test_a_refused_array_is_told_the_structs_dtype(module):
    with pytest.raises(TypeError, match="the dtype of Particle is") as caught:
        module["particle"](gk.zeros(8), (7, [1, 2], 3j, 1))
    dtype = eval(str(caught.value).partition("Particle is ")[2])
    module["particle"](gk.zeros(1, dtype), (7, [1, 2], 3j, 1))


@pytest.mark.parametrize("wrapper", [gk.In, gk.InOut])
def test_a_masked_host_array_is_refused(module, ones, wrapper):
    with pytest.raises(TypeError, match="no mask"):
        module["first"](ones, wrapper(np.ma.array([1, 2], "f4", mask=[True, False])))
