"""Merged documents, misplaced boundaries, cuts and other patients. The pages are synthetic."""

import polars as pl
import pytest

import overread
from tests.builders import GENOMIC, NOTE, OTHER, PATHOLOGY, RADIOLOGY, TEXT, bundle, document, frame_of, segment

pytestmark = pytest.mark.slow

VISIT = (
    "Office Visit\nChief Complaint: cough for three weeks.\nHistory of Present Illness: The patient is a 54-year-old "
    "woman who presents today with a cough. She denies fever, chills or chest pain. She has been taking her "
    "medications daily.\nPast Medical History: hypertension.\nSocial History: She does not smoke.\nAllergies: none."
)
VISIT_GOES_ON = (
    "Physical Exam: She is alert and in no acute distress. Blood pressure is normal and the lungs are clear.\n"
    "Assessment and Plan: We discussed her symptoms. She will start an inhaler twice daily, continue her current "
    "medications, and follow up in two weeks."
)
BIOPSY = (
    "Surgical Pathology Report\nSpecimen: colon, sigmoid, polypectomy.\nFinal Diagnosis: tubular adenoma, margins "
    "negative for tumor.\nGross Description: Received in formalin is a tan specimen measuring 4 mm, submitted entirely "
    "in one cassette.\nMicroscopic Description: Sections show low grade dysplasia.\nSigned by the pathologist"
)
SCAN = (
    "CT Chest With Contrast\nIndication: cough.\nTechnique: axial images of the chest with intravenous contrast.\n"
    "Comparison: none.\nFindings: The heart size is normal. There is no pleural effusion, pneumothorax or focal "
    "consolidation. The mediastinum is within normal limits.\nImpression: No acute abnormality."
)
SPLIT_RULES = ["merged_documents", "boundary_misplaced", "document_cut", "several_patients", "label_contradicts_text"]


def audited(texts, *segments, **settings):
    splits = pl.DataFrame(segments, ["document_type", "start_page", "end_page"], orient="row")
    pages = pl.DataFrame({"text": texts}).with_row_index("page_num", 1)
    return overread.audit(*(each.with_columns(doc_id=pl.lit("doc")) for each in (splits, pages)), **settings)


def found(run):
    return sorted(run.issues.filter(pl.col("rule").is_in(SPLIT_RULES)).select("rule", "page").rows())


def test_a_right_split_is_accepted_and_its_pages_are_typed():
    texts = [TEXT[OTHER], VISIT, VISIT_GOES_ON, BIOPSY, SCAN]
    run = audited(texts, (OTHER, 1, 1), (NOTE, 2, 3), (PATHOLOGY, 4, 4), (RADIOLOGY, 5, 5))
    assert run.audits.select("decision", "labels_confirmed").row(0) == ("ACCEPT", True)
    types = overread.sql("select document_type from page_types order by page_num")["document_type"]
    assert types.to_list() == [OTHER, NOTE, NOTE, PATHOLOGY, RADIOLOGY]


def test_a_merge_is_to_be_split_and_never_relabelled():
    run = audited([TEXT[OTHER], VISIT, VISIT_GOES_ON, BIOPSY, SCAN], (NOTE, 1, 5))
    assert found(run) == [("merged_documents", page) for page in (1, 4, 5)]
    assert run.issues["suggested_fix"].str.starts_with("Split page").all()
    assert run.issues["suggested_label"].is_null().all()
    assert run.audits.select("decision", "labels_confirmed").row(0) == ("ESCALATE", False)


def test_a_report_inside_a_note_passes_only_if_it_is_declared():
    def rules(*also):
        classification = document(segment(NOTE, 1, 3, also))
        pages = bundle(classification)
        for page, text in zip(pages["pages"], [VISIT, BIOPSY, VISIT_GOES_ON], strict=True):
            page["text"] = text
        return found(overread.audit(frame_of([classification]), frame_of([pages])))

    assert rules() == rules((PATHOLOGY, "MENTION_ONLY", 0.1)) == [("merged_documents", 2)]
    assert rules((PATHOLOGY, "EMBEDDED_RAW", 0.3)) == []


