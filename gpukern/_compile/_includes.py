"""Reading the user's headers.

NVRTC cannot say which files it opened, and it rejects a byte order mark. So the headers that a
source may include are read here, and given to NVRTC as text under their absolute paths. What is
compiled is then exactly what the cache key covers. The scan ignores #if, so it may read too much.
"""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from gpukern._errors import CompileError
from gpukern._libraries import KERNELS

PRELUDE_FOLDER = KERNELS / "include"
MAX_HEADERS = 4096

_GAP = r"(?:[ \t]|\\\r?\n|/\*(?:[^*]|\*(?!/))*\*/)*"
_INCLUDE = re.compile(
    rf"(?P<directive>(?:^|(?<=\*/))[ \t]*#{_GAP}include\b{_GAP}|__has_include\s*\(\s*)"
    r'(?:"(?P<quoted>[^"\n]+)"|<(?P<angled>[^>\n]+)>)?',
    re.MULTILINE,
)


def read_source(path: str | os.PathLike[str]) -> str:
    return Path(path).read_text(encoding="utf-8-sig", errors="replace")


class Snapshot(NamedTuple):
    """All that a scan learnt from the disk, so that it can be repeated where the files are not."""

    # The including file's folder, the name with its quotes or brackets, and the user's file if any.
    links: tuple[tuple[str, str, str | None], ...] = ()
    texts: tuple[tuple[str, str], ...] = ()  # by path


class Includes:
    """The headers of one source. What a snapshot knows is not looked for on the disk."""

    def __init__(self, folders: Sequence[str], snapshot: Snapshot | None = None) -> None:
        links, texts = snapshot or Snapshot()
        self._links = {(folder, name): path for folder, name, path in links}
        self._texts = dict(texts)
        self.folders = folders
        self.headers: dict[str, str] = {}
        self.needs_toolkit = False
        self.is_complete = True  # False if a macro names a header, which then goes unseen

    def gather(self, text: str, folder: str) -> str:
        """Read all that `text` includes, and return it with those includes made absolute."""
        unread: list[str] = []
        text = self._rewrite(text, folder, unread)
        for path in unread:  # It grows as headers include others.
            if len(self.headers) > MAX_HEADERS:
                raise CompileError(f"the source includes more than {MAX_HEADERS} of your headers")
            if path not in self._texts:
                self._texts[path] = read_source(path)
            self.headers[path] = self._rewrite(self._texts[path], os.path.dirname(path), unread)
        return text

    def snapshot(self) -> Snapshot:
        links = tuple((*place, path) for place, path in self._links.items())
        return Snapshot(links, tuple(self._texts.items()))

    def _find(self, folder: str, name: str, quoted: bool) -> str | None:
        place = folder, f'"{name}"' if quoted else f"<{name}>"
        if place not in self._links:
            candidates = (os.path.join(x, name) for x in [*[folder] * quoted, *self.folders])
            path = next(filter(os.path.isfile, candidates), None)
            self._links[place] = path and os.path.realpath(path)
        return self._links[place]

    def _rewrite(self, text: str, folder: str, unread: list[str]) -> str:
        def resolve(match: re.Match[str]) -> str:
            name = match["quoted"] or match["angled"]
            if not name:
                self.is_complete = False
                self.needs_toolkit = True
                return match[0]
            path = self._find(folder, name, bool(match["quoted"]))
            if path is None:
                self.needs_toolkit |= not os.path.isfile(PRELUDE_FOLDER / name)
                return match[0]
            if path not in self.headers:
                self.headers[path] = ""
                unread.append(path)
            return f'{match["directive"]}"{path}"'

        return _INCLUDE.sub(resolve, text)


def snapshot(texts: Iterable[str]) -> Snapshot:
    """The headers that these sources include from the current folder, as they are now.

    It is equal to an earlier one only if they are unchanged.
    """
    includes = Includes([])
    for text in texts:
        if "include" in text:
            includes.gather(text, os.curdir)
    return includes.snapshot()
