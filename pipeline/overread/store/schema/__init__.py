"""The stored tables."""

from overread.store.schema import audit, factcheck
from overread.store.schema.audit import AUDIT
from overread.store.schema.factcheck import FACTCHECK
from overread.store.schema.parts import FLAG, REAL, SMALL, TEXT, TEXTS, TIME, WHOLE, Family, table

__all__ = ["AUDIT", "FACTCHECK", "FAMILIES", "FAMILY_OF", "FORMAT_VERSION", "SCHEMAS", "Family"]

FORMAT_VERSION = 2
FAMILIES = (AUDIT, FACTCHECK)
FAMILY_OF = {table: family for family in FAMILIES for table in family.tables}

SCHEMAS = {
    **audit.TABLES,
    **factcheck.TABLES,
    "model_calls": table(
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
        cost=REAL,
        cached=FLAG,
        in_batch=FLAG,
        outcome=TEXT,
    ),
    "reviews": table(
        review_id=TEXT,
        job=TEXT,
        item_id=TEXT,
        reviewer=TEXT,
        reviewed_at=TIME,
        action=TEXT,
        label=TEXT,
        segment_labels=TEXTS,
        upheld_rules=TEXTS,
        rejected_rules=TEXTS,
        note=TEXT,
        blind=FLAG,
        given_label=TEXT,
        machine_answer=TEXT,
        item_version=TEXT,
    ),
    "runs": table(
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
