"""Trials that are invented by rule, so that what they found is known."""

import random
from dataclasses import dataclass


def listed(text: str) -> list[str]:
    return [" ".join(each.split()) for each in text.split(",")]


TREATMENTS = listed("""amlodipine, losartan, ticagrelor, clopidogrel, ezetimibe, liraglutide, pioglitazone,
    omeprazole, budesonide, tiotropium, montelukast, adalimumab, tofacitinib, denosumab, alendronate, sertraline,
    duloxetine, olanzapine, gabapentin, ketamine, propofol, azithromycin, oseltamivir, cisplatin, nivolumab, tamoxifen,
    heparin, magnesium, folic acid, fish oil, iron supplementation, acupuncture, yoga, early mobilisation, garlic,
    laparoscopic surgery, radiotherapy, resistance training, cognitive behavioural therapy, massage, salt restriction,
    telephone coaching, prone positioning, screening, vaccination, compression""")
CONTROLS = listed("placebo, placebo, placebo, usual care, standard treatment, sham treatment, control")
CONDITIONS = listed("""asthma, chronic kidney disease, depression, hypertension, sepsis, psoriasis, Crohn's disease,
    pneumonia, lung cancer, schizophrenia, coronary disease, epilepsy, influenza, neck pain, insomnia, sinusitis,
    multiple sclerosis, sleep apnoea, lupus, sciatica""")
HARMS = listed("""mortality, relapse, readmission, headache, wound infection, kidney injury, falls, thrombosis,
    hypotension, rash, dizziness, recurrence, arrhythmia, liver injury, anaemia, cardiovascular death, fatigue,
    intracranial haemorrhage, disease progression, amputation, dementia, drowsiness, fever, weight gain""")
BENEFITS = listed("remission, survival, wound healing, clinical response, live birth, cure, adherence, recovery")
AMOUNTS = listed("""systolic blood pressure, pain intensity, HbA1c, length of stay, blood loss, triglycerides,
    heart rate, bone density, walking distance, opioid use, waist circumference, anxiety, viral load, symptom score""")
# Who gained, who did not, and the second as a claim may put it.
SUBGROUPS = [
    ("with severe disease", "with mild disease", "whose disease is not severe"),
    ("who smoked", "who did not smoke", "who do not smoke"),
    ("treated within three hours", "treated later", "treated after three hours"),
    ("who needed surgery", "who did not need surgery", "who have no need of surgery"),
    ("with diabetes", "without diabetes", "who do not have diabetes"),
    ("with a raised troponin", "with a normal troponin", "whose troponin is normal"),
]

LOWER, SAME, HIGHER = -1, 0, 1

_COMPARATIVES = {
    LOWER: listed("lower, lower, less frequent, less common, rarer"),
    HIGHER: listed("higher, higher, more frequent, more common, commoner"),
}
_CHANGED = {LOWER: listed("reduced, lowered, decreased, cut"), HIGHER: listed("increased, raised, increased")}
# a is the treatment, b its control, o the outcome, x and y their values, and s the statistics.
_RATES = [
    "{o} occurred in {x}% of the {a} group and {y}% of the {b} group{s}.",
    "The rate of {o} was {x}% with {a} and {y}% with {b}{s}.",
    "{o} was seen in {y}% of patients on {b} and {x}% of those on {a}{s}.",
    "{o} affected {x}% on {a}, against {y}% on {b}{s}.",
    "In the {b} group {o} reached {y}%, compared with {x}% in the {a} group{s}.",
    "The rates of {o} were {x}% and {y}%, respectively{s}.",
    "The groups were also compared for {o} ({x}% vs {y}%){s}.",
]
_RATIOS = [
    "The hazard ratio for {o} with {a} was {r}{i}.",
    "{o} was recorded in {m} and {n} participants, respectively (hazard ratio {r}; {interval}).",
    "For {o}, the relative risk with {a} was {r}{i}.",
]
_DIFFERENT = [
    "{o} was {more} with {a}{s}.",
    "{o} was significantly {more} in the {a} group than in the {b} group{s}.",
    "{o} was {less} with {b} than with {a}{s}.",
    "Compared with {a}, patients given {b} had significantly {fewer} {o}{s}.",
    "{a} significantly {changed} {o} compared with {b}{s}.",
    "{o} was {changed} by {a} ({x} vs {y}).",
    "Patients assigned to {b} had {fewer} {o} than those assigned to {a}{s}.",
    "Patients were {likely} likely to have {o} on {a} than on {b}.",
]
_ALIKE = [
    "{o} did not differ between the groups{s}.",
    "{o} was similar in the two groups.",
    "{o} was equally frequent in both arms.",
    "There was no significant difference in {o}{s}.",
    "{a} had no effect on {o}{s}.",
    "{a} does not {change} {o}.",
    "{a} did not {change} {o}{s}.",
    "{o} was slightly {more} with {a}, but the difference was not significant.",
    "{a} was not associated with {o}{s}.",
    "{o} was unaffected.",
    "{o} improved by {x} points with {a} and {y} with {b} (difference 0.3, 95% CI -1.4 to 2.1).",
]
_CONCLUSIONS = {
    True: ["{a} is an effective treatment for {c}.", "{a} was superior to {b} in {c}.", "{a} benefits those with {c}."],
    False: [
        "{a} was no better than {b} for {c}.",
        "{a} does not benefit patients with {c}.",
        "These results do not support the use of {a} in {c}.",
        "{a} offers no advantage over {b} in {c}.",
        "{a} failed to improve {c}, and cannot be recommended.",
    ],
}


