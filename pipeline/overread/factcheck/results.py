"""Verdicts as objects and as files."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import polars as pl

from overread.core.store import output
from overread.core.store.user_files import creating
from overread.errors import ConfigError

_SUPPORTS = {"supports": True, "contradicts": False}


@dataclass(frozen=True)
class EvidenceReference:
    citation_text: str
    pmid: str | None = None
    doi: str | None = None
    document_id: str | None = None
    relevance_score: float | None = None
    supports_statement: bool | None = None  # None for neutral
    stance: str | None = None
    title: str | None = None
    year: int | None = None
    start: int | None = None  # in characters of the stored abstract
    end: int | None = None
    design: str | None = None
    subjects: str | None = None
    size: int | None = None
    caution: str | None = None
    set_aside: str | None = None  # why it takes no side
    claim: str | None = None  # which it is about, if the statement makes several

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class FactCheckResult:
    """Only a result whose `status` is "done" has an evaluation, a confidence and counts."""

    statement: str | None
    evaluation: str | None
    reason: str | None
    evidence_list: list[EvidenceReference]
    confidence: str | None
    documents_reviewed: int | None
    supporting_citations: int | None
    contradicting_citations: int | None
    neutral_citations: int | None
    expected_answer: str | None = None
    matches_expected: bool | None = None
    timestamp: str | None = None
    status: str = "done"
    statement_id: str | None = None
    probability: float | None = None
    basis: str | None = None
    given_answer: str | None = None
    pending_reason: str | None = None
    model: str | None = None
    p_yes: float | None = None
    p_no: float | None = None
    p_maybe: float | None = None

    def to_dict(self) -> dict[str, Any]:
        return asdict(self)


def with_evidence(verdicts: pl.DataFrame, citations: pl.DataFrame) -> pl.DataFrame:
    """One row per statement, with its citations as `evidence_list` and without the store's own columns."""
    cited = citations.with_columns(
        supports_statement=pl.col("stance").replace_strict(_SUPPORTS, default=None, return_dtype=pl.Boolean)
    )
    lists = cited.group_by("statement_id").agg(evidence_list=pl.struct(*EvidenceReference.__dataclass_fields__))
    rows = verdicts.join(lists, on="statement_id", how="left", maintain_order="left")
    return rows.drop("fingerprint", "replaces_run_id", strict=False).with_columns(
        pl.col("evidence_list").fill_null([]),
        pl.col("timestamp").dt.convert_time_zone("UTC").dt.to_string("%Y-%m-%dT%H:%M:%S%.6f%:z"),
    )


def as_results(verdicts: pl.DataFrame, citations: pl.DataFrame) -> list[FactCheckResult]:
    rows = with_evidence(verdicts, citations).select(*FactCheckResult.__dataclass_fields__)
    return [
        FactCheckResult(evidence_list=[EvidenceReference(**cited) for cited in row.pop("evidence_list")], **row)
        for row in rows.iter_rows(named=True)
    ]


def ensure_writable(path: Path, inputs: object = ()) -> None:
    """Refuse before the work what would fail after it."""
    if path.suffix.lower().lstrip(".") not in output.FORMATS:
        raise ConfigError(f"{path}: expected a name that ends in {', '.join(f'.{kind}' for kind in output.FORMATS)}")
    if path.is_dir() or not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise ConfigError(f"{path}: cannot write a file here")
    given = inputs if isinstance(inputs, list | tuple) else [inputs]
    if any(isinstance(each, str | os.PathLike) and Path(each).resolve() == path.resolve() for each in given):
        raise ConfigError(f"{path}: is an input; give the results another name")


def save_results(path: Path, verdicts: pl.DataFrame, citations: pl.DataFrame, summary: Mapping[str, Any]) -> None:
    """As JSON with the summary, or as a table, by the path's extension."""
    rows, kind = with_evidence(verdicts, citations), path.suffix.lower().lstrip(".")
    if kind != "json":
        output.save(rows.to_arrow().to_reader(), path, kind)
        return
    with creating(path) as file:
        file.write(f'{{"results": {rows.write_json()},\n"summary": {json.dumps(summary)}}}\n'.encode())
