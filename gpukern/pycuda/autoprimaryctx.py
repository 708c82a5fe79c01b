"""The same as autoinit, which also uses the primary context."""

from gpukern.pycuda.autoinit import context, device

__all__ = ["context", "device"]
