"""The audit's settings."""

from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field

from overread.core.config.fields import Fraction, Name, Score, Section
from overread.core.rules.catalogue import Value, ValueName

_Cues = Annotated[tuple[str, ...], BeforeValidator(lambda cues: cues.split(",") if isinstance(cues, str) else cues)]


class Cues(Section):
    """The words by which a segment's text shows its type."""

    titles: _Cues = ()
    headings: _Cues = ()
    weak_headings: _Cues = ()
    phrases: _Cues = ()
    terms: _Cues = ()
    patterns: tuple[str, ...] = ()
    remove: _Cues = ()


class DocumentType(Cues):
    description: str = ""
    aliases: tuple[Name, ...] = ()
    like: Name | None = None  # a type whose cues it borrows
    traps: tuple[Name, ...] = ()
    restates: tuple[Name, ...] = ()  # types whose findings its documents often give a page to
    catch_all: bool = False  # it is for whatever is no other type, and has no structure of its own
    wins_if_only_primary: bool = False  # it then dominates, whatever is embedded in it


class TypeSettings(Section):
    types: dict[Name, DocumentType] = Field(default_factory=dict, max_length=10_000)
    forms: Cues | None = None


class Policy(Section):
    """The numbers and word lists behind the audit's rules. Other names are for the user's own rules."""

    model_config = ConfigDict(extra="allow")
    __pydantic_extra__: dict[ValueName, Value] = Field(init=False)

    share_sum_tolerance: Fraction = 0.01
    overall_share_tolerance: Fraction = 0.05
    mention_share_max: Fraction = 0.15
    mention_share_aim: Fraction = 0.10
    mention_confidence_max: Fraction = 0.59
    embedded_confidence_max: Fraction = 0.89
    absent_share_max: Fraction = 0.10
    primary_confidence_min: Fraction = 0.5
    repair_share_max: Fraction = 0.2
    repair_confidence_max: Fraction = 0.3
    embedded_weight: Fraction = 0.6
    dominance_margin: Fraction = 0.10
    snippet_words_max: int = Field(default=30, gt=0, le=500)
    routine_lab_vendors: tuple[str, ...] = ("Quest", "LabCorp", "Lab Corp")
    genomic_vendors: tuple[str, ...] = ("Foundation Medicine", "Caris", "Tempus")
    text_structure_min: Score = 2.5
    text_plain_score: Score = 3
    text_other_plain_score: Score = 6
    text_form_score: Score = 5
    text_label_share: Fraction = 0.65
    text_confirmed_score: Score = 4
    text_settled_score: Score = 6
    blocker_penalty: Fraction = 0.4
    major_penalty: Fraction = 0.2
    minor_penalty: Fraction = 0.05

    @property
    def penalties(self) -> dict[str, float]:
        return {"BLOCKER": self.blocker_penalty, "MAJOR": self.major_penalty, "MINOR": self.minor_penalty}
