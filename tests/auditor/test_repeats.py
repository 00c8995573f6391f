from pathlib import Path

import pytest

import overread
from tests.builders import changed, document, write_lines

GOOD, BAD = document(), changed(document(), {"number_of_segments": 9})


def at(doc, timestamp):
    return doc | {"timestamp": timestamp}


@pytest.mark.parametrize(
    ("records", "rules"),
    [
        ([GOOD, GOOD, changed(GOOD, {"segments.0.start_page": "1", "dominant_type_overall": "clinical note"})], []),
        ([GOOD, BAD], ["duplicate_id"]),
        ([at(GOOD, "2026-02-01"), at(BAD, "2026-01-01T09:00:00")], []),
        ([at(GOOD, "2026-01-01T10:00:00+02:00"), at(BAD, "2026-01-01T09:00:00Z")], ["segment_count"]),
        ([at(BAD, 999_999_999), at(GOOD, 1_700_000_000)], []),
        ([at(GOOD, "2026-01-01"), at(BAD, "2026-01-01")], ["duplicate_id"]),
        ([at(GOOD, "2026-01-01"), BAD], ["duplicate_id"]),
    ],
)
def test_repeats_of_an_id_end_as_one_row_that_counts_them(records, rules):
    for number, record in enumerate(records):
        write_lines(Path(f"in/{number}.jsonl"), [record, document(doc_id=f"other-{number}")])
    run = overread.audit("in")
    assert run.issues["rule"].to_list() == rules
    assert run.audits.filter(doc_id="doc")["records"].item() == len(records)
    assert run.audits["records"].sum() == run.summary["records"] == 2 * len(records)


def test_a_conflict_names_its_places():
    message = overread.audit(write_lines(Path("in.jsonl"), [GOOD, "", BAD])).issues["message"].item()
    assert "in.jsonl line 1" in message
    assert "in.jsonl line 3" in message
