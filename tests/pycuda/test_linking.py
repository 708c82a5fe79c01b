import numpy as np
import pytest

from gpukern.pycuda import compiler, driver, gpuarray
from gpukern.pycuda.compiler import DynamicModule

RDC = ["-rdc=true", "-lcudadevrt", "-dlto"]
PTX = driver.jit_input_type.PTX

# Both have a static function, a string and an instance of one template.
COMMON = """}
template <class T> __noinline__ __device__ T twice(T x) { return 2 * x; }
extern "C" {
struct Pair { int a; double b; };
static __noinline__ __device__ int own(int x) { return x + OWN; }
"""
CALLER = f"""#define OWN 1\n{COMMON}
extern __device__ int counter;
extern __constant__ int table[];
extern __device__ int (*hook)(int);
extern __device__ Pair make_pair(int);
extern __shared__ int scratch[];
__global__ void run(int *out) {{
    *scratch = 40;
    Pair pair = make_pair(twice(3));
    int results[] = {{pair.a, int(pair.b), own(0), counter, table[1], hook(5), "ab"[*out]}};
    for (int result : results) *out++ = result;
}}"""
CALLEE = f"""#define OWN 100\n{COMMON}
__device__ int counter = 10;
__constant__ int table[2] = {{3, 4}};
__device__ int (*hook)(int) = own;
extern __shared__ int scratch[];
__device__ Pair make_pair(int x) {{
    counter += "cd"[x & 1];
    return {{own(twice(x)), *scratch + 0.5}};
}}"""
EXPECTED = [112, 40, 1, 10 + ord("c"), 4, 105, ord("a")]


def run(module):
    out = gpuarray.zeros(len(EXPECTED), np.int32)
    module.get_function("run")(out, block=(1, 1, 1), shared=4)
    return out.get().tolist()


def linked(*sources):
    module = DynamicModule()
    for source in sources:
        module.add_source(source, RDC)
    return module.add_stdlib("cudadevrt").link()


@pytest.mark.parametrize("sources", [(CALLER, CALLEE), (CALLEE, CALLER)], ids=["before", "after"])
def test_sources_share_what_is_public_and_keep_what_is_static(device, sources):
    module = linked(*sources)
    assert run(module) == EXPECTED
    driver.memcpy_htod(module.get_global("table")[0], np.int32([0, 9]))
    assert run(module)[3:5] == [10 + 2 * ord("c"), 9]
    with pytest.warns(UserWarning, match=r"'out' \(int\*\) is given an array of float32"):
        module.get_function("run")(gpuarray.zeros(7, np.float32), block=(1, 1, 1), shared=4)


def test_statics_named_as_instructions_and_unused_code_that_lacks_a_function(device):
    first = """static __device__ int ret = 1;
    __device__ int other(), missing();
    __device__ int unused() { return missing(); }
    __global__ void run(int *out) { *out = other() + ret++; }"""
    second = "static __device__ int ret = 10; __device__ int other() { return ret++; }"
    module = linked(first, second)
    assert [run(module)[0], run(module)[0]] == [11, 13]


def test_ptx_from_buffers_and_files(device, tmp_path):
    caller, callee = (compiler.compile(x, options=RDC, target="ptx") for x in (CALLER, CALLEE))
    (tmp_path / "callee.ptx").write_bytes(b"\xef\xbb\xbf" + callee.replace(b"\n", b"\r\n"))
    messages = []
    options = [(driver.jit_option.OPTIMIZATION_LEVEL, 4)]
    linker = driver.Linker(lambda *given: messages.append(given), options)
    linker.add_data(caller, PTX)
    linker.add_file(tmp_path / "callee.ptx", PTX)
    assert run(linker.link_module()) == EXPECTED
    assert messages == [(True, "", "")]


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ((CALLER,), r"input 1 \(kernel.ptx\) uses \w+, which nothing defines"),
        ((CALLER, CALLEE, CALLEE), "defined in both input 2 .* and input 3"),
        ((CALLER.replace("int counter", "char counter"), CALLEE), "declare counter differently"),
        ((), "nothing to link"),
    ],
    ids=["missing", "twice", "unlike", "empty"],
)
def test_what_cannot_be_linked_is_named(device, sources, message):
    with pytest.raises(driver.LogicError, match=message):
        linked(*sources)


def test_what_is_not_supported_is_named(device):
    with pytest.raises(driver.UnsupportedError, match="dynamic parallelism"):
        linked("extern __global__ void a();\n__global__ void b() { a<<<1, 1>>>(); }")
    with pytest.raises(driver.UnsupportedError, match="machine code"):
        DynamicModule().add_data(b"\x7fELF", driver.jit_input_type.CUBIN)
    with pytest.raises(driver.UnsupportedError, match="library cublas_device"):
        DynamicModule().add_stdlib("cublas_device")


def test_the_order_of_the_steps(device):
    with pytest.raises(driver.LogicError, match=r"call link\(\)"):
        DynamicModule().get_function("run")
    with pytest.raises(driver.LogicError, match="linked already"):
        linked(CALLER, CALLEE).add_source(CALLEE)
