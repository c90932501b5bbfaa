"""Comparing names and labels as people do, and knowing the names that columns of IDs have."""

import fnmatch
import re
import unicodedata
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from widefit._core.arrays import Array

_PERSON = r"subject|patient|participant|individual|donor"
_ID = r"(?:(?:uu)?id|bar ?code)"
_QUALIFIED = r"(?:.+[ _.-])?"  # Exports from a database put the name of its table first, as in cases.case_id.
_SUBJECT_ID = rf"{_QUALIFIED}(?:{_PERSON}|case)[ _.-]?{_ID}"
SUBJECT_NAME = rf"(?:{_PERSON})(?:[ _.-]?(?:no|number))?|{_SUBJECT_ID}"
# Away from the first column only these count, for genes have names such as NO and INDEX.
_SURE_ID_NAME = rf"id|{_QUALIFIED}sample[ _.-]?{_ID}|{_SUBJECT_ID}"
ID_NAME = rf"#?(?:(?:sample|row|case|record)[ _.-]?)?(?:i?id|name|no|number)s?|samples?|index|row|{SUBJECT_NAME}"
POSSIBLE_ID_NAME = rf"{ID_NAME}|\w+[ _.-](?:id|no|number)"
ROW_NUMBER_NAME = r"|index|level_0|rows?(?:[ _.-]?(?:no|number|name|id)s?)?|x|n|nr?o?\.?|#|\.\.\.1"


def is_named(name: str, pattern: str) -> bool:
    return bool(re.fullmatch(pattern, name, re.IGNORECASE))


def id_like_columns(names: Sequence[str] | Array, also: Iterable[str] = ()) -> list[int]:
    """The columns that are surely named as IDs, or have one of the other names in any letter case."""
    wanted = {name.casefold() for name in also if name}
    return [
        j
        for j, name in enumerate(map(str.casefold, names))
        if name in wanted or (name.endswith(("id", "code")) and is_named(name, _SURE_ID_NAME))
    ]


def folded(name: str) -> str:
    return (name if name.isascii() else unicodedata.normalize("NFKC", name)).casefold()


def fit_pattern(names: Iterable[str], pattern: str) -> Array:
    """Which names fit, in any letter case, where * is any text and ? any character. None fits what has neither."""
    fits = re.compile(fnmatch.translate(folded(pattern).replace("[", "[[]"))).match
    is_pattern = "*" in pattern or "?" in pattern
    return np.array([is_pattern and bool(fits(folded(name))) for name in names], dtype=bool)


def canonical(label: str) -> str:
    """What is the same for Male, male and "Male.", or 1 and 1.0. Alleles such as Aa and aa stay apart."""
    label = unicodedata.normalize("NFKC", label)
    if re.fullmatch(r"-?\d+\.0*", label):
        return label.partition(".")[0]
    label = re.sub(r"(?<=[^\W\d]{2})\.$", "", label)
    return label if re.fullmatch(r"(([a-z])/?\2)+", label, re.IGNORECASE) else label.casefold()


def numbered_repeats(names: Array) -> Array:
    """The second `a` becomes `a (2)`."""
    if len(set(names)) == len(names):
        return names
    names, seen = names.copy(), dict.fromkeys(names, 1)
    for j in np.flatnonzero(pd.Index(names, dtype=object).duplicated()):
        name = names[j]
        while names[j] in seen:
            seen[name] += 1
            names[j] = f"{name} ({seen[name]})"
        seen[names[j]] = 1
    return names


def match_names(wanted: Array, present: Array) -> Array:
    """The position of each wanted name, or -1. Letter case counts only where it tells two names apart."""
    found = pd.Index(present, dtype=object).get_indexer(pd.Index(wanted, dtype=object))
    if (found < 0).any():
        theirs, sought = (pd.Index(list(map(folded, names)), dtype=object) for names in (present, wanted))
        alone = np.flatnonzero(~theirs.duplicated(keep=False))
        loose = np.append(alone, -1)[theirs[alone].get_indexer(sought)]
        found = np.where((found < 0) & ~sought.duplicated(keep=False), loose, found)
    return found


def _as_rewritten(name: str) -> str:
    """R turns 1005_at into X1005_at and TCGA-AB into TCGA.AB, and a spreadsheet turns 01005 into 1005."""
    return re.sub(r"^x?0*(?=[\d_.])", "", re.sub(r"[^\w.]", ".", name.casefold()))


def rewritten_match(wanted: Iterable[str], present: Iterable[str]) -> str:
    """A sentence about the first wanted name that differs from a present one only as programs rewrite names."""
    by_form = {_as_rewritten(name): name for name in present}
    for name in wanted:
        if (near := by_form.get(_as_rewritten(name), name)) != name:
            return f" {name!r} nearly matches {near!r}; R and spreadsheets rewrite names so. Spell them alike."
    return ""
