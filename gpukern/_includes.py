"""Reading the user's headers.

NVRTC cannot say which files it opened, and it rejects a byte order mark. So the headers that a
source may include are read here, and given to NVRTC as text under their absolute paths. What is
compiled is then exactly what the cache key covers. The scan ignores #if, so it may read too much.
"""

import os
import re
from collections.abc import Sequence
from pathlib import Path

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


class Includes:
    """The headers of one source."""

    def __init__(self, folders: Sequence[str]) -> None:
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
            self.headers[path] = self._rewrite(read_source(path), os.path.dirname(path), unread)
        return text

    def _rewrite(self, text: str, folder: str, unread: list[str]) -> str:
        def resolve(match: re.Match[str]) -> str:
            name = match["quoted"] or match["angled"]
            if not name:
                self.is_complete = False
                self.needs_toolkit = True
                return match[0]
            candidates = [folder, *self.folders] if match["quoted"] else self.folders
            path = next(filter(os.path.isfile, (os.path.join(x, name) for x in candidates)), None)
            if path is None:
                self.needs_toolkit |= not os.path.isfile(PRELUDE_FOLDER / name)
                return match[0]
            path = os.path.realpath(path)
            if path not in self.headers:
                self.headers[path] = ""
                unread.append(path)
            return f'{match["directive"]}"{path}"'

        return _INCLUDE.sub(resolve, text)
