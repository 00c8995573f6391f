"""A model's full classification: nested records, with shares, presence levels and evidence."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl
import pyarrow as pa

from overread.auditor.read.form import InputForm, headings
from overread.auditor.tables.batch import BatchTables
from overread.auditor.tables.hashes import digest
from overread.auditor.types import PRESENCE, PRESENCE_SPELLINGS, DocumentTypes
from overread.core.batch import Records, kept_columns
from overread.core.inputs.fields import Rows
from overread.core.inputs.schema import ID, NUMBER, TEXT, InputSchema

MARKERS = frozenset({"segments", "document_mixture", "dominant_type_overall", "classification"})


def _entry_shape(share: str) -> list[dict[str, Any]]:
    evidence = [{"page": NUMBER, "snippet": TEXT, "anchors_found": [TEXT]}]
    return [
        {"document_type": TEXT, "presence_level": TEXT, "confidence": NUMBER, share: NUMBER, "top_evidence": evidence}
    ]


_SEGMENT_SHAPE = {
    "segment_index": TEXT,
    "start_page": NUMBER,
    "end_page": NUMBER,
    "segment_page_count": TEXT,
    "dominant_type": TEXT,
    "embedded_types": [TEXT],
    "segment_composition": _entry_shape("segment_share"),
}
SCHEMA = InputSchema(
    noun="classifications",
    key="doc_id",
    shape={
        "doc_id": ID,
        "dominant_type_overall": TEXT,
        "number_of_segments": TEXT,
        "total_pages": TEXT,
        "vendor_signals": [TEXT],
        "segments": [_SEGMENT_SHAPE],
        "document_mixture": _entry_shape("overall_share"),
    },
    markers=MARKERS,
    labels=frozenset({"dominant_type_overall", "dominant_type", "embedded_types", "document_type", "presence_level"}),
    prose=frozenset({"snippet"}),
    wrapper="classification",
    unread=frozenset({"self_evaluation"}),
    keeps_scalars=True,
)


class Classifications(InputForm):
    name = "classifications"

    def schema(self, types: DocumentTypes, columns: Mapping[str, str]) -> InputSchema:
        renamed = headings({"doc_id": ""}, columns) if columns else {}
        return replace(SCHEMA, headings=renamed, digest=lambda table: digest(_flatten([table], types)))

    def tables(self, records: Records, types: DocumentTypes) -> BatchTables:
        return _flatten(records.own, types)


def _flatten(tables: Sequence[pa.Table], types: DocumentTypes) -> BatchTables:
    records = Rows.of(tables)
    vendors = records.items("vendor_signals", objects=False)
    documents = pl.DataFrame(
        {
            "dominant_type_overall": records.label("dominant_type_overall", types.enum, types.spellings),
            "number_of_segments": records.whole("number_of_segments"),
            "total_pages": records.whole("total_pages"),
            "vendor_signals": vendors.regroup(vendors.text(None)),
        }
    )
    segments = records.items("segments", required=True)
    composition, cited = _entries(segments.items("segment_composition", required=True), "segment_share", types)
    mixture, cited_overall = _entries(records.items("document_mixture", required=True), "overall_share", types)
    return BatchTables(
        items=documents.hstack(kept_columns(list(tables)).get_columns()),
        types=types,
        segments=_segments(segments, types),
        entries=pl.concat([composition, mixture.with_columns(segment=pl.lit(None, pl.Int32))], rechunk=True),
        evidence=pl.concat([cited, cited_overall.with_columns(pl.col("entry") + len(composition))], rechunk=True),
        faults=records.faults().rename({"record": "doc"}),
    )


def _segments(rows: Rows, types: DocumentTypes) -> pl.DataFrame:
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
            "dominant_type": rows.label("dominant_type", types.enum, types.spellings),
            "embedded_types": embedded.regroup(embedded.label(None, types.enum, types.spellings).to_physical()),
        }
    )


def _entries(rows: Rows, share: str, types: DocumentTypes) -> tuple[pl.DataFrame, pl.DataFrame]:
    entries = {
        "doc": rows.record,
        "segment": rows.owner,
        "entry_position": rows.position + 1,
        "document_type": rows.label("document_type", types.enum, types.spellings),
        "presence_level": rows.label("presence_level", PRESENCE, PRESENCE_SPELLINGS),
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
