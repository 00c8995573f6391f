"""Go through sources of any format once, to list their records."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, chain, groupby, islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc

from overread.core.executors import Executor
from overread.core.inputs import columnar, json_decode, json_split, sheets
from overread.core.inputs.fields import as_id
from overread.core.inputs.files import File
from overread.core.inputs.reader import Reader
from overread.core.inputs.schema import ITEM_ID, PROBLEM, InputSchema
from overread.core.inputs.spill_buffer import Held, SpillBuffer
from overread.core.threads import map_ahead
from overread.errors import InputError, first_line

PLACES = pl.Schema({"source": pl.Int32, "line": pl.Int64, "size": pl.Int32, "recognised": pl.Boolean})

_LEAST_TOGETHER, _MOST_TOGETHER = 20, 128  # tiny Parquet files
_BLOCK_BYTES = 16 << 20  # of JSON, decoded together

type Content = Held | columnar.RowGroups  # decoded records, or a part of a file that is quick to read again
type _Block = list[tuple[int, json_split.Texts]]  # by source


@dataclass(frozen=True)
class Listed:
    """Some consecutive records."""

    places: pl.DataFrame  # for each, its ITEM_ID and surveyed columns as text, and PLACES
    content: Content


def list_records(reader: Reader, sources: Sequence[int], executor: Executor) -> Iterator[Listed]:
    tasks = _tasks(reader, sources, executor)
    return chain.from_iterable(map_ahead(lambda task: task(), tasks, executor.readers))


def places_of_unconverted(reader: Reader) -> pl.DataFrame:
    """A file's stem is its record's id, and its size stands in for the record's."""
    files = reader.to_convert.values()
    fields = _fields(pa.table({reader.schema.key: [file.stem for file in files]}), reader.schema)
    sizes = np.minimum([file.size for file in files], np.iinfo(np.int32).max)
    return _with_places(fields, np.array(list(reader.to_convert)), 1, sizes, True)


def _tasks(reader: Reader, numbers: Sequence[int], executor: Executor) -> Iterator[Callable[[], list[Listed]]]:
    schema = reader.schema.portable

    def kind(number: int) -> str:
        source = reader.sources[number]
        if isinstance(source, File) and (source.is_json or source.suffix in schema.documents):
            return "text"
        return "tiny" if len(numbers) >= _LEAST_TOGETHER and columnar.is_tiny_parquet(source) else "table"

    def has_content(number: int) -> bool:
        source = reader.sources[number]
        return not isinstance(source, File) or source.size > 0 or source.suffix in schema.documents

    for name, alike in groupby(filter(has_content, numbers), kind):
        sources = ((number, reader.sources[number]) for number in alike)
        if name == "text":
            for block in _blocks(sources, schema):
                task = partial(_of_json, block, schema, reader.sources[block[0][0]].path)
                yield partial(executor.call, partial(_spilled, task, reader.scratch)) if executor.shares_store else task
        elif name == "tiny":
            yield from (partial(_of_tiny, group, schema) for group in batched(sources, _MOST_TOGETHER, strict=False))
        else:
            for number, source in sources:
                yield from _tasks_of_table(number, source, schema)


def _spilled(task: Callable[[], list[Listed]], scratch: Path | None) -> list[Listed]:
    """On a worker, so that the records never pass through the caller."""
    return [replace(each, content=SpillBuffer(scratch, 0).put(each.content)) for each in task()]


def _tasks_of_table(number: int, source: Any, schema: InputSchema) -> Iterator[Callable[[], list[Listed]]]:
    if not isinstance(source, File):
        yield from (partial(_of_table, number, table, schema) for table in columnar.frame_chunks(source, schema))
    elif source.suffix in sheets.SUFFIXES:
        chunks_of_sheet = sheets.read(source, schema.markers, schema.name_of, keeps_headings=True)
        yield from (partial(_of_sheet, number, rows, schema) for rows in chunks_of_sheet)
    elif source.table:
        yield from (partial(_of_table, number, table, schema) for table in columnar.table_chunks(source.table, schema))
    elif (parquet := columnar.Parquet(source, schema)).wraps_text:
        yield from (partial(_of_table, number, table, schema) for piece in parquet.pieces() for table in piece.read())
    else:
        yield from (partial(_of_row_groups, number, piece, schema) for piece in parquet.pieces())


