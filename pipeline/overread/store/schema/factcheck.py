"""The fact check's tables."""

from overread.store.schema.parts import SMALL, SOURCE, TEXT, VERSIONED, Family, table

FACTCHECK = Family(
    job="factcheck", head="verdicts", key="statement_id", details=("citations",), unfinished="status = 'pending'"
)

TABLES = {
    "verdicts": table(statement_id=TEXT, statement=TEXT, status=TEXT, **SOURCE, **VERSIONED),
    "citations": table(statement_id=TEXT, run_id=SMALL),
}
