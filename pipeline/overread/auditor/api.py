"""The audit, from Python."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
import pyarrow as pa
from pydantic import BaseModel

from overread.auditor import pages as page_columns
from overread.auditor.batch import Batch
from overread.auditor.decide import decide, number_issues
from overread.auditor.examine import Examiner
from overread.auditor.flat import flatten
from overread.auditor.forms import CLASSIFICATIONS, PAGES
from overread.auditor.job import run_audit
from overread.auditor.repair import repair
from overread.config import Settings, Severity, load_settings
from overread.errors import InputError
from overread.inputs import json_decode
from overread.inputs.form import RECORD, Form
from overread.inputs.reader import Input
from overread.progress import Observer
from overread.store.layout import Store
from overread.store.views import Views

Document = Mapping[str, Any] | BaseModel | str | bytes  # an object, or its JSON text


@dataclass(frozen=True)
class AuditRun:
    """The current result of every document in the input, including those that were unchanged."""

    run_id: int
    audits: pl.DataFrame
    issues: pl.DataFrame
    repairs: pl.DataFrame
    summary: dict[str, Any]

    @property
    def complete(self) -> bool:
        return not self.summary.get("pending", True)


class Location(BaseModel):
    segment_index: int | None
    document_type: str | None
    field: str | None


class Issue(BaseModel):
    rule: str
    ig_id: str
    issue_id: str
    agent: str
    severity: Severity
    location: Location
    message: str
    suggested_fix: str | None
    auto_fixable: bool

    @classmethod
    def of(cls, row: Mapping[str, Any]) -> "Issue":
        return cls.model_validate({**row, "location": row})

    def to_dict(self) -> dict[str, Any]:
        return self.model_dump()


def audit(inputs: Input, pages: Input | None = None, *, config: str | Path | None = None, **settings: Any) -> AuditRun:
    """Audit classifications into the store. Any setting, such as `model` or `store`, may be given by name."""
    chosen = load_settings(config, **settings)
    outcome = run_audit(inputs, pages, chosen, Observer())
    with Views(Store(chosen.store)) as views:
        audits, issues, repairs = (
            views.frame(f"from {outcome.scope.of(views, table)}") for table in ("audits", "issues", "repairs")
        )
    return AuditRun(outcome.run_id, audits, issues, repairs, outcome.summary())


class DocumentAudit(BaseModel):
    """One document's result, by the rules alone."""

    doc_id: str
    decision: str
    score: float
    consistency_score: float
    checked: str
    issues: list[Issue]
    repairs: list[dict[str, str]]


def validate(
    classification: Document, bundle: Document | None = None, *, config: str | Path | None = None, **settings: Any
) -> tuple[list[Issue], float]:
    """One document's issues and consistency score, by the rules alone and with no store."""
    result = audit_one(classification, bundle, load_settings(config, **settings), tries_repairs=False)
    return result.issues, result.consistency_score


def audit_one(
    classification: Document, bundle: Document | None, settings: Settings, tries_repairs: bool = True
) -> DocumentAudit:
    examiner, batch = Examiner.of(settings, bundle is not None), batch_of_one(classification, bundle)
    flat = examiner.describe(examiner.complete(flatten(batch.classifications), batch))
    findings, repairs = examiner.find(flat), []
    if tries_repairs:
        findings, log = repair(flat, findings, examiner.rules, examiner.policy)
        repairs = log.drop("doc").to_dicts()
    issues = number_issues(findings if tries_repairs else findings.with_columns(repaired=False), examiner.rules)
    result = decide(flat.documents.select("doc", "doc_id", pending_reason=None), issues, settings.policy).row(
        0, named=True
    )
    checked = "text" if flat.segments["has_text"].any() else "structure"
    return DocumentAudit(**result, checked=checked, issues=list(map(Issue.of, issues.to_dicts())), repairs=repairs)


def batch_of_one(classification: Document, bundle: Document | None) -> Batch:
    record = _decoded(classification, CLASSIFICATIONS)
    plan = pl.DataFrame({RECORD: 0, "doc_id": record["doc_id"][0].as_py() or "document", "source": "classification"})
    absent = {"source_line": pl.Int64, "source_row": pl.Int64, "conflict": pl.String, "done_as": pl.Int64}
    plan = plan.with_columns(*(pl.lit(None, kind).alias(name) for name, kind in absent.items()), records=1)
    if bundle is None:
        return Batch(plan, [record], [])
    pages = (
        _decoded(bundle, PAGES)
        .append_column(page_columns.OWNER, [[0]])
        .append_column(page_columns.SOURCE, [["bundle"]])
    )
    for name in (page_columns.LINE, page_columns.ROW):
        pages = pages.append_column(name, pa.nulls(1, pa.int64()))
    return Batch(plan, [record], [pages])


def _decoded(document: Document, form: Form) -> pa.Table:
    if isinstance(document, BaseModel):
        document = document.model_dump_json()
    if not isinstance(document, str | bytes):
        try:
            document = json.dumps(document, default=_plain)
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"the {form.noun} cannot be written as JSON: {error}") from error
    return json_decode.decode(pa.array([document], pa.large_binary()), form)


def _plain(value: Any) -> Any:
    """What a row of a frame may hold besides JSON's own types."""
    if isinstance(value, Path):
        raise TypeError("a path was given where its content is expected; `audit` reads files")
    return dict(value) if isinstance(value, Mapping) else value.tolist() if hasattr(value, "tolist") else str(value)
