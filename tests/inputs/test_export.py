"""What an exported classification says of its audit, and that it is JSON."""

import json
from pathlib import Path

import pytest

import overread
from overread.errors import InputError
from overread.operations.query import named_queries
from tests.builders import changed, document, documents, write_lines
from tests.inputs.exports import exported, strictly

REPAIRABLE = {"segments.0.segment_page_count": 9}


def test_each_record_says_how_far_it_was_checked_and_whether_it_was_repaired(save):
    overread.audit(*save([document(doc_id="a")]))
    later = [changed(document(doc_id="b"), REPAIRABLE), changed(document(doc_id="c"), {"number_of_segments": 9})]
    overread.audit(write_lines(Path("later.jsonl"), later))
    assert {record["doc_id"]: record["overread"] for record in exported()} == {
        "a": {"checked": "text", "decision": "ACCEPT", "repaired": False},
        "b": {"checked": "structure", "decision": "REPAIRED", "repaired": True},
    }
    truth = overread.sql(named_queries()["ground_truth"]).select("checked", "repaired")
    assert truth.rows() == [("text", False), ("structure", True), ("structure", False)]


def test_the_added_key_is_replaced_and_is_not_kept_as_a_column():
    record = document() | {"overread": {"checked": "model", "old": 1}, "more": {"overread": None, "n": 10**30}}
    run = overread.audit(write_lines(Path("in.jsonl"), [record]))
    assert "overread" not in run.audits.columns
    assert exported() == [record | {"overread": {"checked": "structure", "decision": "ACCEPT", "repaired": False}}]


@pytest.mark.parametrize("fault", [{}, REPAIRABLE])
def test_nan_and_infinity_are_exported_as_null(fault):
    odd = {"cost": float("nan"), "limits": [float("-inf"), 1.5], "remark": "NaN, Infinity"}
    record = changed(document(), fault) | odd
    wrapped = {"doc_id": "wrapped", "classification": json.dumps(record)}
    overread.audit(write_lines(Path("in.jsonl"), [record, wrapped]))
    plain, outer = exported()
    for each in (plain, strictly(outer["classification"])):
        assert [each[name] for name in odd] == [None, [None, 1.5], "NaN, Infinity"]


def test_a_file_that_is_as_it_was_audited_is_not_decoded_again(monkeypatch):
    overread.audit(write_lines(Path("in.jsonl"), ["{broken", *documents(2)]))
    monkeypatch.setattr("overread.core.inputs.json_decode.decode", None)
    assert [record["doc_id"] for record in exported()] == ["doc-0", "doc-1"]


def test_a_folder_that_is_swapped_back_is_not_taken_for_the_one_audited_last():
    write_lines(Path("in/a.jsonl"), [changed(document(), {"number_of_segments": 9})])
    overread.audit("in")
    Path("in").rename("first")
    write_lines(Path("in/a.jsonl"), [document()])
    overread.audit("in")
    Path("in").rename("second")
    Path("first").rename("in")
    with pytest.raises(InputError, match=r"1 classification\(s\) are no longer where they were audited"):
        exported()


def test_a_row_from_before_its_file_changed_is_looked_for_again():
    path = write_lines(Path("in.jsonl"), documents(2))
    overread.audit(path)
    overread.audit(write_lines(path, [changed(document(), {"number_of_segments": 9}), *documents(2)]))
    assert [record["doc_id"] for record in exported()] == ["doc-0", "doc-1"]
