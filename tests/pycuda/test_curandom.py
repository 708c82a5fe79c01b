import numpy as np
import pytest
from scipy import stats
from support import sweep

from gpukern.pycuda import curandom, driver, gpuarray
from gpukern.pycuda.curandom import (
    MRG32k3aRandomNumberGenerator as MRG,
    XORWOWRandomNumberGenerator as XORWOW,
)

COUNT = XORWOW.block_count * XORWOW.generators_per_block
SIZE = 20 * COUNT + 1
FLOATS = sweep([np.float32], [np.float64])


def seeded(kind=XORWOW, seed=5, offset=0):
    return kind(lambda n: gpuarray.to_gpu(np.full(n, seed, np.int32)), offset)


def bits(generator, rows=1, stream=None):
    """A column for each of its generators."""
    return generator.gen_uniform((rows, COUNT), np.uint32, stream).get()


def assert_follows(values, distribution):
    assert stats.kstest(values, distribution.cdf).pvalue > 1e-3
    for lag in (1, COUNT):  # between generators, and within one
        assert abs(stats.spearmanr(values[lag:], values[:-lag]).statistic) < 4 / SIZE**0.5


def assert_poisson(counts, mean):
    assert (counts == np.floor(counts)).all()
    exact = stats.poisson(mean)
    # Spreading each count over its share of the probability makes the values uniform.
    above, below = exact.cdf(counts), exact.cdf(counts - 1.0)
    spread = np.random.default_rng(0).uniform(below, above)
    assert stats.kstest(spread, "uniform").pvalue > 1e-3


@pytest.mark.parametrize("dtype", FLOATS)
def test_distributions(device, dtype):
    generator = seeded()
    uniform = generator.gen_uniform(SIZE, dtype).get()
    assert uniform.dtype == dtype
    assert_follows(uniform, stats.uniform)
    assert_follows(generator.gen_normal(SIZE, dtype).get(), stats.norm)
    logarithmic = generator.gen_log_normal(SIZE, dtype, 2, 0.5).get()
    assert_follows(logarithmic, stats.lognorm(0.5, scale=np.exp(2)))
    assert_follows(bits(generator, 20).ravel(), stats.uniform(0, 2**32))


def test_uniform_floats_exclude_zero(device):
    floats = seeded().gen_uniform(COUNT, np.float32).get()
    np.testing.assert_array_equal(floats, 1 - (bits(seeded())[0] >> 8) / 2**24)


@pytest.mark.parametrize("mean", [0.3, 9.9, 10, 100, 4e9])
def test_poisson(device, mean):
    assert_poisson(seeded().gen_poisson(SIZE, np.uint32, mean).get().astype(float), mean)


def test_poisson_with_a_mean_in_each_element(device):
    means = np.tile([0, 2, 50, 1e14, -1, np.nan, np.inf], (3000, 1))
    seeded().fill_poisson(counts := gpuarray.to_gpu(means))
    counts = counts.get()
    assert not counts[:, 0].any()
    assert_poisson(counts[:, 1], 2)
    assert_poisson(counts[:, 2], 50)
    assert stats.kstest((counts[:, 3] - 1e14) / 1e7, "norm").pvalue > 1e-3
    assert np.isnan(counts[:, 4:]).all()


def test_seeds(device):
    first = bits(seeded())
    np.testing.assert_array_equal(bits(seeded(), stream=driver.Stream()), first)
    assert not (bits(seeded(seed=-5)) == first).any()
    assert np.unique(first).size == COUNT
    np.random.seed(1)
    by_default = bits(XORWOW())
    assert not (bits(XORWOW()) == by_default).any()
    np.random.seed(1)
    np.testing.assert_array_equal(bits(XORWOW(curandom.seed_getter_unique)), by_default)
    assert np.unique(curandom.seed_getter_uniform(9).get()).size == 1


def test_skipping_values_is_drawing_them(device):
    whole, generator = bits(seeded(), 9), seeded(offset=1)
    np.testing.assert_array_equal(bits(generator, 2), whole[1:3])
    generator.call_skip_ahead(2)
    np.testing.assert_array_equal(bits(generator), whole[5:6])
    counts = np.arange(COUNT, dtype=np.uint64) % 3
    generator.call_skip_ahead_array(gpuarray.to_gpu(counts), driver.Stream())
    np.testing.assert_array_equal(bits(generator)[0], whole[6 + counts, range(COUNT)])


@pytest.mark.parametrize(("kind", "name"), [(XORWOW, "sequence"), (MRG, "subsequence")])
def test_a_generator_skips_to_its_neighbours_sequence(device, kind, name):
    whole, generator = bits(seeded(kind), 2), seeded(kind)
    getattr(generator, f"call_skip_ahead_{name}")(2)
    np.testing.assert_array_equal(bits(generator)[0, :-2], whole[0, 2:])
    ones = gpuarray.to_gpu(np.ones(COUNT, np.uint64))
    getattr(generator, f"call_skip_ahead_{name}_array")(ones)
    np.testing.assert_array_equal(bits(generator)[0, :-3], whole[1, 3:])


@pytest.mark.parametrize(("kind", "count"), [(MRG, 1), (MRG, 2**32), (XORWOW, 2**32)])
def test_distant_sequences_are_new(device, kind, count):
    generator = seeded(kind)
    generator.call_skip_ahead_sequence(count)
    assert not np.isin(bits(generator), bits(seeded(kind))).any()


def test_wrong_uses(device):
    generator = seeded()
    assert generator.gen_uniform(0, np.uint32).get().shape == (0,)
    for use, error, message in [
        (lambda: XORWOW(np.zeros), TypeError, "1024 int32"),
        (lambda: generator.gen_normal(4, np.int32), NotImplementedError, "not int32"),
        (lambda: generator.gen_poisson(4, np.uint32, np.nan), ValueError, "finite"),
        (lambda: generator.fill_uniform(gpuarray.empty(8, "u4")[::2]), RuntimeError, "contiguous"),
        (lambda: generator.call_skip_ahead(-1), OverflowError, "not -1"),
        (lambda: generator.call_skip_ahead_array(gpuarray.empty(8, "u4")), TypeError, "1024"),
        (lambda: generator.state, driver.UnsupportedError, "curand_init"),
    ]:
        with pytest.raises(error, match=message):
            use()
