"""Stored reviews depend on these values. If one changes, the store needs a new format and an upgrade."""

import polars as pl
import pytest

import overread
from overread.core.hashing import hash_rows
from tests.builders import changed, document


def test_the_values_never_change(save):
    rows = pl.DataFrame({"text": ["µg", None], "whole": [-1, None], "real": [0.5, None], "list": [["a", None], None]})
    assert hash_rows(rows).tolist() == [4446606961575203548, 14325966457612228341]
    audits = overread.audit(*save([document()])).audits
    assert audits.select("content_hash", "pages_hash", "record_hash").row(0) == (
        -898521541160270400,
        -3706514013314262689,
        -5825018315667245932,
    )


def test_only_values_count_and_not_how_they_are_held():
    plain = pl.DataFrame({"label": ["b", None], "number": [1, 2], "labels": [["a", "b"], []]})
    labels = pl.Enum(["b", "a"])
    narrow = plain.cast({"label": labels, "number": pl.Int8, "labels": pl.List(labels)})
    assert hash_rows(plain).tolist() == hash_rows(narrow).tolist()
    assert hash_rows(plain[1:]).tolist() == hash_rows(plain).tolist()[1:]


def test_near_rows_differ():
    lists = pl.DataFrame({"list": [None, [], [""], [None], ["a", "b"], ["b", "a"], ["ab"]]})
    steps = pl.DataFrame({"a": [step / 512 for step in range(513)]})
    for rows in (lists, steps.join(steps, how="cross")):
        assert len(set(hash_rows(rows))) == len(rows)


@pytest.mark.parametrize(
    "change",
    [
        {"vendor_signals": ["Quest"]},
        {"segments.0.embedded_types": ["Other"]},
        {"segments.1.segment_index": 7},
        {"segments.0.segment_composition.0.confidence": 0.9},
        {"segments.0.segment_composition.0.top_evidence.0.anchors_found": []},
        {"document_mixture.0.top_evidence.0.page": 2},
    ],
)
def test_every_part_of_a_classification_counts(save, change):
    path, _ = save([document(doc_id="same"), document(), changed(document(doc_id="other"), change)])
    same, original, other = overread.audit(path).audits["content_hash"]
    assert same == original != other