@dataclass(frozen=True)
class Trial:
    treatment: str
    control: str
    condition: str
    effects: dict[str, int]  # of the treatment on each outcome
    abstract: str
    is_effective: bool | None = None  # as the abstract concludes, if it does
    percents: dict[str, int] | None = None  # by which each outcome fell
    rates: dict[str, int] | None = None  # of each outcome under the treatment
    subgroups: tuple[str, str, str] | None = None

    @property
    def title(self) -> str:
        return capitalised(f"{self.treatment} in {self.condition}")


def capitalised(text: str) -> str:
    return text[0].upper() + text[1:]


def invent_trial(rng: random.Random) -> Trial:
    a, rival = rng.sample(TREATMENTS, 2)
    b, condition = rng.choice([rival, rng.choice(CONTROLS)]), rng.choice(CONDITIONS)
    kind = rng.choices(["plain", "concluded", "percents", "rates", "subgroups", "ratios"], [58, 20, 5, 5, 7, 5])[0]
    outcomes = rng.sample(HARMS + BENEFITS + AMOUNTS if kind in ("plain", "concluded") else HARMS, 3)
    effects = {outcome: rng.choice([LOWER, LOWER, SAME, SAME, HIGHER]) for outcome in outcomes}
    findings, details = [_finding(rng, a, b, *each) for each in effects.items()], {}
    (one, two, _), (first, second) = outcomes, rng.sample(range(12, 80, 7), 2)
    if kind == "concluded":
        details = {"is_effective": rng.random() < 0.45}
        findings.append(rng.choice(_CONCLUSIONS[details["is_effective"]]).format(a=a, b=b, c=condition))
    if kind == "percents":
        effects, details = effects | {one: LOWER, two: LOWER}, {"percents": {one: first, two: second}}
        findings[:2] = [f"{a} reduced {one} by {first}% and {two} by {second}%."]
    if kind == "rates":
        effects, details = {one: HIGHER, two: HIGHER}, {"rates": {one: first, two: second}}
        findings = [
            f"{each} was reported by {rate}% on {a} and {rate // 3}% on {b}." for each, rate in details["rates"].items()
        ]
    if kind == "subgroups":
        effects, details = {one: LOWER}, {"subgroups": rng.choice(SUBGROUPS)}
        gained, did_not, _ = details["subgroups"]
        nothing = rng.choice(["There was no benefit", "It made no difference", "No effect was seen"])
        findings = [f"{a} reduced {one} among patients {gained}.", f"{nothing} in those {did_not}."]
        findings += rng.choice([[], [f"{a} lowers {one} in patients with {condition} {gained}."]])
    if kind == "ratios":
        effects = {outcome: rng.choice([LOWER, HIGHER]) for outcome in outcomes}
        ratios = [f"{rng.uniform(1.2, 1.9) ** effect:.2f} for {outcome}" for outcome, effect in effects.items()]
        findings = ["Hazard ratios were {}, {} and {}.".format(*ratios)]
    method = f"We randomly assigned {rng.randint(60, 9000)} patients with {condition} to {a} or {b}."
    return Trial(a, b, condition, effects, " ".join(map(capitalised, [method, *findings])), **details)


def _finding(rng: random.Random, treatment: str, control: str, outcome: str, effect: int) -> str:
    lean = effect or rng.choice([LOWER, HIGHER])
    ratio = (rng.uniform(1.2, 2.2) if effect else rng.uniform(1.01, 1.12)) ** lean
    width = abs(ratio - 1) * rng.uniform(0.3, 0.7) if effect else rng.uniform(0.15, 0.3)
    interval = f"95% CI {ratio - min(width, ratio / 2):.2f} to {ratio + width:.2f}"
    p_value = rng.choice(["P<0.001", "p = 0.02", "P=0.004"] if effect else ["P=0.41", "p > 0.05", "P=0.18"])
    base, events, is_amount = rng.uniform(2, 44), rng.randint(60, 900), outcome in AMOUNTS
    worded = _DIFFERENT if effect else _ALIKE
    forms = rng.choice([worded] if is_amount else [worded, worded, worded, _RATES, _RATES, _RATIOS])
    statistics = [f" ({p_value})", f" (odds ratio {ratio:.2f}; {interval})"][: 1 if is_amount else 2]
    return rng.choice(forms).format(
        a=treatment,
        b=control,
        o=outcome,
        x=f"{base * ratio:.1f}",
        y=f"{base:.1f}",
        m=round(events * ratio),
        n=events,
        r=f"{ratio:.2f}",
        interval=interval,
        i=rng.choice([f" ({interval})", *[""] * bool(effect)]),
        s=rng.choice(statistics + [""] * (bool(effect) or forms is _ALIKE)),
        more=rng.choice(_COMPARATIVES[lean][: 2 if is_amount else None]),
        less=rng.choice(_COMPARATIVES[-lean][: 2 if is_amount else None]),
        fewer=rng.choice(["more", "higher"] if lean == LOWER else ["less", "lower"]),
        likely="less" if lean == LOWER else "more",
        changed=rng.choice(_CHANGED[lean]),
        change=rng.choice(["improve", "speed", "increase"] if outcome in BENEFITS else ["reduce", "alter"]),
    )
