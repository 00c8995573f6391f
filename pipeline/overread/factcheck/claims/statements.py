"""Read statements from any input into one table, with a row and an id for every input row."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import polars.selectors as cs
import pyarrow as pa

from overread.core.inputs import json_decode, reader, sheets
from overread.core.inputs.files import File, find_sources, note_empty
from overread.core.inputs.json_split import PIECE_BYTES
from overread.core.inputs.schema import AFTER_FIELD, ID, KEPT, PROBLEM, TEXT, InputSchema
from overread.core.inputs.spill_buffer import SpillBuffer
from overread.core.items.frame_plan import named_by_content, named_by_place, with_numbered_repeats
from overread.errors import InputError
from overread.factcheck.claims.questions import is_open_question
from overread.factcheck.columns import first_filled, paper_id

SUFFIXES = {".txt", *reader.SUFFIXES, *sheets.SUFFIXES}
MOST_CHARACTERS = 1500  # beyond this, a local model would judge only part of the statement
ANSWERS_NAMED = 5
CONTENT = ("statement", "given_answer")

_TEXTS = ("statement", "question", "claim")
_ANSWERS = ("expected_answer", "answer", "final_decision", "label")
_IDS = ("id", "statement_id")
STATEMENTS = InputSchema(
    noun="statements",
    shape=dict.fromkeys(_IDS, ID) | dict.fromkeys(_TEXTS + _ANSWERS, TEXT),
    markers=frozenset(spell(name) for name in _TEXTS for spell in (str.lower, str.title, str.upper)),
    key="id",
    prose=frozenset(_TEXTS),
    keeps_scalars=True,
)
_SPELLINGS = {
    "yes": "yes y true t support supports supported entailment entails correct",
    "no": "no n false f refute refutes refuted contradict contradicts contradicted contradiction incorrect",
    "maybe": "maybe nei notenoughinfo notenoughinformation noinfo noevidence neutral uncertain unclear inconclusive",
}
_MEANINGS = {spelling: answer for answer, spellings in _SPELLINGS.items() for spelling in spellings.split()}
_KEYED_BY_PMID = re.compile(r'\s*\{\s*"\d+"\s*:\s*\{')
_LINE = "@line"


@dataclass(frozen=True)
class Statements:
    rows: pl.DataFrame
    notes: list[str]


def read_statements(given: reader.Input, avoid: list[Path]) -> Statements:
    """`given` is paths and frames, or a list of mappings."""
    parts = list(given) if isinstance(given, list | tuple) else [given]
    notes: list[str] = []
    if parts and all(isinstance(part, Mapping) for part in parts):
        tables = [_standard(_decoded(parts), None)]
    else:
        sources, notes = find_sources(parts, "statements that are not a list of mappings", SUFFIXES, avoid)
        files = [each for each in sources if isinstance(each, File)]
        read = {file.path: [_standard(rows, file) for rows in _read_file(file) if len(rows)] for file in files}
        notes += note_empty([path for path, chunks in read.items() if not chunks])
        tables = [rows for chunks in read.values() for rows in chunks]
        tables += [_standard(rows, None) for frame in sources[len(files) :] for rows in _read_records(frame)]
    if not sum(map(len, tables)):
        raise InputError(f"{parts[0]}: no statements in it, the input is empty")
    rows, repeat_notes = with_numbered_repeats(pl.concat(tables, how="diagonal_relaxed"), "statement_id")
    return Statements(rows, notes + repeat_notes + _unknown_answers(rows))


def _read_file(file: File) -> Iterator[pl.DataFrame]:
    if not file.size:
        return
    if file.suffix in sheets.SUFFIXES:
        for rows in sheets.read(file, _TEXTS):
            yield rows.rename(lambda name: name if name in (sheets.ROW, PROBLEM) else KEPT + name)
    elif file.suffix == ".txt":
        yield from _read_lines(file)
    elif file.suffix == ".json" and (keyed := _keyed_by_pmid(file)):
        yield _decoded(list(keyed.values())).with_columns(
            pl.Series(name, list(keyed)) for name in ("id", f"{KEPT}pmid")
        )
    else:
        yield from _read_records(file)


def _read_lines(file: File) -> Iterator[pl.DataFrame]:
    first = 1
    with sheets.open_text(file) as text:
        while piece := text.read(PIECE_BYTES) + text.readline():
            if not piece.isspace():
                lines = pl.DataFrame({"statement": piece.split("\n")}).with_row_index(_LINE, first)
                yield lines.filter(pl.col("statement").str.strip_chars() != "")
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


def _read_records(source: Any) -> Iterator[pl.DataFrame]:
    records = reader.Reader(STATEMENTS, [source], SpillBuffer(None))
    try:
        places = records.survey(1).select(pl.col("line").alias(_LINE), pl.col("row").alias(sheets.ROW))
    except reader.EmptyInputError:
        if isinstance(source, File):
            return  # others may have statements
        raise
    for table in records.stream(np.ones(len(places), bool)):
        yield pl.DataFrame(table).hstack(places[: len(table)])
        places = places[len(table) :]


def _decoded(records: list[Any]) -> pl.DataFrame:
    texts = [json.dumps(dict(each) if isinstance(each, Mapping) else each, default=str) for each in records]
    rows = pl.DataFrame(json_decode.decode(pa.array(texts, pa.large_binary()), STATEMENTS))
    return rows.with_row_index(sheets.ROW, 1)


def _standard(rows: pl.DataFrame, file: File | None) -> pl.DataFrame:
    text, answer = pl.col("statement"), pl.col("given_answer")
    table = pl.DataFrame(
        {
            "statement_id": first_filled(rows, *_IDS),
            "statement": first_filled(rows, *_TEXTS),
            "given_answer": first_filled(rows, *_ANSWERS),
            "own_paper": paper_id(rows, "pmid", "doc_id", *_IDS),
            "problem": "The record " + first_filled(rows, PROBLEM).str.replace(f"^(.*){AFTER_FIELD}", "has a $1 that "),
            "source_line": first_filled(rows, _LINE).cast(pl.Int64),
            "source_row": first_filled(rows, sheets.ROW).cast(pl.Int64),
        }
    )
    number = pl.coalesce("source_row", "source_line")
    stand_in = named_by_place(file, number) if file else named_by_content("statement", table, CONTENT)
    unusable = (
        pl.when(text.is_null())
        .then(pl.lit("The statement is blank"))
        .when(text.str.len_chars() > MOST_CHARACTERS)
        .then(pl.lit(f"The statement is over {MOST_CHARACTERS:,} characters; split it into single claims"))
        .when(
            pl.Series(
                [is_open_question(each or "") for each in table["statement"].str.head(MOST_CHARACTERS)],
                dtype=pl.Boolean,
            )
        )
        .then(pl.lit("The question cannot be answered with yes or no"))
    )
    used = {*_IDS, *_TEXTS, *_ANSWERS}
    kept = [name for name in rows.columns if name.startswith(KEPT) and name.removeprefix(KEPT).lower() not in used]
    return table.with_columns(
        pl.col("statement_id").fill_null(stand_in),
        pl.col("problem").fill_null(unusable),
        *_plain(rows.select(kept)),
        *(
            pl.lit(value, pl.String).alias(KEPT + name)
            for name, value in (file.partitions if file else {}).items()
            if KEPT + name not in kept
        ),
        expected_answer=answer.str.to_lowercase()
        .str.replace_all(r"[\s_.-]+", "")
        .replace_strict(_MEANINGS, default=None),
        source=pl.lit(file.path if file else "frame"),
    )


def _plain(kept: pl.DataFrame) -> pl.DataFrame:
    """Numbers, flags and text, which can share a column across files and be written in every format."""
    written = kept.select(~(cs.binary() | cs.duration()))
    return written.with_columns((~(cs.numeric() | cs.boolean())).cast(pl.String))


def _unknown_answers(rows: pl.DataFrame) -> list[str]:
    unknown = rows.filter(pl.col("given_answer").is_not_null(), pl.col("expected_answer").is_null())
    if unknown.is_empty():
        return []
    place = pl.format("line {}", "source_line").fill_null(pl.format("row {}", "source_row"))
    firsts = unknown.unique("given_answer", keep="first", maintain_order=True).head(ANSWERS_NAMED)
    named = firsts.select(pl.format("'{}' ({} {})", pl.col("given_answer").str.head(30), "source", place)).to_series()
    return [f"{len(unknown):,} answer(s) are not yes, no or maybe, and are left out of accuracy: {', '.join(named)}"]
