"""A record's id: its own doc_id, joined to the values of the `id_columns` if there are any."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from overread.errors import InputError
from overread.inputs.form import KEPT, Form
from overread.inputs.reader import Reader


def surveying(form: Form, id_columns: Sequence[str]) -> Form:
    """The form whose survey also reads these columns."""
    return replace(form, surveyed=(*form.surveyed, *kept_names(id_columns))) if kept_names(id_columns) else form


def kept_names(id_columns: Sequence[str]) -> list[str]:
    return [KEPT + name for name in id_columns if name != "doc_id"]


def with_partitions(records: pl.DataFrame, reader: Reader) -> pl.DataFrame:
    """Fill the surveyed columns that a record lacks from its file's Hive partitions."""
    surveyed = (values for values in reader.partitions() if values.name in records.columns)
    return records.with_columns(pl.col(values.name).fill_null(values.gather(records["source"])) for values in surveyed)


def full_id(id_columns: Sequence[str]) -> pl.Expr:
    """Such as `north/123`. Null for a record with no doc_id."""
    if not kept_names(id_columns):
        return pl.col("doc_id")
    names = id_columns if "doc_id" in id_columns else [*id_columns, "doc_id"]
    parts = [pl.col("doc_id") if name == "doc_id" else pl.col(KEPT + name).fill_null("") for name in names]
    return pl.concat_str([part.str.replace_many({"%": "%25", "/": "%2F"}) for part in parts], separator="/")


def check_id_columns(records: pl.DataFrame, id_columns: Sequence[str], reader: Reader) -> list[str]:
    """Refuse a column that no record has, and note one that only some have."""
    notes = []
    for column in kept_names(id_columns):
        name = column.removeprefix(KEPT)
        if not records[column].count():
            raise InputError(f"id_columns: no record has {name!r}, as a kept column or as a folder named {name}=VALUE")
        if len(lacking := records.filter(pl.col(column).is_null(), "has_own_id")):
            notes.append(
                f"{len(lacking):,} record(s) have no {name}, which is blank in their ids, first {reader.place(lacking)}"
            )
    return notes
