"""One run: the store's lock, the run's record, its model, and the commit of each batch."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import polars as pl
import pyarrow as pa

from overread.core.config import CoreSettings
from overread.core.config.models import scrub_settings
from overread.core.models.client import ModelClient, open_clients
from overread.core.models.estimate import total
from overread.core.models.journal import Journal
from overread.core.models.spec import ModelSpec
from overread.core.notify import notify
from overread.core.progress import Observer
from overread.core.store import forgotten, writer
from overread.core.store.cache import Cache
from overread.core.store.declare import declare
from overread.core.store.layout import Store, number_of
from overread.core.store.schema import SHARED_TABLES, JobSchema, arrow_schema
from overread.errors import OverreadError, StoreError, describe_unexpected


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

    @property
    def state(self) -> str:
        return "incomplete" if self.pending else "complete"

    def summary(self) -> dict[str, Any]:
        totals = {"records": self.records, "items": self.items, "processed": self.processed}
        totals["unchanged"] = self.items - self.processed
        if self.estimate is not None:
            return {"dry_run": True, **totals, **self.estimate, "notes": self.notes}
        return {**totals, "pending": self.pending, **self.counts, "batch_jobs": self.batch_jobs, "notes": self.notes}


class Run:
    def __init__(self, job: JobSchema, settings: CoreSettings, observer: Observer) -> None:
        self.job, self.settings, self.observer = job, settings, observer
        self.store = Store(settings.store)
        self.cache = Cache(self.store.cache_of(job), is_read_only=settings.dry_run)
        self.clients: list[ModelClient] = []
        self.tally = Tally()
        self.run_id = _next_run_id(self.store)
        self.started_at = datetime.now(UTC)
        self.is_recorded = False

    def commit(self, number: int, drafts: Sequence[writer.Draft]) -> None:
        if self.settings.dry_run:
            return
        writer.commit(self.store, f"{self.run_id:06d}-{number:06d}", drafts)
        if self.clients:
            self.clients[0].journal.publish()

    def withdraw(self, items: pl.DataFrame) -> None:
        """Take stored items out of the current state, by a row with no fingerprint."""
        if not self.settings.dry_run:
            rows = items.select(self.job.key, "replaces_run_id").to_arrow()
            self.commit(0, writer.draft(self.store, self.job, self.run_id, {self.job.head: rows}))

    def record(self, state: str) -> None:
        if self.settings.dry_run:
            return
        _write_run(self.store, _row(self.run_id, self.job.name, state, self.started_at, self.tally, self.settings))
        self.is_recorded = True


@contextmanager
def start_run(job: JobSchema, settings: CoreSettings, models: Sequence[ModelSpec], observer: Observer) -> Iterator[Run]:
    store = Store(settings.store)
    with ExitStack() as resources:
        resources.enter_context(writer.writing(store, job.name))
        close_abandoned(store)
        forgotten.clear(store)
        if not settings.dry_run:
            declare(store, job)
        run = Run(job, settings, observer)
        try:
            if models:
                journal = resources.enter_context(Journal(store, run.run_id, settings.prices))
                run.clients = resources.enter_context(open_clients(models, settings, journal, observer))
            with_jobs = [client for client in run.clients if not settings.dry_run and client.batches.open_jobs()]
            if with_jobs:
                run.record("running")
            for client in with_jobs:
                client.collect_batches()
            yield run
            _wind_up(run)
        except BaseException as error:
            run.tally.counts |= {"error": _reason(error)}
            with suppress(StoreError):  # the disk may be what failed
                run.record(_state_after(error))
            raise
        run.record(run.tally.state)


@contextmanager
def preparing(job: str, settings: CoreSettings, observer: Observer) -> Iterator[None]:
    """Around what comes before `start_run`, so that a run that fails there is recorded and told of too."""
    with telling_of_failure(job, settings, observer):
        try:
            yield
        except Exception as error:
            store = Store(settings.store)
            # A slip at the keyboard should not make a store.
            if not settings.dry_run and (store.marker.exists() or settings.is_scheduled):
                with suppress(StoreError), writer.writing(store, job):
                    close_abandoned(store)
                    tally = Tally(counts={"error": _reason(error)})
                    _write_run(store, _row(_next_run_id(store), job, "failed", datetime.now(UTC), tally, settings))
            raise


@contextmanager
def telling_of_failure(job: str, settings: CoreSettings, observer: Observer) -> Iterator[None]:
    try:
        yield
    except BaseException as error:
        notify(settings, observer, {"job": job, "state": _state_after(error), "error": _reason(error)})
        raise


def _state_after(error: BaseException) -> str:
    return "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"


def _reason(error: BaseException) -> str:
    if isinstance(error, KeyboardInterrupt):
        return "it was told to stop"
    return str(error) if isinstance(error, OverreadError) else describe_unexpected(error)


def _wind_up(run: Run) -> None:
    if run.settings.dry_run:
        run.tally.estimate = total([client.estimate.summary(client.model, run.settings) for client in run.clients])
        return
    for client in run.clients:
        if not client.halted:
            client.batches.submit()
    providers = [client.model.provider for client in run.clients]
    every = [client.batches for client in run.clients]
    run.tally.batch_jobs = len({job.label for batches in every for job in batches.open_jobs()})
    run.tally.notes += dict.fromkeys(
        note for batches in every for note in (*batches.problems, *batches.reminders(providers))
    )


def close_abandoned(store: Store) -> None:
    """The lock is ours, so a run that never recorded its end was killed."""
    commits = store.commits("runs")
    for name in commits:
        if name.endswith("-start") and name.replace("-start", "-end") not in commits:
            for row in pl.read_parquet(store.file("runs", name), glob=False).to_dicts():  # none, if it was set aside
                _write_run(store, row | {"state": "killed"})


def _next_run_id(store: Store) -> int:
    return 1 + max(map(number_of, store.commits("runs")), default=0)


def _row(
    run_id: int, job: str, state: str, started_at: datetime, tally: Tally, settings: CoreSettings
) -> dict[str, Any]:
    return {
        **vars(tally),
        "run_id": run_id,
        "job": job,
        "state": state,
        "started_at": started_at,
        "finished_at": None if state == "running" else datetime.now(UTC),
        "counts": json.dumps(tally.counts),
        "settings": scrub_settings(settings.model_dump_json(exclude_none=True)),
    }


def _write_run(store: Store, row: dict[str, Any]) -> None:
    name = f"{row['run_id']:06d}-{'start' if row['state'] == 'running' else 'end'}"
    writer.write(store, "runs", name, pa.Table.from_pylist([row], arrow_schema(SHARED_TABLES["runs"])))
