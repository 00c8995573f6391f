"""A corpus as a table: Parquet, JSON, JSON Lines, CSV, a workbook or a frame."""

import hashlib
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl

from overread.core.inputs import sheets
from overread.core.inputs.files import File
from overread.core.inputs.reader import Reader
from overread.core.inputs.schema import AFTER_FIELD, ID, PROBLEM, RECORD, TEXT, InputSchema
from overread.core.inputs.spill_buffer import SpillBuffer
from overread.factcheck.columns import first_filled, paper_id
from overread.factcheck.corpus.records import Article, Damaged, Record, screened, year_in

_IDS = ("pmid", "doc_id", "id")
ABSTRACTS = InputSchema(
    noun="abstracts",
    shape=dict.fromkeys(_IDS, ID)
    | dict.fromkeys(["title", "abstract", "doi", "year", "publication_types", "keywords"], TEXT),
    markers=frozenset({"abstract"}),
    key="pmid",
)
_JSON_STRING = r'"(?:[^"\\\x00-\x1f]|\\["\\/bfnrt]|\\u[0-9a-fA-F]{4})*"'


def read(source: File | Any, scratch: Path) -> Iterator[Record]:
    if isinstance(source, File) and source.suffix in sheets.SUFFIXES:
        for rows in sheets.read(source, ABSTRACTS.markers):
            yield from _records(rows, f"{source.path} row " + rows[sheets.ROW].cast(pl.String))
        return
    with TemporaryDirectory(dir=scratch) as folder:
        reader = Reader(ABSTRACTS, [source], SpillBuffer(Path(folder)))
        places = reader.survey(1).select("line", "row")
        for table in reader.stream(np.ones(len(places), bool)):
            rows = pl.DataFrame(table)
            yield from _records(
                rows, f"{reader.names[0]} " + places[rows[RECORD]].select(reader.position()).to_series()
            )


def _records(rows: pl.DataFrame, places: pl.Series) -> Iterator[Record]:
    columns = [
        places,
        first_filled(rows, PROBLEM),
        first_filled(rows, *_IDS).is_not_null(),
        paper_id(rows, *_IDS),
        *(_joined(rows, name, " ") for name in ("title", "abstract")),
        paper_id(rows, "pmid"),
        paper_id(rows, "doi"),
        first_filled(rows, "year"),
        *(_joined(rows, name, "; ").replace("", None) for name in ("publication_types", "keywords")),
    ]
    # The index takes its documents one at a time.
    for place, problem, has_id, given_id, title, abstract, pmid, doi, year, types, keywords in zip(
        *columns, strict=True
    ):
        if problem or not has_id:
            yield Damaged(place, (problem or "has no pmid, doc_id or id").replace(AFTER_FIELD, " "))
        else:
            document_id = given_id or doi or f"paper-{hashlib.sha256(f'{title} {abstract}'.encode()).hexdigest()[:16]}"
            yield from screened(Article(document_id, title, abstract, pmid, doi, year_in(year), types, keywords), {})


def _joined(rows: pl.DataFrame, name: str, separator: str) -> pl.Series:
    """Text that may be given as a list. From JSON, such a list arrives as its JSON text."""
    if name in rows.columns and isinstance(rows[name].dtype, pl.List | pl.Array):
        texts, lists = pl.repeat("", len(rows), eager=True), rows[name].cast(pl.List(pl.String), strict=False)
    else:
        texts = first_filled(rows, name).fill_null("")
        is_list = texts.str.contains(rf"^\[\s*(?:(?:{_JSON_STRING}|null)\s*(?:,\s*(?:{_JSON_STRING}|null)\s*)*)?\]$")
        lists = texts.set(~is_list, None).str.json_decode(pl.List(pl.String))
    return lists.list.eval(pl.element().str.strip_chars()).list.join(separator).str.strip_chars().fill_null(texts)
