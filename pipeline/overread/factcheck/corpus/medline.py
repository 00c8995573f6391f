"""MEDLINE text, which PubMed also saves as .nbib."""

import re
from collections import defaultdict
from collections.abc import Iterator

from overread.core.inputs.files import File
from overread.core.inputs.sheets import open_text
from overread.errors import InputError
from overread.factcheck.corpus.records import Article, Damaged, Record, screened, year_in

Fields = dict[str, list[str]]

_LINKS = {
    "RIN": "RetractionIn",
    "ROF": "RetractionOf",
    "RRI": "RetractedandRepublishedIn",
    "RRF": "RetractedandRepublishedFrom",
    "ECI": "ExpressionOfConcernIn",
    "ECF": "ExpressionOfConcernFor",
    "CRI": "CorrectedandRepublishedIn",
    "CRF": "CorrectedandRepublishedFrom",
    "UIN": "UpdateIn",
    "UOF": "UpdateOf",
}
_TAGGED = re.compile(r"([A-Z][A-Z ]{3})-(.*)")


def read(file: File) -> Iterator[Record]:
    has_records = False
    for line, fields in _paragraphs(file):
        if not (pmid := "".join(fields["PMID"])):
            yield Damaged(f"{file.path} line {line}", "has no PMID")
            continue
        has_records = True
        dois = [value.removesuffix("[doi]").strip() for value in fields["LID"] + fields["AID"] if "[doi]" in value]
        title, year = " ".join(fields["TI"] or fields["BTI"]), year_in(" ".join(fields["DP"]))
        headings = [heading.partition("/")[0].strip("*") for heading in fields["MH"] + fields["OT"]]
        substances = [each.partition("(")[2].removesuffix(")") for each in fields["RN"]]
        article = Article(
            document_id=pmid,
            title=title,
            abstract="\n".join(fields["AB"] or fields["OAB"][:1]),
            pmid=pmid,
            doi=next(iter(dois), None),
            year=year,
            publication_types="; ".join(fields["PT"]) or None,
            keywords="; ".join(dict.fromkeys([*headings, *substances, *fields["NM"]])) or None,
        )
        links = {name: re.findall(r"PMID: (\d+)", " ".join(fields[tag])) for tag, name in _LINKS.items() if fields[tag]}
        yield from screened(article, links)
    if not has_records:
        raise InputError(f"{file.path}: not MEDLINE text (no line starts with PMID-)")


def _paragraphs(file: File) -> Iterator[tuple[int, Fields]]:
    """Each record's first line and its values by tag. A line with no tag continues the value above it."""
    fields: Fields = defaultdict(list)
    values: list[str] = []
    start = 1
    with open_text(file) as lines:
        for number, line in enumerate(lines, 1):
            tagged = _TAGGED.match(line)
            if tagged and fields and (tagged[1] == "PMID" or not values):
                yield start, fields
                fields = defaultdict(list)
            if tagged:
                start = start if fields else number
                values = fields[tagged[1].strip()]
                values.append(tagged[2].strip())
            elif not line.strip("\n"):
                values = []
            elif values:
                values[-1] = f"{values[-1]} {line.strip()}".strip()
    if fields:
        yield start, fields
