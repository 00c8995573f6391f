"""Compare items with the stored results that they would replace, as `StoredResults.added_to` describes them."""

import numpy as np
import polars as pl

from overread.core.batch import STORED, stored
from overread.core.inputs.fields import as_id
from overread.core.inputs.schema import KEPT
from overread.core.items.stand_ins import stored_ending
from overread.core.items.stored import SITE_COLUMNS
from overread.core.items.timestamps import seconds

STORED_SECONDS = f"{STORED}seconds"


def is_older(items: pl.DataFrame, key: str) -> np.ndarray:
    """Whether each has an earlier timestamp than its stored result."""
    if STORED_SECONDS not in items.columns:
        return np.zeros(len(items), bool)
    # What is known only by its line may be another record from one night to the next.
    is_same_item = items.select(pl.col("has_own_id") | (stored_ending(key) == "")).to_series()
    return (is_same_item & (seconds(items) < items[STORED_SECONDS])).fill_null(False).to_numpy()


def replaced_source(items: pl.DataFrame) -> pl.Expr:
    """The source of each one's stored result, where that looks like another item with the same id."""
    source = stored("source").cast(pl.String)
    other_file = (pl.col("source") != source) & ~pl.col("is_unchanged")
    other_site = [pl.lit(site) != stored(site.name) for site in sites(items) if STORED + site.name in items.columns]
    return pl.when(pl.any_horizontal(other_file, *other_site)).then(source)


def sites(records: pl.DataFrame) -> list[pl.Series]:
    """The kept columns that say where a record is from, as text and under their plain names."""
    plain = {column.removeprefix(KEPT).lower(): column for column in records.columns if column.startswith(KEPT)}
    return [as_id(records[plain[name]].to_arrow()).alias(name) for name in SITE_COLUMNS if name in plain]
