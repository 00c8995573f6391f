"""The steps of a check. Each takes a table of many statements and returns one, so any can be replaced."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, fields, replace
from pathlib import Path

import polars as pl

from overread.core.threads import default_workers
from overread.errors import ConfigError
from overread.factcheck.corpus.index import open_index
from overread.factcheck.stage_identity import stage_identity
from overread.factcheck.text.synonyms import synonyms
from overread.settings.factcheck import FactCheckSettings

Stage = Callable[[pl.DataFrame], pl.DataFrame]

ARTICLE = {
    **dict.fromkeys(["document_id", "title", "abstract", "pmid", "doi"], pl.String()),
    "year": pl.Int32(),
    **dict.fromkeys(["publication_types", "keywords", "caution"], pl.String()),
}
STANCES = ("supports", "contradicts", "neutral")
ANSWERS = ("yes", "no", "maybe")
BANDS = ("high", "medium", "low")


@dataclass(frozen=True)
class Stages:
    """Replacements for the built-in steps. In every table, `key` tells the statements apart.

    A statement that makes several claims comes as one statement for each.

    search:     key, statement, own_paper -> key, document_id, abstract (title, pmid, doi, year, publication_types,
                keywords), best first
    score:      those rows, with statement, design, subjects and size -> the rows that were scored, with
                relevance_score from 1 to 5
    cite:       the relevant rows -> the rows to cite, with start, end and stance
    evaluate:   the citations, with citation_text -> key, evaluation, reason (probability)
    confidence: the verdicts, with their counts -> the same rows, with confidence
    """

    search: Stage | None = None
    score: Stage | None = None
    cite: Stage | None = None
    evaluate: Stage | None = None
    confidence: Stage | None = None

    def over(self, built_in: "Stages") -> "Stages":
        return replace(built_in, **self.given())

    def given(self) -> dict[str, Stage]:
        return {field.name: stage for field in fields(self) if (stage := getattr(self, field.name))}

    def run(self, name: str, rows: pl.DataFrame, *needed: str) -> pl.DataFrame:
        result = self.given()[name](rows)
        if not isinstance(result, pl.DataFrame) or not {"key", *needed} <= set(result.columns):
            raise ConfigError(f"the {name} stage must return a polars frame with key, {', '.join(needed)}")
        return result.cast({"key": pl.Int64})

    def identity(self) -> dict[str, str]:
        return {name: stage_identity(stage) for name, stage in self.given().items()}


@dataclass(frozen=True)
class IndexSearch:
    index: Path
    settings: FactCheckSettings

    def __call__(self, statements: pl.DataFrame) -> pl.DataFrame:
        index, leaves_out = open_index(self.index), self.settings.leave_out_source
        names, limit = synonyms(self.settings.synonyms), self.settings.max_search_results

        def search(statement: tuple[int, str, str | None]) -> Sequence[tuple[object, ...]]:
            key, text, own_paper = statement
            hits = index.search(" ".join([text, *names.others(text)]), limit + leaves_out, self.settings.max_year)
            others = [
                (score, article)
                for score, article in hits
                if own_paper not in (article.document_id, article.pmid or "")
            ]
            return [(key, score, *article[: len(ARTICLE)]) for score, article in others[:limit]]

        with ThreadPoolExecutor(default_workers()) as pool:  # tantivy releases the GIL
            found = pool.map(search, statements.select("key", "statement", "own_paper").iter_rows())
            rows = [row for hits in found for row in hits]
        return pl.DataFrame(rows, {"key": pl.Int64(), "search_score": pl.Float64(), **ARTICLE}, orient="row")
