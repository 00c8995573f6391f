"""Add what the pages show to a derived batch, for the text rules to read."""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from overread.auditor.flat import Flat
from overread.auditor.labels import TYPE
from overread.auditor.text.book import NOT_THERE, Book
from overread.auditor.text.cues import describe_segments
from overread.auditor.text.quotes import GRADE, grade_quotes, missing_anchors
from overread.auditor.text.vocabulary import Vocabulary
from overread.config import Policy

SEGMENT_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(["has_text", "is_confirmed"], pl.Boolean),
    "rival_type": TYPE,
    **dict.fromkeys(["label_score", "rival_score"], pl.Float64),
    **dict.fromkeys(["genomic_structure", "pathology_structure", "report_structure", "form_structure"], pl.Float64),
    **dict.fromkeys(["label_cues", "rival_cues", "genomic_cues", "pathology_cues", "form_cues"], pl.String),
}
EVIDENCE_COLUMNS: dict[str, Any] = {
    "grade": GRADE,
    **dict.fromkeys(["found_page", "found_start", "found_end"], pl.Int64),
    **dict.fromkeys(["found_in_segment", "cites_blank_page"], pl.Boolean),
    **dict.fromkeys(["change", "missing_anchors"], pl.String),
}


def describe_text(flat: Flat, vocabulary: Vocabulary, policy: Policy) -> Flat:
    book = Book(flat)
    segments = describe_segments(flat.segments, book, vocabulary, policy)
    return replace(flat, segments=segments, evidence=_describe_evidence(flat, segments, book))


def without_text(flat: Flat) -> Flat:
    """The same columns, all null."""
    segments, evidence = (
        table.with_columns(pl.lit(None, dtype).alias(name) for name, dtype in columns.items())
        for table, columns in ((flat.segments, SEGMENT_COLUMNS), (flat.evidence, EVIDENCE_COLUMNS))
    )
    return replace(flat, segments=segments, evidence=evidence)


def _describe_evidence(flat: Flat, segments: pl.DataFrame, book: Book) -> pl.DataFrame:
    evidence = flat.evidence
    first, end = book.whole(evidence["doc"].to_numpy())
    spans = segments.select("has_text", first_page="start_page", last_page="end_page")
    spans = spans.select(pl.all().gather(_segment_of(flat)))
    is_checked = spans["has_text"].fill_null(pl.Series(end > first)) & ~evidence["is_blank"]

    # The mixture repeats the segments' quotes, so each distinct one is graded once.
    asked = evidence.select("doc", "page", pl.col("snippet").str.strip_chars(), "evidence").hstack(spans.fill_null(0))
    asked = asked.filter(is_checked)
    _, firsts, copies = np.unique(asked.select("doc", "page", "snippet").hash_rows().to_numpy(), True, True)
    in_order = np.argsort(firsts)
    grades = grade_quotes(asked[firsts[in_order]], book)
    nowhere = pl.repeat(None, len(evidence), dtype=pl.Int64, eager=True)
    grades = grades.select(pl.all().gather(nowhere.scatter(asked["evidence"], np.argsort(in_order)[copies])))

    # A quote from a page that has no text, such as a scan, could not be checked. That does not make it invented.
    has_no_text = pl.Series(book.row(evidence["doc"].to_numpy(), evidence["page"].to_numpy()) == NOT_THERE)
    is_blank_page = (pl.col("grade") == "not_found") & has_no_text & pl.col("page").is_between(1, "total_pages")
    evidence = evidence.hstack(grades.drop("repeats")).with_columns(
        is_header=pl.col("is_header") | grades["repeats"].fill_null(False),
        found_in_segment=pl.col("found_page").is_between(spans["first_page"], spans["last_page"]).fill_null(True),
        cites_blank_page=is_blank_page,
        grade=pl.when(~is_blank_page).then("grade"),
    )
    return evidence.with_columns(missing_anchors=missing_anchors(evidence, book))


def _segment_of(flat: Flat) -> pl.Series:
    """The segment that each evidence item speaks for. For the mixture's, that is the one that holds the cited page."""
    own = flat.entries["segment"].gather(flat.evidence["entry"])
    spans = flat.segments.select("doc", "segment", "start_page", "end_page").sort("start_page")
    cited = flat.evidence.select("doc", "page", "evidence").filter(own.is_null()).sort("page")
    held = cited.join_asof(spans, left_on="page", right_on="start_page", by="doc", check_sortedness=False)
    held = held.filter(pl.col("page") <= pl.col("end_page"))
    return own.scatter(held["evidence"], held["segment"])
