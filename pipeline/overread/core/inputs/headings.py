"""What an input's columns are called, without reading it all."""

import json
import re
from contextlib import suppress
from itertools import islice
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from overread.core.inputs import sheets
from overread.core.inputs.files import File
from overread.core.inputs.schema import InputSchema
from overread.errors import InputError

HEAD_BYTES, STRINGS_LOOKED_AT = 4 << 20, 5000

_STRING = re.compile(rb'("(?:[^"\\\n]++|\\.)*+")(\s*:)?')  # and the colon that makes it a key


def first_headings(source: File | Any, schema: InputSchema) -> list[str]:
    """The names of a source's fields, as its start shows them. What is wrong with it is for a Reader to say."""
    with suppress(InputError, pa.ArrowException, OSError, ValueError):
        if isinstance(source, pl.DataFrame | pl.LazyFrame):
            return source.collect_schema().names()
        if not isinstance(source, File):
            return [str(name) for name in getattr(source, "column_names", getattr(source, "columns", []))]
        if source.table:
            return list(next(source.table.read(), pa.table({})).column_names)
        if source.suffix in sheets.SUFFIXES:
            rows = next(sheets.read(source, schema.markers, schema.name_of, keeps_headings=True), pl.DataFrame())
            return [name for name in rows.columns if not name.startswith("@")]
        if source.is_json:
            return _json_keys(source)
        with source.open_seekable() as opened:
            return list(pq.read_schema(opened).names)
    return []


def _json_keys(file: File) -> list[str]:
    """Those at any depth, since a record may be too large to parse just for this."""
    with file.open() as stream:
        strings = islice(_STRING.finditer(stream.read(HEAD_BYTES)), STRINGS_LOOKED_AT)
    return list(dict.fromkeys(json.loads(string[1]) for string in strings if string[2]))
