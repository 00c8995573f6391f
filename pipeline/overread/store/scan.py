"""SQL that reads Parquet files of the store."""

import re
from collections.abc import Sequence

import duckdb

from overread import engine
from overread.store.schema import FAMILIES, SCHEMAS


def read_files(files: Sequence[str], *options: str) -> str:
    escaped = [re.sub(r"[*?\[]", r"[\g<0>]", file) for file in files]  # DuckDB takes every path as a pattern
    return f"from read_parquet({', '.join([engine.literal(escaped), 'hive_partitioning = false', *options])})"


def read_table(database: duckdb.DuckDBPyConnection, table: str, files: Sequence[str]) -> str:
    """With every declared column, which is null where a file is older than the column."""
    empty = database.from_arrow(SCHEMAS[table].empty_table())
    columns = list(zip(empty.columns, empty.types, strict=True))
    nulls = ", ".join(f'null::{kind} as "{name}"' for name, kind in columns)
    no_rows = f"select {nulls} where false"
    if not files:
        return no_rows
    if any(table == family.head for family in FAMILIES):  # its kept columns can be learned only from each file
        return f"from ({no_rows} union all by name {read_files(files, 'union_by_name = true')})"
    fields = (f"'{name}': {{name: '{name}', type: '{kind}', default_value: null}}" for name, kind in columns)
    return read_files(files, f"schema = map {{{', '.join(fields)}}}")
