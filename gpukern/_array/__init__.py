"""Making arrays and computing with them: our own kernels, and those generated from expressions."""

from gpukern._array._assembly import (
    concatenate as concatenate,
    roll as roll,
    stack as stack,
    take as take,
)
from gpukern._array._bodies import Argument as Argument, kernel_around as kernel_around
from gpukern._array._builtins import (
    own_kernel as own_kernel,
    own_program as own_program,
    plan_builtin as plan_builtin,
    typed_kernel as typed_kernel,
)
from gpukern._array._composites import angle as angle, std as std, trace as trace, var as var
from gpukern._array._counting import bincount as bincount, histogram as histogram
from gpukern._array._creation import (
    arange as arange,
    asarray as asarray,
    empty_like as empty_like,
    full as full,
    full_like as full_like,
    linspace as linspace,
    ones as ones,
    ones_like as ones_like,
    upload_tolerance as upload_tolerance,
    zeros as zeros,
    zeros_like as zeros_like,
)
from gpukern._array._declarations import (
    MAX_ELEMENTWISE_ARRAYS as MAX_ELEMENTWISE_ARRAYS,
    MAX_PARAMETERS as MAX_PARAMETERS,
)
from gpukern._array._display import (
    array_html as array_html,
    array_str as array_str,
    pretty_array as pretty_array,
)
from gpukern._array._functions import *  # noqa: F403
from gpukern._array._generated import (
    Elementwise as Elementwise,
    Reduction as Reduction,
    Scan as Scan,
)
from gpukern._array._guards import guard_bytes as guard_bytes, guarded_rows as guarded_rows
from gpukern._array._interop import (
    cuda_interface as cuda_interface,
    cuda_stream as cuda_stream,
    dlpack_device as dlpack_device,
    from_dlpack as from_dlpack,
    share_array as share_array,
    to_dlpack as to_dlpack,
    wrap_stream as wrap_stream,
)
from gpukern._array._neighbours import stream_finders as stream_finders
from gpukern._array._numpy import (
    array_function as array_function,
    array_method as array_method,
    array_ufunc as array_ufunc,
    connect_tracer as connect_tracer,
    defer_operator as defer_operator,
    overrides_ufuncs as overrides_ufuncs,
)
from gpukern._array._omissions import instead_of as instead_of
from gpukern._array._planner import Kind as Kind
from gpukern._array._plans import (
    Role as Role,
    computed_type as computed_type,
    stored_type as stored_type,
)
from gpukern._array._products import matmul as matmul, matrix_product as matrix_product
from gpukern._array._searching import flatnonzero as flatnonzero, nonzero as nonzero
from gpukern._array._subscripts import (
    assign_by_arrays as assign_by_arrays,
    select_by_arrays as select_by_arrays,
)
from gpukern._array._views import (
    as_numpy_gives as as_numpy_gives,
    diagonal as diagonal,
    imag as imag,
    ravel as ravel,
    real as real,
    restrided as restrided,
    transpose as transpose,
)
from gpukern._core import empty as empty
