"""Whether a printed word is plainly a quoted one, misread by OCR or mangled by extraction.

Medicine has many words that are one letter apart (abduction and adduction, V600E and V600K), so being close is not
enough. Each difference must be one that a machine makes.
"""

import re
from collections.abc import Iterator
from functools import lru_cache

LOST = "\ufffd"  # stands for a glyph that extraction could not name, most often a ligature

SHORTEST_FOR_BLUR, SHORTEST_FOR_TYPO = 5, 7
LONGEST_WORD = 100

# What is meant, and how it may be printed. These hold even in a number, a code or a unit.
_LOOKALIKES = {
    "l": "1 I i",
    "i": "1 l",
    "1": "l I",
    "o": "0 a",
    "0": "O o",
    "a": "o",
    "e": "c",
    "c": "e",
    "t": "f",
    "f": "t",
    "h": "b",
    "b": "h 8",
    "8": "B",
    "s": "5",
    "5": "S",
    "z": "2",
    "2": "Z",
    "g": "9",
    "m": "rn",
    "rn": "m",
    "n": "ri",
    "ri": "n",
    "d": "cl",
    "cl": "d",
    "w": "vv",
}
# These hold in any letter case, but only in a longer word made of letters.
_BLURS = "u/v u/n u/ii v/y n/h n/m n/r m/ni m/in m/nn h/li i/j i/l i/t l/t r/t c/o e/o g/q c/g e/f o/q"
_BLURRED = {frozenset(pair.split("/")) for pair in _BLURS.split()}
_LIGATURES = ("ff", "fi", "fl", "ffi", "ffl")
_RARER_LIGATURES = ("ft", "ti", "tt", "tti")
_VOWELS = frozenset("aeiouy")
# Each of these is a word of its own, which the rules above would take for a slip of its neighbour.
_DISTINCT_ENDINGS = re.compile("(ostomy|otomy|ectomy|arteritis|arthritis|(?:lact|malt|sucr|amyl)[ao]se)$")

_SHAPES = str.maketrans("l10acfb5", "iiooeths")


def outlines(words: str) -> str:
    """Lower-case text in which most misread words equal their originals, and so do a few different words."""
    return words.translate(_SHAPES).replace("ri", "n").replace("rn", "m")


@lru_cache(maxsize=4096)
def is_misread(meant: str, printed: str, is_one_word: bool = True) -> bool:
    if meant.casefold() == printed.casefold():
        return True
    if max(len(meant), len(printed)) > LONGEST_WORD or _have_distinct_endings(meant.lower(), printed.lower()):
        return False
    is_prose = is_one_word and meant.isalpha()
    # Each state is how much of either word is accounted for, and by how many slips and how many rough ones.
    states, seen = [(0, 0, 0, 0)], set()
    most_slips = len(meant) // 2 + 1
    most_rough = 0 if not is_prose or len(meant) < SHORTEST_FOR_BLUR else 1
    while states:
        state = here, there, slips, rough = states.pop()
        if state in seen or slips > most_slips or rough > most_rough:
            continue
        if (here, there) == (len(meant), len(printed)):
            return True
        seen.add(state)
        ours, theirs = meant[here:], printed[there:]
        if ours and ours[0].casefold() == theirs[:1].casefold():
            states.append((here + 1, there + 1, slips, rough))
        states += [(here + a, there + b, slips + 1, rough) for a, b in _plain_slips(ours, theirs, is_prose)]
        rough_slips = _rough_slips(ours.lower(), theirs.lower(), here > 0 and len(meant) >= SHORTEST_FOR_TYPO)
        states += [(here + a, there + b, slips + 1, rough + 1) for a, b in rough_slips]
    return False


def _have_distinct_endings(meant: str, printed: str) -> bool:
    ours, theirs = _DISTINCT_ENDINGS.search(meant), _DISTINCT_ENDINGS.search(printed)
    return bool(ours and theirs and ours[0] != theirs[0])


def _plain_slips(meant: str, printed: str, is_prose: bool) -> Iterator[tuple[int, int]]:
    """How many characters of each a slip at the start of both could account for."""
    for letters in {meant[:1], meant[:2]}:
        for lookalike in _LOOKALIKES.get(letters.lower(), "").split():
            # A capital L does not look like a capital I, and they are different amino acids.
            if printed.startswith(lookalike) and not (letters.isupper() and lookalike.isupper()):
                yield len(letters), len(lookalike)
    if not is_prose:
        return
    is_lost = printed.startswith(LOST)
    for ligature in (*_LIGATURES, *_RARER_LIGATURES) if is_lost else _LIGATURES:
        if meant.lower().startswith(ligature):
            yield len(ligature), int(is_lost)
    if is_lost and meant:
        yield 1, 1


def _rough_slips(meant: str, printed: str, allows_typo: bool) -> Iterator[tuple[int, int]]:
    """The same for blurred letters, and for typing errors after the first letter of a long word."""
    for ours, theirs in ((1, 1), (1, 2), (2, 1)):
        if frozenset([meant[:ours], printed[:theirs]]) in _BLURRED:
            yield ours, theirs
    if meant and printed[:1].isdigit():
        yield 1, 1
    if not allows_typo:
        return
    yield from ((len(ligature), 0) for ligature in _RARER_LIGATURES if meant.startswith(ligature))
    if len(meant) > 1:
        yield from ((1, 0), (0, 1))  # a letter dropped or added
        if (meant[0] in _VOWELS) != (printed[:1] in _VOWELS):
            yield 1, 1
        if meant[:2] == printed[:2][::-1]:
            yield 2, 2
