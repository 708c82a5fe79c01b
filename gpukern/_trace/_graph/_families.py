"""The names of the Functions that jump, by how they do."""

ORDERS = frozenset({"less", "less_equal", "greater", "greater_equal"})
EQUALITIES = frozenset({"equal", "not_equal"})
STAIRS = frozenset({"floor", "ceil", "trunc", "rint", "floor_divide"})
SAWS = frozenset({"remainder", "fmod"})
# These have a cut in the complex plane. For real numbers, most of them have a domain.
COMPLEX_CUTS = frozenset(
    {"sqrt", "power", "float_power", "log", "log2", "log10", "log1p"}
    | {"arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh"}
)
