"""gk.random.Generator"""

import copy
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from gpukern import _core, _pickling
from gpukern._array import as_numpy_gives, share_array
from gpukern._core import Device, DeviceArray, Stream
from gpukern.random import _parameters
from gpukern.random._sequences import Distribution, Sequences

Size = Any  # an integer, a sequence of them, or None for the parameters' shape


def _seed_sequence(seed: Any) -> np.random.SeedSequence:
    if isinstance(seed, np.random.SeedSequence):
        return seed
    if isinstance(seed, np.random.Generator | np.random.BitGenerator | np.random.RandomState):
        seed = np.random.default_rng(seed).integers(2**32, size=4)
    return np.random.SeedSequence(copy.copy(seed))


def _place(stream: Stream | None, *arrays: Any) -> Stream | Device:
    """Where a draw runs: with its arrays, or else on the stream's or the current device."""
    if stream is not None and not isinstance(stream, Stream):
        raise TypeError(f"stream must be a gpukern.Stream or None, not {type(stream).__name__}")
    devices = {array.device for array in arrays if isinstance(array, DeviceArray)}
    if len(devices := devices | {stream.device} if stream else devices) > 1:
        places = " and ".join(sorted(map(str, devices)))
        raise ValueError(f"the arrays and the stream of a draw are on {places}")
    return stream or (devices.pop() if devices else _core.current_device())


def _output(out: Any, size: Size, dtype: np.dtype[Any]) -> DeviceArray:
    if (array := share_array(out)) is None:
        raise TypeError(f"out must be a device array, not {type(out).__name__}")
    if array.dtype != dtype:
        raise TypeError(f"out has the wrong type. Expected {dtype}, got {array.dtype}")
    if array._readonly or not (array._contiguous or array.T._contiguous):
        raise ValueError("out must be contiguous and writable")
    if size is not None and _parameters.shape_of(size) != array.shape:
        raise ValueError("size must match out.shape when used together")
    return array


class Generator:
    """Draws device arrays, as numpy.random.Generator draws NumPy's. `default_rng` makes one.

    The numbers depend only on the seed and on the draws so far, whatever their devices and streams.
    """

    def __init__(self, seed: Any = None) -> None:
        self._seed = _seed_sequence(seed)
        self._entropy = copy.deepcopy(self._seed.entropy)  # The caller's list may change.
        self._sequences = Sequences(int(self._seed.generate_state(1, np.uint64)[0]))

    def random(
        self,
        size: Size = None,
        dtype: DTypeLike = np.float64,
        out: Any = None,
        *,
        stream: Stream | None = None,
    ) -> DeviceArray:
        """Uniform in [0, 1)."""
        return self._standard("Uniform", size, _parameters.real_dtype("random", dtype), out, stream)

    def standard_normal(
        self,
        size: Size = None,
        dtype: DTypeLike = np.float64,
        out: Any = None,
        *,
        stream: Stream | None = None,
    ) -> DeviceArray:
        """Normal, with mean 0 and standard deviation 1."""
        dtype = _parameters.real_dtype("standard_normal", dtype)
        return self._standard("Normal", size, dtype, out, stream)

    def uniform(
        self,
        low: Any = 0.0,
        high: Any = 1.0,
        size: Size = None,
        *,
        dtype: DTypeLike = np.float64,
        stream: Stream | None = None,
    ) -> DeviceArray:
        """Uniform in [low, high). As in NumPy, rounding can give `high` itself."""
        dtype = _parameters.real_dtype("uniform", dtype)
        low, high = map(_parameters.as_given, (low, high))
        with _place(stream, low, high):
            shape = _parameters.shape_of(size, low, high)
            ends = _parameters.real("low", low), _parameters.real("high", high)
            return self._draw("Uniform", shape, *_parameters.uniform_parameters(*ends, dtype))

    def normal(
        self,
        loc: Any = 0.0,
        scale: Any = 1.0,
        size: Size = None,
        *,
        dtype: DTypeLike = np.float64,
        stream: Stream | None = None,
    ) -> DeviceArray:
        """Normal, with mean `loc` and standard deviation `scale`."""
        dtype = _parameters.real_dtype("normal", dtype)
        loc, scale = map(_parameters.as_given, (loc, scale))
        with _place(stream, loc, scale):
            shape = _parameters.shape_of(size, loc, scale)
            loc, scale = _parameters.real("loc", loc), _parameters.real("scale", scale)
            _parameters.check_scale(scale)
            loc, scale = _parameters.placed(loc, dtype), _parameters.placed(scale, dtype)
            return self._draw("Normal", shape, loc, scale)

    def integers(
        self,
        low: Any,
        high: Any = None,
        size: Size = None,
        dtype: DTypeLike = np.int64,
        endpoint: bool = False,
        *,
        stream: Stream | None = None,
    ) -> DeviceArray:
        """Each of low to high - 1 is equally likely; with `endpoint`, high too. Without `high`,
        the range is from 0 to `low`."""
        dtype = _parameters.integer_dtype(dtype)
        low, high = map(_parameters.as_bound, (0, low) if high is None else (low, high))
        with _place(stream, low, high):
            if 0 in (shape := _parameters.shape_of(size, low, high)):
                return _core.empty(shape, dtype)
            ends = _parameters.integer_parameters(low, high, dtype, endpoint)
            return self._draw("Integers", shape, *ends)

    def spawn(self, n_children: int) -> list["Generator"]:
        """New generators, independent of this one and of each other, as for parallel workers."""
        with self._sequences.lock:
            return [Generator(seed) for seed in self._seed.spawn(n_children)]

    def _draw(
        self, distribution: Distribution, shape: tuple[int, ...], first: Any, second: Any
    ) -> DeviceArray:
        result = _core.empty(shape, first.dtype)
        self._sequences.fill(result, distribution, first, second)
        return as_numpy_gives(result)

    def _standard(
        self,
        distribution: Distribution,
        size: Size,
        dtype: np.dtype[Any],
        out: Any,
        stream: Stream | None,
    ) -> DeviceArray:
        zero, one = dtype.type(0), dtype.type(1)
        array = None if out is None else _output(out, size, dtype)
        with _place(stream, array):
            if array is None:
                return self._draw(distribution, _parameters.shape_of(size), zero, one)
            self._sequences.fill(array if array._contiguous else array.T, distribution, zero, one)
            return array

    def __getstate__(self) -> _pickling.State:
        seed = self._seed.state | {"entropy": self._entropy}
        return _pickling.stamp({"seed": seed, "used": self._sequences.used})

    def __setstate__(self, state: _pickling.State) -> None:
        state = _pickling.unstamp(state, "Generator")
        Generator.__init__(self, np.random.SeedSequence(**state["seed"]))
        self._sequences.used = state["used"]

    def __repr__(self) -> str:
        return f"<gpukern.random.Generator (Philox4x32-10) at {id(self):#x}>"


def default_rng(seed: Any = None) -> Generator:
    """A generator, from any seed that numpy.random.default_rng takes. None asks the system for one.

    A Generator is returned as it is, and one of NumPy's is drawn from for a seed.
    """
    return seed if isinstance(seed, Generator) else Generator(seed)