def _of_row_groups(number: int, piece: columnar.RowGroups, schema: InputSchema) -> list[Listed]:
    fields = pl.concat(_fields(table, schema) for table in piece.read_fields((schema.key, *schema.surveyed)))
    return [Listed(_with_places(fields, number, None, piece.record_bytes, True), piece)]


def _of_tiny(files: Sequence[tuple[int, File]], schema: InputSchema) -> list[Listed]:
    listed, numbers = [], (number for number, _ in files)
    for counts, table in columnar.read_together([file for _, file in files], schema):
        sources = np.repeat(list(islice(numbers, len(counts))), counts)
        listed += _of_table(sources, table, schema) if len(table) else []
    return listed


def _of_table(sources: int | np.ndarray, table: pa.Table, schema: InputSchema, lines: Any = None) -> list[Listed]:
    size = table.nbytes // max(len(table), 1)
    return [Listed(_with_places(_fields(table, schema), sources, lines, size, True), table)]


def _of_sheet(number: int, rows: pl.DataFrame, schema: InputSchema) -> list[Listed]:
    """A row's line is its number as the spreadsheet shows it."""
    cells = rows.drop(sheets.ROW, PROBLEM).select(pl.all().str.strip_chars().replace("", None))
    table = columnar.conform(cells.to_arrow(), schema).append_column(PROBLEM, rows[PROBLEM].to_arrow())
    return _of_table(number, table, schema, rows[sheets.ROW])


def _of_json(block: _Block, schema: InputSchema, first_path: str) -> list[Listed]:
    numbers = np.repeat([number for number, _ in block], [len(texts.lines) for _, texts in block])
    lines = np.concatenate([texts.lines for _, texts in block])
    records = pa.concat_arrays([texts.records for _, texts in block]) if len(block) > 1 else block[0][1].records
    try:
        table = json_decode.decode(records, schema)
    except InputError as error:
        raise InputError(f"{first_path}: {error}") from error
    lengths = pc.binary_length(records).to_numpy()
    sizes = lengths * (table.nbytes / lengths.sum())
    recognised = pc.match_substring_regex(records, f'"({"|".join(schema.markers)})"').to_numpy(False)
    for marker in schema.markers & set(table.column_names) if schema.headings else ():
        recognised = recognised | table[marker].is_valid().to_numpy()  # under any of its headings
    return [Listed(_with_places(_fields(table, schema), numbers, lines, sizes, recognised), table)]


def _blocks(files: Iterator[tuple[int, File]], schema: InputSchema) -> Iterator[_Block]:
    """Texts to decode together: part of a large file, or many small files."""
    block: _Block = []
    size = 0
    for number, file in files:
        try:
            read = schema.documents.get(file.suffix)
            for texts in [json_split.as_texts(read(file))] if read else json_split.split(file):
                block.append((number, texts))
                size += texts.records.nbytes
                if size >= _BLOCK_BYTES:
                    yield block
                    block, size = [], 0
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{file.path}: cannot be read ({first_line(error)})") from error
    if block:
        yield block


def _fields(table: pa.Table, schema: InputSchema) -> pl.DataFrame:
    absent = pa.nulls(len(table), pa.string())
    fields = {ITEM_ID: schema.key} | {name: name for name in schema.surveyed}
    names = table.column_names
    return pl.DataFrame({name: as_id(table[each] if each in names else absent) for name, each in fields.items()})


def _with_places(fields: pl.DataFrame, *places: Any) -> pl.DataFrame:
    columns = zip(PLACES.items(), places, strict=True)
    return fields.with_columns(pl.lit(values).cast(dtype).alias(name) for (name, dtype), values in columns)
