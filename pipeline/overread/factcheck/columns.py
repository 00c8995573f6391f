"""Users' columns, which go by several names and come in any type."""

import polars as pl

from overread.core.inputs.fields import as_id
from overread.core.inputs.schema import KEPT


def first_filled(rows: pl.DataFrame, *names: str) -> pl.Series:
    """For each row, the first of the named columns that is not blank, as text. Letter case is ignored."""
    found = [
        as_id(rows[column].to_arrow())
        for name in names
        for column in rows.columns
        if column.removeprefix(KEPT).lower() == name
    ]
    return pl.select(pl.coalesce(*found, pl.repeat(None, len(rows), dtype=pl.String))).to_series()
