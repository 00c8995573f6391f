"""A file's records with every field, in the order in which a Reader numbers them."""

from collections.abc import Iterator
from itertools import batched

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from overread.core.inputs import json_split, sheets
from overread.core.inputs.files import File
from overread.core.inputs.schema import PROBLEM, InputSchema
from overread.core.inputs.wrapped_lists import with_plain_lists

ROWS = 2000
_PIECES_TOGETHER = 8


def json_records(file: File) -> Iterator[pl.Series]:
    """They come as bytes, since an unreadable neighbour may not be UTF-8."""
    groups = batched(json_split.split(file), _PIECES_TOGETHER, strict=False)
    return (pl.concat(pl.Series(texts.records) for texts in group) for group in groups)


def columnar_records(file: File, rows: int = ROWS) -> Iterator[pa.Table]:
    return file.table.read() if file.table else _parquet_rows(file, rows)


def table_rows(file: File, schema: InputSchema) -> Iterator[pl.DataFrame]:
    """Of a spreadsheet, Parquet file or Delta table, under its own headings."""
    if file.suffix not in sheets.SUFFIXES:
        return (pl.DataFrame(with_plain_lists(table)) for table in columnar_records(file, sheets.CHUNK_ROWS))
    chunks = sheets.read(file, schema.markers, schema.name_of, keeps_headings=True)
    return (rows.drop(sheets.ROW, PROBLEM) for rows in chunks)


def _parquet_rows(file: File, rows: int) -> Iterator[pa.Table]:
    with file.open_seekable() as source:
        for batch in pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False).iter_batches(rows):
            yield pa.Table.from_batches([batch])
