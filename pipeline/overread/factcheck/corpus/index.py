"""Search an index on disk, and fetch its abstracts."""

import json
import math
import os
from functools import cache, lru_cache
from pathlib import Path

import tantivy
from pydantic import BaseModel
from tantivy import Occur, Query

from overread.errors import InputError, first_line
from overread.factcheck.corpus.records import Article
from overread.factcheck.judges.sentences import analyzer, terms

FORMAT = 1
MANIFEST_ID = ""  # which no article can have
MOST_QUERY_TERMS = 64


class Manifest(BaseModel):
    """What an index was built from. It is a document of the index, so that one commit saves both."""

    format: int = FORMAT
    sources: dict[str, str] = {}  # the version of each file, in the order read
    retracted: set[str] = set()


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


class Index:
    """One moment of an index. Any number of threads may use it."""

    def __init__(self, path: Path) -> None:
        self._searcher = connect(path).searcher()
        manifest = stored(self._searcher, MANIFEST_ID)
        if manifest is None:
            raise InputError(f"{path}: its first build did not finish; run `overread index` again")
        if json.loads(manifest)["format"] != FORMAT:
            raise InputError(f"{path}: built by another version of Overread; run `overread index --rebuild`")

    def __len__(self) -> int:
        return self._searcher.num_docs - 1

    def search(self, text: str, limit: int, max_year: int | None = None) -> list[tuple[float, Article]]:
        """The best matches by BM25. The query is built from words, so no text is a syntax error."""
        words = terms(text)
        if len(words) > MOST_QUERY_TERMS:
            words = sorted(words, key=lambda word: self._frequency(word) or math.inf)[:MOST_QUERY_TERMS]
        query = Query.boolean_query([(Occur.Should, Query.term_query(schema(), "words", w, "freq")) for w in words])
        if max_year is not None:
            later = Query.range_query(schema(), "year", tantivy.FieldType.Integer, max_year + 1, 9999)
            query = Query.boolean_query([(Occur.Must, query), (Occur.MustNot, later)])
        hits = self._searcher.search(query, max(1, min(limit, len(self))), count=False).hits
        found = [(score, Article(*json.loads(self._searcher.doc(address)["record"][0]))) for score, address in hits]
        return sorted(found, key=lambda hit: (-round(hit[0], 4), hit[1].document_id))

    def get(self, document_id: str) -> Article | None:
        record = stored(self._searcher, document_id) if document_id != MANIFEST_ID else None
        return Article(*json.loads(record)) if record else None

    def weights(self, text: str) -> dict[str, float]:
        """The words of a text, each weighted by its rarity."""
        return {word: math.log1p(len(self) / (1 + self._frequency(word))) for word in terms(text)}

    def _frequency(self, word: str) -> int:
        return self._searcher.doc_freq("words", word)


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
