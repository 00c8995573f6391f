import json
from pathlib import Path

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import overread
from overread import FactChecker
from overread.factcheck.claims.parts import split
from overread.factcheck.claims.statements import read_statements
from overread.factcheck.judges.local.judge import LocalJudge
from overread.settings.factcheck import FactCheckSettings
from tests.factcheck.literature import by_words, corpus
from tests.fake_models import Raw, Say

pytestmark = pytest.mark.slow

CHAT = """Great question! **Metformin** treats diabetes [1]. It lowers HbA1c and doesn't cause gout (PMID: 123).
Nausea is common.

### More
- **Weight:** It reduces weight in
  older adults.

Metformin can cause:
1. cramp
2. rash

Please consult your doctor. I hope this helps! What else would you like to know?

References:
1. An invented paper, 2020."""


def claims(*text):
    return [part.text for part in split(*text)]


def test_a_chatbots_reply():
    assert claims(CHAT) == [
        "Metformin treats diabetes.",
        "Metformin lowers HbA1c.",
        "Metformin doesn't cause gout.",
        "With Metformin, nausea is common.",
        "Metformin reduces weight in older adults.",
        "Metformin can cause cramp.",
        "Metformin can cause rash.",
    ]
    assert CHAT[slice(*split(CHAT)[3][1:])] == "Nausea is common."


@pytest.mark.parametrize(
    ("sentence", "is_claim"),
    [
        ("Ask your doctor.", False),
        ("Ask your doctor, because tea causes gout.", True),
        ("Thanks for asking.", False),
        ("Thanks to vaccines, smallpox is gone.", True),
        ("Yes!", False),
        ("Yes, tea is safe.", True),
    ],
)
def test_a_pleasantry_hides_no_claim(sentence, is_claim):
    assert len(claims(f"Salt is cheap. {sentence}")) == 1 + is_claim


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("Which of the following lowers LDL?", "Tea", ["Tea lowers LDL."]),
        ("What is the best drug for gout?", "It is tea.", ["the best drug for gout is tea."]),
        (
            "What does tea reduce in adults?",
            "itch and pain",
            ["tea reduces itch in adults.", "tea reduces pain in adults."],
        ),
        ("How does tea affect LDL?", "It raises it by 30%.", ["tea raises LDL by 30%."]),
        (
            "Does tea shorten colds?",
            "No, it doesn't. It causes gout.",
            ["tea does not shorten colds.", "tea causes gout."],
        ),
        (
            "Is green tea effective for gout?",
            "Yes, in men",
            ["green tea is effective for gout.", "green tea is effective for gout in men."],
        ),
        ("Which statement is false?", "tea lowers LDL", ["It is not true that tea lowers LDL."]),
        ("All of these lower LDL except:", "salt", ["It is not true that salt lower LDL."]),
        ("Tea lowers ___.", "LDL", ["Tea lowers LDL."]),
    ],
)
def test_a_question_and_its_answer(question, answer, expected):
    assert claims(question, answer) == expected


@pytest.mark.parametrize(
    ("row", "checked"),
    [
        ({"choices": ["salt", "tea"], "answer": "B"}, "tea"),
        ({"Options": {"A": "salt", "B": "tea"}, "answer": "(b) tea"}, "tea"),
        ({"choices": {"label": ["A", "B"], "text": ["salt", "tea"]}, "answer": "Tea"}, "tea"),
        ({"options": "A. salt B. tea", "answer": "b"}, "tea"),
        ({"A": "salt", "B": "tea", "answer": "B"}, "tea"),
        ({"question": "Which cures gout?\nA) salt\nB) tea", "answer": "B"}, "tea"),
        ({"choices": ["salt", "tea", "All of the above"], "answer": "C"}, "- salt\n- tea"),
        ({"choices": list("uvwxyz"), "answer": "F"}, "z"),
        ({"choices": ["salt", "tea"], "answer": 1}, "may count from 0 or 1"),
        ({"choices": ["salt", "tea"], "answer": "E"}, "not the letter of any"),
        ({"choices": ["salt", "None of the above"], "answer": "B"}, "makes no claim"),
        ({"answer": "B"}, "has no choices"),
        ({"answer": "yes"}, "cannot be answered with yes or no"),
    ],
)
def test_which_choice_is_checked(row, checked):
    rows = [{"question": "Which cures gout?"} | row]
    pl.DataFrame(rows).write_parquet("rows.parquet")
    for given_as in (rows, "rows.parquet"):
        answer, problem, expected = (
            read_statements(given_as, []).rows["checked_answer", "problem", "expected_answer"].row(0)
        )
        assert (answer == checked or checked in problem) and expected is None


