"""A derived batch as Arrow tables: the ones that rules query, and the ones that are stored."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl
import pyarrow as pa

from overread.auditor.derive import PLACES
from overread.auditor.flat import Flat
from overread.auditor.labels import TYPE
from overread.auditor.text.describe import DOCUMENT_COLUMNS, EVIDENCE_COLUMNS, SEGMENT_COLUMNS
from overread.inputs.form import KEPT
from overread.store.schema import SCHEMAS

_LISTING = "share_total missing_types repeated_types primary_types embedded_raw_types present_types"
_ENTRY = "document_type presence_level confidence"

# What rules can read besides doc_id. Users' rules rely on these names, and docs/rules.md explains them.
RULE_TABLES = {
    "documents": "doc dominant_type_overall number_of_segments total_pages vendor_signals "
    f"segments_listed expected_dominant_type last_page_given {_LISTING} {' '.join(DOCUMENT_COLUMNS)}",
    "segments": "doc segment segment_index segment_position start_page end_page segment_page_count dominant_type "
    f"total_pages no_text_because page_span is_tiled listed_embedded_types {_LISTING} {' '.join(SEGMENT_COLUMNS)}",
    "entries": f"entry segment_index {_ENTRY} share type_is_primary has_snippet has_specific_snippet",
    "composition": f"segment_index {_ENTRY} segment_share",
    "mixture": f"doc {_ENTRY} overall_share strongest_presence weighted_share share_gap has_segments",
    "evidence": "doc evidence entry segment_index document_type evidence_position page snippet anchors_found "
    "total_pages anchor_count has_generic_anchor is_blank is_vague is_header is_too_long " + " ".join(EVIDENCE_COLUMNS),
    "pages": "page_num text",
    "kept": "name value",
    "faults": "kind field problem label source source_line source_row",
}


def for_rules(flat: Flat, names: Collection[str], numbered: bool = False) -> dict[str, pa.Table]:
    """With `numbered`, doc_id holds each document's row number."""
    is_sound = ~flat.mask(flat.faults["doc"])
    entries = flat.entries.with_columns(pl.col("confidence", "share").round(PLACES))
    # Most entries only say that a type is absent, and several rules would each scan them for nothing.
    says_something = (pl.col("presence_level") != "NO_EVIDENCE") | (pl.col("confidence") != 0) | (pl.col("share") != 0)
    frames = _frames(replace(flat, entries=entries)) | {
        "entries": entries[["doc", *RULE_TABLES["entries"].split()]].filter(says_something),
        "documents": flat.documents if is_sound.all() else flat.documents.filter(is_sound),
    }
    if "kept" in names:
        frames["kept"] = _long(flat.documents, is_sound)
    ids = None if numbered else _ids(flat)
    return {name: _arrow(frames[name], ["doc_id", *RULE_TABLES[name].split()], ids) for name in names}


def for_store(flat: Flat) -> dict[str, pa.Table]:
    frames, ids = _frames(flat), _ids(flat)
    stored = ("segments", "composition", "mixture", "evidence", "pages")
    return {name: _arrow(frames[name], [c for c in SCHEMAS[name].names if c != "run_id"], ids) for name in stored}


def _frames(flat: Flat) -> dict[str, pl.DataFrame]:
    split = flat.composition_rows
    return vars(flat) | {
        "composition": flat.entries[:split].rename({"share": "segment_share"}),
        "mixture": flat.entries[split:].rename({"share": "overall_share"}),
    }


def _ids(flat: Flat) -> pa.Array:
    return flat.documents["doc_id"].to_arrow()


def _arrow(frame: pl.DataFrame, names: list[str], ids: pa.Array | None) -> pa.Table:
    """Ids and labels become dictionaries over the codes that are already there, so no text is copied."""
    wanted = ["doc" if name == "doc_id" else name for name in names]
    columns = frame[list(dict.fromkeys(wanted))]
    if "embedded_types" in names:
        columns = columns.with_columns(pl.col("embedded_types").list.eval(pl.element().cat.to(TYPE).cast(pl.String)))
    plain = pa.table(pl.DataFrame([c.to_physical() if isinstance(c.dtype, pl.Enum) else c for c in columns]).rechunk())

    def converted(name: str, source: str) -> pa.Array:
        values, dtype = plain[source], columns[source].dtype
        values = values.chunk(0) if values.num_chunks == 1 else values.combine_chunks()
        if name == "doc_id" and ids is not None:
            return pa.DictionaryArray.from_arrays(values, ids, safe=False)
        if isinstance(dtype, pl.Enum):
            return pa.DictionaryArray.from_arrays(values.view(pa.int8()), _labels(dtype), safe=False)
        return values

    return pa.table(list(map(converted, names, wanted)), names)


def _long(documents: pl.DataFrame, is_sound: np.ndarray) -> pl.DataFrame:
    """Kept columns differ from file to file, so rules see them as rows."""
    rows = [
        documents.select("doc", name=pl.lit(name.removeprefix(KEPT)), value=pl.col(name).cast(pl.String, strict=False))
        .filter(is_sound)
        .drop_nulls()
        for name in documents.columns
        if name.startswith(KEPT)
    ]
    return pl.concat([pl.Schema({"doc": pl.Int32, "name": pl.String, "value": pl.String}).to_frame(), *rows])


@cache
def _labels(vocabulary: pl.Enum) -> pa.Array:
    return pa.array(vocabulary.categories.to_list(), pa.string())
