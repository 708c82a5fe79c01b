"""The tree points one way. Imports inside functions, and those only for typing, count too."""

import ast
import graphlib
import itertools
import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]

# A part uses only its own layer and those before it. "" is gpukern/__init__.py, and a part that is
# not listed is a leaf, below them all.
LAYERS = [
    {"_compile"},
    {"_array"},
    {"_pickling", "_module", "_module_code", "_module_values"},
    {"_trace", "random"},
    {"ode", "_fusing"},
    {"testing", "_notebook", "_timing", "_hooks"},
    {""},
    {"pycuda", "_demo", "_cli", "__main__"},
]
KERNEL_LAYERS = [{"math"}, {"array", "trace"}, {"ode", "pycuda"}]

MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in sorted(ROOT.glob("gpukern/**/*.py*"))
    if path.suffix in (".py", ".pyi")
}


def imports_of(module):
    """Each module of ours that it names. A package counts only if its own names are used."""
    path = MODULES[module]
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            names = [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            children = [f"{node.module}.{alias.name}" for alias in node.names]
            names = [child if child in MODULES else node.module for child in children]
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("import_module"):
            names = [x.value for x in node.args[:1] if isinstance(x, ast.Constant)]
        else:
            continue
        yield from (name for name in names if name.split(".")[0] == "gpukern")


IMPORTS = {module: sorted(set(imports_of(module))) for module in MODULES}


def part_of(module):
    return [*module.split("."), ""][1]


def height(part, layers):
    return next((number for number, layer in enumerate(layers) if part in layer), -1)


def circle_in(graph):
    try:
        graphlib.TopologicalSorter(graph).prepare()
    except graphlib.CycleError as error:
        return error.args[1][::-1]
    return None


@pytest.fixture(params=sorted(set(map(part_of, MODULES))), ids=lambda part: part or "__init__")
def imports(request):
    """The importer and the imported, for each import in one part."""
    own = [module for module in MODULES if part_of(module) == request.param]
    return [(module, imported) for module in own for imported in IMPORTS[module]]


def test_no_import_circle():
    assert circle_in(IMPORTS) is None


def test_a_part_uses_no_higher_layer(imports):
    upward = [
        (module, imported)
        for module, imported in imports
        if height(part_of(imported), LAYERS) > height(part_of(module), LAYERS)
    ]
    assert upward == []


def test_a_package_is_used_through_its_init(imports):
    reaching_in = [
        (module, imported)
        for module, imported in imports
        if part_of(imported) != part_of(module)
        and any(name.startswith("_") for name in imported.split(".")[2:])
    ]
    assert reaching_in == []


def test_device_code_includes_only_what_is_below_it():
    kernels, includes = ROOT / "kernels", {}
    for path in kernels.glob("*/**/*.cu*"):
        names = re.findall(r'^\s*#\s*include "([^"%]+)"', path.read_text(), re.MULTILINE)
        found = [(path.parent / name).resolve() for name in names]
        includes[path.relative_to(kernels)] = [x.relative_to(kernels) for x in found if x.exists()]
    assert circle_in(includes) is None
    upward = [
        (str(path), str(included))
        for path in includes
        for included in includes[path]
        if height(included.parts[0], KERNEL_LAYERS) > height(path.parts[0], KERNEL_LAYERS)
    ]
    assert upward == []


def test_c_reaches_the_package_only_through_its_hooks():
    sources = itertools.chain(ROOT.glob("csrc/**/*.c"), ROOT.glob("csrc/**/*.h"))
    importing = [x.name for x in sources if re.search(r'PyImport_\w+\("gpukern', x.read_text())]
    assert importing == []
