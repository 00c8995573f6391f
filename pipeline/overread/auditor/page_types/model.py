"""A linear model of a page's type, and of whether it is the first page of a document. Its file is plain Parquet."""

import hashlib
import json
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from importlib.resources import files
from io import BytesIO
from pathlib import Path

import numpy as np
import polars as pl
import scipy  # which loads `sparse` when it is first used

from overread.auditor.page_types.words import WordCounter, word_keys
from overread.core.store.user_files import creating
from overread.errors import ConfigError

# A page is scaled as if it had at least about this many common words, so that a few words never make it certain.
LEAST_LENGTH = 30.0
WORDS_NAMED = 4

_METADATA = "overread.page_model"


@dataclass(frozen=True)
class Calibration:
    types: list[str]
    first_page_bias: float
    # The evidence from which a rule speaks: of another type's pages within a segment, and against a whole segment.
    run_threshold: float
    label_threshold: float


@dataclass(frozen=True)
class PageModel:
    """`words` has a row for each word, and then one for each again as it counts in a page's opening.

    Its columns are word, idf, first_page, and a weight for each type as the list `weights`.
    """

    words: pl.DataFrame
    calibration: Calibration

    @cached_property
    def counter(self) -> WordCounter:
        keys, first_words = word_keys(self.words["word"].head(len(self.words) // 2))
        return WordCounter(keys[first_words[:-1]])

    def features(self, counts: scipy.sparse.csc_array) -> scipy.sparse.csc_array:
        return tf_idf(counts, self._idf)

    def score(self, texts: pl.Series) -> tuple[np.ndarray, np.ndarray]:
        """For each page, its log odds for each type, and for being a first page."""
        scores = np.concatenate([self.features(counts) @ self._weights for counts in self.counter.chunks(texts)])
        return scores[:, :-1], scores[:, -1] + self.calibration.first_page_bias

    def telling_words(self, texts: pl.Series, types: np.ndarray) -> pl.Series:
        """For each page, the words that speak most for the type beside it. They are the model's, so never a name."""
        found = scipy.sparse.vstack([self.features(counts) for counts in self.counter.chunks(texts)]).tocoo()
        votes = pl.DataFrame({"page": found.row, "word": self.words["word"].gather(found.col)})
        votes = votes.with_columns(vote=found.data * self._weights[found.col, types[found.row]])
        totals = (
            votes.filter(pl.col("word").str.len_bytes() > 3)
            .group_by("page", "word")
            .sum()
            .sort("vote", "word", descending=True)
        )
        named = totals.group_by("page").agg(pl.format('"{}"', "word").head(WORDS_NAMED).str.join(", "))
        return pl.repeat("none", len(texts), eager=True).scatter(named["page"], named["word"])

    def save(self, path: Path) -> None:
        with creating(path) as file:
            self.words.write_parquet(file, metadata={_METADATA: json.dumps(asdict(self.calibration))})

    @cached_property
    def identity(self) -> str:
        return hashlib.sha256(self._weights.tobytes() + repr(self.calibration).encode()).hexdigest()

    @cached_property
    def _idf(self) -> np.ndarray:
        return self.words["idf"].to_numpy().astype(np.float32)

    @cached_property
    def _weights(self) -> np.ndarray:
        of_types = self.words["weights"].list.to_array(len(self.calibration.types)).to_numpy()
        return np.column_stack([of_types, self.words["first_page"]]).astype(np.float32)


def tf_idf(counts: scipy.sparse.csc_array, idf: np.ndarray) -> scipy.sparse.csc_array:
    values = (1 + np.log(counts.data)) * np.repeat(idf, np.diff(counts.indptr))
    squares = scipy.sparse.csc_array((values**2, counts.indices, counts.indptr), shape=counts.shape)
    lengths = np.sqrt(squares.sum(axis=1) + LEAST_LENGTH**2)
    return scipy.sparse.csc_array(
        (values / lengths.take(counts.indices), counts.indices, counts.indptr), shape=counts.shape
    )


def load_model(path: Path | None) -> PageModel:
    if path is None:
        return _shipped_model()
    try:
        return _parsed(path.read_bytes())
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}") from error
    except (pl.exceptions.PolarsError, LookupError, TypeError, ValueError) as error:
        raise ConfigError(f"{path}: is not a page model; `overread learn` makes one") from error


@cache
def _shipped_model() -> PageModel:
    return _parsed((files("overread.sample") / "page_model.parquet").read_bytes())


def _parsed(content: bytes) -> PageModel:
    calibration = Calibration(**json.loads(pl.read_parquet_metadata(BytesIO(content))[_METADATA]))
    model = PageModel(pl.read_parquet(content), calibration)
    model.score(pl.Series(["a trial"]))  # so that a damaged file fails now
    return model
