"""Bring a store to the current format. The caller holds the writer's lock.

The new files are all made in a folder of their own before the marker changes. So a kill leaves either the old store, or
a new one that only lacks some renames.
"""

import shutil
from importlib import import_module

from overread.core.store import manifest
from overread.core.store.disk import atomically, disk_errors, locked
from overread.core.store.layout import File, Store
from overread.core.store.schema import FORMAT_VERSION


def upgrade(store: Store) -> None:
    if (version := store.version()) == FORMAT_VERSION:
        return
    migration = import_module(f"overread.migrations.from_format_{version}")
    with disk_errors(store.root), locked(store.root / "reviews"):  # or a review could arrive in the old form
        shutil.rmtree(store.upgrade, ignore_errors=True)
        store.upgrade.mkdir(mode=0o700)
        for file, rows in migration.new_files(store):
            target = Store(store.upgrade).file(*file)
            target.parent.mkdir(mode=0o700, exist_ok=True)
            with atomically(target) as draft:
                rows.write_parquet(draft)
        store.write_marker({})
        finish(store)


def finish(store: Store) -> None:
    """Move the new files into place, if an upgrade has got that far."""
    if not store.is_half_upgraded():
        return
    staged = Store(store.upgrade)
    files = [File(table, commit) for table in store.tables() for commit in staged.on_disk(table)]
    with manifest.rewriting(store, files):
        for file in files:
            staged.file(*file).replace(store.file(*file))
    shutil.rmtree(store.upgrade)
