"""Counts of verdicts, and how they compare with the given answers."""

from statistics import fmean
from typing import Any

import polars as pl

from overread.core.statistics import wilson_interval
from overread.factcheck.stages import ANSWERS, BANDS


def summarise(verdicts: pl.DataFrame) -> dict[str, Any]:
    """The measures are over the finished rows that have an answer, and are null if there is none."""

    def counts(column: str, *always: str) -> dict[str, int]:
        found = verdicts[column].drop_nulls().value_counts().sort("count", column, descending=[True, False])
        return dict.fromkeys(always, 0) | dict(found.rows())

    compared = verdicts.filter(pl.col("matches_expected").is_not_null())
    confusion = {expected: dict.fromkeys(ANSWERS, 0) for expected in ANSWERS}
    for expected, evaluation, count in compared.group_by("expected_answer", "evaluation").len().iter_rows():
        confusion[expected][evaluation] = count
    definite = compared.filter(pl.col("evaluation") != "maybe")
    measures = {
        "macro_f1": _macro_f1(confusion),
        "confusion": confusion,
        "accuracy_by_confidence": {band: _accuracy(compared.filter(confidence=band)) for band in BANDS},
        "definite": _accuracy(definite),
    }
    return {
        "statuses": counts("status", "done", "pending", "invalid"),
        "verdicts": counts("evaluation", *ANSWERS),
        "confidence": counts("confidence", *BANDS),
        "bases": counts("basis"),
        "pending_reasons": counts("pending_reason"),
        **_accuracy(compared),
        **(measures if len(compared) else dict.fromkeys(measures)),
        "suspect_labels": len(definite.filter(~pl.col("matches_expected"))),
    }


def _accuracy(rows: pl.DataFrame) -> dict[str, Any]:
    total, right = len(rows), int(rows["matches_expected"].sum())
    return {
        "compared": total,
        "matches": right,
        "accuracy": right / total if total else None,
        "accuracy_interval": [round(end, 4) for end in wilson_interval(right, total)] if total else None,
    }


def _macro_f1(confusion: dict[str, dict[str, int]]) -> float | None:
    """Over the answers that were expected or given at least once."""
    sizes = {name: sum(confusion[name].values()) + sum(row[name] for row in confusion.values()) for name in ANSWERS}
    scores = [2 * confusion[name][name] / size for name, size in sizes.items() if size]
    return fmean(scores) if scores else None
