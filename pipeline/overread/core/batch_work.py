"""All that is done with a batch between planning it and committing it. It runs on a thread, or on a Ray worker."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import polars as pl

from overread.core.batch import Records
from overread.core.inputs.schema import RECORD
from overread.core.isolation import Tables, isolating
from overread.core.items.planned_batch import PlannedBatch
from overread.core.pipeline import Pipeline, Report, Started
from overread.core.steps import Model
from overread.core.store import writer
from overread.core.store.layout import Store

PRIORITY = "@priority"


class Finished(NamedTuple):
    drafts: list[writer.Draft]
    processed: int  # how many items got a new row
    reports: list[Report]


@dataclass(frozen=True)
class Check:
    pipeline: Pipeline
    start: Callable[[Records], Started]  # the pipeline's own, wherever that is to run
    store: Store | None  # none in a dry run

    def __call__(self, batch: PlannedBatch, model: Model | None = None) -> Finished:
        schema, reports = self.pipeline.job.schema, []

        def attempt(records: Records) -> Tables:
            started = self.start(records)
            tables = self.pipeline.finish(started, model)
            reports.append(started.report)
            return tables

        tables = isolating(batch.load(), attempt, self.pipeline.as_pending)
        fingerprints = pl.DataFrame(tables.get(schema.head)).get_column("fingerprint", default=pl.Series())
        drafts = writer.draft(self.store, schema, self.pipeline.run_id, tables) if self.store else []
        return Finished(drafts, fingerprints.count(), reports)  # a withdrawal has no fingerprint


@dataclass(frozen=True)
class Rate:
    pipeline: Pipeline

    def __call__(self, records: Records) -> pl.DataFrame:
        """An item that needs no work, or that the code fails on, has no priority."""

        def rate(part: Records) -> Tables:
            batch = self.pipeline.start(part).batch
            priorities = self.pipeline.job.priorities(batch) if len(batch) else None
            return {"rows": batch.items.select(RECORD, pl.lit(priorities, pl.Float64).alias(PRIORITY)).to_arrow()}

        def unrated(part: Records, _: str) -> Tables:
            return {"rows": part.items.select(RECORD, pl.lit(None, pl.Float64).alias(PRIORITY)).to_arrow()}

        return pl.DataFrame(isolating(records, rate, unrated)["rows"])
