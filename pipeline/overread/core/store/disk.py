"""Files that appear whole or not at all, and that only their owner can read."""

import fcntl
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from overread.errors import StoreError, first_line

UNFINISHED = ".unfinished"


@contextmanager
def atomically(target: Path) -> Iterator[Path]:
    """A temporary path that becomes `target`, durably, if the block succeeds."""
    with disk_errors(target):
        handle, name = tempfile.mkstemp(UNFINISHED, ".", target.parent)
        temporary = Path(name)
        try:
            yield temporary
            os.fsync(handle)
            temporary.replace(target)
        finally:
            os.close(handle)
            temporary.unlink(missing_ok=True)
        with opened_folder(target.parent) as folder:
            os.fsync(folder)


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
