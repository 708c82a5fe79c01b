"""The disk cache of compiled code. Whatever goes wrong here only costs a recompile.

An entry is one file: the SHA-256 of its content, then the content. Its modification time is when
it was last used. It holds code that will run, so one that another user could have written is not
read, and a folder that they can write to is not used at all.
"""

import contextlib
import functools
import os
import stat
import threading

DEFAULT_LIMIT = 1 << 30
_SUFFIX = ".gpukern"
_DIGEST_BYTES = 32

# How much this process may write to a folder, under a limit, before it looks at its size again.
_allowance: dict[tuple[str, int], int] = {}


def sha256(content: bytes) -> bytes:
    import hashlib  # It loads OpenSSL, which would slow `import gpukern`.

    return hashlib.sha256(content).digest()


def folder() -> str:
    if chosen := os.environ.get("GPUKERN_CACHE_DIR"):
        return chosen
    return _default_folder(os.environ.get("XDG_CACHE_HOME"), os.environ.get("HOME"))


@functools.cache
def _default_folder(*environment: str | None) -> str:
    """The arguments are what it depends on."""
    import platformdirs

    return platformdirs.user_cache_dir("gpukern")


def limit() -> int:
    text = os.environ.get("GPUKERN_CACHE_SIZE") or str(DEFAULT_LIMIT)
    if not text.isdecimal():
        raise ValueError(f"GPUKERN_CACHE_SIZE must be a number of bytes, not {text!r}")
    return int(text)


def _is_trusted(status: os.stat_result) -> bool:
    others_write = status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)
    return status.st_uid in (os.geteuid(), 0) and not others_write


def problem() -> str | None:
    """Why the folder is not used, if it exists."""
    with contextlib.suppress(OSError):
        if not _is_trusted(os.stat(folder())):
            return "other users can write to it; choose a folder of your own, or `chmod go-w` it"
    return None


def _open_trusted(path: str, parent: int | None = None) -> tuple[int, int]:
    """A descriptor, through which the file or folder stays the one that was checked; its size."""
    descriptor = os.open(path, os.O_RDONLY | os.O_NONBLOCK, dir_fd=parent)
    try:
        if not _is_trusted(status := os.fstat(descriptor)):
            raise PermissionError(path)
    except BaseException:
        os.close(descriptor)
        raise
    return descriptor, status.st_size


def _read(key: str) -> bytes:
    place, _ = _open_trusted(folder())
    try:
        entry, size = _open_trusted(key + _SUFFIX, place)
    finally:
        os.close(place)
    try:
        with contextlib.suppress(OSError):
            os.utime(entry)
        return os.read(entry, size)
    finally:
        os.close(entry)


def load(key: str) -> bytes | None:
    if not limit():
        return None
    try:
        data = _read(key)
    except OSError:
        return None
    content = data[_DIGEST_BYTES:]
    return content if sha256(content) == data[:_DIGEST_BYTES] else None


def _evict(place: int, keep_bytes: int) -> None:
    """Delete the least recently used entries, and those of writers that died, beyond a size."""
    entries = []
    for entry in os.scandir(place):
        with contextlib.suppress(OSError):
            if entry.name.endswith(_SUFFIX):
                entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.name))
    for _, size, name in sorted(entries, reverse=True):
        keep_bytes -= size
        if keep_bytes < 0:
            with contextlib.suppress(OSError):
                os.unlink(name, dir_fd=place)


def _make_room(place: int, size: int, most: int) -> None:
    # Listing a full cache costs as much as a compile, so each listing frees a sixteenth of it.
    allowance = _allowance.get((folder(), most), 0)
    if size > allowance:
        allowance = max(size, most // 16)
        _evict(place, most - allowance)
    _allowance[folder(), most] = allowance - size


def _write(place: int, key: str, data: bytes) -> None:
    draft = f"{key}.{os.getpid()}.{threading.get_ident()}{_SUFFIX}"
    opener = functools.partial(os.open, mode=0o644, dir_fd=place)
    try:
        with open(draft, "xb", opener=opener) as file:
            file.write(data)
        os.replace(draft, key + _SUFFIX, src_dir_fd=place, dst_dir_fd=place)
    except OSError:
        os.unlink(draft, dir_fd=place)


def store(key: str, content: bytes) -> None:
    most, size = limit(), _DIGEST_BYTES + len(content)
    if size > most:
        return
    with contextlib.suppress(OSError):
        os.makedirs(folder(), mode=0o700, exist_ok=True)
        place, _ = _open_trusted(folder())
        try:
            _make_room(place, size, most)
            _write(place, key, sha256(content) + content)
        finally:
            os.close(place)
