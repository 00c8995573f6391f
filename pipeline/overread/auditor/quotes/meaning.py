"""Which differences between a quote and its page change what the quote says. Unless listed here as harmless, all do."""

import re

from overread.auditor.quotes.folding import DASH, MINUS, TICKED, UNTICKED


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


NEGATIONS = _set(
    "no not non un never without neither nor none nil cannot deny denies denied "
    "cant wont dont doesnt didnt isnt wasnt arent werent hasnt havent sin 无 未 不 没 非 否"
)
_RESULTS = _set("negative positive absent present detected equivocal yes +")
_BOUNDS = _set(f"{MINUS} < > <= >=")
_POLARITIES = _set("negative positive absent absence free unlikely except less more greater + ± ↑ ↓")
_HEDGES = _set("possible possibly probable probably suspected suspicious questionable may might rule if family")
_DOSING = _set("once twice times every other half per kg m2")
_WEIGHTY = NEGATIONS | _BOUNDS | _POLARITIES | _HEDGES | _DOSING  # a quote may abridge, but not by leaving these out
_FILLERS = _set("a an the is are was were be been has have had of in on at to for with by and that which also now then")
_JOINERS = _set(f"{DASH} / ^")  # punctuation that matters only when another sign takes its place
_NUMBER_WORDS = "zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve"
_SYNONYMS = {
    **{word: str(value) for value, word in enumerate(_NUMBER_WORDS.split("|"))},
    "an": "a",
    "the": "a",
    "mcg": "ug",
    "to": DASH,
}
_NUMERAL = re.compile(rf"[ivx]+[abc]?|{_NUMBER_WORDS}")

_DENIAL = r"no|not|without|never|n?either\s+\w+\s+nor|nor|cannot|\w+n['\u2019]t|den(?:y|ies|ied)"
_LACK = r"negative\s+for|free\s+(?:of|from)|absence\s+of"
_SIGN_OF = r"any|(?:\w+\s+)?(?:evidence|signs?|history)\s+(?:of|for)"
# Text that ends in a negation of whatever comes next. Both Python and polars read this pattern.
OPEN_NEGATION = rf"(?i)(?:\b(?:{_DENIAL}|{_LACK})\s+(?:(?:{_SIGN_OF})\s+)?|\bnon-\s*|未见|否认|没有|[无未不])\z"
NEGATION_CHARACTERS = 48

_OPEN_NEGATION = re.compile(OPEN_NEGATION.replace(r"\z", r"\Z"))
_ANSWER_FOLLOWS = re.compile(rf"(?i)(?:\byes|\bwith\s+(?:and|or)|[{TICKED}{UNTICKED}□☑\]])[\s/]*\Z")
_FIELD_ENDS = re.compile(r"(?:[:?\n]|\A)[ \t]*\Z")
_DENIES_FINDING = re.compile(r"(?i)(?:no|without|den(?:y|ies|ied)|non-|[^\x00-\x7f]+)")
_CLAUSE_END = re.compile(r"[.;:]\s|\n\s*(?:[A-Z][a-z]|\d+\.\s)|\Z")
_HEADING = re.compile(r"[A-Z][\w /]{0,30}:")


def negation_before(before: str, passage: str) -> str | None:
    """The negation that governs the start of a passage, given the text just before it.

    Straight after a word such as "no", any passage is misleading. After a looser negation, such as "not" or "negative
    for", it is only if the negated clause is the greater part of it, and not a stray end before other sentences.
    """
    if not (negation := _OPEN_NEGATION.search(before)):
        return None
    words, earlier = negation[0].split(), before[: negation.start()]
    is_bare = len(words) == 1 and not words[0].endswith("-")
    if is_bare and (_ANSWER_FOLLOWS.search(earlier) or _HEADING.match(passage)):
        return None  # "Yes / No", or the answer to the field before
    if is_bare and "\n" in negation[0] and passage[:1].isupper():
        is_wrapped_capitals = words[0].isupper() and not _FIELD_ENDS.search(earlier)
        return words[0].lower() if is_wrapped_capitals else None
    clause = _CLAUSE_END.split(passage, maxsplit=1)[0]
    is_direct = _DENIES_FINDING.fullmatch(" ".join(words))
    return " ".join(words).lower() if is_direct or 2 * len(clause) > len(passage) else None


def qualifies_number(sign: str) -> bool:
    """Whether a number means something else without this word before it."""
    return sign in _BOUNDS or sign in _JOINERS


def is_cut_short(quoted: str, original: str) -> bool:
    """Whether a quote merely stops inside an ordinary word, as one that is cut to length does."""
    is_ordinary = original.isalpha() and len(original) > 4 and not original.endswith("less")
    is_word_itself = quoted in _WEIGHTY or bool(_NUMERAL.fullmatch(quoted) and len(quoted) > 1)
    return original.startswith(quoted) and is_ordinary and not is_word_itself


def without_punctuation(quoted: list[str], original: list[str]) -> tuple[list[str], list[str]]:
    """Dropping the dash of 2-3 is retyping, but making it 2/3 is not."""
    if all(any(word in _JOINERS or word in ("+", MINUS) for word in words) for words in (quoted, original)):
        return quoted, original
    return [word for word in quoted if word not in _JOINERS], [word for word in original if word not in _JOINERS]


def are_synonyms(quoted: list[str], original: list[str]) -> bool:
    def plain(word: str) -> str:
        if re.fullmatch(r"[0-9]*\.[0-9]+", word):
            return word.strip("0").removesuffix(".")
        return _SYNONYMS.get(word, word.removesuffix("s") if word.isalpha() and len(word) > 3 else word)

    return list(map(plain, quoted)) == list(map(plain, original))


def is_filler(word: str) -> bool:
    return word in _FILLERS


def is_weighty(word: str) -> bool:
    return word in _WEIGHTY


def is_result(word: str) -> bool:
    """Whether the word is the outcome of whatever stands before it, so that it cannot be moved."""
    return word in _RESULTS or word in NEGATIONS or word in (TICKED, UNTICKED)