def test_a_label_stays_a_label():
    rows = [
        {"question": "Does tea help?", "answer": "probably"},
        {"question": "Does tea help?", "answer": "Yes, it helps a lot", "final_decision": "no"},
        {"question": "Does tea help?", "choices": ["yes", "no"], "answer": "B"},
        {"question": "Which helps?", "answer": "tea", "label": "false"},
        {"question": "Which helps?", "choices": ["salt", "tea"], "answer": 2},
    ]
    read = read_statements(rows, [], FactCheckSettings(answers="1=a,2=b")).rows
    assert read["checked_answer", "expected_answer"].rows() == [
        (None, None),
        (None, "no"),
        (None, "no"),
        ("tea", "no"),
        ("tea", None),
    ]


PIECES = st.sampled_from(
    ["Which ", "does ", "It ", "lowers ", "and ", "? ", ". ", "\n- ", "**", ":", "No, ", "___", " B) ", "\\1"]
)
TEXTS = st.lists(PIECES | st.text(max_size=4), max_size=20).map("".join).filter(str.strip)


@given(TEXTS, TEXTS)
def test_every_claim_has_its_place(question, answer):
    assert all(part.text.strip() and 0 <= part.start < part.end <= len(answer) for part in split(question, answer))


def test_the_claims_view(judge):
    text = "Hello! Alphamab cures gout. It also cures mumps. Betanib cures acne."
    rows = [{"statement": each} for each in (text, text[:48], text[:27], "Thanks!", "x" * 1501)]
    verdicts = FactChecker(corpus(), judge).run([*rows, {"question": "What cures acne?", "answer": "Betanib"}]).verdicts
    assert verdicts["status", "evaluation", "claim_count", "supported_share"].rows() == [
        ("done", "no", 3, 1 / 3),
        ("done", "maybe", 2, 0.5),
        ("done", "yes", 1, 1),
        *[("invalid", None, None, None)] * 2,
        ("done", "no", 1, 0),
    ]
    stored = overread.sql(f"from claims where statement_id = '{verdicts[0, 'statement_id']}' order by claim_number")
    assert [
        (text[start:end], *rest)
        for start, end, *rest in stored["start", "end", "claim", "evaluation", "evidence"].rows()
    ] == [
        ("Alphamab cures gout.", "Alphamab cures gout.", "yes", "Alphamab cures gout."),
        ("It also cures mumps.", "Alphamab cures mumps.", "maybe", None),
        ("Betanib cures acne.", "Betanib cures acne.", "no", "Betanib does not cure acne."),
    ]


def splitting(*claims):
    """A model that gives these claims for the second sentence."""
    reply = Say(json.dumps({"sentences": [{"sentence": 2, "claims": claims}]}))
    return lambda seen: by_words(seen) if seen.prompt.startswith("Statement") else reply


@pytest.mark.parametrize(
    ("said", "is_used"),
    [
        (["Betanib cures acne.", "Betanib cures warts."], True),
        ([], False),
        (["Betanib does not cure acne.", "Betanib cures warts."], False),
        (["Betanib worsens acne.", "Betanib cures warts."], False),
        (["Betanib cures acne in 3 days.", "Betanib cures warts."], False),
        (["Betanib cures acne."], False),
    ],
)
def test_a_models_claims_are_used_only_if_they_say_what_the_text_says(server, said, is_used):
    server.answer = splitting(*said)
    result = FactChecker(corpus(), "ollama/fake").check_statement(
        "Alphamab cures gout. Betanib cures acne as well as warts."
    )
    assert [each.claim for each in result.claims[1:]] == (said if is_used else ["Betanib cures acne as well as warts."])


