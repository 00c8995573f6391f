"""Finish an examined batch: review it if a model was named, decide, and lay it out as the store's tables."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import polars as pl
import pyarrow as pa

from overread.auditor.decide import decide, number_issues
from overread.auditor.examine import Examined, Examiner
from overread.auditor.flat import Flat
from overread.auditor.memo import Memo
from overread.auditor.replacements import replaced_source
from overread.auditor.review import Reviewer
from overread.auditor.tables import for_store
from overread.auditor.triage import draw, has_text, review_reasons
from overread.config import Settings
from overread.runner import as_stored

ACCEPTED_WITH_PAGES = 300  # in each batch


@dataclass(frozen=True)
class Concluder:
    examiner: Examiner
    reviewer: Reviewer | None
    settings: Settings
    memo: Memo
    older: list[pl.Series] = field(default_factory=list)  # from each batch

    def __call__(self, examined: Examined, advance: Callable[[int], None]) -> dict[str, pa.Table]:
        flat, findings = examined.flat, examined.findings
        self.memo.learn(examined.fingerprints)
        self.older.append(examined.older)
        if not len(flat):
            return {}
        documents = flat.documents.with_columns(
            checked=pl.when(pl.Series(has_text(examined))).then(pl.lit("text")).otherwise(pl.lit("structure")),
            pending_reason=pl.lit(None, pl.String),
            draw=draw(self.settings.seed),
        )
        documents = documents.with_columns(replaced_source=replaced_source(documents))
        if self.reviewer:
            documents, findings = self._reviewed(self.reviewer, examined, documents, advance)
        issues = number_issues(findings, self.examiner.rules)
        audits = decide(documents, issues, self.examiner.policy)
        ids = documents["doc_id"]
        return for_store(replace(flat, pages=self._pages_to_keep(flat, audits))) | {
            "issues": as_stored("issues", issues.with_columns(ids.gather(issues["doc"]))).to_arrow(),
            "repairs": as_stored(
                "repairs", examined.repairs.with_columns(ids.gather(examined.repairs["doc"]))
            ).to_arrow(),
            "audits": as_stored("audits", audits).to_arrow(),
        }

    def _pages_to_keep(self, flat: Flat, audits: pl.DataFrame) -> pl.DataFrame:
        """By default, those that a person is likely to open: the flagged documents', and a random few of the rest."""
        if self.settings.keep_pages != "flagged" or flat.pages.is_empty():
            return flat.pages.clear() if self.settings.keep_pages == "none" else flat.pages
        is_kept = audits.select(
            (pl.col("decision") != "ACCEPT") | (pl.col("draw").rank() <= ACCEPTED_WITH_PAGES)
        ).to_series()
        return flat.pages.filter(is_kept.gather(flat.pages["doc"]))

    def _reviewed(
        self, reviewer: Reviewer, examined: Examined, documents: pl.DataFrame, advance: Callable[[int], None]
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        why = review_reasons(examined, self.examiner, self.settings)
        chosen = why.is_not_null()
        found, failures = reviewer.review(examined.flat, chosen.to_numpy(), advance)
        documents = documents.with_columns(
            review_reason=why,
            pending_reason=failures,
            checked=pl.when(chosen & failures.is_null()).then(pl.lit("model")).otherwise("checked"),
        )
        return documents, pl.concat([examined.findings, reviewer.news(found, examined.findings)], how="diagonal")
