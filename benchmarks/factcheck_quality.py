"""Measure a judge end to end on SciFact (Wadden et al. 2020) or PubMedQA (Jin et al. 2019).

    python benchmarks/factcheck_quality.py scifact corpus.jsonl claims_train.jsonl
    python benchmarks/factcheck_quality.py pubmedqa ori_pqal.json

The local judge's constants were fitted on the rows whose source paper has an even id, so the odd ones are measured
unless --part says otherwise. Splitting by paper keeps a claim and its negation on one side.
"""

import argparse
import json
import math
import time
from collections import Counter
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from overread import FactChecker
from overread.factcheck.corpus.index import open_index
from overread.factcheck.summary import summarise

PARTS = {"held-out": {1}, "tuning": {0}, "all": {0, 1}}
Rows = list[dict[str, Any]]


def scifact(corpus: Path, claims: Path) -> tuple[Path, Rows]:
    rows = []
    for claim in map(json.loads, claims.read_text("utf-8").splitlines()):
        labels = [rationale["label"] for rationales in claim["evidence"].values() for rationale in rationales]
        papers = sorted(set(claim["cited_doc_ids"]))
        rows.append({"id": claim["id"], "claim": claim["claim"], "answer": [*labels, "maybe"][0], "papers": papers})
    return corpus, rows


def pubmedqa(questions: Path) -> tuple[pl.DataFrame, Rows]:
    """The abstracts get their conclusions back, and no titles, which are mostly the questions themselves."""
    records = json.loads(questions.read_text("utf-8")).items()
    abstracts = [{"pmid": pmid, "abstract": [*each["CONTEXTS"], each["LONG_ANSWER"]]} for pmid, each in records]
    return pl.DataFrame(abstracts), [
        {"id": pmid, "claim": each["QUESTION"], "answer": each["final_decision"], "papers": [int(pmid)]}
        for pmid, each in records
    ]


def ndcg_at_10(index: Path, row: dict[str, Any]) -> float:
    """As BEIR scores SciFact: every cited paper is relevant."""
    gains = [1 / math.log2(rank + 2) for rank in range(10)]
    found = [int(article.document_id) for _, article in open_index(index).search(row["claim"], 10)]
    earned = sum(gain for gain, paper in zip(gains, found, strict=False) if paper in row["papers"])
    return earned / sum(gains[: len(row["papers"])])


def calibration(verdicts: pl.DataFrame) -> Rows:
    definite = verdicts.filter(pl.col("evaluation") != "maybe", pl.col("probability").is_not_null())
    bands = definite.group_by(at_least=(pl.col("probability") * 10).floor().clip(5, 9) / 10)
    return bands.agg(pl.len(), right=pl.mean("matches_expected")).sort("at_least").to_dicts()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("set", choices=["scifact", "pubmedqa"])
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--part", choices=PARTS, default="held-out")
    parser.add_argument("--model", default="local")
    parser.add_argument("--limit", type=int)
    parser.add_argument("--skip", type=int, default=0)
    parser.add_argument("--output", type=Path, help="also write the verdicts to this file")
    arguments = parser.parse_args()
    corpus, rows = scifact(*arguments.files) if arguments.set == "scifact" else pubmedqa(*arguments.files)
    rows = [row for row in rows if row["papers"][0] % 2 in PARTS[arguments.part]][arguments.skip :][: arguments.limit]

    with TemporaryDirectory() as store:
        checker = FactChecker(corpus, arguments.model, store=store)
        assert checker.index
        ndcg = fmean(ndcg_at_10(checker.index, row) for row in rows)
        started = time.process_time()
        verdicts = checker.run(rows, arguments.output).verdicts
        seconds = time.process_time() - started

    majority = Counter(verdicts["expected_answer"]).most_common(1)[0][0]
    guesses = verdicts.with_columns(evaluation=pl.lit(majority), matches_expected=pl.col("expected_answer") == majority)
    summary, baseline = summarise(verdicts), summarise(guesses)
    figures = {
        **summary,
        "answered": summary["definite"]["compared"] / len(rows),
        "by_probability": calibration(verdicts),
        "majority": {"answer": majority, "accuracy": baseline["accuracy"], "macro_f1": baseline["macro_f1"]},
        "ndcg_at_10": ndcg,
        "cpu_seconds_each": seconds / len(rows),  # with loading the models
    }
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
