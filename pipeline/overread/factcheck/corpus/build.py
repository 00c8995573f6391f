"""Build and update an index. A build is one commit, so one that fails changes nothing."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl
import tantivy
from filelock import FileLock, Timeout

from overread.core.inputs import columnar, files, reader, sheets
from overread.core.inputs.files import File
from overread.core.progress import Observer
from overread.core.store.disk import disk_errors
from overread.errors import InputError, StoreError, first_line
from overread.factcheck.corpus import medline, pubmed, tables
from overread.factcheck.corpus.index import FORMAT, MANIFEST_ID, Manifest, connect, is_index, stored
from overread.factcheck.corpus.records import Article, Damaged, Deleted, Record, Retracted

MEDLINE_SUFFIXES = {".nbib", ".medline", ".txt"}
SUFFIXES = {".xml", *MEDLINE_SUFFIXES, *reader.SUFFIXES, *sheets.SUFFIXES}
WRITER_BYTES = 400 << 20
TITLE_WEIGHT = 3
DAMAGE_NAMED = 20

_SEEN_SLOTS = 1 << 27
_PROGRESS_RECORDS = 1000


@dataclass
class IndexReport:
    index: str
    documents: int = 0  # in the index afterwards
    files_read: int = 0
    files_unchanged: int = 0
    indexed: int = 0  # new or replaced
    deleted: int = 0
    retracted: int = 0
    without_abstract: int = 0
    damaged: int = 0
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Source:
    name: str
    version: str  # marked if the file may yet change, so that it is read again once it has settled
    content: Any  # a File or a frame


def build_index(
    corpus: reader.Input, index: str | os.PathLike[str], *, rebuild: bool = False, observer: Observer | None = None
) -> IndexReport:
    """Add a corpus to an index. Later records replace earlier ones, and files that it has already are skipped."""
    folder = Path(index).expanduser().absolute()
    sources, notes = find_sources(corpus, [folder])
    report = update(sources, folder, observer or Observer(), rebuild=rebuild)
    report.notes += notes
    return report


def find_sources(corpus: reader.Input, avoid: list[Path]) -> tuple[list[Source], list[str]]:
    def as_source(found: Any) -> Source:
        if isinstance(found, File):
            return Source(found.path, found.version + "?" * (not found.is_settled), found)
        digest = hashlib.sha256()
        for chunk in columnar.frame_chunks(found, tables.ABSTRACTS):
            digest.update(pl.DataFrame(chunk).hash_rows().to_numpy().tobytes())
        return Source(f"frame {digest.hexdigest()}", "", found)

    found, notes = files.find_sources(corpus, "a corpus", SUFFIXES, avoid)
    return list(map(as_source, found)), notes


def update(
    sources: list[Source], folder: Path, observer: Observer, rebuild: bool = False, mirror: bool = False
) -> IndexReport:
    """With `mirror`, the index ends up holding these sources and nothing else."""
    report = IndexReport(str(folder))
    with _locked(folder) as scratch:
        engine = connect(folder)
        saved = stored(engine.searcher(), MANIFEST_ID)
        manifest = Manifest.model_validate_json(saved) if saved else Manifest()
        known = list(manifest.sources.items())
        if rebuild or (mirror and known != [(source.name, source.version) for source in sources[: len(known)]]):
            manifest, rebuild = Manifest(), True
        if manifest.format != FORMAT:
            raise InputError(f"{folder}: built by another version of Overread; add --rebuild")
        # Files after a changed one are read again, since they may update it.
        changed = (at for at, source in enumerate(sources) if manifest.sources.get(source.name) != source.version)
        report.files_unchanged = next(changed, len(sources))
        if unread := sources[report.files_unchanged :]:
            observer.stage("Indexing")
            _write(engine, manifest, unread, rebuild, scratch, report, observer)
            engine.reload()
        report.documents = max(0, engine.searcher().num_docs - 1)
    return report


def _write(
    engine: tantivy.Index,
    manifest: Manifest,
    sources: list[Source],
    rebuild: bool,
    scratch: Path,
    report: IndexReport,
    observer: Observer,
) -> None:
    editor = _Editor(engine, manifest, report)
    try:
        if rebuild:
            editor.writer.delete_all_documents()
        for source in sources:
            for number, record in enumerate(_records(source.content, scratch), 1):
                editor.apply(record)
                if number % _PROGRESS_RECORDS == 0:
                    observer.advance(_PROGRESS_RECORDS)
            manifest.sources[source.name] = source.version
            report.files_read += 1
        is_all_damaged = report.damaged and not report.deleted + report.retracted
        if not report.indexed and (rebuild or editor.was_empty or is_all_damaged):
            problem = next(iter(report.notes), f"{sources[0].name}: no record has an abstract that can be evidence")
            raise InputError(f"nothing to index: {problem}")
        editor.commit()
    except BaseException:
        editor.writer.rollback()
        editor.writer.garbage_collect_files()
        raise
    finally:
        editor.writer.wait_merging_threads()


class _Editor:
    def __init__(self, engine: tantivy.Index, manifest: Manifest, report: IndexReport) -> None:
        self._manifest, self._report, self._before = manifest, report, engine.searcher()
        self.writer = engine.writer(WRITER_BYTES, 1)
        self.was_empty = self._before.num_docs == 0
        # The writer keeps every deletion in memory until it commits, so only ids that may be present are deleted.
        self._seen = bytearray(_SEEN_SLOTS)

    def apply(self, record: Record) -> None:
        report = self._report
        if isinstance(record, Damaged):
            report.damaged += 1
            if report.damaged <= DAMAGE_NAMED:
                report.notes.append(f"{record.place} {record.problem}, and was skipped")
            return
        self._remove(record.document_id)
        if isinstance(record, Deleted):
            report.deleted += 1
        elif isinstance(record, Retracted) or record.document_id in self._manifest.retracted:
            self._manifest.retracted.add(record.document_id)
            report.retracted += 1
        elif not record.abstract:
            report.without_abstract += 1
        else:
            self._add(record)
            report.indexed += 1

    def commit(self) -> None:
        self._remove(MANIFEST_ID)
        self.writer.add_document(_document(MANIFEST_ID, self._manifest.model_dump_json()))
        self.writer.commit()

    def _remove(self, document_id: str) -> None:
        if self._seen[hash(document_id) % _SEEN_SLOTS] or self._before.doc_freq("id", document_id):
            self.writer.delete_documents_by_term("id", document_id)

    def _add(self, article: Article) -> None:
        self._seen[hash(article.document_id) % _SEEN_SLOTS] = 1
        document = _document(article.document_id, json.dumps(article))
        document.add_text("words", f"{article.title} " * TITLE_WEIGHT + article.abstract)
        if article.year is not None:
            document.add_integer("year", article.year)
        self.writer.add_document(document)


def _document(document_id: str, record: str) -> tantivy.Document:
    document = tantivy.Document()
    document.add_text("id", document_id)
    document.add_bytes("record", record.encode())
    return document


def _records(content: Any, scratch: Path) -> Iterator[Record]:
    suffix = content.suffix if isinstance(content, File) else None
    if suffix == ".xml":
        return pubmed.read(content)
    return medline.read(content) if suffix in MEDLINE_SUFFIXES else tables.read(content, scratch)


@contextmanager
def _locked(folder: Path) -> Iterator[Path]:
    """Be the index's one writer, with a scratch folder."""
    scratch = folder / ".scratch"
    with disk_errors(folder):
        folder.mkdir(parents=True, exist_ok=True)
        if not is_index(folder) and any(not path.name.startswith(".") for path in folder.iterdir()):
            raise InputError(f"{folder} holds other files; give --index a new or empty folder")
        try:
            with FileLock(folder / ".build.lock", blocking=False):
                scratch.mkdir(exist_ok=True)
                try:
                    yield scratch
                finally:
                    shutil.rmtree(scratch, ignore_errors=True)
        except Timeout:
            raise StoreError(f"{folder} is being built by another process; try again when it has finished") from None
        except ValueError as error:  # as tantivy reports a full disk
            raise StoreError(f"{folder}: cannot write the index: {first_line(error)}") from error
