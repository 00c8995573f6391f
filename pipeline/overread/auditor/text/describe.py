"""Add what the pages show to a derived batch, for the text rules to read."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from overread.auditor.derive import any_of
from overread.auditor.flat import Flat
from overread.auditor.labels import GENOMIC, PATHOLOGY, TYPE
from overread.auditor.text.cues import describe_segments
from overread.auditor.text.legibility import legibility, unread_pages
from overread.auditor.text.page_index import NOT_THERE, PageIndex
from overread.auditor.text.quotes import GRADE, grade_quotes, missing_anchors
from overread.auditor.text.vocabulary import Vocabulary
from overread.config import Policy

LETTERHEAD_CHARACTERS = 200

DOCUMENT_COLUMNS: dict[str, Any] = {
    "pages_read": pl.Int64,
    "labels_confirmed": pl.Boolean,
    "text_recognised": pl.Boolean,
    "has_separate_reports": pl.Boolean,
}
SEGMENT_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(["has_text", "is_confirmed", "is_recognised"], pl.Boolean),
    "unread_page": pl.Int64,
    "unread_because": pl.String,
    "rival_type": TYPE,
    **dict.fromkeys(["label_score", "rival_score"], pl.Float64),
    **dict.fromkeys(["genomic_structure", "pathology_structure", "report_structure", "form_structure"], pl.Float64),
    **dict.fromkeys(["label_cues", "rival_cues", "genomic_cues", "pathology_cues", "form_cues"], pl.String),
}
EVIDENCE_COLUMNS: dict[str, Any] = {
    "grade": GRADE,
    **dict.fromkeys(["found_page", "found_start", "found_end"], pl.Int64),
    **dict.fromkeys(["found_in_segment", "cites_blank_page", "on_most_pages"], pl.Boolean),
    **dict.fromkeys(["change", "missing_anchors"], pl.String),
}


def describe_text(flat: Flat, vocabulary: Vocabulary, policy: Policy) -> Flat:
    flat = replace(flat, pages=flat.pages.with_columns(legibility(flat.pages)))
    read = flat.pages.filter(legibility="read")
    index = PageIndex(read)
    segments = describe_segments(flat.segments.hstack(unread_pages(flat)), index, vocabulary, policy)
    docs = segments["doc"].to_numpy()
    documents = flat.documents.with_columns(
        pages_read=np.bincount(read["doc"].to_numpy(), minlength=len(flat)),
        labels_confirmed=(pl.col("segments_listed") > 0)
        & ~any_of(docs, ~segments["is_confirmed"].to_numpy(), len(flat)),
        text_recognised=any_of(docs, segments["is_recognised"].to_numpy(), len(flat)),
        has_separate_reports=_has_separate_reports(segments, index, policy.genomic_vendors, len(flat)),
    )
    flat = replace(flat, documents=documents, segments=segments)
    return replace(flat, evidence=_describe_evidence(flat, index))


def without_text(flat: Flat) -> Flat:
    """The same columns, all null."""
    documents, segments, evidence = (
        table.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in columns.items())
        for table, columns in (
            (flat.documents, DOCUMENT_COLUMNS),
            (flat.segments, SEGMENT_COLUMNS),
            (flat.evidence, EVIDENCE_COLUMNS),
        )
    )
    return replace(flat, documents=documents, segments=segments, evidence=evidence)


def _has_separate_reports(segments: pl.DataFrame, index: PageIndex, vendors: Sequence[str], count: int) -> np.ndarray:
    """Whether no pathology segment of a document holds genomic results, or has a genomic laboratory's letterhead."""
    reports = segments.filter(pl.col("primary_types").cast(pl.String).str.contains(PATHOLOGY, literal=True))
    first, end = index.rows(*(reports[name].to_numpy() for name in ("doc", "start_page", "end_page")))
    letterhead = index.text.gather(pl.Series(first).set(pl.Series(end == first), None)).str.head(LETTERHEAD_CHARACTERS)
    names = "|".join(rf"\b{pl.escape_regex(vendor)}\b" for vendor in vendors)
    is_theirs = letterhead.str.contains(f"(?i){names}").fill_null(True) & bool(vendors)
    is_mixed = reports["present_types"].cast(pl.String).str.contains(GENOMIC, literal=True)
    return ~any_of(reports["doc"].to_numpy(), (is_theirs | is_mixed).to_numpy(), count)


def _describe_evidence(flat: Flat, index: PageIndex) -> pl.DataFrame:
    evidence = flat.evidence
    spans = _spans(flat)
    has_text = spans["has_text"].fill_null(flat.documents["pages_read"].gather(evidence["doc"]) > 0)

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


def found_in_segment(flat: Flat) -> pl.Expr:
    return _is_within(_spans(flat))


def _is_within(spans: pl.DataFrame) -> pl.Expr:
    return pl.col("found_page").is_between(spans["first_page"], spans["last_page"]).fill_null(True)


def _spans(flat: Flat) -> pl.DataFrame:
    """Each evidence item's segment."""
    spans = flat.segments.select("has_text", "unread_page", first_page="start_page", last_page="end_page")
    return spans.select(pl.all().gather(_segment_of(flat)))


def _segment_of(flat: Flat) -> pl.Series:
    """The segment that each evidence item speaks for. For the mixture's, that is the one that holds the cited page."""
    own = flat.entries["segment"].gather(flat.evidence["entry"])
    spans = flat.segments.select("doc", "segment", "start_page", "end_page").sort("start_page")
    cited = flat.evidence.select("doc", "page", "evidence").filter(own.is_null()).sort("page")
    held = cited.join_asof(spans, left_on="page", right_on="start_page", by="doc", check_sortedness=False)
    held = held.filter(pl.col("page") <= pl.col("end_page"))
    return own.scatter(held["evidence"], held["segment"])
