"""The input of a job that says nothing of its own: any table, with an item in each row."""

from collections.abc import Iterable

import numpy as np
import polars as pl
import pyarrow as pa

from overread.core.batch import Records, kept_columns
from overread.core.config import CoreSettings
from overread.core.hashing import named_values
from overread.core.inputs.headings import first_headings
from overread.core.inputs.reader import Input, Reader
from overread.core.inputs.schema import AFTER_FIELD, ID, KEPT, PROBLEM, InputSchema, squeezed
from overread.core.items.ids import surveying
from overread.core.items.record_plan import RecordSource
from overread.core.items.stored import SITE_COLUMNS
from overread.core.store.layout import Store
from overread.errors import InputError

# Columns that the core adds to a batch's items as it goes.
_CORE_COLUMNS = {
    *("record_hash", "depends_on", "fingerprint", "pending_reason", "replaced_source"),
    *("is_wanted", "is_unchanged", "is_checked", "stands"),
}
_STORED_UNASKED = {"timestamp", *SITE_COLUMNS}  # they keep one row from replacing another by accident


def open_rows(inputs: Input, key: str, settings: CoreSettings, wanted: Iterable[str] = ()) -> RecordSource:
    """The key and the `wanted` columns are found in any letter case and spacing."""
    headings = {squeezed(name): name for name in (*wanted, key)}
    headings |= {squeezed(heading): name for name, heading in settings.columns.items()}
    schema = InputSchema(
        noun="rows",
        key=key,
        shape={key: ID},
        markers=frozenset({key}),
        headings=headings,
        keeps_scalars=True,
        reads_sheets=True,
        digest=lambda table: _digest(kept_columns([table])).to_frame("record_hash"),
    )
    reader = Reader.open(
        inputs, surveying(schema, settings.id_columns), Store(settings.store).scratch, [settings.store]
    )
    if (found := input_columns(reader)) and key not in found:
        raise InputError(f"{reader.names[0]}: no column {key} to be the key; the columns are {', '.join(found)}")
    return RecordSource(reader, id_columns=settings.id_columns, afresh=settings.redo)


def input_columns(reader: Reader) -> list[str]:
    """As far as the first records of the first sources show."""
    headings = [name for source in reader.sources[:20] for name in first_headings(source, reader.schema)]
    partitions = [name.removeprefix(KEPT) for name in reader.partitions.columns]
    return list(dict.fromkeys([*map(reader.schema.name_of, headings), *partitions]))


def read_rows(records: Records, key: str) -> pl.DataFrame:
    """The input's columns under their own names, with Hive partitions among them."""
    rows = records.with_items(kept_columns(records.own)).select(key, pl.selectors.starts_with(KEPT))
    return rows.rename(lambda name: name.removeprefix(KEPT))


def as_items(records: Records, rows: pl.DataFrame, key: str) -> pl.DataFrame:
    """The planned items with their rows' columns. One whose name the core uses gets the prefix `input_`."""
    items, values = records.items.drop(pl.selectors.starts_with(KEPT)), rows.drop(key)
    taken = {*items.columns, *_CORE_COLUMNS}
    problems = [
        table[PROBLEM] if PROBLEM in table.column_names else pa.nulls(len(table), pa.string()) for table in records.own
    ]
    problem = pl.concat(pl.Series(each).cast(pl.String) for each in problems).str.replace(AFTER_FIELD, " ")
    return items.with_columns(
        *(column.alias(f"input_{column.name}" if column.name in taken else column.name) for column in values),
        *(column.alias(KEPT + column.name) for column in values if column.name.lower() in _STORED_UNASKED),
        record_hash=_digest(values),
        pending_reason=pl.coalesce(
            "the record " + problem.str.replace(r" \(.*", ""),
            pl.when(pl.col("conflict").is_not_null()).then(pl.lit("differing records share its id")),
        ),
    )


def _digest(values: pl.DataFrame) -> pl.Series:
    return pl.Series(named_values(values).view(np.int64))
