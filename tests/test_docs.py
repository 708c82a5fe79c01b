"""The examples in the README and the manual run, and their assertions hold."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"^```python\n(import .*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]
    if EXAMPLE.search(page.read_text())
]


def run(pieces, name):
    """Runs them in order, and returns the names that they defined."""
    namespace = {}
    for piece in pieces:
        exec(compile(piece, name, "exec"), namespace)
    return namespace


@pytest.mark.parametrize("page", sorted(PAGES), ids=lambda page: page.name)
def test_examples_in_pages(device, page):
    assert "gk" in run(EXAMPLE.findall(page.read_text()), page.name)
