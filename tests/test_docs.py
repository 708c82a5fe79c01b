"""The examples in the README, the manual and the docstrings run, and print what they show.

A page's `python` blocks run in order, and share their names. A `text` block straight after one is
what it prints, with `...` for anything. `<!-- needs torch -->` before a block says that it needs
that library, and a GPU. A page with `%%cuda` cells runs in Jupyter.
"""

import contextlib
import doctest
import importlib.util
import io
import re
import types
from pathlib import Path

import pytest
from cells import error_text, printed, run_cells

import gpukern as gk

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(
    r"^(?:<!-- needs (?P<library>\w+) -->\n)?```(?:i?python\n|cuda\n(?=%%cuda))(?P<code>.*?)^```\n"
    r"(?:\n```text\n(?P<output>.*?)^```)?",
    re.MULTILINE | re.DOTALL,
)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def public_objects(module):
    for name in module.__all__:
        value = getattr(module, name)
        is_module = isinstance(value, types.ModuleType)
        yield from public_objects(value) if is_module else [(f"{module.__name__}.{name}", value)]


PUBLIC = dict(public_objects(gk))


def can_run(example, device):
    library = example["library"]
    return not library or (device.kind == "cuda" and importlib.util.find_spec(library))


def run_here(codes, name):
    """Yields what each prints."""
    namespace = {"__name__": "example"}
    for code in codes:
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(compile(code, name, "exec"), namespace)
        yield output.getvalue()


def run_in_jupyter(codes, device):
    for outputs in run_cells(dict(enumerate(codes)), device).values():
        assert all(output.output_type != "error" for output in outputs), error_text(outputs)
        yield printed(outputs)


@pytest.mark.manual
@pytest.mark.parametrize(
    "page", [page for page in PAGES if EXAMPLE.search(page.read_text())], ids=lambda page: page.name
)
def test_examples_in_pages(device, page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    examples = [x for x in EXAMPLE.finditer(page.read_text()) if can_run(x, device)]
    codes = [example["code"] for example in examples]
    has_cells = any(code.startswith("%%cuda") for code in codes)
    outputs = run_in_jupyter(codes, device) if has_cells else run_here(codes, page.name)
    for example, output in zip(examples, outputs, strict=True):
        if shown := example["output"]:
            assert doctest.OutputChecker().check_output(shown, output, FLAGS), output


@pytest.mark.manual
@pytest.mark.parametrize("name", [name for name, x in PUBLIC.items() if ">>>" in (x.__doc__ or "")])
def test_examples_in_docstrings(device, name):
    example = doctest.DocTestParser().get_doctest(PUBLIC[name].__doc__, {}, name, None, None)
    failed, tried = doctest.DocTestRunner(optionflags=FLAGS).run(example)
    assert (failed, tried > 0) == (0, True)


def test_every_public_name_is_in_the_api_reference():
    listed = set()
    for page in ROOT.glob("docs/api/*.rst"):
        listed |= set(re.findall(r"^\.\. auto\w+:: ([\w.]+)", page.read_text(), re.MULTILINE))
    assert listed == set(PUBLIC), "docs/api/*.rst must list each public name"
