"""What a corpus file holds, whatever its format."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

# PubMed's links between papers. What each says of the paper that has it, and of the paper that it names.
_SAYS_OF_ITSELF = {
    "RetractionIn": "retracted",
    "RetractedandRepublishedIn": "retracted",
    "ExpressionOfConcernIn": "concern",
    "CorrectedandRepublishedIn": "superseded",
    "UpdateIn": "superseded",
}
_SAYS_OF_ANOTHER = {
    "RetractionOf": "retracted",
    "RetractedandRepublishedFrom": "retracted",
    "ExpressionOfConcernFor": "concern",
    "CorrectedandRepublishedFrom": "superseded",
    "UpdateOf": "superseded",
}
_RETRACTED_TYPE = re.compile(r"(?i)retracted publication|retraction (of publication|notice)")
_RETRACTED_TITLE = re.compile(r"(?i)\[?(retracted( article)?|retraction( note| notice)?|withdrawn)\s*:")
_CONCERN = re.compile(r"(?i)expression of concern")
_YEAR = re.compile(r"\b[12]\d{3}\b")


class Article(NamedTuple):
    document_id: str
    title: str
    abstract: str
    pmid: str | None = None
    doi: str | None = None
    year: int | None = None
    publication_types: str | None = None  # this and the next are joined by "; "
    keywords: str | None = None  # MeSH headings, substances and the authors' keywords
    caution: str | None = None  # "concern" or "superseded"
    version: int = 1


class Deleted(NamedTuple):
    document_id: str
    version: int = 1


class Retracted(NamedTuple):
    """A retracted paper or the notice that retracts it. Neither is evidence."""

    document_id: str


class Cautioned(NamedTuple):
    """A paper that another casts doubt on, or replaces."""

    document_id: str
    caution: str


class Damaged(NamedTuple):
    place: str
    problem: str


Record = Article | Deleted | Retracted | Cautioned | Damaged


def screened(article: Article, links: Mapping[str, Sequence[str]]) -> Iterator[Record]:
    """`links` has the PMIDs that each kind of link names, by PubMed's name for that kind."""
    types = article.publication_types or ""
    marks = [mark for link, mark in _SAYS_OF_ITSELF.items() if link in links]
    if "retracted" in marks or _RETRACTED_TYPE.search(types) or _RETRACTED_TITLE.match(article.title):
        yield Retracted(article.document_id)
    else:
        is_of_concern = _CONCERN.search(types) or _CONCERN.match(article.title)
        yield article._replace(caution="concern" if is_of_concern else next(iter(marks), None))
    for link, mark in _SAYS_OF_ANOTHER.items():
        for pmid in links.get(link, ()):
            if pmid and pmid != article.document_id:
                yield Retracted(pmid) if mark == "retracted" else Cautioned(pmid, mark)


def year_in(date: str | None) -> int | None:
    found = _YEAR.search(date or "")
    return int(found[0]) if found else None
