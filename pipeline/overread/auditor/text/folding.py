"""Text with the differences that retyping makes folded away."""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

_TOKEN = re.compile(r"[0-9]+(?:\.[0-9]+)?|(?<![\w.])\.[0-9]+|[^\W0-9_]+|[+<>≤≥]")
_NUMBER_WORDS = "zero one two three four five six seven eight nine ten eleven twelve"
_DIGITS = {word: str(value) for value, word in enumerate(_NUMBER_WORDS.split())}
_FOLDED_BELOW, _FOLD_WIDTH = 0x10000, 4


@dataclass(frozen=True)
class Text:
    """A page or a quote, in the forms that matching needs. Each is made when first wanted."""

    raw: str

    @cached_property
    def squeezed(self) -> tuple[str, np.ndarray]:
        """Only the letters, digits, signs and decimal points, folded; and where in `raw` each one came from."""
        codes = np.frombuffer(f" {self.raw} ".encode("utf-32-le", "replace"), np.uint32)
        folded = _folding().take(codes[1:-1], mode="clip")
        points = np.flatnonzero(codes == ord("."))
        before, after = codes[points - 1], codes[points + 1]
        folded[points[(after - ord("0") < 10) & ((before - ord("0") < 10) | (before == ord(" ")))] - 1] = ord(".")
        units = folded.view(np.uint16)
        kept = np.flatnonzero(units != 0)
        return units[kept].tobytes().decode("utf-16-le", "replace"), kept // _FOLD_WIDTH

    @cached_property
    def spans(self) -> list[tuple[int, int]]:
        return [token.span() for token in _TOKEN.finditer(self._joined)]

    @cached_property
    def words(self) -> list[str]:
        words = (
            word.lower() if word.isascii() else Text(word).squeezed[0] or word for word in _TOKEN.findall(self._joined)
        )
        return [_DIGITS.get(word, word) for word in words]

    @cached_property
    def places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, word in enumerate(self.words):
            places[word].append(place)
        return places

    @cached_property
    def _joined(self) -> str:
        """With 1,000 as one number, at the same offsets."""
        return re.sub(r"[0-9]{1,3}(?:,[0-9]{3})+", lambda n: n[0].replace(",", "").ljust(len(n[0])), self.raw)


@cache
def _folding() -> np.ndarray:
    """For each character, up to four UTF-16 units packed in one number: é is e, and the ligature ﬁ is f and i."""
    units = np.zeros((_FOLDED_BELOW, _FOLD_WIDTH), np.uint16)
    units[0x3040:0xD7A4, 0] = np.arange(0x3040, 0xD7A4)  # East Asian scripts stay as they are
    for code in (*range(0x2270), *range(0xFB00, 0xFB07), *range(0xFF01, 0xFF5F)):
        plain = unicodedata.normalize("NFKD", chr(code)).casefold() if chr(code) not in "≤≥™" else chr(code)
        kept = [ord(part) for part in plain if (part.isalnum() or part in "+<>≤≥") and ord(part) < _FOLDED_BELOW][
            :_FOLD_WIDTH
        ]
        units[code, : len(kept)] = kept
    return units.view(np.uint64).ravel()
