"""Give scanned pages their text: what OCR read before, and with `ocr` what it reads now."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from overread.auditor.read import extraction
from overread.auditor.read.text_layers import Document, as_json, needing_ocr
from overread.core.inputs.files import File
from overread.core.inputs.local_copy import local_path
from overread.core.inputs.processes import Processes, UnfinishedError
from overread.core.inputs.text_cache import Entry, Part, TextCache
from overread.core.threads import map_ahead

MOST_PAGE_SECONDS = 120

_Key = tuple[str, int]  # a file's hash and a page number, so that copies of a file share their pages


@dataclass(frozen=True)
class Scans:
    language: str | None  # None without `ocr`
    cache: TextCache
    processes: Processes
    workers: int
    scratch: Path

    def with_text(self, documents: Sequence[Document]) -> list[Document]:
        scanned = [(each.file, each.entry.content, each.entry.record) for each in documents if each.entry.content]
        bundles = [json.loads(record) for *_, record in scanned]
        wanted: dict[_Key, File] = {}
        for (file, content, _), numbers in zip(scanned, needing_ocr(bundles), strict=True):
            wanted |= {(content, number): file for number in numbers}
        pages = dict(self._remembered({content for content, _ in wanted}))
        failures = self._recognise({key: file for key, file in wanted.items() if key not in pages}, pages)
        for (_, content, _), bundle in zip(scanned, bundles, strict=True):
            for page in bundle["pages"]:
                page |= pages.get((content, page["page_num"]), {})

        completed = {}
        for (file, content, _), bundle, left in zip(scanned, bundles, needing_ocr(bundles), strict=True):
            failed = [f"on page {n}, OCR {failures[content, n]}" for n in left if (content, n) in failures]
            if failed:
                bundle["unread_because"] = failed[0]
            elif unclear := [number for number in left if (content, number) in pages]:
                bundle["unread_because"] = f"OCR could not make out page {unclear[0]}"
            elif left and file.suffix != ".pdf":
                bundle["unread_because"] = "a TIFF is read only with --ocr"
            completed[file.path] = Document(file, Entry(as_json(bundle), content), is_finished=not failed)
        return [completed.get(each.file.path, each) for each in documents]

    def _remembered(self, contents: set[str]) -> Iterator[tuple[_Key, dict[str, Any]]]:
        for content in contents:
            for number, part in self.cache.parts(content).items():
                if self.language in (None, part.method):
                    yield (content, number), json.loads(part.text)

    def _recognise(self, wanted: dict[_Key, File], pages: dict[_Key, dict[str, Any]]) -> dict[_Key, str]:
        """Add to `pages`, keeping each as soon as it is read. Returns what went wrong with the others."""
        language, failures = self.language, dict[_Key, str]()
        if not language:
            return failures
        with ExitStack() as stack:
            files = {file.path: file for file in wanted.values()}
            paths = {path: stack.enter_context(local_path(file, self.scratch)) for path, file in files.items()}

            def read(key: _Key) -> dict[str, Any] | UnfinishedError:
                file = wanted[key]
                try:
                    arguments = file.suffix, paths[file.path], key[1], language
                    return self.processes.call(MOST_PAGE_SECONDS, extraction.recognise, *arguments)
                except UnfinishedError as error:
                    return error

            results = stack.enter_context(closing(map_ahead(read, wanted, self.workers)))
            for key, page in zip(wanted, results, strict=True):
                if isinstance(page, UnfinishedError):
                    failures[key] = str(page)
                    continue
                wanted[key].ensure_unchanged()  # or this would be kept under the hash of other content
                self.cache.save_part(*key, Part(language, as_json(page)))
                pages[key] = page
        return failures
