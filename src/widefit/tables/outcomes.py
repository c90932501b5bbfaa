"""The words by which people say that something happened: which of two labels is the case, or the event."""

import re
from collections.abc import Sequence

_HAPPENED = re.compile(
    r"1|true|t|yes|y|\+|pos(itive)?|present|events?|dead|died|deceased|death|expired|dod|failed|failure"
    r"|relapsed?|recurred|recurrence|progress(ed|ion)|recurred/progressed|dead with tumou?r"
)
_DID_NOT = re.compile(
    r"0|false|f|no|n|none|-|neg(ative)?|absent|censor(ed)?|alive|living|survived|ned"
    r"|(disease|event|relapse|recurrence|progression)[ _-]?free|alive or dead tumou?r free"
)
_CASE = re.compile(r"\b(cases?|diseased?|patients?|affected|sick|tumou?rs?|cancer|malignant|treated|mutant|high)\b")
_CONTROL = re.compile(
    r"\b(c(o?n)?t(ro?l?|l)s?|cont?|hc|normals?|healthy|well|benign|placebo|vehicle|sham|wild[ -]?type|wt|low|free)\b"
)
_NOT_BEFORE = r"(?:no[nt]?|un|in|ab?|never|without)[ _.-]?"
_NOT_AFTER = r"[ _.-]?(?:free|less|neg(?:ative)?|absent)"


def _happened(label: str) -> bool | None:
    label = re.sub(r"^([01]):.*", r"\1", label)  # cBioPortal writes 1:DECEASED.
    return True if _HAPPENED.fullmatch(label) else False if _DID_NOT.fullmatch(label) else None


def _negates(label: str, other: str) -> bool:
    """A single letter is a code, so that AB is not the opposite of B."""
    word = re.escape(other)
    return len(other) > 1 and bool(re.fullmatch(f"{_NOT_BEFORE}{word}|{word}{_NOT_AFTER}", label))


def event_codes(labels: Sequence[str]) -> dict[str, bool] | None:
    """Whether each label is the event, or None if the labels do not settle it."""
    if set(labels) == {"1", "2"}:  # as in R's survival package
        return {"1": False, "2": True}
    codes = {}
    for label in labels:
        negated = any(_negates(label, other) and _happened(other) for other in labels)
        happened = False if negated else _happened(label)
        if happened is None:
            return None
        codes[label] = happened
    return codes


def names_the_survivors(column: str) -> bool:
    """Such a column holds 1 for the event in some studies, and for its absence in others."""
    return bool(re.search(r"cens|cnsr|alive|living|surviv(?!al.)|free$", column, re.IGNORECASE))


def _leaning(label: str, other: str) -> int:
    """Above zero for a label that is worded as a case, and below for a control."""
    if _negates(label, other):  # Abnormal is a case, and non-responder is not.
        return 3 if _leaning(other, "") < 0 else -3
    if (happened := _happened(label)) is not None:
        return 2 if happened else -2
    words = re.sub(r"[_\d]", " ", label)
    return -1 if _CONTROL.search(words) or re.match(r"(no[nt]?|without)\b", words) else int(bool(_CASE.search(words)))


def case_class(labels: Sequence[str]) -> int | None:
    """Which of two labels their wording marks as the case. Words that both begin with, as in ER+ and ER-, are left."""
    shared = re.match(r"(.+)(?:[ _.:]|\b(?=[+-])).+\n\1(?:[ _.:]|(?=[+-])).", "\n".join(labels))
    for a, b in [labels, *([[label[len(shared[1]) :].lstrip(" _.:") for label in labels]] if shared else [])]:
        if (first := _leaning(a, b)) != (second := _leaning(b, a)):
            return int(second > first)
    return None
