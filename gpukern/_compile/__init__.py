"""From CUDA C to kernels that are loaded on a device.

A `Unit` is a source with its options and headers. Compiling it gives a `Compiled`, and a `Program`
loads that and makes its kernels. Units and results never change, and any number of threads may
compile at once; `in_background` starts one.
"""

from collections.abc import Sequence

from gpukern._background import start as in_background
from gpukern._compile._activity import listen, listeners
from gpukern._compile._build import Build, Traits
from gpukern._compile._cache import (
    folder as cache_folder,
    limit as cache_limit,
    problem as cache_problem,
)
from gpukern._compile._definitions import Definition, definitions
from gpukern._compile._includes import Snapshot, read_source, snapshot
from gpukern._compile._options import list_of_strings
from gpukern._compile._parameters import Kind as ParameterKind, Parameter, typed as typed_parameter
from gpukern._compile._precompiled import describe_cubin, describe_ptx
from gpukern._compile._program import Program, kernel_names
from gpukern._compile._ptx import Entry
from gpukern._compile._results import Compiled, KernelInfo, Resources, Variable
from gpukern._compile._source_text import without_comments_and_strings
from gpukern._compile._symbols import identity as symbol_identity
from gpukern._compile._template import C_TYPES, Edit, Rendering, expand, render, render_given
from gpukern._compile._types import (
    CType,
    Function,
    Member,
    declaration,
    holds,
    is_const,
    number_type,
    pointees,
    pointer_to,
    split_arrays,
    to_dtype,
)
from gpukern._compile._unit import Unit, wake_compiler
from gpukern._compile._variables import Variables
from gpukern._libraries import KERNELS

__all__ = [
    "C_TYPES",
    "KERNELS",
    "Build",
    "CType",
    "Compiled",
    "Definition",
    "Edit",
    "Entry",
    "Function",
    "KernelInfo",
    "Member",
    "Parameter",
    "ParameterKind",
    "Program",
    "Rendering",
    "Resources",
    "Snapshot",
    "Traits",
    "Unit",
    "Variable",
    "Variables",
    "cache_folder",
    "cache_limit",
    "cache_problem",
    "declaration",
    "definitions",
    "describe_cubin",
    "describe_ptx",
    "expand",
    "holds",
    "in_background",
    "is_const",
    "kernel_names",
    "link",
    "list_of_strings",
    "listen",
    "listeners",
    "number_type",
    "pointees",
    "pointer_to",
    "read_source",
    "render",
    "render_given",
    "snapshot",
    "split_arrays",
    "symbol_identity",
    "to_dtype",
    "typed_parameter",
    "wake_compiler",
    "without_comments_and_strings",
]


def link(inputs: Sequence[tuple[str, Compiled]], capability: tuple[int, int]) -> Compiled:
    """See _linking, which few programs need, and which is slow to import."""
    from gpukern._compile import _linking

    return _linking.link(inputs, capability)
