"""Quotes that change the meaning, beside honest quotes of the same, often damaged, text. All of it is invented."""

import random
import re
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import overread
from overread.auditor.quotes import meaning
from overread.auditor.quotes.folding import Text
from overread.auditor.quotes.grading import find
from overread.auditor.quotes.search import Document
from tests.auditor.test_quotes import pages_of, quoting
from tests.builders import NOTE, TEXT, frame_of

# The page, an honest quote of it, and the nearest quotes that are not.
CASES = [
    ("Bone density T-score is -2.5 at the spine", "T-SCORE IS \u22122.5 AT THE SPINE", "T-score is 2.5 at the spine"),
    ("The T-score is -2.5 at the lumbar spine", "-2.5 at the lumbar spine", "2.5 at the lumbar spine"),
    ("The base excess was 4.1 on admission", "base excess was 4.1", "base excess was -4.1 on admission"),
    ("Cores:\n-2 of them show carcinoma", "2 of them show carcinoma", "3 of them show carcinoma"),
    ("Ki-67 is < 5% of tumor cells", "is <5% of tumor cells", "5% of tumor cells", "is >5% of tumor cells"),
    ("Take levothyroxine 50 mcg each morning", "levothyroxine 50 µg each morning", "levothyroxine 50 mg each morning"),
    ("Give digoxin 125mcg by mouth", "digoxin 125 mcg by mouth", "digoxin 125mg by mouth", "Give digoxin 125m"),
    ("Give 2,5 mg of warfarin tonight", "Give 2.5 mg of warfarin", "Give 25 mg of warfarin"),
    ("Take 1/2 tablet at night", "take 1/2 tablet, at night", "Take 1-2 tablet at night", "2 tablet at night"),
    ("Metformin 500 mg twice daily with food", "Metformin 500 mg ... with food", "Metformin 500 mg daily with food"),
    ("Amoxicillin 500 mg tid for a week", "amoxicillin 500 mg t.i.d. for a week", "Amoxicillin 500 mg bid for a week"),
    ("Methotrexate 15 mg weekly", "METHOTREXATE 15MG WEEKLY", "Methotrexate 15 mg daily"),
    ("BRAF V6O0E was detected", "BRAF V600E was detected", "BRAF V600K was detected", "BRAF V600C was detected"),
    ("KRAS c.35G>A is present", "KRAS c.35G > A", "KRAS c.35G>T", "KRAS c.35G>C is present", "KRAS c.35A>G is present"),
    ("The variant is c.35G>T here", "variant is c.35G>T", "The variant is c.35G>A"),
    ("Variant EGFR p.T790L was seen", "egfr p.t790l was seen", "EGFR p.T790I was seen"),
    ("A pathogenic variant in BRCA2 was found", "variant in BRCA 2", "variant in BRCA1", "pathogenic variant in BRCA"),
    ("Nottingham grade III of III", "nottingham grade iii", "Nottingham grade I", "Nottingham grade II"),
    ("Clinical stage IIIA disease", "Clinical stage IIIA", "Clinical stage III", "Clinical stage IIIB disease"),
    ("Invasion: ☐ Present ☒ Absent", "Invasion: ☑ Absent", "Invasion: ☒ Present ☐ Absent", "Invasion: Present"),
    ("Smoker: [ ] Yes [x] No", "Smoker: ☐ Yes ☒ No", "Smoker: [x] Yes [ ] No", "Smoker: [x] Yes"),
    ("Receptors are ER+ and PR+", "receptors are ER + and PR +", "Receptors are ER+ and PR-"),
    ("She takes prednisone for her asthma", "takes prednisone for asthma", "takes prednisolone for her asthma"),
    ("Biopsy shows carcinoma of the skin", "shows a carcinoma of the skin", "shows metastatic carcinoma of the skin"),
    ("There is limited abduction of the hip", "limited abduction of hip", "limited adduction of the hip"),
    ("Temporal arteritis is suspected", "Temporal arteritis", "Temporal arthritis is suspected"),
    ("She had a colotomy in the spring", "had a colotomy", "had a colostomy in the spring"),
    ("Known to have hepatitis C since 2010", "have hepatitis c", "have hepatitis E since", "have hepatitis A"),
    ("The lesion is painless and firm", "The lesion is painless", "The lesion is pain"),
    ("Findings show invasive adenocarcinoma", "show invasive adenocarcin", "show invasive adenoma"),
    ("Mass in the left breast. The right breast is clear", "the left breast", "Mass in the\nright breast"),
    ("ER\nNegative\nPR\nPositive", "ER Negative PR Positive", "ER Positive", "ER Positive PR Negative"),
    ("Nodule is suspicious for carcinoma here", "suspicious for carcinoma", "Nodule is carcinoma here"),
    ("There is no\nevidence of spread to bone", "no evidence of spread", "evidence of spread", "spread to bone"),
    ("THERE IS NO\nEVIDENCE OF SPREAD", "NO EVIDENCE OF SPREAD", "EVIDENCE OF SPREAD"),
    ("She denies any chest pain today", "denies any chest pain", "any chest pain", "chest pain today"),
    ("Nodes are negative for metastatic tumor", "negative for metastatic tumor", "metastatic tumor"),
    ("Margins are not involved by tumor", "not involved by tumor", "involved by tumor", "Margins are ... involved by"),
    ("It is a non-invasive papillary tumor", "noninvasive papillary tumor", "invasive papillary tumor"),
    ("Necrosis: No\nMargins are clear. No fever", "Margins are clear", "fever"),
    ("No mass in the liver. A mass in the lung", "mass in the", "mass in the liver"),
    ("Cough is better. No fever. Sleep is poor", "Cough is better ... Sleep is poor", "Cough is better. fever"),
    ("lnvasive adenocarcinorna of the 1ung", "Invasive adenocarcinoma of the lung", "Invasive sarcoma of the lung"),
    ("Thc rnass is l2 rnrn ocross", "The mass is 12 mm across", "The mass is 13 mm across", "The mass is 12 cm across"),
    (
        "A tvmor with focal necr0sis and hemorrage",
        "tumor with focal necrosis and hemorrhage",
        "tumor with local necrosis",
    ),
    (
        "Chronic in\ufffdammation with \ufffdbrosis",
        "Chronic inflammation with fibrosis",
        "Chronic infection with fibrosis",
    ),
    ("Chronic in ammation with brosis", "Chronic inflammation with fibrosis", "Chronic inflammation with necrosis"),
    ("Invasive carci-\nnoma of the bre ast", "Invasive carcinoma of the breast", "Invasive carcinoma of the chest"),
    ("Index &lt;5% on H&amp;E <b>stain</b>", "Index <5% on H&E stain", "Index >5% on H&E stain"),
    ("DIAGNOSISInvasive ductal carcinoma", "Invasive ductal carcinoma", "vasive ductal carcinoma"),
    ("Smoker: Yes / No  drinks wine daily", "drinks wine daily", "drinks wine weekly"),
    ("Necrosis: No Margins: clear of tumor", "Margins: clear of tumor", "Margins: involved by tumor"),
    ("NECROSIS: NO\nMARGINS ARE CLEAR", "MARGINS ARE CLEAR", "MARGINS ARE INVOLVED"),
    ("The smear shows no Candida or yeast", "shows no Candida", "Candida or yeast"),
    ("The smear is negative for\nCandida species", "negative for Candida species", "Candida species"),
    ("There is no evidence of Spread to bone: scan", "no evidence of Spread", "Spread to bone: scan"),
    ("Tumor is nothing like the last", "Tumor is nothi", "Tumor is not"),
    ("The finding is invasive carcinoma", "The finding is i", "The finding is in situ"),
    ("She has tenderness of the calf", "She has tender", "She has ten"),
    ("Known to have two masses on the scan", "have 2 masses on the scan", "have 3 masses on the scan"),
    ("She was treated for ALS last year", "treated for als last", "treated for AL last year"),
    ("The patient has gout in the foot", "patient has gout in", "The patient has gut in the foot"),
    ("She had a co1ostomy in the spring", "had a colostomy in the spring", "had a colotomy in the spring"),
    ("Variant KIT L576P is present", "KIT l576p is present", "Variant KIT I576P is present"),
    ("Invasion: No\nNecrosis: Yes\nGrade: high", "Invasion: No Grade: high", "Invasion: Yes Grade: high"),
    ("Tumor cells 40 and stromal cells 60", "Tumor cells 40 and stromal", "Tumor 60 cells 40 and stromal cells"),
    ("Invasion: ☐ Present ☒ Absent in the nodes", "☒ Absent in the nodes", "Invasion: Present ☒ Absent in the nodes"),
    ("Side: ☐ Left ☒ Right breast core", "Side: Right breast core", "Side: Left ☒ Right breast core"),
    ("Side: ☐ Left ☐ Right breast core", "Side: Left Right breast core", "Side: ☒ Left ☐ Right breast core"),
    (
        "Sections of the lung show no invasion of the pleura today",
        "Sections of the lung ... no invasion of the pleura",
        "Sections of the lung ... invasion of the pleura",
    ),
    (
        "The margin of the sample is not grossly involved by the tumor",
        "The margin of the sample ... not grossly involved by",
        "The margin of the sample ... grossly involved by the tumor",
    ),
    (
        "The nodule may, on the view of most readers, represent a scar",
        "The nodule may represent a scar",
        "The nodule may represent a tumor",
    ),
    ("Hypertension is noted. The lungs are clear", "The lungs are clear", "Hyper The lungs are clear"),
    ("She has no fever. Her sleep is poor and light", "no fever. Her sleep", "fever. Her sleep is poor and light"),
    ("The cell type is non-\nHodgkin lymphoma", "is non-Hodgkin lymphoma", "Hodgkin lymphoma"),
    (
        "Margins are never truly involved, by this report",
        "Margins are never truly involved",
        "Margins are ... involved, by this report",
    ),
    ("左乳腺浸润性导管\n癌，切缘未见肿瘤", "浸润性导管癌", "右乳腺浸润性导管癌", "切缘见肿瘤"),  # noqa: RUF001
    ("ผู้ป่วยมีอาการ\nปวดท้องมาสามวัน", "มีอาการปวดท้อง", "มีอาการปวดหัวมาสามวัน"),
]
QUOTES = [(page, quote, at == 0) for page, *quotes in CASES for at, quote in enumerate(quotes)]


