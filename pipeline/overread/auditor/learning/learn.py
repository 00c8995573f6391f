"""`overread.learn`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from overread.auditor.learning.examples import labelled_pages
from overread.auditor.learning.fit import Trainer, common_words
from overread.auditor.learning.held_out import HeldOut, page_margins
from overread.auditor.page_types.patients import identities
from overread.auditor.page_types.words import word_keys
from overread.core.inputs.reader import Input
from overread.errors import InputError
from overread.settings import Settings, load_settings

FOLDS = 5
LEAST_DOCUMENTS_OF_A_TYPE = 5
LEAST_DOCUMENTS_OF_A_WORD, LEAST_SHARE_OF_A_WORD = 6, 0.005
CHECKED_WEIGHT = 3.0  # of a label that a person gave, against the classifier's
DISBELIEVED = 0.5  # the evidence from which a classifier's label is left out of the final fit
CAUTIOUS_STRENGTH, STRENGTH = 3.0, 100.0  # before and after the wrong labels are left out
LEAST_RUN_THRESHOLD = 2.5


@dataclass(frozen=True)
class TypeRates:
    """Held out. `caught` is of wrong labels planted on its segments, and `flagged` of its labels as given."""

    document_type: str
    segments: int
    caught: float
    flagged: float


@dataclass(frozen=True)
class Learned:
    documents: int
    pages: int
    words: int
    segments_by_origin: dict[str, int]
    threshold: float
    caught: float
    false_alarms: float  # this and the next are estimates, since the right labels are not known
    wrong_labels: float
    types: list[TypeRates]
    left_out: list[str]  # types with too few documents


def learn(
    inputs: Input,
    pages: Input | None = None,
    *,
    output: str | Path,
    gold: Input | None = None,
    config: str | Path | None = None,
    **settings: Any,
) -> Learned:
    """Fit a page model to classifications, of which some may be wrong, and save it as `output`."""
    return learn_with(inputs, pages, gold, Path(output), load_settings(config, **settings))


def learn_with(inputs: Input, pages: Input | None, gold: Input | None, output: Path, settings: Settings) -> Learned:
    examples = labelled_pages(inputs, pages, gold, settings)
    types, left_out = _types_with_enough(examples)
    examples = examples.filter(pl.col("label").is_in(types)).with_columns(
        pl.col("doc", "segment").rle_id(),
        type=pl.col("label").cast(pl.Enum(types)).to_physical().cast(pl.Int64),
        # A long segment is still only one label.
        weight=pl.when(origin="classifier").then(1).otherwise(CHECKED_WEIGHT) / pl.len().over("segment").sqrt(),
    )
    words = _safe_words(examples)
    trainer, labels, segments = (
        Trainer(examples, words, types),
        examples["type"].to_numpy(),
        examples["segment"].to_numpy(),
    )

    first_scores = _held_out_scores(trainer, examples, np.ones(len(examples), bool), CAUTIOUS_STRENGTH)
    is_plausible = HeldOut.of(first_scores, labels, segments).given[segments] < DISBELIEVED
    is_believed = is_plausible | (examples["origin"] != "classifier").to_numpy()
    scores = _held_out_scores(trainer, examples, is_believed, STRENGTH)
    held_out = HeldOut.of(scores, labels, segments)
    threshold = held_out.threshold()
    strays = page_margins(scores, labels).max(axis=1)[is_believed]
    run_threshold = round(max(LEAST_RUN_THRESHOLD, threshold, float(np.quantile(strays, 0.995)) + 1), 2)
    trainer.model(is_believed, run_threshold, threshold, STRENGTH).save(output)

    of_types = {name: held_out.of_type(code) for code, name in enumerate(types)}
    return Learned(
        documents=examples["doc"].n_unique(),
        pages=len(examples),
        words=len(words),
        segments_by_origin=dict(examples.group_by("origin").agg(pl.n_unique("segment")).sort("origin").iter_rows()),
        threshold=threshold,
        caught=held_out.caught(threshold),
        false_alarms=held_out.false_alarms(threshold),
        wrong_labels=held_out.wrong_share,
        types=[
            TypeRates(name, len(own.labels), own.caught(threshold), own.flagged(threshold))
            for name, own in of_types.items()
        ],
        left_out=left_out,
    )


def _types_with_enough(examples: pl.DataFrame) -> tuple[list[str], list[str]]:
    counts = examples.group_by("label").agg(has_enough=pl.n_unique("doc") >= LEAST_DOCUMENTS_OF_A_TYPE).sort("label")
    types, others = (counts.filter(has_enough=each)["label"].to_list() for each in (True, False))
    if len(types) < 2:
        raise InputError(f"learning takes at least two types with {LEAST_DOCUMENTS_OF_A_TYPE} documents each")
    return types, others


def _safe_words(examples: pl.DataFrame) -> pl.DataFrame:
    """No word that few documents have, and none that a page's banner gives as the patient's name."""
    least = max(LEAST_DOCUMENTS_OF_A_WORD, round(LEAST_SHARE_OF_A_WORD * examples["doc"].n_unique()))
    names, _ = word_keys(identities(examples)["name"].drop_nulls())
    words = common_words(examples, least).filter(~pl.col("key").is_in(pl.Series(names).implode()))
    if words.is_empty():
        raise InputError(f"no word is in {least} of the documents, so there is nothing to learn from")
    return words


def _held_out_scores(trainer: Trainer, examples: pl.DataFrame, is_believed: np.ndarray, strength: float) -> np.ndarray:
    """Each page's scores by a model that saw none of its document."""
    folds = examples["doc"].to_numpy() % FOLDS
    scores = np.zeros((len(examples), examples["type"].n_unique()))
    for fold in range(FOLDS):
        is_held = folds == fold
        scores[is_held] = trainer.features[is_held] @ trainer.type_weights(is_believed & ~is_held, strength)
    return scores
