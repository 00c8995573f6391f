"""SQL views over one moment of a store."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache
from importlib import resources
from string import Template
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa

from overread.core import engine
from overread.core.store.damage import ensure_sound
from overread.core.store.layout import BASE, PAST, Store
from overread.core.store.output import to_frame
from overread.core.store.scan import read_files, read_table
from overread.core.store.schema import JobSchema
from overread.errors import StoreError, first_line

_DERIVED = ("settled_reviews", "reviewed_segments")
_WRONG_SQL = (duckdb.ParserException, duckdb.BinderException, duckdb.CatalogException)


class _QueryError(StoreError):
    pass


class Views:
    """`NAME` is the current state of a table and `NAME_history` all its runs. Each is defined when first named."""

    def __init__(
        self,
        store: Store,
        also: JobSchema | None = None,
        connect: Callable[[], duckdb.DuckDBPyConnection] = engine.connect_shared,
        queries: Mapping[str, str] | None = None,
    ) -> None:
        """`also` is a job whose views exist even if the store has not recorded it.

        A user's query may change settings or make tables, so it needs `connect` to give a database of its own.
        `queries` are further views, by name.
        """
        with ExitStack() as stack:
            self._files = stack.enter_context(store.reading())
            ensure_sound(store)
            self.database = stack.enter_context(connect())
            self._resources = stack.pop_all()
        self._store, self.tables = store, store.tables()
        self.job_of = {table: job for job in store.jobs().values() for table in job.tables}
        if also:
            self.tables |= {table: {**self.tables.get(table, {}), **columns} for table, columns in also.tables.items()}
            self.job_of = dict.fromkeys(also.tables, also) | self.job_of
            self._files = {table: [] for table in also.tables} | self._files
        self._defined: set[str] = set()
        self._queries = {name: shipped_view(name) for name in _DERIVED} | dict(queries or {})
        self.database.execute("set parquet_metadata_cache = true")

    def __enter__(self) -> Views:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        with self._resources:
            if isinstance(error, _QueryError) and not isinstance(error.__cause__, _WRONG_SQL):
                ensure_sound(self._store, is_thorough=True)  # a disk can spoil a file without changing its times

    def has_rows(self, table: str) -> bool:
        return bool(self._files[table])

    def register(self, name: str, rows: pl.DataFrame | pa.Table) -> None:
        self.database.register(name, engine.Slot(rows.to_arrow() if isinstance(rows, pl.DataFrame) else rows))

    def arrow(self, query: str, **parameters: Any) -> pa.Table:
        with query_errors():
            self.define_for(query)
            return engine.fetch(self.database, query, **parameters)

    def stream(self, query: str, rows: int = engine.STREAM_ROWS) -> pa.RecordBatchReader:
        self.define_for(query)
        return engine.stream(self.database, query, rows)

    def frame(self, query: str, **parameters: Any) -> pl.DataFrame:
        return to_frame(self.arrow(query, **parameters))

    def rows(self, query: str, **parameters: Any) -> list[dict[str, Any]]:
        return self.frame(query, **parameters).to_dicts()

    def item(self, head: str, key: str, details: Sequence[str]) -> dict[str, Any] | None:
        """One item's current row, with its rows of other tables. Those are read from its own commit's files alone."""
        own = f"where {engine.identifier(self.job_of[head].key)} = {engine.literal(key)}"
        if not (files := self._unsuperseded(head)) or "\0" in key:
            return None
        latest = self.arrow(
            f"select run_id, filename {read_files(files)} {own} order by run_id desc limit 1"
        ).to_pylist()
        if not latest:
            return None
        own += f" and run_id = {latest[0]['run_id']}"

        def rows(table: str) -> list[dict[str, Any]]:
            files = [file for file in self._files[table] if _commit(file) == _commit(latest[0]["filename"])]
            with query_errors():
                return engine.fetch(self.database, f"{self._scan(table, files)} {own}").to_pylist() if files else []

        row = rows(head)[0]
        return None if row["fingerprint"] is None else row | {table: rows(table) for table in details}

    def define_for(self, query: str) -> None:
        """Define the views that a query names, or all of them if it looks at the catalogue."""
        words = set(re.findall(r"\w+", re.sub(r"read_parquet\(\[.*?'\]|(?m:^--.*)", "", query.lower())))
        lists_views = any(word in ("show", "pragma", "information_schema") or "duckdb_" in word for word in words)
        if words & _macro_names() and "macros" not in self._defined:
            self._defined.add("macros")
            self.database.execute(shipped_view("macros"))
        for table in self._files:
            for view, define in ((table, self._current), (f"{table}_history", self._history)):
                if (lists_views or view in words) and view not in self._defined:
                    self._defined.add(view)
                    self.database.execute(f"create temp view {engine.identifier(view)} as {define(table)}")
        made_by_query = re.findall(r"\b(?:table|view)\s+(\w+)\s*(?:as\b|\()", query.lower())
        for view in sorted((words & self._queries.keys()).difference(self._files, made_by_query)):
            if view not in self._defined:
                self._defined.add(view)
                self.define_for(self._queries[view])
                self.database.execute(f"create temp view {view} as {self._queries[view]}")

    def _history(self, table: str) -> str:
        rows = self._scan(table, self._files[table])
        return f"select distinct on (review_id) * from ({rows})" if table == "reviews" else rows

    def _current(self, table: str) -> str:
        rows = self._scan(table, self._unsuperseded(table))
        if table == "runs":
            return f"select distinct on (run_id) * from ({rows}) order by run_id, state = 'running'"
        if table == "reviews":
            versions = (
                f"select {engine.literal(job.name)} as job, {job.key} as item_id, {job.version} as version"
                f" from {job.head} where {job.key} in (select item_id from latest)"
                for job in self._store.jobs().values()
                if job.version
            )
            query = Template(shipped_view("reviews")).substitute(versions=" union all ".join(versions))
            self.define_for(query)
            return query
        if not (job := self.job_of.get(table)):
            return rows
        # Only rows written since the last compaction can replace any that are still read.
        if later := [file for file in self._unsuperseded(job.head) if BASE not in _commit(file)]:
            rows = f"from ({rows}) {_not_replaced(job, read_files(later))}"
        return f"from ({rows}) where fingerprint is not null" if table == job.head else rows

    def _unsuperseded(self, table: str) -> list[str]:
        return [file for file in self._files[table] if PAST not in _commit(file)]

    def _scan(self, table: str, files: list[str]) -> str:
        is_head = table in self.job_of and self.job_of[table].head == table
        return read_table(self.tables[table], files, has_kept_columns=is_head)

    def kept_columns(self, head: str) -> list[str]:
        columns = self.arrow(f"from {engine.identifier(head)} limit 0").column_names
        return [name for name in columns if name not in self.tables[head]]


def as_of(job: JobSchema, table: str, run_id: int) -> str:
    """SQL for a table's current rows as they stood after a run."""
    rows, heads = (f"from (from {name}_history where run_id <= {run_id:d})" for name in (table, job.head))
    return f"({rows} {_not_replaced(job, heads)}{' where fingerprint is not null' * (table == job.head)})"


def _not_replaced(job: JobSchema, heads: str) -> str:
    key = engine.identifier(job.key)
    replaced = f"select {key}, replaces_run_id as run_id {heads} where replaces_run_id is not null"
    return f"anti join ({replaced}) using ({key}, run_id)"


@cache
def _macro_names() -> set[str]:
    return set(re.findall(r"create temp macro (\w+)", shipped_view("macros")))


@cache
def shipped_view(name: str) -> str:
    return (resources.files("overread.sqlfiles") / "views" / f"{name}.sql").read_text("utf-8")


def _commit(file: str) -> str:
    return file.rpartition("/")[2]


@contextmanager
def query_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.InterruptException as error:
        raise KeyboardInterrupt from error
    except BrokenPipeError:
        raise
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        raise _QueryError(f"the query failed: {first_line(error)}") from error