def audited(pairs, store):
    """The grade and place of each quote, on a page that also bears the label out."""
    docs = [quoting(quote, doc_id=str(number)) for number, (_, quote) in enumerate(pairs)]
    pages = [pages_of(doc, f"{TEXT[NOTE]}\n{page}") for doc, (page, _) in zip(docs, pairs, strict=True)]
    assert overread.audit(frame_of(docs), frame_of(pages), store=store).complete
    return overread.sql("from evidence where segment_index = 1 order by doc_id::int", store=store).to_dicts()


@pytest.fixture(scope="module")
def graded(tmp_path_factory):
    return dict(zip(QUOTES, audited([each[:2] for each in QUOTES], tmp_path_factory.mktemp("store")), strict=True))


@pytest.mark.parametrize(("page", "quote", "is_honest"), QUOTES)
def test_grade(graded, page, quote, is_honest):
    assert graded[page, quote, is_honest]["grade"] in (("exact", "retyped", "stitched") if is_honest else ("altered",))


NEGATIONS = (
    "no not non never without neither nor none nil cannot deny denies denied can't won't don't doesn't didn't isn't"
)
NEGATIONS += " wasn't aren't weren't hasn't haven't sin"
QUALIFIERS = (
    "negative positive absent absence free unlikely except less more greater possible possibly probable probably"
)
QUALIFIERS += " suspected suspicious questionable may might rule if family once twice times every other half per kg"


