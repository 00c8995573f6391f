"""Search an index on disk, and fetch its abstracts."""

import json
import math
import os
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path

import tantivy
from pydantic import BaseModel
from tantivy import Occur, Query

from overread.errors import InputError, first_line
from overread.factcheck.corpus.records import Article
from overread.factcheck.text.words import analyzer, terms

FORMAT = 2
MANIFEST_ID = ""  # which no article can have
MOST_QUERY_TERMS = 64
MOST_STRONG_HITS = 5  # places among the hits that are kept for trials and their reviews
STRONG_WORDS = "meta pooled systematic randomized randomly"
PAGE = 500_000


class Manifest(BaseModel):
    """What an index was built from. It is a document of the index, so that one commit saves both."""

    format: int = FORMAT
    sources: dict[str, str] = {}  # the version of each file, in the order read
    retracted: set[str] = set()
    cautions: dict[str, str] = {}  # from the notices and later papers that name a paper
    versions: dict[str, int] = {}  # of the papers that are past their first


@cache
def schema() -> tantivy.Schema:
    builder = tantivy.SchemaBuilder()
    builder.add_text_field("id", tokenizer_name="raw", index_option="basic")
    builder.add_text_field("words", tokenizer_name="words", index_option="freq")
    builder.add_integer_field("year", fast=True)
    builder.add_bytes_field("record", stored=True)
    return builder.build()


def is_index(path: Path) -> bool:
    return (path / "meta.json").is_file() and (path / ".managed.json").is_file()


def connect(path: Path) -> tantivy.Index:
    """The index in a folder, or a new one if it has none."""
    try:
        engine = tantivy.Index(schema(), str(path))
    except ValueError as error:
        raise InputError(f"{path}: not an index that can be read ({first_line(error)}); build a new one") from error
    engine.register_tokenizer("words", analyzer())
    return engine


def stored(searcher: tantivy.Searcher, document_id: str) -> bytes | None:
    hits = searcher.search(Query.term_query(schema(), "id", document_id, "basic"), 1, count=False).hits
    return searcher.doc(hits[0][1])["record"][0] if hits else None


def articles(searcher: tantivy.Searcher) -> Iterator[Article]:
    for offset in range(0, searcher.num_docs, PAGE):
        for _, address in searcher.search(
            Query.all_query(), min(PAGE, searcher.num_docs), offset=offset, count=False
        ).hits:
            document = searcher.doc(address)
            if isinstance(record := json.loads(document["record"][0]), list):  # or else it is the manifest
                yield Article(*record)


class Index:
    """One moment of an index. Any number of threads may use it."""

    def __init__(self, path: Path) -> None:
        self._searcher = connect(path).searcher()
        saved = stored(self._searcher, MANIFEST_ID)
        if saved is None:
            raise InputError(f"{path}: its first build did not finish; run `overread index` again")
        self.manifest = Manifest.model_validate_json(saved)
        if self.manifest.format > FORMAT:
            raise InputError(f"{path}: built by another version of Overread; run `overread index --rebuild`")

    def __len__(self) -> int:
        return self._searcher.num_docs - 1

    def search(self, text: str, limit: int, max_year: int | None = None) -> list[tuple[float, Article]]:
        """The best matches by BM25, and the best that may be of strong design, however many weak ones match better.

        The query is built from words, so no text is a syntax error.
        """
        words = terms(text)
        if len(words) > MOST_QUERY_TERMS:
            words = sorted(words, key=lambda word: self._frequency(word) or math.inf)[:MOST_QUERY_TERMS]
        clauses = [(Occur.Must, _any_of(words))]
        if max_year is not None:
            clauses.append(
                (Occur.MustNot, Query.range_query(schema(), "year", tantivy.FieldType.Integer, max_year + 1, 9999))
            )
        best = self._hits(clauses, limit)
        if len(best) == limit and (kept := min(MOST_STRONG_HITS, limit // 5)):
            is_strong = (Occur.Must, Query.const_score_query(_any_of(terms(STRONG_WORDS)), 0))
            found = {article.document_id for _, article in best[:-kept]}
            strong = [hit for hit in self._hits([*clauses, is_strong], kept) if hit[1].document_id not in found]
            found = {article.document_id for _, article in strong}
            best = [hit for hit in best if hit[1].document_id not in found][: limit - len(strong)] + strong
        return _best_first(best)

    def get(self, document_id: str) -> Article | None:
        record = stored(self._searcher, document_id) if document_id != MANIFEST_ID else None
        return self._article(record) if record else None

    def _hits(self, clauses: list[tuple[Occur, Query]], limit: int) -> list[tuple[float, Article]]:
        hits = self._searcher.search(Query.boolean_query(clauses), max(1, min(limit, len(self))), count=False).hits
        return _best_first(
            [(score, self._article(self._searcher.doc(address)["record"][0])) for score, address in hits]
        )

    def _article(self, record: bytes) -> Article:
        article = Article(*json.loads(record))
        caution = self.manifest.cautions.get(article.document_id)
        return article._replace(caution=caution) if caution else article

    def _frequency(self, word: str) -> int:
        return self._searcher.doc_freq("words", word)


def _any_of(words: list[str]) -> Query:
    return Query.boolean_query([(Occur.Should, Query.term_query(schema(), "words", word, "freq")) for word in words])


def _best_first(hits: list[tuple[float, Article]]) -> list[tuple[float, Article]]:
    return sorted(hits, key=lambda hit: (-round(hit[0], 4), hit[1].document_id))


def open_index(path: str | os.PathLike[str]) -> Index:
    """The index as last committed. It is opened once per process and commit."""
    folder = Path(path).expanduser().absolute()
    try:
        if not is_index(folder):
            raise InputError(f"{folder}: no index here; build one with `overread index CORPUS --index {folder}`")
        return _opened(folder, (folder / "meta.json").read_bytes())
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from error


def fetch_abstract(index: str | os.PathLike[str], document_id: str) -> Article | None:
    """The stored article, whose abstract a citation's `start` and `end` refer to. None if it has been removed."""
    return open_index(index).get(document_id)


@lru_cache(maxsize=4)
def _opened(folder: Path, commit: bytes) -> Index:
    return Index(folder)
