"""Words and sentences, cut the same way wherever they are needed."""

import re
from functools import cache

import tantivy

Span = tuple[int, int]

# Single letters and digits stay, as in "vitamin D" and "type 2". So do "a" and "i", for "hepatitis A" and "type I".
_STOP_WORDS = (
    "an and are as at be been but by can could did do does for from had has have how if in into is it its may might "
    "not of on or should such than that the their then there these they this those to was we were what when which "
    "who will with would"
)
_SENTENCE_GAP = re.compile(
    r"(?<=[.!?])(?<!\bvs\.)(?<!\bal\.)(?<!e\.g\.)(?<!i\.e\.)(?<!\bFig\.)\s+(?=[A-Z0-9(\[]|[a-z]+-?[A-Z0-9])|\s*\n\s*"
)
_ASKS = re.compile(r"(?i)^(is|are|was|were|does|do|did|can|could|should|will|would|has|have)\s")


@cache
def analyzer() -> tantivy.TextAnalyzer:
    """Letters and digits are cut apart, so that IL6, IL-6 and IL 6 are the same words."""
    return (
        tantivy.TextAnalyzerBuilder(tantivy.Tokenizer.regex(r"\p{L}+|\p{N}+"))
        .filter(tantivy.Filter.remove_long(40))
        .filter(tantivy.Filter.lowercase())
        .filter(tantivy.Filter.ascii_fold())
        .filter(tantivy.Filter.custom_stopword(_STOP_WORDS.split()))
        .filter(tantivy.Filter.stemmer("english"))
        .build()
    )


def terms(text: str) -> list[str]:
    return list(dict.fromkeys(analyzer().analyze(text)))


def sentences(abstract: str) -> list[Span]:
    """Where each sentence starts and ends, in characters."""
    edges = [0, *(edge for gap in _SENTENCE_GAP.finditer(abstract) for edge in gap.span()), len(abstract)]
    return [(start, end) for start, end in zip(edges[::2], edges[1::2], strict=True) if start < end]


def is_question(text: str) -> bool:
    return "?" in text or _ASKS.match(text) is not None
