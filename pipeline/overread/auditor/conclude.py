"""Finish an examined batch: review it if a model was named, decide, and lay it out as the store's tables."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl
import pyarrow as pa

from overread.auditor.decide import decide, number_issues
from overread.auditor.derive import any_of, derive
from overread.auditor.examine import Examined, Examiner
from overread.auditor.review import Reviewer
from overread.auditor.tables import for_store
from overread.inputs.form import KEPT
from overread.store.schema import SCHEMAS


@dataclass(frozen=True)
class Concluder:
    examiner: Examiner
    reviewer: Reviewer | None

    def __call__(self, examined: Examined, advance: Callable[[int], None]) -> dict[str, pa.Table]:
        flat, findings = examined.flat, examined.findings
        if not len(flat):
            return {}
        read = flat.segments["has_text"].fill_null(False).to_numpy()
        has_text = any_of(flat.segments["doc"].to_numpy(), read, len(flat))
        documents = flat.documents.with_columns(
            checked=pl.when(pl.Series(has_text)).then(pl.lit("text")).otherwise(pl.lit("structure")),
            pending_reason=pl.lit(None, pl.String),
        )
        if self.reviewer:
            documents, findings = self._reviewed(self.reviewer, examined, documents, advance)
        issues = number_issues(findings, self.examiner.rules)
        audits = decide(documents, issues, self.examiner.policy)
        ids = documents["doc_id"]
        return for_store(flat) | {
            "issues": _stored("issues", issues.with_columns(ids.gather(issues["doc"]))),
            "repairs": _stored("repairs", examined.repairs.with_columns(ids.gather(examined.repairs["doc"]))),
            "audits": _stored("audits", audits),
        }

    def _reviewed(
        self, reviewer: Reviewer, examined: Examined, documents: pl.DataFrame, advance: Callable[[int], None]
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        flat, findings = examined.flat, examined.findings
        blocking = pl.col("rule").is_in([rule.name for rule in self.examiner.rules if rule.severity == "BLOCKER"])
        survivors = ~flat.mask(findings.filter(blocking)["doc"])
        reviewed = reviewer.review(derive(flat.emptying(~survivors), self.examiner.policy), advance)

        was_asked = pl.col("doc_id").is_in(list(reviewed.outcomes))
        reasons = pl.Series([reviewed.outcomes.get(doc_id) for doc_id in documents["doc_id"]], dtype=pl.String)
        documents = documents.with_columns(
            pending_reason=reasons,
            checked=pl.when(was_asked & reasons.is_null()).then(pl.lit("model")).otherwise("checked"),
        )
        news = reviewer.news(reviewed.findings.filter(reasons.is_null().gather(reviewed.findings["doc"])), findings)
        return documents, pl.concat([findings, news], how="diagonal")


def _stored(table: str, rows: pl.DataFrame) -> pa.Table:
    """The declared columns, and then the kept ones under names that clash with none of them in any letter case."""
    declared = SCHEMAS[table].names
    taken, kept = set(declared), {}
    for column in rows.columns:
        if column.startswith(KEPT) and rows[column].count():
            name = column.removeprefix(KEPT)
            while not name or name.lower() in taken:
                name = f"input_{name}"
            taken.add(name.lower())
            kept[name] = rows[column]
    return rows.select([name for name in declared if name in rows.columns]).hstack(pl.DataFrame(kept)).to_arrow()
