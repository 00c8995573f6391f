"""Put a sentence's statistics into words, since a small model reads "not significant" far better than "P=0.47"."""

import re

SIGNIFICANCE = 0.05

_NUMBER = r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)"
_SIGNS = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{MIDDLE DOT}\N{THIN SPACE}\N{NO-BREAK SPACE}", "--.  ")
_SPREAD = re.compile(rf" ?(?:±|\+/-) ?{_NUMBER}| ?[(\[](?:SD|SE|SEM|IQR|range)\b[^()\[\]]*[)\]]")
_P_VALUE = re.compile(rf"(?i)\bp(?:[ -]?values?)? ?([=<>≤≥]+) ?({_NUMBER})(?: ?[x\u00d7] ?10\S*\d|e-\d+)?")
_INTERVAL = re.compile(
    rf"(?i)[,;]? ?(?P<opens>[(\[])?(?:9\d(?:\.\d)? ?(?:%|percent) ?)?"
    r"(?:confidence intervals?|\bC\.?I\b)(?: ?[(\[]CI[)\]])?"
    rf"[ ,:=]*(?P<inner>[(\[])?(?P<low>{_NUMBER})%? ?(?:to|-|,) ?(?P<high>{_NUMBER})%?(?(inner)[)\]]?)(?(opens)[)\]]?)"
)
_RATIO_NAME = r"(?:(?i:ratios?|relative risks?)|\ba?(?:HR|OR|RR|IRR)s?\b)"
_RATIO = re.compile(rf"({_RATIO_NAME}[^\d;.]{{0,70}}?)(?<![\w-])(\d+\.\d+)(?![\d%])")
_FURTHER_RATIO = re.compile(r"(, | and )(\d\.\d+)(?= for )")
_PAIR = re.compile(
    rf"(?<![\w./])(?P<one>{_NUMBER})(?P<between>%?[^\d;.]{{0,45}}?\b(?:vs\.?|versus|against|compared (?:with|to)) )"
    rf"(?P<other>{_NUMBER})(?![\d/])"
)
_PERCENT = re.compile(
    rf"(?<![\w.])(?P<one>{_NUMBER})(?P<between>%[^%;]{{0,70}}?\band\b[^%;]{{0,25}}?)(?<![\w.])(?P<other>{_NUMBER})(?=%)"
)
_AMOUNT = re.compile(
    rf"(?<![\w.])(?P<one>{_NUMBER})(?P<between> (?P<unit>[a-zA-Z/]+) (?:with|in|for) [^\d;.]{{0,50}}? and )"
    rf"(?P<other>{_NUMBER})(?= (?P=unit)\b)"
)


def in_words(sentence: str) -> str:
    text = _SPREAD.sub("", sentence.translate(_SIGNS))
    is_about_ratios = re.search(_RATIO_NAME, text) is not None
    text = _INTERVAL.sub(lambda interval: f", {_significance(_excludes_no_effect(interval, is_about_ratios))}", text)
    text = _P_VALUE.sub(lambda value: _significance(_is_small(value)), text)
    text = re.sub(r"\b((?:not )?significant)[,;] (?:not )?significant", r"\1", text)
    if is_about_ratios:
        return _FURTHER_RATIO.sub(_with_direction, _RATIO.sub(_with_direction, text))
    for pair in (_PAIR, _PERCENT, _AMOUNT):
        compared, count = pair.subn(_compared, text)
        if count:
            return compared
    return text


def reports_only_no_effect(text: str) -> bool:
    """Whether it has a p-value or an interval, and none that is significant."""
    worded = in_words(text)
    return worded.count("not significant") > text.count("not significant") and not re.search(
        r"(?<!not )\bsignificant", worded
    )


def _significance(holds: bool) -> str:
    return "significant" if holds else "not significant"


def _is_small(p_value: re.Match[str]) -> bool:
    relation, value, has_exponent = p_value[1], float(p_value[2]), p_value.end() > p_value.end(2)
    return has_exponent or (relation[0] not in ">≥" and value <= SIGNIFICANCE)


def _excludes_no_effect(interval: re.Match[str], is_of_ratio: bool) -> bool:
    low, high = sorted(map(float, (interval["low"], interval["high"])))
    no_effect = 1 if is_of_ratio and low > 0 else 0
    return not low <= no_effect <= high


def _with_direction(ratio: re.Match[str]) -> str:
    is_null = re.match(r"\W{0,3}not significant", ratio.string[ratio.end() :])
    return ratio[0] if is_null else f"{ratio[0]} ({'reduced' if float(ratio[2]) < 1 else 'increased'})"


def _compared(pair: re.Match[str]) -> str:
    one, other = abs(float(pair["one"])), abs(float(pair["other"]))
    if one == other:
        return pair[0]
    first, second = ("only", "fully") if one < other else ("fully", "only")
    return f"{first} {pair['one']}{pair['between']}{second} {pair['other']}"
