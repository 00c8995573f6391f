"""Model review of the documents that the rules let through."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, Literal

import numpy as np
import polars as pl
from pydantic import BaseModel, Field, create_model

from overread.auditor.catalogue import Rule
from overread.auditor.flat import Flat
from overread.auditor.labels import TYPES
from overread.auditor.prompt import Dossier, dossiers, instructions
from overread.auditor.text.search import Document
from overread.errors import ConfigError
from overread.models.client import ModelClient
from overread.models.exchange import Failure, Request

MOST_FINDINGS = 20
MOST_HALVINGS = 3  # of a prompt that the server says is too long: its window may be smaller than configured

_FOUND = pl.Schema(
    {"doc": pl.Int32, "rule": pl.String, "segment_index": pl.Int64, "page": pl.Int64}
    | dict.fromkeys(["document_type", "passage", "message", "suggested_fix"], pl.String)
)


class Reviewer:
    def __init__(self, rules: Sequence[Rule], client: ModelClient) -> None:
        self._rules = {rule.name: rule for rule in rules if rule.model and rule.enabled}
        if not self._rules:
            raise ConfigError("every rule that the model could report is switched off, so use --model none")
        self._client = client
        self.system = instructions(list(self._rules.values()))
        self.reply_type = _reply_type(list(self._rules))

    def review(self, flat: Flat, chosen: np.ndarray, advance: Callable[[int], None]) -> tuple[pl.DataFrame, pl.Series]:
        """The findings of the reviews that finished, and for each document why its review did not."""
        failures: list[str | None] = [None] * len(flat)
        found: list[dict[str, Any]] = []
        # After a stop, building prompts would only delay the exit. A spent budget still leaves the cache to ask.
        if (halted := self._client.halted) and halted.outcome != "over_budget":
            return _FOUND.to_frame(), pl.Series([halted.detail if each else None for each in chosen], dtype=pl.String)
        room = self._client.model.prompt_characters - len(self.system)
        parts = [part for dossier in dossiers(flat, chosen) for part in dossier.split(room)]
        for halvings in range(MOST_HALVINGS + 1):
            answers = self._client.ask([self._request(part) for part in parts], advance)
            again: list[Dossier] = []
            for part, answer in zip(parts, answers, strict=True):
                if not isinstance(answer, Failure):
                    found += _rows(part, answer)
                    continue
                halves = list(part.split(len(str(part)) * 3 // 5)) if answer.outcome == "too_long" else []
                if len(halves) > 1 and halvings < MOST_HALVINGS:
                    again += halves
                else:
                    failures[part.doc] = answer.detail
            if not (parts := again):
                break
        finished = [row for row in found if failures[row["doc"]] is None]
        return pl.DataFrame(finished, _FOUND), pl.Series(failures, dtype=pl.String)

    def _request(self, part: Dossier) -> Request[Any]:
        return Request(part.doc_id, self.system, str(part), self.reply_type, lambda reply: _objection(part, reply))


def news(found: pl.DataFrame, known: pl.DataFrame, rules: Sequence[Rule]) -> pl.DataFrame:
    """The model's findings that it has not made already, and no rule has."""
    per_type = pl.col("rule").is_in([rule.name for rule in rules if rule.per_type])
    subject = pl.when(per_type).then("document_type").otherwise(pl.lit("")).alias("subject")
    place = ["doc", "rule", "segment_index", "subject"]
    found, known = found.with_columns(subject), known.with_columns(subject)
    found = found.unique(place, keep="first", maintain_order=True).join(known, on=place, how="anti")
    # A rule's finding about the whole document covers each of its segments.
    found = found.join(known.filter(pl.col("segment_index").is_null()), on=["doc", "rule", "subject"], how="anti")
    return found.drop("subject").with_columns(found_by=pl.lit("model"), repaired=False)


def _reply_type(rules: list[str]) -> type[BaseModel]:
    # The passage comes first, so that the model looks before it judges.
    fields: dict[str, Any] = {
        "segment": int,
        "page": int,
        "passage": str,
        "rule": Literal[tuple(rules)],
        "document_type": Literal[TYPES],
        "message": str,
        "suggested_fix": str,
    }
    finding: Any = create_model("Finding", **fields)
    return create_model("Review", findings=(list[finding], Field(max_length=MOST_FINDINGS)))


def _objection(part: Dossier, reply: Any) -> str | None:
    """One invented finding spoils the reply. Dropping it alone would turn a confused model into an ACCEPT."""
    for finding in reply.findings:
        if _page_of(part, finding) is None:
            return "a finding's passage is not in the pages of the segment that it names"
        if not finding.message.strip():
            return "a finding has no message"
    return None


def _rows(part: Dossier, reply: Any) -> Iterator[dict[str, Any]]:
    indexes = {section.position: section.segment_index for section in part.sections}
    for finding in reply.findings:
        place = {"doc": part.doc, "segment_index": indexes[finding.segment], "page": _page_of(part, finding)}
        yield finding.model_dump(exclude={"segment"}) | place


def _page_of(part: Dossier, finding: Any) -> int | None:
    """Where in its segment the passage is. It is held to the same standard as the classifier's own quotes."""
    pages = [page for section in part.sections if section.position == finding.segment for page in section.pages]
    found = Document(dict(pages)).locate(finding.passage, finding.page, range(0))
    return found.page if found and found.match.grade != "altered" else None
