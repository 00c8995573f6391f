"""What every job shares: the store's lock, the run's record, and batches -> work -> commit."""

import json
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Protocol, TypeVar

import polars as pl
import pyarrow as pa

from overread.config import Settings
from overread.config.models import scrub_settings
from overread.errors import OverreadError, StoreError
from overread.executors import Executor, open_executor
from overread.inputs.form import KEPT
from overread.isolation import Divisible, Tables, isolating
from overread.models.client import ModelClient
from overread.models.journal import Journal
from overread.models.spec import ModelSpec
from overread.progress import Observer
from overread.store import forgotten, writer
from overread.store.cache import Cache
from overread.store.layout import Store, number_of
from overread.store.schema import SCHEMAS, Family
from overread.store.views import Views
from overread.threads import map_ahead

Batch = TypeVar("Batch", bound=Divisible)
Worked = TypeVar("Worked")
Outcome = TypeVar("Outcome", bound="Tallied")


@dataclass
class Tally:
    """How a run's input stands, including the items that it had no need to do again."""

    records: int = 0  # input rows
    items: int = 0  # distinct ids among them
    processed: int = 0
    pending: int = 0
    counts: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    batch_jobs: int = 0  # submitted and not yet collected
    estimate: dict[str, Any] | None = None  # of a dry run

    def summary(self) -> dict[str, Any]:
        totals = {"records": self.records, "items": self.items, "processed": self.processed}
        totals["unchanged"] = self.items - self.processed
        if self.estimate is not None:
            return {"dry_run": True, **totals, **self.estimate, "notes": self.notes}
        return {**totals, "pending": self.pending, **self.counts, "batch_jobs": self.batch_jobs, "notes": self.notes}


class Tallied(Protocol):
    @property
    def tally(self) -> Tally: ...


class Run:
    def __init__(
        self, family: Family, settings: Settings, scratch: Path, observer: Observer, executor: Executor
    ) -> None:
        self.family, self.settings, self.scratch, self.observer = family, settings, scratch, observer
        self.store = Store(settings.store)
        self.cache = Cache(self.store.cache, is_read_only=settings.dry_run)
        self.workers, self._executor = executor.workers, executor
        self.client: ModelClient | None = None
        self.tally = Tally()
        self.run_id = 1 + max(map(number_of, self.store.commits("runs")), default=0)
        self.started_at = datetime.now(UTC)
        self.is_recorded = False
        self._commits = 0

    def latest(self) -> pl.DataFrame:
        """For each stored item: the run that holds its result, and its fingerprint if that result is finished."""
        key, head = self.family.key, self.family.head
        if not self.store.commits(head):
            return pl.DataFrame(schema={key: pl.String, "replaces_run_id": pl.Int32, "done_as": pl.Int64})
        with Views(self.store) as views:
            done_as = f"case when not ({self.family.unfinished}) then fingerprint end"
            return views.frame(f"select {key}, run_id as replaces_run_id, {done_as} as done_as from {head}")

    def process(
        self,
        batches: Iterable[Batch],
        work: Callable[[Batch], Worked],
        finish: Callable[[Worked, Callable[[int], None]], Tables],
        as_pending: Callable[[Batch, str], Tables] | None = None,
    ) -> None:
        """Commit each batch as soon as it is done.

        `work` is a pure function of its batch. `finish` may ask the model, and may report items done along the way.
        `as_pending` makes the row of an item that either of them fails on.
        """
        work, width = self._executor.place(work), self.workers

        def complete(numbered: tuple[int, Batch]) -> int:
            number, batch = numbered
            with self.observer.share(len(batch)) as advance:

                def attempt(part: Batch) -> Tables:
                    return finish(work(part), advance)

                tables = isolating(batch, attempt, as_pending) if as_pending else attempt(batch)
            if not self.settings.dry_run:
                stamped = {name: self._stamped(table) for name, table in tables.items()}
                writer.commit(self.store, self.family, f"{self.run_id:06d}-{number:06d}", stamped)
                if self.client:
                    self.client.journal.publish()
            return len(tables.get(self.family.head, ()))

        def hurry() -> None:
            if self.client:
                self.client.halt("the run was interrupted", abandon=True)

        if not self.is_recorded:
            self.record("running")
        # With a model, a batch spends its time waiting, and the next must be ready when its requests run out.
        # But where not all may be asked, batches take their turns strictly in order.
        workers = width if not self.client else 1 if self.settings.is_rationed else max(width, 3)
        with closing(map_ahead(complete, self._numbered(batches), workers, hurry)) as done:
            for count in done:
                self.tally.processed += count

    def withdraw(self, items: pl.DataFrame) -> None:
        """Take items, given as `latest` gives them, out of the current state: by a row with no fingerprint."""
        if len(items) and not self.settings.dry_run:
            rows = self._stamped(items.select(self.family.key, "replaces_run_id").to_arrow())
            writer.commit(self.store, self.family, f"{self.run_id:06d}-000000", {self.family.head: rows})

    def survey(self, batches: Iterable[Batch], work: Callable[[Batch], Worked]) -> list[Worked]:
        """Work through batches and commit nothing."""
        work = self._executor.place(work)

        def counted(batch: Batch) -> Worked:
            with self.observer.share(len(batch)):
                return work(batch)

        return list(map_ahead(counted, batches, self.workers))

    def record(self, state: str) -> None:
        if self.settings.dry_run:
            return
        row = {
            **vars(self.tally),
            "run_id": self.run_id,
            "job": self.family.job,
            "state": state,
            "started_at": self.started_at,
            "finished_at": None if state == "running" else datetime.now(UTC),
            "counts": json.dumps(self.tally.counts),
            "settings": scrub_settings(self.settings.model_dump_json(exclude_none=True)),
        }
        _write_run(self.store, row)
        self.is_recorded = True

    def _numbered(self, batches: Iterable[Batch]) -> Iterator[tuple[int, Batch]]:
        for batch in batches:
            self._commits += 1
            yield self._commits, batch

    def _stamped(self, table: pa.Table) -> pa.Table:
        return table.append_column("run_id", pa.repeat(pa.scalar(self.run_id, pa.int32()), len(table)))


