"""Write a synthetic audit workload: python benchmarks/generate.py OUT --documents 100000 [--pages] [--jsonl]

A pool of distinct documents is built in Python and then repeated under new ids, with every quote made unique.
"""

import argparse
import random
from pathlib import Path

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

POOL = 5000
HEADINGS = {
    "Clinical Note": ["Reason for Visit", "Interval History", "Physical Exam", "Assessment and Plan"],
    "Genomic Report": ["Genomic Findings", "Variant Details", "Genes Tested", "Test Methods"],
    "Pathology Report": ["Specimens Submitted", "Final Diagnosis", "Gross Description", "Microscopic Description"],
    "Radiology Report": ["Reason for Exam", "Technique", "Comparison", "Findings"],
    "Other": ["Fax Cover Sheet", "Number of Pages", "Member ID", "Policy Number"],
}
SYLLABLES = ["ba", "cor", "den", "fi", "gal", "hu", "lem", "mor", "nis", "pra", "que", "ros", "tul", "vex"]
WORDS = [first + second for first in SYLLABLES for second in SYLLABLES]
SERIAL = "@@@@"  # becomes letters that differ in each repeat of the pool


def words(rng, count):
    return " ".join(rng.choices(WORDS, k=count))


def listing(rng, shares, quotes, share_field):
    return [
        {
            "document_type": kind,
            "presence_level": "PRIMARY" if kind in shares else "NO_EVIDENCE",
            "confidence": round(rng.uniform(0.8, 1), 2) if kind in shares else 0.0,
            share_field: shares.get(kind, 0.0),
            "top_evidence": [quotes[kind]] if kind in shares else [],
            "reasoning": words(rng, 12),
        }
        for kind in HEADINGS
    ]


def build(rng, options):
    """One classification and its pages."""
    kinds = rng.sample(
        ["Clinical Note", rng.choice(["Genomic Report", "Pathology Report"]), "Radiology Report", "Other"], 3
    )
    segments, pages, quotes, covered = [], [], {}, dict.fromkeys(HEADINGS, 0)
    for index in range(options.segments or rng.randint(1, 3)):
        kind, first, span = kinds[index % 3], len(pages) + 1, rng.randint(1, 4)
        lines = [f"{heading}: {SERIAL} {words(rng, 12)}." for heading in HEADINGS[kind]]
        pages += ["\n".join([*lines, words(rng, options.page_words // 2)])]
        pages += [words(rng, options.page_words) for _ in range(span - 1)]
        snippet = " ".join(lines[0].split()[:8] + lines[2].split()[-7:]).upper() if options.slow_quotes else lines[0]
        quotes[kind] = {"page": first, "snippet": snippet, "anchors_found": [HEADINGS[kind][0]]}
        covered[kind] += span
        place = {"segment_index": index + 1, "start_page": first, "end_page": len(pages), "segment_page_count": span}
        composition = listing(rng, {kind: 1.0}, quotes, "segment_share")
        segments.append(place | {"dominant_type": kind, "segment_composition": composition})
    shares = {kind: round(count / len(pages), 3) for kind, count in covered.items() if count}
    document = {
        "dominant_type_overall": next(kind for kind in shares if round(max(shares.values()) - shares[kind], 6) <= 0.1),
        "number_of_segments": len(segments),
        "total_pages": len(pages),
        "site": rng.choice(["north", "south", "east"]),
        "segments": segments,
        "document_mixture": listing(rng, shares, quotes, "overall_share"),
    }
    if rng.random() < options.faults:
        entry = next(each for each in segments[0]["segment_composition"] if each["top_evidence"])
        target, change = rng.choice(
            [
                (entry, {"segment_share": 0.9}),
                (entry, {"top_evidence": []}),
                (segments[0], {"segment_page_count": 9}),
                (segments[-1], {"end_page": len(pages) + 2}),
            ]
        )
        target.update(change)
    return document, pages


def generate(options):
    rng, out = random.Random(options.seed), options.out
    size = min(options.documents, max(1, POOL // (options.segments or 1) * 250 // options.page_words))
    documents, pages = zip(*(build(rng, options) for _ in range(size)), strict=True)
    pool = pl.DataFrame(pa.Table.from_pylist(list(documents)))
    encoded = pool.select(json=pl.struct(pl.all()).struct.json_encode())["json"]
    texts = pl.DataFrame({"text": pages}).with_row_index().explode("text")
    texts = texts.with_columns(page_num=pl.int_range(1, pl.len() + 1).over("index"))

    out.mkdir(parents=True, exist_ok=True)
    writers = {}
    for first in range(0, options.documents, size):
        count, serial = min(size, options.documents - first), "".join(rng.choices("bcdfghklm", k=4))
        ids = pl.Series("doc_id", [f"doc-{options.seed}-{first + number:08d}" for number in range(count)])
        records = encoded.head(count).str.replace_all(SERIAL, serial).str.json_decode(pl.Struct(pool.schema))
        tables = {"classifications": records.struct.unnest().insert_column(0, ids)}
        if options.pages:
            rows = texts.filter(pl.col("index") < count)
            tables["pages"] = rows.select(
                ids.gather(rows["index"]), "page_num", pl.col("text").str.replace_all(SERIAL, serial)
            )
        for name, table in tables.items():
            rows = table.to_arrow()
            if name not in writers:
                writers[name] = pq.ParquetWriter(out / f"{name}.parquet", rows.schema, compression="zstd")
            writers[name].write_table(rows)
        if options.jsonl:
            with (out / "classifications.jsonl").open("ab" if first else "wb") as file:
                tables["classifications"].write_ndjson(file)
    for writer in writers.values():
        writer.close()


def parse(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--documents", type=int, default=100_000)
    parser.add_argument("--pages", action="store_true")
    parser.add_argument("--jsonl", action="store_true")
    parser.add_argument("--faults", type=float, default=0.1, help="the fraction of documents with a fault")
    parser.add_argument("--segments", type=int, help="in every document; otherwise 1 to 3")
    parser.add_argument("--page-words", type=int, default=250)
    parser.add_argument("--slow-quotes", action="store_true", help="no quote is a substring of its page")
    parser.add_argument("--seed", type=int, default=1)
    return parser.parse_args(arguments)


if __name__ == "__main__":
    generate(parse())