def test_a_genomic_report_may_give_a_page_to_its_specimen():
    specimen = (
        "Specimen Information\nSpecimen: colon, biopsy.\nPathologic Diagnosis: adenocarcinoma, moderately "
        "differentiated, grade 2.\nTumor tissue was dissected from the slides."
    )

    def rules(*texts, label=GENOMIC):
        return found(audited(texts, (label, 1, len(texts))))

    assert rules(TEXT[GENOMIC], specimen, TEXT[GENOMIC]) == []
    assert rules(TEXT[GENOMIC], TEXT[GENOMIC], specimen) == [("merged_documents", 3)]
    assert rules(TEXT[GENOMIC], f"{BIOPSY}\nPage 1 of 1", TEXT[GENOMIC]) == [("merged_documents", 2)]
    assert rules(VISIT, specimen, VISIT_GOES_ON, label=NOTE) == [("merged_documents", 2)]


@pytest.mark.parametrize(("last_of_note", "page", "neighbour"), [(1, 2, 1), (3, 3, 2)])
def test_a_boundary_that_is_off_by_a_page(last_of_note, page, neighbour):
    texts = [VISIT, VISIT_GOES_ON, BIOPSY, BIOPSY.partition("Gross")[2]]
    run = audited(texts, (NOTE, 1, last_of_note), (PATHOLOGY, last_of_note + 1, 4))
    assert found(run) == [("boundary_misplaced", page)]
    (fix,) = run.issues.filter(rule="boundary_misplaced")["suggested_fix"]
    assert fix == f"Move page {page} to segment {neighbour}, so that the boundary is before page 3"


def test_a_longer_run_at_a_segments_edge_is_a_document_of_its_own():
    texts = [VISIT, VISIT_GOES_ON, BIOPSY, *[BIOPSY.partition("Gross")[2]] * 3]
    assert found(audited(texts, (NOTE, 1, 4), (PATHOLOGY, 5, 6))) == [("boundary_misplaced", 3)]
    assert found(audited(texts, (NOTE, 1, 5), (PATHOLOGY, 6, 6))) == [("merged_documents", 3)]


def test_a_run_of_pages_is_one_finding_and_ends_where_the_segment_goes_on():
    texts = [VISIT, BIOPSY, BIOPSY.partition("Gross")[2], VISIT_GOES_ON, BIOPSY, VISIT]
    issues = audited(texts, (NOTE, 1, 6)).issues.filter(rule="merged_documents")
    assert sorted(issues["suggested_fix"].str.extract(r"page (\S+)")) == ["2-3", "5"]


def test_a_run_does_not_cross_a_boundary():
    run = audited([VISIT, VISIT_GOES_ON, BIOPSY, BIOPSY, VISIT, VISIT_GOES_ON], (NOTE, 1, 3), (NOTE, 4, 6))
    assert found(run) == [("merged_documents", 3), ("merged_documents", 4)]


@pytest.mark.parametrize(
    ("first", "label", "footer", "is_wrong"),
    [
        (NOTE, OTHER, "Page 2 of 2", False),
        (NOTE, OTHER, "Page 1 of 1", True),
        (NOTE, RADIOLOGY, "Page 2 of 2", True),
        (PATHOLOGY, OTHER, "Page 2 of 2", True),
    ],
)
def test_only_a_documents_own_last_pages_may_be_called_other(first, label, footer, is_wrong):
    prose = "She is alert, and we discussed her symptoms. She will continue her medications daily and follow up. " * 3
    texts = [f"{VISIT if first == NOTE else BIOPSY}\nPage 1 of 2", f"{prose}\n{footer}"]
    run = audited(texts, (first, 1, 1), (label, 2, 2))
    assert (("label_contradicts_text", 2) in found(run)) == is_wrong


@pytest.mark.parametrize(
    ("footers", "expected"),
    [(["Page 1 of 2", "Page 2 of 2"], [("document_cut", 2)]), (["Page 1 of 1", "Page 1 of 1"], [])],
)
def test_a_cut_through_one_document(footers, expected):
    texts = [f"{text}\n{footer}" for text, footer in zip([VISIT, VISIT_GOES_ON], footers, strict=True)]
    run = audited([*texts, SCAN], (NOTE, 1, 1), (NOTE, 2, 2), (RADIOLOGY, 3, 3))
    assert found(run) == expected
    assert run.audits["decision"].item() == "ACCEPT"


