"""Add what the pages show to a derived batch, for the text rules to read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from overread.auditor.page_types.describe import describe_split
from overread.auditor.page_types.model import PageModel
from overread.auditor.pages.columns import (
    DOCUMENT_COLUMNS,
    ENTRY_COLUMNS,
    EVIDENCE_COLUMNS,
    PATIENT_COLUMNS,
    SEGMENT_COLUMNS,
)
from overread.auditor.pages.cues import CueReader, describe_types
from overread.auditor.pages.legibility import legibility, unread_pages
from overread.auditor.pages.page_index import NOT_THERE, PageIndex
from overread.auditor.pages.vocabulary import Vocabulary
from overread.auditor.quotes.grades import grade_quotes, missing_anchors
from overread.auditor.tables.batch import BatchTables
from overread.auditor.tables.derive import any_of
from overread.auditor.types import IS_PRESENT
from overread.settings import Policy

LETTERHEAD_CHARACTERS = 200


def describe_text(batch: BatchTables, vocabulary: Vocabulary, model: PageModel, policy: Policy) -> BatchTables:
    batch = replace(batch, pages=batch.pages.with_columns(legibility(batch.pages)))
    read = batch.pages.filter(legibility="read")
    index = PageIndex(read)
    batch = replace(batch, segments=batch.segments.hstack(unread_pages(batch)))
    cues = CueReader(batch.segments, index, vocabulary)
    batch = describe_types(describe_split(batch, read, index, model, cues), cues, policy)
    segments, docs = batch.segments, batch.segments["doc"].to_numpy()
    batch = batch.with_columns(
        pages_read=np.bincount(read["doc"].to_numpy(), minlength=len(batch)),
        labels_confirmed=(pl.col("segments_listed") > 0)
        & ~any_of(docs, ~segments["is_confirmed"].to_numpy(), len(batch)),
        text_recognised=any_of(docs, segments["is_recognised"].to_numpy(), len(batch)),
        has_separate_reports=_has_separate_reports(batch, index, policy.genomic_vendors),
    )
    if not (has_pages := batch.items["has_pages"]).all():
        segments = segments.with_columns(pl.when(has_pages.gather(docs)).then(pl.col(*SEGMENT_COLUMNS)))
        batch = replace(batch, segments=segments).with_columns(pl.when("has_pages").then(pl.col(*DOCUMENT_COLUMNS)))
    return replace(batch, evidence=_describe_evidence(batch, index))


def without_text(batch: BatchTables) -> BatchTables:
    """The same columns, all null."""

    def with_nulls(table: pl.DataFrame, columns: dict[str, Any]) -> pl.DataFrame:
        return table.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in columns.items())

    return replace(
        batch,
        items=with_nulls(batch.items, DOCUMENT_COLUMNS | PATIENT_COLUMNS),
        segments=with_nulls(batch.segments, SEGMENT_COLUMNS),
        entries=with_nulls(batch.entries, ENTRY_COLUMNS),
        evidence=with_nulls(batch.evidence, EVIDENCE_COLUMNS),
    )


def _has_separate_reports(batch: BatchTables, index: PageIndex, vendors: Sequence[str]) -> np.ndarray:
    """For `genomic_pathology`: no pathology segment holds genomic results, or has a genomic laboratory's letterhead."""
    present = batch.entries.drop_nulls("segment").filter(IS_PRESENT).cast({"document_type": pl.String})
    reports = batch.segments[present.filter(document_type="Pathology Report", presence_level="PRIMARY")["segment"]]
    first, end = index.rows_of(reports)
    letterhead = index.text.gather(pl.Series(first).set(pl.Series(end == first), None)).str.head(LETTERHEAD_CHARACTERS)
    names = "|".join(rf"\b{pl.escape_regex(vendor)}\b" for vendor in vendors)
    is_theirs = letterhead.str.contains(f"(?i){names}").fill_null(True) & bool(vendors)
    is_mixed = reports["segment"].is_in(present.filter(document_type="Genomic Report")["segment"].implode())
    return ~any_of(reports["doc"].to_numpy(), (is_theirs | is_mixed).to_numpy(), len(batch))


def _describe_evidence(batch: BatchTables, index: PageIndex) -> pl.DataFrame:
    evidence = batch.evidence
    spans = _spans(batch)
    has_text = spans["has_text"].fill_null(batch.items["pages_read"].fill_null(0).gather(evidence["doc"]) > 0)

    # The mixture repeats the segments' quotes, so each distinct one is graded once.
    quote = ["doc", "page", "snippet"]
    asked = evidence.select("doc", "page", pl.col("snippet").str.strip_chars(), *spans[["first_page", "last_page"]])
    asked = asked.with_columns(pl.when(has_text & ~evidence["is_blank"]).then("snippet"))
    distinct = asked.drop_nulls("snippet").unique(quote, keep="first", maintain_order=True).fill_null(0)
    graded = distinct.select(quote).hstack(grade_quotes(distinct, index))
    grades = asked.select(quote).join(graded, on=quote, how="left", maintain_order="left").drop(quote)

    # A quote from a page that was not read could not be checked. That does not make it invented, altered or misplaced.
    is_unread = pl.Series(index.row(evidence["doc"].to_numpy(), evidence["page"].to_numpy()) == NOT_THERE)
    is_in_segment = _is_within(spans)
    is_faulted = pl.col("grade").is_in(["not_found", "altered"]) | ~is_in_segment
    is_unchecked = (is_faulted & is_unread & pl.col("page").is_between(1, "total_pages")).fill_null(False)
    evidence = evidence.hstack(grades.drop("repeats")).with_columns(
        pl.when(~is_unchecked).then(pl.col("grade", "found_page", "found_start", "found_end")),
        on_most_pages=grades["repeats"],
        is_header=pl.col("is_header") | grades["repeats"].fill_null(False),
        found_in_segment=is_in_segment | is_unchecked,
        cites_blank_page=is_unchecked & spans["unread_page"].is_null(),  # or else its segment is reported
    )
    return evidence.with_columns(missing_anchors=missing_anchors(evidence, index))


def found_in_segment(batch: BatchTables) -> pl.Expr:
    return _is_within(_spans(batch))


def _is_within(spans: pl.DataFrame) -> pl.Expr:
    return pl.col("found_page").is_between(spans["first_page"], spans["last_page"]).fill_null(True)


def _spans(batch: BatchTables) -> pl.DataFrame:
    """Each evidence item's segment."""
    spans = batch.segments.select("has_text", "unread_page", first_page="start_page", last_page="end_page")
    return spans.select(pl.all().gather(_segment_of(batch)))


def _segment_of(batch: BatchTables) -> pl.Series:
    """The segment that each evidence item speaks for. For the mixture's, that is the one that holds the cited page."""
    own = batch.entries["segment"].gather(batch.evidence["entry"])
    spans = batch.segments.select("doc", "segment", "start_page", "end_page").sort("start_page")
    cited = batch.evidence.select("doc", "page", "evidence").filter(own.is_null()).sort("page")
    held = cited.join_asof(spans, left_on="page", right_on="start_page", by="doc", check_sortedness=False)
    held = held.filter(pl.col("page") <= pl.col("end_page"))
    return own.clone().scatter(held["evidence"], held["segment"])
