"""Read statements from any input into one table, with a row and an id for every input row."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import polars.selectors as cs
import pyarrow as pa

from overread.core.inputs import json_decode, reader, sheets
from overread.core.inputs.files import File, find_sources, note_empty
from overread.core.inputs.json_split import PIECE_BYTES
from overread.core.inputs.schema import AFTER_FIELD, ID, KEPT, PROBLEM, TEXT, InputSchema
from overread.core.inputs.survey import EmptyInputError, Survey
from overread.core.items.frame_plan import named_by_content, named_by_place, with_numbered_repeats
from overread.errors import InputError
from overread.factcheck.claims.answers import ANSWER_COLUMNS, with_answers
from overread.factcheck.claims.choices import CHOICE_COLUMNS
from overread.factcheck.claims.references import PAPER_COLUMNS, with_sources
from overread.factcheck.columns import (
    also_reading,
    find_column,
    first_filled,
    joined,
    paper_id,
    sheet_rows,
    with_our_names,
)
from overread.settings.factcheck import CORPUS_COLUMNS, STATEMENT_COLUMNS, FactCheckSettings

SUFFIXES = {".txt", *reader.SUFFIXES, *sheets.SUFFIXES}
MOST_CHARACTERS = 50_000
ANSWERS_NAMED = 5
CONTENT = ("statement", "given_answer")

_TEXTS = ("statement", "question", "claim")
_IDS = ("id", "statement_id")
STATEMENTS = InputSchema(
    noun="statements",
    shape=dict.fromkeys(_IDS, ID) | dict.fromkeys(_TEXTS + ANSWER_COLUMNS, TEXT),
    markers=frozenset(spell(name) for name in _TEXTS for spell in (str.lower, str.title, str.upper)),
    key="id",
    prose=frozenset(_TEXTS),
    keeps_scalars=True,
)
_KEYED_BY_PMID = re.compile(r'\s*\{\s*"\d+"\s*:\s*\{')
_LINE = "@line"


@dataclass(frozen=True)
class Statements:
    rows: pl.DataFrame
    notes: list[str]


def read_statements(given: reader.Input, avoid: list[Path], settings: FactCheckSettings | None = None) -> Statements:
    """`given` is paths and frames, or a list of mappings."""
    settings = settings or FactCheckSettings()
    parts = list(given) if isinstance(given, list | tuple) else [given]
    notes: list[str] = []
    chunks: list[tuple[pl.DataFrame, File | None]]
    if parts and all(isinstance(part, Mapping) for part in parts):
        chunks = [(_decoded(parts, settings), None)]
    else:
        sources, notes = find_sources(parts, "statements that are not a list of mappings", SUFFIXES, avoid)
        files = [each for each in sources if isinstance(each, File)]
        chunks = [(rows, file) for file in files for rows in _read_file(file, settings) if len(rows)]
        filled = {file.path for _, file in chunks if file}
        notes += note_empty([file.path for file in files if file.path not in filled])
        chunks += [(rows, None) for frame in sources[len(files) :] for rows in _read_records(frame, settings)]
    if not sum(len(rows) for rows, _ in chunks):
        raise InputError(f"{parts[0]}: no statements in it, the input is empty")
    _ensure_columns([rows for rows, _ in chunks], settings)
    tables = [_standard(rows, file, settings) for rows, file in chunks]
    rows, repeat_notes = with_numbered_repeats(pl.concat(tables, how="diagonal_relaxed"), "statement_id")
    return Statements(rows, notes + repeat_notes + _unknown_answers(rows))


def _headings(settings: FactCheckSettings) -> dict[str, str]:
    return {name: heading for name, heading in settings.columns.items() if name in STATEMENT_COLUMNS}


def _ensure_columns(chunks: list[pl.DataFrame], settings: FactCheckSettings) -> None:
    """A heading for an id may be meant for the corpus."""
    named = [heading for name, heading in _headings(settings).items() if name not in CORPUS_COLUMNS]
    for heading in filter(None, [*named, settings.source_column]):
        if not any(find_column(rows, heading) for rows in chunks):
            filled = [each.name for rows in chunks for each in rows if each.count()]
            found = dict.fromkeys(name.removeprefix(KEPT) for name in filled)
            listed = ", ".join(name for name in found if not name.startswith("@"))
            raise InputError(f"the statements have nothing in a column named {heading}; their columns are {listed}")


def _schema(source: Any, settings: FactCheckSettings) -> InputSchema:
    """Choices, sources and cited papers may be lists, which are otherwise not read."""
    sources = PAPER_COLUMNS if settings.is_against_papers else filter(None, [settings.against])
    wanted = [*CHOICE_COLUMNS, *sources, *_headings(settings).values()]
    return also_reading(STATEMENTS, source, wanted, settings.columns.get("statement"))


def _read_file(file: File, settings: FactCheckSettings) -> Iterator[pl.DataFrame]:
    if not file.size:
        return
    if file.suffix in sheets.SUFFIXES:
        yield from sheet_rows(file, _TEXTS, settings.columns.get("statement"))
    elif file.suffix == ".txt":
        yield from _read_lines(file)
    elif file.suffix == ".json" and (keyed := _keyed_by_pmid(file)):
        rows = _decoded(list(keyed.values()), settings).drop("pmid", f"{KEPT}pmid", strict=False)
        yield rows.with_columns(pl.Series(name, list(keyed)) for name in ("id", "pmid"))
    else:
        yield from _read_records(file, settings)


def _read_lines(file: File) -> Iterator[pl.DataFrame]:
    first = 1
    with sheets.open_text(file) as text:
        while piece := text.read(PIECE_BYTES) + text.readline():
            if not piece.isspace():
                lines = pl.DataFrame({"statement": piece.split("\n")}).with_row_index(_LINE, first)
                yield lines.filter(sheets.is_filled(pl.col("statement")))
            first += piece.count("\n")


def _keyed_by_pmid(file: File) -> dict[str, Any] | None:
    """The records of a file laid out like PubMedQA's."""
    with file.open() as stream:
        if not _KEYED_BY_PMID.match(stream.read(256).decode("utf-8-sig", "replace")):
            return None
    with sheets.open_text(file) as text:
        try:
            return dict(json.load(text))
        except json.JSONDecodeError as error:
            raise InputError(f"{file.path} line {error.lineno}: not valid JSON ({error.msg})") from None


