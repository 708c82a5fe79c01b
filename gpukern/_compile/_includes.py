"""Reading the user's headers.

NVRTC cannot say which files it opened, and it rejects a byte order mark. So the headers that a
source may include are read here, and given to NVRTC as text under their absolute paths. What is
compiled is then exactly what the cache key covers. The scan ignores #if, so it may read too much.
"""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from gpukern import _libraries, _regex
from gpukern._errors import CompileError

PRELUDE_FOLDER = _libraries.KERNELS / "include"
_OUR_FOLDER = os.path.join(_libraries.KERNELS, "")
MAX_HEADERS = 4096

_COMMENT = r"/\*(?:[^*]|\*(?!/))*\*/"
_GAP = rf"(?:[ \t\f\v]|{_COMMENT})*"
_HASH = rf"(?:#|%:|\?\?=){_GAP}"
_NAME = r'"[^"\n]+"|<[^>\n]+>'
_INCLUDE = _regex.lazy(
    rf"(?P<opening>{_HASH}(?:include(?P<next>_next)?|(?P<embed>embed))\b{_GAP}"
    rf"|__has_(?:include|(?P<embeds>embed)){_GAP}\(\s*)"
    rf"(?:(?P<name>{_NAME})|(?P<macro>\w+)\b(?!{_GAP}\())?"
)
_DEFINE = _regex.lazy(rf"{_HASH}define\b{_GAP}(?P<macro>\w+){_GAP}(?P<name>{_NAME})?")
_OPENINGS = ("#", "%:", "??=", "__has_")  # one of which starts each match of those two
_CONTINUED_LINE = _regex.lazy(r"^(?:.*\\\r?\n)+.*", re.MULTILINE)
_CONTINUATION = _regex.lazy(r"\\\r?\n")
_HEADER_SUFFIXES = ("", ".h", ".hpp", ".cuh", ".inl")


def read_source(path: str | os.PathLike[str]) -> str:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return file.read()


class Snapshot(NamedTuple):
    """All that a scan learnt from the disk, so that it can be repeated where the files are not."""

    # The including file's folder, the name with its quotes or brackets, and the user's file if any.
    # For #include_next, the including file itself takes the place of its folder.
    links: tuple[tuple[str, str, str | None], ...] = ()
    texts: tuple[tuple[str, str], ...] = ()  # by path
    unseen: object = None  # If only the compiler can tell what is included, this equals no other.


class Source(NamedTuple):
    text: str
    folders: tuple[str, ...]  # where a quoted name is looked for first
    path: str | None = None  # of a header of the user's


def _may_include(sources: Iterable[Source]) -> bool:
    """A continued line may split either word."""
    text = "\n".join([source.text for source in sources])
    return "include" in text or "embed" in text or "\\" in text


def _with_whole_directives(text: str) -> str:
    """Joins the lines of each include, and keeps the numbers of those that follow."""

    def join(match: re.Match[str]) -> str:
        line, count = _CONTINUATION.subn("", match[0])
        return line + "\n" * count if _INCLUDE.search(line) else match[0]

    return _CONTINUED_LINE.sub(join, text) if _CONTINUATION.search(text) else text


def _matches(pattern: re.Pattern[str], text: str) -> Iterator[re.Match[str]]:
    """As finditer, which would take several times as long to pass over the text between them."""
    starts = []
    for opening in _OPENINGS:
        start = -1
        while (start := text.find(opening, start + 1)) >= 0:
            starts.append(start)
    end = 0
    for start in sorted(starts):
        if start >= end and (match := pattern.match(text, start)):
            end = match.end()
            yield match


def _directives(text: str) -> Iterator[re.Match[str]]:
    for match in _matches(_INCLUDE, text):
        start = match.start()
        while start and text[start - 1] in " \t\f\v":
            start -= 1
        starts_line = start == 0 or text.endswith(("\n", "*/"), 0, start)
        if starts_line or match[0].startswith("__has"):
            yield match


def _real_path(path: str) -> str:
    """Our own folders have no links to follow, which takes a system call for each level."""
    plain = os.path.normpath(path)
    is_ours = path.startswith(_OUR_FOLDER) and plain.startswith(_OUR_FOLDER)
    return plain if is_ours else os.path.realpath(path)


def _library_folders() -> list[str]:
    return [str(PRELUDE_FOLDER), *_libraries.toolkit_headers().folders.values()]


def library_file(name: str) -> str | None:
    for folder in _library_folders():
        if os.path.isfile(path := os.path.join(folder, name)):
            return path
    return None


