"""Which documents the model sees, and which it sees first."""

import numpy as np
import polars as pl

from overread.auditor.tables.batch import BatchTables
from overread.auditor.tables.derive import any_of, scatter
from overread.core.hashing import hash_rows
from overread.settings import Policy, Settings

UNCONFIRMED_RISK = 0.3  # on the scale of the score's penalties, between a MAJOR and a BLOCKER
DOUBT_RISK = 0.04  # times the classifier's own doubt, which so only breaks ties


def survivors(batch: BatchTables) -> np.ndarray:
    """Whether each document has text, and no BLOCKER from a rule."""
    blockers = batch.findings.filter(severity="BLOCKER", found_by="rule")
    return np.asarray(has_text(batch) & ~batch.mask(blockers["doc"]))


def review_reasons(batch: BatchTables, settings: Settings) -> pl.Series:
    """For each document, why the model should see it: `all`, `unconfirmed` or `sample`. Null if it should not."""
    is_drawn = draw(batch.items, settings.seed) < settings.triage_sample
    triaged = (
        pl.when(pl.Series(_is_unconfirmed(batch))).then(pl.lit("unconfirmed")).when(is_drawn).then(pl.lit("sample"))
    )
    return pl.select(
        pl.when(pl.Series(survivors(batch))).then(triaged if settings.triage else pl.lit("all"))
    ).to_series()


def draw(documents: pl.DataFrame, seed: int) -> pl.Series:
    """A random number from 0 to 1 for each. It goes by id, so samples ignore order and last from night to night."""
    return pl.Series(hash_rows(documents.select("doc_id"), seed) / 2.0**64)


def has_text(batch: BatchTables) -> np.ndarray:
    return any_of(batch.segments["doc"].to_numpy(), batch.segments["has_text"].fill_null(False).to_numpy(), len(batch))


def risks(batch: BatchTables, policy: Policy) -> pl.Series:
    """How likely a review of each document is to matter."""
    lost = batch.findings["severity"].replace_strict(policy.penalties, return_dtype=pl.Float64).to_numpy()
    primary = batch.entries.filter(presence_level="PRIMARY")
    doubt = (1 - primary["confidence"]).fill_nan(1).fill_null(0).clip(0, 1).to_numpy()
    return pl.Series(
        scatter(np.add, batch.findings["doc"].to_numpy(), lost, len(batch))
        + UNCONFIRMED_RISK * _is_unconfirmed(batch)
        + DOUBT_RISK * scatter(np.maximum, primary["doc"].to_numpy(), doubt, len(batch))
    )


def _is_unconfirmed(batch: BatchTables) -> np.ndarray:
    return any_of(
        batch.segments["doc"].to_numpy(), ~batch.segments["is_confirmed"].fill_null(False).to_numpy(), len(batch)
    )
