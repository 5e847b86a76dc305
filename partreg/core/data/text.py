"""What text in a column stands for: a number, a date, a bracket of numbers, or a plain label."""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

_NUMBER_OR_DATE = re.compile(
    r"[-+−(<>$€£¥\s]*[.,]?\d[\d.,'’_:/T\s+-]*([eE][-+]?\d+)?[\s%$€£¥)Z]*"
    r"|(\d{1,2}\.?[- ])?[A-Z][a-z]{2,8}[- ](\d{1,2},? )?\d{4}"
    # Quarters, months, weeks and half-years as Stata, pandas and spreadsheets write them.
    r"|(?i:(1[6-9]|20)\d\d[- ]?[qmwh]\d\d?|q[1-4][-/ ]?(1[6-9]|20)\d\d)"
    r"|\d{4}[年년] ?\d\d?[月월]( ?\d\d?[日일])?"
)
_DATE_WORDS = re.compile(
    r"(?<![a-z])(jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?"
    r"|sep(t|tember)?|oct(ober)?|nov(ember)?|dec(ember)?|[ap]\.?m|utc|gmt|[ecmp][sd]t|ces?t"
    r"|(mon|tue|wed|thu|fri|sat|sun)(s?day|nesday|rsday|urday)?(?=.*\d\d\d\d))(?![a-z])",
    re.IGNORECASE,
)
_DATE_FILLER = re.compile(r"([\d\s.,:/'+-]|(?<=\d)(st|nd|rd|th|T)|of|at)+")
_AMOUNT = r"[$€£¥]?(-?(?:\d[\d,]*\.?\d*|\.\d+|inf))\s?([km](?![a-z]))?"
_UNIT = r"\s?(?:%|[a-z/]{1,8})??\s?"
_BETWEEN = re.compile(
    rf"[\[(]?{_AMOUNT}{_UNIT}(?:[-–—]|to|(?<=[\df]),(?=.*[\])]))\s?<?{_AMOUNT}{_UNIT}[\])]?"
)
_BELOW = re.compile(
    rf"(?:<=?|≤|under|below|less than|up to)\s?{_AMOUNT}{_UNIT}"
    rf"|{_AMOUNT}{_UNIT}(?:or|and) (?:less|under|below|younger|fewer)"
)
_ABOVE = re.compile(
    rf"(?:>=?|≥|over|above|more than)\s?{_AMOUNT}{_UNIT}"
    rf"|{_AMOUNT}{_UNIT}(?:\+{_UNIT}|(?:or|and) (?:more|over|above|older|up))"
)
# More labels than this are identifiers, and not worth reading one by one.
MOST_BRACKETS = 200


def tidy(text: str) -> str | None:
    """Return text without surrounding spaces and with composed accents, or None if it is blank."""
    return unicodedata.normalize("NFC", text).strip() or None


def _amounts(match: re.Match[str]) -> list[float]:
    parts, sizes = match.groups(), {None: 1, "k": 1e3, "m": 1e6}
    pairs = zip(parts[::2], parts[1::2], strict=True)
    return [float(digits.replace(",", "")) * sizes[size] for digits, size in pairs if digits]


def _bracket(text: str) -> tuple[float, float] | None:
    """Return what orders a label such as 18-24, <25 or 65+, or None if it is no bracket."""
    text = text.casefold()
    if match := _BETWEEN.fullmatch(text):
        low, high = _amounts(match)
        # 2020-01 is a month.
        return (low, high) if low <= high else None
    if match := _BELOW.fullmatch(text):
        return -float("inf"), _amounts(match)[0]
    if match := _ABOVE.fullmatch(text):
        return _amounts(match)[0], float("inf")
    return None


def is_number_or_date(text: str) -> bool:
    """Tell whether text reads as one number, date or time."""
    rest, words = _DATE_WORDS.subn(" ", text)
    if words and re.search(r"\d", rest) and _DATE_FILLER.fullmatch(rest):
        # Apr 24 - May 21 is a season.
        return " - " not in text or bool(re.search(r"\d{4}", text))
    return bool(_NUMBER_OR_DATE.fullmatch(text)) and _bracket(text) is None


def bracket_order(levels: Sequence[Any]) -> list[int] | None:
    """Return the order of labels by their numbers, if most are brackets. Other labels go last."""
    if len(levels) > MOST_BRACKETS or not all(isinstance(level, str) for level in levels):
        return None
    texts = [level.strip() for level in levels]
    keys = [_bracket(text) for text in texts]
    if not any(keys):
        return None
    keys = [(float(t),) * 2 if t.isdecimal() else key for t, key in zip(texts, keys, strict=True)]
    if 2 * sum(map(bool, keys)) <= len(keys):
        return None
    return sorted(range(len(keys)), key=lambda place: keys[place] or (float("inf"),) * 2)
