"""Words, cut and spelled the same way wherever they are compared."""

import math
import re
from functools import cache, lru_cache
from importlib.resources import files

import polars as pl
import tantivy

RARE_SHARE, COMMON_SHARE = 0.002, 0.03  # of abstracts in general

# Single letters and digits stay, as in "vitamin D" and "type 2". So do "a" and "i", for "hepatitis A" and "type I".
_STOP_WORDS = (
    "an and are as at be been but by can could did do does for from had has have how if in into is it its may might "
    "not of on or should such than that the their then there these they this those to was we were what when which "
    "who will with would"
)
_GREEK_NAMES = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa lambda mu nu xi omicron pi rho sigma sigma tau upsilon "
    "phi chi psi omega"
)
_GREEK = {ord("α") + at: f" {name} " for at, name in enumerate(_GREEK_NAMES.split())}  # noqa: RUF001
_GREEK |= {ord("\N{MICRO SIGN}"): " mu ", ord("\N{LATIN SMALL LETTER SHARP S}"): " beta "}
# Both spellings need only end up alike, so "aerobic" may become "erobic".
_RESPELLINGS = {
    r"[ao]e(?=[a-z]{2}|a\b)": "e",
    r"(?<=[a-z]{2})our(?=s?\b|al|ed|ing|ab|ig|ful|ite)": "or",
    r"(?<=[a-z]{2}[iy])s(?=e[dsr]?\b|ing\b|ation)": "z",
    r"(?<=[a-z][tb])re(?=s?\b)": "er",
    r"sulph": "sulf",
    r"leuc(?=o)": "leuk",
    r"gramme": "gram",
    r"\bageing": "aging",
    r"(alpha|beta|gamma|delta|kappa)(?=[a-z]?\b|\d)": r" \1 ",  # as in TGFbeta and NFkappaB
}


@cache
def analyzer() -> tantivy.TextAnalyzer:
    """For text that has been `respelled`. Letters and digits are cut apart, so IL6, IL-6 and IL 6 are the same."""
    return (
        tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.regex(r"\p{L}+|\p{N}+"))
        .filter(tantivy.Filter.remove_long(40))
        .filter(tantivy.Filter.lowercase())
        .filter(tantivy.Filter.ascii_fold())
        .filter(tantivy.Filter.custom_stopword(_STOP_WORDS.split()))
        .filter(tantivy.Filter.stemmer("english"))
        .build()
    )


def respelled(text: str) -> str:
    """In lower case, with Greek letters as their names and British spellings as American ones."""
    return " ".join(map(_respelled_word, text.lower().split()))


@lru_cache(maxsize=1 << 18)
def _respelled_word(word: str) -> str:
    word = word.translate(_GREEK)
    for british, american in _RESPELLINGS.items():
        word = re.sub(british, american, word)
    return word


def stems(text: str) -> list[str]:
    return analyzer().analyze(respelled(text))


def terms(text: str) -> list[str]:
    return list(dict.fromkeys(stems(text)))


def weights(text: str) -> dict[str, float]:
    """A text's terms, each weighted by its rarity in abstracts in general. A user's corpus may be too small to say."""
    return {term: -math.log(max(_shares().get(term, 0), RARE_SHARE / 4)) for term in terms(text)}


def is_rare(term: str) -> bool:
    return _shares().get(term, 0) < RARE_SHARE


def is_unknown(term: str) -> bool:
    return term not in _shares()


def is_common(term: str) -> bool:
    return _shares().get(term, 0) > COMMON_SHARE


@cache
def _shares() -> dict[str, float]:
    return dict(pl.read_parquet((files("overread.sample") / "judge" / "term_shares.parquet").read_bytes()).iter_rows())