def test_page_numbers_of_the_whole_packet_are_no_cut():
    texts = [f"{text}\nPage {number} of 2" for number, text in enumerate([VISIT, SCAN], 1)]
    assert found(audited(texts, (NOTE, 1, 1), (RADIOLOGY, 2, 2))) == []


@pytest.mark.parametrize(
    ("banner", "is_other"),
    [
        ("Name: Ana Quill\nMedical Record Number: 0041-7733\nDate of Birth: 1961-03-09", False),
        ("Patient: Qui11, Ana   MRN: 4l7738   DOB: O3/09/1961", False),
        ("Patient: Quill, Ana   MRN: 99020151   DOB: March 9, 1961", False),  # another hospital's number
        ("Patient: Voss, Ana   MRN: 99020151   DOB: 03/09/1961", False),  # and a new family name
        ("Patient: Quill, Ana   MRN: 417733\nSubscriber DOB: 11/23/1958", False),
        ("Patient: Voss, Lee   MRN: 99020151   DOB: 11/23/1958", True),
        ("Patient: Quill, Ana   MRN: 99020151   DOB: 11/23/1988", True),  # a namesake
        ("Voss, Lee (MRN 99020151) DOB 3/9/1961", True),
    ],
)
def test_another_patient(banner, is_other):
    texts = [f"Patient: Quill, Ana   MRN: 417733   DOB: 03/09/1961\n{VISIT}", f"{banner}\n{SCAN}"]
    run = audited(texts, (NOTE, 1, 1), (RADIOLOGY, 2, 2))
    assert found(run) == [("several_patients", 2)] * is_other
    assert not run.issues["message"].str.contains(r"Quill|Voss|\d\d").any()


@pytest.mark.parametrize("order", [1, -1])
def test_what_only_one_page_gives_is_no_difference_between_patients(order):
    banners = ["Patient: Quill, Ana   MRN: 417733   DOB: 03/09/1961", "Patient: Quill, Ana   MRN: 99020151"][::order]
    texts = [f"{banner}\n{text}" for banner, text in zip(banners, [VISIT, SCAN], strict=True)]
    assert found(audited(texts, (NOTE, 1, 1), (RADIOLOGY, 2, 2))) == []


def test_page_types_stand_when_a_later_run_has_no_pages():
    audited([VISIT, BIOPSY], (NOTE, 1, 2))
    splits = pl.DataFrame({"doc_id": "doc", "document_type": NOTE, "start_page": 1, "end_page": 2})
    assert found(overread.audit(splits)) == [("merged_documents", 2)]
    types = overread.sql("select document_type from page_types order by page_num")["document_type"]
    assert types.to_list() == [NOTE, PATHOLOGY]


def test_a_rule_of_ones_own_reads_the_page_types(tmp_path):
    (tmp_path / "rules").mkdir()
    (tmp_path / "rules/imaging.sql").write_text(
        "-- severity: MINOR\n-- summary: Imaging.\n-- needs: pages\n"
        f"select doc_id, page_num as page, 'imaging' as message from page_types where document_type = '{RADIOLOGY}'"
    )
    run = audited([VISIT, SCAN], (NOTE, 1, 1), (RADIOLOGY, 2, 2), rules_dir="rules")
    assert run.issues.select("rule", "page").rows() == [("imaging", 2)]


@pytest.mark.parametrize("spacing", [" ", "\n", "  ", " \r\n\t "])
def test_a_quote_has_the_pages_own_offsets_whatever_its_spacing(spacing):
    passage = spacing.join(["Lungs", "are", "clear", "today"])
    text = f"µ  •   {VISIT}\n\n\n{passage}   and  so on"
    row = {"doc_id": "doc", "document_type": NOTE, "start_page": 1, "end_page": 1, "quote": "Lungs are clear today"}
    overread.audit(pl.DataFrame(row), pl.DataFrame({"doc_id": "doc", "page_num": 1, "text": text}))
    start, end = overread.sql("select found_start, found_end from evidence").row(0)
    assert text[start:end] == passage
