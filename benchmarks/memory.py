"""The audit's peak memory as its input grows: python benchmarks/memory.py FOLDER [--copies 1 10]

FOLDER holds classifications.parquet, which is copied under other ids.
"""

import argparse
import sys
import tempfile
from pathlib import Path

from measure import OVERREAD, timed

# In a process of its own, since a child's peak memory starts at its parent's.
COPY = """
import sys, polars as pl
source, copy, target = sys.argv[1:]
pl.scan_parquet(source).with_columns(doc_id=pl.col("doc_id") + f"-{copy}").sink_parquet(target, row_group_size=5000)
"""

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("folder", type=Path)
parser.add_argument("--copies", type=int, nargs="+", default=[1, 10])
options = parser.parse_args()

for copies in options.copies:
    with tempfile.TemporaryDirectory() as scratch:
        inputs = Path(scratch, "in")
        inputs.mkdir()
        for copy in range(copies):
            source, target = options.folder / "classifications.parquet", inputs / f"{copy}.parquet"
            timed([sys.executable, "-c", COPY, source, copy, target])
        for label in ("first run", "unchanged"):
            seconds, memory = timed([*OVERREAD, "audit", inputs, "--store", Path(scratch, "store")])
            print(f"{copies:3} copies, {label:10}{seconds:7.1f} s {memory:7,.0f} MB", flush=True)
