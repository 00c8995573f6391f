"""The bundles of PDFs and TIFFs before any OCR."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from overread.auditor.pages.legibility import legibility
from overread.auditor.read import extraction
from overread.auditor.read.page_files import bundle
from overread.core.inputs.files import File
from overread.core.inputs.local_copy import local_path
from overread.core.inputs.processes import Processes, UnfinishedError
from overread.core.inputs.text_cache import Entry

MOST_SECONDS = 300


@dataclass(frozen=True)
class Document:
    file: File
    entry: Entry  # its bundle as JSON, and the file's hash if a page needs OCR
    is_finished: bool = True  # false if another try may read more


def read_text_layers(files: Sequence[File], processes: Processes, scratch: Path) -> list[Document]:
    with ExitStack() as stack:
        paths = [stack.enter_context(local_path(file, scratch)) for file in files]
        read = _bundles(files, paths, processes)
        scans = needing_ocr([record for record, _ in read])
        return [
            Document(file, Entry(as_json(record), _content_hash(path) if numbers else None), is_finished)
            for file, path, (record, is_finished), numbers in zip(files, paths, read, scans, strict=True)
        ]


def needing_ocr(bundles: Sequence[Mapping[str, Any]]) -> list[list[int]]:
    """For each bundle, the numbers of those pages."""
    rows = [(at, page) for at, each in enumerate(bundles) for page in each["pages"]]
    columns = {name: [page[name] for _, page in rows] for name in ("text", "image_share")}
    states = legibility(pl.DataFrame(columns, {"text": pl.String, "image_share": pl.Float64})) if rows else None
    numbers: list[list[int]] = [[] for _ in bundles]
    for row in states.is_in(["scan", "garbage"]).arg_true() if states is not None else ():
        at, page = rows[row]
        numbers[at].append(page["page_num"])
    return numbers


def as_json(record: Mapping[str, Any]) -> bytes:
    return json.dumps(record).encode()


def _bundles(files: Sequence[File], paths: Sequence[str], processes: Processes) -> list[tuple[dict[str, Any], bool]]:
    """Each with whether its reading finished. After a failure the files are read singly, to find which it was."""
    pairs = list(zip(files, paths, strict=True))
    try:
        layers = processes.call(MOST_SECONDS, extraction.text_layers, [(file.suffix, path) for file, path in pairs])
    except UnfinishedError as error:
        if len(files) == 1:
            return [(bundle(files[0], [], f"reading the file {error}"), False)]
        return [each for file, path in pairs for each in _bundles([file], [path], processes)]
    return [(bundle(file, *layer), True) for file, layer in zip(files, layers, strict=True)]


def _content_hash(path: str) -> str:
    with Path(path).open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