class Includes:
    """The headers of some sources. What a snapshot knows is not looked for on the disk.

    `texts` has the sources, and `headers` the files by path, with their includes made absolute.
    NVRTC gets the `provided` names in another way.
    """

    def __init__(
        self,
        sources: Sequence[Source],
        folders: Sequence[str] = (),
        snapshot: Snapshot | None = None,
        provided: Collection[str] = (),
    ) -> None:
        snapshot = snapshot or Snapshot()
        self._links = {(folder, name): path for folder, name, path in snapshot.links}
        self._originals = dict(snapshot.texts)
        self._provided = provided
        self._files: list[tuple[Source, list[re.Match[str]]]] = []
        self._found_in: dict[str, int] = {}  # by path: the index of its folder, or -1
        self._macros: dict[str, set[str | None]] = {}  # what each is defined as; None if no name
        self.folders = folders
        self.needs_toolkit = False
        self.is_complete = True  # False if NVRTC may open a file of the user's that goes unseen
        if not _may_include(sources):
            self.texts = [source.text for source in sources]
            self.headers: dict[str, str] = {}
            return
        for source in sources:
            self._add(source)
        self._follow()
        texts = [self._rewritten(*file) for file in self._files]
        self.texts = texts[: len(sources)]
        self.headers = dict(zip(self._found_in, texts[len(sources) :], strict=True))

    def snapshot(self) -> Snapshot:
        links = tuple((*place, path) for place, path in self._links.items())
        unseen = None if self.is_complete else object()
        return Snapshot(links, tuple(self._originals.items()), unseen)

    def reachable_by_toolkit(self) -> list[tuple[str, int, int]]:
        """The state of the files in the user's folders that CUDA's own headers could include."""
        libraries = _library_folders()
        theirs = {name for folder in libraries for name in os.listdir(folder)}
        states = []
        for folder in self.folders:
            for parent, children, names in os.walk(folder, followlinks=True):
                if parent == folder:
                    children[:] = theirs.intersection(children)
                for path in (Path(parent, name) for name in names):
                    if path.suffix in _HEADER_SUFFIXES and path.is_file():
                        status = path.stat()
                        states.append((str(path), status.st_size, status.st_ctime_ns))
        return sorted(states)

    def _add(self, source: Source) -> None:
        text = _with_whole_directives(source.text)
        self._files.append((source._replace(text=text), list(_directives(text))))
        for match in _matches(_DEFINE, _CONTINUATION.sub("", text)):
            self._macros.setdefault(match["macro"], set()).add(match["name"])

    def _follow(self) -> None:
        """Read headers until none is new. A later one may define a macro that an earlier uses."""
        count = 0
        while count < len(self._files):
            count = len(self._files)
            for source, directives in self._files:  # It grows as headers include others.
                for directive in directives:
                    for name in filter(None, self._names(directive)):
                        self._read(source, name, is_next=bool(directive["next"]))

    def _names(self, directive: re.Match[str]) -> Collection[str | None]:
        """The headers that it may mean, with None for one that cannot be told."""
        if directive["embed"] or directive["embeds"]:
            return [None]
        if directive["macro"]:
            return self._macros.get(directive["macro"], ())
        return [directive["name"]]

    def _find(self, source: Source, name: str, is_next: bool) -> str | None:
        if is_next and source.path:
            place, folders = (source.path, name), self.folders[self._found_in[source.path] + 1 :]
        else:
            place = source.folders[0], name
            folders = [*source.folders, *self.folders] if name[0] == '"' else self.folders
        if place not in self._links:
            candidates = (os.path.join(folder, name[1:-1]) for folder in folders)
            paths = map(_real_path, filter(os.path.isfile, candidates))
            self._links[place] = next((x for x in paths if not is_next or x != source.path), None)
        return self._links[place]

    def _read(self, source: Source, name: str, is_next: bool) -> None:
        path = self._find(source, name, is_next)
        if path is None or path in self._found_in:
            return
        if len(self._found_in) >= MAX_HEADERS:
            raise CompileError(f"the source includes more than {MAX_HEADERS} of your headers")
        places = (os.path.realpath(os.path.join(folder, name[1:-1])) for folder in self.folders)
        self._found_in[path] = next((i for i, place in enumerate(places) if place == path), -1)
        if path not in self._originals:
            self._originals[path] = read_source(path)
        self._add(Source(self._originals[path], (os.path.dirname(path),), path))

    def _resolve(self, source: Source, directive: re.Match[str]) -> str | None:
        """The file that a directive is to name, or None to leave it to NVRTC."""
        names = list(self._names(directive))
        if len(names) != 1 or names[0] is None:
            self.needs_toolkit = True
            self.is_complete &= not names  # A macro that nothing defines is behind an #ifdef.
            return None
        name, is_next = names[0][1:-1], bool(directive["next"])
        if path := self._find(source, names[0], is_next):
            return path
        if name not in self._provided and not os.path.isfile(PRELUDE_FOLDER / name):
            self.needs_toolkit = True
        # NVRTC would search from the first folder again.
        return library_file(name) if is_next else None

    def _rewritten(self, source: Source, directives: list[re.Match[str]]) -> str:
        pieces, position = [], 0
        for directive in directives:
            if path := self._resolve(source, directive):
                opening = directive["opening"].replace("include_next", "include")
                pieces += [source.text[position : directive.start()], f'{opening}"{path}"']
                position = directive.end()
        return "".join([*pieces, source.text[position:]])


def snapshot(texts: Iterable[str]) -> Snapshot:
    """The headers that these sources include from the current folder, as they are now.

    It is equal to an earlier one only if they are known to be unchanged.
    """
    sources = [Source(text, (os.curdir,)) for text in texts]
    return Includes(sources).snapshot() if _may_include(sources) else Snapshot()
