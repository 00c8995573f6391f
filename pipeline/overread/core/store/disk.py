"""Files that appear whole or not at all, and that only their owner can read."""

import fcntl
import os
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from overread.errors import StoreError, first_line

UNFINISHED = ".unfinished"


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """A temporary path that becomes `target`, durably, if the block succeeds."""
    with disk_errors(target):
        with drafting(target.parent) as draft:
            yield draft
        publish(draft, target)


@contextmanager
def drafting(folder: Path) -> Iterator[Path]:
    """A hidden file, which is on the disk if the block succeeds and is removed otherwise."""
    handle, name = tempfile.mkstemp(UNFINISHED, ".", folder)
    try:
        yield Path(name)
        os.fsync(handle)
    except BaseException:
        Path(name).unlink(missing_ok=True)
        raise
    finally:
        os.close(handle)


def publish(draft: Path, target: Path) -> None:
    try:
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
    with opened_folder(target.parent) as folder:
        os.fsync(folder)


def checksum(path: Path) -> int:
    total = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total = zlib.crc32(block, total)
    return total


@contextmanager
def disk_errors(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else first_line(error)
        raise StoreError(f"{place}: cannot write: {reason}") from error


@contextmanager
def opened_folder(folder: Path) -> Iterator[int]:
    handle = os.open(folder, os.O_RDONLY)
    try:
        yield handle
    finally:
        os.close(handle)


@contextmanager
def locked(folder: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    """Keep other threads and processes out. The system frees the lock if the process dies."""
    with opened_folder(folder) as handle:
        fcntl.flock(handle, mode)
        yield
