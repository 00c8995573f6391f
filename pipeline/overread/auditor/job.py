"""The audit, as a job."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from overread.auditor import summary
from overread.auditor.decide import Decide, LayOut
from overread.auditor.model_review.questions import AskQuestions
from overread.auditor.model_review.review import ModelReview
from overread.auditor.model_review.triage import risks
from overread.auditor.page_types.model import load_model
from overread.auditor.pages.check import ReadPages
from overread.auditor.pages.vocabulary import load_vocabulary
from overread.auditor.read.form import InputForm
from overread.auditor.read.pages import pages_schema
from overread.auditor.read.pdfs_and_tiffs import PdfsAndTiffs
from overread.auditor.read.prepare import prepare
from overread.auditor.rules.catalogue import Rule, RuleSet
from overread.auditor.rules.check import RunRules
from overread.auditor.rules.repair import Repair
from overread.auditor.schema import SCHEMA
from overread.auditor.tables.batch import BatchTables
from overread.auditor.tables.content import NO_PAGES
from overread.core.batch import Batch, Records, stored
from overread.core.config import CoreSettings
from overread.core.inputs.reader import Input, Reader
from overread.core.inputs.schema import InputSchema
from overread.core.items.ids import surveying
from overread.core.items.record_plan import RecordSource
from overread.core.job import Job
from overread.core.models.spec import ModelSpec
from overread.core.store.layout import Store
from overread.core.store.views import Views
from overread.core.summary import Scope
from overread.errors import ConfigError
from overread.settings import Settings


class Audit(Job):
    schema = SCHEMA
    stored_columns = ("content_hash", "pages_hash", "total_pages", "checked")

    def __init__(
        self, settings: Settings, form: InputForm, pages: Input | None = None, draft: Rule | None = None
    ) -> None:
        self.settings, self.form, self._pages = settings, form, pages
        self.has_model = settings.model not in (None, "none")
        # Where an input carries its own text, a document may have none, unless a model is to read it.
        self.has_all_pages = pages is not None or (self.has_model and form.carries_text)
        has_pages = pages is not None or form.carries_text
        self.rules = rules = RuleSet.of(settings, has_pages, form.lacks)
        if draft:
            self.rules = rules = replace(
                rules, rules=(*(each for each in rules.rules if each.name != draft.name), draft)
            )
        rules.ensure_names_are_used()
        vocabulary = load_vocabulary(rules.types, settings) if has_pages else None
        page_model = load_model(settings.page_model) if has_pages else None
        self.steps = [
            ReadPages(settings.policy, vocabulary, page_model, self.has_all_pages),
            RunRules(rules, has_own_rules=settings.rules_dir is not None, has_all_pages=self.has_all_pages),
            Repair(rules),
            AskQuestions(rules),
            ModelReview(rules, settings),
            Decide(settings.policy),
            LayOut(settings.keep_pages, settings.seed),
        ]

    def __getstate__(self) -> dict[str, Any]:
        """Workers need to know that there are pages, but not to be sent a frame of them."""
        return vars(self) | {"_pages": self._pages is not None or None}

    def models(self, settings: CoreSettings) -> Sequence[ModelSpec]:
        if not self.has_model and (self.settings.triage or settings.batch):
            raise ConfigError("--triage and --batch are about model review, so they need --model")
        if self.has_model and not self.has_all_pages:
            raise ConfigError(f"{settings.model} has nothing to review without --pages; give them, or --model none")
        if self.has_model and all(
            step.is_skipped for step in self.steps if isinstance(step, ModelReview | AskQuestions)
        ):
            raise ConfigError("every rule that the model could report is switched off, so use --model none")
        return super().models(settings)

    def source(self, inputs: Input, settings: CoreSettings) -> RecordSource:
        """Pages may lie in the classifications' folder, and the classifications in theirs."""
        avoid = [settings.store, self.settings.store]  # they differ when the results are only measured
        converter = PdfsAndTiffs(self.settings, Store(settings.store).scratch)

        def opened(given: Input, schema: InputSchema) -> Reader:
            return Reader.open(given, surveying(schema, settings.id_columns), Store(settings.store).scratch, avoid)

        reader, attached = opened(inputs, self.form.schema(self.rules.types, settings.columns)), {}
        if self._pages is not None:
            attached["pages"] = pages = opened(self._pages, pages_schema(settings.columns, converter))
            reader.leave_to(pages)
            pages.leave_to(reader)
        return RecordSource(reader, attached, settings.id_columns, settings.redo)

    def prepare(self, records: Records) -> BatchTables:
        return prepare(records, self.form, self.rules.types, self._pages is not None, self.has_all_pages)

    def is_unchanged(self) -> pl.Expr:
        """Pages that only one of two runs was given are no change. Format 1 stored no record_hash, and few pages."""
        same_record = super().is_unchanged().fill_null(pl.col("content_hash") == stored("content_hash"))
        both_have_pages = pl.col("has_pages") & (stored("pages_hash") != NO_PAGES)
        other_pages = both_have_pages & (pl.col("pages_hash") != stored("pages_hash"))
        return same_record & ~other_pages.fill_null(False)

    def priorities(self, batch: Batch) -> pl.Series:
        assert isinstance(batch, BatchTables)
        return risks(batch, self.settings.policy)

    def summarise(self, views: Views, scope: Scope) -> dict[str, Any]:
        return summary.count(views, scope, self.settings, self.rules, self._pages is not None)

    def examples(self, views: Views, scope: Scope) -> dict[str, Any]:
        return {"unknown_labels": summary.unknown_labels(views, scope)}

    def identity(self) -> object:
        types = {name: kind.model_dump() for name, kind in self.rules.types.declared.items()}
        return [[(step.identity(), step.is_skipped) for step in self.steps], types, self.form.name, self.has_all_pages]
