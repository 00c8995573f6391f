"""Fit data/judge/calibration.json, after the adapter.

    python training/judge/fit_calibration.py DATA data/judge/calibration.json

The claims that the adapter never saw are searched for, scored and read as in a real run. The numbers are those under
which the three sets' answers are likeliest, with each set weighing the same.
"""

import json
import sys
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from labelled import Dataset, read_all
from scipy.optimize import minimize

from overread import FactChecker, Stages
from overread.factcheck.evidence.weighing import weigh
from overread.factcheck.judges.local.calibration import FEATURES, Calibration
from overread.factcheck.judges.local.judge import LocalJudge
from overread.settings.factcheck import FactCheckSettings

_KEPT = ["document_id", "design", "year", "size", "caution", *FEATURES]
SHRINKAGE = 0.0003  # towards the model's own odds


def readings(dataset: Dataset) -> tuple[pl.DataFrame, pl.DataFrame]:
    """The held-out claims with their answers, and each paper that was read for one and not set aside."""
    claims = pl.DataFrame(
        [{"key": each.id, "statement": each.text, "answer": each.answer} for each in dataset.claims if each.is_held_out]
    )
    judge, read = LocalJudge(FactCheckSettings()), []

    def evaluate(citations: pl.DataFrame) -> pl.DataFrame:
        read.append(citations.filter(pl.col("set_aside").is_null()).select("statement", *_KEPT))
        return judge.evaluate(citations)

    with TemporaryDirectory() as store:
        stages = Stages(evaluate=evaluate)
        FactChecker(
            pl.DataFrame(list(dataset.papers.values())), stages=stages, store=store, split_claims=False
        ).check_unstored(claims["statement"].to_frame())
    return claims, pl.concat(read).unique(["statement", "document_id"]).join(claims["key", "statement"], on="statement")


def as_calibration(values: np.ndarray) -> Calibration:
    return Calibration(*(each.tolist() for each in np.split(values[:-2], 2)), *values[-2:].tolist())


def probabilities(calibration: Calibration, claims: pl.DataFrame, read: pl.DataFrame) -> pl.DataFrame:
    weighed = claims.join(weigh(read.hstack(calibration.stances(read))), on="key", how="left").fill_null(0)
    return calibration.verdicts(weighed)


def fit(claims: pl.DataFrame, read: pl.DataFrame) -> Calibration:
    start = np.array([*np.eye(2, len(FEATURES)).ravel(), 0.08, 0.05])

    def loss(values: np.ndarray) -> float:
        given = pl.coalesce(pl.when(answer=each).then(f"p_{each}") for each in ("yes", "no", "maybe"))
        surprise = (
            probabilities(as_calibration(values), claims, read).group_by("set").agg(-given.clip(1e-6).log().mean())
        )
        return surprise[:, 1].mean() + SHRINKAGE * np.square(values - start).sum()

    bounds = [(None, None)] * (len(start) - 2) + [(0.01, 0.3)] * 2
    return as_calibration(minimize(loss, start, bounds=bounds).x.round(3))


def read_sets(data: Path) -> tuple[pl.DataFrame, pl.DataFrame]:
    tables = [
        [table.with_columns(set=pl.lit(name), key=name + pl.col("key")) for table in readings(dataset)]
        for name, dataset in read_all(data).items()
    ]
    claims, read = map(pl.concat, zip(*tables, strict=True))
    return claims, read


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(asdict(fit(*read_sets(Path(sys.argv[1]))))) + "\n")
