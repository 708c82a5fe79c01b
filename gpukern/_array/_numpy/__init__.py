"""What NumPy's own ufuncs and functions do when they are given device arrays."""

from gpukern._array._numpy._entries import entries as entries
from gpukern._array._numpy._function_protocol import array_function as array_function
from gpukern._array._numpy._methods import array_method as array_method
from gpukern._array._numpy._traced import (
    connect_tracer as connect_tracer,
    traced_version as traced_version,
)
from gpukern._array._numpy._ufunc_protocol import (
    array_ufunc as array_ufunc,
    defer_operator as defer_operator,
    overrides_ufuncs as overrides_ufuncs,
)
