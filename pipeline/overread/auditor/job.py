"""One audit run, from paths to a summary."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, replace
from importlib.metadata import version
from importlib.resources import files
from typing import Any

import polars as pl

from overread.auditor.conclude import Concluder
from overread.auditor.digest import HASH_VERSION
from overread.auditor.examine import Examiner
from overread.auditor.forms import CLASSIFICATIONS, PAGES
from overread.auditor.plan import BATCH_DOCUMENTS, make_plan
from overread.auditor.review import Reviewer
from overread.auditor.triage import RiskRater
from overread.config import Settings
from overread.errors import ConfigError
from overread.inputs.form import RECORD
from overread.inputs.reader import Input, Reader
from overread.models.client import reply_identity
from overread.models.spec import ModelSpec, ensure_credentials, parse_model
from overread.progress import Observer
from overread.runner import Run, Tally, awaiting_batches, start_run
from overread.statistics import wilson_interval
from overread.store.layout import Store
from overread.store.schema import AUDIT
from overread.store.views import Views

REVIEW_BATCH_DOCUMENTS = 1000  # a batch is committed whole, and with a model it takes a while
DECISIONS = ("ACCEPT", "REPAIRED", "ESCALATE", "PENDING")


@dataclass(frozen=True)
class Outcome:
    run_id: int
    tally: Tally
    doc_ids: pl.DataFrame


def run_audit(inputs: Input, pages: Input | None, settings: Settings, observer: Observer) -> Outcome:
    return awaiting_batches(settings, lambda chosen: _run(inputs, pages, chosen, observer))


def _run(inputs: Input, pages: Input | None, settings: Settings, observer: Observer) -> Outcome:
    model = _reviewing_model(settings, pages is not None)
    examiner = Examiner.of(settings, pages is not None)
    classifications, page_reader = _open(inputs, pages, settings)
    with start_run(AUDIT, settings, model, observer) as run:
        observer.stage("Reading")
        plan = make_plan(classifications, page_reader, run.workers)
        reviewer = Reviewer(examiner.rules, run.client) if run.client else None
        examiner = replace(examiner, salt=_salt(examiner, settings, model, reviewer))
        documents = plan.documents.join(run.latest(), on="doc_id", how="left", maintain_order="left")
        run.tally = Tally(records=len(plan.records), items=len(documents), notes=plan.notes)

        if model and settings.is_rationed and not settings.dry_run:
            observer.stage("Ranking by risk", len(documents))
            risks = pl.concat(run.survey(plan.batches(documents), RiskRater(examiner)))
            documents = documents.join(risks, on="doc_id").sort(-pl.col("risk"), RECORD).drop("risk")
        observer.stage("Auditing", len(documents))
        batches = plan.batches(documents, REVIEW_BATCH_DOCUMENTS if model else BATCH_DOCUMENTS)
        run.process(batches, examiner, Concluder(examiner, reviewer, settings))
        doc_ids = plan.documents.select("doc_id")
        _count(run, doc_ids, pages is not None)
        return Outcome(run.run_id, run.tally, doc_ids)


def this_input(views: Views, run_id: int, tally: Tally, doc_ids: pl.DataFrame, table: str) -> str:
    """SQL for a table's current rows about one run's documents, whichever run last had to do them."""
    if tally.processed == tally.items:
        return f"(from {table}_history where run_id = {run_id})"
    views.register("input", doc_ids)
    return f"(from {table} semi join input using (doc_id))"


def _reviewing_model(settings: Settings, has_pages: bool) -> ModelSpec | None:
    if settings.model in (None, "none"):
        if settings.triage or settings.batch:
            raise ConfigError("--triage and --batch are about model review, so they need --model")
        return None
    model = parse_model(settings)
    if not has_pages:
        raise ConfigError(f"{model} has nothing to review without --pages; give them, or --model none")
    if settings.dry_run:
        return model
    if model.provider == "gemini" and not settings.allow_gemini_patient_text:
        raise ConfigError(
            "gemini/ is Google's Developer API, whose free tier may use what it is sent. For patient text use vertex/ "
            "or ollama/; or set allow_gemini_patient_text = true (OVERREAD_ALLOW_GEMINI_PATIENT_TEXT=1)"
        )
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
        settings.triage and [settings.triage_sample, settings.seed],
    ]
    return int.from_bytes(hashlib.sha256(json.dumps(parts).encode()).digest()[:8])


def _count(run: Run, doc_ids: pl.DataFrame, has_pages: bool) -> None:
    with Views(run.store) as views:
        audits, issues = (this_input(views, run.run_id, run.tally, doc_ids, table) for table in ("audits", "issues"))
        states = views.frame(f"select decision, checked, pending_reason, count(*) as n from {audits} group by all")
        rules = views.rows(
            f"select rule, severity, count(*) as issues, count(distinct doc_id) as documents from {issues} "
            "group by all order by documents desc, rule"
        )

        triage = _triage(views, audits, issues) if run.settings.triage else None

    def by(column: str) -> dict[str, int]:
        return dict(
            Counter(dict(states.drop_nulls(column).group_by(column).agg(pl.sum("n")).sort(column).rows())).most_common()
        )

    run.tally.counts = {
        "decisions": dict.fromkeys(DECISIONS, 0) | by("decision"),
        "checked": by("checked"),
        "pending_reasons": by("pending_reason"),
        "rules": rules,
        "triage": triage,
        "not_checked": [
            *([] if has_pages else ["quotes and labels against the page text (no --pages)"]),
            *([] if run.client else ["model review (no --model)"]),
        ],
    }
    run.tally.pending = run.tally.counts["decisions"]["PENDING"]


def _triage(views: Views, audits: str, issues: str) -> dict[str, Any]:
    """How often the model faults a document that the text rules confirmed, judged by the sample."""
    counts = views.rows(
        "select count(*) filter (review_reason = 'unconfirmed') as unconfirmed,"
        " count(*) filter (review_reason is null and blockers = 0 and checked = 'text') as skipped,"
        " count(*) filter (review_reason = 'sample' and checked = 'model') as sampled,"
        " count(*) filter (review_reason = 'sample' and doc_id in"
        f" (select doc_id from {issues} where found_by = 'model' and severity <> 'MINOR')) as missed from {audits}"
    )[0]
    missed, sampled = counts["missed"], counts["sampled"]
    return counts | {"miss_rate": missed / sampled if sampled else None, "interval": wilson_interval(missed, sampled)}
