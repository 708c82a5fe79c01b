"""The notebooks run in a real kernel, where their assertions hold, and are stored complete."""

import re
from pathlib import Path

import matplotlib.font_manager  # noqa: F401  A kernel that had to build its cache would say so.
import nbformat
import pytest
from cells import execute, printed

NOTEBOOKS = sorted(Path(__file__).parents[2].glob("notebooks/*.ipynb"))
pytestmark = pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)


def code_cells(notebook):
    return [cell for cell in notebook.cells if cell.cell_type == "code"]


def kinds_of_output(notebook):
    return [
        {kind for output in cell.outputs for kind in output.get("data") or [output.name]}
        for cell in code_cells(notebook)
    ]


@pytest.mark.manual
@pytest.mark.unsanitizable
def test_a_notebook_shows_the_kinds_of_output_that_are_stored(device, path):
    fresh = execute(nbformat.read(path, 4), device)
    assert "".join(printed(cell.outputs, "stderr") for cell in code_cells(fresh)) == ""
    assert kinds_of_output(fresh) == kinds_of_output(nbformat.read(path, 4))


def test_stored_outputs_are_from_one_clean_run(path):
    notebook = nbformat.read(path, 4)
    nbformat.validate(notebook)
    cells, kinds = code_cells(notebook), set().union(*kinds_of_output(notebook))
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert "image/png" in kinds
    assert "stderr" not in kinds
    assert not re.search(r"/(home|root|tmp|usr|Users)/\w+[./]", path.read_text())
    assert path.stat().st_size < 500_000
