"""What a corpus file holds, whatever its format."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

_RETRACTED_TYPE = re.compile(r"(?i)retracted publication|retraction (of publication|notice)")
_RETRACTED_TITLE = re.compile(r"(?i)\[?(retracted( article)?|retraction( note| notice)?|withdrawn)\s*:")
_YEAR = re.compile(r"\b[12]\d{3}\b")


class Article(NamedTuple):
    document_id: str
    title: str
    abstract: str
    pmid: str | None = None
    doi: str | None = None
    year: int | None = None


class Deleted(NamedTuple):
    document_id: str


class Retracted(NamedTuple):
    """A retracted paper or the notice that retracts it. Neither is evidence."""

    document_id: str


class Damaged(NamedTuple):
    place: str
    problem: str


Record = Article | Deleted | Retracted | Damaged


def screened(
    article: Article, publication_types: str, is_retracted: bool = False, retracts: Iterable[str] = ()
) -> Iterator[Record]:
    marked = is_retracted or _RETRACTED_TYPE.search(publication_types) or _RETRACTED_TITLE.match(article.title)
    yield Retracted(article.document_id) if marked else article
    yield from map(Retracted, retracts)


def year_in(date: str | None) -> int | None:
    found = _YEAR.search(date or "")
    return int(found[0]) if found else None
