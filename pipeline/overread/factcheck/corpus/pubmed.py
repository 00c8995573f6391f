"""PubMed XML. Each record is parsed alone, so that a damaged one costs no other."""

import re
from collections.abc import Iterator
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from overread.core.inputs.files import File
from overread.errors import InputError, first_line
from overread.factcheck.corpus.records import Article, Damaged, Deleted, Record, screened, year_in

BLOCK_BYTES = 4 << 20

_OPENS_RECORD = re.compile(rb"(?=<(?:PubmedArticle|PubmedBookArticle|DeleteCitation|DeleteDocument)[\s>])")
_CLOSES_SET = re.compile(rb"</Pubmed(?:Book)?ArticleSet>")


def read(file: File) -> Iterator[Record]:
    for number, text in enumerate(_cut(file), 1):
        place = f"{file.path} record {number}"
        try:
            record = ElementTree.fromstring(_CLOSES_SET.split(text)[0])
        except ElementTree.ParseError as error:
            yield Damaged(place, f"is not well-formed XML ({str(error).partition(':')[0]})")
            continue
        if record.tag.startswith("Delete"):
            yield from (Deleted(_text(pmid)) for pmid in record.iter("PMID"))
        elif pmid := _text(record.find("*/PMID")):
            yield from _article(record, pmid)
        else:
            yield Damaged(place, "has no PMID")


def _cut(file: File) -> Iterator[bytes]:
    rest = b""
    try:
        with file.open() as stream:
            while block := stream.read(BLOCK_BYTES):
                *whole, rest = _OPENS_RECORD.split(rest + block)
                yield from filter(_OPENS_RECORD.match, whole)
                if not _OPENS_RECORD.match(rest):
                    break
    except OSError as error:
        raise InputError(f"{file.path}: cannot be read ({first_line(error)})") from error
    if not _OPENS_RECORD.match(rest):
        raise InputError(f"{file.path}: not PubMed XML (it has no PubmedArticle)")
    yield rest


def _article(record: Element, pmid: str) -> Iterator[Record]:
    def first(*paths: str) -> str:
        return next(filter(None, (_text(record.find(path)) for path in paths)), "")

    parts = record.findall(".//Abstract/AbstractText") or record.findall(
        "*/OtherAbstract[@Language='eng']/AbstractText"
    )
    article = Article(
        document_id=pmid,
        title=first(".//ArticleTitle", ".//BookTitle"),
        abstract="\n".join(filter(None, map(_labelled, parts))),
        pmid=pmid,
        doi=first("*/ArticleIdList/ArticleId[@IdType='doi']", ".//ELocationID[@EIdType='doi']") or None,
        year=year_in(first(".//ContributionDate/Year", ".//PubDate/Year", ".//PubDate/MedlineDate")),
    )
    return screened(
        article,
        ";".join(map(_text, record.iter("PublicationType"))),
        record.find(".//CommentsCorrections[@RefType='RetractionIn']") is not None,
        map(_text, record.findall(".//CommentsCorrections[@RefType='RetractionOf']/PMID")),
    )


def _labelled(part: Element) -> str:
    label, text = part.get("Label", "UNLABELLED"), _text(part)
    return text if label == "UNLABELLED" or not text else f"{label}: {text}"


def _text(element: Element | None) -> str:
    return "" if element is None else " ".join("".join(element.itertext()).split())
