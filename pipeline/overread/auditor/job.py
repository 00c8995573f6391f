"""One audit run, from paths to a summary."""

import hashlib
import json
from dataclasses import dataclass, replace
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import polars as pl

from overread.auditor.conclude import Concluder, as_pending
from overread.auditor.earlier import EarlierChecks, rules_left_out
from overread.auditor.examine import Examiner
from overread.auditor.forms import CLASSIFICATIONS, PAGES
from overread.auditor.ids import surveying
from overread.auditor.memo import Memo
from overread.auditor.plan import BATCH_DOCUMENTS, Plan, make_plan
from overread.auditor.replacements import STORED_SECONDS
from overread.auditor.review import Reviewer
from overread.auditor.stored import STORED, StoredResults, has_stored
from overread.auditor.summary import Scope, count, count_against_store, first_pending
from overread.auditor.triage import RiskRater
from overread.config import Settings
from overread.errors import ConfigError
from overread.inputs.files import File
from overread.inputs.form import RECORD
from overread.inputs.reader import Input, Reader
from overread.models.client import reply_identity
from overread.models.spec import ModelSpec, ensure_allowed, ensure_credentials, parse_model
from overread.progress import Observer
from overread.runner import Run, Tally, awaiting_batches, start_run
from overread.store.layout import Store
from overread.store.schema import AUDIT
from overread.store.views import Views
from overread.threads import default_workers

REVIEW_BATCH_DOCUMENTS = 1000  # a batch is committed whole, and with a model it takes a while


@dataclass(frozen=True)
class Outcome:
    run_id: int
    tally: Tally
    scope: Scope
    examples: dict[str, Any]  # apart from the tally, which is stored where `forget` does not reach their ids

    def summary(self) -> dict[str, Any]:
        return self.tally.summary() | self.examples


def run_audit(inputs: Input, pages: Input | None, settings: Settings, observer: Observer) -> Outcome:
    run_ids: list[int] = []

    def one_round(chosen: Settings) -> Outcome:
        """Further rounds only collect what the first one asked of the model."""
        chosen = chosen.model_copy(update={"redo": False}) if run_ids else chosen
        outcome = _run(inputs, pages, chosen, observer, min(run_ids, default=None))
        run_ids.append(outcome.run_id)
        return outcome

    return awaiting_batches(settings, one_round)


def _run(inputs: Input, pages: Input | None, settings: Settings, observer: Observer, first_run: int | None) -> Outcome:
    model = _reviewing_model(settings, pages is not None)
    examiner = Examiner.of(settings, pages is not None)
    classifications, page_reader = _open(inputs, pages, settings)
    with start_run(AUDIT, settings, model, observer) as run:
        observer.stage("Reading")
        plan = make_plan(classifications, page_reader, settings, min(run.workers, default_workers()), run.cache)
        reviewer = Reviewer(examiner.rules, run.client) if run.client else None
        examiner = replace(examiner, salt=_salt(examiner, settings, model, reviewer))
        stored, memo = run.latest(), Memo(run.cache, examiner.salt)
        everything = plan.documents.join(stored, on="doc_id", how="left", maintain_order="left")
        run.tally = Tally(records=len(plan.records), items=len(everything), notes=plan.notes)
        documents = _to_read(everything, memo, run)

        if model and settings.is_rationed and len(documents) and not settings.dry_run:
            observer.stage("Ranking by risk", len(documents))
            risks = pl.concat(run.survey(plan.batches(documents), RiskRater(examiner)))
            # Those with no risk need no work, but one that is older than its stored result is yet to be counted.
            documents = documents.join(risks, on="doc_id", how="left" if STORED_SECONDS in documents else "inner")
            documents = documents.sort(-pl.col("risk"), RECORD, nulls_last=True).drop("risk")
        observer.stage("Auditing", len(documents))
        left_out = rules_left_out(run.store, examiner.rules) if len(stored) and not settings.rules_dir else ()
        examiner = replace(examiner, rules=examiner.rules + left_out)
        may_stand = has_stored(documents) and not settings.redo
        earlier = EarlierChecks(run.store, examiner.rules, examiner.has_pages) if may_stand else None
        batches = plan.batches(documents, REVIEW_BATCH_DOCUMENTS if model else BATCH_DOCUMENTS, earlier)
        concluder = Concluder(examiner, reviewer, settings, memo, run.run_id)
        run.process(batches, examiner, concluder, as_pending)
        memo.save(stored["done_as"])

        is_whole_store = everything["replaces_run_id"].count() == len(stored)
        if not is_whole_store:
            run.withdraw(_vanished(run, stored, plan))
        scope = Scope(run.run_id, run.tally, everything.select("doc_id"), is_whole_store)
        with Views(run.store) as views:
            against_store, examples = count_against_store(views, concluder.older, first_run or run.run_id)
            counts = count(views, scope, settings, run.tally.items, {rule.name for rule in left_out})
            run.tally.counts, run.tally.pending = counts | against_store, sum(counts["pending_reasons"].values())
            examples["pending_examples"] = first_pending(views, scope) if run.tally.pending else {}
        skipped = {
            "quotes and labels against the page text (no --pages)": pages is None,
            "model review (no --model)": not model,
        }
        run.tally.counts["not_checked"] = [check for check, is_skipped in skipped.items() if is_skipped]
        return Outcome(run.run_id, run.tally, scope, examples)


