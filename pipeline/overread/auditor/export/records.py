"""Classifications that are one record each: a model's own, as JSON Lines, and a service's replies, as their files."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
from pydantic_core import from_json, to_json

from overread.auditor.export.locate import locate, still_in_place
from overread.auditor.read.classifications import SCHEMA as CLASSIFICATIONS
from overread.core.inputs.files import File, exists
from overread.core.inputs.json_decode import FENCED, with_key
from overread.core.inputs.raw import columnar_records, json_records
from overread.core.inputs.reader import Reader
from overread.core.inputs.schema import InputSchema
from overread.core.inputs.wrapped_lists import with_plain_lists
from overread.core.items.ids import surveying
from overread.core.store.cache import Cache
from overread.core.store.disk import disk_errors
from overread.core.store.user_files import creating
from overread.core.store.views import Views
from overread.core.threads import default_workers, map_ahead

ADDED_KEY = "overread"

_ADDED_BYTES = 200


class FoundRecords:
    """`found` has the `source`, by its number among the `files`, and the `row` of each record that was found."""

    def __init__(
        self,
        views: Views,
        cache: Cache,
        wanted: pl.DataFrame,
        schema: InputSchema,
        inputs: Sequence[str] | None,
        scratch: Path,
    ) -> None:
        self.files: list[File] = []
        self.found = wanted.clear().with_columns(row=pl.lit(None, pl.Int64))
        if given := list(inputs or filter(exists, wanted["source"].unique(maintain_order=True))):
            id_columns = sorted({name for names in wanted["id_columns"].unique() for name in names})
            reader = Reader.open(given, surveying(schema, id_columns), scratch)
            found = still_in_place(reader, wanted, cache)
            if len(found) < len(wanted):
                audited_paths = views.frame("select distinct source from audits").to_series()
                elsewhere = locate(reader, wanted.join(found, on="doc_id", how="anti"), audited_paths)
                found = pl.concat([found, elsewhere], how="vertical_relaxed")
            self.files, self.found = reader.sources, found.join(wanted["doc_id", "checked", "decision"], on="doc_id")

    def chunks(self, changes: pl.DataFrame) -> Iterator[tuple[pl.DataFrame, pl.Series | pa.Table]]:
        """The found rows with their `changes` and their `place` in a chunk of records, and that chunk."""
        found = self.found.join(changes, on="doc_id", how="left").sort("source", "row")
        for (number,), wanted in found.partition_by("source", as_dict=True).items():
            file, rows, first = self.files[number], wanted["row"].to_numpy(), 1
            for records in json_records(file) if file.is_json else columnar_records(file):
                start, end = np.searchsorted(rows, [first, first + len(records)])
                if end > start:
                    yield wanted[start:end].with_columns(place=rows[start:end] - first), records
                first += len(records)


def write_lines(groups: Sequence[FoundRecords], path: Path, repairs: pl.DataFrame) -> Path:
    changes = repairs.group_by("doc_id").agg(changes=pl.struct("place", "new_value"))
    chunks = (chunk for group in groups for chunk in group.chunks(changes))
    with creating(path) as file:
        for lines in map_ahead(lambda chunk: _lines(*chunk), chunks, default_workers()):
            lines.to_frame().write_csv(file, include_header=False, quote_style="never")
    return path


def _lines(found: pl.DataFrame, records: pl.Series | pa.Table) -> pl.Series:
    """Each says how it was audited, and one that has no doc_id is given its stand-in."""
    outcomes = found.select(pl.struct("checked", "decision", repaired=pl.col("changes").is_not_null())).to_series()
    needs_edit, nameless = found["changes"].is_not_null(), (~found["has_own_id"]).arg_true()
    if isinstance(records, pl.Series):
        texts = records.gather(found["place"]).cast(pl.String).str.strip_chars()
        if texts.str.contains("\n", literal=True).any():
            texts = texts.str.replace_all(r"\r?\n[ \t]*", " ")  # JSON has line breaks only between its values
        needs_edit |= texts.str.contains("NaN|Infinity")
        texts = with_key(texts, ADDED_KEY, outcomes)
    else:
        rows = pl.DataFrame(with_plain_lists(records))[found["place"]].drop(ADDED_KEY, strict=False)
        rows = rows.with_columns(pl.selectors.binary().bin.encode("base64"), outcomes.alias(ADDED_KEY))
        texts = rows.to_struct().struct.json_encode()
    if len(nameless):
        texts = texts.scatter(nameless, with_key(texts.gather(nameless), "doc_id", found["doc_id"].gather(nameless)))
    to_edit = zip(texts.filter(needs_edit), found["changes"].filter(needs_edit).to_list(), strict=True)
    return texts.scatter(needs_edit.arg_true(), pl.Series([_edited(*row) for row in to_edit], dtype=pl.String))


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


def _written(value: Any) -> str:
    """With null for NaN and infinity, which JSON does not have."""
    return to_json(value, inf_nan_mode="null").decode()


def _edited(text: str, changes: list[dict[str, str]] | None) -> str:
    record = from_json(text)
    wrapped = record.get(CLASSIFICATIONS.wrapper)
    if isinstance(wrapped, str):
        fenced = re.search(FENCED, wrapped)
        body = from_json(fenced[1] if fenced else wrapped)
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
        target[last] = from_json(change["new_value"])
    if order:
        body["segments"] = [
            each for _, each in sorted(enumerate(body["segments"]), key=lambda at: order.get(at[0], at[0]))
        ]
    if isinstance(wrapped, str):
        record[CLASSIFICATIONS.wrapper] = _written(body)
    return _written(record)
