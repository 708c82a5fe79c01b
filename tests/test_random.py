"""gk.random, and gk::Random in kernels."""

import copy
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.stats
from support import INTEGERS, assert_same, output_of, sanitized, sweep

import gpukern as gk
from gpukern.random import _parameters

SOURCE = """
__global__ void block(uint64_t seed, uint64_t sequence, uint64_t position, unsigned *words) {
    gk::Random random(seed, sequence, position);
    for (int k = 0; k < 8; ++k) words[k] = random.bits32();
}
__global__ void mixed(uint64_t seed, int count, double *out) {
    for (auto i : gk::grid_stride(count)) {
        gk::Random random(seed, i);
        out[4 * i] = random.normal<float>(), out[4 * i + 1] = random.normal();
        out[4 * i + 2] = random.uniform<float>(), out[4 * i + 3] = random.below(6);
    }
}"""

# Counter, key and result, from tests/kat_vectors of Random123.
KNOWN_ANSWERS = [
    "00000000 00000000 00000000 00000000 00000000 00000000 6627e8d5 e169c58d bc57ac4c 9b00dbd8",
    "ffffffff ffffffff ffffffff ffffffff ffffffff ffffffff 408f276d 41c83b0e a20bc7c6 6d5451fd",
    "243f6a88 85a308d3 13198a2e 03707344 a4093822 299f31d0 d16cfe09 94fdcceb 5001e420 24126ea1",
]
UNLIKELY = 1e-4  # The seeds are fixed, so a test that passes always does.


def words_of(seed, sequence, position=0):
    words = gk.empty(8, np.uint32)
    gk.Module(SOURCE)["block"](seed, sequence, position, words, grid=1, block=1)
    return words.get()


def key_of(seed):
    return int(np.random.SeedSequence(seed).generate_state(1, np.uint64)[0])


@pytest.mark.parametrize("line", KNOWN_ANSWERS, ids=["zeros", "ones", "pi"])
def test_bits_are_those_of_philox(device, line):
    words = np.array([int(word, 16) for word in line.split()], np.uint32)
    position, sequence, seed = words[:6].view(np.uint64).tolist()
    assert words_of(seed, sequence, position)[:4].tolist() == words[6:].tolist()
    assert words_of(seed, sequence, (position - 1) % 2**64)[4:].tolist() == words[6:].tolist()


def test_a_kernel_draws_the_same_whatever_its_launch(device):
    kernel, first, second = gk.Module(SOURCE)["mixed"], gk.empty((3000, 4)), gk.empty((3000, 4))
    kernel(5, 3000, first, grid=2, block=33)
    kernel(5, 3000, second, size=3000)
    assert_same(first, values := second.get())
    for column, name in enumerate(["norm", "norm", "uniform"]):
        assert scipy.stats.kstest(values[:, column], name).pvalue > UNLIKELY
    assert scipy.stats.chisquare(np.bincount(values[:, 3].astype(int))).pvalue > UNLIKELY
    assert abs(np.corrcoef(values.T) - np.eye(4)).max() < 0.08


def test_a_source_may_have_its_own_random(device):
    source = """using namespace gk;
    struct Random { int value = 4; };
    __global__ void draw(int *x) { *x = Random().value; }"""
    gk.Module(source)["draw"](x := gk.zeros(1, np.int32), grid=1, block=1)
    assert x.item() == 4


def test_a_misuse_is_reported_as_it_is(device):
    with pytest.raises(gk.CompileError, match="no instance of constructor"):
        gk.Module("__global__ void draw(double *x) { *x = gk::Random(1).uniform(); }")


def test_a_step_drawn_below_a_signed_count_may_be_negative(device):
    source = """__global__ void step(double *x) {
        x[threadIdx.x] = gk::Random(1, threadIdx.x).below(3) - 1;
    }"""
    gk.Module(source)["step"](x := gk.zeros(64), grid=1, block=64)
    assert set(x.tolist()) == {-1, 0, 1}


