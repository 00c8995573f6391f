"""The pairs of a passage and a claim that the adapter is fitted to. None comes from a held-out paper's claims."""

import random
import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import polars as pl
from invented_claims import invented
from invented_trials import HIGHER, LOWER, SAME, capitalised
from labelled import Claim, Dataset, is_held_out

from overread import build_index
from overread.factcheck.claims.questions import as_statement
from overread.factcheck.corpus.index import open_index
from overread.factcheck.judges.local.passages import Passage
from overread.factcheck.text.sentences import Role, with_roles

INVENTED = 2200
UNRELATED_SHARE = {"scifact": 0.6, "trials": 0.8, "pubmedqa": 0.3}  # of claims, also paired with another paper

_DIRECTIONS = {"higher": HIGHER, "greater": HIGHER, "longer": HIGHER, "larger": HIGHER} | dict.fromkeys(
    ["lower", "less", "shorter", "smaller"], LOWER
)
_DIRECTION = f"(?P<direction>{'|'.join(_DIRECTIONS)})"
_TRIAL_CLAIM = re.compile(rf"(?P<outcome>.+) was {_DIRECTION} with (?P<one>.+) than with (?P<other>.+)\.")
_TRIAL_CLAIM_OF_NO_DIFFERENCE = re.compile(
    r"(?P<outcome>.+) did not differ between (?P<one>.+?) and (?P<other>(?!.* and ).+)\."
)
_NO_DIFFERENCE = re.compile(r"(?i)\bno (\w+ ){0,2}differen|not (\w+ ){0,2}(differ|significant)|similar|comparable")
_PAIRS = """increases/reduces increase/reduce increased/decreased higher/lower promotes/inhibits activates/suppresses
    enhances/impairs improves/worsens induces/prevents more/less positively/negatively"""
_OPPOSITES = dict(pair.split("/") for pair in _PAIRS.split())
_OPPOSITES |= {word: opposite for opposite, word in _OPPOSITES.items()}
_PHRASE = r"[^,;:.]{3,70}"
_OUTCOME, _ONE, _OTHER = rf"(?P<outcome>{_PHRASE}?)", rf"(?P<one>{_PHRASE}?)", rf"(?P<other>{_PHRASE})\W*$"
_THAN, _IN = "(?:than|(?:as |when )?compared (?:with|to))", "(?:in|with|for|after) "
_COMPARISONS = [
    re.compile(pattern)
    for pattern in (
        rf"{_OUTCOME} (?:was|were) significantly {_DIRECTION} {_IN}{_ONE},? {_THAN} (?:that )?(?:{_IN})?{_OTHER}",
        rf"{_ONE} (?:had|showed|reported|experienced) (?:a )?significantly {_DIRECTION} {_OUTCOME} {_THAN} {_OTHER}",
        rf"no (?:statistically )?(?:significant )?differences? in {_OUTCOME} between {_ONE} and {_OTHER}",
    )
]


class Example(NamedTuple):
    passage: str
    claim: str
    answer: str
    origin: str


def _example(claim: str, paper: dict[str, str], answer: str, origin: str) -> Example:
    passage = Passage.of(claim, paper["title"], paper["abstract"])
    return Example(passage.text(), as_statement(claim), answer, origin)


def _has_evidence(claim: Claim, paper: dict[str, str]) -> bool:
    """A passage that missed the evidence would teach the model to guess."""
    read = " ".join(each.text for each in Passage.of(claim.text, paper["title"], paper["abstract"]).findings)
    return not claim.evidence or any(each[:50] in read or each[-50:] in read for each in claim.evidence)


def _rewordings(rng: random.Random, outcome: str, one: str, other: str, effect: int) -> list[tuple[str, str]]:
    """A true claim and a false one about a comparison, in random forms."""
    forms = [
        (f"{outcome} did not differ between {one} and {other}.", SAME),
        (f"{outcome} did not differ between {other} and {one}.", SAME),
    ]
    for word, direction in (("higher", HIGHER), ("lower", LOWER)):
        forms += [(f"{outcome} was {word} with {one} than with {other}.", direction)]
        forms += [(f"{outcome} was {word} with {other} than with {one}.", -direction)]
    true, false = ([text for text, said in forms if (said == effect) == holds] for holds in (True, False))
    return [(capitalised(rng.choice(true)), "yes"), (capitalised(rng.choice(false)), "no")]


