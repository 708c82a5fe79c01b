"""What NumPy's own ufuncs and functions do when they are given device arrays."""

from gpukern._array._numpy._ufunc_protocol import (
    array_ufunc as array_ufunc,
    defer_operator as defer_operator,
    overrides_ufuncs as overrides_ufuncs,
)
