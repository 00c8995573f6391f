"""The fact check's tables."""

from overread.store.schema.parts import FLAG, REAL, SMALL, SOURCE, TEXT, TIME, VERSIONED, Family, table

FACTCHECK = Family(
    job="factcheck", head="verdicts", key="statement_id", details=("citations",), unfinished="status = 'pending'"
)

TABLES = {
    "verdicts": table(
        statement_id=TEXT,
        statement=TEXT,
        status=TEXT,
        evaluation=TEXT,
        reason=TEXT,
        confidence=TEXT,
        probability=REAL,
        basis=TEXT,
        expected_answer=TEXT,
        given_answer=TEXT,
        matches_expected=FLAG,
        documents_reviewed=SMALL,
        supporting_citations=SMALL,
        contradicting_citations=SMALL,
        neutral_citations=SMALL,
        pending_reason=TEXT,
        model=TEXT,
        timestamp=TIME,
        **SOURCE,
        **VERSIONED,
    ),
    "citations": table(
        statement_id=TEXT,
        position=SMALL,
        document_id=TEXT,
        pmid=TEXT,
        doi=TEXT,
        title=TEXT,
        year=SMALL,
        citation_text=TEXT,
        start=SMALL,
        end=SMALL,
        relevance_score=REAL,
        stance=TEXT,
        run_id=SMALL,
    ),
}
