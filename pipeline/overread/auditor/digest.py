"""Hashes of what the audit reads of a document, to tell repeats and unchanged documents."""

import numpy as np
import polars as pl

from overread.auditor.flat import Flat
from overread.auditor.labels import TYPE
from overread.hashing import hash_rows, sum_by
from overread.store.content import PAGES_GIVEN, row_hashes


def digest(flat: Flat) -> pl.DataFrame:
    """`content_hash` is of what a reviewer judges. `record_hash` adds the order of entries, total_pages and faults."""
    positions = flat.segments["segment_position"].gather(flat.entries["segment"])
    entries, split = flat.entries.with_columns(positions), flat.composition_rows
    cited = entries.select("segment_position", "document_type")[flat.evidence["entry"]]
    parts = {
        "segments": flat.segments.with_columns(pl.col("embedded_types").list.eval(pl.element().cat.to(TYPE))),
        "composition": entries[:split].rename({"share": "segment_share"}),
        "mixture": entries[split:].rename({"share": "overall_share"}),
        "evidence": flat.evidence.hstack(cited),
    }
    content = row_hashes("audits", flat.documents)
    for table, rows in parts.items():
        content += _sums(flat, rows, row_hashes(table, rows))
    order = _sums(flat, entries, hash_rows(entries.select("segment_position", "entry_position", "document_type")))
    record = flat.documents.select("total_pages", content=content, order=order, faults=faults_digest(flat))
    return pl.DataFrame({"content_hash": content.view(np.int64), "record_hash": hash_rows(record).view(np.int64)})


def emptied_digest(flat: Flat) -> pl.Series:
    """The `content_hash` of documents of which only the row in `audits` is stored."""
    return pl.Series(row_hashes("audits", flat.documents).view(np.int64))


def pages_digest(flat: Flat) -> pl.Series:
    sums = _sums(flat, flat.pages, row_hashes("pages", flat.pages))
    return pl.Series((sums + np.uint64(PAGES_GIVEN)).view(np.int64))


def faults_digest(flat: Flat) -> np.ndarray:
    return _sums(flat, flat.faults, hash_rows(flat.faults.drop("doc")))


def images_digest(flat: Flat) -> np.ndarray:
    return _sums(flat, flat.pages, hash_rows(flat.pages.select("page_num", "image_share")))


def named_values(columns: pl.DataFrame, rows: int) -> np.ndarray:
    """A hash of each row's values as text, to which a column that is null in that row adds nothing."""
    total = np.zeros(rows, np.uint64)
    for column in columns:
        if column.count():
            named = f"{column.name}=" + column.cast(pl.String)
            total += np.where(column.is_null(), np.uint64(0), hash_rows(named.to_frame()))
    return total


def _sums(flat: Flat, rows: pl.DataFrame, hashes: np.ndarray) -> np.ndarray:
    return sum_by(rows["doc"].to_numpy(), hashes, len(flat))