def test_a_failed_split_is_pending_and_a_changed_corpus_is_noticed(server):
    rows = [{"statement": "Alphamab cures gout. Tea cures warts."}]
    server.answer = lambda seen: by_words(seen) if seen.prompt.startswith("Statement") else Raw(400)
    assert FactChecker(corpus(), "ollama/fake").run(rows).summary["pending"] == 1
    assert overread.sql("from claims").is_empty()
    server.answer = by_words
    assert FactChecker(corpus(), "ollama/fake").run(rows).verdicts["evaluation"].item() == "maybe"
    checker = FactChecker(corpus([{"pmid": 9, "abstract": "We tried it. Tea cures warts."}]), "ollama/fake")
    assert checker.run(rows).verdicts["evaluation"].item() == "yes"


def test_a_long_text_with_one_false_sentence(judge, server):
    text = "Alphamab cures gout. " * 950 + "Betanib cures acne."
    result = FactChecker(corpus(), judge, concurrency=8).check_batch([{"statement": text}])[0]
    assert (result.evaluation, len(result.claims), result.claims[-1].start) == ("no", 951, 19_950)
    assert max(len(seen.prompt) for seen in server.seen) < 2000


def test_only_the_changed_rows_of_a_batch_are_judged(monkeypatch):
    read = []
    monkeypatch.setattr("overread.factcheck.judges.local.model_files.ensure_installed", lambda: None)
    monkeypatch.setattr(LocalJudge, "announcements", lambda *_: [])
    monkeypatch.setattr(
        LocalJudge, "score", lambda _, hits: read.extend(hits["statement"]) or hits.with_columns(relevance_score=1)
    )
    for names in (["Alphamab"], ["Alphamab", "Betanib"]):
        FactChecker(corpus()).run([{"statement": name} for name in names])
    assert read == ["Alphamab", "Betanib"]


def test_quick_use(cli, judge):
    command = ["factcheck", "--corpus", corpus(), "--model", judge, "--statement"]
    printed = cli(*command, "Alphamab cures gout. Betanib cures acne.").stdout
    assert (
        printed.startswith("no ")
        and 'contradicts: 2, 2020, Betanib\n          "Betanib does not cure acne."' in printed
    )
    (result,) = json.loads(cli(*command, "Alphamab cures gout", "--json").stdout)["results"]
    assert "supports: 1" in cli("show", result["statement_id"]).stdout
    assert "cannot be answered" in cli(*command, "Why?", expect=2).stdout
    assert "--statement" in cli("factcheck", expect=2).stderr


@pytest.mark.parametrize("kind", ["csv", "ndjson", "parquet"])
def test_any_headings_and_numbered_answers(cli, judge, kind):
    statements = {
        "Row No": [7, 8],
        "The Text": ["Tea cures gout", "Salt cures acne"],
        "Gold": [1.0, 0.0],
        "claim": "other",
    }
    papers = {"Ref": [1, 2], "Body Text": ["We tried. Tea cures gout.", "We tried. Salt cures acne."], "When": 2001}
    for name, columns in (("s", statements), ("c", papers)):
        getattr(pl.DataFrame(columns), f"write_{kind}")(Path(f"{name}.{kind}"))
    command = ["factcheck", f"s.{kind}", "--corpus", f"c.{kind}", "--model", judge, "--columns"]
    columns = "id=row_no,statement=the text,Gold=answer,doc_id=Ref,abstract=body_text"
    assert "--answers 0=no,1=yes" in cli(*command, columns).stdout
    cli(*command, f"{columns},year=When", "--answers", "0=no,1=yes")
    found = overread.sql(
        "select statement_id, matches_expected, year from verdicts join citations using (statement_id) order by 1"
    )
    assert found.rows() == [("7", True, 2001), ("8", False, 2001)]
    assert "a column named Gould" in cli(*command, f"{columns},answer=Gould", expect=2).stderr
