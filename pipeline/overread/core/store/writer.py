"""The one writer of a store."""

import getpass
import os
import shutil
import socket
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from overread.core.store import manifest, spill, upgrade
from overread.core.store.damage import ensure_sound
from overread.core.store.disk import UNFINISHED, atomically, disk_errors, drafting, locked, publish
from overread.core.store.layout import File, Store
from overread.core.store.schema import FORMAT_VERSION, JobSchema, arrow_schema
from overread.errors import StoreError

BULKY_ROWS_PER_GROUP = 4096  # looking up one item reads a whole group

_LOCK, _HOLDER = "writer.lock", "writer.txt"


@contextmanager
def writing(store: Store, purpose: str) -> Iterator[Path]:
    """Hold the lock of a store that is sound, tidy and in the current format, and lend a private scratch folder."""
    with holding_lock(store, purpose) as scratch:
        if ensure_sound(store):
            manifest.record(store, ensure_sound(store, is_thorough=True))
        remove_dead_files(store)  # only now, since a lost head file's details look like a killed writer's
        upgrade.upgrade(store)
        yield scratch


def ensure_upgraded(store: Store, purpose: str) -> None:
    """For a command that needs the current format, but otherwise no lock."""
    if store.version() < FORMAT_VERSION or store.is_half_upgraded():
        with writing(store, purpose):
            pass


@contextmanager
def holding_lock(store: Store, purpose: str) -> Iterator[Path]:
    """The system frees the lock if the process dies."""
    create(store)
    lock, holder, scratch = FileLock(store.root / _LOCK, mode=0o600), store.root / _HOLDER, store.scratch
    try:
        with disk_errors(store.root):
            with suppress(Timeout):
                lock.acquire(blocking=False)
            if not lock.is_locked:
                name = holder.read_text() if holder.exists() else "another process"
                raise StoreError(f"{store.root} is being written by {name}; try again when it has finished")
            shutil.rmtree(scratch, ignore_errors=True)
            with atomically(holder) as note:
                note.write_text(_introduce(purpose))
            scratch.mkdir(mode=0o700)
            upgrade.finish(store)
            yield scratch
    finally:
        if lock.is_locked:
            shutil.rmtree(scratch, ignore_errors=True)
            lock.release()


def create(store: Store) -> None:
    store.ensure_readable()
    with disk_errors(store.root):
        store.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not store.marker.exists():
            # A writer clears its scratch folder and stray table files, so it must not move in with someone's data.
            if any(not path.name.startswith(".") and path.name != "lost+found" for path in store.root.iterdir()):
                raise StoreError(f"{store.root} holds other files; give --store a new or empty folder")
            store.write_marker({})
        os.close(os.open(store.readers_lock, os.O_CREAT, 0o600))
        for table in store.tables():
            (store.root / table).mkdir(mode=0o700, exist_ok=True)


class Draft(NamedTuple):
    """A batch's rows of one table, in the scratch folder."""

    table: str
    path: Path
    entry: manifest.Entry


def draft(store: Store, job: JobSchema, run_id: int, tables: Mapping[str, pa.Table]) -> list[Draft]:
    """Any process that sees the store may do this for the writer, since no reader looks at a draft."""
    drafts = []
    for table in (table for table in job.commit_order if table in tables and len(tables[table])):
        rows = tables[table].append_column("run_id", pa.repeat(pa.scalar(run_id, pa.int32()), len(tables[table])))
        with disk_errors(store.root / table):
            with drafting(store.scratch) as path:
                _write_parquet(store, table, rows, path)
            drafts.append(Draft(table, path, manifest.describe(path)))
    return drafts


def commit(store: Store, name: str, drafts: Sequence[Draft]) -> None:
    """Make one batch's results visible, all at once."""
    entries = {}
    for table, path, entry in drafts:
        with disk_errors(target := store.file(table, name)):
            publish(path, target)
            entries[File(table, name)] = entry._replace(changed_at=target.stat().st_ctime_ns)
    manifest.update(store, entries)


def write(store: Store, table: str, name: str, rows: pa.Table) -> None:
    """Write a new file. To replace one, use `write_unrecorded` within `manifest.rewriting`."""
    write_unrecorded(store, table, name, rows)
    manifest.record(store, [File(table, name)])


def write_unrecorded(store: Store, table: str, name: str, rows: pa.Table) -> None:
    with atomically(store.file(table, name)) as path:
        _write_parquet(store, table, rows, path)


def _write_parquet(store: Store, table: str, rows: pa.Table, path: Path) -> None:
    rows = as_declared(rows, arrow_schema(store.tables()[table]))
    texts = [field.name for field in rows.schema if _is_text(field.type)]
    lists = [f"{field.name}.list.element" for field in rows.schema if pa.types.is_list(field.type)]
    is_bulky = bool((job := store.job_of(table)) and table in job.bulky)
    # Dictionaries and statistics cost time, so they go only where they pay.
    pq.write_table(
        rows,
        path,
        row_group_size=BULKY_ROWS_PER_GROUP if is_bulky else None,
        store_schema=False,
        use_dictionary=texts[:1] if is_bulky else texts + lists,
        dictionary_pagesize_limit=64 << 20,  # even long texts often repeat
        write_statistics=["run_id", "replaces_run_id"],
        write_batch_size=1 << 14,
    )


def as_declared(rows: pa.Table, schema: pa.Schema) -> pa.Table:
    """The declared columns in their order and types, with absent ones null, followed by any kept columns."""
    given = dict(zip(rows.column_names, rows.columns, strict=True))
    columns = {}
    for field in schema:
        values = given.pop(field.name) if field.name in given else pa.nulls(len(rows), field.type)
        # Parquet has one kind of text, so text need not be converted from Arrow's several.
        columns[field.name] = values if _is_text(values.type) and _is_text(field.type) else values.cast(field.type)
    return pa.table(columns | given)


def _is_text(kind: pa.DataType) -> bool:
    return pa.types.is_dictionary(kind) or kind in (pa.string(), pa.large_string(), pa.string_view())


def remove_dead_files(store: Store) -> None:
    """Those that a killed writer left half done, and those that compaction has replaced."""
    with locked(store.root / "reviews"):  # reviewers write without the writer's lock
        dead = [
            File(table, name)
            for table, live in store.live().items()
            for name in set(store.on_disk(table)) - set(live)
            if name[0].isdigit()
        ]
        manifest.update(store, dict.fromkeys(dead))
        for file in dead:
            store.file(*file).unlink()
        for folder in (store.root, *(store.root / table for table in store.tables())):
            for draft in folder.glob(f".*{UNFINISHED}"):
                draft.unlink()
    spill.remove_abandoned(store)


def _introduce(purpose: str) -> str:
    try:
        user = getpass.getuser()
    except KeyError, OSError:  # containers often run as a number with no name
        user = str(os.getuid())
    since = datetime.now(UTC).strftime("%Y-%m-%d %H:%M:%S UTC")
    return f"`overread {purpose}` (pid {os.getpid()}, {user}@{socket.gethostname()}, since {since})"
