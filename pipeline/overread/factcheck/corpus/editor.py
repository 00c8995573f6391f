"""Apply a corpus's records to an index."""

import json
from dataclasses import dataclass, field

import tantivy

from overread.factcheck.corpus.index import MANIFEST_ID, Manifest
from overread.factcheck.corpus.records import Article, Cautioned, Damaged, Deleted, Record, Retracted
from overread.factcheck.text.abbreviations import defined_in
from overread.factcheck.text.words import respelled

WRITER_BYTES = 400 << 20
TITLE_WEIGHT = 3
DAMAGE_NAMED = 20

_SEEN_SLOTS = 1 << 27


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


class Editor:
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
        if isinstance(record, Cautioned):
            self._manifest.cautions[record.document_id] = record.caution
            return
        if not isinstance(record, Retracted) and not self._is_latest(record):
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

    def _is_latest(self, record: Article | Deleted) -> bool:
        """Whether no later version of the paper is there."""
        versions = self._manifest.versions
        if record.version < versions.get(record.document_id, 1):
            return False
        versions.pop(record.document_id, None)
        if isinstance(record, Article) and record.version > 1:
            versions[record.document_id] = record.version
        return True

    def _remove(self, document_id: str) -> None:
        if self._seen[hash(document_id) % _SEEN_SLOTS] or self._before.doc_freq("id", document_id):
            self.writer.delete_documents_by_term("id", document_id)

    def _add(self, article: Article) -> None:
        self._seen[hash(article.document_id) % _SEEN_SLOTS] = 1
        document = _document(article.document_id, json.dumps(article))
        document.add_text("words", respelled(_searched_text(article)))
        if article.year is not None:
            document.add_integer("year", article.year)
        self.writer.add_document(document)


def _searched_text(article: Article) -> str:
    """Each use of an abbreviation that the paper defines also counts for its long form."""
    text = f"{article.title} " * TITLE_WEIGHT + article.abstract
    long_forms = [
        f"{long} " * (text.count(short) - 1) for short, long in defined_in(article.abstract).items() if len(short) > 1
    ]
    return " ".join([text, *long_forms, article.keywords or "", article.publication_types or ""])


def _document(document_id: str, record: str) -> tantivy.Document:
    document = tantivy.Document()
    document.add_text("id", document_id)
    document.add_bytes("record", record.encode())
    return document
