"""The JSON of Google Document AI's splitter and of Azure Document Intelligence's classifier."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any

import polars as pl
import pyarrow as pa

from overread.auditor.read.form import InputForm, from_segments
from overread.auditor.tables.batch import BatchTables
from overread.auditor.tables.hashes import digest
from overread.auditor.types import DocumentTypes
from overread.core.batch import Records
from overread.core.inputs.fields import Rows
from overread.core.inputs.files import File
from overread.core.inputs.json_split import read_as_one_record
from overread.core.inputs.schema import ID, LINE, OWNER, RECORD, ROW, SOURCE, TEXT, InputSchema

# Keys that come early in a reply, `squeezed`.
MARKERS = {"pageanchor", "pagerefs", "textanchor", "shardinfo", "analyzeresult", "boundingregions", "stringindextype"}

_SHAPE = {
    "doc_id": ID,
    "total_pages": TEXT,
    "segments": [dict.fromkeys(["start_page", "end_page", "document_type", "confidence"], TEXT)],
    "pages": [{"page_num": TEXT, "text": TEXT}],
    "fault": TEXT,
}
# Near enough to what Azure counts as one text element: a character with its accents, or a Windows line end.
_TEXT_ELEMENT = re.compile(r"(?s)\r\n|.[\u0300-\u036f\ufe0f]*")


class ServiceReplies(InputForm):
    name = "service"
    lacks = ("composition", "quotes")
    carries_text = True

    def schema(self, types: DocumentTypes, columns: Mapping[str, str]) -> InputSchema:
        return InputSchema(
            noun="classifications",
            key="doc_id",
            shape=_SHAPE,
            markers=frozenset({"segments"}),
            documents={".json": as_record},
            digest=lambda table: digest(_tables([table], types)),
        )

    def tables(self, records: Records, types: DocumentTypes) -> BatchTables:
        return _tables(records.own, types)

    def own_pages(self, records: Records) -> list[pa.Table]:
        replies, places = (
            pa.concat_tables(table.select(["total_pages", "pages"]) for table in records.own),
            records.items,
        )
        for name, column in {OWNER: RECORD, SOURCE: "source", LINE: "source_line", ROW: "source_row"}.items():
            replies = replies.append_column(name, places[column].to_arrow())
        with_text = replies.filter(replies["pages"].is_valid())
        return [with_text] if len(with_text) else []


def _tables(tables: Sequence[pa.Table], types: DocumentTypes) -> BatchTables:
    replies = Rows.of(tables)
    listed = replies.items("segments")
    segments = pl.DataFrame(
        {
            "doc": listed.record,
            "start_page": listed.whole("start_page", required=True),
            "end_page": listed.whole("end_page", required=True),
            "dominant_type": listed.label("document_type", types.enum, types.spellings),
            "confidence": listed.number("confidence"),
        }
    ).with_columns(segment_index=pl.lit(None, pl.Int64))
    documents = pl.DataFrame({"total_pages": replies.whole("total_pages")})
    refused = replies.text("fault").to_frame("problem").with_row_index("record").drop_nulls().cast({"record": pl.Int32})
    faults = pl.concat([replies.faults(), refused], how="diagonal").rename({"record": "doc"})
    no_quotes = pl.Schema({"segment": pl.Int32, "page": pl.Int64, "snippet": pl.String}).to_frame()
    return from_segments(documents, segments, no_quotes, faults, types)


class _UnusableError(Exception):
    """Its message follows "the record"."""


def as_record(file: File) -> dict[str, Any]:
    content = read_as_one_record(file)
    try:
        reply = json.loads(content)
        is_azure = any(_get(reply, name) is not None for name in ("analyzeResult", "documents", "status"))
        labelled, texts = _from_azure(reply) if is_azure else _from_google(reply)
        segments = [segment for kind, confidence, pages in labelled for segment in _runs(kind, confidence, pages)]
    except _UnusableError as error:
        return {"segments": [], "fault": str(error)}
    except ValueError, TypeError, AttributeError, LookupError, RecursionError:
        return {"segments": [], "fault": "is not a reply of Document AI or Document Intelligence"}
    pages = [{"page_num": number, "text": text} for number, text in texts.items()]
    return {
        "segments": sorted(segments, key=lambda segment: segment["start_page"]),
        "total_pages": max(texts, default=None),
        "pages": pages if any(texts.values()) else None,
    }


_Labelled = list[tuple[Any, Any, list[int]]]  # a type, its confidence and its pages


def _from_google(reply: dict[str, Any]) -> tuple[_Labelled, dict[int, str]]:
    """Its whole numbers are strings, and one that is 0 is left out. `page` is a place in `pages`, from 0."""
    document = reply.get("document") or reply
    if int(_get(_get(document, "shardInfo", {}), "shardCount", 1)) > 1:
        raise _UnusableError("is one shard of a document; merge its shards first")
    if "entities" not in document:
        raise _UnusableError("has no entities, so it is not a splitter's reply")
    text, texts = document.get("text", ""), {}
    for number, page in enumerate(document.get("pages", []), 1):
        spans = _get(_get(page.get("layout", {}), "textAnchor", {}), "textSegments", [])
        pieces = (text[int(_get(span, "startIndex", 0)) : int(_get(span, "endIndex", 0))] for span in spans)
        texts[int(_get(page, "pageNumber", number))] = "".join(pieces)
    numbers, labelled = dict(enumerate(texts)), []
    for entity in document["entities"]:
        places = [int(reference.get("page", 0)) for reference in _get(_get(entity, "pageAnchor", {}), "pageRefs", [])]
        pages = [numbers.get(place, place + 1) for place in places]
        labelled.append((entity.get("type", entity.get("type_")), entity.get("confidence"), pages))
    return labelled, texts


def _from_azure(reply: dict[str, Any]) -> tuple[_Labelled, dict[int, str]]:
    if reply.get("status", "succeeded") != "succeeded":
        raise _UnusableError("is of an analysis that has not succeeded")
    result = _get(reply, "analyzeResult", reply)
    content, counted_in = result.get("content") or "", _get(result, "stringIndexType", "textElements")
    units: Sequence[str] = content
    if counted_in == "textElements":
        units = _TEXT_ELEMENT.findall(content)
    elif counted_in == "utf16CodeUnit":
        units = [unit for character in content for unit in ([character, ""] if ord(character) > 0xFFFF else character)]
    texts = {}
    for page in result.get("pages") or []:
        pieces = ("".join(units[span["offset"] : span["offset"] + span["length"]]) for span in page.get("spans") or [])
        texts[int(_get(page, "pageNumber"))] = "\n".join(pieces)
    labelled = [
        (
            _get(each, "docType"),
            each.get("confidence"),
            [int(_get(at, "pageNumber")) for at in _get(each, "boundingRegions", [])],
        )
        for each in result["documents"]
    ]
    return labelled, texts


def _runs(kind: Any, confidence: Any, pages: list[int]) -> Iterator[dict[str, Any]]:
    """A segment for each run of consecutive pages."""
    if not pages:
        raise _UnusableError("has a label with no pages, so it is not a splitter's reply")
    for _, run in groupby(enumerate(sorted(set(pages))), key=lambda numbered: numbered[1] - numbered[0]):
        numbers = [number for _, number in run]
        yield {"start_page": numbers[0], "end_page": numbers[-1], "document_type": kind, "confidence": confidence}


def _get(fields: Mapping[str, Any], name: str, default: Any = None) -> Any:
    """The services write camelCase, and their Python libraries snake_case."""
    value = fields.get(name, fields.get(re.sub("[A-Z]", lambda capital: f"_{capital[0].lower()}", name)))
    return default if value is None else value
