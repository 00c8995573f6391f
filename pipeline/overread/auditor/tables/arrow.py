"""A derived batch as Arrow tables: the ones that rules query, and the ones that are stored."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa

from overread.auditor.pages.columns import (
    DOCUMENT_COLUMNS,
    ENTRY_COLUMNS,
    EVIDENCE_COLUMNS,
    PATIENT_COLUMNS,
    SEGMENT_COLUMNS,
)
from overread.auditor.schema import SCHEMA
from overread.auditor.tables.batch import PAGE_TYPES, TYPE_RUNS, BatchTables
from overread.auditor.tables.derive import PLACES
from overread.core.inputs.schema import KEPT

_LISTING = ["share_total", "missing_types", "repeated_types", "primary_types", "embedded_raw_types", "present_types"]
_ENTRY = ["document_type", "presence_level", "confidence"]

# What rules can read besides doc_id. Users' rules rely on these names, and docs/rules.md explains them.
RULE_TABLES = {
    "documents": [
        *("dominant_type_overall", "number_of_segments", "total_pages", "vendor_signals"),
        *("segments_listed", "expected_dominant_type", "last_page_given", *_LISTING),
        *(*DOCUMENT_COLUMNS, *PATIENT_COLUMNS),
    ],
    "segments": [
        *("segment", "segment_index", "segment_position", "start_page", "end_page", "segment_page_count"),
        *("dominant_type", "dominant_is_present", "total_pages", "no_text_because", "page_span", "is_tiled"),
        *("listed_embedded_types", *_LISTING, *SEGMENT_COLUMNS),
    ],
    "entries": [
        *("entry", "segment", "segment_index", *_ENTRY, "share"),
        *("type_is_primary", "has_snippet", "has_specific_snippet", *ENTRY_COLUMNS),
    ],
    "composition": ["segment_index", "segment_position", *_ENTRY, "segment_share"],
    "mixture": [*_ENTRY, "overall_share", "strongest_presence", "weighted_share", "share_gap", "has_segments"],
    "evidence": [
        *("entry", "segment_index", "segment_position", "document_type", "evidence_position", "page", "snippet"),
        *("anchors_found", "total_pages", "anchor_count", "has_generic_anchor"),
        *("is_blank", "is_vague", "is_header", "is_too_long", *EVIDENCE_COLUMNS),
    ],
    "faults": ["kind", "field", "problem", "label", "source", "source_line", "source_row"],
    "pages": ["page_num", "text"],
    "page_types": PAGE_TYPES.names()[1:],
    "type_runs": TYPE_RUNS.names()[2:],
    "kept": ["name", "value"],
}
_UNREAD_BY_SHIPPED_RULES = ("composition", "pages", "page_types", "kept")


def for_rules(batch: BatchTables, has_own_rules: bool) -> dict[str, pa.Table]:
    is_sound = ~batch.mask(batch.faults["doc"])
    entries = batch.entries.with_columns(pl.col("confidence", "share").round(PLACES))
    # Most entries only say that a type is absent, and several rules would each scan them for nothing.
    says_something = (pl.col("presence_level") != "NO_EVIDENCE") | (pl.col("confidence") != 0) | (pl.col("share") != 0)
    frames = _frames(replace(batch, entries=entries)) | {
        "entries": entries[["doc", *RULE_TABLES["entries"]]].filter(says_something),
        "documents": batch.items if is_sound.all() else batch.items.filter(is_sound),
    }
    if has_own_rules:
        frames["kept"] = _kept_as_rows(batch.items, is_sound)
    names = [name for name in RULE_TABLES if has_own_rules or name not in _UNREAD_BY_SHIPPED_RULES]
    ids = batch.items["doc_id"].to_arrow()
    return {name: _as_arrow(frames[name], RULE_TABLES[name], ids, pl.CompatLevel.newest()) for name in names}


def for_store(batch: BatchTables, others: dict[str, pl.DataFrame]) -> dict[str, pa.Table]:
    """`others` are the stored tables that are not parts of a classification."""
    frames = _frames(replace(batch, segments=with_embedded_labels(batch))) | others
    ids = batch.items["doc_id"].to_arrow()
    return {
        table: _as_arrow(frames[table], (name for name in SCHEMA.tables[table] if name in frames[table]), ids)
        for table in SCHEMA.details
    }


def with_embedded_labels(batch: BatchTables) -> pl.DataFrame:
    labels = pl.element().cat.to(batch.types.enum).cast(pl.String)
    return batch.segments.with_columns(pl.col("embedded_types").list.eval(labels))


def _frames(batch: BatchTables) -> dict[str, pl.DataFrame]:
    split = batch.composition_rows
    return {
        "segments": batch.segments,
        "composition": batch.entries[:split].rename({"share": "segment_share"}),
        "mixture": batch.entries[split:].rename({"share": "overall_share"}),
        "evidence": batch.evidence,
        "faults": batch.faults,
        "pages": batch.pages,
        "page_types": batch.page_types,
        "type_runs": batch.type_runs,
    }


def _as_arrow(
    frame: pl.DataFrame, names: Iterable[str], ids: pa.Array, level: pl.CompatLevel | None = None
) -> pa.Table:
    """Ids and labels become dictionaries over the codes that are already there, so they are not copied.

    At the newest `level` no text is copied either, but Ray cannot send such tables.
    """
    columns = {"doc_id": pa.DictionaryArray.from_arrays(frame["doc"].rechunk().to_arrow(), ids, safe=False)}
    for column in (frame[name].rechunk() for name in names):
        if isinstance(column.dtype, pl.Enum):
            codes = column.to_physical().cast(pl.Int32).to_arrow()
            columns[column.name] = pa.DictionaryArray.from_arrays(codes, column.dtype.categories.to_arrow(), safe=False)
        else:
            columns[column.name] = column.to_arrow(compat_level=level)
    return pa.table(columns)


def _kept_as_rows(documents: pl.DataFrame, is_sound: np.ndarray) -> pl.DataFrame:
    """Kept columns differ from file to file, so rules see them as rows."""
    rows = [
        documents.select("doc", name=pl.lit(name.removeprefix(KEPT)), value=pl.col(name).cast(pl.String, strict=False))
        .filter(is_sound)
        .drop_nulls()
        for name in documents.columns
        if name.startswith(KEPT)
    ]
    return pl.concat([pl.Schema({"doc": pl.Int32, "name": pl.String, "value": pl.String}).to_frame(), *rows])
