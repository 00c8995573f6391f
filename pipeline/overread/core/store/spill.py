"""Private folders in the store, for commands that need disk space and do not hold the writer's lock."""

import fcntl
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from overread.core.store.disk import disk_errors, locked
from overread.core.store.layout import Store


@contextmanager
def spill_folder(store: Store) -> Iterator[Path]:
    """It is locked while in use, which tells it from one that a killed command left."""
    with ExitStack() as stack:
        with disk_errors(store.spill):
            remove_abandoned(store)
            with locked(store.spill):
                folder = Path(stack.enter_context(TemporaryDirectory(dir=store.spill)))
                stack.enter_context(locked(folder))
        yield folder


def remove_abandoned(store: Store) -> None:
    store.spill.mkdir(mode=0o700, exist_ok=True)
    with locked(store.spill):
        for folder in store.spill.iterdir():
            with suppress(BlockingIOError, FileNotFoundError), locked(folder, fcntl.LOCK_EX | fcntl.LOCK_NB):
                shutil.rmtree(folder)
