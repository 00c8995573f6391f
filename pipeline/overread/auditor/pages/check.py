"""The step that derives a batch's values, and adds what its pages show, or showed to an earlier run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import polars as pl

from overread.auditor.page_types.model import PageModel
from overread.auditor.pages.columns import DOCUMENT_COLUMNS
from overread.auditor.pages.describe import describe_text, found_in_segment, without_text
from overread.auditor.pages.vocabulary import Vocabulary
from overread.auditor.quotes.snippets import describe_snippets
from overread.auditor.tables.batch import AuditStep, BatchTables
from overread.auditor.tables.derive import derive
from overread.core.batch import Batch, has_earlier, stored
from overread.core.steps import StoredRows
from overread.settings import Policy

_SEGMENT_KEY = ["segment_position"]
_EVIDENCE_KEY = ["segment_position", "document_type", "evidence_position"]
_GRADE_COLUMNS = ["grade", "found_page", "found_start", "found_end", "on_most_pages"]


@dataclass
class ReadPages(AuditStep):
    policy: Policy
    vocabulary: Vocabulary | None  # both are None when no document has pages
    model: PageModel | None
    has_all_pages: bool

    name = "text"
    columns = tuple(DOCUMENT_COLUMNS)

    def run(self, batch: BatchTables) -> BatchTables:
        keeps_text = ~pl.col("has_pages") & has_earlier("text")
        batch = batch.with_columns(
            keeps_text=keeps_text,
            is_checked=pl.col("has_pages") & pl.col("is_sound"),
            pages_hash=pl.when(keeps_text).then(stored("pages_hash")).otherwise("pages_hash"),
            total_pages=pl.max_horizontal("total_pages", pl.when(keeps_text).then(stored("total_pages"))),
        )
        batch = derive(describe_snippets(batch, self.policy), self.policy)
        if self.vocabulary and self.model and batch.items["has_pages"].any():
            return describe_text(batch, self.vocabulary, self.model, self.policy)
        return without_text(batch)

    def stored_rows(self) -> Mapping[str, StoredRows]:
        if self.has_all_pages:
            return {}
        return {
            "segments": StoredRows([*_SEGMENT_KEY, "is_confirmed"], "is_confirmed is not null"),
            "evidence": StoredRows([*_EVIDENCE_KEY, *_GRADE_COLUMNS], "grade is not null"),
            "pages": StoredRows(),
            "page_types": StoredRows(),
        }

    def restore(self, batch: Batch, key: str) -> Batch:
        batch = super().restore(batch, key)
        assert isinstance(batch, BatchTables)
        if self.has_all_pages:
            return batch
        segments = _updated(batch.segments, batch.earlier_rows("segments", "stands", "doc"), _SEGMENT_KEY)
        evidence = _updated(batch.evidence, batch.earlier_rows("evidence", "stands", "doc"), _EVIDENCE_KEY)
        evidence = evidence.with_columns(
            is_header=pl.col("is_header") | pl.col("on_most_pages").fill_null(False),
            found_in_segment=found_in_segment(batch),
        )
        earlier_types = batch.earlier_rows("page_types", "stands", "doc")
        return replace(
            batch,
            segments=segments,
            evidence=evidence,
            kept_pages=batch.earlier_rows("pages", "stands", "doc"),
            page_types=pl.concat([batch.page_types, earlier_types], how="diagonal_relaxed"),
        )

    def identity(self) -> object:
        return self.vocabulary and self.model and [self.vocabulary.identity(), self.model.identity]


def _updated(rows: pl.DataFrame, earlier: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    key = ["doc", *key]
    earlier = earlier.cast({name: rows.schema[name] for name in earlier.columns}, strict=False).unique(
        key, keep="first"
    )
    found = rows.select(key).join(earlier, on=key, how="left", nulls_equal=True, maintain_order="left")
    return rows.with_columns(pl.coalesce(column, column.name) for column in found.drop(key))
