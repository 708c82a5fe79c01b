"""Products, transforms, interpolation and SciPy's objects. Importing this registers them all."""

from gpukern._trace._library import (  # noqa: F401
    _einsum,
    _filters,
    _fourier,
    _interpolants,
    _linear_systems,
    _measures,
    _products,
    _sparse,
    _sparse_making,
    _special,
    _tables,
    _waveforms,
)
