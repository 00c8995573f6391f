"""The record of the table files that were written, by which a missing or altered one is noticed.

A file is recorded after it is committed. So a kill in between leaves one that counts, and the next writer records it.
"""

import gzip
import json
import zlib
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pyarrow.parquet as pq

from overread.core.store.disk import atomically, checksum, disk_errors, locked
from overread.core.store.layout import File, Store
from overread.errors import DamageError

Manifest = dict[str, dict[str, Sequence[int]]]  # an Entry's values, by table and commit


class Entry(NamedTuple):
    size: int
    changed_at: int  # the file's ctime: while that stands, its checksum need not be worked out again
    checksum: int
    rows: int


LOST = Entry(-1, -1, -1, -1)  # no file matches it


def read(store: Store) -> Manifest:
    try:
        manifest: Manifest = json.loads(gzip.decompress(store.manifest.read_bytes()))  # gzip checks its own content
    except FileNotFoundError, NotADirectoryError:
        return {}
    except (gzip.BadGzipFile, EOFError, ValueError, zlib.error) as error:
        raise DamageError(store.manifest, "is damaged", store.root) from error
    return manifest


def record(store: Store, files: Collection[File]) -> None:
    """Take these files to be right as they now are."""
    with disk_errors(store.root):
        update(store, {file: describe(store.file(*file)) for file in files})


@contextmanager
def rewriting(store: Store, files: Collection[File]) -> Iterator[None]:
    """For replacing files in place. They are off the record meanwhile, so that a kill does not look like damage."""
    update(store, dict.fromkeys(files))
    yield
    record(store, files)


def update(store: Store, entries: Mapping[File, Entry | None]) -> None:
    """An entry of None takes a file off the record."""
    if not entries:
        return
    with disk_errors(store.root), locked(store.root):  # reviewers write beside the writer
        manifest = read(store)
        for (table, commit), entry in entries.items():
            if entry:
                manifest.setdefault(table, {})[commit] = entry
            else:
                manifest.get(table, {}).pop(commit, None)
        with atomically(store.manifest) as file:
            file.write_bytes(gzip.compress(json.dumps(manifest).encode(), compresslevel=1))


def describe(path: Path) -> Entry:
    status = path.stat()
    with path.open("rb") as file:
        return Entry(status.st_size, status.st_ctime_ns, checksum(path), pq.read_metadata(file).num_rows)
