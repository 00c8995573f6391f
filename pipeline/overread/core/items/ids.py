"""A record's id: its own, joined to the values of the `id_columns` if there are any."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from overread.core.inputs.schema import ITEM_ID, KEPT, RECORD, InputSchema
from overread.core.inputs.survey import Survey, in_order
from overread.errors import InputError


def surveying(schema: InputSchema, id_columns: Sequence[str]) -> InputSchema:
    """The schema whose survey also reads these columns."""
    return replace(schema, surveyed=names) if (names := tuple(kept_names(id_columns, schema.key))) else schema


def kept_names(id_columns: Sequence[str], key: str) -> list[str]:
    return [KEPT + name for name in id_columns if name != key]


def full_id(id_columns: Sequence[str], key: str) -> pl.Expr:
    """Such as `north/123`. Null for a record with no id of its own."""
    if not kept_names(id_columns, key):
        return pl.col(ITEM_ID)
    names = id_columns if key in id_columns else [*id_columns, key]
    parts = [pl.col(ITEM_ID) if name == key else pl.col(KEPT + name).fill_null("") for name in names]
    return pl.concat_str([part.str.replace_many({"%": "%25", "/": "%2F"}) for part in parts], separator="/")


def check_id_columns(survey: Survey, id_columns: Sequence[str]) -> list[str]:
    """Refuse a column that no record has, and note one that only some have."""
    notes = []
    for column in kept_names(id_columns, survey.reader.schema.key):
        name = column.removeprefix(KEPT)
        if not any(chunk[column].count() for chunk in survey.chunks()):
            raise InputError(f"id_columns: no record has {name!r}, as a kept column or as a folder named {name}=VALUE")
        count, firsts = 0, []
        for chunk in survey.chunks():
            lacking = chunk.filter(pl.col(column).is_null(), pl.col(ITEM_ID).is_not_null())
            count += len(lacking)
            firsts.append(lacking.bottom_k(1, by=RECORD))
        if count:
            first = survey.reader.place(in_order(firsts))
            notes.append(f"{count:,} record(s) have no {name}, which is blank in their ids, first {first}")
    return notes
