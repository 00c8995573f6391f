"""A run's work: plan a section, send the items that changed through the job's steps in batches, and commit each."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count
from pathlib import Path

import polars as pl
import pyarrow as pa

from overread.core.batch import STORED
from overread.core.batch_work import PRIORITY, Check, Finished, Rate
from overread.core.executors import Executor
from overread.core.inputs.schema import ITEM_ID, RECORD
from overread.core.inputs.spill_buffer import Held, SpillBuffer, load
from overread.core.items.earlier import earlier_bytes, load_earlier
from overread.core.items.file_history import note_files
from overread.core.items.fingerprint_cache import FingerprintCache
from overread.core.items.plan import Plan, Planning, Section, Source
from overread.core.items.planned_batch import PlannedBatch
from overread.core.items.replacements import STORED_SECONDS
from overread.core.items.stored import StoredResults
from overread.core.job import Job
from overread.core.pipeline import Pipeline, Report
from overread.core.run import Run
from overread.core.steps import Model
from overread.core.threads import Workers, map_ahead


class Work:
    def __init__(self, run: Run, pipeline: Pipeline, results: StoredResults, executor: Executor) -> None:
        self._run, self._pipeline, self._results, self._executor = run, pipeline, results, executor
        self._key = pipeline.job.schema.key
        self._fingerprints = FingerprintCache(run.cache, self._key, pipeline.settings_hash)
        self._batch_numbers = count(1)
        self._ids: list[Held] = []
        self._unwanted_ids: list[Held] = []
        self._id_buffer = SpillBuffer(run.store.scratch, share_of_memory=0.25)
        self._stored = self._stored_elsewhere = results.count()  # the second falls as the input turns out to have them
        self.older = pl.Series(dtype=pl.String)  # the ids of the items whose stored results are newer
        self.unwanted = 0

    @property
    def ids(self) -> pa.Table:
        """Of the wanted items."""
        return pa.concat_tables(map(load, self._ids))

    @property
    def is_whole_store(self) -> bool:
        return not self._stored_elsewhere and not self.unwanted

    def do(self, source: Source) -> None:
        run = self._run
        plan = source.plan(Planning(self._results, run.cache, self._executor, is_divisible=not self._ranks_items))
        run.tally.records, run.tally.notes = plan.record_count, list(plan.notes)
        note_files(run.cache, plan.files, run.run_id)
        if not run.is_recorded:
            run.record("running")
        with self._workers() as workers:
            for number in range(plan.section_count):
                stage = f"Checking part {number + 1} of {plan.section_count}" if plan.section_count > 1 else "Checking"
                self._do_section(plan.section(number), stage, workers)
                pa.default_memory_pool().release_unused()  # or the gaps in the heap add up from section to section
        run.tally.notes = list(plan.notes)
        if self._stored_elsewhere and plan.files:
            run.withdraw(self._vanished(plan))

    def _do_section(self, section: Section, stage: str, workers: Workers) -> None:
        run, key = self._run, self._key
        items = self._with_latest(section.items)
        run.tally.items += len(items)
        self._stored_elsewhere -= items["replaces_run_id"].count()
        due = self._due(items)
        if self._ranks_items and len(due):
            due = self._by_priority(section, due)
        run.observer.stage(stage, len(due))
        most_items = self._pipeline.job.model_batch_size if run.clients else self._pipeline.job.batch_size
        reports = self._check(self._batches(section, due, most_items), workers)

        self._fingerprints.save([report.fingerprints for report in reports])
        self.older = pl.concat([self.older, *(report.older for report in reports)])
        unwanted = pl.concat([pl.Series(dtype=pl.String), *(report.unwanted for report in reports)])
        self.unwanted += len(unwanted)
        run.tally.items -= len(unwanted)
        wanted = items.select(key).filter(~pl.col(key).is_in(unwanted.implode()))
        self._ids.append(self._id_buffer.put(wanted.to_arrow()))
        self._unwanted_ids.append(self._id_buffer.put(unwanted.to_frame(key).to_arrow()))

    def _with_latest(self, items: pl.DataFrame) -> pl.DataFrame:
        if not self._stored:
            return items.with_columns(replaces_run_id=pl.lit(None, pl.Int32), done_as=pl.lit(None, pl.Int64))
        return items.join(self._results.latest(items[self._key]), on=self._key, how="left", maintain_order="left")

    def _due(self, items: pl.DataFrame) -> pl.DataFrame:
        """The items that may have changed, with what their stored results are compared by."""
        columns = self._pipeline.stored_columns
        if not self._run.settings.redo:
            return self._results.added_to(self._fingerprints.to_read(items), columns)
        items = self._fingerprints.to_read(items.with_columns(done_as=pl.lit(None, pl.Int64)))
        checks = [f"{STORED}{step.name}_run_id" for step in self._pipeline.job.steps if step.name]
        return self._results.added_to(items, columns).drop(STORED_SECONDS, *checks, strict=False)

    def _batches(self, section: Section, items: pl.DataFrame, most_items: int) -> Iterator[PlannedBatch]:
        """With the stored rows that the steps may need, unless the run starts afresh."""
        if items.is_empty():
            return
        wanted = {} if self._run.settings.redo or not items["replaces_run_id"].count() else self._pipeline.stored_rows
        cuts = section.cut(items, most_items, earlier_bytes(self._results, wanted, items))
        earlier = load_earlier(self._results, wanted, items, cuts)
        for batch, rows in zip(section.batches(items, cuts), earlier, strict=True):
            yield replace(batch, earlier=rows)

    def _check(self, batches: Iterator[PlannedBatch], workers: Workers) -> list[Report]:
        """Commit each batch as soon as it is done."""
        run, check = self._run, self._placed_check()

        def complete(numbered: tuple[int, PlannedBatch]) -> tuple[Finished, list[Path]]:
            number, batch = numbered
            with run.observer.share(len(batch)) as advance:
                finished = check(batch, Model.of(run.clients, advance)) if run.clients else check(batch)
            run.commit(number, finished.drafts)
            return finished, batch.spent_files

        reports = []
        for finished, spent_files in workers.map(complete, ((next(self._batch_numbers), batch) for batch in batches)):
            run.tally.processed += finished.processed
            reports += finished.reports
            for path in spent_files:
                path.unlink()
        return reports

    def _workers(self) -> Workers:
        run, count = self._run, self._executor.workers

        def hurry() -> None:
            for client in run.clients:
                client.halt("the run was interrupted", abandon=True)

        # With a model, a batch spends its time waiting, and the next must be ready when its requests run out.
        # But where not all may be asked, batches take their turns strictly in order.
        if run.clients:
            count = 1 if run.settings.is_rationed else max(count, 3)
        return Workers(count, hurry)

    def _placed_check(self) -> Callable[..., Finished]:
        """Workers that share the store do the whole of a batch, unless a model is to be asked from here."""
        run, pipeline, executor = self._run, self._pipeline, self._executor
        store = None if run.settings.dry_run else run.store
        if executor.shares_store and not run.clients:
            return executor.place(Check(pipeline, pipeline.start, store))
        return Check(pipeline, executor.place(pipeline.start), store)

    @property
    def _ranks_items(self) -> bool:
        """Whether the job says which items go first, and the model may not get to them all."""
        run, has_priorities = self._run, type(self._pipeline.job).priorities is not Job.priorities
        return bool(run.clients) and has_priorities and run.settings.is_rationed and not run.settings.dry_run

    def _by_priority(self, section: Section, items: pl.DataFrame) -> pl.DataFrame:
        observer, rate = self._run.observer, self._executor.place(Rate(self._pipeline))

        def counted(batch: PlannedBatch) -> pl.DataFrame:
            with observer.share(len(batch)):
                return pl.DataFrame(rate(batch.load()))

        observer.stage("Ranking", len(items))
        batches = self._batches(section, items, self._pipeline.job.batch_size)
        items = items.join(pl.concat(map_ahead(counted, batches, self._executor.workers)), on=RECORD, how="left")
        return items.sort(-pl.col(PRIORITY), RECORD, nulls_last=True).drop(PRIORITY)

    def _vanished(self, plan: Plan) -> pl.DataFrame:
        """Rows named after a line of one of the files, such as a broken one since mended, that it no longer has."""
        rows = self._results.nameless().filter(pl.col("source").is_in([file.path for file in plan.files]))
        rows = rows.select(pl.col(ITEM_ID).alias(self._key), replaces_run_id="run_id")
        for held in (*self._ids, *self._unwanted_ids) if len(rows) else ():
            rows = rows.join(pl.DataFrame(load(held)), on=self._key, how="anti")
        return rows
