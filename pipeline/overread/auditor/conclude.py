"""Finish an examined batch: review it if a model was named, decide, and lay it out as the store's tables."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl
import pyarrow as pa

from overread.auditor.batch import Batch
from overread.auditor.decide import decide, number_issues
from overread.auditor.examine import Examined, Examiner, with_plan
from overread.auditor.flat import kept_columns
from overread.auditor.memo import Memo
from overread.auditor.replacements import replaced_source
from overread.auditor.review import Reviewer, news
from overread.auditor.standing import standing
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
    run_id: int
    older: list[pl.Series] = field(default_factory=list)  # from each batch

    def __call__(self, examined: Examined, advance: Callable[[int], None]) -> dict[str, pa.Table]:
        flat, findings, rules = examined.flat, examined.findings, self.examiner.rules
        self.memo.learn(examined.fingerprints)
        self.older.append(examined.older)
        if not len(flat):
            return {}
        documents, by_model = self._reviewed(examined, advance)
        if len(by_model):
            findings = pl.concat([findings, news(by_model, findings, rules)], how="diagonal")
        documents = self._with_depth(documents, has_text(examined))
        documents = documents.with_columns(
            replaced_source=replaced_source(documents), draw=draw(documents, self.settings.seed)
        )
        issues = number_issues(findings, rules)
        audits = decide(documents, issues, self.examiner.policy)
        ids, repairs = documents["doc_id"], examined.repairs
        return for_store(replace(flat, pages=self._pages_to_keep(examined, audits))) | {
            "issues": as_stored("issues", issues.with_columns(ids.gather(issues["doc"]))).to_arrow(),
            "repairs": as_stored("repairs", repairs.with_columns(ids.gather(repairs["doc"]))).to_arrow(),
            "audits": as_stored("audits", audits).to_arrow(),
        }

    def _reviewed(self, examined: Examined, advance: Callable[[int], None]) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The documents with how their reviews went, and the findings of each one's latest finished review."""
        flat = examined.flat
        earlier = examined.standing.findings(flat, "model")
        if not self.reviewer:
            return flat.documents.with_columns(pending_reason=pl.lit(None, pl.String), is_reviewed=False), earlier
        why = review_reasons(examined, self.examiner, self.settings)
        found, failures = self.reviewer.review(flat, why.is_not_null().to_numpy(), advance)
        is_reviewed = why.is_not_null() & failures.is_null()
        documents = flat.documents.with_columns(review_reason=why, pending_reason=failures, is_reviewed=is_reviewed)
        return documents, pl.concat([found, earlier.filter(~is_reviewed.gather(earlier["doc"]))], how="diagonal")

    def _with_depth(self, documents: pl.DataFrame, has_text: np.ndarray) -> pl.DataFrame:
        """Which runs made each document's checks against its pages and by a model, and how far that takes it."""
        checks_text = pl.col("is_sound") & self.examiner.has_pages
        earlier_text = standing(documents, "keeps_text", "text_run_id")
        earlier_review = standing(documents, "is_unchanged", "model_run_id")
        had_text = standing(documents, "keeps_text", "checked").cast(pl.String) != "structure"
        return documents.with_columns(
            text_run_id=pl.when(checks_text).then(self.run_id).otherwise(earlier_text),
            model_run_id=pl.when("is_reviewed").then(self.run_id).otherwise(earlier_review),
        ).with_columns(
            checked=pl.when(pl.col("model_run_id").is_not_null())
            .then(pl.lit("model"))
            .when(pl.lit(has_text) | had_text)
            .then(pl.lit("text"))
            .otherwise(pl.lit("structure"))
        )

    def _pages_to_keep(self, examined: Examined, audits: pl.DataFrame) -> pl.DataFrame:
        """By default, those that a person is likely to open: the flagged documents', and a random few of the rest."""
        pages = examined.flat.pages
        if self.settings.keep_pages == "none":
            return pages.clear()
        if not self.examiner.has_pages:
            return examined.standing.pages(examined.flat)
        if self.settings.keep_pages == "all":
            return pages
        is_kept = (pl.col("decision") != "ACCEPT") | (pl.col("draw").rank() <= ACCEPTED_WITH_PAGES)
        return pages.filter(audits.select(is_kept).to_series().gather(pages["doc"]))


def as_pending(batch: Batch, error: str) -> dict[str, pa.Table]:
    """The row of a document that our own code failed on."""
    rows = with_plan(kept_columns(batch.classifications), batch.plan).with_columns(
        decision=pl.lit("PENDING"), pending_reason=pl.lit(f"Overread failed on it: {error}"), fingerprint=0
    )
    return {"audits": as_stored("audits", rows).to_arrow()}
