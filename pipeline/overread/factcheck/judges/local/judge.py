"""Score, cite and evaluate with small models.

The constants were fitted on the tuning halves that benchmarks/factcheck_quality.py defines.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from overread.errors import ConfigError
from overread.factcheck.corpus.index import open_index
from overread.factcheck.judges.local.passages import Passage, Quotation, denials
from overread.factcheck.judges.sentences import is_question, terms
from overread.factcheck.stages import Stages
from overread.factcheck.verdict import MAJORITY, explain, vote
from overread.settings.factcheck import FactCheckSettings

METHOD = 1  # raise it with any change here or in passages.py, so that stored verdicts are made again
LEAST_SEARCH_SHARE = 0.7  # of the best search score, for a document to be scored
READ_WITHIN = 1.5  # of the best relevance logit, for a document to be read
LOGIT_SCALE = 3

# Log odds of "supports" and of "contradicts" against "neutral", from: entailment less neutral, contradiction less
# neutral, the relevance logit, the coverage of the statement's words, and 1.
_STATEMENT_WEIGHTS = np.array([[0.30, -0.26, 0.37, 2.8, -3.58], [-0.14, 0.31, 0.07, 4.4, -3.70]])
# The same, from: the log odds of yes, the passage's words of denial, and 1.
_QUESTION_WEIGHTS = np.array([[0.57, -0.43, 1.23], [-0.13, 0.54, 0.05]])


def ensure_installed() -> None:
    if not all(map(find_spec, ("torch", "transformers"))):
        raise ConfigError('the local judge needs the local extra: in the project\'s folder, pip install ".[local]"')


def identity(settings: FactCheckSettings) -> list[object]:
    """What shapes a verdict besides the settings: the method, and the files of any model that is a folder."""
    names = (settings.relevance_model, settings.statement_model, settings.question_model)
    files = [file for name in names for file in sorted(Path(name).expanduser().glob("*"))]
    return [METHOD, [(file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files]]


def local_stages(settings: FactCheckSettings, own: Stages) -> Stages:
    judge = LocalJudge(settings)
    return Stages(score=judge.score, cite=judge.cite, evaluate=vote if own.cite else judge.evaluate)


@dataclass(frozen=True)
class LocalJudge:
    settings: FactCheckSettings

    def score(self, hits: pl.DataFrame) -> pl.DataFrame:
        hits = hits.filter(pl.int_range(pl.len()).over("key") < self.settings.max_scored)
        if "search_score" in hits.columns:
            hits = hits.filter(pl.col("search_score") >= LEAST_SEARCH_SHARE * pl.max("search_score").over("key"))
        logits = self._relevance(hits, self._passages(hits))
        return hits.with_columns(logit=logits, relevance_score=(1 + 4 / (1 + np.exp(-logits / LOGIT_SCALE))).round(2))

    def cite(self, relevant: pl.DataFrame) -> pl.DataFrame:
        if "logit" in relevant.columns:
            relevant = relevant.filter(pl.col("logit") >= pl.max("logit").over("key") - READ_WITHIN)
        else:
            relevant = relevant.with_columns(logit=self._relevance(relevant, self._passages(relevant)))
        asks = pl.Series([is_question(text) for text in relevant["statement"]], dtype=pl.Boolean)
        parts = [
            (relevant.filter(~asks), self._read_statements, self.settings.statement_probability),
            (relevant.filter(asks), self._read_questions, self.settings.question_probability),
        ]
        read = pl.concat([reader(rows).with_columns(least=least) for rows, reader, least in parts if len(rows)])
        pro, con, least = pl.col("p_supports"), pl.col("p_contradicts"), pl.col("least")
        stance = (
            pl.when((pro >= least) & (pro > con))
            .then(pl.lit("supports"))
            .when(con >= least)
            .then(pl.lit("contradicts"))
            .otherwise(pl.lit("neutral"))
        )
        return read.with_columns(stance=stance).sort("key", "logit", descending=[False, True], maintain_order=True)

    def evaluate(self, citations: pl.DataFrame) -> pl.DataFrame:
        """The verdict's probability is that of its firmest citation, less the share of those against it."""

        def side(stance: str) -> tuple[pl.Expr, pl.Expr]:
            own = pl.col(f"p_{stance}").filter(pl.col("stance") == stance)
            return own.sum().over("key"), own.max().over("key")

        (pro, best_pro), (con, best_con) = side("supports"), side("contradicts")
        share = (pro / (pro + con)).fill_nan(None)
        is_yes, is_no = share >= MAJORITY, 1 - share >= MAJORITY
        unsettled = 1 - (pl.col("p_supports") + pl.col("p_contradicts")).max().over("key")
        judged = citations.with_columns(
            evaluation=pl.when(is_yes).then(pl.lit("yes")).when(is_no).then(pl.lit("no")).otherwise(pl.lit("maybe")),
            probability=pl.when(is_yes)
            .then(best_pro * share)
            .when(is_no)
            .then(best_con * (1 - share))
            .when(share.is_null())
            .then(unsettled)
            .round(3),
        )
        return explain(judged.with_columns(citation_text="key_sentence")).join(
            judged.group_by("key").agg(pl.first("probability")), on="key"
        )

    def _read_statements(self, rows: pl.DataFrame) -> pl.DataFrame:
        from overread.factcheck.judges.local import networks

        passages = self._passages(rows)
        pairs = [
            (f"{title.rstrip('.')}. {passage.text(passage.best())}".removeprefix(". "), text)
            for text, title, passage in zip(rows["statement"], rows["title"], passages, strict=True)
        ]
        logits = networks.entailment(self.settings.statement_model, pairs)
        coverage = [passage.coverage for passage in passages]
        features = [logits[:, 0] - logits[:, 1], logits[:, 2] - logits[:, 1], rows["logit"], coverage]
        return _with_readings(rows, [each.quotation(each.best()) for each in passages], features, _STATEMENT_WEIGHTS)

    def _read_questions(self, rows: pl.DataFrame) -> pl.DataFrame:
        from overread.factcheck.judges.local import networks

        passages = self._passages(rows)
        pairs = [
            (passage.text(passage.concluding()), f"Question: {text} Answer yes or no.")
            for passage, text in zip(passages, rows["statement"], strict=True)
        ]
        odds = networks.yes_over_no(self.settings.question_model, pairs)
        features = [odds, [denials(passage) for passage, _ in pairs]]
        quotations = [each.quotation(each.concluding()) for each in passages]
        return _with_readings(rows, quotations, features, _QUESTION_WEIGHTS)

    def _relevance(self, rows: pl.DataFrame, passages: Sequence[Passage]) -> np.ndarray:
        from overread.factcheck.judges.local import networks

        pairs = [
            (text, f"{title or passage.topic} {passage.text(passage.best())}")
            for text, title, passage in zip(rows["statement"], rows["title"], passages, strict=True)
        ]
        return networks.relevance(self.settings.relevance_model, pairs)

    def _passages(self, rows: pl.DataFrame) -> list[Passage]:
        index = open_index(self.settings.index) if self.settings.index else None
        weights = {
            text: index.weights(text) if index else dict.fromkeys(terms(text), 1.0)
            for text in rows["statement"].unique()
        }
        return [
            Passage.of(abstract, weights[text]) for text, abstract in rows.select("statement", "abstract").iter_rows()
        ]


def _with_readings(
    rows: pl.DataFrame, quotations: Sequence[Quotation], features: Sequence[Any], weights: np.ndarray
) -> pl.DataFrame:
    odds = np.exp(np.column_stack([*features, np.ones(len(rows))]) @ weights.T)
    probabilities = odds / (1 + odds.sum(axis=1, keepdims=True))
    quoted = pl.DataFrame(quotations, Quotation._fields, orient="row")
    return rows.with_columns(*quoted, p_supports=probabilities[:, 0], p_contradicts=probabilities[:, 1])
