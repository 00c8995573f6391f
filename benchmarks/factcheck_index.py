"""Index generated abstracts, and measure memory and searches a second.

    python benchmarks/factcheck_index.py WORK_FOLDER --abstracts 1000000

An abstract is 140 words, about what a real one has without its stop words. They are drawn from 300,000 by a
Zipf-Mandelbrot law that puts the commonest in half of the abstracts. A query is 9 words of one abstract.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

VOCABULARY, WORDS, TITLE_WORDS, QUERY_WORDS, SHARD, QUERIES = 300_000, 140, 8, 9, 50_000, 1000


def generate(folder: Path, abstracts: int) -> list[str]:
    """Write the corpus, and return queries."""
    import numpy as np
    import polars as pl

    random = np.random.default_rng(0)
    words = pl.Series(
        ["".join(random.choice(list("bcdfghklmnprtvaou"), size)) for size in random.integers(5, 11, VOCABULARY)]
    )
    weights = (np.arange(VOCABULARY) + 40.0) ** -1.15
    urn = random.choice(VOCABULARY, 1 << 24, p=weights / weights.sum())
    folder.mkdir(parents=True)
    for first in range(0, abstracts, SHARD):
        count = min(SHARD, abstracts - first)
        drawn = words.gather(random.choice(urn, count * WORDS)).reshape((count, WORDS)).arr.to_list()
        title, abstract = drawn.list.head(TITLE_WORDS).list.join(" "), drawn.list.slice(TITLE_WORDS).list.join(" ")
        rows = pl.DataFrame({"id": np.arange(first, first + count), "title": title, "abstract": abstract})
        rows.write_parquet(folder / f"{first:09d}.parquet", compression="lz4")
    return drawn.head(QUERIES).list.tail(QUERY_WORDS).list.join(" ").to_list()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--abstracts", type=int, default=1_000_000)
    arguments = parser.parse_args()
    corpus, folder = arguments.folder / "corpus", arguments.folder / "index"
    # In a process of its own, since a child's peak memory starts from its parent's.
    with ProcessPoolExecutor(1) as pool:
        queries = pool.submit(generate, corpus, arguments.abstracts).result()

    build = subprocess.Popen([sys.executable, "-m", "overread", "index", corpus, "--index", folder], stdout=sys.stderr)
    _, status, usage = os.wait4(build.pid, 0)
    if status:
        sys.exit("the build failed")

    from overread.factcheck.corpus.index import open_index

    index = open_index(folder)
    figures = {
        "abstracts": len(index),
        "build_cpu_seconds": round(usage.ru_utime + usage.ru_stime),
        "build_peak_mb": usage.ru_maxrss >> 10,
        "index_mb": sum(file.stat().st_size for file in folder.iterdir()) >> 20,
    }
    for threads in (1, 2):
        started = time.perf_counter()
        with ThreadPoolExecutor(threads) as pool:
            assert all(len(hits) == 10 for hits in pool.map(lambda query: index.search(query, 10), queries))
        figures[f"searches_a_second_on_{threads}_threads"] = round(len(queries) / (time.perf_counter() - started))
    print(json.dumps(figures, indent=1))


if __name__ == "__main__":
    main()
