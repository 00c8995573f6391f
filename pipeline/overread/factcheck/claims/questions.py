"""Tell questions from statements, and those that a yes or no can answer from the rest."""

import re

_HELPER = r"(?:is|are|was|were|does|do|did|can|could|should|will|would|has|have|may|must)(?:n't)?"
_OPENS_WITH_HELPER = re.compile(rf"(?i){_HELPER}\s")
_OPEN_WORD = r"(?:what|which|who|whom|whose|when|where|why|how)"
# "When given early, does it work?" is a yes or no question.
_ASKS_OPENLY = re.compile(
    rf"(?i)(?:^|[.:,!?] +)(?:(?:in|for|at|by|to|on|with) )?{_OPEN_WORD}\b(?![^?]*[,:.] +{_HELPER} )[^?.]*\?"
    rf"|^(?:{_OPEN_WORD} {_HELPER}|how (?:much|many|long|often))\b[^.,]*$"
)
_OFFERS_A_CHOICE = re.compile(
    r"(?i)\bor\b[^?]* (?:better|best|safer|worse|more \w+|superior)\b(?![^?]*\b(?:than|to)\b)[^?]*\?"
)
_ORDERS = re.compile(r"(?i)(?:please )?(?:explain|describe|summari[sz]e|tell me|list the|name the|compare the) ")


def is_question(text: str) -> bool:
    return "?" in text or _OPENS_WITH_HELPER.match(text) is not None


def is_open_question(text: str) -> bool:
    """Whether it asks for something other than a yes or a no. A paragraph that merely holds a question does not."""
    if re.search(r"\? +\S.*[.!]$", text):
        return False
    return bool(_ASKS_OPENLY.search(text) or _OFFERS_A_CHOICE.search(text) or _ORDERS.match(text))


def as_statement(text: str) -> str:
    """Near enough for a model: "Does zinc help?" is "zinc help.". Other questions are left as they are."""
    statement, count = re.subn(r"(?i)(^|[:.] +)(?:does|do|did|is it (?:true|the case) that) ", r"\1", text, count=1)
    return statement.replace("?", ".") if count else text
