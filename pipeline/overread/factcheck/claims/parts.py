"""Cut a statement into the claims that it makes, by rule. Where the grammar is in doubt it is left whole."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from overread.factcheck.claims.grammar import BARE_VERB, EFFECT, PAST_VERB, PLAIN_VERB, subject, subject_span
from overread.factcheck.text.sentences import sentences

MOST_WORDS_OF_AN_ITEM = 5

_CARER = "doctor|physician|pharmacist|provider|professional|clinician"
_PLEASANTRIES = (
    r"(?:that's |that is |what )?(?:an? )?(?:great|good|excellent) question",
    r"sure|certainly|of course|absolutely|yes|no|hello|hi",
    r"(?:thanks?|(?:i )?hope (?:this|that)|let me know|feel free|happy to help|i(?:'m| am) (?:not a|an ai|sorry))\b.*",
    rf"(?:please |always |be sure to |you should )*(?:talk|speak|consult|ask|see|check with)\b.*\b(?:{_CARER})\b.*",
    r"here(?:'s| is| are)\b[^:]*:?",
    r".*\bnot medical advice\b.*",
)
_PLEASANTRY = re.compile(rf"(?i)(?:{'|'.join(_PLEASANTRIES)})\W*")
_PRONOUN = re.compile(
    r"(?i)(?:it|they|(?:this|the) (?:drug|medication|medicine|treatment|vaccine))(?= )(?! is \w+ that)"
)
_JOINT = r",? (?:and|but|yet|while|whereas) |; "
_SUBORDINATE = re.compile(r"\b(?:that|which|who|whose|when|if|because|between)\b")
_FIXED_PAIRS = re.compile(
    r"(?i)head and neck|signs and symptoms|nose,? and throat|foot and mouth|\band (?:its|their)\b"
)
_OBJECTS = re.compile(
    rf"(?P<lead>.+? {EFFECT} (?:both )?(?:(?:the )?(?:risks?|incidence|rates?) of |(?:[\w-]+ ){{1,3}}in )?)"
    r"(?P<items>[^()]+?(?:,| and) [^()]+?)(?P<tail>(?: (?:in|among|after|by|compared|more than|better than) .*)?)"
)
_LACKS_A_NOUN = re.compile(r"^(?!survival|withdrawal)\w+(?:al|ic|ive|ous|-term|-)$")  # "maternal and perinatal outcome"
_ASKS_WITH_DO = re.compile(r"(?i)(?P<helper>does|do|did) (?P<rest>[^?]+)\?")


class Part(NamedTuple):
    text: str  # whole in itself
    start: int  # of the sentence that makes it
    end: int


def split(statement: str) -> list[Part]:
    whole = [Part(statement, 0, len(statement))]
    if question := _ASKS_WITH_DO.fullmatch(statement):
        asked = [f"{question['helper']} {claim}?" for claim in _claims_in(question["rest"])]
        return [Part(text, 0, len(statement)) for text in asked] if len(asked) > 1 else whole
    if statement.endswith("?") and not re.search(r"(?i)\b(?:you|your|i)\b[^.!?]*\?$", statement):
        return whole  # the sentences before it only set the scene
    parts, last_subject = [], ""
    for start, end in sentences(statement):
        sentence = re.sub(r"^(?:[-*•]|\d+[.)])\s*", "", statement[start:end])
        if _PLEASANTRY.fullmatch(sentence) or sentence.endswith("?") or not sentence:
            continue
        sentence = _with_subject(sentence.rstrip(".! "), last_subject)
        last_subject = subject(sentence) or last_subject
        parts += [Part(f"{claim}.", start, end) for claim in _claims_in(sentence)]
    is_unchanged = len(parts) == 1 and (parts[0].start, parts[0].end) == (0, len(statement))
    return whole if is_unchanged or not parts else parts


def _with_subject(sentence: str, last_subject: str) -> str:
    """With a pronoun for a subject replaced by the subject of the sentence before."""
    start = (subject_span(sentence) or (0, 0))[0]
    pronoun = _PRONOUN.match(sentence, start) or re.search(
        rf"\bit(?= (?:{PLAIN_VERB}|{PAST_VERB}))", sentence[: start + 40]
    )
    if not pronoun or not last_subject:
        return sentence
    return sentence[: pronoun.start()] + last_subject + sentence[pronoun.end() :].replace(" also ", " ", 1)


def _claims_in(sentence: str) -> list[str]:
    sentence = re.sub(r"\bnot only (.+?),? but (?:also )?", r"\1 and ", sentence)
    return [claim for clause in _clauses(sentence) for claim in _for_each_object(clause)]


def _clauses(sentence: str) -> Iterator[str]:
    """At "and" or "but" before a verb, or before a subject with a verb of its own."""
    while span := subject_span(sentence):
        first_verb = sentence[span[1] + 1 :]
        like_the_first = next((form for form in (BARE_VERB, PAST_VERB) if re.match(form, first_verb)), PLAIN_VERB)
        verb = f"(?:{PLAIN_VERB}|{like_the_first})"
        joint = re.compile(rf"(?:{_JOINT}|, (?={verb}))(?=(?P<subject>(?:[\w-]+ ){{0,3}}?){verb})").search(
            sentence, span[1]
        )
        if not joint or _SUBORDINATE.search(sentence, 0, joint.start()):
            break
        yield sentence[: joint.start()]
        rest = sentence[joint.end() :]
        own_subject = sentence[slice(*span)]
        sentence = _with_subject(rest, own_subject) if joint["subject"] else f"{sentence[: span[1]]} {rest}"
    yield sentence


def _for_each_object(clause: str) -> list[str]:
    """As in "reduces pain, fever and nausea in adults"."""
    found = _OBJECTS.fullmatch(clause)
    if not found or " and " not in found["items"] or _FIXED_PAIRS.search(clause) or _SUBORDINATE.search(clause):
        return [clause]
    items = re.split(r",? and |, ", found["items"])
    share_their_end = _LACKS_A_NOUN.search(items[-2]) or (items[0].startswith("the ") and " of " in items[-1])
    has_inner_list = re.search(r"\b(?:with|to|than|of|via|through)\b", " ".join(items[:-1]))
    is_list = not (share_their_end or has_inner_list) and all(
        len(each.split()) <= MOST_WORDS_OF_AN_ITEM for each in items
    )
    lead = found["lead"].replace(" both ", " ")
    is_active = (subject_span(lead + "x") or (0, 0))[1] > 0 and not re.search(r"\b(?:is|are|was|were)\b", lead)
    return [f"{lead}{item}{found['tail']}" for item in items] if is_list and is_active else [clause]
