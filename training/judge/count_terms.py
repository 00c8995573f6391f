"""Count how common each term is in abstracts in general, for data/judge/term_shares.parquet.

python training/judge/count_terms.py DATA data/judge/term_shares.parquet
"""

import sys
from pathlib import Path

import polars as pl
from labelled import read_all

from overread.factcheck.text.words import terms

LEAST_ABSTRACTS = 4

if __name__ == "__main__":
    data, output = map(Path, sys.argv[1:])
    papers = [paper for dataset in read_all(data).values() for paper in dataset.papers.values()]
    uses = pl.Series("term", [term for paper in papers for term in terms(f"{paper['title']} {paper['abstract']}")])
    counts = uses.value_counts().filter(pl.col("count") >= LEAST_ABSTRACTS).sort("term")
    counts.select("term", share=(pl.col("count") / len(papers)).cast(pl.Float32)).write_parquet(output)
