"""Users' columns, which go by several names and come in any type."""

import polars as pl

from overread.core.inputs.fields import as_id
from overread.core.inputs.schema import KEPT

_NO_ID = r"(?i)^(?:#?n\.?/?a\.?|<na>|nan|none|null|nil|unknown|missing|tbd|no pmid|not a(?:vailable|pplicable)|\W+)$"


def first_filled(rows: pl.DataFrame, *names: str) -> pl.Series:
    """For each row, the first of the named columns that is not blank, as text. Letter case is ignored."""
    found = [
        as_id(rows[column].to_arrow())
        for name in names
        for column in rows.columns
        if column.removeprefix(KEPT).lower() == name
    ]
    return pl.select(pl.coalesce(*found, pl.repeat(None, len(rows), dtype=pl.String))).to_series()


def paper_id(rows: pl.DataFrame, *names: str) -> pl.Series:
    """Like `first_filled`, where "101.0" and "PMID: 101" are 101, and "n/a" is blank."""
    ids = [
        first_filled(rows, name).str.normalize("NFKC").str.replace(r"(?i)^(?:pmid:? ?)?(\d+)(?:\.0+)?$", "$1")
        for name in names
    ]
    return pl.select(
        pl.coalesce(each.set(each.str.contains(_NO_ID).fill_null(False), None) for each in ids)
    ).to_series()
