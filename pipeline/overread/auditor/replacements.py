"""Compare documents with the stored results that they would replace, as `StoredResults.added_to` describes them."""

import numpy as np
import polars as pl

from overread.auditor.stand_ins import stored_ending
from overread.auditor.stored import SITE_COLUMNS, STORED, has_stored, stored
from overread.auditor.timestamps import seconds
from overread.inputs.fields import as_id
from overread.inputs.form import KEPT

STORED_SECONDS = f"{STORED}seconds"


def is_older(documents: pl.DataFrame) -> np.ndarray:
    """Whether each has an earlier timestamp than its stored result."""
    if STORED_SECONDS not in documents.columns:
        return np.zeros(len(documents), bool)
    # What is known only by its line may be another record from one night to the next.
    is_same_document = documents.select(pl.col("has_own_id") | (stored_ending() == "")).to_series()
    return (is_same_document & (seconds(documents) < documents[STORED_SECONDS])).fill_null(False).to_numpy()


def replaced_source(documents: pl.DataFrame) -> pl.Series:
    """The source of each one's stored result, where that looks like another document with the same id."""
    if not has_stored(documents):
        return pl.repeat(None, len(documents), dtype=pl.String, eager=True)

    def differs(name: str) -> pl.Expr:
        return pl.col(name) != stored(name)

    # Pages that only one of the two runs was given are no sign of another document.
    other_pages = differs("pages_hash") & (pl.col("checked") != "structure") & (stored("checked") != "structure")
    other_file = differs("source") & (differs("content_hash") | other_pages)
    other_site = [
        pl.lit(site) != stored(site.name) for site in sites(documents) if STORED + site.name in documents.columns
    ]
    source = stored("source").cast(pl.String)
    return documents.select(pl.when(pl.any_horizontal(other_file, *other_site)).then(source)).to_series()


def sites(records: pl.DataFrame) -> list[pl.Series]:
    """The kept columns that say where a record is from, as text and under their plain names."""
    plain = {column.removeprefix(KEPT).lower(): column for column in records.columns if column.startswith(KEPT)}
    return [as_id(records[plain[name]].to_arrow()).alias(name) for name in SITE_COLUMNS if name in plain]
