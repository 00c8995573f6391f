"""The audit's tables."""

from overread.store.schema.parts import FLAG, REAL, SMALL, SOURCE, TEXT, TEXTS, VERSIONED, WHOLE, Family, table

AUDIT = Family(
    job="audit",
    head="audits",
    key="doc_id",
    details=("issues", "repairs", "segments", "composition", "mixture", "evidence"),
    unfinished="decision = 'PENDING'",
)

_IN_SEGMENT = {"doc_id": TEXT, "segment_index": WHOLE, "segment_position": SMALL}
_ENTRY = {"document_type": TEXT, "presence_level": TEXT, "confidence": REAL}

TABLES = {
    "audits": table(
        doc_id=TEXT,
        decision=TEXT,
        score=REAL,
        consistency_score=REAL,
        checked=TEXT,
        review_reason=TEXT,
        pending_reason=TEXT,
        blockers=SMALL,
        majors=SMALL,
        minors=SMALL,
        dominant_type_overall=TEXT,
        number_of_segments=WHOLE,
        total_pages=WHOLE,
        vendor_signals=TEXTS,
        records=SMALL,
        **SOURCE,
        **VERSIONED,
    ),
    "issues": table(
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
    "repairs": table(doc_id=TEXT, rule=TEXT, place=TEXT, old_value=TEXT, new_value=TEXT, run_id=SMALL),
    "segments": table(
        **_IN_SEGMENT,
        start_page=WHOLE,
        end_page=WHOLE,
        segment_page_count=WHOLE,
        dominant_type=TEXT,
        embedded_types=TEXTS,
        is_confirmed=FLAG,
        run_id=SMALL,
    ),
    "composition": table(**_IN_SEGMENT, **_ENTRY, segment_share=REAL, run_id=SMALL),
    "mixture": table(doc_id=TEXT, **_ENTRY, overall_share=REAL, run_id=SMALL),
    "evidence": table(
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
}
