"""gk.fuse: a traced function as a few of our elementwise kernels, reductions and scans."""

from gpukern._trace._fuse._eager import Eager
from gpukern._trace._fuse._fused import Fused

__all__ = ["Eager", "Fused"]
