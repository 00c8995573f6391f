import json
from pathlib import Path

import pytest

import overread
from overread import FactChecker
from tests.builders import write_lines

pytestmark = pytest.mark.slow

ROWS = [{"id": "tea", "statement": "Tea cures gout."}]
FOR, AGAINST = "We tried it. Tea cured gout.", "We tried it. Tea did not cure gout."
PAPERS = [
    {"pmid": 1, "abstract": FOR, "year": 1995, "publication_types": "Case Reports"},
    {"pmid": 2, "abstract": FOR, "year": 2001, "publication_types": "Clinical Trial"},
    {"pmid": 3, "abstract": FOR, "year": 2001, "publication_types": "Clinical Trial"},
    {
        "pmid": 4,
        "abstract": AGAINST,
        "year": 2015,
        "publication_types": "Randomized Controlled Trial",
        "title": "<b>Big",
    },
]


def night(judge, papers, rows=ROWS):
    FactChecker(write_lines(Path("papers.jsonl"), papers), judge).run(rows)


def test_the_evidence_by_year_and_the_turns(cli, judge):
    night(judge, PAPERS)
    assert overread.sql(
        "select * exclude (statement_id, claim_number, run_id) from evidence_by_year order by year"
    ).rows() == [
        (1995, "case_report", 1, 0, "maybe", False),
        (2001, "clinical_trial", 2, 0, "yes", True),
        (2015, "randomized_trial", 0, 1, "no", True),
    ]
    cli("report")
    page = Path("report.html").read_text()
    assert "The verdict turned to no in 2015." in page and "2001: 2 for, 0 against" in page and "Tea" not in page


def test_diff_names_the_paper(cli, judge):
    def change():
        (row,) = json.loads(cli("diff", "--json").stdout)["changed_examples"]
        return row["before"], row["after"], row["paper"], row["cause"]

    night(judge, PAPERS[:2])
    night(judge, PAPERS)
    assert change() == ("yes", "no", "4", "it is newly cited, and contradicts")
    assert "<b>Big" in cli("diff").stdout
    night(judge, PAPERS[1:3])
    assert change() == ("no", "yes", "4", "it no longer contradicts")
    night(judge, PAPERS[1:3], [{"id": "tea", "statement": "Tea does not cure gout."}])
    assert change() == ("yes", "no", None, "its text changed")
