"""Run a job over an input, and sum up how that input stands."""

import hashlib
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from typing import Any

import polars as pl

from overread.core import engine, summary
from overread.core.config import CoreSettings
from overread.core.executors import open_executor
from overread.core.inputs.reader import Input
from overread.core.items.stored import StoredResults
from overread.core.job import Job
from overread.core.models.client import reply_identity
from overread.core.models.spec import ModelSpec
from overread.core.notify import notify
from overread.core.pipeline import Pipeline
from overread.core.progress import Observer
from overread.core.run import Tally, preparing, start_run, telling_of_failure
from overread.core.store.layout import Store
from overread.core.store.views import Views
from overread.core.summary import Scope
from overread.core.work import Work


@dataclass(frozen=True)
class Outcome:
    """How a run's input stands, including the items that it had no need to do again."""

    run_id: int
    store: Store
    tally: Tally
    scope: Scope
    examples: dict[str, Any]  # apart from the tally, which is stored where `forget` does not reach their ids

    @property
    def summary(self) -> dict[str, Any]:
        return self.tally.summary() | self.examples

    @property
    def complete(self) -> bool:
        return self.tally.estimate is None and not self.tally.pending

    def frame(self, table: str | None = None) -> pl.DataFrame:
        """The current rows about the run's input, of one of the job's tables or else of its first."""
        with Views(self.store, self.scope.job) as views:
            return views.frame(f"from {self.scope.of(views, table or self.scope.job.head)}")


def run_job(job: Job, inputs: Input, settings: CoreSettings, observer: Observer) -> Outcome:
    """With `wait`, run it again to collect its batch jobs, and to resubmit what they failed to answer."""
    started = time.monotonic()
    outcome = first = _run_once(job, inputs, settings, observer)
    # A budget is for the whole command, and the first round may have used it all.
    has_budget = settings.budget_requests is not None or settings.budget_tokens is not None
    for round_number in range(1, settings.attempts + 1 if settings.wait else 0):
        if not outcome.tally.batch_jobs:
            break
        notes = outcome.tally.notes
        changes: dict[str, Any] = {"redo": False, "resubmit": not has_budget and round_number < settings.attempts}
        if settings.deadline is not None:
            changes["deadline"] = max(0, settings.deadline - (time.monotonic() - started))
        outcome = _run_once(job, inputs, settings.model_copy(update=changes), observer, first.run_id)
        outcome.tally.notes = list(dict.fromkeys([*notes, *outcome.tally.notes]))
    if (tally := outcome.tally).pending or tally.counts["over_limit"]:
        about_run = {"job": job.schema.name, "state": tally.state, "run_id": outcome.run_id}
        notify(settings, observer, about_run | tally.summary())
    return outcome


def _run_once(
    job: Job, inputs: Input, settings: CoreSettings, observer: Observer, first_run: int | None = None
) -> Outcome:
    schema = job.schema
    with preparing(schema.name, settings, observer):
        models = job.models(settings)
        observer.stage("Reading")
        source = job.source(inputs, settings)
    with (
        telling_of_failure(schema.name, settings, observer),
        start_run(schema, settings, models, observer) as run,
        open_executor(settings, run.store.scratch, job.workers) as executor,
        engine.bounded(run.store.scratch / "queries") as connect,
    ):
        results = StoredResults(run.store, schema, connect)
        pipeline = Pipeline(job, bool(models), run.run_id, _settings_hash(job, settings, models))
        work = Work(run, pipeline, results, executor)
        work.do(source)

        scope = Scope(schema, run.run_id, first_run or run.run_id, run.tally, work.ids, work.is_whole_store)
        with results.views() as views:
            checks = [step.name for step in job.steps if step.name]
            counts, examples = summary.count(views, scope, checks, work.older)
            counts |= {"filtered_out": work.unwanted} if work.unwanted else {}
            run.tally.pending = sum(counts["pending_reasons"].values())
            counts |= job.summarise(views, scope)
            too_few = summary.too_few_new_rows(counts["new_rows"], settings.min_new_rows)
            run.tally.counts = counts | {"over_limit": [*counts.get("over_limit", []), *too_few]}
            examples |= job.examples(views, scope)
        return Outcome(run.run_id, run.store, run.tally, scope, examples)


def _settings_hash(job: Job, settings: CoreSettings, models: Sequence[ModelSpec]) -> int:
    of_models = [[reply_identity(model, settings), model.prompt_characters] for model in models]
    parts = [version("overread"), job.identity(), of_models]
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:8])
