"""Read an input twice: a light survey to plan the work, then a stream of full records."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import count, groupby
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from overread.errors import InputError, first_line
from overread.inputs import columnar, json_decode, json_split
from overread.inputs.fields import as_id
from overread.inputs.files import File, find
from overread.inputs.form import KEPT, RECORD, Form
from overread.inputs.shelf import Shelf
from overread.threads import map_ahead

Input = Any  # a path, a folder, a glob, a polars, Arrow or pandas frame, or a list of these

SUFFIXES = {".parquet", ".pq", ".json", ".jsonl", ".ndjson"}
_PLACES = pl.Schema({"source": pl.Int32, "line": pl.Int64, "size": pl.Int32, "recognised": pl.Boolean})


@dataclass
class _Chunk:
    """Consecutive records, decoded and on the shelf, or still in their Parquet file."""

    places: pl.DataFrame  # _PLACES and the form's surveyed fields
    content: int | columnar.Parquet
    first_record: int = 0


@dataclass
class Reader:
    """The records of one input, numbered in the order of `survey`."""

    form: Form
    sources: list[Any]  # Files and frames
    shelf: Shelf
    notes: list[str] = field(default_factory=list)
    _chunks: list[_Chunk] = field(default_factory=list)

    @classmethod
    def open(cls, given: Input, form: Form, scratch: Path | None = None, avoid: Sequence[Path] = ()) -> "Reader":
        parts = list(given) if isinstance(given, list | tuple) else [given]
        frames = [part for part in parts if columnar.is_frame(part)]
        paths = [part for part in parts if isinstance(part, str | os.PathLike)]
        if not parts or len(frames) + len(paths) < len(parts):
            raise InputError(f"{form.noun} must be a path, a folder, a glob, a frame, or a list of these")
        listing = find(paths, SUFFIXES, avoid)
        reader = cls(form, [*listing.files, *frames], Shelf(scratch))
        if passed := listing.passed_over:
            reader.notes.append(f"{len(passed):,} file(s) of other formats were passed over, such as {passed[0]}")
        return reader

    def leave_to(self, other: "Reader") -> None:
        """Give up the files that were only found here and are also the other input's, unless that leaves none."""
        theirs = set(other.names)
        own = [each for each in self.sources if not isinstance(each, File) or each.named or each.path not in theirs]
        self.sources = own or self.sources

    @property
    def names(self) -> list[str]:
        frames = (f"frame{number if number > 1 else ''}" for number in count(1))
        return [source.path if isinstance(source, File) else next(frames) for source in self.sources]

    @property
    def stems(self) -> pl.Series:
        named = zip(self.sources, self.names, strict=True)
        return pl.Series([source.stem if isinstance(source, File) else name for source, name in named])

    @staticmethod
    def position() -> pl.Expr:
        """Where a surveyed record is in its source."""
        return pl.format("line {}", "line").fill_null(pl.format("row {}", "row"))

    def place(self, records: pl.DataFrame) -> str:
        """Where the first of some surveyed records is."""
        return f"{self.names[records['source'][0]]} {records.head(1).select(self.position()).item()}"

    def survey(self, workers: int) -> pl.DataFrame:
        """One row per record: its source, row, line and size, and the form's surveyed fields as text."""
        total = 0
        for places, content in map_ahead(lambda task: task(), self._survey_tasks(), workers):
            content = self.shelf.put(content) if isinstance(content, pa.Table) else content
            self._chunks.append(_Chunk(places, content, total))
            total += len(places)
        if not total:
            raise InputError(f"{self._place_of_all()}: no {self.form.noun} in it, the input is empty")
        records = pl.concat([chunk.places for chunk in self._chunks], rechunk=True)
        self._ensure_kind(records)
        return records.drop("recognised").with_columns(row=pl.int_range(1, pl.len() + 1).over("source"))

    def stream(self, wanted: np.ndarray) -> Iterator[pa.Table]:
        """The surveyed records again, in full, leaving out the chunks in which none is wanted."""
        for chunk in self._chunks:
            start = chunk.first_record
            if not wanted[start : start + len(chunk.places)].any():
                continue
            content = chunk.content
            for table in [self.shelf.get(content)] if isinstance(content, int) else content.read():
                if not isinstance(content, int):
                    content.file.ensure_unchanged()
                yield table.append_column(RECORD, pa.array(np.arange(start, start + len(table))))
                start += len(table)

    def partitions(self) -> pl.DataFrame:
        """The Hive partition values of each source, as kept columns."""
        values = [source.partitions if isinstance(source, File) else {} for source in self.sources]
        names = sorted({name for partitions in values for name in partitions if self.form.keeps(name)})
        return pl.DataFrame([pl.Series(KEPT + name, [each.get(name) for each in values], pl.String) for name in names])

    def _survey_tasks(self) -> Iterator[Any]:
        def is_json(numbered: tuple[int, Any]) -> bool:
            return isinstance(numbered[1], File) and numbered[1].suffix in (".json", ".jsonl", ".ndjson")

        for json, numbered in groupby(enumerate(self.sources), is_json):
            if json:
                yield from (partial(self._survey_json, block) for block in _blocks(numbered))
                continue
            for number, source in numbered:
                if not isinstance(source, File):
                    yield from (partial(self._surveyed, number, t) for t in columnar.frame_chunks(source, self.form))
                elif (parquet := columnar.Parquet(source, self.form)).wraps_text:
                    yield from (partial(self._surveyed, number, table) for table in parquet.read())
                else:
                    yield partial(self._survey_parquet, number, parquet)

    def _survey_parquet(self, number: int, parquet: columnar.Parquet) -> tuple[pl.DataFrame, columnar.Parquet]:
        fields = pl.concat(map(self._fields, [pa.table({}), *parquet.read(only=self.form.surveyed)]))
        return _with_places(fields, number, None, parquet.sizes, True), parquet

    def _surveyed(self, number: int, table: pa.Table) -> tuple[pl.DataFrame, pa.Table]:
        return _with_places(self._fields(table), number, None, table.nbytes // max(len(table), 1), True), table

    def _survey_json(self, block: list[tuple[int, json_split.Texts]]) -> tuple[pl.DataFrame, pa.Table]:
        numbers = np.repeat([number for number, _ in block], [len(texts.lines) for _, texts in block])
        lines = np.concatenate([texts.lines for _, texts in block])
        records = pa.concat_arrays([texts.records for _, texts in block]) if len(block) > 1 else block[0][1].records
        try:
            table = json_decode.decode(records, self.form)
        except InputError as error:
            raise InputError(f"{self.names[numbers[0]]}: {error}") from error
        lengths = pc.binary_length(records).to_numpy()
        sizes = lengths * (table.nbytes / lengths.sum())
        recognised = pc.match_substring_regex(records, f'"({"|".join(self.form.telltales)})"').to_numpy(False)
        return _with_places(self._fields(table), numbers, lines, sizes, recognised), table

    def _fields(self, table: pa.Table) -> pl.DataFrame:
        absent = pa.nulls(len(table), pa.string())
        names = table.column_names
        return pl.DataFrame({name: as_id(table[name] if name in names else absent) for name in self.form.surveyed})

    def _ensure_kind(self, records: pl.DataFrame) -> None:
        """Refuse a file of something else that was given by name. A stray one in a folder becomes unreadable rows."""
        if records["recognised"].all():
            return
        tally = records.group_by("source", maintain_order=True).agg(pl.col("recognised").any(), pl.len())
        foreign = tally.filter(~pl.col("recognised"))
        for number, _, size in foreign.iter_rows():
            if len(foreign) == len(tally) or (self.sources[number].named and size > 1):
                expected = " or ".join(sorted(self.form.telltales))
                raise InputError(f"{self.names[number]}: does not hold {self.form.noun} (no record has {expected})")

    def _place_of_all(self) -> str:
        return self.names[0] + (f" and {len(self.sources) - 1:,} more" if len(self.sources) > 1 else "")


def _blocks(files: Iterator[tuple[int, File]]) -> Iterator[list[tuple[int, json_split.Texts]]]:
    """Texts to decode together: part of a large file, or many small files."""
    block: list[tuple[int, json_split.Texts]] = []
    size = 0
    for number, file in files:
        try:
            for texts in json_split.split(file):
                block.append((number, texts))
                size += texts.records.nbytes
                if size >= json_split.BLOCK_BYTES // 2:
                    yield block
                    block, size = [], 0
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{file.path}: cannot be read ({first_line(error)})") from error
    if block:
        yield block


def _with_places(fields: pl.DataFrame, *places: Any) -> pl.DataFrame:
    columns = zip(_PLACES.items(), places, strict=True)
    return fields.with_columns(pl.lit(values).cast(dtype).alias(name) for (name, dtype), values in columns)


def with_stand_in_ids(records: pl.DataFrame, key: str, reader: Reader) -> pl.DataFrame:
    """A record with no id goes by its file's stem and, in a file of many, by its line."""
    if not records[key].has_nulls():
        return records
    stems = reader.stems
    # Line 7 of two files is two records, so stems that repeat take their folders along.
    root = os.path.commonpath([name if os.path.isabs(name) else os.sep for name in reader.names])  # noqa: PTH117
    unique = stems.zip_with(stems.is_unique(), pl.Series(reader.names).str.strip_prefix(root).str.strip_prefix(os.sep))
    line = pl.col("line")
    number = pl.when(line.is_not_null().all() & line.is_unique().all()).then(line).otherwise("row").over("source")
    numbered = pl.format("{}:{}", pl.lit(unique).gather("source"), number)
    stand_in = pl.when(pl.len().over("source") == 1).then(pl.lit(stems).gather("source")).otherwise(numbered)
    return records.with_columns(pl.col(key).fill_null(stand_in))
