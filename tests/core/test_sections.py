"""A large input is done in sections, which must change nothing but the memory that it takes."""

import json
import random
from pathlib import Path

import polars as pl
import pytest

import overread
from overread.core.progress import Observer
from tests.builders import NOTE, RADIOLOGY, changed, documents, frame_of, page_rows, write_lines
from tests.store.test_nightly import FAULTS, state

COUNTED = ("records", "items", "processed", "decisions", "rules", "new_rows")


@pytest.fixture
def both_ways(monkeypatch):
    """Audit into one store at once and into another in sections, compare them, and give the second's summary."""

    def audit(*inputs, **settings):
        whole = overread.audit(*inputs, store="whole", **settings).summary
        stages = []
        with monkeypatch.context() as patch:
            patch.setattr("overread.core.items.sections.SECTION_RECORDS", 7)
            patch.setattr("overread.core.frames.CHUNK_ROWS", 1)
            patch.setattr("overread.core.inputs.columnar.CHUNK_BYTES", 1)
            patch.setattr("overread.core.inputs.json_split.PIECE_BYTES", 5000)
            patch.setattr("overread.core.inputs.first_reading._BLOCK_BYTES", 5000)
            patch.setattr("overread.core.inputs.spill_buffer.MEMORY_BYTES", 0)
            patch.setattr(Observer, "stage", lambda _, name, total=None: stages.append(name))
            cut = overread.audit(*inputs, store="cut", **settings).summary
        assert stages[-1].startswith("Checking part")
        assert state("cut") == state("whole")
        assert [cut[name] for name in COUNTED] == [whole[name] for name in COUNTED]
        totals = [sorted(note.partition(", first")[0] for note in each["notes"]) for each in (cut, whole)]
        assert totals[0] == totals[1]
        return cut

    return audit


@pytest.mark.slow
def test_nights_with_repeats_broken_lines_and_shuffled_pages(both_ways):
    rng, docs = random.Random(2), documents(16)
    pages = page_rows([*docs, *documents(3, "stray")])
    rng.shuffle(pages)
    frame_of(pages).write_parquet("pages.parquet", row_group_size=9)
    write_lines(Path("in/a.jsonl"), [*docs[:5], "{broken", *docs[5:10], changed(docs[0], FAULTS[1]), "{also broken"])
    frame_of([*docs[10:], docs[1], docs[12] | {"doc_id": "a:6"}]).write_parquet("in/b.parquet", row_group_size=3)

    first = both_ways("in", "pages.parquet")
    assert (first["records"], first["items"]) == (21, 19)
    assert "2 record(s) repeat an id, and are counted under it" in first["notes"]
    assert both_ways("in", "pages.parquet")["processed"] == 0
    write_lines(Path("in/a.jsonl"), [*docs[:9], changed(docs[9], FAULTS[2])])
    assert both_ways("in", "pages.parquet")["items"] == 17
    assert both_ways("in", "pages.parquet", policy={"major_penalty": 0.3})["processed"] == 17


def test_a_documents_rows_may_be_far_apart(both_ways):
    ids = [f"doc-{number}" for number in range(10)]
    firsts = pl.DataFrame({"doc_id": ids, "start_page": 1, "end_page": 2, "document_type": NOTE})
    seconds = pl.DataFrame({"doc_id": ids[::-1], "start_page": 3, "end_page": 4, "document_type": RADIOLOGY})
    pl.concat([firsts, seconds]).write_parquet("splits.parquet", row_group_size=4)
    assert both_ways("splits.parquet")["decisions"]["ACCEPT"] == 10


def test_records_that_share_a_line_across_chunks_are_named_by_row(both_ways):
    nameless = [json.dumps(changed(doc, {"doc_id": ...})) for doc in documents(8)]
    Path("in.json").write_text("[\n" + ",\n".join(nameless[:7]) + "," + nameless[7] + "]")
    both_ways("in.json")
    assert overread.sql("select min(doc_id), max(doc_id) from audits", store="cut").row(0) == ("in:1", "in:8")
