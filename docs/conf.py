"""Sphinx's configuration, for `make docs`.

The sources start at the repository's root, so that each link works both there and on the site.
"""

import ast
import re
import shutil
from pathlib import Path
from typing import Any

from docutils import nodes
from docutils.utils.math.latex2mathml import tex2mathml
from sphinx.application import Sphinx

import gpukern

ROOT = Path(__file__).parents[1]

project = "gpukern"
release = gpukern.__version__
extensions = [
    "myst_nb",
    "sphinx.ext.autodoc",
    "sphinx.ext.napoleon",
    "sphinx_copybutton",
]

root_doc = "README"
include_patterns = [
    *("README.md", "CHANGELOG.md", "examples/README.md", "notebooks/*.ipynb"),
    *("docs/*.md", "docs/api/*.rst"),
]
exclude_patterns = [".*", "build", "csrc", "gpukern", "kernels", "tests"]  # Do not even look there.

myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 4
nb_execution_mode = "off"  # They are stored with their outputs from a GPU.

smartquotes_action = "D"  # Dashes alone: the prime of y' and the quotes of "RK45" stay straight.
default_role = "code"
highlight_language = "none"  # A docstring's indented block may be Python or CUDA C.
autodoc_default_options = {"members": True}
autodoc_member_order = "groupwise"
autodoc_typehints = "none"  # Most are Any or ArrayLike, and the docstrings say more.
autodoc_preserve_defaults = True
napoleon_google_docstring = False
napoleon_attr_annotations = False
napoleon_custom_sections = [("Attributes", "params_style")]  # An entry may have several names.
napoleon_use_param = False
napoleon_use_rtype = False
toc_object_entries_show_parents = "hide"

html_theme = "furo"
html_title = f"gpukern {release}"
html_static_path = ["site.css"]
html_css_files = ["site.css"]
html_copy_source = False
html_show_copyright = False
html_math_renderer = "mathml"
copybutton_exclude = ".gp, .go"


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """The README's table of pages is the site's menu too: a row is a heading and its pages."""
    if page != root_doc:
        return
    table = source[0].partition("\n## Documentation\n")[2]
    for heading, cell in re.findall(r"^\| (.+?) \| (\[.+) \|$", table, re.MULTILINE):
        links = re.findall(r"\[(.+?)\]\((.+?)\)", cell)
        entries = "".join(f"{title} <{path}>\n" for title, path in links)
        source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {heading}\n\n{entries}```\n"


def signature_from_stub(
    app: Sphinx, kind: str, name: str, value: Any, *_: Any
) -> tuple[str, None] | None:
    """C gives `Kernel.__call__` no signature, so take that of the stub."""
    if name != "gpukern.Kernel.__call__":
        return None
    stub = ast.parse((ROOT / "gpukern" / "_core.pyi").read_text())
    (kernel,) = [node for node in stub.body if getattr(node, "name", None) == "Kernel"]
    (call,) = [node for node in kernel.body if getattr(node, "name", None) == "__call__"]
    for argument in ast.walk(call.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return f"({ast.unparse(call.args).removeprefix('self, ')})", None


def prepare_docstring(
    app: Sphinx, kind: str, name: str, value: Any, options: Any, lines: list[str]
) -> None:
    """Docstrings are written for help(), where an indented block needs no `::` before it."""
    if lines and lines[0] == "Call self as a function.":
        lines[0] = "Launch the kernel."
    if lines and kind in ("attribute", "property"):
        lines[0] = f": {lines[0]}"  # Napoleon takes all before the first colon for a type.
    for number, (text, gap, block) in enumerate(zip(lines, lines[1:], lines[2:], strict=False)):
        if text[:1].strip() and not gap and block.startswith("    "):
            lines[number] = text.rstrip(":") + "::"


def write_mathml(translator: Any, formula: nodes.Element) -> None:
    """Browsers draw MathML themselves, so the site needs no script from the network."""
    is_block = isinstance(formula, nodes.math_block)
    translator.body.append(tex2mathml(formula.astext().strip(), as_block=is_block))
    raise nodes.SkipNode


def add_index_page(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        shutil.copy(app.outdir / "README.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (write_mathml, None), (write_mathml, None))
    app.connect("source-read", add_navigation)
    app.connect("autodoc-process-signature", signature_from_stub)
    app.connect("autodoc-process-docstring", prepare_docstring, priority=0)
    app.connect("build-finished", add_index_page)
