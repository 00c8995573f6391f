"""Show what a draft rule returns on some input, with nothing stored."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

from overread.auditor.job import Audit
from overread.auditor.read.detect import detect_form
from overread.auditor.rules.catalogue import Rule
from overread.auditor.schema import SCHEMA
from overread.auditor.tables.arrow import for_rules
from overread.auditor.tables.batch import BatchTables
from overread.core.inputs.reader import Input
from overread.core.items.stored import StoredResults
from overread.core.pipeline import Pipeline
from overread.core.rules.catalogue import read_rule
from overread.core.store.cache import Cache
from overread.core.store.layout import Store
from overread.core.store.output import to_frame
from overread.core.threads import default_workers
from overread.errors import ConfigError
from overread.settings import Settings


def try_rule(file: Path, inputs: Input, pages: Input | None, settings: Settings) -> Iterator[tuple[int, pl.DataFrame]]:
    """For each batch, its number of documents and the query's rows. A draft needs no header."""
    draft = read_rule(Rule, file, summary="A draft.", severity="MINOR")
    draft = draft.model_copy(update={"ask": draft.ask or "?"})  # like a rule with a question, it needs no message
    form = detect_form(inputs, settings)
    if draft.needs == "pages" and pages is None and not form.carries_text:
        raise ConfigError(f"{file}: needs pages; give --pages")
    if not draft.query:
        raise ConfigError(f"{file}: has no query to try")
    with TemporaryDirectory() as folder:
        store = Store(Path(folder))
        store.scratch.mkdir()
        job = Audit(settings.model_copy(update={"model": None}), form, pages, draft)
        runner, pipeline = job.rules.runner, Pipeline(job)
        source = job.source(inputs, settings.model_copy(update={"store": store.root}), also_avoid=settings.store)
        plan = source.plan(StoredResults(store, SCHEMA), Cache(), default_workers())
        for records in plan.batches(plan.items, plan.cut(plan.items, job.batch_size, np.zeros(1, int))):
            batch = pipeline.run_steps(pipeline.prepare(records), job.steps[:1])
            assert isinstance(batch, BatchTables)
            yield len(batch), to_frame(runner.try_out(draft, for_rules(batch, has_own_rules=True)))
