"""A record's id: its own, joined to the values of the `id_columns` if there are any."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from overread.core.inputs.reader import Reader
from overread.core.inputs.schema import ITEM_ID, KEPT, InputSchema
from overread.errors import InputError


def surveying(schema: InputSchema, id_columns: Sequence[str]) -> InputSchema:
    """The schema whose survey also reads these columns."""
    return replace(schema, surveyed=names) if (names := tuple(kept_names(id_columns, schema.key))) else schema


def kept_names(id_columns: Sequence[str], key: str) -> list[str]:
    return [KEPT + name for name in id_columns if name != key]


def with_partitions(records: pl.DataFrame, reader: Reader) -> pl.DataFrame:
    """Fill the surveyed columns that a record lacks from its file's Hive partitions."""
    surveyed = (values for values in reader.partitions() if values.name in records.columns)
    return records.with_columns(pl.col(values.name).fill_null(values.gather(records["source"])) for values in surveyed)


def full_id(id_columns: Sequence[str], key: str) -> pl.Expr:
    """Such as `north/123`. Null for a record with no id of its own."""
    if not kept_names(id_columns, key):
        return pl.col(ITEM_ID)
    names = id_columns if key in id_columns else [*id_columns, key]
    parts = [pl.col(ITEM_ID) if name == key else pl.col(KEPT + name).fill_null("") for name in names]
    return pl.concat_str([part.str.replace_many({"%": "%25", "/": "%2F"}) for part in parts], separator="/")


def check_id_columns(records: pl.DataFrame, id_columns: Sequence[str], reader: Reader) -> list[str]:
    """Refuse a column that no record has, and note one that only some have."""
    notes = []
    for column in kept_names(id_columns, reader.schema.key):
        name = column.removeprefix(KEPT)
        if not records[column].count():
            raise InputError(f"id_columns: no record has {name!r}, as a kept column or as a folder named {name}=VALUE")
        if len(lacking := records.filter(pl.col(column).is_null(), "has_own_id")):
            notes.append(
                f"{len(lacking):,} record(s) have no {name}, which is blank in their ids, first {reader.place(lacking)}"
            )
    return notes
