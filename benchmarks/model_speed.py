"""Time the model client against a loopback server that takes a second over each reply.

python benchmarks/model_speed.py [--documents 20000] [--model ollama/fake]
"""

import argparse
import tempfile
from pathlib import Path

from loopback_model import serve
from measure import GENERATE, OVERREAD, timed

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--documents", type=int, default=20_000)
parser.add_argument("--model", default="ollama/fake")
options = parser.parse_args()

serve({"findings": []}, seconds=1)

with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    timed([*GENERATE, folder, "--documents", options.documents, "--pages", "--faults", 0])
    audit = [*OVERREAD, "audit", folder / "classifications.parquet", "--pages", folder / "pages.parquet"]
    audit += ["--model", options.model, "--concurrency", 128, "--store", folder / "store"]
    (folder / "other.toml").write_text("[policy]\nmention_share_max = 0.2")  # redoes every row, from the cache
    for label, command in {"128 in flight": audit, "all cached": [*audit, "--config", folder / "other.toml"]}.items():
        seconds, memory = timed(command)
        print(f"{label:16}{seconds:7.1f} s {options.documents / seconds:8,.0f} documents/s {memory:7,.0f} MB")
