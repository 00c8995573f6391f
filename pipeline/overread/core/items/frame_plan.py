"""Items that a job has read into one frame itself. Every row is one, so a repeated id is numbered: ID, ID#2."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from overread.core import engine
from overread.core.batch import Records
from overread.core.hashing import hash_rows
from overread.core.inputs.files import File
from overread.core.inputs.schema import RECORD
from overread.core.items.plan import Planning
from overread.core.items.planned_batch import PlannedBatch
from overread.core.items.stored import StoredResults


@dataclass(frozen=True)
class FrameSource:
    rows: pl.DataFrame  # with the job's key, and `source`, `source_line` and `source_row`
    content: Sequence[str]  # the stored columns that a row with no file and no id is named by
    group: str  # a number from 0 up, which rows that must share a batch have in common
    weight: str  # how many ordinary items' work a group is
    notes: Sequence[str] = ()

    def plan(self, planning: Planning) -> FramePlan:
        return FramePlan(as_items(self._with_stored_names(planning.results)), self.group, self.weight, self.notes)

    def _with_stored_names(self, results: StoredResults) -> pl.DataFrame:
        """A row that is named by its content keeps the name that it is stored under, since reviews go by that."""
        key, digits = pl.col(results.job.key), _digits(self.rows, self.content)
        has_content_name = key.str.extract(r"-(\d+)(?:#\d+)?$") == digits
        if not self.rows.select(has_content_name.any()).item():
            return self.rows
        content, name = ", ".join(map(engine.identifier, self.content)), engine.identifier(results.job.key)
        stored = results.select(
            f'{content}, arg_max({name}, run_id) as "@name"',
            rf"where source = 'frame' and regexp_full_match({name}, '\w+-[0-9]{{12,}}') group by all",
        )
        rows = self.rows.join(stored, on=self.content, how="left", nulls_equal=True, maintain_order="left")
        renamed = pl.when(has_content_name).then(pl.col("@name") + key.str.extract(r"(#\d+)$").fill_null(""))
        return rows.with_columns(renamed.fill_null(key).alias(results.job.key)).drop("@name")


@dataclass(frozen=True)
class FramePlan:
    """It is its own only section."""

    items: pl.DataFrame
    group: str
    weight: str
    notes: Sequence[str]
    section_count: int = 1
    files: Sequence[File] = ()

    def section(self, number: int) -> FramePlan:
        return self

    @property
    def record_count(self) -> int:
        return len(self.items)

    def cut(self, items: pl.DataFrame, most_items: int, added_bytes: np.ndarray | int = 0) -> np.ndarray:
        _, first_rows, group_of_row = np.unique(items[self.group], return_index=True, return_inverse=True)
        weights = items[self.weight].to_numpy()[first_rows]
        weight_before = weights.cumsum() - weights
        return np.asarray(weight_before[group_of_row] // most_items)

    def batches(self, items: pl.DataFrame, cuts: np.ndarray) -> Iterator[PlannedBatch]:
        for _, rows in sorted(
            items.with_columns(pl.Series("@batch", cuts)).group_by("@batch"), key=lambda each: each[0]
        ):
            yield PlannedBatch(rows.drop("@batch"))


def as_items(rows: pl.DataFrame) -> pl.DataFrame:
    """With the columns that the core expects of planned items."""
    unknown = {"conflict": pl.lit(None, pl.String), "stamp": pl.lit(None, pl.UInt64)}
    return rows.with_columns(pl.int_range(pl.len()).alias(RECORD), records=1, **unknown)


def unstored(rows: pl.DataFrame) -> Records:
    """One batch of rows about which nothing is stored."""
    return Records(as_items(rows).with_columns(done_as=pl.lit(None, pl.Int64), replaces_run_id=pl.lit(None, pl.Int32)))


def named_by_place(file: File, number: pl.Expr) -> pl.Expr:
    """Files of one name in two folders are two files, even when they are read on different days."""
    return pl.lit(f"{file.stem}-{hashlib.sha256(os.fsencode(file.path)).hexdigest()[:6]}:") + number.cast(pl.String)


def named_by_content(noun: str, rows: pl.DataFrame, content: Sequence[str]) -> pl.Expr:
    return pl.lit(f"{noun}-") + _digits(rows, content)


def with_numbered_repeats(rows: pl.DataFrame, key: str) -> tuple[pl.DataFrame, list[str]]:
    repeats, nth = len(rows) - rows[key].n_unique(), pl.int_range(1, pl.len() + 1).over(key)
    while rows[key].is_duplicated().any():
        rows = rows.with_columns(pl.when(nth == 1).then(key).otherwise(pl.format("{}#{}", key, nth)))
    return rows, [f"{repeats:,} row(s) repeat an id, and are stored as ID#2, ID#3 and so on"] * bool(repeats)


def _digits(rows: pl.DataFrame, content: Sequence[str]) -> pl.Expr:
    return pl.lit(pl.Series(hash_rows(rows.select(content)))).cast(pl.String)
