"""The disk cache of compiled code. Whatever goes wrong here only costs a recompile.

An entry is one file: the SHA-256 of its content, then the content. Its modification time is when
it was last used.
"""

import contextlib
import hashlib
import os
import threading

DEFAULT_LIMIT = 1 << 30
_SUFFIX = ".gpukern"
_DIGEST_BYTES = 32

# How much this process may write to a folder, under a limit, before it looks at its size again.
_allowance: dict[tuple[str, int], int] = {}


def folder() -> str:
    if chosen := os.environ.get("GPUKERN_CACHE_DIR"):
        return chosen
    import platformdirs

    return platformdirs.user_cache_dir("gpukern")


def limit() -> int:
    text = os.environ.get("GPUKERN_CACHE_SIZE") or str(DEFAULT_LIMIT)
    if not text.isdecimal():
        raise ValueError(f"GPUKERN_CACHE_SIZE must be a number of bytes, not {text!r}")
    return int(text)


def load(key: str) -> bytes | None:
    if not limit():
        return None
    path = os.path.join(folder(), key + _SUFFIX)
    try:
        with open(path, "rb") as file:
            digest, content = file.read(_DIGEST_BYTES), file.read()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)
    return content if hashlib.sha256(content).digest() == digest else None


def _evict(place: str, keep_bytes: int) -> None:
    """Delete the least recently used entries, and those of writers that died, beyond a size."""
    entries = []
    for entry in os.scandir(place):
        with contextlib.suppress(OSError):
            if entry.name.endswith(_SUFFIX):
                entries.append((entry.stat().st_mtime_ns, entry.stat().st_size, entry.path))
    for _, size, path in sorted(entries, reverse=True):
        keep_bytes -= size
        if keep_bytes < 0:
            with contextlib.suppress(OSError):
                os.unlink(path)


def _make_room(place: str, size: int, most: int) -> None:
    # Listing a full cache costs as much as a compile, so each listing frees a sixteenth of it.
    allowance = _allowance.get((place, most), 0)
    if size > allowance:
        allowance = max(size, most // 16)
        _evict(place, most - allowance)
    _allowance[place, most] = allowance - size


def store(key: str, content: bytes) -> None:
    place, most, size = folder(), limit(), _DIGEST_BYTES + len(content)
    if size > most:
        return
    draft = os.path.join(place, f"{key}.{os.getpid()}.{threading.get_ident()}{_SUFFIX}")
    try:
        os.makedirs(place, mode=0o700, exist_ok=True)
        _make_room(place, size, most)
        with open(draft, "wb") as file:
            file.write(hashlib.sha256(content).digest() + content)
        os.replace(draft, os.path.join(place, key + _SUFFIX))
    except OSError:
        with contextlib.suppress(OSError):
            os.unlink(draft)
