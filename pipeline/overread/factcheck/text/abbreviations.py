"""Abbreviations that a text defines, as in "coronary heart disease (CHD)"."""

import re

_IN_BRACKETS = re.compile(r"\((?=[\w-]*[A-Z])([^\W_][\w-]{1,9})[);,]")
_MOST_CHARACTERS = 100  # of a long form


def defined_in(text: str) -> dict[str, str]:
    found = {}
    for match in _IN_BRACKETS.finditer(text):
        before = re.split(r"[.;:()]\s", text[max(0, match.start() - _MOST_CHARACTERS) : match.start()])[-1]
        if long_form := _long_form(match[1], before.rstrip()):
            found[match[1]] = long_form
    return found


def spelled_out(text: str, definitions: dict[str, str], once: bool = False) -> str:
    """With the long form beside each use of an abbreviation, or beside its first."""
    for short, long_form in definitions.items():
        use = rf"(?<![\w(]){re.escape(short)}\b"
        text = re.sub(use, f"{long_form} ({short})".replace("\\", ""), text, count=int(once))
    return text


def _long_form(short: str, before: str) -> str | None:
    """The shortest ending that has the letters in order, the first at a word's start (Schwartz and Hearst, 2003)."""
    letters, lowered = [letter for letter in short.lower() if letter.isalnum()], before.lower()
    at = len(lowered)
    for letter in reversed(letters[1:]):
        at = lowered.rfind(letter, 0, max(at, 0))
    starts = [word.start() for word in re.finditer(rf"\b{re.escape(letters[0])}", lowered[: max(at, 0)])]
    long_form = before[starts[-1] :] if starts else ""
    is_plausible = len(short) < len(long_form) and len(long_form.split()) <= min(len(short) + 5, 2 * len(short))
    return long_form if is_plausible else None