def _read_records(source: Any, settings: FactCheckSettings) -> Iterator[pl.DataFrame]:
    try:
        survey = Survey(reader.Reader(_schema(source, settings), [source]))
    except EmptyInputError:
        if isinstance(source, File):
            return  # others may have statements
        raise
    places = survey.frame().select(pl.col("line").alias(_LINE), pl.col("row").alias(sheets.ROW))
    for table in survey.stream():
        yield pl.DataFrame(table).hstack(places[: len(table)])
        places = places[len(table) :]


def _decoded(records: list[Any], settings: FactCheckSettings) -> pl.DataFrame:
    texts = [json.dumps(dict(each) if isinstance(each, Mapping) else each, default=str) for each in records]
    names = {str(name) for each in records if isinstance(each, Mapping) for name in each}
    schema = _schema(pl.DataFrame(schema=sorted(names)), settings)
    rows = pl.DataFrame(json_decode.decode(pa.array(texts, pa.large_binary()), schema))
    return rows.with_row_index(sheets.ROW, 1)


def _standard(rows: pl.DataFrame, file: File | None, settings: FactCheckSettings) -> pl.DataFrame:
    own_text = joined(rows, find_column(rows, settings.source_column), "\n\n") if settings.source_column else None
    rows = with_our_names(rows, _headings(settings))
    table = pl.DataFrame(
        {
            "statement_id": first_filled(rows, *_IDS),
            "statement": first_filled(rows, *_TEXTS),
            "own_paper": paper_id(rows, "pmid", "doc_id", *_IDS),
            "problem": "The record " + first_filled(rows, PROBLEM).str.replace(f"^(.*){AFTER_FIELD}", "has a $1 that "),
            "source_line": first_filled(rows, _LINE).cast(pl.Int64),
            "source_row": first_filled(rows, sheets.ROW).cast(pl.Int64),
        }
    )
    length = pl.max_horizontal(table["statement"].str.len_chars(), first_filled(rows, *ANSWER_COLUMNS).str.len_chars())
    unusable = (
        pl.when(pl.col("statement").is_null())
        .then(pl.lit("The statement is blank"))
        .when(length > MOST_CHARACTERS)
        .then(pl.lit(f"The text is over {MOST_CHARACTERS:,} characters; divide it among several rows"))
    )
    table = with_answers(table.with_columns(pl.col("problem").fill_null(unusable)), rows, settings.answers)
    table = with_sources(table, rows, own_text, settings)

    number = pl.coalesce("source_row", "source_line")
    stand_in = named_by_place(file, number) if file else named_by_content("statement", table, CONTENT)
    kept = _kept(rows)
    partitions = {KEPT + name: value for name, value in (file.partitions if file else {}).items()}
    return table.with_columns(
        pl.col("statement_id").fill_null(stand_in),
        *kept,
        *(pl.lit(value, pl.String).alias(name) for name, value in partitions.items() if name not in kept.columns),
        source=pl.lit(file.path if file else "frame"),
    )


def _kept(rows: pl.DataFrame) -> pl.DataFrame:
    """The other numbers, flags and texts, which can share a column across files and be written in every format."""
    used = {*_IDS, *_TEXTS, *ANSWER_COLUMNS}
    names = {each.name: each.name.removeprefix(KEPT) for each in rows if each.count()}
    others = {name: column for column, name in names.items() if name.lower() not in used and not name.startswith("@")}
    written = rows.select(rows[column].alias(KEPT + name) for name, column in others.items())
    written = written.select(~(cs.binary() | cs.duration() | cs.nested()))
    return written.with_columns((~(cs.numeric() | cs.boolean())).cast(pl.String))


def _unknown_answers(rows: pl.DataFrame) -> list[str]:
    unknown = rows.filter(
        pl.col("given_answer").is_not_null(), pl.coalesce("expected_answer", "checked_answer").is_null()
    )
    if unknown.is_empty():
        return []
    place = pl.format("line {}", "source_line").fill_null(pl.format("row {}", "source_row"))
    firsts = unknown.unique("given_answer", keep="first", maintain_order=True).head(ANSWERS_NAMED)
    named = firsts.select(pl.format("'{}' ({} {})", pl.col("given_answer").str.head(30), "source", place)).to_series()
    return [
        f"{len(unknown):,} answer(s) are not yes, no or maybe, and are left out of accuracy: {', '.join(named)}. "
        "Say what they mean, as in --answers 0=no,1=yes"
    ]
