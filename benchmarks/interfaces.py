"""Time every command, call and endpoint at three sizes, and the audit on awkward inputs.

python benchmarks/interfaces.py [--sizes 10 100000 1000000] [--awkward]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from statistics import median

from measure import GENERATE, OVERREAD, timed

NIGHTS = 365
# Each is run at a tenth of its size too, to show that time grows no faster than the input.
AWKWARD = {
    "90% faulty": (200_000, ["--faults", 0.9]),
    "200 segments each, with pages": (500, ["--segments", 200, "--pages"]),
    "pages of 100 kB": (1000, ["--pages", "--page-words", 15_000]),
    "one JSON file each": (20_000, ["--jsonl"]),
    "one Parquet file each": (2000, []),
    "one row group": (500_000, []),
    "shuffled pages": (100_000, ["--pages"]),
    "every quote needs the search": (10_000, ["--pages", "--slow-quotes"]),
}
RESHAPE = {
    "one JSON file each": "for n, line in enumerate(open('classifications.jsonl')): "
    "open(f'in/{n}.json', 'w').write(line)",
    "one Parquet file each": "for n, row in enumerate(read('classifications.parquet').iter_slices(1)): "
    "row.write_parquet(f'in/{n}.parquet')",
    "one row group": "read('classifications.parquet').write_parquet('in/all.parquet', row_group_size=10**9)",
    "shuffled pages": "read('pages.parquet').sample(fraction=1, shuffle=True, seed=1).write_parquet('pages.parquet')",
}
LITERATURE = """
import random, polars as pl
rng = random.Random(0)
words = ["".join(rng.choices("bcdfghklmnprtvaou", k=7)) for _ in range(50_000)]
texts = [" ".join(rng.choices(words, k=140)) + "." for _ in range({abstracts})]
pl.DataFrame({{"id": range(len(texts)), "abstract": texts}}).write_parquet("abstracts.parquet")
pl.DataFrame({{"statement": [text[:71] for text in texts[:{statements}]]}}).write_parquet("statements.parquet")
"""


def python(code):
    return [sys.executable, "-c", code]


def audit_command():
    records = "in" if any(Path("in").glob("*")) else "classifications.parquet"
    return [*OVERREAD, "audit", records, *["--pages", "pages.parquet"] * Path("pages.parquet").exists()]


def commands(size):
    """Seconds for each interface, on a store of `size` documents with no pages."""
    timed([*GENERATE, ".", "--documents", size])
    timed([*GENERATE, "new", "--documents", max(1, size // 100), "--seed", 2])
    Path("in").mkdir()
    Path("classifications.parquet").rename("in/first.parquet")
    yield "audit", timed(audit_command())[0]
    yield "audit, unchanged", timed(audit_command())[0]
    Path("new/classifications.parquet").rename("in/new.parquet")
    yield "audit, 1% new", timed(audit_command())[0]
    for command in ("--help", "rules", "runs", "show doc-1-00000005", "sql top_rules", "diff", "report", "export"):
        yield command.split()[0], timed([*OVERREAD, *command.split()])[0]
    shutil.rmtree("export")
    yield "overread.audit()", timed(python("import overread; overread.audit('in', store='other')"))[0]
    yield from endpoints()
    for command in ("compact", "forget doc-1-00000005"):
        yield command.split()[0], timed([*OVERREAD, *command.split()])[0]
    # A model's own time would hide ours, so the fact check goes as far as its requests.
    timed(python(LITERATURE.format(abstracts=max(10, size // 10), statements=max(10, size // 100))))
    yield "index", timed([*OVERREAD, "index", "abstracts.parquet", "--index", "index"])[0]
    factcheck = [*OVERREAD, "factcheck", "statements.parquet", "--index", "index", "--model", "ollama/any", "--dry-run"]
    yield "factcheck --dry-run", timed(factcheck)[0]


def endpoints():
    with subprocess.Popen([*OVERREAD, "serve", "--port", "0"], stdout=subprocess.PIPE, text=True) as server:
        address, _, token = server.stdout.readline().strip().partition("/?token=")
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
        data = Path(__file__).parents[1] / "data"
        record, bundle = (
            json.loads((data / name).read_text().splitlines()[0]) for name in ("classifications.jsonl", "pages.jsonl")
        )
        requests = {
            "desk: queue": ("/?sample=20", None),
            "desk: document": ("/item?id=doc-1-00000005", None),
            "GET /api/audits": ("/api/audits?offset=5", None),
            "GET /api/runs": ("/api/runs", None),
            "POST /api/audit": ("/api/audit", {"classification": record, "bundle": bundle}),
            "POST /api/reviews": ("/api/reviews", {"item_id": "doc-1-00000005", "reviewer": "benchmark"}),
        }
        for name, (path, body) in requests.items():
            request = urllib.request.Request(address + path, body and json.dumps(body).encode(), headers)
            yield name, typical(lambda request=request: urllib.request.urlopen(request).read())
        server.kill()


def typical(call, repeats=9):
    seconds = []
    for _ in range(repeats):
        started = time.perf_counter()
        call()
        seconds.append(time.perf_counter() - started)
    return median(seconds)


def awkward(name, size):
    timed([*GENERATE, ".", "--documents", size, *AWKWARD[name][1]])
    Path("in").mkdir()
    if name in RESHAPE:
        timed(python(f"from polars import read_parquet as read\n{RESHAPE[name]}"))
    return timed(audit_command())


def nights():
    """A query on the current state after one night, and after a year in which every night replaces every row."""
    import overread

    timed([*GENERATE, ".", "--documents", 2000])
    for night in range(NIGHTS):
        overread.audit("classifications.parquet", seed=night)
        if night == 0:
            yield "after one night", typical(lambda: overread.sql("escalated"))
    yield "after a year", typical(lambda: overread.sql("escalated"))
    timed([*OVERREAD, "compact"])
    yield "after a year, compacted", typical(lambda: overread.sql("escalated"))


def in_scratch(work):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        return work()


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--sizes", type=int, nargs="*", default=[10, 100_000, 1_000_000])
parser.add_argument("--awkward", action="store_true")
parser.add_argument("--nights", action="store_true")
options = parser.parse_args()

columns = [in_scratch(lambda size=size: dict(commands(size))) for size in options.sizes]
for name in columns[0] if columns else ():
    print(f"| {name} | " + " | ".join(f"{column[name]:.2f}" for column in columns) + " |", flush=True)
for name, (size, _) in AWKWARD.items() if options.awkward else ():
    (small, _), (large, memory) = (in_scratch(lambda n=n, name=name: awkward(name, n)) for n in (size // 10, size))
    print(f"| {name} | {size:,} | {small:.1f} | {large:.1f} | {memory:,.0f} |", flush=True)
for name, seconds in in_scratch(lambda: list(nights())) if options.nights else ():
    print(f"{name}: {1000 * seconds:.0f} ms")
