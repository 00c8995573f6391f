"""While a document is unchanged, what an earlier run found by a check that this run does not make still stands."""

from dataclasses import dataclass, replace

import polars as pl
import pyarrow as pa

from overread.auditor.flat import Flat
from overread.auditor.stored import has_stored, stored
from overread.auditor.text.describe import DOCUMENT_COLUMNS, found_in_segment
from overread.inputs.form import RECORD
from overread.store.content import NO_PAGES
from overread.store.schema import SCHEMAS

_SEGMENT_KEY = ["segment_position"]
_EVIDENCE_KEY = ["segment_position", "document_type", "evidence_position"]
STANDING_COLUMNS = {
    "issues": [
        *("rule", "segment_index", "document_type", "field", "page"),
        *("message", "suggested_fix", "suggested_label", "found_by", "passage"),
    ],
    "segments": [*_SEGMENT_KEY, "is_confirmed"],
    "evidence": [*_EVIDENCE_KEY, "grade", "found_page", "found_start", "found_end", "on_most_pages"],
    "pages": ["page_num", "text"],
}


def standing(documents: pl.DataFrame, condition: str, name: str) -> pl.Expr:
    """A column of the stored result, in the documents that meet a condition of `compare_with_stored`."""
    return pl.when(condition).then(stored(name)) if documents[condition].any() else pl.lit(None)


def compare_with_stored(documents: pl.DataFrame, has_pages: bool) -> pl.DataFrame:
    """Add `is_unchanged`, and `keeps_text` where the stored check against the pages stands in for one."""
    if not has_stored(documents):
        return documents.with_columns(is_unchanged=False, keeps_text=False)
    # Rows from format 1 have no record_hash, and no pages_hash unless their pages were kept.
    same_record = pl.coalesce(
        pl.col("record_hash") == stored("record_hash"), pl.col("content_hash") == stored("content_hash"), False
    )
    other_pages = (pl.col("pages_hash") != stored("pages_hash")) & (stored("pages_hash") != NO_PAGES) & has_pages
    is_unchanged = pl.col("is_sound") & same_record & ~other_pages.fill_null(False)
    keeps_text = is_unchanged & stored("text_run_id").is_not_null() & (not has_pages)
    return documents.with_columns(
        is_unchanged=is_unchanged,
        keeps_text=keeps_text,
        pages_hash=pl.when(keeps_text).then(stored("pages_hash")).otherwise("pages_hash"),
        total_pages=pl.max_horizontal("total_pages", pl.when(keeps_text).then(stored("total_pages"))),
    )


@dataclass(frozen=True)
class Standing:
    """A batch's stored rows, as `EarlierChecks` loads them."""

    tables: dict[str, list[pa.Table]]

    def describe_text(self, flat: Flat) -> Flat:
        """Fill a derived batch's empty text columns with what the pages showed before."""
        if not flat.documents["keeps_text"].any():
            return flat
        documents = flat.documents.with_columns(
            pl.when("keeps_text").then(stored(name)).alias(name) for name in DOCUMENT_COLUMNS
        )
        segments = _updated(flat.segments, self._rows(flat, "segments", "keeps_text"), _SEGMENT_KEY)
        evidence = _updated(flat.evidence, self._rows(flat, "evidence", "keeps_text"), _EVIDENCE_KEY)
        flat = replace(flat, documents=documents, segments=segments, evidence=evidence)
        is_header = pl.col("is_header") | pl.col("on_most_pages").fill_null(False)
        return replace(flat, evidence=evidence.with_columns(is_header, found_in_segment=found_in_segment(flat)))

    def findings(self, flat: Flat, found_by: str) -> pl.DataFrame:
        return self._rows(flat, "issues", "is_unchanged").filter(found_by=found_by)

    def pages(self, flat: Flat) -> pl.DataFrame:
        return self._rows(flat, "pages", "keeps_text")

    def _rows(self, flat: Flat, table: str, condition: str) -> pl.DataFrame:
        """The stored rows of the documents that meet a condition, keyed by `doc`."""
        columns = STANDING_COLUMNS[table]
        if not self.tables.get(table):
            no_rows = pl.DataFrame(SCHEMAS[table].empty_table().select(columns))
            return no_rows.select(pl.lit(None, pl.Int32).alias("doc"), *columns)
        owners = flat.documents.filter(condition).select("doc", RECORD)
        rows = pl.DataFrame(pa.concat_tables(self.tables[table]))
        return rows.join(owners, on=RECORD, maintain_order="left").select("doc", *columns)


def _updated(rows: pl.DataFrame, earlier: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    key = ["doc", *key]
    earlier = earlier.cast({name: rows.schema[name] for name in earlier.columns}).unique(key, keep="first")
    found = rows.select(key).join(earlier, on=key, how="left", nulls_equal=True, maintain_order="left")
    return rows.with_columns(found.drop(key))
