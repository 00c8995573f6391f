"""Accepted and repaired classifications, written out in the form that they came in.

The store holds only the fields that the audit reads, so each record is fetched from its input file again, and used
only if its content is still what was audited.
"""

import json
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import polars as pl

from overread.auditor.forms import CLASSIFICATIONS
from overread.auditor.ids import surveying
from overread.auditor.locate import locate
from overread.errors import InputError
from overread.inputs.files import exists
from overread.inputs.json_decode import FENCED, without_key
from overread.inputs.raw import json_records
from overread.inputs.reader import Input, Reader
from overread.store.views import Views

ADDED_KEY = "overread"

_PASSED = """
select doc_id, has_own_id, content_hash, record_hash, source, source_line, source_row, checked, decision,
    coalesce(id_columns, []) as id_columns
from audits left join (select run_id, (settings -> 'id_columns')::varchar[] as id_columns from runs) using (run_id)
where decision in ('ACCEPT', 'REPAIRED')
"""


class Originals:
    def __init__(self, views: Views, inputs: Input | None, scratch: Path) -> None:
        wanted = views.frame(_PASSED)
        sources = inputs or [path for path in wanted["source"].unique(maintain_order=True) if exists(path)]
        self._reader, self._found = None, wanted.clear()
        if sources and len(wanted):
            id_columns = sorted({name for names in wanted["id_columns"].unique() for name in names})
            self._reader = Reader.open(sources, surveying(CLASSIFICATIONS, id_columns), scratch)
            found = locate(self._reader, wanted, views.frame("select distinct source from audits").to_series())
            self._found = found.join(wanted.select("doc_id", "checked", "decision"), on="doc_id")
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
            needs_edit = records["changes"].is_not_null() | texts.str.contains("NaN|Infinity")
            rows = zip(texts.filter(needs_edit), records["changes"].filter(needs_edit).to_list(), strict=True)
            texts = texts.scatter(needs_edit.arg_true(), pl.Series([_edited(*row) for row in rows], dtype=pl.String))
            _with_added_keys(texts, records).to_frame().write_csv(file, include_header=False, quote_style="never")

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


def _with_added_keys(texts: pl.Series, records: pl.DataFrame) -> pl.Series:
    """Say how each record was audited, and give its stand-in id to one that has no doc_id."""
    outcome = pl.struct("checked", "decision", repaired=pl.col("changes").is_not_null()).alias(ADDED_KEY)
    keys, with_id = (pl.struct(*before, outcome).struct.json_encode() for before in ([], ["doc_id"]))
    added = pl.when("has_own_id").then(keys).otherwise(with_id)
    nameless = (~records["has_own_id"]).arg_true()
    texts = without_key(texts.scatter(nameless, without_key(texts.gather(nameless), "doc_id")), ADDED_KEY)
    return texts.str.strip_suffix("}") + ", " + records.select(added.str.strip_prefix("{")).to_series()


def _parsed(text: str) -> Any:
    """With null for NaN and infinity, which JSON does not have."""

    def finite(written: str) -> float | None:
        return number if math.isfinite(number := float(written)) else None

    return json.loads(text, parse_float=finite, parse_constant=finite)


def _edited(text: str, changes: list[dict[str, str]] | None) -> str:
    record = _parsed(text)
    wrapped = record.get(CLASSIFICATIONS.wrapper)
    if isinstance(wrapped, str):
        fenced = re.search(FENCED, wrapped)
        body = _parsed(fenced[1] if fenced else wrapped)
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
        target[last] = _parsed(change["new_value"])
    if order:
        body["segments"] = [
            each for _, each in sorted(enumerate(body["segments"]), key=lambda at: order.get(at[0], at[0]))
        ]
    if isinstance(wrapped, str):
        record[CLASSIFICATIONS.wrapper] = json.dumps(body, ensure_ascii=False)
    return json.dumps(record, ensure_ascii=False)
