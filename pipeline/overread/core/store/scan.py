"""SQL that reads Parquet files of the store."""

import re
from collections.abc import Sequence

from overread.core import engine
from overread.core.store.schema import Columns


def read_files(files: Sequence[str], *options: str) -> str:
    escaped = [re.sub(r"[*?\[]", r"[\g<0>]", file) for file in files]  # DuckDB takes every path as a pattern
    return f"from read_parquet({', '.join([engine.literal(escaped), 'hive_partitioning = false', *options])})"


def read_table(columns: Columns, files: Sequence[str], has_kept_columns: bool) -> str:
    """With every declared column, which is null where a file is older than the column."""
    nulls = ", ".join(f"null::{kind} as {engine.identifier(name)}" for name, kind in columns.items())
    no_rows = f"select {nulls} where false"
    if not files:
        return no_rows
    if has_kept_columns:  # they can be learned only from each file
        return f"from ({no_rows} union all by name {read_files(files, 'union_by_name = true')})"
    fields = (
        f"'{name}': {{name: '{name}', type: {engine.literal(kind)}, default_value: null}}"
        for name, kind in columns.items()
    )
    return read_files(files, f"schema = map {{{', '.join(fields)}}}")
