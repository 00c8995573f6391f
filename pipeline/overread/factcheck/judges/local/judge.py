"""Score, cite and evaluate with small models."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from overread.factcheck.claims.questions import as_statement, is_question
from overread.factcheck.evidence.studies import STRONG, strength
from overread.factcheck.evidence.weighing import weigh
from overread.factcheck.judges.local import model_files
from overread.factcheck.judges.local.calibration import Calibration, shipped_calibration
from overread.factcheck.judges.local.passages import Passage, Quotation
from overread.factcheck.stages import Stages
from overread.factcheck.text.quantities import with_figures_of
from overread.factcheck.verdict import explain, verdict_by_design
from overread.settings.factcheck import FactCheckSettings

LEAST_COVERAGE, LEAST_COVERAGE_IF_STRONG = 0.4, 0.3  # of the claim's terms; a paper with less is unrelated
COVERAGE_WEIGHT, USUAL_COVERAGE = 10, 0.8  # in the log odds of relevance, beside the model's own
LOGIT_SCALE = 3
LEAST_FOR_A_STANCE = 0.5


def identity(settings: FactCheckSettings) -> list[object]:
    return [
        *map(model_files.identity, (settings.relevance_model, settings.statement_model)),
        repr(shipped_calibration()),
    ]


def announcements(settings: FactCheckSettings, own: Stages) -> list[str]:
    names = [settings.relevance_model, *([] if own.cite else [settings.statement_model])]
    return [] if own.score and own.cite else list(filter(None, map(model_files.announcement, names)))


def local_stages(settings: FactCheckSettings, own: Stages) -> Stages:
    judge = LocalJudge(settings)
    return Stages(score=judge.score, cite=judge.cite, evaluate=verdict_by_design if own.cite else judge.evaluate)


@dataclass(frozen=True)
class LocalJudge:
    settings: FactCheckSettings
    calibration: Calibration = field(default_factory=shipped_calibration)

    def score(self, hits: pl.DataFrame) -> pl.DataFrame:
        coverage = pl.Series([passage.coverage for passage in _passages(hits)])
        hits = hits.filter(
            coverage >= pl.when(strength() >= STRONG).then(LEAST_COVERAGE_IF_STRONG).otherwise(LEAST_COVERAGE)
        )
        logits = self._relevance(hits)
        return hits.with_columns(logit=logits, relevance_score=(1 + 4 / (1 + np.exp(-logits / LOGIT_SCALE))).round(2))

    def cite(self, relevant: pl.DataFrame) -> pl.DataFrame:
        readings = self.read(relevant)
        stances = self.calibration.stances(readings).select(pl.all().fill_nan(0))
        pro, con = pl.col("p_supports"), pl.col("p_contradicts")
        stance = (
            pl.when(pl.max_horizontal(pro, con) < pl.min_horizontal(LEAST_FOR_A_STANCE, self._least()))
            .then(pl.lit("neutral"))
            .when(pro > con)
            .then(pl.lit("supports"))
            .otherwise(pl.lit("contradicts"))
        )
        return readings.hstack(stances).with_columns(stance=stance)

    def read(self, relevant: pl.DataFrame) -> pl.DataFrame:
        """With each paper's quotation and the calibration's features. One that is set aside is not judged."""
        from overread.factcheck.judges.local import networks

        if "logit" not in relevant.columns:
            relevant = relevant.with_columns(logit=self._relevance(relevant))
        passages = _passages(relevant)
        has_findings = pl.Series([bool(passage.findings) for passage in passages], dtype=pl.Boolean)
        relevant = relevant.with_columns(
            pl.col("set_aside").fill_null(pl.when(~has_findings).then(pl.lit("not_a_finding")))
        )
        judged = relevant["set_aside"].is_null().arg_true().to_list()
        texts = {row: passages[row].text() for row in judged}
        pairs = [(text, as_statement(with_figures_of(text, relevant["claim"][row]))) for row, text in texts.items()]
        logits = np.full((len(relevant), 3), np.nan)
        logits[judged] = networks.entailment(self.settings.statement_model, pairs)
        asks = pl.Series([is_question(claim) for claim in relevant["claim"]], dtype=pl.Boolean)
        return relevant.with_columns(
            *pl.DataFrame([passage.quotation() for passage in passages], Quotation._fields, orient="row"),
            entails=logits[:, 0] - logits[:, 1],
            contradicts=logits[:, 2] - logits[:, 1],
            coverage=pl.Series([passage.coverage for passage in passages]),
            read_coverage=pl.Series([passage.read_coverage for passage in passages]),
            rarest_absent=pl.Series([passage.rarest_absent for passage in passages]),
            is_question=asks,
            is_stated=~asks,
        )

    def evaluate(self, citations: pl.DataFrame) -> pl.DataFrame:
        sides = citations.group_by("key").agg(
            pl.first("is_question"),
            *((pl.col("stance") == side).any().alias(side) for side in ("supports", "contradicts")),
        )
        verdicts = self.calibration.verdicts(weigh(citations)).join(sides, on="key")
        yes, no = pl.col("p_yes"), pl.col("p_no")
        evaluation = (
            pl.when((yes >= self._least()) & (yes > no) & (yes > pl.col("p_maybe")) & "supports")
            .then(pl.lit("yes"))
            .when((no >= self._least()) & (no > yes) & (no > pl.col("p_maybe")) & "contradicts")
            .then(pl.lit("no"))
            .otherwise(pl.lit("maybe"))
        )
        verdicts = verdicts.select("key", "p_yes", "p_no", "p_maybe", evaluation=evaluation)
        return verdicts.join(explain(citations.with_columns(citation_text="key_sentence"), verdicts), on="key")

    def _least(self) -> pl.Expr:
        """The probability that a yes or a no needs."""
        return (
            pl.when("is_question")
            .then(self.settings.question_probability)
            .otherwise(self.settings.statement_probability)
        )

    def _relevance(self, rows: pl.DataFrame) -> np.ndarray:
        from overread.factcheck.judges.local import networks

        passages = _passages(rows)
        pairs = [(claim, passage.summary()) for claim, passage in zip(rows["claim"], passages, strict=True)]
        coverage = np.array([passage.coverage for passage in passages])
        by_model = networks.relevance(self.settings.relevance_model, pairs)
        return np.asarray(by_model + COVERAGE_WEIGHT * (coverage - USUAL_COVERAGE))


def _passages(rows: pl.DataFrame) -> Sequence[Passage]:
    return [Passage.of(*row) for row in rows["claim", "title", "abstract"].iter_rows()]
