"""One fact-check run, from paths to a summary."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from overread.config import Settings
from overread.factcheck.batch import Worked, Worker, batches, conclude, with_keys
from overread.factcheck.funnel import Callback
from overread.factcheck.setup import Setup
from overread.factcheck.stages import Stages
from overread.factcheck.statements import Statements, read_statements, with_stored_ids
from overread.factcheck.summary import summarise
from overread.inputs.reader import Input
from overread.isolation import Tables
from overread.progress import Observer
from overread.runner import Tally, awaiting_batches, start_run
from overread.store.schema import FACTCHECK, SCHEMAS
from overread.store.views import Views

# A batch is committed whole. A model's replies are also saved one by one, so its batches can be larger.
LOCAL_BATCH_STATEMENTS = 24
MODEL_BATCH_STATEMENTS = 200


@dataclass(frozen=True)
class Outcome:
    """The current result of every row of the input, in its order, including those that were unchanged.

    After a dry run, the frames are empty and the summary is the estimate.
    """

    run_id: int
    tally: Tally
    verdicts: pl.DataFrame
    citations: pl.DataFrame

    @property
    def summary(self) -> dict[str, Any]:
        return {"run_id": self.run_id, **self.tally.summary()}


def run_factcheck(
    inputs: Input,
    settings: Settings,
    observer: Observer,
    stages: Stages | None = None,
    callback: Callback | None = None,
) -> Outcome:
    setup = Setup.of(settings, stages)
    observer.stage("Reading")
    statements = read_statements(inputs, [settings.store])
    setup = setup.indexed(observer)
    return awaiting_batches(
        setup.settings, lambda chosen: _run(statements, replace(setup, settings=chosen), observer, callback)
    )


def _run(statements: Statements, setup: Setup, observer: Observer, callback: Callback | None) -> Outcome:
    settings = setup.settings
    stop_at = None if settings.deadline is None else time.time() + settings.deadline
    worker = Worker(setup, setup.salt(), callback, stop_at)
    with start_run(FACTCHECK, settings, setup.model, observer) as run:
        with Views(run.store) as views:
            rows = with_stored_ids(statements.rows, views)
        rows = rows.join(run.latest(), on="statement_id", how="left", maintain_order="left")
        rows = with_keys(rows, settings.factcheck.leave_out_source)
        run.tally = Tally(records=len(rows), items=len(rows), notes=list(statements.notes))
        if not setup.model and settings.executor == "local":
            run.workers = settings.workers or 1  # the models use every core already

        def finish(worked: Worked, advance: Callable[[int], None]) -> Tables:
            verdicts, citations = conclude(worker, worked, run.client, advance)
            return {"verdicts": verdicts.to_arrow(), "citations": citations.to_arrow()}

        observer.stage("Checking", len(rows))
        run.process(batches(rows, MODEL_BATCH_STATEMENTS if setup.model else LOCAL_BATCH_STATEMENTS), worker, finish)
        with Views(run.store) as views:
            verdicts, citations = _current(
                views, rows.select("statement_id").head(0 if settings.dry_run else len(rows))
            )
        run.tally.counts = summarise(verdicts)
        run.tally.pending = run.tally.counts["statuses"]["pending"]
        return Outcome(run.run_id, run.tally, verdicts, citations)


def _current(views: Views, ids: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    views.register("input", ids.with_row_index("@place"))
    verdicts, citations = (
        views.frame(f'select {table}.* from {table} join input using (statement_id) order by "@place"{then}')
        for table, then in (("verdicts", ""), ("citations", ", position"))
    )
    # The view also has the kept columns of every other input.
    own = [name for name in verdicts.columns if name in SCHEMAS["verdicts"].names or verdicts[name].count()]
    return verdicts.select(own), citations
