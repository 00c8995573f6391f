"""Write a synthetic store with a released Overread, for later versions to be tested against.

With that release installed, from the project's folder: python -m tests.store.released.make_store FOLDER ARCHIVE
"""

import os
import sys
import tarfile
from pathlib import Path

from overread.config import load_settings
from overread.maintenance import compact_store
from overread.store.layout import Store
from overread.web.judgement import Review, record

import overread
from tests.builders import GENOMIC, NOTE, PATHOLOGY, bundle, changed, document, segment, write_lines
from tests.fake_models import FakeModels, answer

SPOILED = {
    "sound": {"pages_read": "kept", "vendor_signals": ["Mercy µLab"]},
    "invented": {"segments.0.segment_composition.0.top_evidence.0.snippet": "Nobody ever wrote these words down"},
    "miscounted": {"segments.0.segment_page_count": 9},
    "faulted-by-model": {},
    "edited": {},
    "unknown": {"dominant_type_overall": "Poem"},
}


def review(item_id, label=PATHOLOGY, **fields):
    record(Store(Path("store")), Review(item_id=item_id, reviewer="reviewer", label=label, **fields))


def audit(name, classifications, with_pages=True, **settings):
    write_lines(Path(f"input/{name}.jsonl"), classifications)
    pages = write_lines(Path(f"pages/{name}.jsonl"), [bundle(each) for each in classifications if each != "{broken"])
    overread.audit(f"input/{name}.jsonl", pages if with_pages else None, store="store", **settings)


def make(model):
    first = [changed(document(doc_id=doc_id), changes) for doc_id, changes in SPOILED.items()]
    audit("first", [*first, "{broken"], **model)
    for doc_id in ("sound", "invented", "faulted-by-model", "edited"):
        review(doc_id)
    first[4]["segments"][0]["segment_composition"][0]["confidence"] = 0.9
    audit("first", [*first, "{broken"], **model)
    compact_store(load_settings(store="store"))

    audit(
        "unkept", [document(segment(NOTE, 1, 4, [(GENOMIC, "EMBEDDED_RAW", 0.2)]), doc_id="unkept")], keep_pages="none"
    )
    audit("no-pages", [document(doc_id="no-pages")], with_pages=False)
    audit("erased", [document(doc_id="erased")])
    for doc_id in ("unkept", "no-pages", "erased"):
        review(doc_id)
    audit("erased", [document(doc_id="erased")], with_pages=False)

    corpus = write_lines(Path("corpus.jsonl"), [{"pmid": "1", "abstract": "Zorvat lowered blood pressure."}])
    checker = overread.FactChecker(corpus, store="store", **model)
    checker.check_batch([{"statement": "Zorvat lowers blood pressure", "answer": "no"}])
    review(overread.sql("select statement_id from verdicts", store="store").item(), "yes", job="factcheck")


if __name__ == "__main__":
    archive, server = Path(sys.argv[2]).absolute(), FakeModels()
    server.answer = answer
    os.chdir(sys.argv[1])
    make({"model": "ollama/fake", "host": server.url.replace("//", "//user:hunter2@")})
    with tarfile.open(archive, "w:gz") as tar:
        for path in (*Path().glob("store/*/*.parquet"), *Path().glob("*/*.json*"), Path("corpus.jsonl")):
            with path.open("rb") as file:
                member = tarfile.TarInfo(str(path))
                member.size = path.stat().st_size
                tar.addfile(member, file)
