"""Fit the shipped page model, data/page_model.parquet.

    python training/fit_page_model.py DOCUMENTS.jsonl data/page_model.parquet

DOCUMENTS.jsonl has a document on each line: `source`, `document_type` (one of the five) and `pages`, a list of texts.
data/README.md credits the documents that the shipped weights were fitted to. They are not ours to ship.
"""

import argparse
import json
import random
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import polars as pl

from overread.auditor.learning.fit import Trainer, common_words
from overread.auditor.page_types.model import PageModel
from overread.auditor.types import shipped_types

RUN_THRESHOLD, LABEL_THRESHOLD = 2.5, 3.0
PAGE_CHARACTERS, MOST_PAGES = 1800, 12
LEAST_DOCUMENTS, LEAST_IN_LOWER_CASE = 5, 3
MADE_UP_PAGES = 60  # for each list of cues
TYPES = list(shipped_types().types)

# What any page may carry, whatever its type. The model must learn that it says nothing.
STAMPS = [
    *(
        "Patient: MRN: DOB:",
        "Name:\nMedical Record Number:\nDate of Birth:",
        "MRN DOB",
        "Patient Name: Account No: Sex: Age:",
    ),
    *("Page of", "Printed on by", "Fax Server AM PAGE", "From: To: Fax:", "Confidential"),
]
COVER_LINES = [
    *(
        "To:",
        "From:",
        "Fax:",
        "Phone:",
        "Date:",
        "Re:",
        "Attention:",
        "Pages including cover:",
        "Comments:",
        "Subject:",
    ),
    "Urgent For review Please reply",
    "Enclosed are the medical records that you requested. Call us if you have any questions or if pages are missing.",
    "Please see the attached referral and contact our office to schedule the patient.",
    "This transmission is confidential and intended only for the person named above.",
    "If you have received it in error, please notify the sender at once and destroy all copies of this message.",
]


def paginated(texts: list[str]) -> Iterator[str]:
    """Some sources give a whole document as one text."""
    for text in texts:
        while len(text) > 1.3 * PAGE_CHARACTERS:
            cut = text.rfind("\n", PAGE_CHARACTERS // 2, PAGE_CHARACTERS) + 1 or PAGE_CHARACTERS
            yield text[:cut]
            text = text[cut:]
        if text.strip():
            yield text


def examples(documents: list[dict], rng: random.Random) -> Iterator[dict]:
    """Each page, and its start and a stretch of it as short pages."""
    for number, document in enumerate(documents):
        about = {"doc": number, "source": document["source"], "type": TYPES.index(document["document_type"])}
        for position, text in enumerate(list(paginated(document["pages"]))[:MOST_PAGES]):
            yield about | {"is_first": position == 0, "text": text}
            if len(text) > 700:
                yield about | {"is_first": position == 0, "text": text[: rng.randint(250, 700)]}
                start = text.find("\n", rng.randint(300, len(text) - 300)) + 1 or len(text) // 2
                yield about | {"is_first": False, "text": text[start : start + rng.randint(250, 900)]}


def made_up(rng: random.Random) -> Iterator[dict]:
    """Pages of the shipped cues, and fax covers, for the words that the real documents happen to lack."""
    shipped = shipped_types()
    for name, cues in (*shipped.types.items(), ("Other", shipped.forms)):
        for _ in range(MADE_UP_PAGES):
            title = rng.sample(cues.titles, rng.randint(0, 2))
            body = [*rng.sample(cues.headings, 5), *rng.sample(cues.weak_headings, 2), *rng.sample(cues.phrases, 6)]
            yield {
                "source": "cues",
                "type": TYPES.index(name),
                "is_first": bool(title),
                "text": " ".join([*title, *body]),
            }
    for _ in range(MADE_UP_PAGES):
        title = rng.choice(["Fax", "Fax cover sheet", "Facsimile", "Facsimile transmittal", "Fax transmission"])
        text = "\n".join([title, *rng.sample(COVER_LINES, rng.randint(4, 9))])
        yield {"source": "covers", "type": TYPES.index("Other"), "is_first": True, "text": text}


def ordinary_words(pages: pl.DataFrame) -> pl.DataFrame:
    """A name is hardly ever written in lower case. Nor are headings, so the cues' words count as ordinary too."""
    lower = pages.select("doc", word=pl.col("text").str.extract_all(r"\b[a-z]+\b")).explode("word").unique()
    ordinary = lower.group_by("word").len().filter(pl.col("len") >= LEAST_IN_LOWER_CASE)
    ours = " ".join([*STAMPS, *COVER_LINES, "facsimile transmittal"]).lower().replace(":", " ").split()
    words = common_words(pages, LEAST_DOCUMENTS)
    return words.filter(
        pl.col("word").is_in([*ordinary["word"].drop_nulls(), *ours]),
        pl.col("word").str.contains("[aeiouy]|^(ct|mrn|dna)$"),
    )


def fit(documents: list[dict]) -> PageModel:
    rng = random.Random(0)
    rows = list(examples(documents, rng))
    rows += [row | {"doc": len(documents) + number} for number, row in enumerate(made_up(rng))]
    for row in rows:
        row["text"] = "\n".join([*rng.sample(STAMPS, rng.choice([0, 0, 1, 1, 2])), row["text"]])
    # A large source must not drown the others, since its format would be taken for its type.
    pages = pl.DataFrame(rows).with_columns(weight=pl.len().over("type", "source") ** -0.5)
    return Trainer(pages, ordinary_words(pages), TYPES).model(np.ones(len(pages), bool), RUN_THRESHOLD, LABEL_THRESHOLD)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("documents", type=Path)
    parser.add_argument("output", type=Path)
    arguments = parser.parse_args()
    fit([json.loads(line) for line in arguments.documents.read_text("utf-8").splitlines()]).save(arguments.output)
