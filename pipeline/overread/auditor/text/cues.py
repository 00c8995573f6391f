"""Score each segment's text for each type, by the distinct cues that it holds.

Most segments open with headings that settle the matter. Only the others are read in full.
"""

from functools import cached_property

import numpy as np
import polars as pl

from overread.auditor.derive import labelled, scatter
from overread.auditor.labels import GENOMIC, OTHER, PATHOLOGY, TYPE, TYPES
from overread.auditor.text.page_index import PageIndex, spread
from overread.auditor.text.vocabulary import FORM, GROUPS, SEPARATORS, Scan, Vocabulary
from overread.config import Policy

OPENING_CHARACTERS = 1200
TERMS_WORTH_AT_MOST = 2.5  # subject matter alone never makes a type plain
MINOR_CUES_WORTH_AT_MOST = 2.0
LEAD_WORTH = 1.5
CUES_NAMED = 4
LEAST_RECOGNISED = 2.0  # one heading, or two phrases

_GENOMIC, _PATHOLOGY, _OTHER, _FORM = map(GROUPS.index, (GENOMIC, PATHOLOGY, OTHER, FORM))


def describe_segments(segments: pl.DataFrame, index: PageIndex, vocabulary: Vocabulary, policy: Policy) -> pl.DataFrame:
    first, end = index.rows(*(segments[name].to_numpy() for name in ("doc", "start_page", "end_page")))
    has_text, is_read = end > first, (end > first) & segments["unread_page"].is_null().to_numpy()
    label = segments["dominant_type"].to_physical().to_numpy()
    every = np.arange(len(segments))
    is_claimed = (segments["present_types"].to_physical().to_numpy() >> np.arange(len(TYPES))[:, None]) & 1 == 1
    is_claimed[label, every] = True

    openings = index.text.gather(first[has_text]).str.head(OPENING_CHARACTERS)
    cues = _cues(openings, "line_headings", vocabulary).collect()
    cues = cues.with_columns(segment=pl.Series(every[has_text]).gather(cues["text"]))
    is_settled = _is_confirmed(_Scores(cues, len(segments)), is_claimed, label, policy.text_settled_score)

    cues = _cues_in_full(np.where(is_settled, 0, end - first), first, index, vocabulary)
    scores = _Scores(cues, len(segments))
    # A type that is declared as embedded is no rival, unless the label has next to no structure of its own.
    is_grounded = (scores.structure[label, every] >= policy.text_structure_min) | (label == _OTHER)
    rivals = np.where(is_claimed & is_grounded, -1, scores.total[: len(TYPES)])
    rivals[label, every] = -1
    rival = rivals.argmax(axis=0)

    def unless_settled(values: np.ndarray) -> pl.Series:
        """Null also where pages are unread, since what is on them may bear the label out."""
        return pl.Series(np.where(is_read & ~is_settled, values, np.nan), nan_to_null=True)

    seen = _seen(cues, len(segments))
    return segments.with_columns(
        has_text=has_text,
        is_confirmed=is_read & (is_settled | _is_confirmed(scores, is_claimed, label, policy.text_confirmed_score)),
        is_recognised=is_settled | (scores.structure.max(axis=0) >= LEAST_RECOGNISED),
        label_score=unless_settled(scores.total[label, every]),
        rival_type=labelled(rival, TYPE),
        rival_score=unless_settled(rivals[rival, every]),
        genomic_structure=unless_settled(scores.as_report[_GENOMIC]),
        pathology_structure=unless_settled(scores.as_report[_PATHOLOGY]),
        report_structure=unless_settled(scores.structure[:_OTHER].max(axis=0)),
        form_structure=unless_settled(scores.structure[_FORM]),
        label_cues=seen.gather(every * len(GROUPS) + label),
        rival_cues=seen.gather(every * len(GROUPS) + rival),
        genomic_cues=seen.gather(every * len(GROUPS) + _GENOMIC),
        pathology_cues=seen.gather(every * len(GROUPS) + _PATHOLOGY),
        form_cues=seen.gather(every * len(GROUPS) + _FORM),
    )


