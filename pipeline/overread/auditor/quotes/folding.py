"""A text as words, with the differences that retyping and extraction make folded away."""

import html
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, pairwise

from overread.auditor.quotes.misreading import LOST, outlines

# Signs that count as words, in the one spelling that each is given.
MINUS, DASH, TICKED, UNTICKED = "\u2212", "-", "☒", "☐"

_PADDING = "\u200b"  # fills out a replacement, so that every offset stays as it was
_INVISIBLE = "\u00ad\u200b-\u200d\u2060\ufeff"
_ACCENTS = "\u0300-\u036f"
_APOSTROPHES = "'\u2019"
_UNMAPPED = "\x00\ue000-\uf8ff\ufffd"  # what extraction leaves of a glyph that it cannot name
_UNSPACED = "\u0e01-\u0edf\u1780-\u17d3\u3041-\u30ff\u3400-\u9fff\uf900-\ufaff"  # scripts with no spaces
_VOWEL_SIGNS = "\u0900-\u0963\u0981-\u0df3"  # of Indic scripts, which are not letters to a regex
_DASHES = "\\-\u2010-\u2014\u2212"

_LETTER = rf"[^\W_{_UNSPACED}]"
_INSIDE_WORD = rf"[{_INVISIBLE}{_ACCENTS}{_UNMAPPED}{_VOWEL_SIGNS}]|[{_APOSTROPHES}](?=[^\W\d])|(?<=\d)[.,](?=\d)"
_WORD = re.compile(
    rf"""(?:{_LETTER} | (?<![\w.])\.(?=\d) | [{_UNMAPPED}](?=[a-z])) {_LETTER}*+ (?:(?:{_INSIDE_WORD}){_LETTER}*+)*+
    | [{_UNSPACED}+±≤≥↑↓{MINUS}{TICKED}{UNTICKED}] | [<>]=?
    | (?<=\d)[{_DASHES}/^](?=\d)                   # 2-3, 1/2, 10^9
    | (?<=[A-Z\d(])[{_DASHES}](?=[ ,;.)/]|\Z)      # ER-
    """,
    re.VERBOSE,
)
_ENTITY = re.compile(r"&#?\w{1,8};")
_TAG = re.compile(r"</?(?:b|i|u|p|br|em|strong|su[bp]|t[dhr]|li|span|div) ?/?>", re.IGNORECASE)
_SIGNS = {
    MINUS: re.compile(rf"[{_DASHES}](?<![\w){_DASHES}%].)(?<!\d .)(?=\.?\d)(?!\d(?!mm)[a-z]{{3}})"),
    TICKED: re.compile(r"[☑✓✔✗✘⊠]|\[ ?[xX✓✔] ?\]|\([xX✓✔]\)"),
    UNTICKED: re.compile(r"[□❏◻○◯]|\[[ _]{0,2}\]|\( \)"),
}
_THOUSANDS = re.compile(r",(?=\d{3}(?!\d))")
_DECIMAL_COMMA = re.compile(r"(?m)^(\d+),(?=[^,\n]+$)")
_EXPONENT = re.compile("(?<=[0-9])(?=[⁰¹²³⁴-⁹])")
_DROPPED = re.compile(f"[{_INVISIBLE}{_ACCENTS}{_APOSTROPHES}]")
_RESPELLED = {"≤": "<=", "≥": ">=", "\u03bc": "u", "\u2044": "/", "[\u2010-\u2014]": DASH, f"[{_UNMAPPED}]": LOST}
_BETWEEN_NUMBERS = re.compile(r"\n(?<=\d\n)(?=\d)")


@dataclass(frozen=True)
class Text:
    """A page or a quote, in the forms that matching needs. Each is made when first wanted."""

    raw: str

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        """Where each word is in `raw`."""
        return [word.span() for word in _WORD.finditer(self._plain)]

    @cached_property
    def printed(self) -> list[str]:
        """The words without accents, ligatures or thousands separators, but in their own letter case."""
        return self._lines.splitlines()

    @cached_property
    def words(self) -> list[str]:
        return self._lines.casefold().splitlines()

    @cached_property
    def outlines(self) -> list[str]:
        """The words with letters that look alike made one, so that a misread word still finds its place."""
        return outlines(self._lines.casefold()).splitlines()

    @cached_property
    def squeezed(self) -> tuple[str, list[int]]:
        """The words with no spaces, except between two numbers; and where each word starts in that."""
        words = _BETWEEN_NUMBERS.sub("\n ", self._lines.casefold()).splitlines()
        return "".join(words), list(accumulate(map(len, words), initial=0))

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """Where each outline is among the words."""
        places = defaultdict(list)
        for place, outline in enumerate(self.outlines):
            places[outline].append(place)
        return places

    @cached_property
    def pairs(self) -> dict[tuple[str, str], list[int]]:
        """Where each two neighbouring outlines start."""
        pairs = defaultdict(list)
        for place, pair in enumerate(pairwise(self.outlines)):
            pairs[pair].append(place)
        return pairs

    def between(self, first: int, second: int) -> str:
        """The raw text after one word and before a later one."""
        return self.raw[self.spans[first][1] : self.spans[second][0]]

    @cached_property
    def _plain(self) -> str:
        """`raw` without markup and with each sign in one spelling, at the same offsets."""
        text = _ENTITY.sub(lambda entity: html.unescape(entity[0]).ljust(len(entity[0]), _PADDING), self.raw)
        text = _TAG.sub(lambda tag: " " * len(tag[0]), text)
        for sign, spellings in _SIGNS.items():
            text = spellings.sub(lambda found: sign.ljust(len(found[0])), text)  # noqa: B023 (called at once)
        return text

    @cached_property
    def _lines(self) -> str:
        """A word on each line, so that all are folded in one go."""
        text = "\n".join([*_WORD.findall(self._plain), ""])
        if "," in text:
            text = _DECIMAL_COMMA.sub(r"\1.", _THOUSANDS.sub("", text)).replace(",", "")
        text = text.replace("'", "")
        if text.isascii():
            return text.replace("\x00", LOST)
        text = _DROPPED.sub("", unicodedata.normalize("NFKD", _EXPONENT.sub("^", text)))
        for spellings, spelling in _RESPELLED.items():
            text = re.sub(spellings, spelling, text)
        return text


def squeeze(words: list[str]) -> str:
    return _BETWEEN_NUMBERS.sub(" ", "\n".join(words)).replace("\n", "")