def _reworded_claim(rng: random.Random, claim: Claim) -> list[tuple[str, str]]:
    if parts := _TRIAL_CLAIM.fullmatch(claim.text):
        said = _DIRECTIONS[parts["direction"]]
        effect = said if claim.answer == "yes" else SAME if _NO_DIFFERENCE.search(claim.evidence[0]) else None
        if effect is None and not re.search(r"(?i)significantly|p ?[<=] ?0?\.0[0-4]", claim.evidence[0]):
            return []
        return _rewordings(rng, parts["outcome"], parts["one"], parts["other"], -said if effect is None else effect)
    parts = _TRIAL_CLAIM_OF_NO_DIFFERENCE.fullmatch(claim.text)
    return _rewordings(rng, *parts.groups(), SAME) if parts and claim.answer == "yes" else []


def _turned_round(claim: Claim) -> list[tuple[str, str]]:
    """A true claim with one word of direction is false with its opposite."""
    words = claim.text.split(" ")
    is_plain = claim.answer == "yes" and sum(word in _OPPOSITES for word in words) == 1
    return [(" ".join(_OPPOSITES.get(word, word) for word in words), "no")] if is_plain else []


def _labelled(rng: random.Random, name: str, dataset: Dataset) -> Iterator[Example]:
    claims = [claim for claim in dataset.claims if not claim.is_held_out]
    with TemporaryDirectory() as folder:
        build_index(pl.DataFrame(list(dataset.papers.values())), Path(folder))
        found = [[hit.document_id for _, hit in open_index(folder).search(claim.text, 4)] for claim in claims]
    for claim, hits in zip(claims, found, strict=True):
        for paper, answer in claim.stances.items():
            if _has_evidence(claim, dataset.papers[paper]) and not is_held_out(paper):
                yield _example(claim.text, dataset.papers[paper], answer, name)
                for text, its_answer in _reworded_claim(rng, claim) if name == "trials" else _turned_round(claim):
                    yield _example(text, dataset.papers[paper], its_answer, "reworded")
        if not claim.stances and claim.source in dataset.papers:
            yield _example(claim.text, dataset.papers[claim.source], "maybe", name)
        # Where SciFact has evidence, the next paper often agrees with it but was never labelled.
        others = [paper for paper in hits if paper != claim.source and paper not in claim.stances]
        if others and not (name == "scifact" and claim.stances) and rng.random() < UNRELATED_SHARE[name]:
            yield _example(claim.text, dataset.papers[others[0]], "maybe", "unrelated")


def _from_comparisons(rng: random.Random, paper: dict[str, str]) -> Iterator[Example]:
    """Claims made from a real sentence that compares two groups in so many words."""
    for sentence in with_roles(paper["abstract"]):
        plain = re.sub(r" ?[(\[][^()]*[)\]]", "", sentence.text)
        parts = next(filter(None, (pattern.search(plain) for pattern in _COMPARISONS)), None)
        if parts and sentence.role == Role.FINDING and plain[: parts.start()][-1:] in " ,":
            effect = _DIRECTIONS.get(parts.groupdict().get("direction"), SAME)
            for text, answer in _rewordings(
                rng, *(parts[name].strip() for name in ("outcome", "one", "other")), effect
            ):
                yield _example(text, paper, answer, "comparisons")


def all_examples(datasets: dict[str, Dataset], rng: random.Random) -> list[Example]:
    examples = []
    for name, dataset in datasets.items():
        examples += _labelled(rng, name, dataset)
        papers = [paper for paper in dataset.papers.values() if not is_held_out(paper["id"])]
        examples += [example for paper in papers for example in _from_comparisons(rng, paper)]
    for claim, trial, answer in invented(rng, INVENTED):
        examples.append(_example(claim, {"title": trial.title, "abstract": trial.abstract}, answer, "invented"))
    return [example for example in examples if example.passage]
