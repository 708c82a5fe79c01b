"""Random numbers on the device, with the interface of numpy.random.Generator."""

from gpukern.random._generator import Generator, default_rng

Generator.__module__ = __name__  # Pickles name it.

__all__ = ["Generator", "default_rng"]
