"""The cues that mark each type of document, and the patterns that find them."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Literal, NamedTuple

import numpy as np
import polars as pl
from pydantic import RootModel

from overread.auditor.types import DocumentTypes, shipped_types
from overread.core.config import read_toml, validated
from overread.errors import ConfigError, first_line
from overread.settings import Settings
from overread.settings.audit import Cues

FORM = "Administrative form"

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
_Kinds = dict[str, str]  # each cue's kind


class Cue(NamedTuple):
    cue_list: int
    kind: str
    cue: str


@dataclass(frozen=True)
class Vocabulary:
    """Cues come in *lists*, so that the types that borrow one share the work of scoring it.

    A *group* is a type, by its code, or after them all the administrative form.
    """

    cues: tuple[Cue, ...]
    lists_of_groups: tuple[tuple[int, ...], ...]

    def identity(self) -> object:
        return [self.cues, self.lists_of_groups]

    @cached_property
    def membership(self) -> np.ndarray:
        """A row for each group, with 1 for each list that it has."""
        lists = range(1 + max((cue.cue_list for cue in self.cues), default=0))
        return np.array([[each in own for each in lists] for own in self.lists_of_groups], float)

    @cached_property
    def table(self) -> pl.DataFrame:
        rows = [(cue_list, kind == "terms", *_KINDS[kind], cue) for cue_list, kind, cue in self.cues]
        columns = {
            "cue_list": pl.Int64,
            "is_term": pl.Boolean,
            "weight": pl.Float64,
            "is_heading": pl.Boolean,
            "cue": pl.String,
        }
        return pl.DataFrame(rows, columns, orient="row").with_row_index("cue_row")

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


def load_vocabulary(types: DocumentTypes, settings: Settings) -> Vocabulary:
    """The cues of the declared types, with the changes in the user's `vocabulary` file."""
    origin, changes = str(settings.vocabulary), {}
    if settings.vocabulary:
        changes = validated(RootModel[dict[str, Cues]], read_toml(settings.vocabulary), origin).root
    if unknown := changes.keys() - {*types.names, FORM}:
        raise ConfigError(f"{origin}: {min(unknown)}: is not a declared type, or {FORM}")

    def layers(name: str) -> tuple[Cues, ...]:
        """From the cues that are borrowed to the type's own."""
        declared = (settings.forms or shipped_types().forms or Cues(),) if name == FORM else types.lineage(name)[::-1]
        return (*declared, *([changes[name]] if name in changes else []))

    return _built(tuple(map(layers, [*types.names, FORM])), tuple(types.is_catch_all), origin if changes else "[types]")


@lru_cache(maxsize=8)
def _built(groups: tuple[tuple[Cues, ...], ...], is_catch_all: tuple[bool, ...], origin: str) -> Vocabulary:
    numbers: dict[tuple[tuple[str, str], ...], int] = {}

    def lists_of(layers: tuple[Cues, ...]) -> tuple[int, ...]:
        borrowed, kinds = _kinds(layers[:1], origin), _kinds(layers, origin)
        added = {cue: kind for cue, kind in kinds.items() if cue not in borrowed}
        lists = [borrowed, added] if borrowed.items() <= kinds.items() else [kinds]
        return tuple(numbers.setdefault(tuple(each.items()), len(numbers)) for each in lists if each)

    *of_types, of_forms = map(lists_of, groups)
    with_forms = [
        lists + of_forms * int(counts_forms) for lists, counts_forms in zip(of_types, is_catch_all, strict=True)
    ]
    cues = (Cue(number, kind, cue) for cue_list, number in numbers.items() for cue, kind in cue_list)
    return Vocabulary(tuple(cues), (*with_forms, of_forms))


@lru_cache(maxsize=64)
def _kinds(layers: tuple[Cues, ...], origin: str) -> _Kinds:
    *earlier, cues = layers
    removed = set(map(_plain, cues.remove))
    kinds = {
        cue: kind for cue, kind in (_kinds(tuple(earlier), origin) if earlier else {}).items() if cue not in removed
    }
    for kind in _KINDS:
        spelled = (_checked(cue, origin) if kind == "patterns" else _plain(cue) for cue in getattr(cues, kind))
        kinds |= {cue: kind for cue in spelled if cue and (earlier or cue not in removed)}
    return kinds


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
