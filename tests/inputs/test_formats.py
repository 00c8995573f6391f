"""Every way of saving the same classifications gives the same result."""

import gzip
import json
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from uuid import UUID

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import overread
from tests.builders import changed, decisions, document, documents, frame_of, write_lines

pytestmark = pytest.mark.slow

DOCS = [
    changed(document(doc_id="a"), {"segments.0.segment_composition.0.top_evidence.0.snippet": 'said "{[, é\\" here'}),
    changed(document(doc_id="b"), {"segments.0.segment_page_count": 9}),
    changed(document(doc_id="c"), {"number_of_segments": 9}),
]
EXPECTED = {"a": "ACCEPT", "b": "REPAIRED", "c": "ESCALATE"}
LINES = [json.dumps(doc, ensure_ascii=False) for doc in DOCS]


def wrapped(encode):
    return [{"doc_id": doc["doc_id"], "classification": encode(changed(doc, {"doc_id": ...}))} for doc in DOCS]


def jsonl(records):
    return "\n".join(map(json.dumps, records))


def numbers_as_text(doc):
    return json.loads(json.dumps(doc), parse_int=lambda text: f"{text}.0", parse_float=str)


TEXTS = {
    "lines.jsonl": "\n".join(LINES),
    "windows.JSONL": "\ufeff" + "\r\n\r\n".join(LINES) + "\r\n \r\n",
    "repeated key.jsonl": "\n".join(LINES).replace('"end_page": 5', '"end_page": 5, "end_page": 5'),
    "returns.jsonl": "\r".join(LINES),
    "lines.json": "\n".join(LINES),
    "array.json": json.dumps(DOCS),
    "array.jsonl": json.dumps(DOCS, indent=2),
    "array of lines.json": "[\n" + ",\n".join(LINES) + "\n]\n",
    "objects.json": "\n".join(json.dumps(doc, indent=0) for doc in DOCS),
    "wrapped.jsonl": jsonl(wrapped(dict)),
    "wrapped text.jsonl": jsonl(wrapped(json.dumps)),
    "fenced text.jsonl": jsonl(wrapped(lambda doc: f"Here it is:\n```json\n{json.dumps(doc, indent=1)}\n```")),
    "mixed.jsonl": jsonl([DOCS[0], wrapped(dict)[1], wrapped(json.dumps)[2]]),
    "numbers as text.jsonl": jsonl(map(numbers_as_text, DOCS)),
    "reply.json": f"Sure!\n```json\n{json.dumps(DOCS, indent=2)}\n```\nAnything else?",
    'it\'s [é] "odd".ndjson': "\n".join(LINES),
}


@pytest.mark.parametrize("name", TEXTS)
def test_json(name):
    Path(name).write_bytes(TEXTS[name].encode())
    assert decisions(overread.audit(name)) == EXPECTED


@pytest.mark.parametrize("name", ["lines.jsonl", "array.json", "array.jsonl", "objects.json"])
def test_gzip_with_records_that_straddle_blocks(name, monkeypatch):
    monkeypatch.setattr("overread.core.inputs.json_split.PIECE_BYTES", 701)
    monkeypatch.setattr("overread.core.inputs.json_split.HEAD_BYTES", 701)
    Path(f"{name}.gz").write_bytes(gzip.compress(TEXTS[name].encode()))
    assert decisions(overread.audit(f"{name}.gz")) == EXPECTED


@pytest.mark.parametrize("records", [DOCS, wrapped(dict), wrapped(json.dumps), list(map(numbers_as_text, DOCS))])
def test_parquet(records):
    pq.write_table(pa.Table.from_pylist(records), "in.parquet", row_group_size=2)
    assert decisions(overread.audit("in.parquet")) == EXPECTED


@pytest.mark.parametrize("frame", [frame_of, lambda docs: frame_of(docs).lazy(), pa.Table.from_pylist, "pandas"])
def test_frames(frame):
    frame = pytest.importorskip("pandas").DataFrame if frame == "pandas" else frame
    assert decisions(overread.audit(frame(DOCS))) == EXPECTED


