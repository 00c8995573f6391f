"""One number for all that the audit reads of a document, to tell repeats and unchanged documents."""

import numpy as np
import polars as pl

from overread.auditor.flat import Flat

# Hashes are stable only within a version of polars, so stored fingerprints also depend on that version.
HASH_VERSION = f"polars {pl.__version__}"

_CONTENT = ["dominant_type_overall", "number_of_segments", "total_pages", "vendor_signals"]


def digest(flat: Flat) -> np.ndarray:
    """Each row's hash takes in its position and its children's, so a value that moves changes the result."""
    cited = _sums(flat.evidence.drop("doc", "entry"), flat.evidence["entry"], len(flat.entries))
    labels = pl.col("document_type", "presence_level").to_physical()
    entries = flat.entries.select("entry_position", labels, "confidence", "share", cited=cited)
    split = flat.composition_rows
    composed = _sums(entries[:split], flat.entries["segment"][:split], len(flat.segments))
    segments = flat.segments.drop("doc").with_columns(pl.col("dominant_type").to_physical(), composed=composed)
    documents = flat.documents.select(pl.col(_CONTENT).to_physical()).with_columns(
        segments=_sums(segments, flat.segments["doc"], len(flat)),
        mixture=_sums(entries[split:], flat.entries["doc"][split:], len(flat)),
        faults=_sums(flat.faults.drop("doc"), flat.faults["doc"], len(flat)),
    )
    return documents.hash_rows().to_numpy()


def pages_digest(flat: Flat) -> np.ndarray:
    """The same for the pages, and for the faults once they name their places."""
    sums = {
        name: _sums(table.drop("doc"), table["doc"], len(flat))
        for name, table in (("pages", flat.pages), ("faults", flat.faults.cast({"kind": pl.String})))
    }
    return flat.documents.select("total_pages", "no_text_because", **sums).hash_rows().to_numpy()


def named_values(columns: pl.DataFrame, rows: int) -> np.ndarray:
    """A hash of each row's values as text, to which a column that is null in that row adds nothing."""
    total = np.zeros(rows, np.uint64)
    for column in columns:
        text = column.cast(pl.String)
        total += np.where(column.is_null(), np.uint64(0), (f"{column.name}=" + text).hash().fill_null(0))
    return total


def _sums(rows: pl.DataFrame, owners: pl.Series, count: int) -> pl.Series:
    sums = np.zeros(count, np.uint64)
    np.add.at(sums, owners.to_numpy(), rows.hash_rows().to_numpy())
    return pl.Series(sums)
