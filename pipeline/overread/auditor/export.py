"""Accepted and repaired classifications, written out in the form that they came in.

The store holds only the fields that the audit reads, so each record is fetched from its input file again, and used
only if its content is still what was audited.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from overread.auditor.digest import digest
from overread.auditor.flat import flatten
from overread.auditor.forms import CLASSIFICATIONS
from overread.errors import InputError
from overread.inputs.files import exists
from overread.inputs.form import RECORD
from overread.inputs.json_decode import FENCED
from overread.inputs.raw import json_records
from overread.inputs.reader import Input, Reader, with_stand_in_ids
from overread.store.views import Views
from overread.threads import default_workers


class Originals:
    def __init__(self, views: Views, inputs: Input | None, scratch: Path) -> None:
        passed = "decision in ('ACCEPT', 'REPAIRED')"
        wanted = views.frame(f"select doc_id, content_hash, source, source_row from audits where {passed}")
        sources = inputs or [path for path in wanted["source"].unique(maintain_order=True) if exists(path)]
        self._reader = Reader.open(sources, CLASSIFICATIONS, scratch) if sources and len(wanted) else None
        self._found = self._locate(self._reader, wanted) if self._reader else wanted.clear()
        self.missing = wanted.join(self._found, on="doc_id", how="anti")

    def ensure_complete(self) -> None:
        if len(self.missing):
            first = self.missing.row(0, named=True)
            raise InputError(
                f"{len(self.missing):,} classification(s) are no longer where they were audited, such as "
                f"{first['doc_id']!r} in {first['source']}; give --input PATH, or --skip-missing"
            )

    def write(self, file: BinaryIO, changes: pl.DataFrame) -> None:
        """`changes` has doc_id, place and new_value, as the `repairs` table does."""
        grouped = changes.group_by("doc_id").agg(changes=pl.struct("place", "new_value"))
        for records in self._records(self._found.join(grouped, on="doc_id", how="left")):
            texts = records["json"].str.strip_chars()
            if texts.str.contains("\n", literal=True).any():
                texts = texts.str.replace_all(r"\r?\n[ \t]*", " ")  # JSON has line breaks only between its values
            edited = records.with_row_index().filter(pl.col("changes").is_not_null() | ~pl.col("has_own_id"))
            rows = edited.select("json", "doc_id", "has_own_id", "changes").iter_rows()
            texts = texts.scatter(edited["index"], pl.Series([_edited(*row) for row in rows], dtype=pl.String))
            texts.to_frame().write_csv(file, include_header=False, quote_style="never")

    def _locate(self, reader: Reader, wanted: pl.DataFrame) -> pl.DataFrame:
        records = (
            reader.survey(default_workers())
            .with_row_index(RECORD)
            .with_columns(has_own_id=pl.col("doc_id").is_not_null())
        )
        records = with_stand_in_ids(records, "doc_id", reader)
        is_wanted = records["doc_id"].is_in(wanted["doc_id"].implode()).to_numpy()
        hashes = np.zeros(len(records), np.int64)
        for table in reader.stream(is_wanted):
            hashes[table[RECORD].to_numpy()] = digest(flatten([table])).view(np.int64)
        records = records.with_columns(content_hash=hashes, path=pl.Series(reader.names).gather(records["source"]))
        same = records.join(wanted.rename({"source": "audited_path"}), on=["doc_id", "content_hash"])
        is_the_one = (pl.col("path") == pl.col("audited_path")) & (pl.col("row") == pl.col("source_row"))
        return (
            same.sort(is_the_one, RECORD).unique("doc_id", keep="last").select("doc_id", "has_own_id", "source", "row")
        )

    def _records(self, found: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """The found rows with their JSON text, a chunk at a time."""
        if self._reader is None:
            return
        for (number,), wanted in found.sort("source", "row").partition_by("source", as_dict=True).items():
            rows, first = wanted["row"].to_numpy(), 1
            for texts in json_records(self._reader.sources[number]):
                start, end = np.searchsorted(rows, [first, first + len(texts)])
                yield wanted[start:end].with_columns(json=texts.gather(rows[start:end] - first).cast(pl.String))
                first += len(texts)


def _edited(text: str, doc_id: str, has_own_id: bool, changes: list[dict[str, str]] | None) -> str:
    record = json.loads(text)
    wrapped = record.get(CLASSIFICATIONS.wrapper)
    if isinstance(wrapped, str):
        fenced = re.search(FENCED, wrapped)
        body = json.loads(fenced[1] if fenced else wrapped)
    else:
        body = wrapped or record
    order = {}
    for change in changes or ():
        *steps, last = (int(step) if step.isdigit() else step for step in re.findall(r"\w+", change["place"]))
        if last == "segment_position":
            order[steps[1]] = int(change["new_value"]) - 1
            continue
        target = body
        for step in steps:
            target = target[step]
        target[last] = json.loads(change["new_value"])
    if order:
        body["segments"] = [
            each for _, each in sorted(enumerate(body["segments"]), key=lambda at: order.get(at[0], at[0]))
        ]
    if isinstance(wrapped, str) and changes:
        record[CLASSIFICATIONS.wrapper] = json.dumps(body, ensure_ascii=False)
    return json.dumps(record if has_own_id else {**record, "doc_id": doc_id}, ensure_ascii=False)
