"""One batch's way through a job: from its records, past the items that need no work, to the tables that are stored."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from overread.core.batch import STORED, Batch, Records, has_earlier, kept_columns, stored
from overread.core.hashing import hash_rows, named_values
from overread.core.inputs.schema import KEPT, RECORD
from overread.core.isolation import Tables
from overread.core.items.fingerprint_cache import to_learn
from overread.core.items.replacements import is_older, replaced_source
from overread.core.job import Job
from overread.core.steps import Model, ModelStep, Step, StoredRows
from overread.core.store.schema import Columns, arrow_schema
from overread.errors import ConfigError


class Report(NamedTuple):
    """What a run must know of a batch, besides the rows that are stored."""

    fingerprints: pl.DataFrame  # for the cache, of the unchanged items too
    older: pl.Series  # the ids of those whose stored results are newer
    unwanted: pl.Series


@dataclass(frozen=True)
class Started:
    """A batch that has been through the steps before the model, and the items that were left out of it."""

    batch: Batch
    unready: pl.DataFrame  # those that were pending from the start
    withdrawn: pl.DataFrame
    report: Report


@dataclass(frozen=True)
class Pipeline:
    job: Job
    has_model: bool = False
    run_id: int = 0
    settings_hash: int = 0  # stands for everything besides an item that its result depends on

    @cached_property
    def stored_columns(self) -> Columns:
        """What the core, the job and its steps read of each item's stored result."""
        names = ["source", "record_hash", *self.job.stored_columns]
        names += [name for step in self.job.steps if step.name for name in (f"{step.name}_run_id", *step.columns)]
        head = self.job.schema.tables[self.job.schema.head]
        return {name: head[name] for name in names if name in head}

    @cached_property
    def stored_rows(self) -> dict[str, StoredRows]:
        """What any step reads of the other tables."""
        wanted: dict[str, StoredRows] = {}
        for table, rows in (each for step in self.job.steps for each in step.stored_rows().items()):
            every = [name for name in self.job.schema.tables[table] if name not in (self.job.schema.key, "run_id")]
            other = wanted.get(table, StoredRows((), "false"))
            columns = list(dict.fromkeys([*(other.columns or ()), *(rows.columns or every)]))
            wanted[table] = StoredRows(columns, f"{other.condition} or ({rows.condition})")
        return wanted

    def start(self, records: Records) -> Started:
        """The part that is a pure function of the records, and so can run anywhere."""
        batch = self._fingerprinted(self.prepare(records))
        items, key = batch.items, self.job.schema.key
        is_wanted = items["is_wanted"].to_numpy() if "is_wanted" in items else np.ones(len(items), bool)
        older = is_older(items, key)
        is_due = is_wanted & ~older & items["fingerprint"].ne_missing(items["done_as"]).to_numpy()
        is_ready = items["pending_reason"].is_null().to_numpy()
        # An unwanted item's earlier result stands only if it is finished, and is about the item as it now is.
        is_outdated = pl.col("replaces_run_id").is_not_null() & (~pl.col("is_unchanged") | pl.col("done_as").is_null())
        due = batch if (is_due & is_ready).all() else batch.only(is_due & is_ready)
        return Started(
            batch=self.run_steps(due, self.job.steps[: self._first_asking]),
            unready=items.filter(is_due & ~is_ready),
            withdrawn=items.filter(~is_wanted & ~older).filter(is_outdated).select(key, "replaces_run_id"),
            report=Report(
                to_learn(items, key).filter(is_wanted), items[key].filter(older), items[key].filter(~is_wanted)
            ),
        )

    def finish(self, started: Started, model: Model | None) -> Tables:
        batch, schema = self.run_steps(started.batch, self.job.steps[self._first_asking :], model), self.job.schema
        if unknown := batch.tables.keys() - set(schema.details):
            raise ConfigError(
                f"{schema.name}: a step made rows for {min(unknown)}, which is not one of its other tables"
            )
        finished = self._with_status(batch.items)
        heads = [self._head(finished), self._pending(started.unready), started.withdrawn]
        heads = [rows for rows in heads if len(rows)]
        tables = {name: self._declared(name, rows) for name, rows in batch.tables.items()}
        return tables | {schema.head: pl.concat(heads, how="diagonal_relaxed").to_arrow()} if heads else {}

    def as_pending(self, records: Records, error: str) -> Tables:
        """The row of an item that the code failed on."""
        items = records.with_items(kept_columns(records.own)) if records.own else records.items
        if not self.job.schema.keeps_input_columns:
            items = items.drop(pl.selectors.starts_with(KEPT))
        rows = items.with_columns(pending_reason=pl.lit(f"the code failed on it: {error}"), fingerprint=0)
        return {self.job.schema.head: self._pending(rows).to_arrow()}

    def prepare(self, records: Records) -> Batch:
        """With every column that a step may read, whether or not anything is stored."""
        absent = arrow_schema(
            {name: kind for name, kind in self.stored_columns.items() if STORED + name not in records.items}
        )
        nulls = pl.DataFrame(absent.empty_table()).rename(lambda name: STORED + name).clear(len(records))
        batch = self.job.prepare(replace(records, items=records.items.hstack(nulls.get_columns())))
        is_unchanged = self.job.is_unchanged() if "record_hash" in self.stored_columns else pl.lit(False)
        batch = batch.with_columns(
            is_unchanged=is_unchanged.fill_null(False) & pl.col("conflict").is_null(),
            pending_reason="pending_reason" if "pending_reason" in batch.items else pl.lit(None, pl.String),
        )
        return replace(batch, earlier={table: self._earlier(records, table) for table in self.stored_rows})

    def run_steps[AnyBatch: Batch](
        self, batch: AnyBatch, steps: Iterable[Step], model: Model | None = None
    ) -> AnyBatch:
        result: Batch = batch
        for step in steps if len(batch) else ():
            if isinstance(step, ModelStep) and model and not step.is_skipped:
                done = step.ask(result, model)
            elif isinstance(step, ModelStep) or step.is_skipped:
                done = result.with_columns(is_checked=False) if step.name else result
            else:
                done = step(result)
            self._ensure_same_items(step, result, done)
            result = self._with_standing(step, done) if step.name else done
        return result  # type: ignore[return-value]

    @property
    def _first_asking(self) -> int:
        steps: Sequence[Step] = self.job.steps
        asking = (at for at, step in enumerate(steps) if isinstance(step, ModelStep) and self.has_model)
        return next(asking, len(steps))

    def _ensure_same_items(self, step: Step, before: Batch, after: object) -> None:
        if not isinstance(after, Batch) or not after.items.get_column(RECORD, default=pl.Series()).equals(
            before.items[RECORD]
        ):
            raise ConfigError(f"{type(step).__name__} must return the batch with all its items, in their order")

    def _with_standing(self, step: Step, batch: Batch) -> Batch:
        """A check that was not made of an unchanged item never erases the one that was."""
        name, column = str(step.name), f"{step.name}_run_id"
        is_checked = pl.col("is_checked") if "is_checked" in batch.items else pl.lit(True)
        batch = batch.with_columns(stands=~is_checked & has_earlier(name))
        made_by = pl.when(is_checked).then(pl.lit(self.run_id, pl.Int32)).when("stands").then(stored(column))
        batch = batch.with_columns(made_by.alias(column))
        if batch.items["stands"].any():
            batch = step.restore(batch, self.job.schema.key)
        return replace(batch, items=batch.items.drop("is_checked", "stands", strict=False))

    def _fingerprinted(self, batch: Batch) -> Batch:
        """A result stands for as long as its item's fingerprint does."""
        items = batch.items
        context = named_values(items.select(pl.selectors.starts_with(KEPT), "records", "conflict"))
        parts = items.select(self.job.schema.key, "record_hash", pl.selectors.by_name("depends_on", require_all=False))
        fingerprints = hash_rows(parts.with_columns(pl.Series("@context", context)), self.settings_hash)
        batch = batch.with_columns(fingerprint=fingerprints.view(np.int64))
        return batch.with_columns(replaced_source=replaced_source(batch.items))

    def _earlier(self, records: Records, table: str) -> pl.DataFrame:
        if rows := records.earlier.get(table):
            return pl.DataFrame(pa.concat_tables(rows))
        kinds = {name: self.job.schema.tables[table][name] for name in self.stored_rows[table].columns or ()}
        return pl.DataFrame(arrow_schema({RECORD: "bigint", **kinds}).empty_table())

    def _with_status(self, items: pl.DataFrame) -> pl.DataFrame:
        if not self.job.schema.has_plain_status:
            return items
        is_pending = pl.col("pending_reason").is_not_null()
        return items.with_columns(status=pl.when(is_pending).then(pl.lit("pending")).otherwise(pl.lit("done")))

    def _pending(self, items: pl.DataFrame) -> pl.DataFrame:
        """Head rows that say what the items are, and hold no result."""
        schema = self.job.schema
        items = items.drop(schema.result_columns - {"pending_reason"}, strict=False)
        return self._head(items.with_columns(pl.lit(value).alias(name) for name, value in schema.when_pending.items()))

    def _head(self, items: pl.DataFrame) -> pl.DataFrame:
        """The declared columns, and then the kept ones under names that clash with none of them in any letter case."""
        declared = self.job.schema.tables[self.job.schema.head]
        taken, kept = {*map(str.lower, declared), *self.job.schema.reserved_names}, []
        for column in items:
            if column.name.startswith(KEPT) and column.count():
                name = column.name.removeprefix(KEPT)
                while not name or name.lower() in taken:
                    name = f"input_{name}"
                taken.add(name.lower())
                kept.append(column.alias(name))
        return items.select(name for name in declared if name in items).hstack(kept)

    def _declared(self, table: str, rows: pl.DataFrame | pa.Table) -> pa.Table:
        if isinstance(rows, pa.Table):
            return rows
        if self.job.schema.key not in rows:
            raise ConfigError(f"{table}: its rows need the column {self.job.schema.key}, to name their items")
        return rows.select(name for name in self.job.schema.tables[table] if name in rows).to_arrow()
