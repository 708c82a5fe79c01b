"""A progress bar for long solves."""

import importlib.util
import sys
import time
from typing import Any, Self

# A bar appears by itself once a solve has taken this long, in a terminal or a notebook.
DELAY_SECONDS = 1.0


class Progress:
    def __init__(self, wanted: bool | None, description: str) -> None:
        self._wanted, self._description = wanted, description
        self._due = time.monotonic() + (0 if wanted else DELAY_SECONDS)
        self._bar: Any = None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.close()

    def finish(self) -> None:
        if self._bar is not None or self._wanted:
            self.update(1)

    def update(self, fraction: float) -> None:
        if self._bar is None:
            if (self._wanted is not None and not self._wanted) or time.monotonic() < self._due:
                return
            self._bar = _bar_class()(
                desc=self._description,
                total=1.0,
                initial=fraction,
                bar_format="{l_bar}{bar}| {elapsed}<{remaining}",
                disable=False if self._wanted or _in_notebook() else None,
            )
        self._bar.update(fraction - self._bar.n)


def _bar_class() -> Any:
    """In a notebook without ipywidgets, tqdm.auto gives the plain bar too, but with a warning."""
    widgets = _in_notebook() and importlib.util.find_spec("ipywidgets")
    return importlib.import_module("tqdm.auto" if widgets else "tqdm").tqdm


def _in_notebook() -> bool:
    """There, stderr is no terminal, so tqdm's plain bar would hide itself."""
    return "ipykernel" in sys.modules
