"""The audit's two inputs."""

from typing import Any

from overread.auditor.page_files import pdf_bundle, text_bundle
from overread.inputs.form import ID, NUMBER, TEXT, Form


def _entries(share: str) -> list[dict[str, Any]]:
    evidence = [{"page": NUMBER, "snippet": TEXT, "anchors_found": [TEXT]}]
    return [
        {"document_type": TEXT, "presence_level": TEXT, "confidence": NUMBER, share: NUMBER, "top_evidence": evidence}
    ]


_SEGMENT = {
    "segment_index": TEXT,
    "start_page": NUMBER,
    "end_page": NUMBER,
    "segment_page_count": TEXT,
    "dominant_type": TEXT,
    "embedded_types": [TEXT],
    "segment_composition": _entries("segment_share"),
}

CLASSIFICATIONS = Form(
    noun="classifications",
    shape={
        "doc_id": ID,
        "dominant_type_overall": TEXT,
        "number_of_segments": TEXT,
        "total_pages": TEXT,
        "vendor_signals": [TEXT],
        "segments": [_SEGMENT],
        "document_mixture": _entries("overall_share"),
    },
    telltales=frozenset({"segments", "document_mixture", "dominant_type_overall", "classification"}),
    surveyed=("doc_id",),
    labels=frozenset({"dominant_type_overall", "dominant_type", "embedded_types", "document_type", "presence_level"}),
    prose=frozenset({"snippet"}),
    wrapper="classification",
    unread=frozenset({"self_evaluation"}),
    keeps_scalars=True,
)

_PAGE = {"page_num": TEXT, "text": TEXT, "image_share": TEXT}

PAGES = Form(
    noun="pages",
    shape={
        "doc_id": ID,
        "total_pages": TEXT,
        "pages": [_PAGE],
        "unread_because": TEXT,
        **_PAGE,
    },  # a bundle, or a row of a table
    telltales=frozenset({"pages", "text"}),
    documents={".pdf": pdf_bundle, ".txt": text_bundle},
    surveyed=("doc_id",),
)
