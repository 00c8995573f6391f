"""Labels against the structure of the text."""

from pathlib import Path

import pytest

import overread
from overread.errors import ConfigError
from tests.builders import GENOMIC, NOTE, OTHER, PATHOLOGY, RADIOLOGY, TEXT, TYPES, bundle, changed, document, segment

pytestmark = pytest.mark.slow

REQUISITION = """Molecular Test Requisition InputSchema
Specimen type: FFPE block
Tests requested: [x] Next-generation sequencing [ ] Tumor mutational burden
Please attach the pathology report. I certify that this test is medically necessary.
Physician signature: __________"""
TALK_OF_GENES = "\nSequencing showed an EGFR p.L858R mutation, likely pathogenic. Tumor mutational burden: low."
TALK_OF_BIOPSY = (
    "\nDiagnosis: adenocarcinoma. The pathology report said that margins are clear and nodes free of tumor."
)
LOCAL_FORM = "Blue Sheet\nCourier run: 4\nCooler seal: intact"


def issues(label, text, embedded=None, **settings):
    doc = document(segment(label, 1, 1, [(embedded, "EMBEDDED_RAW", 0.2)] if embedded else []))
    found, _ = overread.validate(doc, {"pages": [{"page_num": 1, "text": text}]}, **settings)
    return {issue.rule: issue.message for issue in found if issue.agent != "V4"}


@pytest.mark.parametrize("actual", TYPES)
@pytest.mark.parametrize("label", TYPES)
def test_a_label_is_contradicted_by_every_other_types_text(label, actual):
    assert ("label_contradicts_text" in issues(label, TEXT[actual])) == (label != actual)


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize(
    "saved", [str.upper, str.lower, lambda text: text.replace("\n", " "), lambda text: text.replace(": ", "\r\n")]
)
def test_layout_does_not_matter(kind, saved):
    assert issues(kind, saved(TEXT[kind])) == {}


def test_a_finding_says_what_was_seen_and_where():
    assert '"history of present illness" (page 1)' in issues(RADIOLOGY, TEXT[NOTE])["label_contradicts_text"]


@pytest.mark.parametrize("label", [GENOMIC, PATHOLOGY])
def test_a_requisition_is_not_a_report(label):
    assert "admin_as_report" in issues(label, REQUISITION)
    assert "admin_as_report" in issues(label, TEXT[OTHER])
    assert "admin_as_report" in issues(OTHER, REQUISITION, embedded=label)
    assert issues(OTHER, REQUISITION) == {}


def test_a_report_with_a_form_attached_is_still_a_report():
    assert "admin_as_report" not in issues(PATHOLOGY, f"{TEXT[PATHOLOGY]}\n{TEXT[GENOMIC]}\n{TEXT[OTHER]}")
    assert "admin_as_report" not in issues(PATHOLOGY, "Courier copy. Fax: see the requisition for the specimen.")


def test_it_takes_more_to_contradict_other():
    def is_contradicted(label, text):
        return "label_contradicts_text" in issues(label, text)

    assert is_contradicted(NOTE, "Technique: q\nComparison: q")
    assert not is_contradicted(OTHER, "Technique: q\nComparison: q")
    assert is_contradicted(OTHER, "Technique: q\nComparison: q\nFindings: q\nImpression: q")


def test_a_keyword_alone_is_no_finding():
    assert issues(PATHOLOGY, TEXT[PATHOLOGY] + "\nThe requisition and consent were received by fax.") == {}
    assert issues(GENOMIC, TEXT[GENOMIC] + "\nGross Description: one block") == {}
    assert issues(NOTE, TEXT[NOTE] + "\nImpression: bronchitis." + TALK_OF_GENES + TALK_OF_BIOPSY) == {}


def test_talk_of_a_report_is_not_the_report():
    assert issues(NOTE, TEXT[NOTE] + TALK_OF_GENES, GENOMIC).keys() == {"genomic_keywords_only"}
    assert issues(NOTE, TEXT[NOTE] + TALK_OF_BIOPSY, PATHOLOGY).keys() == {"pathology_narrative"}


@pytest.mark.parametrize("pasted", [GENOMIC, PATHOLOGY, RADIOLOGY])
def test_a_pasted_report_is_one(pasted):
    assert issues(NOTE, f"{TEXT[NOTE]}\n{TEXT[pasted]}", pasted) == {}


def test_separate_reports_are_told_from_one_assay_by_their_pages():
    doc = document(segment(PATHOLOGY, 1, 2), segment(GENOMIC, 3, 3))
    assay = changed(bundle(doc), {"pages.0.text": f"Caris Life Sciences\n{TEXT[PATHOLOGY]}"})
    assert overread.validate(doc, bundle(doc))[0] == []
    for pages in (None, assay):
        assert [issue.rule for issue in overread.validate(doc, pages)[0]] == ["genomic_pathology"]


def test_a_terse_pathology_report_needs_no_triad():
    assert issues(PATHOLOGY, "Diagnosis\n1. Tumor-free lymph nodes.\n2. Prostate with adenocarcinoma.") == {}


def test_a_hospital_can_add_and_remove_cues():
    Path("ours.toml").write_text(
        '["Administrative form"]\ntitles = ["Blue sheet"]\nheadings = "courier run, cooler seal"\n'
        '["Radiology Report"]\nremove = ["findings"]'
    )
    assert "admin_as_report" not in issues(PATHOLOGY, LOCAL_FORM)
    assert "admin_as_report" in issues(PATHOLOGY, LOCAL_FORM, vocabulary="ours.toml")
    assert "findings" not in issues(NOTE, TEXT[RADIOLOGY], vocabulary="ours.toml")["label_contradicts_text"]


@pytest.mark.parametrize(
    "text", ["[Labs]\ntitles = 'x'", "[Other]\ntitle = 'x'", "[Other]\npatterns = ['(']", "[Other]\npatterns = ['x*']"]
)
def test_a_broken_vocabulary_is_named(text):
    Path("ours.toml").write_text(text)
    with pytest.raises(ConfigError, match=r"ours\.toml"):
        issues(NOTE, TEXT[NOTE], vocabulary="ours.toml")
