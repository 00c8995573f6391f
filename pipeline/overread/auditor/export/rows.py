"""The rows of a splitter's table, under their own headings, with two more that say how each was audited."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import polars as pl

from overread.auditor.read.flat_table import FlatTable, rows_in_use
from overread.auditor.schema import SCHEMA
from overread.auditor.tables.hashes import digest
from overread.auditor.types import DocumentTypes
from overread.core.inputs import sheets
from overread.core.inputs.files import File, exists
from overread.core.inputs.json_decode import with_key
from overread.core.inputs.raw import json_records, table_rows
from overread.core.inputs.reader import Reader
from overread.core.inputs.schema import InputSchema
from overread.core.items.ids import surveying
from overread.core.items.plan import Planning, every_batch
from overread.core.items.record_plan import RecordSource
from overread.core.items.stored import StoredResults
from overread.core.job import Job
from overread.core.store.layout import Store
from overread.core.store.output import for_spreadsheet
from overread.core.store.user_files import creating

_ADDED = {"overread_checked": "checked", "overread_decision": "decision"}
_FOUND = pl.Schema({**dict.fromkeys(["doc_id", "checked", "decision", "source"], pl.String), "source_row": pl.Int64})


class FoundRows:
    """A document's rows may be in several files, so the files of each run are read together, as they were then."""

    def __init__(
        self,
        store: Store,
        wanted: pl.DataFrame,
        schema: InputSchema,
        types: DocumentTypes,
        inputs: Sequence[str] | None,
        scratch: Path,
    ) -> None:
        self.schema, self._types, self._results = schema, types, StoredResults(store, SCHEMA)
        self.files: dict[str, File] = {}
        paths = pl.concat_list("source", pl.col("sources").fill_null([])).explode().unique().sort().implode()
        found = [_FOUND.to_frame()]
        for (id_columns, audited), docs in wanted.with_columns(paths=paths.over("run_id")).group_by(
            "id_columns", "paths"
        ):
            if given := list(inputs or filter(exists, audited)):
                reader = Reader.open(given, surveying(schema, id_columns), scratch)
                self.files |= {file.path: file for file in reader.sources}
                found += self._unchanged(RecordSource(reader, id_columns=id_columns), docs)
        self.found = pl.concat(found)

    def _unchanged(self, source: RecordSource, wanted: pl.DataFrame) -> Iterator[pl.DataFrame]:
        plan = source.plan(Planning(self._results))
        for batch in every_batch(plan, Job.batch_size):
            if not batch.items["doc_id"].is_in(wanted["doc_id"].implode()).any():
                continue
            records = batch.load()
            now = records.items.select("doc_id", doc=pl.int_range(pl.len(), dtype=pl.Int32))
            now = now.with_columns(digest(FlatTable().tables(records, self._types))["record_hash"])
            same = now.join(wanted["doc_id", "record_hash", "checked", "decision"], on=["doc_id", "record_hash"])
            yield same.join(rows_in_use(records, self._types), on="doc").select(_FOUND.names())


def write_tables(groups: Sequence[FoundRows], stem: Path, scratch: Path) -> list[Path]:
    """A file for each kind of input. A workbook's rows are written as CSV."""
    pieces: dict[str, list[Path]] = defaultdict(list)
    for group in groups:
        for (path,), wanted in group.found.sort("source", "source_row").group_by("source", maintain_order=True):
            file = group.files[path]
            suffix = ".csv" if file.suffix in sheets.SUFFIXES else ".jsonl" if file.is_json else ".parquet"
            for rows in _wanted_rows(file, group.schema, wanted):
                pieces[suffix].append(piece := scratch / f"{len(pieces[suffix])}{suffix}.arrow")
                (for_spreadsheet(rows) if suffix == ".csv" else rows).write_ipc(piece)
    for suffix, paths in pieces.items():
        table = pl.concat([pl.scan_ipc(path, glob=False) for path in paths], how="diagonal_relaxed")
        with creating(stem.with_suffix(suffix)) as written:
            if suffix == ".parquet":
                table.sink_parquet(written)
            else:
                table.sink_csv(
                    written, include_header=suffix == ".csv", quote_style=None if suffix == ".csv" else "never"
                )
    return [stem.with_suffix(suffix) for suffix in pieces]


def _wanted_rows(file: File, schema: InputSchema, wanted: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """JSON records come as their text."""
    numbers, first = wanted["source_row"].to_numpy(), 1
    for chunk in (texts.to_frame("json") for texts in json_records(file)) if file.is_json else table_rows(file, schema):
        start, end = np.searchsorted(numbers, [first, first + len(chunk)])
        rows, added = chunk[numbers[start:end] - first], wanted[start:end].select(**_ADDED)
        if file.is_json:
            texts = rows["json"].cast(pl.String).str.strip_chars().str.replace_all(r"\r?\n[ \t]*", " ")
            for values in added:
                texts = with_key(texts, values.name, values)
            yield texts.to_frame("json")
        else:
            yield rows.with_columns(added)
        first += len(chunk)
