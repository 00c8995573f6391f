"""The JSON API. Checks made here are not stored, so they never wait for a nightly run."""

import json
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.security import HTTPBearer
from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, StringConstraints

from overread.auditor.api import DocumentAudit, audit_one
from overread.auditor.lookup import look_up
from overread.core.store.layout import Store
from overread.core.store.views import Views
from overread.factcheck.api import FactChecker
from overread.factcheck.claims.statements import read_statements
from overread.factcheck.results import FactCheckResult, as_results
from overread.factcheck.summary import summarise
from overread.web.reviewing import Review, record

MOST_STATEMENTS, MOST_STATEMENT_CHARACTERS, MOST_ROWS = 500, 4000, 1000

router = APIRouter(prefix="/api", dependencies=[Depends(HTTPBearer())])


def _known_answer(given: str | bool) -> str | bool:
    rows = read_statements([{"statement": "any", "answer": given}], []).rows
    if rows["given_answer"].count() > rows["expected_answer"].count():
        raise ValueError("expected yes, no or maybe")
    return given


class Statement(BaseModel):
    model_config = ConfigDict(extra="forbid")

    statement: Annotated[str, StringConstraints(pattern=r"\S", max_length=MOST_STATEMENT_CHARACTERS)] = Field(
        validation_alias=AliasChoices("statement", "question", "claim")
    )
    expected_answer: Annotated[str | bool, AfterValidator(_known_answer)] | None = Field(
        default=None, validation_alias=AliasChoices("expected_answer", "answer")
    )
    id: str | int | None = None


class Statements(BaseModel):
    statements: list[Statement] = Field(min_length=1, max_length=MOST_STATEMENTS)


class BatchResult(BaseModel):
    results: list[FactCheckResult]
    summary: dict[str, Any]


class AuditRequest(BaseModel):
    classification: dict[str, Any]
    bundle: dict[str, Any] | None = Field(
        default=None, description="The page text: {total_pages, pages: [{page_num, text}]}"
    )


class Paging(BaseModel):
    limit: int = Field(default=100, ge=1, le=MOST_ROWS)
    offset: int = Field(default=0, ge=0, le=10**12)


class Page(Paging):
    total: int
    items: list[dict[str, Any]]


class AuditFilter(Paging):
    decision: Literal["ACCEPT", "REPAIRED", "ESCALATE", "PENDING"] | None = None
    run_id: int | None = Field(default=None, ge=0, lt=2**31)


class VerdictFilter(Paging):
    evaluation: Literal["yes", "no", "maybe"] | None = None
    status: Literal["done", "pending", "invalid"] | None = None


def _checker(request: Request) -> FactChecker:
    checker: FactChecker | None = request.app.state.checker
    if checker is None:
        raise HTTPException(503, "this server has no literature: start it with --corpus or --index")
    return checker


@router.post("/fact-check", responses={503: {"description": "The check did not finish; status is pending."}})
def fact_check(body: Statement, request: Request, response: Response) -> FactCheckResult:
    """Check one statement against the literature."""
    result = _checker(request).check_statement(body.statement, body.expected_answer)
    response.status_code = {"done": 200, "invalid": 422, "pending": 503}[result.status]
    return result


@router.post(
    "/fact-check/batch",
    responses={207: {"description": "Some rows are pending or invalid."}, 503: {"description": "All are pending."}},
)
def fact_check_batch(body: Statements, request: Request, response: Response) -> BatchResult:
    """Check many statements. Results are in their order."""
    verdicts, citations = _checker(request).check_unstored([each.model_dump() for each in body.statements])
    statuses = set(verdicts["status"])
    response.status_code = 200 if statuses == {"done"} else 503 if statuses == {"pending"} else 207
    return BatchResult(results=as_results(verdicts, citations), summary=summarise(verdicts))


@router.post("/audit")
def audit(body: AuditRequest, request: Request) -> DocumentAudit:
    """Audit one classification by the rules, and against its pages if they are given. No model is asked."""
    return audit_one(body.classification, body.bundle, request.app.state.settings)


@router.get("/runs")
def runs(paging: Annotated[Paging, Query()], request: Request) -> Page:
    """The runs, latest first."""
    page = _page(request, "runs", "run_id desc", paging)
    for run in page.items:
        run["counts"] = json.loads(run["counts"])
        del run["settings"]
    return page


@router.get("/audits")
def audits(wanted: Annotated[AuditFilter, Query()], request: Request) -> Page:
    """Each document's current result, by id."""
    return _page(request, "audits", "doc_id", wanted)


@router.get("/audits/{doc_id:path}")
def document(doc_id: str, request: Request) -> dict[str, Any]:
    """One document's result, with its segments, evidence, issues and repairs."""
    with Views(Store(request.app.state.settings.store)) as views:
        found = look_up(views, doc_id)
    if found is None:
        raise HTTPException(404, "doc_id: there is no such document")
    return found


@router.get("/verdicts")
def verdicts(wanted: Annotated[VerdictFilter, Query()], request: Request) -> Page:
    """Each statement's current verdict, by id."""
    return _page(request, "verdicts", "statement_id", wanted)


@router.post("/reviews", status_code=201)
def review(body: Review, request: Request) -> dict[str, Any]:
    """Record a person's review, as the desk does."""
    return record(Store(request.app.state.settings.store), body)


def _page(request: Request, view: str, order: str, paging: Paging) -> Page:
    equal = paging.model_dump(exclude={"limit", "offset"}, exclude_none=True)
    rows = f"from {view} where {' and '.join(['true', *(f'{name} = ${name}' for name in equal)])}"
    with Views(Store(request.app.state.settings.store)) as views:
        total = views.frame(f"select count(*) {rows}", **equal).item()
        # Sorting the keys alone, and then fetching their rows, is far quicker than sorting whole rows.
        key = order.split()[0]
        keys = f"select {key} {rows} order by {order} limit {paging.limit} offset {paging.offset}"
        items = views.rows(f"from {view} where {key} in ({keys}) order by {order}", **equal)
    return Page(limit=paging.limit, offset=paging.offset, total=total, items=items)
