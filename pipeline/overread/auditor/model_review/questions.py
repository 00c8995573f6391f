"""Rules with an `ask:` line. The model is asked their question about just the segments that their queries select."""

from dataclasses import replace
from typing import Any

import polars as pl
from pydantic import BaseModel

from overread.auditor.model_review.asking import ModelCheck, ask_in_parts, page_of
from overread.auditor.model_review.prompt import DocumentPrompt, document_prompts, question_instructions
from overread.auditor.model_review.triage import survivors
from overread.auditor.rules.catalogue import RuleSet
from overread.auditor.tables.batch import BatchTables
from overread.core.batch import Batch
from overread.core.models.exchange import Request
from overread.core.steps import Model


class Answer(BaseModel):
    # The passage comes first, so that the model looks before it judges.
    page: int
    passage: str
    reason: str
    answer: bool


class AskQuestions(ModelCheck):
    name = "questions"

    def __init__(self, rules: RuleSet) -> None:
        asking = [rule for rule in rules.applying if rule.ask and rule.enabled]
        super().__init__(rules, [rule.name for rule in asking])
        self._instructions = {rule.name: question_instructions(str(rule.ask)) for rule in asking}

    def ask(self, batch: Batch, model: Model) -> Batch:
        assert isinstance(batch, BatchTables)
        is_survivor = pl.Series(survivors(batch))
        selected = batch.to_ask.filter(is_survivor.gather(batch.to_ask["doc"]))
        selected = selected.unique(["doc", "rule", "segment_index"], keep="first", maintain_order=True)

        def prompts() -> list[DocumentPrompt]:
            """A row with no segment_index selects its whole document."""
            whole = {each.doc: each for each in document_prompts(batch, pl.Series(batch.mask(selected["doc"])))}
            parts = []
            for row in selected.iter_rows(named=True):
                sections = [
                    each for each in whole[row["doc"]].sections if row["segment_index"] in (None, each.segment_index)
                ]
                parts += [replace(whole[row["doc"]], sections=sections, about=row)] if sections else []
            return parts

        def request(part: DocumentPrompt) -> Request[Answer]:
            system = self._instructions[part.about["rule"]]
            return Request(part.doc_id, system, str(part), Answer, lambda reply: _objection(part, reply))

        replies, failures = ask_in_parts(model, prompts, selected["doc"], request)
        return self.finished(
            batch, is_survivor, [_row(part, reply) for part, reply in replies if reply.answer], failures
        )

    def identity(self) -> object:
        return self._instructions


def _objection(part: DocumentPrompt, reply: Answer) -> str | None:
    """The passage may be empty, since what is asked about may be that something is absent."""
    is_invented = reply.answer and reply.passage.strip() and _page_of(part, reply) is None
    return "the passage is not in the pages" if is_invented else None


def _row(part: DocumentPrompt, reply: Answer) -> dict[str, Any]:
    message = f"{part.about['message'].rstrip('.')}. {reply.reason}".strip()
    return {**part.about, "page": _page_of(part, reply), "passage": reply.passage.strip() or None, "message": message}


def _page_of(part: DocumentPrompt, reply: Answer) -> int | None:
    return page_of([page for section in part.sections for page in section.pages], reply.passage, reply.page)
