"""Measure a judge end to end, on the probes or on the held-out claims of a labelled set.

    python benchmarks/factcheck_quality.py probes benchmarks/probes
    python benchmarks/factcheck_quality.py scifact DATA/scifact

training/judge/labelled.py says which files each set has, and which claims are held out.
"""

import argparse
import json
import math
import sys
import time
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from overread import FactChecker
from overread.factcheck.corpus.index import open_index
from overread.factcheck.summary import summarise

sys.path.append(str(Path(__file__).parents[1] / "training" / "judge"))
import labelled

SURE = 0.9


def check(corpus: Any, statements: Any, arguments: argparse.Namespace, store: str) -> tuple[pl.DataFrame, dict]:
    checker = FactChecker(corpus, arguments.model, store=store)
    started = time.process_time()
    verdicts = checker.run(statements, arguments.output).verdicts
    return verdicts, {"cpu_seconds_each": (time.process_time() - started) / len(verdicts)}  # with loading the models


def sure_verdicts(verdicts: pl.DataFrame, is_right: pl.Expr) -> dict[str, Any]:
    return (
        verdicts.filter(pl.col("probability") >= SURE)
        .select(sure=pl.len(), right_of_sure=is_right.mean())
        .row(0, named=True)
    )


def on_probes(arguments: argparse.Namespace, store: str) -> dict[str, Any]:
    verdicts, figures = check(
        arguments.folder / "abstracts.jsonl", arguments.folder / "statements.jsonl", arguments, store
    )
    is_defensible = pl.col("evaluation").is_in(pl.col("accept").str.split(" "))
    answered = verdicts.filter(pl.col("evaluation") != "maybe")
    wrong = answered.filter(~is_defensible)
    return (
        figures
        | sure_verdicts(verdicts, is_defensible)
        | {
            "probes": len(verdicts),
            "answered": len(answered),
            "wrong": len(wrong),
            "wrong_by_kind": dict(wrong["kind"].value_counts(sort=True).rows()),
            "controls_right": verdicts.filter(kind="control")["matches_expected"].mean(),
        }
    )


def on_labelled(arguments: argparse.Namespace, store: str) -> dict[str, Any]:
    dataset = getattr(labelled, arguments.set)(arguments.folder)
    claims = [claim for claim in dataset.claims if claim.is_held_out]
    rows = [{"id": claim.id, "statement": claim.text, "answer": claim.answer} for claim in claims]
    verdicts, figures = check(pl.DataFrame(list(dataset.papers.values())), rows, arguments, store)
    (index,) = Path(store, "indexes").iterdir()
    summary = summarise(verdicts)
    return (
        figures
        | sure_verdicts(verdicts, pl.col("matches_expected"))
        | {
            **{name: summary[name] for name in ("compared", "accuracy", "macro_f1", "definite", "confusion", "bases")},
            "answered": summary["definite"]["compared"] / len(rows),
            "ndcg_at_10": fmean(ndcg_at_10(index, claim) for claim in claims if claim.stances),
        }
    )


def ndcg_at_10(index: Path, claim: labelled.Claim) -> float:
    gains = [1 / math.log2(rank + 2) for rank in range(10)]
    found = [article.document_id for _, article in open_index(index).search(claim.text, 50)]
    earned = sum(gain for gain, paper in zip(gains, found, strict=False) if paper in claim.stances)
    return earned / sum(gains[: len(claim.stances)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", choices=["probes", "scifact", "trials", "pubmedqa"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="local")
    parser.add_argument("--output", type=Path, help="also write the verdicts to this file")
    arguments = parser.parse_args()
    with TemporaryDirectory() as store:
        print(json.dumps((on_probes if arguments.set == "probes" else on_labelled)(arguments, store)))


if __name__ == "__main__":
    main()
