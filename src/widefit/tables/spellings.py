"""What the text of a cell means: a number, however it is written, a missing value, or a word."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from widefit._core.arrays import Array
from widefit.tables.cells import MISSING, NIL, NUMBER, WORD, Cells

_MISSING = ["", "na", "n/a", "n.a.", "nan", "-nan", "<na>", "null", "missing", "#n/a", "\\n", ".", "?"]
_MISSING += ["#value!", "#div/0!", "#ref!", "#name?", "#num!", "#null!", "#spill!", "#calc!"]  # a spreadsheet's errors
_NIL = ["none", "-", "--", "\N{EN DASH}", "\N{EM DASH}", "\N{MINUS SIGN}"]
_SAMPLED = 2000
_PLAIN = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
COMMA_DECIMAL = r"^[+-]?(\d*|[1-9]\d{0,2}([. \x{a0}\x{202f}]\d{3})+),\d+([eE][+-]?\d+)?$"
COMMA_THOUSANDS = r"^[+-]?[1-9]\d{0,2}(,\d{3})+(\.\d+)?$"
POINT_THOUSANDS = r"^[+-]?[1-9]\d{0,2}\.\d{3}$"


def mask(flags: pa.Array) -> Array:
    return np.array(flags.to_numpy(zero_copy_only=False), dtype=bool)


def matches(text: pa.Array, pattern: str) -> Array:
    return mask(pc.match_substring_regex(text, pattern))


def _plain_numbers(text: pa.Array) -> Array:
    """Trimming finds the likely numbers several times faster than the pattern, which settles any doubt."""
    numbers = np.full(len(text), np.nan)
    likely = mask(pc.equal(pc.ascii_ltrim(text, "0123456789.+-eE"), "")) & mask(pc.not_equal(text, ""))
    try:
        numbers[likely] = pc.cast(text.filter(likely), pa.float64())
    except pa.ArrowInvalid:
        plain = matches(text, _PLAIN)
        numbers[plain] = pc.cast(text.filter(plain), pa.float64())
    return numbers


def _read_commas(text: pa.Array, decimal_commas: bool, has_fractions: bool) -> Array:
    """Commas are decimal marks or thousands if the table shows which. If not, these cells stay words."""
    decimal, thousands = matches(text, COMMA_DECIMAL), matches(text, COMMA_THOUSANDS)
    only_decimal, only_thousands = (decimal & ~thousands).any(), (thousands & ~decimal).any()
    if decimal_commas or (only_decimal and not only_thousands and not has_fractions):
        ungrouped = pc.replace_substring_regex(text, r"[^\d,eE+-]", "")
        return np.where(decimal, _plain_numbers(pc.replace_substring(ungrouped, ",", ".")), np.nan)
    if not only_decimal and (has_fractions or only_thousands):
        return np.where(thousands, _plain_numbers(pc.replace_substring(text, ",", "")), np.nan)
    return np.full(len(text), np.nan)


def _meanings(spellings: pa.Array, others: Array, decimal_commas: bool) -> tuple[Array, Array]:
    """Each spelling's number and kind. `others` are the rest of the table's numbers."""
    text = (
        spellings if pc.all(pc.string_is_ascii(spellings)).as_py() else pc.replace_substring(spellings, "\u2212", "-")
    )
    numbers = _plain_numbers(text)
    if decimal_commas:
        numbers[matches(text, POINT_THOUSANDS)] = np.nan
    commas = mask(pc.match_substring(text, ","))
    if commas.any():
        has_fractions = any((np.modf(part)[0] ** 2 > 0).any() for part in (numbers, others[:100, :1000]))
        numbers[commas] = _read_commas(text.filter(commas), decimal_commas, has_fractions)
    kinds, lowered = np.where(np.isnan(numbers), WORD, NUMBER).astype(np.int8), pc.ascii_lower(spellings)
    for kind, words in ((MISSING, _MISSING), (NIL, _NIL)):
        kinds[mask(pc.is_in(lowered, pa.array(words, pa.large_string())))] = kind
    return numbers, kinds


def with_text(numbers: Array, rows: Array, columns: Array, text: Any, decimal_commas: bool = False) -> Cells:
    """Cells from a matrix and the text of the cells at these places, whose numbers are written into the matrix."""
    listed = pa.concat_arrays([pa.array([""], pa.large_string()), pc.utf8_trim_whitespace(text)])
    spellings, places = listed, np.arange(1, len(listed), dtype=np.int32)
    if len(listed) <= _SAMPLED or len(listed[-_SAMPLED:].unique()) < _SAMPLED:  # IDs alone have no repeats to merge.
        encoded = listed.dictionary_encode()
        spellings, places = encoded.dictionary, encoded.indices.to_numpy()[1:]
    values, kinds = _meanings(spellings, numbers, decimal_commas)
    numbers[rows, columns] = values[places]
    codes = sparse.csc_array((places, (rows, columns)), shape=numbers.shape)
    return Cells(numbers, codes, spellings, kinds)