@contextmanager
def start_run(family: Family, settings: Settings, model: ModelSpec | None, observer: Observer) -> Iterator[Run]:
    store = Store(settings.store)
    with ExitStack() as resources:
        scratch = resources.enter_context(writer.writing(store, family.job))
        close_abandoned(store)
        forgotten.clear(store)
        run = Run(family, settings, scratch, observer, resources.enter_context(open_executor(settings)))
        if model:
            journal = resources.enter_context(Journal(store, run.run_id, settings.prices))
            run.client = resources.enter_context(ModelClient(model, settings, journal, observer))
        try:
            if run.client and not settings.dry_run and run.client.batches.open_jobs():
                run.record("running")
                run.client.collect_batches()
            yield run
            _wind_up(run)
        except BaseException as error:
            if run.is_recorded or not isinstance(error, OverreadError | KeyboardInterrupt):
                with suppress(StoreError):  # the disk may be what failed
                    run.record("interrupted" if isinstance(error, KeyboardInterrupt) else "failed")
            raise
        run.record("incomplete" if run.tally.pending else "complete")


def as_stored(table: str, rows: pl.DataFrame, reserved: Iterable[str] = ()) -> pl.DataFrame:
    """The declared columns, and then the kept ones under names that clash with none of them in any letter case."""
    declared = SCHEMAS[table].names
    taken, kept = {*declared, *reserved}, []
    for column in rows:
        if column.name.startswith(KEPT) and column.count():
            name = column.name.removeprefix(KEPT)
            while not name or name.lower() in taken:
                name = f"input_{name}"
            taken.add(name.lower())
            kept.append(column.alias(name))
    return rows.select(name for name in declared if name in rows.columns).hstack(kept)


def awaiting_batches(settings: Settings, run_job: Callable[[Settings], Outcome]) -> Outcome:
    """Run a job. With `wait`, run it again to collect its batch jobs, and to resubmit what they failed to answer."""
    started = time.monotonic()
    outcome = run_job(settings)
    # A budget is for the whole command, and the first round may have used it all.
    has_budget = settings.budget_requests is not None or settings.budget_tokens is not None
    for round_number in range(1, settings.attempts + 1 if settings.wait else 0):
        if not outcome.tally.batch_jobs:
            break
        changes: dict[str, Any] = {"resubmit": not has_budget and round_number < settings.attempts}
        if settings.deadline is not None:
            changes["deadline"] = max(0, settings.deadline - (time.monotonic() - started))
        outcome = run_job(settings.model_copy(update=changes))
    return outcome


def _wind_up(run: Run) -> None:
    if run.settings.dry_run:
        run.tally.estimate = run.client.estimate.summary(run.client.model, run.settings) if run.client else {}
    elif run.client:
        batches = run.client.batches
        if not run.client.halted:
            batches.submit()
        run.tally.batch_jobs = len(batches.open_jobs())
        run.tally.notes += dict.fromkeys(batches.problems)


def close_abandoned(store: Store) -> None:
    """The lock is ours, so a run that never recorded its end was killed."""
    commits = store.commits("runs")
    for name in commits:
        if name.endswith("-start") and name.replace("-start", "-end") not in commits:
            for row in pl.read_parquet(store.file("runs", name), glob=False).to_dicts():  # none, if it was set aside
                _write_run(store, row | {"state": "killed"})


def _write_run(store: Store, row: dict[str, Any]) -> None:
    name = f"{row['run_id']:06d}-{'start' if row['state'] == 'running' else 'end'}"
    writer.write(store, "runs", name, pa.Table.from_pylist([row], SCHEMAS["runs"]))
