"""Running notebook cells in a real Jupyter kernel."""

import os
import re
import tempfile

import nbformat
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient


def execute(notebook, device, *, allow_errors=False, **environment):
    """Fills in the notebook's outputs, away from the checkout and the user's configuration."""
    with tempfile.TemporaryDirectory() as folder:
        environment = {**os.environ, "GPUKERN_DEVICE": str(device), **environment}
        environment["IPYTHONDIR"] = folder
        environment.pop("PYTEST_CURRENT_TEST", None)  # ipykernel would leave stdout alone.
        environment.pop("MPLBACKEND", None)
        manager = AsyncKernelManager(transport="ipc", ip=f"{folder}/kernel")
        client = NotebookClient(
            notebook, manager, timeout=600, startup_timeout=300, allow_errors=allow_errors
        )
        client.execute(cwd=folder, env=environment, cleanup_kc=True)
    return notebook


def run_cells(sources, device, **environment):
    """The outputs of each cell, by the name that `sources` gives it. An error stops nothing."""
    cells = [nbformat.v4.new_code_cell(source) for source in sources.values()]
    execute(nbformat.v4.new_notebook(cells=cells), device, allow_errors=True, **environment)
    return {name: cell.outputs for name, cell in zip(sources, cells, strict=True)}


def printed(outputs, stream="stdout"):
    return "".join(x.text for x in outputs if x.output_type == "stream" and x.name == stream)


def error_text(outputs):
    """The one error as the user sees it, without colours."""
    (error,) = [x for x in outputs if x.output_type == "error"]
    return re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error.traceback))
