"""Choose the few sentences of an abstract that are worth a model's time."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from overread.factcheck.judges.sentences import Span, sentences, terms

SENTENCES = 3
CONCLUDING_SENTENCES = 2

_REPORTS = re.compile(
    r"(?i)\b(we (show|found|find|report|demonstrate|observed?|conclude)|here|results?|conclusions?|findings|suggests?"
    r"|significant(ly)?|indicates?|compared|than|associated|(in|de)creased|reduced|not|no)\b"
)
_INTRODUCES = re.compile(
    r"(?i)\b(background|objectives?|aims?|purpose|methods?|design|context|whether|unknown|unclear"
    r"|to (determine|assess|evaluate|examine|investigate))\b"
)
_DENIES = re.compile(
    r"(?i)\b(no|not|cannot|neither|nor|little|fail\w*|unlikely|lack\w*|insufficient|unnecessary|poor\w*)\b|n't"
)


def denials(text: str) -> int:
    """None, one, or more. Small models lean towards yes, and this offsets it."""
    return min(2, len(_DENIES.findall(text)))


class Quotation(NamedTuple):
    start: int
    end: int
    key_sentence: str


@dataclass(frozen=True)
class Passage:
    abstract: str
    ranked: list[Span]  # every sentence, the likeliest to hold the finding first
    topic: str  # stands in for a missing title: of the other sentences, the most like the statement
    coverage: float  # the weighted share of the statement's words that the abstract has

    @classmethod
    def of(cls, abstract: str, weights: Mapping[str, float]) -> "Passage":
        spans, total = sentences(abstract), sum(weights.values()) or 1
        shared = [[word for word in terms(abstract[start:end]) if word in weights] for start, end in spans]
        spread = Counter(word for words in shared for word in words)

        def promise(at: int) -> float:
            """A logistic regression for being one of SciFact's rationale sentences."""
            text = abstract[slice(*spans[at])]
            overlap = sum(weights[word] * (2.2 + 5.9 / spread[word]) for word in shared[at]) / total
            return (
                overlap
                + 2.6 * at / len(spans)
                + 0.7 * bool(_REPORTS.search(text))
                - 1.4 * bool(_INTRODUCES.search(text))
            )

        order = sorted(range(len(spans)), key=promise, reverse=True)
        others = sorted(sorted(order[SENTENCES:]), key=lambda at: -sum(weights[word] for word in shared[at]))
        topic = abstract[slice(*spans[others[0]])] if others else ""
        return cls(abstract, [spans[at] for at in order], topic, sum(weights[word] for word in spread) / total)

    def best(self) -> list[Span]:
        return sorted(self.ranked[:SENTENCES])

    def concluding(self) -> list[Span]:
        """The abstract's end, where a question about a study is usually answered, and its best other sentence."""
        ending = sorted(self.ranked)[-CONCLUDING_SENTENCES:]
        return sorted([*ending, *(span for span in self.ranked if span not in ending)][:SENTENCES])

    def text(self, spans: list[Span]) -> str:
        return " ".join(self.abstract[start:end] for start, end in spans)

    def quotation(self, spans: list[Span]) -> Quotation:
        """One unbroken span: the best of the sentences that were read, with those of them that adjoin it."""
        start, end = min(spans, key=self.ranked.index)
        key_sentence = self.abstract[start:end]
        for before, after in [*sorted(spans), *sorted(spans, reverse=True)]:
            if after <= start and not self.abstract[after:start].strip():
                start = before
            elif before >= end and not self.abstract[end:before].strip():
                end = after
        return Quotation(start, end, key_sentence)
