"""The stored tables."""

from dataclasses import dataclass

import pyarrow as pa

FORMAT_VERSION = 1

TEXT, WHOLE, REAL, FLAG = pa.string(), pa.int64(), pa.float64(), pa.bool_()
SMALL, TEXTS, TIME = pa.int32(), pa.list_(pa.string()), pa.timestamp("us", "UTC")


def _table(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns)


@dataclass(frozen=True)
class Family:
    """One job's tables. `head` has a row per item, and its file is the commit record of the others' files."""

    job: str
    head: str
    key: str
    details: tuple[str, ...]
    unfinished: str  # SQL over the head

    @property
    def tables(self) -> tuple[str, ...]:
        return (*self.details, self.head)


AUDIT = Family(
    job="audit",
    head="audits",
    key="doc_id",
    details=("issues", "repairs", "segments", "composition", "mixture", "evidence"),
    unfinished="decision = 'PENDING'",
)
FAMILIES = (AUDIT,)

_IN_SEGMENT = {"doc_id": TEXT, "segment_index": WHOLE, "segment_position": SMALL}
_ENTRY = {"document_type": TEXT, "presence_level": TEXT, "confidence": REAL}
_SOURCE = {"source": TEXT, "source_line": WHOLE, "source_row": WHOLE}
_VERSIONED = {"fingerprint": WHOLE, "replaces_run_id": SMALL, "run_id": SMALL}

SCHEMAS = {
    "audits": _table(
        doc_id=TEXT,
        decision=TEXT,
        score=REAL,
        consistency_score=REAL,
        checked=TEXT,
        pending_reason=TEXT,
        blockers=SMALL,
        majors=SMALL,
        minors=SMALL,
        dominant_type_overall=TEXT,
        number_of_segments=WHOLE,
        total_pages=WHOLE,
        vendor_signals=TEXTS,
        records=SMALL,
        **_SOURCE,
        **_VERSIONED,
    ),
    "issues": _table(
        doc_id=TEXT,
        issue_id=TEXT,
        rule=TEXT,
        ig_id=TEXT,
        agent=TEXT,
        severity=TEXT,
        segment_index=WHOLE,
        document_type=TEXT,
        field=TEXT,
        page=WHOLE,
        message=TEXT,
        suggested_fix=TEXT,
        auto_fixable=FLAG,
        repaired=FLAG,
        found_by=TEXT,
        passage=TEXT,
        run_id=SMALL,
    ),
    "repairs": _table(doc_id=TEXT, rule=TEXT, place=TEXT, old_value=TEXT, new_value=TEXT, run_id=SMALL),
    "segments": _table(
        **_IN_SEGMENT,
        start_page=WHOLE,
        end_page=WHOLE,
        segment_page_count=WHOLE,
        dominant_type=TEXT,
        embedded_types=TEXTS,
        is_confirmed=FLAG,
        run_id=SMALL,
    ),
    "composition": _table(**_IN_SEGMENT, **_ENTRY, segment_share=REAL, run_id=SMALL),
    "mixture": _table(doc_id=TEXT, **_ENTRY, overall_share=REAL, run_id=SMALL),
    "evidence": _table(
        **_IN_SEGMENT,
        document_type=TEXT,
        evidence_position=SMALL,
        page=WHOLE,
        snippet=TEXT,
        anchors_found=TEXTS,
        grade=TEXT,
        found_page=WHOLE,
        found_start=WHOLE,
        found_end=WHOLE,
        run_id=SMALL,
    ),
    "model_calls": _table(
        run_id=SMALL,
        item=TEXT,
        model=TEXT,
        model_version=TEXT,
        called_at=TIME,
        seconds=REAL,
        prompt_tokens=WHOLE,
        output_tokens=WHOLE,
        thinking_tokens=WHOLE,
        tokens=WHOLE,
        cached=FLAG,
        outcome=TEXT,
    ),
    "runs": _table(
        run_id=SMALL,
        job=TEXT,
        state=TEXT,
        started_at=TIME,
        finished_at=TIME,
        records=WHOLE,
        items=WHOLE,
        processed=WHOLE,
        pending=WHOLE,
        counts=TEXT,
        notes=TEXTS,
        settings=TEXT,
    ),
}
