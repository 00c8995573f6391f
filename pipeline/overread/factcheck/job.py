"""The fact check, as a job."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from overread.core.batch import Records
from overread.core.config import CoreSettings
from overread.core.hashing import hash_rows, sum_by
from overread.core.inputs.reader import Input
from overread.core.items.frame_plan import FramePlan, FrameSource, unstored
from overread.core.items.plan import every_batch
from overread.core.job import Job
from overread.core.models.client import open_clients
from overread.core.models.journal import Journal
from overread.core.models.spec import ModelSpec
from overread.core.pipeline import Pipeline
from overread.core.progress import Observer
from overread.core.run import preparing
from overread.core.runner import run_job
from overread.core.steps import Model
from overread.core.store.output import to_frame
from overread.core.store.schema import arrow_schema, shipped_schemas
from overread.core.store.views import Views
from overread.core.store.writer import as_declared
from overread.core.summary import Scope
from overread.factcheck.claims.by_model import may_make_several
from overread.factcheck.claims.prose import MOST_CLAIM_CHARACTERS
from overread.factcheck.claims.statements import CONTENT, Statements, read_statements
from overread.factcheck.claims.table import by_rule, claims_of
from overread.factcheck.funnel import FAILED, UNREAD, Callback
from overread.factcheck.results import Results
from overread.factcheck.setup import Setup
from overread.factcheck.sources.choosing import literature_version, what_is_sent
from overread.factcheck.stage_identity import running
from overread.factcheck.stages import ARTICLE, Stages
from overread.factcheck.steps import Conclude, JudgeByModels, JudgeLocally, Searched, SplitByModel
from overread.factcheck.summary import summarise, summarise_judges
from overread.settings import Settings

CHARACTERS_A_CLAIM = 150

_ASKED = ("statement", "checked_answer", "held_to", "own_paper", "problem")


class FactCheck(Job):
    schema = shipped_schemas()["factcheck"]
    # Both count claims.
    batch_size = 24  # about ten seconds of the local judge's work, which is the most that a kill loses
    model_batch_size = 200

    def __init__(self, setup: Setup, callback: Callback | None = None) -> None:
        self._setup, self._callback = setup.started(), callback
        wanted = {SplitByModel: setup.splits_by_model, JudgeLocally: setup.has_local_judge, JudgeByModels: setup.models}
        self.steps = [step(self._setup, callback) for step in (*filter(wanted.get, wanted), Conclude)]
        self.workers = 1 if setup.has_local_judge else None  # the local models use every core already
        if setup.has_local_judge:
            self.model_batch_size = self.batch_size

    def models(self, settings: CoreSettings) -> tuple[ModelSpec, ...]:
        return self._setup.models

    def source(self, inputs: Statements, settings: CoreSettings) -> FrameSource:
        sent = [] if settings.dry_run else what_is_sent(self._setup.settings.factcheck)
        return FrameSource(self._with_keys(inputs.rows), CONTENT, "key", "weight", [*inputs.notes, *sent])

    def prepare(self, records: Records) -> Searched:
        """A verdict depends on what was found, so a change to the corpus touches only some statements."""
        rows, claims = self._with_claims(records.items)
        hits = self._setup.funnel(None, self._callback).search(claims)
        owners = claims["statement_key"].gather(hits["key"]).to_numpy()
        keys, first_key = rows["key"].to_numpy(), rows["key"].to_numpy().min()
        found = sum_by(owners - first_key, hash_rows(hits[[*ARTICLE, UNREAD, FAILED]]), np.ptp(keys) + 1)
        searched = pl.Series(found[keys - first_key].view(np.int64))
        return Searched(rows, claims, hits).with_columns(
            record_hash=hash_rows(rows[[*_ASKED, "given_answer", "expected_answer"]]).view(np.int64),
            depends_on=pl.when("is_for_model").then(self._whole_literature()).otherwise(searched),
        )

    def summarise(self, views: Views, scope: Scope) -> dict[str, Any]:
        columns = (
            "status, evaluation, confidence, basis, pending_reason, expected_answer, matches_expected, claim_count"
        )
        summary = summarise(views.frame(f"select {columns} from {scope.of(views, 'verdicts')}"))
        votes = views.frame(f"select * exclude (reason) from {scope.of(views, 'votes')}")
        return summary | summarise_judges(votes, self._setup.settings.factcheck.cascade)

    def identity(self) -> object:
        return self._setup.identity()

    def results_of(self, rows: pl.DataFrame, model: Model | None, observer: Observer) -> Results:
        pipeline, rows, batches = Pipeline(self, has_model=model is not None), self._with_keys(rows), []
        plan = FramePlan(unstored(rows).items, "key", "weight", ())
        for batch in every_batch(plan, self.model_batch_size):
            batches.append(pipeline.finish(pipeline.start(batch.load()), model))
            observer.advance(len(batch))

        def table(name: str) -> pl.DataFrame:
            schema = arrow_schema(self.schema.tables[name])
            parts = [to_frame(as_declared(tables[name], schema)).drop("run_id") for tables in batches]
            together = pl.concat(parts, how="diagonal_relaxed")
            return rows.select("statement_id").join(together, on="statement_id", maintain_order="left_right")

        return Results(**{name: table(name) for name in self.schema.tables})

    def _with_keys(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Keys count from 0, in the order of the rows."""
        rows = rows.with_columns(own_paper=pl.when(self._setup.settings.factcheck.leave_out_source).then("own_paper"))
        first_row = pl.col("key").min().over(_ASKED)
        claims = pl.coalesce("checked_answer", "statement").str.len_chars().fill_null(0) // CHARACTERS_A_CLAIM
        return rows.with_row_index("key").with_columns(
            key=first_row.rank("dense").cast(pl.Int64) - 1, weight=claims.clip(1)
        )

    def _with_claims(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The rows, and the claims of those that are not left for a model to split."""
        asked = rows.filter(pl.col("problem").is_null()).unique("key", keep="first", maintain_order=True)
        parts = by_rule(asked, self._setup.settings.factcheck.split_claims)
        too_long = [any(len(part.text) > MOST_CLAIM_CHARACTERS for part in own) for own in parts]
        for_model = [
            self._setup.splits_by_model and bool(own) and may_make_several(*text)
            for own, text in zip(parts, asked["statement", "checked_answer"].iter_rows(), strict=True)
        ]
        is_too_long, is_for_model = (
            pl.col("key").is_in(asked["key"].filter(pl.Series(each, dtype=pl.Boolean)).implode())
            for each in (too_long, for_model)
        )
        fault = f"One claim is over {MOST_CLAIM_CHARACTERS:,} characters; write it as shorter sentences"
        rows = rows.with_columns(
            pl.col("problem").fill_null(pl.when(is_too_long).then(pl.lit(fault))),
            is_for_model=is_for_model & ~is_too_long,
        )
        return rows, claims_of(
            asked, [[] if any(left) else own for own, *left in zip(parts, too_long, for_model, strict=True)]
        )

    def _whole_literature(self) -> int:
        """A model's claims are not yet known, so any change may touch them. The replies then come from the cache."""
        version = os.urandom(7).hex() if self._setup.own.search else literature_version(self._setup.settings.factcheck)
        return int(version[:14], 16)


@dataclass(frozen=True)
class Outcome(Results):
    """The current result of every row of the input, in its order, including those that were unchanged.

    After a dry run, the frames are empty and the summary is the estimate.
    """

    run_id: int
    summary: dict[str, Any]


def check_unstored(
    setup: Setup, rows: pl.DataFrame, callback: Callback | None = None, observer: Observer | None = None
) -> Results:
    observer = observer or Observer()
    settings = setup.settings.model_copy(update={"batch": False})  # with no store, no job could be collected
    # A client stops for good when its server is down, so each call has its own.
    with Journal(None) as journal, open_clients(setup.models, settings, journal, observer) as clients:
        return FactCheck(setup, callback).results_of(rows, Model.of(clients), observer)


def run_factcheck(
    inputs: Input,
    settings: Settings,
    observer: Observer,
    stages: Stages | None = None,
    callback: Callback | None = None,
) -> Outcome:
    with preparing(FactCheck.schema.name, settings, observer):
        setup = Setup.of(settings, stages)
        observer.stage("Reading")
        statements = read_statements(inputs, [settings.store], settings.factcheck)
        setup = setup.indexed(observer)
    for announcement in setup.announcements():
        observer.notice(announcement)
    with running(setup.own.given().values()):
        run = run_job(FactCheck(setup, callback), statements, setup.settings, observer)
    with Views(run.store) as views:
        results = Results.stored(views, pl.DataFrame(run.scope.ids[: 0 if settings.dry_run else None]))
    return Outcome(**vars(results), run_id=run.run_id, summary={"run_id": run.run_id, **run.summary})
