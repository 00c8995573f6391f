"""Compare the audit of a flat table, and `ask` with every reply cached, with merely reading their inputs.

python benchmarks/table_speed.py PAGES.parquet [--documents 1000000] [--rows 200000]

PAGES.parquet has a column `text`, from which the rows to ask about are drawn.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from loopback_model import serve
from measure import OVERREAD, side_by_side, timed

TYPES = pl.Series(["Clinical Note", "Pathology Report", "Radiology Report", "Other"])
DISTINCT_TEXTS = 2000  # so that the cache is quick to fill

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("pages", type=Path)
parser.add_argument("--documents", type=int, default=1_000_000)
parser.add_argument("--rows", type=int, default=200_000)
parser.add_argument("--repeats", type=int, default=3)
options = parser.parse_args()


def splits(documents):
    rng = np.random.default_rng(1)
    owners = np.repeat(np.arange(documents), rng.integers(1, 6, documents))
    rows = pl.DataFrame({"doc": owners, "pages": rng.integers(1, 5, len(owners))})
    end_page = pl.col("pages").cum_sum().over("doc")
    return rows.select(
        doc_id=pl.format("doc-{}", "doc"),
        start_page=end_page - pl.col("pages") + 1,
        end_page=end_page,
        document_type=TYPES.gather(rng.integers(0, len(TYPES), len(rows))),
        confidence=rng.uniform(0.7, 1, len(rows)).round(2),
    )


def compare(name, file, command, store):
    read = [sys.executable, "-c", f"import polars; polars.read_{file.rpartition('.')[2]}({file!r})"]
    (bare, _), (ours, memory) = side_by_side({"read": read, name: command}, store, options.repeats).values()
    print(f"{name:28}{ours:7.2f} s against {bare:5.2f} s {ours / bare:6.1f}x {memory:7,.0f} MB", flush=True)


texts = pl.read_parquet(options.pages, columns=["text"]).unique(maintain_order=True).head(DISTINCT_TEXTS)
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    table = splits(options.documents)
    table.write_parquet("splits.parquet")
    table.write_csv("splits.csv")
    texts.with_row_index("id").write_parquet("distinct.parquet")
    rows = texts.sample(options.rows, with_replacement=True, seed=1).with_row_index("id")
    rows.write_parquet("rows.parquet")

    for file in ("splits.parquet", "splits.csv"):
        compare(f"audit {file}", file, [*OVERREAD, "audit", file, "--store", "audited"], "audited")

    serve({"signed": True})
    question = ["--name", "signed", "--prompt", "Is this signed? {text}", "--field", "signed:bool"]
    ask = [*OVERREAD, "ask", *question, "--model", "ollama/fake", "--concurrency", 32]
    timed([*ask, "distinct.parquet"])
    compare("ask, replies cached", "rows.parquet", [*ask, "rows.parquet", "--redo"], "none")
    compare("ask, rows unchanged", "rows.parquet", [*ask, "rows.parquet"], "none")
