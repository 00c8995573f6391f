"""SQL views over one moment of a store."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import duckdb
import polars as pl
import pyarrow as pa

from overread import engine
from overread.errors import StoreError, first_line
from overread.store.layout import Store
from overread.store.output import to_frame
from overread.store.schema import FAMILIES, SCHEMAS

_FAMILY_OF = {table: family for family in FAMILIES for table in family.tables}


class Views:
    """`NAME` is the current state of a table and `NAME_history` all its runs. Each is defined when first named."""

    def __init__(self, store: Store) -> None:
        self._files = store.snapshot()
        self._defined: set[str] = set()
        self.database = engine.connect()
        self.database.execute("set parquet_metadata_cache = true")

    def __enter__(self) -> "Views":
        return self

    def __exit__(self, *_: object) -> None:
        self.database.close()

    def has_rows(self, table: str) -> bool:
        return bool(self._files[table])

    def register(self, name: str, frame: pl.DataFrame) -> None:
        self.database.register(name, engine.Slot(frame.to_arrow()))

    def arrow(self, query: str, **parameters: Any) -> pa.Table:
        with query_errors():
            self.define_for(query)
            return engine.fetch(self.database, query, **parameters)

    def stream(self, query: str) -> pa.RecordBatchReader:
        self.define_for(query)
        return engine.stream(self.database, query)

    def frame(self, query: str, **parameters: Any) -> pl.DataFrame:
        return to_frame(self.arrow(query, **parameters))

    def rows(self, query: str, **parameters: Any) -> list[dict[str, Any]]:
        return self.frame(query, **parameters).to_dicts()

    def item(self, head: str, key: str, details: Sequence[str]) -> dict[str, Any] | None:
        """One item's current row, with its rows of other tables. Those are read from its own commit's files alone."""
        column = _FAMILY_OF[head].key
        rows = self.rows(f"from {head} where {column} = $key", key=key)
        if not rows:
            return None
        of_run = [file for file in self._files[head] if file.rpartition("/")[2].startswith(f"{rows[0]['run_id']:06d}-")]
        own = f"where {column} = $key and run_id = {rows[0]['run_id']}"
        with query_errors():
            file = self.database.execute(f"select filename {_read(of_run)} {own}", {"key": key}).fetchall()[0][0]
        for table in details:
            files = [path for path in self._files[table] if path.rpartition("/")[2] == file.rpartition("/")[2]]
            query = f"select * exclude ({column}, run_id) {_read(files)} {own}"
            with query_errors():
                rows[0][table] = to_frame(engine.fetch(self.database, query, key=key)).to_dicts() if files else []
        return rows[0]

    def define_for(self, query: str) -> None:
        """Define the views that a query names, or all of them if it looks at the catalogue."""
        words = {word.removesuffix("_history") for word in re.findall(r"\w+", query.lower())}
        lists_views = any(word in ("show", "pragma", "information_schema") or "duckdb_" in word for word in words)
        for table in SCHEMAS:
            if lists_views or table in words:
                self._define(table)

    def _define(self, table: str) -> None:
        if table in self._defined:
            return
        self._defined.add(table)
        family = _FAMILY_OF.get(table)
        if family:
            self._define(family.head)
            replaced = f"select {family.key}, replaces_run_id as run_id from {family.head}_history"
            current = f"anti join ({replaced} where replaces_run_id is not null) using ({family.key}, run_id)"
        elif table == "runs":
            current = "qualify row_number() over (partition by run_id order by state = 'running') = 1 order by run_id"
        else:
            current = ""
        self.database.execute(
            f"create view {table}_history as {self._scan(table)};create view {table} as from {table}_history {current}"
        )

    def _scan(self, table: str) -> str:
        if not self._files[table]:
            empty = self.database.from_arrow(SCHEMAS[table].empty_table())
            columns = (f'null::{kind} as "{name}"' for name, kind in zip(empty.columns, empty.types, strict=True))
            return f"select {', '.join(columns)} where false"
        return _read(self._files[table], has_kept_columns=any(table == family.head for family in FAMILIES))


def _read(files: Sequence[str], has_kept_columns: bool = False) -> str:
    escaped = [re.sub(r"[*?\[]", r"[\g<0>]", file) for file in files]  # DuckDB takes every path as a pattern
    return (
        f"from read_parquet({engine.literal(escaped)}, union_by_name = {has_kept_columns}, hive_partitioning = false)"
    )


@contextmanager
def query_errors() -> Iterator[None]:
    try:
        yield
    except duckdb.InterruptException as error:
        raise KeyboardInterrupt from error
    except BrokenPipeError:
        raise
    except (duckdb.Error, pa.ArrowException, OSError) as error:
        raise StoreError(f"the query failed: {first_line(error)}") from error
