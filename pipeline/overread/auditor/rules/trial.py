"""Show what a draft rule returns on some input, with nothing stored."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from overread.auditor.job import Audit
from overread.auditor.read.detect import detect_form
from overread.auditor.rules.catalogue import Rule
from overread.auditor.tables.arrow import for_rules
from overread.auditor.unstored import read_batches
from overread.core.inputs.reader import Input
from overread.core.pipeline import Pipeline
from overread.core.rules.catalogue import read_rule
from overread.core.store.output import to_frame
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
    job = Audit(settings.model_copy(update={"model": None}), form, pages, draft)
    for batch in read_batches(job, inputs):
        described = Pipeline(job).run_steps(batch, job.steps[:1])
        yield len(batch), to_frame(job.rules.runner.try_out(draft, for_rules(described, has_own_rules=True)))
