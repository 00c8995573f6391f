"""The one way to open DuckDB, and to hand it tables."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from overread.core.threads import default_workers

STREAM_ROWS = 1 << 17
_MB_FOR_EACH_THREAD = 200


def connect(**settings: Any) -> duckdb.DuckDBPyConnection:
    """An in-memory database that never downloads an extension and never spills patient text to the working folder."""
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    config = {**offline, "python_enable_replacements": False, "temp_directory": "", **settings}
    return _prepared(duckdb.connect(config=config))


def connect_shared() -> duckdb.DuckDBPyConnection:
    """A connection to the process's one database, since opening another takes 20 ms. Make only temporary objects."""
    return _prepared(_shared(os.getpid()).cursor())


@contextmanager
def bounded(folder: Path) -> Iterator[Callable[[], duckdb.DuckDBPyConnection]]:
    """Gives connections to a database that spills to a private folder, and so does not grow with a store."""
    threads = default_workers()
    limits = {"threads": threads, "memory_limit": f"{max(threads, 2) * _MB_FOR_EACH_THREAD}MB"}
    with connect(enable_external_file_cache=False, temp_directory=str(folder), **limits) as database:
        yield lambda: _prepared(database.cursor())


@cache
def _shared(process: int) -> duckdb.DuckDBPyConnection:
    return connect(enable_external_file_cache=False)


@contextmanager
def pooled[Pooled](idle: list[Pooled], make: Callable[[], Pooled]) -> Iterator[Pooled]:
    """For connections that are slow to prepare, and that only one thread may use at a time."""
    try:
        one = idle.pop()
    except IndexError:
        one = make()
    try:
        yield one
    finally:
        idle.append(one)


def _prepared(database: duckdb.DuckDBPyConnection) -> duckdb.DuckDBPyConnection:
    database.execute("set TimeZone = 'UTC'")
    with suppress(duckdb.InvalidInputException):  # in a notebook without ipywidgets, where the bar is off already
        database.execute("set enable_progress_bar = false")
    return database


def fetch(database: duckdb.DuckDBPyConnection, query: str, **parameters: Any) -> pa.Table:
    return stream(database, query, STREAM_ROWS, **parameters).read_all()


def stream(database: duckdb.DuckDBPyConnection, query: str, rows: int, /, **parameters: Any) -> pa.RecordBatchReader:
    result = database.sql(query, params=parameters or None)
    if result is None:  # a statement with no result, such as COPY
        return pa.table({}).to_reader()
    return result.to_arrow_reader(rows)


def literal(value: object) -> str:
    """A value as SQL, for the statements that take no parameters."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, int | float):
        return f"{value!r}::double" if isinstance(value, float) else repr(value)
    return "'{}'".format(str(value).replace("'", "''"))


def identifier(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


class Slot:
    """A table that can be swapped under a prepared statement.

    It offers only Arrow's stream interface, so DuckDB also does its own filtering and does not call back into Python.
    """

    def __init__(self, table: pa.Table) -> None:
        self.table = table

    def __arrow_c_schema__(self) -> object:
        return self.table.schema.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self.table.__arrow_c_stream__(requested_schema)