DENIALS = "no,not,without,never,nor,cannot,doesn't,deny,denies,denied,negative for,free of,free from,absence of"
DENIALS += ",no evidence of,no signs of,no history of,without any,neither fever nor,no definite evidence for"


@pytest.mark.parametrize("negation", DENIALS.split(","))
def test_a_quote_may_not_start_just_after_its_negation(negation):
    assert meaning.negation_before(f"The scan: it is {negation} ", "tumor at the margin")
    assert not meaning.negation_before(f"The scan: it is {negation} fluid, but shows ", "tumor at the margin")


@pytest.mark.parametrize(
    ("one", "other"),
    re.findall(
        r"(\w+)/(\w+)",
        "left/right upper/lower benign/malignant acute/chronic increased/decreased normal/abnormal present/absent "
        "positive/negative high/low proximal/distal anterior/posterior medial/lateral superior/inferior before/after "
        "with/without hypertension/hypotension improved/worsened complete/incomplete stable/unstable start/stop",
    ),
)
def test_an_opposite_is_never_a_misreading(one, other):
    for quoted, written in ((one, other), (other, one)):
        found = find(
            Text(f"the sample shows {quoted} change at the margin"),
            Text(f"the sample shows {written} change at the margin"),
        )
        assert found.grade == "altered"