def test_an_instance_may_be_the_first_to_name_it(device):
    source = "template <class R> __global__ void draw(unsigned *x) { *x = R(0, 0).bits32(); }"
    gk.Module(source)["draw<gk::Random>"](x := gk.zeros(1, np.uint32), grid=1, block=1)
    assert x.item() == 0x6627E8D5


def test_arrays_are_made_of_the_sequences_in_order(device):
    """So a seed gives the same on every device, and in every release."""
    words = np.concatenate([words_of(key_of(7), sequence)[:4] for sequence in range(6)])
    rng = gk.random.default_rng(7)
    assert_same(rng.random(7, np.float32), (words[:7] >> 8).astype(np.float32) / 2**24)
    assert_same(rng.random((2, 2)), (words[8:16].view(np.uint64) >> 11).reshape(2, 2) / 2**53)
    assert_same(rng.integers(2**64, size=4, dtype=np.uint64), words[16:].view(np.uint64))


@pytest.mark.parametrize(("dtype", "word"), [(np.float32, np.uint32), (np.float64, np.uint64)])
def test_normal_values_are_box_and_mullers_to_rounding(device, dtype, word):
    bits = np.iinfo(word).bits
    words = gk.random.default_rng(3).integers(2**64, size=8000, dtype=np.uint64).get().view(word)
    uniform = (words[::2].astype(dtype) + dtype(0.5)).astype(np.longdouble) / 2**bits
    angle = words[1::2].astype(np.longdouble) / 2**bits * 8 * np.arctan(np.longdouble(1))
    values = gk.random.default_rng(3).standard_normal(words.size, dtype).get().reshape(-1, 2)
    directions = values / np.sqrt(-2 * np.log(uniform))[:, None]
    error = abs(directions - np.stack([np.cos(angle), np.sin(angle)], 1)).max()
    assert error < (1e-6 if dtype == np.float32 else 1e-15)


def test_the_extreme_radii_of_normal_values(device):
    source = """#include <gpukern/random.cuh>
    __global__ void radii(%(T)s *x) {
        x[threadIdx.x] = gk::detail::box_muller::radius(x[threadIdx.x]);
    }"""
    for dtype in (np.float32, np.float64):
        uniform = np.array([1, 1 - np.finfo(dtype).epsneg, 0.5**0.5, 0.5, 2**-33, 2**-65], dtype)
        gk.Module(source, {"T": dtype})["radii"](x := gk.asarray(uniform), grid=1, block=6)
        expected = np.sqrt(-2 * np.log(uniform.astype(float)))
        np.testing.assert_allclose(x.get(), expected, 4 * np.finfo(dtype).eps, equal_nan=False)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_distributions(device, dtype):
    rng, count = gk.random.default_rng(1), 20_001
    for values, distribution in [
        (rng.random(count, dtype), scipy.stats.uniform()),
        (rng.uniform(-3, 5, count, dtype=dtype), scipy.stats.uniform(-3, 8)),
        (rng.standard_normal(count, dtype), scipy.stats.norm()),
        (rng.normal(2, 0.5, count, dtype=dtype), scipy.stats.norm(2, 0.5)),
    ]:
        assert (values.dtype, values.shape) == (dtype, (count,))
        host = values.get().astype(float)
        assert scipy.stats.kstest(host, distribution.cdf).pvalue > UNLIKELY
        pairs = distribution.cdf(host[1:].reshape(-1, 2))
        cells = np.histogram2d(*pairs.T, 8, [(0, 1), (0, 1)])[0]
        assert scipy.stats.chisquare(cells.ravel()).pvalue > UNLIKELY