def _to_read(everything: pl.DataFrame, memo: Memo, run: Run) -> pl.DataFrame:
    """The documents that may have changed, with what their stored results are compared by."""
    stored = StoredResults(run.store)
    if not run.settings.redo:
        return stored.added_to(memo.to_read(everything))
    documents = stored.added_to(memo.to_read(everything.with_columns(done_as=pl.lit(None, pl.Int64))))
    no_checks = pl.selectors.by_name(f"{STORED}text_run_id", f"{STORED}model_run_id", require_all=False)
    return documents.drop(STORED_SECONDS, strict=False).with_columns(pl.when(False).then(no_checks))


def _reviewing_model(settings: Settings, has_pages: bool) -> ModelSpec | None:
    if settings.model in (None, "none"):
        if settings.triage or settings.batch:
            raise ConfigError("--triage and --batch are about model review, so they need --model")
        return None
    model = parse_model(settings, reads_patient_text=True)
    if not has_pages:
        raise ConfigError(f"{model} has nothing to review without --pages; give them, or --model none")
    if not settings.dry_run:
        ensure_allowed(model, settings)
        ensure_credentials(model)
    return model


def _open(inputs: Input, pages: Input | None, settings: Settings) -> tuple[Reader, Reader | None]:
    """Pages may lie in the classifications' folder, and the classifications in theirs."""
    scratch = Store(settings.store).scratch
    classifications = Reader.open(inputs, surveying(CLASSIFICATIONS, settings.id_columns), scratch, [settings.store])
    if pages is None:
        return classifications, None
    page_reader = Reader.open(pages, surveying(PAGES, settings.id_columns), scratch, [settings.store])
    classifications.leave_to(page_reader)
    page_reader.leave_to(classifications)
    return classifications, page_reader


def _salt(examiner: Examiner, settings: Settings, model: ModelSpec | None, reviewer: Reviewer | None) -> int:
    """Everything besides a document that its result depends on."""
    helpers = sorted(file.read_text("utf-8") for file in (files("overread.sqlfiles") / "derived").iterdir())
    parts = [
        version("overread"),
        helpers,
        [rule.model_dump(exclude={"path"}) for rule in examiner.rules],
        examiner.vocabulary and examiner.vocabulary.cues,
        settings.policy.model_dump(),
        model and reviewer and [reply_identity(model, settings), model.prompt_characters, reviewer.system],
        [settings.triage and settings.triage_sample, settings.seed, settings.keep_pages],
    ]
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:8])


def _vanished(run: Run, stored: pl.DataFrame, plan: Plan) -> pl.DataFrame:
    """Rows named after a line of one of these files, such as a broken one since mended, that it no longer has."""
    absent = stored.join(plan.documents, on="doc_id", how="anti")
    if absent.is_empty():
        return absent
    paths = [source.path for source in plan.classifications.sources if isinstance(source, File)]
    nameless = StoredResults(run.store).nameless().filter(pl.col("source").is_in(paths))
    return absent.join(nameless, on="doc_id", how="semi")
