"""Rates with 95% intervals. A document's pages are right or wrong together, so the document is the unit of chance."""

from math import isclose, sqrt
from typing import Any

import numpy as np
import polars as pl
from scipy.special import bdtr, stdtrit

from overread.core.statistics import wilson_interval


def rate(name: str, hits: pl.Series, trials: pl.Series) -> dict[str, Any]:
    """Each has a row for each document. The interval is Wilson's, for as many trials as would vary this much."""
    total = float(trials.sum())
    if not total:
        return {name: None, f"{name}_interval": None, f"{name}_of": 0}
    share, documents = float(hits.sum()) / total, float((trials > 0).sum())
    variance = float(np.square(_influences(hits, trials)).sum())
    effective = min(total, share * (1 - share) / variance) if variance > 1e-18 else documents
    low, high = wilson_interval(share * effective, effective)
    return {name: share, f"{name}_interval": [min(low, share), max(high, share)], f"{name}_of": round(total)}


def rate_of_rows(name: str, rows: pl.DataFrame, is_hit: pl.Expr, document: str = "doc_id") -> dict[str, Any]:
    """Each row is a trial, and the column `document` says whose."""
    by_document = rows.group_by(document).agg(hits=is_hit.sum(), trials=pl.len())
    return rate(name, by_document["hits"], by_document["trials"])


def difference(first: tuple[pl.Series, pl.Series], second: tuple[pl.Series, pl.Series]) -> dict[str, Any] | None:
    """The second rate less the first. Each is hits and trials, of the same documents in the same order."""
    count = len(first[0])
    if count < 2 or not first[1].sum() or not second[1].sum():
        return None
    one, other = (float(hits.sum()) / float(trials.sum()) for hits, trials in (first, second))
    error = sqrt(np.square(_influences(*second) - _influences(*first)).sum() * count / (count - 1))
    margin = float(stdtrit(count - 1, 0.975)) * error
    if isclose(error, 0, abs_tol=1e-12):  # that all documents agree is no proof that the next will: the rule of three
        margin = 3 / int(((first[1] > 0) | (second[1] > 0)).sum())
    return {"difference": other - one, "interval": [max(other - one - margin, -1), min(other - one + margin, 1)]}


def sign_test(wins: int, losses: int) -> float:
    """The chance of a score this lopsided, if each document were as likely to go either way."""
    return min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5))) if wins + losses else 1.0


def _influences(hits: pl.Series, trials: pl.Series) -> np.ndarray:
    """How far each document pulls the rate."""
    own, of = hits.cast(pl.Float64).to_numpy(), trials.cast(pl.Float64).to_numpy()
    return np.asarray((own - of * own.sum() / of.sum()) / of.sum())
