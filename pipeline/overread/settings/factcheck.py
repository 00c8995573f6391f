"""The fact check's settings."""

from typing import Annotated

from pydantic import Field

from overread.core.config.fields import Fraction, Location, Positive, Section

RELEVANCE_MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
STATEMENT_MODEL = "MoritzLaurer/DeBERTa-v3-base-mnli-fever-anli"

_Remote = Annotated[str, Field(pattern=r"^(s3|gs)://")]


class FactCheckSettings(Section):
    """The [factcheck] section."""

    corpus: _Remote | Location | tuple[_Remote | Location, ...] | None = None
    index: Location | None = None

    max_search_results: Positive = 50
    max_scored: Positive = 10
    score_threshold: float = Field(default=2.5, ge=0, le=5)
    max_citations: Positive = 10
    max_year: int | None = Field(default=None, ge=0, le=9999)
    leave_out_source: bool = False
    split_claims: bool = True
    synonyms: dict[str, tuple[str, ...]] = Field(default_factory=dict)  # a name, and others for the same thing

    # The `local` judge: Hugging Face names, or folders.
    relevance_model: str = RELEVANCE_MODEL
    statement_model: str = STATEMENT_MODEL
    # The least probability that a yes or a no needs.
    statement_probability: Fraction = 0.65
    question_probability: Fraction = 0.6