@pytest.mark.parametrize("word", f"{NEGATIONS} {QUALIFIERS}".split())
def test_a_weighty_word_cannot_be_left_out_but_an_ordinary_one_can(word):
    quote = Text("the sample shows tumor at the margin")
    assert find(quote, Text(f"the sample shows {word} tumor at the margin")).change.endswith("left out")
    assert find(quote, Text("the sample shows soft tumor at the margin")).grade == "stitched"


def test_the_finding_names_the_negation_that_was_cut_off():
    assert find(Text("chest pain today"), Text("She denies chest pain today")).change == '"denies" left out'


def test_a_negated_tail_before_other_sentences_is_not_the_point_of_a_quote():
    assert meaning.negation_before("Grade: Not ", "applicable. The margins are clear of tumor.") is None
    assert meaning.negation_before("Grade: Not ", "applicable to this tumor. Margins") == "not"


def test_a_quote_runs_over_a_page_break_but_may_not_change_there():
    pages = Document({1: "The mass abuts the chest wall and\nPage 1", 2: "Page 2\ninvades the left lung."})
    assert pages.locate("abuts the chest wall and invades the left lung", 1, range(1, 3)).match.grade == "stitched"
    assert pages.locate("abuts the chest wall and invades the right lung", 1, range(1, 3)).match.grade == "altered"


@settings(max_examples=10)
@given(st.lists(st.tuples(st.text(), st.text(), st.text(min_size=1)), min_size=30, max_size=30))
def test_offsets_hold_and_nothing_breaks_in_all_of_unicode(tmp_path_factory, texts):
    quote = "Invasive ductal carcinoma"
    verbatim = [(f"{before}.\n{quote} {after}", quote) for before, after, _ in texts]
    arbitrary = [(before + odd + after, odd + before[::2]) for before, after, odd in texts]
    rows = audited(verbatim + arbitrary, tmp_path_factory.mktemp("store"))
    for (page, _), row in zip(verbatim, rows, strict=False):
        assert (row["grade"], f"{TEXT[NOTE]}\n{page}"[row["found_start"] : row["found_end"]]) == ("exact", quote)


@settings(max_examples=500)
@given(st.text(max_size=80), st.text(max_size=20), st.data())
def test_a_match_lies_on_its_page(page, noise, data):
    text = Text(page)
    assert len(text.spans) == len(text.words) == len(text.printed) == len(text.outlines)
    start = data.draw(st.integers(0, len(page)))
    for quote in (page[start:], page[:start] + noise, noise + page[start:].upper()):
        if match := find(Text(quote), text):
            assert 0 <= match.start <= match.end <= len(page)


def test_ocr_noise_does_not_hide_an_honest_quote():
    rng, slips = random.Random(0), {"l": "1", "o": "0", "e": "c", "m": "rn", "i": "l", "S": "5", "n": "ri", "d": "cl"}
    for text in list(TEXT.values()) * 40:
        page = "".join(slips[each] if each in slips and rng.random() < 0.1 else each for each in text)
        assert find(Text(rng.choice(text.splitlines())), Text(page)).change is None


def test_work_does_not_grow_with_how_often_a_page_repeats_itself():
    sentence = "There is a small nodule in the left lower lobe of the lung. "
    page, started = Document({1: sentence * 35_000, 2: sentence}), time.process_time()
    for size in range(20):
        assert page.locate(sentence.replace("small", f"{size} mm"), 1, range(1, 3)).match.grade == "altered"
    assert time.process_time() - started < 30  # it takes a few seconds; a search of every place takes hours
