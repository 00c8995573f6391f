"""The columns that the page text adds to a batch's tables. They are null for a document that has no pages."""

from typing import Any

import polars as pl

GRADE = pl.Enum(["exact", "retyped", "stitched", "altered", "not_found"])

DOCUMENT_COLUMNS: dict[str, Any] = {
    "pages_read": pl.Int64,
    **dict.fromkeys(["labels_confirmed", "text_recognised", "has_separate_reports"], pl.Boolean),
}
PATIENT_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(["other_patient_page", "first_patient_page"], pl.Int64),
    "other_patient_differs_in": pl.String,
}
SEGMENT_COLUMNS: dict[str, Any] = {
    **dict.fromkeys(["pages_agree", "pages_bear_out", "holds_other_documents", "continues_previous"], pl.Boolean),
    **dict.fromkeys(["pages_read_as", "pages_words"], pl.String),
    **dict.fromkeys(["has_text", "is_confirmed", "is_recognised", "label_is_catch_all"], pl.Boolean),
    "unread_page": pl.Int64,
    **dict.fromkeys(["label_score", "rival_score", "report_structure", "form_structure"], pl.Float64),
    **dict.fromkeys(["unread_because", "rival_type", "label_cues", "rival_cues", "form_cues"], pl.String),
}
# Of a segment's present types: how far its text is laid out as such a report, and by which cues.
ENTRY_COLUMNS: dict[str, Any] = {"text_structure": pl.Float64, "text_cues": pl.String}
EVIDENCE_COLUMNS: dict[str, Any] = {
    "grade": GRADE,
    **dict.fromkeys(["found_page", "found_start", "found_end"], pl.Int64),
    **dict.fromkeys(["found_in_segment", "cites_blank_page", "on_most_pages"], pl.Boolean),
    **dict.fromkeys(["change", "missing_anchors"], pl.String),
}
