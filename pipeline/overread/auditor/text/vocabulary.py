"""The cues that mark each type of document: the shipped ones, and a hospital's own."""

import re
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import polars as pl
from pydantic import BaseModel, BeforeValidator, ConfigDict, TypeAdapter, ValidationError

from overread.auditor.labels import TYPES
from overread.config import explain, read_toml
from overread.errors import ConfigError, first_line

FORM = "Administrative form"
GROUPS = (*TYPES, FORM)

EDGE = r"(?-u:\b)"  # the ASCII word boundary keeps the regex engine on its fast path
SEPARATORS = r"[ \t\r\n-]+"
_NOTHING = r"[^\s\S]"
_HEADING_END = r"(?:[ \t*]*[:#\r\n])?"

# Each kind's weight, and whether it counts only when set as a heading.
_KINDS = {
    "titles": (4.0, True),
    "headings": (2.0, True),
    "weak_headings": (1.0, True),
    "phrases": (1.0, False),
    "terms": (0.5, False),
    "patterns": (2.0, False),
}

Scan = Literal["line_headings", "headings", "wording"]
_Cues = Annotated[list[str], BeforeValidator(lambda cues: cues.split(",") if isinstance(cues, str) else cues)]


class _Group(BaseModel):
    model_config = ConfigDict(extra="forbid")

    titles: _Cues = []
    headings: _Cues = []
    weak_headings: _Cues = []
    phrases: _Cues = []
    terms: _Cues = []
    patterns: list[str] = []
    remove: _Cues = []


class Cue(NamedTuple):
    group: str
    kind: str
    cue: str


@dataclass(frozen=True)
class Vocabulary:
    cues: tuple[Cue, ...]

    @cached_property
    def table(self) -> pl.DataFrame:
        rows = [(GROUPS.index(group), kind == "terms", *_KINDS[kind], cue) for group, kind, cue in self.cues]
        return pl.DataFrame(rows, ["group", "is_term", "weight", "is_heading", "cue"], orient="row").with_row_index(
            "cue_row"
        )

    @cached_property
    def patterns(self) -> list[str]:
        return sorted({cue for _, kind, cue in self.cues if kind == "patterns"})

    @cached_property
    def regexes(self) -> dict[Scan, str]:
        """Each matches the longest cue at a place. As one regex, they would outgrow the engine's cache."""
        headings = _trie({cue for _, kind, cue in self.cues if _KINDS[kind][1]}) + _HEADING_END
        words = _trie({cue for _, kind, cue in self.cues if kind in ("phrases", "terms")})
        patterns = "".join(f"(?:{pattern})|" for pattern in self.patterns)
        return {
            "line_headings": rf"(?im)^[ \t*#]*{headings}",
            "headings": f"(?i){EDGE}{headings}",
            "wording": f"(?i){patterns}{EDGE}{words}",
        }


def load_vocabulary(own: Path | None) -> Vocabulary:
    return _extended(_shipped(), read_toml(own), str(own)) if own else _shipped()


@cache
def _shipped() -> Vocabulary:
    text = (files("overread.auditor.text") / "vocabulary.toml").read_text("utf-8")
    return _extended(Vocabulary(()), tomllib.loads(text), "vocabulary.toml")


def _extended(base: Vocabulary, document: dict[str, Any], origin: str) -> Vocabulary:
    try:
        groups = TypeAdapter(dict[Literal[GROUPS], _Group]).validate_python(document)  # type: ignore[valid-type]
    except ValidationError as error:
        raise ConfigError(f"{origin}: {explain(error)}") from error
    kinds = {(group, cue): kind for group, kind, cue in base.cues}
    for name, group in groups.items():
        for cue in group.remove:
            kinds.pop((name, _plain(cue)), None)
        for kind in _KINDS:
            spelled = (_checked(cue, origin) if kind == "patterns" else _plain(cue) for cue in getattr(group, kind))
            kinds |= {(name, cue): kind for cue in spelled if cue}
    return Vocabulary(tuple(Cue(group, kind, cue) for (group, cue), kind in kinds.items()))


def _plain(cue: str) -> str:
    return re.sub(SEPARATORS, " ", cue.lower()).strip(" :#")


def _checked(pattern: str, origin: str) -> str:
    try:
        if pl.Series([""]).str.contains(pattern).item():
            raise ConfigError(f"{origin}: the pattern {pattern!r} matches everywhere")
    except pl.exceptions.PolarsError as error:
        raise ConfigError(f"{origin}: the pattern {pattern!r} is not valid: {first_line(error)}") from error
    return pattern


def _trie(cues: Iterable[str], after: str = "") -> str:
    """An alternation with shared beginnings written once, which the engine explores far faster than a flat one."""
    branches: dict[str, list[str]] = {}
    for cue in sorted(cues, reverse=True):  # so that the end of a cue is tried last
        branches.setdefault(cue[:1], []).append(cue[1:])
    options = [
        _character(first) + _trie(rests, first) if first else EDGE * (after.isascii() and after.isalnum())
        for first, rests in branches.items()
    ]
    return options[0] if len(options) == 1 else f"(?:{'|'.join(options) or _NOTHING})"


def _character(character: str) -> str:
    if character == " ":
        return SEPARATORS
    # Unicode would also fold k and s with the Kelvin sign and the long s, at a cost in speed.
    return f"(?-u:{character})" if character in "ks" else pl.escape_regex(character)
