"""Which documents the model sees, and which it sees first."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from overread.auditor.batch import Batch
from overread.auditor.derive import any_of, scatter
from overread.auditor.examine import Examined, Examiner
from overread.config import Settings
from overread.hashing import hash_rows

UNCONFIRMED_RISK = 0.3  # on the scale of the score's penalties, between a MAJOR and a BLOCKER
DOUBT_RISK = 0.04  # times the classifier's own doubt, which so only breaks ties


def review_reasons(examined: Examined, examiner: Examiner, settings: Settings) -> pl.Series:
    """For each document, why the model should see it: `all`, `unconfirmed` or `sample`. Null if it should not."""
    flat = examined.flat
    blocking = pl.col("rule").is_in([rule.name for rule in examiner.rules if rule.severity == "BLOCKER"])
    is_eligible = pl.Series(has_text(examined) & ~flat.mask(examined.findings.filter(blocking)["doc"]))
    is_drawn = draw(flat.documents, settings.seed) < settings.triage_sample
    triaged = (
        pl.when(pl.Series(_is_unconfirmed(examined))).then(pl.lit("unconfirmed")).when(is_drawn).then(pl.lit("sample"))
    )
    return flat.documents.select(pl.when(is_eligible).then(triaged if settings.triage else pl.lit("all"))).to_series()


def draw(documents: pl.DataFrame, seed: int) -> pl.Series:
    """A document's lot, from 0 to 1. It goes by id, so samples ignore order and last from night to night."""
    return pl.Series(hash_rows(documents.select("doc_id"), seed % 2**64) / 2.0**64)


def has_text(examined: Examined) -> np.ndarray:
    segments = examined.flat.segments
    return any_of(segments["doc"].to_numpy(), segments["has_text"].fill_null(False).to_numpy(), len(examined.flat))


@dataclass(frozen=True)
class RiskRater:
    """How likely a review is to matter, for each document of a batch that is not done already."""

    examiner: Examiner

    def __call__(self, batch: Batch) -> pl.DataFrame:
        examined = self.examiner(batch)
        flat, policy = examined.flat, self.examiner.policy
        penalties = {"BLOCKER": policy.blocker_penalty, "MAJOR": policy.major_penalty, "MINOR": policy.minor_penalty}
        of_rule = {rule.name: penalties[rule.severity] for rule in self.examiner.rules}
        lost = examined.findings["rule"].replace_strict(of_rule, return_dtype=pl.Float64).to_numpy()
        primary = flat.entries.filter(presence_level="PRIMARY")
        doubt = (1 - primary["confidence"]).fill_nan(1).clip(0, 1).to_numpy()
        risk = (
            scatter(np.add, examined.findings["doc"].to_numpy(), lost, len(flat))
            + UNCONFIRMED_RISK * _is_unconfirmed(examined)
            + DOUBT_RISK * scatter(np.maximum, primary["doc"].to_numpy(), doubt, len(flat))
        )
        return flat.documents.select("doc_id", risk=risk)


def _is_unconfirmed(examined: Examined) -> np.ndarray:
    segments = examined.flat.segments
    return any_of(segments["doc"].to_numpy(), ~segments["is_confirmed"].fill_null(False).to_numpy(), len(examined.flat))
