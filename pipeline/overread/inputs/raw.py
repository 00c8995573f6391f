"""A file's records as JSON text, with every field, in the order in which a Reader numbers them."""

from collections.abc import Iterator

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from overread.inputs import json_split
from overread.inputs.files import File
from overread.inputs.wrapped_lists import with_plain_lists

ROWS = 2000


def json_records(file: File) -> Iterator[pl.Series]:
    """JSON files' texts come as bytes, since an unreadable neighbour may not be UTF-8."""
    if file.is_json:
        yield from (pl.Series(texts.records) for texts in json_split.split(file))
        return
    for table in file.table.read() if file.table else _parquet_rows(file):
        rows = pl.DataFrame(with_plain_lists(table)).with_columns(pl.selectors.binary().bin.encode("base64"))
        yield rows.to_struct().struct.json_encode()


def _parquet_rows(file: File) -> Iterator[pa.Table]:
    with file.open_seekable() as source:
        for batch in pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False).iter_batches(ROWS):
            yield pa.Table.from_batches([batch])
