"""Settings, and users' own rules."""

from pathlib import Path

import pytest

import overread
from overread.errors import ConfigError
from overread.settings import load_settings
from tests.builders import GENOMIC, changed, decisions, document, segment, write_lines

LOW_SUM = changed(document(), {"segments.0.segment_composition.0.segment_share": 0.95})
HEADER = "-- severity: MAJOR\n-- summary: Too many pages.\n"


def configured(text, doc):
    Path("overread.toml").write_text(text)
    return [(issue.rule, issue.severity) for issue in overread.validate(doc)[0]]


def own_rule(text):
    Path("rules").mkdir()
    Path("rules/long_document.sql").write_text(text)
    records = [document() | {"site": "north"}, document(segment(GENOMIC, 1, 1), doc_id="short")]
    return overread.audit(write_lines(Path("in.jsonl"), records), rules_dir="rules")


def test_thresholds_severities_and_switches():
    assert configured("", LOW_SUM) == [("segment_share_sum", "MAJOR")]
    assert configured("[policy]\nshare_sum_tolerance = 0.05", LOW_SUM) == []
    assert configured('[rules.segment_share_sum]\nseverity = "MINOR"', LOW_SUM) == [("segment_share_sum", "MINOR")]
    assert configured("[rules.segment_share_sum]\nenabled = false", LOW_SUM) == []


def test_vendor_lists():
    doc = document(segment(GENOMIC, 1, 1)) | {"vendor_signals": ["St Mary's (Core) Lab"]}
    assert configured('[policy]\nroutine_lab_vendors = ["Mary\'s (Core)"]', doc) == [("routine_lab", "BLOCKER")]
    assert configured("[policy]\nroutine_lab_vendors = []", doc) == []


def test_a_rule_that_is_off_still_silences_roll_ups():
    doc = changed(document(), {"segments.0.segment_composition.1": ..., "dominant_type_overall": "Other"})
    assert configured("[rules.composition_types]\nenabled = false", doc) == []


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("[policy]\nshare_tolerance = 1", "policy.share_tolerance: is not a known name"),
        ("[policy]\nmention_share_max = 15", "policy.mention_share_max"),
        ("[rules.page_gaps]\nenabled = false", "no such rule"),
        ("[rules.unreadable]\nenabled = false", "must stay a BLOCKER"),
        ("store = ", "not valid TOML"),
    ],
)
def test_a_wrong_setting_is_named(text, complaint):
    with pytest.raises(ConfigError, match=complaint):
        configured(text, document())


def test_arguments_beat_variables_which_beat_the_file(monkeypatch, tmp_path):
    Path("conf").mkdir()
    Path("conf/a.toml").write_text('store = "results"\nfail_over = 0.1\nattempts = 7')
    monkeypatch.setenv("OVERREAD_FAIL_OVER", "0.2")
    monkeypatch.setenv("OVERREAD_ATTEMPTS", "8")
    settings = load_settings("conf/a.toml", attempts=9)
    assert (settings.store, settings.fail_over, settings.attempts) == (tmp_path / "conf/results", 0.2, 9)


def test_an_own_rule_decides_like_any_other():
    run = own_rule(
        HEADER + "select doc_id, value || '; ' || total_pages as message, 1 as ignored\n"
        "from documents join kept using (doc_id)\n"
        "where name = 'site' and total_pages > 4; -- the end"
    )
    assert decisions(run) == {"doc": "ESCALATE", "short": "ACCEPT"}
    assert run.issues.select("rule", "message").rows() == [("long_document", "north; 5")]


@pytest.mark.parametrize(
    "text",
    [
        "select doc_id, 'x' as message from documents",
        HEADER,
        HEADER + "selec doc_id",
        HEADER + "select doc_id from documents",
        HEADER + "select doc_id, nothing as message from documents",
        HEADER + "select 'stranger' as doc_id, 'x' as message",
        HEADER + "select doc_id, snippet::int as message from evidence",
        HEADER + "select doc_id, 'x' as message from 'in.jsonl'",
        HEADER + "drop view documents; select 1",
    ],
)
def test_a_broken_rule_stops_the_run_with_its_path(text):
    with pytest.raises(ConfigError, match=r"rules/long_document\.sql") as error:
        own_rule(text)
    assert "Chief Complaint" not in str(error.value)
    assert overread.sql("from audits").is_empty()
