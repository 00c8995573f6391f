"""A corpus as a table: Parquet, JSON, JSON Lines, CSV, a workbook or a frame."""

import hashlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl

from overread.core.executors import local_executor
from overread.core.inputs import sheets
from overread.core.inputs.files import File
from overread.core.inputs.reader import Reader
from overread.core.inputs.schema import AFTER_FIELD, ID, PROBLEM, RECORD, TEXT, InputSchema
from overread.core.inputs.survey import Survey
from overread.factcheck.columns import (
    also_reading,
    find_column,
    first_filled,
    joined,
    paper_id,
    sheet_rows,
    with_our_names,
)
from overread.factcheck.corpus.records import Article, Damaged, Record, screened, year_in

_IDS = ("pmid", "doc_id", "id")
ABSTRACTS = InputSchema(
    noun="abstracts",
    shape=dict.fromkeys(_IDS, ID)
    | dict.fromkeys(["title", "abstract", "doi", "year", "publication_types", "keywords"], TEXT),
    markers=frozenset({"abstract"}),
    key="pmid",
)


def read(source: File | Any, scratch: Path, headings: Mapping[str, str]) -> Iterator[Record]:
    """`headings` are the user's own, by our names."""
    if isinstance(source, File) and source.suffix in sheets.SUFFIXES:
        for rows in sheet_rows(source, ABSTRACTS.markers, headings.get("abstract")):
            places = f"{source.path} row " + rows[sheets.ROW].cast(pl.String)
            yield from _records(with_our_names(rows, headings), places)
        return
    with TemporaryDirectory(dir=scratch) as folder:
        reader = Reader(schema_of(source, headings), [source], Path(folder))
        survey = Survey(reader, local_executor(1))
        surveyed = survey.frame().select("line", "row")
        for table in survey.stream():
            rows = with_our_names(pl.DataFrame(table), headings)
            yield from _records(
                rows, f"{reader.names[0]} " + surveyed[rows[RECORD]].select(reader.position()).to_series()
            )


def schema_of(source: File | Any, headings: Mapping[str, str]) -> InputSchema:
    return also_reading(ABSTRACTS, source, headings.values(), headings.get("abstract"))


def _records(rows: pl.DataFrame, places: pl.Series) -> Iterator[Record]:
    columns = [
        places,
        first_filled(rows, PROBLEM),
        first_filled(rows, *_IDS).is_not_null(),
        paper_id(rows, *_IDS),
        *(joined(rows, find_column(rows, name), " ") for name in ("title", "abstract")),
        paper_id(rows, "pmid"),
        paper_id(rows, "doi"),
        first_filled(rows, "year"),
        *(joined(rows, find_column(rows, name), "; ").replace("", None) for name in ("publication_types", "keywords")),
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
