"""Classifications that are one record each: a model's own, as JSON Lines, and a service's replies, as their files."""

import json
import math
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from overread.auditor.export.locate import locate
from overread.auditor.read.classifications import SCHEMA as CLASSIFICATIONS
from overread.core.inputs.files import File, exists
from overread.core.inputs.json_decode import FENCED, without_key
from overread.core.inputs.raw import json_records
from overread.core.inputs.reader import Reader
from overread.core.inputs.schema import InputSchema
from overread.core.items.ids import surveying
from overread.core.store.disk import disk_errors
from overread.core.store.user_files import creating
from overread.core.store.views import Views

ADDED_KEY = "overread"

_ADDED_BYTES = 200


class FoundRecords:
    def __init__(
        self, views: Views, wanted: pl.DataFrame, schema: InputSchema, inputs: Sequence[str] | None, scratch: Path
    ) -> None:
        self.files: list[File] = []
        self.found = wanted.clear().with_columns(row=pl.lit(None, pl.Int64))
        if given := list(inputs or filter(exists, wanted["source"].unique(maintain_order=True))):
            id_columns = sorted({name for names in wanted["id_columns"].unique() for name in names})
            reader = Reader.open(given, surveying(schema, id_columns), scratch)
            found = locate(reader, wanted, views.frame("select distinct source from audits").to_series())
            self.files, self.found = reader.sources, found.join(wanted["doc_id", "checked", "decision"], on="doc_id")

    def with_texts(self, changes: pl.DataFrame) -> Iterator[pl.DataFrame]:
        """The found rows with their `json` and their `changes`, a chunk at a time."""
        found = self.found.join(changes, on="doc_id", how="left").sort("source", "row")
        for (number,), wanted in found.partition_by("source", as_dict=True).items():
            rows, first = wanted["row"].to_numpy(), 1
            for texts in json_records(self.files[number]):
                start, end = np.searchsorted(rows, [first, first + len(texts)])
                yield wanted[start:end].with_columns(json=texts.gather(rows[start:end] - first).cast(pl.String))
                first += len(texts)


def write_lines(groups: Sequence[FoundRecords], path: Path, repairs: pl.DataFrame) -> Path:
    changes = repairs.group_by("doc_id").agg(changes=pl.struct("place", "new_value"))
    with creating(path) as file:
        for records in (chunk for group in groups for chunk in group.with_texts(changes)):
            texts = records["json"].str.strip_chars()
            if texts.str.contains("\n", literal=True).any():
                texts = texts.str.replace_all(r"\r?\n[ \t]*", " ")  # JSON has line breaks only between its values
            needs_edit = records["changes"].is_not_null() | texts.str.contains("NaN|Infinity")
            rows = zip(texts.filter(needs_edit), records["changes"].filter(needs_edit).to_list(), strict=True)
            texts = texts.scatter(needs_edit.arg_true(), pl.Series([_edited(*row) for row in rows], dtype=pl.String))
            _with_added_keys(texts, records).to_frame().write_csv(file, include_header=False, quote_style="never")
    return path


def write_files(groups: Sequence[FoundRecords], folder: Path) -> Path:
    """A file for each document, named by its id. Those of an earlier export go, since they may no longer pass."""
    with disk_errors(folder):
        folder.mkdir(mode=0o700, exist_ok=True)
        for earlier in folder.glob("*.json"):
            if f'"{ADDED_KEY}": '.encode() in earlier.read_bytes()[-_ADDED_BYTES:]:
                earlier.unlink()
    for group in groups:
        for doc_id, number, checked, decision in group.found["doc_id", "source", "checked", "decision"].iter_rows():
            with group.files[number].open() as stream:
                reply = {name: value for name, value in json.loads(stream.read()).items() if name != ADDED_KEY}
            reply[ADDED_KEY] = {"checked": checked, "decision": decision, "repaired": False}
            with creating(folder / f"{doc_id.replace('/', '%2F')}.json") as file:
                file.write(json.dumps(reply).encode())
    return folder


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
