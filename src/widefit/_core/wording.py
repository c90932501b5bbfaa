"""Wording that many messages share."""

from collections.abc import Iterable
from difflib import get_close_matches
from typing import SupportsInt


def listing(names: Iterable[object], limit: int = 5) -> str:
    """The first few names, quoted, and a count of the rest."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def counted(count: SupportsInt, noun: str) -> str:
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"


def brief(value: float) -> str:
    """Three digits, without an exponent for the thousands and millions."""
    return f"{value:,.0f}" if 999.5 <= abs(value) < 1e9 else f"{value:.3g}"


def suggestion(word: str, options: Iterable[str]) -> str:
    """A sentence with the options nearest to a misspelt word, or with the first few when none is near."""
    by_folded = {option.casefold(): option for option in options}
    near = get_close_matches(word.casefold(), by_folded, n=3)
    if near:
        return f"Did you mean {listing(by_folded[match] for match in near)}?"
    return f"The choices are {listing(by_folded.values(), 20)}."
