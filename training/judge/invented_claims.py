"""Claims about invented trials, whose answers are known.

They teach what the labelled sets have too little of: which group did better, results that are only numbers, everyday
wording, and claims about a treatment or an outcome that the paper does not have.
"""

import random
from collections.abc import Iterator

from invented_trials import AMOUNTS, BENEFITS, HARMS, HIGHER, LOWER, SAME, TREATMENTS, Trial, capitalised, invent_trial

Claims = list[tuple[str, bool]]  # each with whether it holds

_VERBS = {
    LOWER: ["reduce", "lower", "decrease", "cut", "lessen", "curb"],
    HIGHER: ["increase", "raise", "increase", "boost", "elevate"],
}


def invented(rng: random.Random, count: int) -> Iterator[tuple[str, Trial, str]]:
    """A claim, its trial and its answer."""
    for _ in range(count):
        trial = invent_trial(rng)
        treatment, outcome = trial.treatment, rng.choice(list(trial.percents or trial.effects))
        swapped = rng.choices([None, "treatment", "outcome"], [86, 5, 9])[0]
        if swapped == "treatment":
            treatment = rng.choice([each for each in TREATMENTS if each not in trial.abstract.lower()])
        if swapped == "outcome":
            outcome = rng.choice([each for each in HARMS + AMOUNTS if each not in trial.effects])
        special = [] if swapped == "outcome" else _special(rng, trial, treatment, outcome)
        claims = special if special and rng.random() < 0.8 else _about_outcome(rng, trial, treatment, outcome)
        wanted = rng.random() < 0.5  # most forms are false of any one trial
        claim, holds = rng.choice([each for each in claims if each[1] == wanted] or claims)
        yield capitalised(claim), trial, "maybe" if swapped else "yes" if holds else "no"


def _about_outcome(rng: random.Random, trial: Trial, a: str, o: str) -> Claims:
    effect, b = trial.effects.get(o, SAME), trial.control
    among = rng.choice(["", "", f" in {trial.condition}", f" in people with {trial.condition}"])
    does_not = rng.choice(["does not", "doesn't", "fails to"])
    claims = [
        (f"{a} {rng.choice(['has no effect on', 'does not affect', 'makes no difference to'])} {o}.", effect == SAME),
        (f"{o} did not differ between {a} and {b}.", effect == SAME),
        (f"{o} is {rng.choice(['equally common', 'about the same', 'similar'])} with {a} and {b}.", effect == SAME),
    ]
    for said, more, amount in ((LOWER, "lower", "less"), (HIGHER, "higher", "more")):
        verb, holds, holds_reversed = rng.choice(_VERBS[said]), effect == said, effect == -said
        claims += [
            (f"{a} {verb}s {o}{among}.", holds),
            (f"{rng.choice(['Does', 'Can', 'Will'])} {a} {verb} {o}{among}?", holds),
            (f"{a} {does_not} {verb} {o}{among}.", not holds),
            (f"{o} was {more} with {a} than with {b}.", holds),
            (f"{o} is {more} with {b} than with {a}.", holds_reversed),
            (f"Is {o} {more} with {b} than with {a}?", holds_reversed),
        ]
        if o in HARMS:
            claims += [
                (f"{a} {verb}s the risk of {o}.", holds),
                (f"{a} causes {amount} {o} than {b}.", holds),
                (f"{b} causes {amount} {o} than {a}.", holds_reversed),
                (f"People on {b} are {amount} likely to get {o} than people on {a}.", holds_reversed),
            ]
    if o in HARMS:
        claims += [
            (f"{a} {rng.choice(['prevents', 'protects against', 'helps with', 'eases'])} {o}{among}.", effect == LOWER),
            (f"{a} {rng.choice(['causes', 'leads to', 'worsens', 'can give you'])} {o}.", effect == HIGHER),
            (f"{o} is a side effect of {a}.", effect == HIGHER),
            (f"{a} {rng.choice(['does not', 'will not'])} cause {o}.", effect != HIGHER),
        ]
    if o in BENEFITS:
        claims += [(f"{a} {each} {o}.", effect == HIGHER) for each in ("improves", "speeds")]
        claims += [(f"{a} {each} {o}.", effect == LOWER) for each in ("worsens", "slows", "delays")]
    if o not in AMOUNTS:
        good, aim = (LOWER, f"at preventing {o}") if o in HARMS else (HIGHER, f"for {o}")
        beats = rng.choice(["is superior to", "is better than", "beats", "outperforms", "works better than"])
        trails = rng.choice(["is inferior to", "is worse than", "is less effective than"])
        claims += [(f"{a} {beats} {b} {aim}.", effect == good), (f"{b} {beats} {a} {aim}.", effect == -good)]
        claims += [(f"{a} {trails} {b} {aim}.", effect == -good), (f"{b} {trails} {a} {aim}.", effect == good)]
    return claims


def _special(rng: random.Random, trial: Trial, a: str, o: str) -> Claims:
    """About whatever else the trial has, besides its outcomes one by one."""
    b, condition = trial.control, trial.condition
    if trial.percents:
        return [(f"{a} reduces {o} by {each}%.", each == trial.percents[o]) for each in trial.percents.values()]
    if trial.rates:
        form = rng.choice(["{o} affects {n}% of people on {a}.", "{n}% of patients taking {a} get {o}."])
        return [(form.format(o=o, a=a, n=each), each == trial.rates[o]) for each in trial.rates.values()]
    if trial.subgroups:
        gained, *did_not = trial.subgroups
        return [
            (f"{a} reduces {o} in patients {gained}.", True),
            (f"{a} does not reduce {o} in patients {rng.choice(did_not)}.", True),
            *((f"{a} lowers {o} in patients {each}.", False) for each in did_not),
            (f"{a} lowers {o} in {rng.choice(['all patients', 'everyone'])} with {condition}.", False),
        ]
    if trial.is_effective is not None:
        works = [f"{a} is effective in", f"{a} helps people with", f"{a} works for", f"Is {a} any good for"]
        fails = [f"Is {a} ineffective for", f"{a} is useless for", f"{a} doesn't help with", f"{a} does nothing for"]
        fails += [f"{a} is not an effective treatment for", f"{a} is no better than {b} for"]
        return [
            (f"{opening} {condition}{'?' if opening.startswith('Is ') else '.'}", holds == trial.is_effective)
            for openings, holds in ((works, True), (fails, False))
            for opening in openings
        ]
    if rng.random() < 0.08:
        other = rng.choice([each for each in trial.effects if each != o])
        return [(f"{a} brings down both {o} and {other}.", trial.effects[o] == trial.effects[other] == LOWER)]
    return []
