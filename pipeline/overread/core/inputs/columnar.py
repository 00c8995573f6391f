"""Records that are columns already: Parquet files, Delta tables and frames."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from overread.core.frames import CHUNK_ROWS
from overread.core.inputs import json_decode
from overread.core.inputs.delta import Snapshot
from overread.core.inputs.files import File
from overread.core.inputs.schema import ID, KEPT, InputSchema
from overread.core.inputs.wrapped_lists import with_plain_lists
from overread.errors import InputError, first_line

SUFFIXES = (".parquet", ".pq")
CHUNK_BYTES = 24 << 20
TINY_BYTES = 64 << 10
_LIST_PLUMBING = {"list", "element", "item", "array", "bag", "array_element", "l"}


class Parquet:
    """One Parquet file, read a chunk at a time and only in the leaves that the schema names."""

    def __init__(self, file: File, schema: InputSchema) -> None:
        self.file, self.schema = file, schema
        with self._opened() as parquet:
            self.metadata, columns = parquet.metadata, parquet.schema_arrow
            paths = [parquet.schema.column(leaf).path for leaf in range(len(parquet.schema))]
        ensure_kind(columns, schema, file.path)
        scalars = {field.name for field in columns if not pa.types.is_nested(field.type)}
        known = {name.lower() for name in schema.fields} | _LIST_PLUMBING | {schema.wrapper}
        self.leaves = {
            leaf: path
            for leaf, path in enumerate(paths)
            if (path in scalars and schema.keeps(schema.name_of(path)))
            or path in schema.whole
            or path.partition(".")[0] in schema.whole
            or known.issuperset(schema.name_of(path).lower().split("."))
        }
        self.wraps_text = any(name.lower() == schema.wrapper for name in scalars)

    def pieces(self) -> Iterator[RowGroups]:
        """Small row groups go together."""
        first = rows = size = largest = 0
        for number in range(self.metadata.num_row_groups):
            group = self.metadata.row_group(number)
            columns = map(group.column, self.leaves)
            in_memory = sum(column.total_uncompressed_size + 4 * column.num_values for column in columns)
            rows, size = rows + group.num_rows, size + in_memory
            largest = max(largest, in_memory // max(group.num_rows, 1))
            if rows and (size >= CHUNK_BYTES or rows >= CHUNK_ROWS or number == self.metadata.num_row_groups - 1):
                yield RowGroups(self, range(first, number + 1), size // rows, largest)
                first, rows, size, largest = number + 1, 0, 0, 0

    def read(self, groups: range, rows: int, only: tuple[str, ...] | None = None) -> Iterator[pa.Table]:
        """So many rows at a time of all that the schema needs, or `only` of these top-level fields."""
        paths = list(self.leaves.values())
        if only is not None:
            wanted, inner = {name.removeprefix(KEPT).lower() for name in only}, f"{self.schema.wrapper}."
            paths = [p for p in paths if self.schema.name_of(p).lower().removeprefix(inner) in wanted] or paths[:1]
        labels = [path for path in paths if self.schema.labels.intersection(path.split("."))]
        with self._opened(metadata=self.metadata, read_dictionary=labels) as parquet:
            # Dictionaries inside lists cannot span row groups.
            for group in groups:
                for batch in parquet.iter_batches(rows, [group], paths, use_threads=False):
                    self.file.ensure_unchanged()
                    yield conform(pa.Table.from_batches([batch]), self.schema)

    @contextmanager
    def _opened(self, **options: Any) -> Iterator[pq.ParquetFile]:
        with _parquet_errors(self.file), self.file.open_seekable() as source:
            yield pq.ParquetFile(source, buffer_size=1 << 20, pre_buffer=False, **options)


@dataclass(frozen=True)
class RowGroups:
    """Part of a Parquet file, which any process that sees the file can read."""

    parquet: Parquet
    groups: range
    record_bytes: int  # about how much a record takes in memory
    largest_record_bytes: int  # the same, in the group with the largest

    def read(self) -> Iterator[pa.Table]:
        return self.parquet.read(self.groups, max(1, CHUNK_BYTES // max(self.largest_record_bytes, 1)))

    def read_fields(self, names: tuple[str, ...]) -> Iterator[pa.Table]:
        return self.parquet.read(self.groups, CHUNK_ROWS, names)


def is_tiny_parquet(source: object) -> bool:
    return isinstance(source, File) and not source.table and source.suffix in SUFFIXES and source.size < TINY_BYTES


def read_together(files: Sequence[File], schema: InputSchema) -> Iterator[tuple[list[int], pa.Table]]:
    """Tiny files cost far more to handle than to read, so those in a row with one schema become one table.

    With each table comes the number of rows from each of its files.
    """
    for columns, alike in groupby(((file, _whole(file)) for file in files), lambda read: read[1].schema):
        same_files, tables = zip(*alike, strict=True)
        ensure_kind(columns, schema, same_files[0].path)
        yield list(map(len, tables)), conform(pa.concat_tables(tables).combine_chunks(), schema)


def _whole(file: File) -> pa.Table:
    with _parquet_errors(file), file.open_seekable() as source:
        return pq.ParquetFile(pa.BufferReader(source.read_buffer()), pre_buffer=False).read(use_threads=False)


@contextmanager
def _parquet_errors(file: File) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{file.path}: not a readable Parquet file ({first_line(error)})") from error


def frame_chunks(frame: Any, schema: InputSchema) -> Iterator[pa.Table]:
    try:
        is_polars = isinstance(frame, pl.DataFrame | pl.LazyFrame)
        table = frame.lazy().collect().to_arrow() if is_polars else pa.table(frame)
    except (pa.ArrowException, TypeError) as error:
        raise InputError(f"the frame of {schema.noun} has no Arrow schema: {error.args[-1]}") from error
    ensure_kind(table.schema, schema, "the frame")
    rows = max(1, CHUNK_BYTES * len(table) // max(table.nbytes, 1))
    for start in range(0, len(table), rows):
        yield conform(table.slice(start, rows), schema)


def table_chunks(table: Snapshot, schema: InputSchema) -> Iterator[pa.Table]:
    for rows in table.read():
        ensure_kind(rows.schema, schema, table.root)
        yield conform(rows, schema)


def ensure_kind(columns: pa.Schema, schema: InputSchema, place: str) -> None:
    if schema.markers.isdisjoint(_field_name(name, schema) for name in columns.names) and columns.names:
        raise InputError(f"{place}: does not hold {schema.noun} (no column {' or '.join(sorted(schema.markers))})")


def conform(table: pa.Table, schema: InputSchema) -> pa.Table:
    """Name the columns as decoded JSON has them, and lift a wrapped record's fields to the top."""
    columns: dict[str, pa.ChunkedArray] = {}
    wrapped = None
    for heading, values in zip(table.column_names, with_plain_lists(table).columns, strict=True):
        field_name, name = _field_name(heading, schema), schema.name_of(heading)
        if field_name == schema.wrapper:
            wrapped = values
        elif field_name in schema.shape:
            columns.setdefault(field_name, _as_json_would(values) if schema.shape[field_name] == ID else values)
        elif schema.keeps(name) and not pa.types.is_nested(values.type) and not name.startswith("__index_level_"):
            columns[KEPT + name] = _as_json_would(values)
    own = table.select([])
    for name, values in columns.items():
        own = own.append_column(name, values)
    if wrapped is None or wrapped.null_count == len(table):
        return own
    if not pa.types.is_struct(wrapped.type):
        return json_decode.unwrap(own, wrapped.combine_chunks(), schema)
    for field, values in zip(wrapped.type, wrapped.flatten(), strict=True):
        if field.name in schema.shape and field.name not in columns:
            own = own.append_column(field.name, values)
    return own


def _field_name(heading: str, schema: InputSchema) -> str:
    name = schema.name_of(heading)
    return name if name in schema.shape else name.lower()


def _as_json_would(values: pa.ChunkedArray) -> pa.ChunkedArray:
    """Dates, UUIDs and bytes as text, since only JSON's own kinds can be merged with whatever another file has."""
    kind = values.type
    if pa.types.is_temporal(kind):
        return values.cast(pa.string())
    if kind == pa.uuid():
        digits = pl.Series(values.combine_chunks().storage).bin.encode("hex")
        return pa.chunked_array([digits.str.replace("^(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-").to_arrow()])
    if pa.types.is_binary(kind) or pa.types.is_large_binary(kind) or pa.types.is_fixed_size_binary(kind):
        try:
            return values.cast(pa.string())  # as older writers stored text
        except pa.ArrowInvalid:
            return pa.chunked_array([pl.Series(values).bin.encode("hex").to_arrow()])
    return values.cast(kind.storage_type) if isinstance(kind, pa.BaseExtensionType) else values
