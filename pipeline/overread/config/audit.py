"""The audit's settings."""

from pydantic import Field

from overread.config.parts import Fraction, Rate, Score, Section, Severity


class Policy(Section):
    """The numbers and word lists behind the audit's rules."""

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


class RuleSetting(Section):
    enabled: bool = True
    severity: Severity | None = None
    fail_over: Rate | None = None  # of documents with this rule
