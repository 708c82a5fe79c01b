"""Run the notebooks on the default device, and store their outputs in them.

python notebooks/refresh.py [notebook ...]
"""

import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient
from traitlets.config import Config


def refresh(path: Path) -> None:
    notebook = nbformat.read(path, as_version=4)
    config = Config(KernelManager={"transport": "ipc"})
    NotebookClient(notebook, config=config, record_timing=False, coalesce_streams=True).execute()
    notebook.metadata.language_info = {"name": "python"}
    nbformat.write(notebook, path)


if __name__ == "__main__":
    for path in [*map(Path, sys.argv[1:])] or sorted(Path(__file__).parent.glob("*.ipynb")):
        refresh(path)
        print(path)
