"""Overread: a second reading for what language models say about medicine."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from overread.errors import OverreadError

if TYPE_CHECKING:
    from overread.auditor.api import AuditRun, Issue, audit, validate
    from overread.factcheck.api import FactChecker
    from overread.factcheck.corpus.build import build_index
    from overread.factcheck.corpus.index import fetch_abstract
    from overread.factcheck.results import EvidenceReference, FactCheckResult
    from overread.factcheck.stages import Stages
    from overread.store.query import sql

__all__ = [
    "AuditRun",
    "EvidenceReference",
    "FactCheckResult",
    "FactChecker",
    "Issue",
    "OverreadError",
    "Stages",
    "audit",
    "build_index",
    "fetch_abstract",
    "sql",
    "validate",
]

# Imported on first use, so that `overread --help` does not wait for the dataframe engines.
_HOMES = {
    "AuditRun": "auditor.api",
    "Issue": "auditor.api",
    "audit": "auditor.api",
    "validate": "auditor.api",
    "EvidenceReference": "factcheck.results",
    "FactCheckResult": "factcheck.results",
    "FactChecker": "factcheck.api",
    "Stages": "factcheck.stages",
    "build_index": "factcheck.corpus.build",
    "fetch_abstract": "factcheck.corpus.index",
    "sql": "store.query",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'overread' has no attribute {name!r}")
    return getattr(import_module(f"overread.{_HOMES[name]}"), name)
