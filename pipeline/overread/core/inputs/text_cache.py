"""Text that was slow to get out of files: a record for each path, and parts that belong to a file's content."""

import os
import sqlite3
import zlib
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from overread.core.inputs import remote
from overread.core.inputs.files import File
from overread.core.store.disk import disk_errors
from overread.errors import StoreError

_NAME = "text.sqlite"
# The journal guards against a kill. What a power cut spoils, the checksums catch.
_SETUP = """
    pragma synchronous = off;
    pragma secure_delete = on;
    create table if not exists files (path primary key, name, version, content, record, checksum);
    create table if not exists parts (content, number, method, text, checksum, primary key (content, number));
"""
_NOT_DAMAGE = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY)


class Entry(NamedTuple):
    record: bytes
    content: str | None = None  # a hash of the file, if it may have parts


class Part(NamedTuple):
    method: str  # how it was read
    text: bytes


class TextCache:
    """For one thread at a time. A damaged row is as good as absent, and a damaged file is started afresh."""

    def __init__(self, folder: Path, is_read_only: bool = False) -> None:
        self._file, self._is_read_only = folder / _NAME, is_read_only
        self._connection: sqlite3.Connection | None = None

    def entry(self, file: File, version: str) -> Entry | None:
        rows = self._sound("select * from files where path = ? and version = ?", os.fsencode(file.path), version)
        return next((Entry(record, content) for *_, content, record in rows), None)

    def parts(self, content: str) -> dict[int, Part]:
        rows = self._sound("select * from parts where content = ?", content)
        return {number: Part(method, text) for _, number, method, text in rows}

    def save_entries(self, entries: Iterable[tuple[File, str | None, Entry]]) -> None:
        """Each replaces what was kept for its path. One with no version is never found, but keeps its parts."""
        rows = [
            _with_checksum(os.fsencode(file.path), os.fsencode(file.stem), version, entry.content, entry.record)
            for file, version, entry in entries
        ]
        self._write("replace into files values (?, ?, ?, ?, ?, ?)", rows)

    def save_part(self, content: str, number: int, part: Part) -> None:
        self._write("replace into parts values (?, ?, ?, ?, ?)", [_with_checksum(content, number, *part)])

    def prune(self, present: Collection[str]) -> None:
        """Drop the text of local files that are gone, and the parts of content that no file has any more."""
        paths = [os.fsdecode(path) for (path,) in self._read("select cast(path as blob) from files where path notnull")]
        others = (path for path in paths if path not in present and not remote.is_remote(path))
        gone = [(os.fsencode(path),) for path in others if not os.path.exists(path)]  # noqa: PTH110 (never raises)
        self._write("delete from files where path = ?", gone)
        self._write("delete from parts where content not in (select content from files where content notnull)", [()])

    def copy_to(self, folder: Path, names: Collection[str]) -> None:
        """Make a cache of only the files with these stems. Being new, it has no trace of the others."""
        with closing(TextCache(folder)) as copy:
            for path, name in self._read("select path, cast(name as blob) from files where name notnull"):
                rows = self._sound("select * from files where path = ?", path) if os.fsdecode(name) in names else []
                copy._write("replace into files values (?, ?, ?, ?, ?, ?)", [_with_checksum(*row) for row in rows])
                for *_, content, _ in rows:
                    for number, part in self.parts(content).items():
                        copy.save_part(content, number, part)

    def delete(self) -> None:
        self.close()
        if not self._is_read_only:
            with disk_errors(self._file):
                for file in (self._file, Path(f"{self._file}-journal")):
                    file.unlink(missing_ok=True)

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def _sound(self, query: str, *values: object) -> list[Sequence[Any]]:
        return [row[:-1] for row in self._read(query, *values) if row == _with_checksum(*row[:-1])]

    def _read(self, query: str, *values: object) -> list[Any]:
        if self._connection or self._file.exists():
            with self._deleting_if_damaged():
                return self._connected().execute(query, values).fetchall()
        return []

    def _write(self, statement: str, rows: Sequence[Sequence[object]]) -> None:
        if rows and not self._is_read_only:
            with self._deleting_if_damaged(), self._connected() as connection:
                connection.executemany(statement, rows)

    def _connected(self) -> sqlite3.Connection:
        if not self._connection:
            if not self._is_read_only:
                with disk_errors(self._file):
                    self._file.parent.mkdir(mode=0o700, exist_ok=True)
                    self._file.touch(mode=0o600)
            address = f"{self._file.absolute().as_uri()}?mode={'ro' if self._is_read_only else 'rw'}"
            self._connection = sqlite3.connect(address, timeout=60, uri=True, check_same_thread=False)
            self._connection.executescript(_SETUP)
        return self._connection

    @contextmanager
    def _deleting_if_damaged(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, UnicodeDecodeError) as error:
            if getattr(error, "sqlite_errorcode", 0) & 0xFF in _NOT_DAMAGE:
                raise StoreError(f"{self._file}: {error}") from error
            self.delete()


def _with_checksum(*values: object) -> tuple[object, ...]:
    checksum = 0
    for value in values:
        checksum = zlib.crc32(value if isinstance(value, bytes) else repr(value).encode(), checksum)
    return *values, checksum
