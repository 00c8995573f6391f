"""Which differences between a quote and its page change what the quote says."""

import re
from collections import Counter

_NEGATIONS = {"no", "not", "non", "never", "without", "neither", "nor", "none", "cannot", "denies", "denied", "nil"}
# Adding or dropping one of these turns a finding round.
_POLAR = _NEGATIONS | {"negative", "positive", "absent", "absence", "free", "unlikely", "+", "<", ">", "≤", "≥"}
# These matter only when swapped for another of their kind.
_OPPOSITES = [
    set(words.split())
    for words in (
        "left right bilateral",
        "upper lower",
        "high low intermediate",
        "benign malignant",
        "increased decreased unchanged stable",
        "increase decrease",
        "elevated reduced normal",
        "improved worsened",
        "improving worsening",
        "mild moderate severe",
        "acute chronic",
        "more less",
        "greater less",
        "above below",
        "well poorly moderately",
        "pathogenic benign",
        "retained intact lost",
        "sensitive susceptible resistant",
        "mutant wild",
        "gain loss",
        "approved denied",
        "i ii iii iv",
    )
]
_NEGATING_PREFIXES = ("un", "non", "in", "im", "ir", "a", "ab", "dis")
_NUMBER = re.compile(r"[0-9]*\.?[0-9]+")


def changes_meaning(quoted: list[str], original: list[str]) -> bool:
    """Leaving a number out is only abridging, but giving another or a new one is not."""
    if _numbers(quoted) - _numbers(original) or _polarity(quoted) != _polarity(original):
        return True
    return any(_are_opposite(ours, theirs) or _are_opposite(theirs, ours) for ours in quoted for theirs in original)


def is_loaded(word: str) -> bool:
    return word in _POLAR or word[-1] in "0123456789"


def _numbers(words: list[str]) -> Counter[float]:
    return Counter(float(word) for word in words if _NUMBER.fullmatch(word))


def _polarity(words: list[str]) -> Counter[str]:
    # The t is what is left of n't.
    return Counter(
        "not" if word in _NEGATIONS or word == "t" else word for word in words if word in _POLAR or word == "t"
    )


def _are_opposite(one: str, other: str) -> bool:
    if one == other:
        return False
    if any(one in kind and other in kind for kind in _OPPOSITES):
        return True
    is_negated = len(other) > 4 and any(one == prefix + other for prefix in _NEGATING_PREFIXES)
    return is_negated or (one.startswith("hyper") and other == one.replace("hyper", "hypo", 1))