class _Scores:
    """Matrices with a row per group and a column per segment."""

    def __init__(self, cues: pl.DataFrame, segments: int) -> None:
        cues = (
            _counting_forms_as_other(cues)
            .group_by("segment", "cue_row", "group", "is_term", "is_heading")
            .agg(pl.max("weight"))
        )
        self._cells = cues["group"].to_numpy() * segments + cues["segment"].to_numpy()
        self._shape = (len(GROUPS), segments)
        self._weights, self._is_term, self._is_heading = (
            cues[name].to_numpy() for name in ("weight", "is_term", "is_heading")
        )
        self.structure = self._sum(self._weights * ~self._is_term)
        self.total = self.structure + np.minimum(self._sum(self._weights * self._is_term), TERMS_WORTH_AT_MOST)

    @cached_property
    def as_report(self) -> np.ndarray:
        """How far the text is laid out as such a report, and does not merely speak like one.

        Notes retell reports in the reports' own phrases. So where another type leads, only real headings count fully.
        """
        is_major = self._is_heading & (self._weights > 1)
        major, minor = self._sum(self._weights * is_major), self._sum(0.5 * (~is_major & ~self._is_term))
        leads = (self.total == self.total.max(axis=0)) & (self._sum(1.0 * self._is_heading) > 0)
        return np.asarray(major + np.where(leads, minor + LEAD_WORTH, np.minimum(minor, MINOR_CUES_WORTH_AT_MOST)))

    def _sum(self, values: np.ndarray) -> np.ndarray:
        return scatter(np.add, self._cells, values, self._shape[0] * self._shape[1]).reshape(self._shape)


def _is_confirmed(scores: _Scores, is_claimed: np.ndarray, label: np.ndarray, least: float) -> np.ndarray:
    """Every type said to be present has the structure of one, and any other has under half the label's score."""
    structure, total = scores.structure[: len(TYPES)], scores.total[: len(TYPES)]
    own = total[label, np.arange(len(label))]
    return np.asarray(np.where(is_claimed, structure >= least, 2 * total < own).all(axis=0))


def _cues_in_full(counts: np.ndarray, first: np.ndarray, index: PageIndex, vocabulary: Vocabulary) -> pl.DataFrame:
    owners, rows = spread(first, counts)
    distinct, texts = np.unique(rows, return_inverse=True)
    members = pl.DataFrame({"segment": owners, "text": pl.Series(texts, dtype=pl.UInt32), "page": index.numbers[rows]})
    pages = index.text.gather(distinct).str.replace_all(r"([a-z]{2})([A-Z][a-z])", "$1 $2")  # extraction glues lines
    scans = pl.concat(_cues(pages, scan, vocabulary) for scan in vocabulary.regexes)
    return scans.join(members.lazy(), on="text").collect()


def _cues(texts: pl.Series, scan: Scan, vocabulary: Vocabulary) -> pl.LazyFrame:
    """A row for each cue in each text, by the text's position."""
    matches = texts.str.extract_all(vocabulary.regexes[scan]).alias("match").to_frame().lazy()
    matches = matches.with_row_index("text").explode("match").drop_nulls()
    return matches.join(_meanings(matches.select("match").unique(), scan, vocabulary), on="match").drop("match")


def _meanings(matches: pl.LazyFrame, scan: Scan, vocabulary: Vocabulary) -> pl.LazyFrame:
    """The cues that each distinct match stands for, and what they weigh as written."""
    match, weight = pl.col("match"), pl.col("weight")
    cue = shown = match.str.to_lowercase().str.replace_all(SEPARATORS, " ").str.strip_chars(" :#*")
    if scan == "wording":
        patterns = (pl.when(match.str.contains(f"(?i)^(?:{each})$")).then(pl.lit(each)) for each in vocabulary.patterns)
        cue = pl.coalesce(*patterns, cue)
    else:
        is_marked = match.str.contains(r"[:#]$|^\P{Ll}+$")  # by a colon, or by capitals
        is_title = match.str.contains(r"^[\s*#]*\p{Lu}.*(\s\p{Lu}|[\r\n]$)")
        # Inside a line, a capitalised name is more likely an item in a list than a heading.
        as_title = weight if scan == "line_headings" else weight.clip(upper_bound=1)
        weight = pl.when(is_marked).then(weight).when(is_title).then(as_title)
    known = vocabulary.table.lazy().filter(is_heading=scan != "wording")
    named = matches.with_columns(cue=cue, shown=shown.str.head(40)).join(known, on="cue")
    return named.with_columns(weight=weight).drop_nulls("weight").drop("cue")


def _counting_forms_as_other(cues: pl.DataFrame) -> pl.DataFrame:
    return pl.concat([cues, cues.filter(group=_FORM).with_columns(pl.col("group") - _FORM + _OTHER)])


def _seen(cues: pl.DataFrame, segments: int) -> pl.Series:
    """For each segment and group, its weightiest cues and their pages, in words."""
    seen = pl.repeat("none", segments * len(GROUPS), eager=True)
    if cues.is_empty():
        return seen
    cues = _counting_forms_as_other(cues).with_columns(cell=pl.col("segment") * len(GROUPS) + pl.col("group"))
    cues = cues.sort("cell", -pl.col("weight"), "page", "cue_row", "shown").unique(
        ["cell", "cue_row"], keep="first", maintain_order=True
    )
    words = cues.group_by("cell").head(CUES_NAMED).select("cell", cue=pl.format('"{}" (page {})', "shown", "page"))
    words = words.group_by("cell").agg(pl.col("cue").str.join(", "))
    return seen.scatter(words["cell"], words["cue"])