def test_shards_that_differ_in_partitions_beside_marker_files():
    for folder in ("in/site=north/day=1", "in/site=St%20Mary/day=2"):
        Path(folder).mkdir(parents=True)
        Path(folder, "_SUCCESS").touch()
        Path(folder, ".part-0.parquet.crc").write_bytes(b"crc")
    first = frame_of(DOCS[:1]).with_columns(pl.col("total_pages").cast(pl.Float32), version=3, score=0.5)
    first.write_parquet("in/site=north/day=1/part-0.parquet")
    first.clear().write_parquet("in/site=north/day=1/part-1.parquet")
    frame_of(DOCS[1:]).with_columns(total_pages=None, vendor_signals=None).write_parquet(
        "in/site=St%20Mary/day=2/part-0.parquet"
    )
    for given in ("in", "in/**/*.parquet", "in/*"):
        assert decisions(overread.audit(given)) == EXPECTED
    kept = overread.sql("select site, day, version, input_score from audits order by doc_id")
    assert kept.rows() == [("north", "1", 3, 0.5), ("St Mary", "2", None, None), ("St Mary", "2", None, None)]


def test_a_field_that_first_appears_late_is_kept(monkeypatch):
    monkeypatch.setattr("overread.core.inputs.json_split.PIECE_BYTES", 20_000)
    monkeypatch.setattr("overread.core.inputs.first_reading._BLOCK_BYTES", 10_000)
    late = document(doc_id="late") | {"site": 'St "Mary"', "version": 2, "final": True, "self_evaluation": {"a": 1}}
    run = overread.audit(write_lines(Path("in.jsonl"), [*documents(30), late]))
    assert run.audits.drop_nulls("site").select("doc_id", "site", "version", "final").rows() == [
        ("late", 'St "Mary"', 2, True)
    ]


def test_kept_columns_of_any_type_stay_readable_from_run_to_run():
    values = [
        7,
        True,
        1.5,
        "x",
        datetime(2026, 1, 2, 3, tzinfo=UTC),
        date(2026, 1, 2),
        timedelta(1),
        b"\xff",
        Decimal("1.5"),
    ]
    for number, value in enumerate(values):
        pq.write_table(
            pa.Table.from_pylist([document(doc_id=UUID(int=number)) | {"timestamp": value}]), f"{number}.parquet"
        )
        overread.audit(f"{number}.parquet")
    stored = overread.sql("select doc_id, timestamp from audits order by 1")
    assert stored.row(5) == (str(UUID(int=5)), "2026-01-02")
    assert len(overread.audit("*.parquet", store="together").audits) == stored["timestamp"].count() == len(values)


def test_ids_are_text_whatever_their_type():
    write_lines(Path("in/a.jsonl"), [document(doc_id=7), document(doc_id="007"), document(doc_id=8.0)])
    frame_of([document(doc_id=7.0), document(doc_id=8.0)]).write_parquet("in/b.parquet")
    assert sorted(overread.audit("in").audits.select("doc_id", "records").rows()) == [("007", 1), ("7", 2), ("8", 2)]


def test_a_record_with_no_id_goes_by_its_file_and_line():
    nameless = changed(document(), {"doc_id": ...})
    write_lines(Path("in/one.json"), [nameless])
    write_lines(Path("in/many.jsonl"), [nameless, "", nameless])
    write_lines(Path("in/array.json"), [[nameless, nameless]])
    assert set(decisions(overread.audit("in"))) == {"one", "many:1", "many:3", "array:1", "array:2"}


def test_many_tiny_parquet_files_keep_their_places(cli):
    docs = documents(26)
    Path("in").mkdir()
    for number, doc in enumerate(docs[:24]):
        frame_of([doc | ({"site": "north"} if number % 10 == 9 else {})]).write_parquet(f"in/{number:02}.parquet")
    frame_of(docs[24:]).write_parquet("in/05-two.parquet")
    frame_of(docs).clear().write_parquet("in/07-none.parquet")
    audits = overread.audit("in").audits.filter(decision="ACCEPT")
    places = {row["doc_id"]: (Path(row["source"]).stem, row["source_row"], row["site"]) for row in audits.to_dicts()}
    assert (len(places), places["doc-25"], places["doc-9"]) == (26, ("05-two", 2, None), ("09", 1, "north"))
    cli("export")
    assert len(Path("export/classifications.jsonl").read_text().splitlines()) == 26
    Path("in/11.parquet").write_text("damaged")
    assert "11.parquet: not a readable" in cli("audit", "in", "--redo", expect=2).stderr