@pytest.mark.parametrize("count", [3 * 2**30, 3 * 2**62])
def test_integers_have_no_bias(device, count):
    """Without rejection, a remainder favours the first third, and a product the multiples of 3."""
    values = gk.random.default_rng(2).integers(count, size=6000, dtype=np.uint64).get()
    for kinds in (values % 3, values // (count // 3)):
        assert scipy.stats.chisquare(np.bincount(kinds.astype(int), minlength=3)).pvalue > UNLIKELY


@pytest.mark.parametrize("dtype", sweep(["int8", "uint64"], ["bool", *INTEGERS[1:-1]]))
def test_integers_reach_both_ends_of_the_dtype(device, dtype):
    rng = gk.random.default_rng(3)
    least, most = (0, 1) if dtype == "bool" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    with sanitized():
        assert set(rng.integers(least, least + 2, 99, dtype).tolist()) == {least, least + 1}
    assert set(rng.integers(most - 1, most, 99, dtype, True).tolist()) == {most - 1, most}
    whole = rng.integers(least, most + 1, 999, dtype)
    assert whole.dtype == dtype
    assert abs(whole.get().astype(float).mean() - (least + most) / 2) < (most - least) / 10


def test_parameters_broadcast_from_the_host_or_the_device(device):
    def fresh():
        return gk.random.default_rng(4)

    loc, scale = np.array([[1.0], [-50.0]]), np.array([0, 1, 2])
    expected = loc + scale * fresh().standard_normal((5, 2, 3)).get()
    np.testing.assert_allclose(fresh().normal(gk.asarray(loc), scale, (5, 2, 3)).get(), expected)
    np.testing.assert_allclose(fresh().normal(loc, scale.tolist()).get(), expected[0])
    values = fresh().integers([0, 2**64 - 2], [2, 2**64], (50, 2), np.uint64).get()
    assert [set(column) for column in values.T.tolist()] == [{0, 1}, {2**64 - 2, 2**64 - 1}]
    with pytest.raises(ValueError, match="scale < 0"):
        fresh().normal(0, gk.asarray([1.0, -1.0]))


def test_no_size_gives_a_value(device):
    rng = gk.random.default_rng(5)
    assert rng.random().shape == ()
    assert float(rng.normal(3, 0)) == 3
    assert rng.random((0, 3)).shape == rng.integers(0, size=(0, 3)).shape == (0, 3)


def test_out_may_start_anywhere_or_be_in_fortran_order(device):
    expected = gk.random.default_rng(6).random(6).get()
    room = gk.zeros(8)
    gk.random.default_rng(6).random(out=room[1:7])
    assert_same(room, np.r_[0, expected, 0])
    out = gk.empty((3, 2)).T
    assert gk.random.default_rng(6).random((2, 3), out=out) is out
    assert_same(out, expected.reshape(3, 2).T)


@pytest.mark.parametrize(
    "call",
    [
        "random(-1)",
        "random(2.0)",
        "random(3, np.float16)",
        "random(3, out=empty(4))",
        "random(out=empty(4)[::2])",
        "random(out=empty(4, np.float32))",
        "standard_normal(3, int)",
        "uniform(1, 0)",
        "uniform([0, 2], 1)",
        "uniform(0, np.inf)",
        "uniform(np.nan, 1)",
        "uniform(-1e308, 1e308)",
        "uniform(1j, 2)",
        "uniform([0, 0], 1, 3)",
        "normal(0, -1)",
        "normal(0, -0.0)",
        "normal(0, [1, -1])",
        "normal([[0], [0]], 1, 2)",
        "integers(0)",
        "integers(3, 3)",
        "integers(4, 3, endpoint=True)",
        "integers([1, 5], 5)",
        "integers(257, dtype=np.uint8)",
        "integers(256, dtype=np.uint8, endpoint=True)",
        "integers(-1, 5, dtype=np.uint8)",
        "integers(3, dtype=bool)",
        "integers(2**63 + 1)",
        "integers(5, dtype=float)",
        "integers(np.nan)",
        "integers(None)",
    ],
)
def test_errors_are_numpys_and_draw_nothing(device, call):
    with pytest.raises((TypeError, ValueError, OverflowError)) as expected:
        eval(f"rng.{call}", {"rng": np.random.default_rng(0), "np": np, "empty": np.empty})
    rng = gk.random.default_rng(0)
    with pytest.raises(expected.type):
        eval(f"rng.{call}", {"rng": rng, "np": np, "empty": gk.empty})
    assert_same(rng.random(2), gk.random.default_rng(0).random(2).get())


def test_seeds(device):
    def first(seed):
        return gk.random.default_rng(seed).random().item()

    rng = gk.random.default_rng(1)
    assert gk.random.default_rng(rng) is rng
    assert first(1) == first(np.random.SeedSequence(1)) == first(np.int8(1))
    assert first(np.random.default_rng(1)) == first(np.random.PCG64(1))
    seeds = [1, 2, [1, 2], 2**100, None, None, *rng.spawn(2), *rng.spawn(1)]
    assert len(set(map(first, seeds))) == len(seeds)
    with pytest.raises(ValueError, match="negative"):
        first(-1)
    with pytest.raises(TypeError):
        first(1.5)


def test_a_pickle_or_a_copy_goes_on_from_the_same_place(device):
    rng = gk.random.default_rng()
    rng.random(5), rng.spawn(2)
    twins = [pickle.loads(pickle.dumps(rng)), copy.deepcopy(rng)]
    expected = rng.random(3).get(), rng.spawn(1)[0].random(3).get()
    for twin in twins:
        assert_same(twin.random(3), expected[0])
        assert_same(twin.spawn(1)[0].random(3), expected[1])


def test_threads_share_out_one_generators_numbers(device):
    rng = gk.random.default_rng(8)

    def draw(_):
        with gk.Stream(device):
            return rng.random(10).get()

    with ThreadPoolExecutor(4) as pool:
        drawn = np.concatenate(list(pool.map(draw, range(100))))
    assert sorted(drawn) == sorted(gk.random.default_rng(8).random(1000).tolist())


def test_each_launch_of_a_graph_draws_new_numbers(device):
    def run():
        rng = gk.random.default_rng(9)
        with gk.Graph() as graph:
            first, second = rng.random(10), rng.random(10)
        drawn = []
        for _ in range(3):
            graph.launch()
            drawn += first.tolist() + second.tolist() + rng.random(10).tolist()
        return drawn

    drawn = run()
    assert len(set(drawn)) == 90
    assert drawn == run()


def test_a_function_that_draws_is_not_fused(device):
    rng = gk.random.default_rng(10)
    noisy, x = gk.fuse(lambda x: x + rng.random(4)), gk.zeros(4)
    with pytest.warns(gk.PerformanceWarning):
        drawn = noisy(x).tolist() + noisy(x).tolist()
    assert drawn == gk.random.default_rng(10).random(8).tolist()


def test_it_is_imported_on_first_use():
    code = "import sys; print('gpukern.random' in sys.modules, gk.random.Generator.__name__)"
    assert output_of(code) == "False Generator\n"


def test_the_largest_uniform_draw_does_not_pass_the_rounded_end():
    lows, high = -np.linspace(1000, 1001, 101), np.array(0.3)
    with gk.Device("cpu"):
        low, width = _parameters.uniform_parameters(lows, high, np.dtype(np.float32))
    largest = low.get() + (1 - 2.0**-24) * width.get().astype(float)
    assert (largest.astype(np.float32) <= np.float32(high)).all()


@pytest.mark.slow
@pytest.mark.parametrize("as_seed", [lambda x: x, np.random.SeedSequence], ids=["list", "sequence"])
def test_a_pickle_keeps_the_seed_of_a_list_that_has_changed(device, as_seed):
    seed = [2024, 0]
    rng = gk.random.default_rng(as_seed(seed))
    seed[1] = 1
    assert_same(pickle.loads(pickle.dumps(rng)).random(5), rng.random(5).get())
