"""One audit run, from paths to a summary."""

import hashlib
import json
from dataclasses import dataclass, replace
from importlib.metadata import version
from importlib.resources import files

import polars as pl

from overread.auditor.conclude import Concluder
from overread.auditor.digest import HASH_VERSION
from overread.auditor.examine import Examiner
from overread.auditor.forms import CLASSIFICATIONS, PAGES
from overread.auditor.memo import Memo
from overread.auditor.plan import BATCH_DOCUMENTS, Plan, make_plan
from overread.auditor.review import Reviewer
from overread.auditor.summary import Scope, count
from overread.auditor.triage import RiskRater
from overread.config import Settings
from overread.errors import ConfigError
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


def run_audit(inputs: Input, pages: Input | None, settings: Settings, observer: Observer) -> Outcome:
    return awaiting_batches(settings, lambda chosen: _run(inputs, pages, chosen, observer))


def _run(inputs: Input, pages: Input | None, settings: Settings, observer: Observer) -> Outcome:
    model = _reviewing_model(settings, pages is not None)
    examiner = Examiner.of(settings, pages is not None)
    classifications, page_reader = _open(inputs, pages, settings)
    with start_run(AUDIT, settings, model, observer) as run:
        observer.stage("Reading")
        plan = make_plan(classifications, page_reader, min(run.workers, default_workers()), run.cache)
        reviewer = Reviewer(examiner.rules, run.client) if run.client else None
        examiner = replace(examiner, salt=_salt(examiner, settings, model, reviewer))
        stored, memo = run.latest(), Memo(run.cache, examiner.salt)
        everything = plan.documents.join(stored, on="doc_id", how="left", maintain_order="left")
        run.tally = Tally(records=len(plan.records), items=len(everything), notes=plan.notes)
        documents = memo.to_read(everything)

        if model and settings.is_rationed and len(documents) and not settings.dry_run:
            observer.stage("Ranking by risk", len(documents))
            risks = pl.concat(run.survey(plan.batches(documents), RiskRater(examiner)))
            documents = documents.join(risks, on="doc_id").sort(-pl.col("risk"), RECORD).drop("risk")
        observer.stage("Auditing", len(documents))
        batches = plan.batches(documents, REVIEW_BATCH_DOCUMENTS if model else BATCH_DOCUMENTS)
        run.process(batches, examiner, Concluder(examiner, reviewer, settings, memo))
        memo.save(stored["done_as"])

        is_whole_store = everything["replaces_run_id"].count() == len(stored)
        if not is_whole_store:
            run.withdraw(_vanished(run, stored, plan))
        scope = Scope(run.run_id, run.tally, everything.select("doc_id"), is_whole_store)
        with Views(run.store) as views:
            run.tally.counts = count(views, scope, settings, run.tally.items)
        skipped = {
            "quotes and labels against the page text (no --pages)": pages is None,
            "model review (no --model)": not model,
        }
        run.tally.counts["not_checked"] = [check for check, is_skipped in skipped.items() if is_skipped]
        run.tally.pending = run.tally.counts["decisions"]["PENDING"]
        return Outcome(run.run_id, run.tally, scope)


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
    classifications = Reader.open(inputs, CLASSIFICATIONS, scratch, [settings.store])
    if pages is None:
        return classifications, None
    page_reader = Reader.open(pages, PAGES, scratch, [settings.store])
    classifications.leave_to(page_reader)
    page_reader.leave_to(classifications)
    return classifications, page_reader


def _salt(examiner: Examiner, settings: Settings, model: ModelSpec | None, reviewer: Reviewer | None) -> int:
    """Everything besides a document that its result depends on."""
    helpers = sorted(file.read_text("utf-8") for file in (files("overread.sqlfiles") / "derived").iterdir())
    parts = [
        version("overread"),
        HASH_VERSION,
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
    with Views(run.store) as views:
        nameless = views.frame("select doc_id, source from audits where not has_own_id")
    return absent.join(nameless.filter(pl.col("source").is_in(plan.classifications.names)), on="doc_id", how="semi")
