"""A batch of classifications as flat tables."""

from collections.abc import Sequence
from dataclasses import dataclass, fields

import numpy as np
import polars as pl
import pyarrow as pa

from overread.auditor.labels import PRESENCE, TYPE
from overread.inputs.fields import Rows
from overread.inputs.form import KEPT

NO_PAGES = pl.Schema({"doc": pl.Int32, "page_num": pl.Int64, "text": pl.String, "image_share": pl.Float64}).to_frame()


@dataclass(frozen=True)
class Flat:
    """The keys `doc`, `segment` and `entry` are row numbers, so following one is a gather and never a join."""

    documents: pl.DataFrame
    segments: pl.DataFrame
    entries: pl.DataFrame  # all composition rows, then all mixture rows, whose `segment` is null
    evidence: pl.DataFrame
    pages: pl.DataFrame
    faults: pl.DataFrame  # what ends a document's audit

    def __len__(self) -> int:
        return len(self.documents)

    @property
    def composition_rows(self) -> int:
        return self.entries["segment"].count()

    def only(self, docs: np.ndarray) -> "Flat":
        """The documents that a mask selects."""
        if docs.all():
            return self
        tables = self.emptying(~docs)
        renumbered = {field.name: getattr(tables, field.name) for field in fields(self) if field.name != "documents"}
        renumbered["faults"] = self.faults.filter(docs[self.faults["doc"].to_numpy()])
        numbers = _numbers(docs)
        return Flat(
            self.documents.filter(docs), **{name: _rekeyed(t, "doc", numbers) for name, t in renumbered.items()}
        )

    def emptying(self, docs: np.ndarray) -> "Flat":
        """Without the content of the documents that a mask selects, though they keep their rows and their faults."""
        if not docs.any():
            return self
        segments, entries, evidence, pages = (
            ~docs[table["doc"].to_numpy()] for table in (self.segments, self.entries, self.evidence, self.pages)
        )
        return Flat(
            self.documents,
            self.segments.filter(segments),
            _rekeyed(self.entries.filter(entries), "segment", _numbers(segments)),
            _rekeyed(self.evidence.filter(evidence), "entry", _numbers(entries)),
            self.pages.filter(pages),
            self.faults,
        )

    def mask(self, docs: pl.Series) -> np.ndarray:
        selected = np.zeros(len(self), bool)
        selected[docs.to_numpy()] = True
        return selected


def flatten(tables: Sequence[pa.Table]) -> Flat:
    records = Rows.of(tables)
    vendors = records.items("vendor_signals", objects=False)
    documents = pl.DataFrame(
        {
            "dominant_type_overall": records.label("dominant_type_overall", TYPE),
            "number_of_segments": records.whole("number_of_segments"),
            "total_pages": records.whole("total_pages"),
            "vendor_signals": vendors.regroup(vendors.text(None)),
            "no_text_because": pl.Series(pa.nulls(len(records), pa.string())),  # the pages may say
            "last_page_given": pl.Series(pa.nulls(len(records), pa.int64())),
        }
    )
    segments = records.items("segments", required=True)
    composition, cited = _entries(segments.items("segment_composition", required=True), "segment_share")
    mixture, cited_overall = _entries(records.items("document_mixture", required=True), "overall_share")
    return Flat(
        documents=documents.hstack(kept_columns(tables)),
        segments=_segments(segments),
        entries=pl.concat([composition, mixture.with_columns(segment=pl.lit(None, pl.Int32))], rechunk=True),
        evidence=pl.concat([cited, cited_overall.with_columns(pl.col("entry") + len(composition))], rechunk=True),
        pages=NO_PAGES,
        faults=records.faults().rename({"record": "doc"}),
    )


def _segments(rows: Rows) -> pl.DataFrame:
    embedded = rows.items("embedded_types", objects=False)
    position = pl.Series(rows.position + 1)
    return pl.DataFrame(
        {
            "doc": rows.record,
            "segment_position": position,
            "segment_index": rows.whole("segment_index").fill_null(position),
            "start_page": rows.whole("start_page", required=True),
            "end_page": rows.whole("end_page", required=True),
            "segment_page_count": rows.whole("segment_page_count"),
            "dominant_type": rows.label("dominant_type", TYPE),
            "embedded_types": embedded.regroup(embedded.label(None, TYPE).to_physical()),
        }
    )


def _entries(rows: Rows, share: str) -> tuple[pl.DataFrame, pl.DataFrame]:
    entries = {
        "doc": rows.record,
        "segment": rows.owner,
        "entry_position": rows.position + 1,
        "document_type": rows.label("document_type", TYPE),
        "presence_level": rows.label("presence_level", PRESENCE),
        "confidence": rows.number("confidence", required=True),
        "share": rows.number(share, required=True),
    }
    items = rows.items("top_evidence")
    anchors = items.items("anchors_found", objects=False)
    evidence = {
        "doc": items.record,
        "entry": items.owner,
        "evidence_position": items.position + 1,
        "page": items.whole("page", required=True),
        "snippet": items.text("snippet", required=True),
        "anchors_found": anchors.regroup(anchors.text(None)),
    }
    return pl.DataFrame(entries), pl.DataFrame(evidence)


def kept_columns(tables: Sequence[pa.Table]) -> pl.DataFrame:
    names = [[name for name in table.column_names if name.startswith(KEPT)] for table in tables]
    if not any(names):
        return pl.DataFrame(height=sum(map(len, tables)))
    # A shard with no kept column still needs its rows.
    frames = [
        pl.DataFrame(t.select(kept).append_column("", pa.nulls(len(t)))) for t, kept in zip(tables, names, strict=True)
    ]
    frames = [frame.select(pl.selectors.starts_with(KEPT), row=pl.int_range(pl.len())) for frame in frames]
    frames = [frame.cast({pl.Categorical: pl.String, pl.Enum: pl.String, pl.Null: pl.String}) for frame in frames]
    return pl.concat(frames, how="diagonal_relaxed").drop("row")


def _numbers(kept: np.ndarray) -> pl.Series:
    return pl.Series(np.cumsum(kept, dtype=np.int32) - 1)


def _rekeyed(table: pl.DataFrame, key: str, numbers: pl.Series) -> pl.DataFrame:
    return table.with_columns(numbers.gather(table[key]).alias(key))
