"""Files that appear whole or not at all, and that only their owner can read."""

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
        sync_folder(target.parent)


@contextmanager
def disk_errors(place: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        reason = os.strerror(error.errno) if error.errno else first_line(error)
        raise StoreError(f"{place}: cannot write: {reason}") from error


def sync_folder(folder: Path) -> None:
    handle = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(handle)
    finally:
        os.close(handle)
