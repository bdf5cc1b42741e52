"""Numbers as people spell them, with decimal commas and grouped digits."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.arrays import Array
from tcascade.data.table import Column, is_text, mask

MISSING = ["na", "n/a", "#n/a", "nan", "nat", "null", "none", "-", "–", "—", "."]


def matches(values: pa.ChunkedArray, pattern: str) -> Array:
    return mask(pc.match_substring_regex(values, pattern))


def cast(values: pa.ChunkedArray, *types: pa.DataType) -> pa.ChunkedArray | None:
    """The values as the first of `types` that holds them all."""
    for kind in types:
        try:
            values[:100].cast(kind)  # a failing cast is slow, so most are found out on a few values
            return values.cast(kind)
        except pa.ArrowInvalid, pa.ArrowNotImplementedError:
            continue
    return None


def without_missing(column: Column) -> Column:
    """Null for the words that stand for a missing number or date."""
    if not is_text(column.values):
        return column
    words = pa.array(
        {spelling for word in MISSING for spelling in (word, word.upper(), word.title())} | {"NaN", "NaT"}
    )
    missing = pc.is_in(column.values, words)
    return column.with_values(pc.if_else(missing, None, column.values)) if pc.any(missing).as_py() else column


def _spelling(point: str, group: str) -> str:
    whole = rf"(\d+|[1-9]\d{{0,2}}(\{group}\d{{2,3}})*\{group}\d{{3}}|\d{{1,3}}([\pZ'’_]\d{{3}})+)"
    return rf"(?i)^[-+−]?(({whole}(\{point}\d*)?|\{point}\d+)(e[-+]?\d+)?|inf|infinity)$"


def look_like_numbers(values: pa.ChunkedArray) -> Array:
    return matches(values, _spelling(".", ",")) | matches(values, _spelling(",", "."))


def _decimal_mark(column: Column, fractions: bool) -> str:
    values = column.values
    filled = mask(values.is_valid())
    point, comma = (matches(values, _spelling(*marks)) for marks in (".,", ",."))
    column.refuse(filled & ~point & ~comma, "is not a number")
    mark = column.dialect.decimal or ("." if point.sum() >= comma.sum() else ",")
    column.refuse(
        filled & ~(point if mark == "." else comma), f"is not a number with the decimal mark {mark!r}"
    )
    if not column.dialect.decimal and point.sum() == comma.sum():
        commas = matches(values, ",")
        if fractions:
            return "," if commas.any() else "."
        doubtful = commas if commas.any() or column.separator != ";" else matches(values, r"\.")
        column.refuse(doubtful, "could be a fraction or thousands: give --decimal , or --decimal .")
    return mark


def exact_numbers(column: Column, fractions: bool = False) -> pa.ChunkedArray:
    """int64 if every value is whole, and else float64. `fractions` says that thousands are unlikely."""
    values = column.values
    if not is_text(values):
        found = cast(values, *([] if pa.types.is_floating(values.type) else [pa.int64()]), pa.float64())
        column.refuse(np.full(len(column), found is None), "is not a number")
        return found
    if column.dialect.decimal != "," and column.separator != ";":
        found = cast(values, pa.int64(), pa.float64())
        if found is not None and not _rounded(found).any():
            return found
    mark = _decimal_mark(column, fractions)
    values = pc.replace_substring_regex(values, r"^\+|[\pZ'’_" + ("," if mark == "." else ".") + "]", "")
    values = pc.replace_substring(pc.replace_substring(values, mark, "."), "−", "-")
    found = cast(pc.replace_substring_regex(values, r"(\d)\.0*$", r"\1"), pa.int64(), pa.float64())
    if not fractions:
        lost = _rounded(found) & matches(values, r"^-?\d{16,}(\.\d*)?$")
        column.refuse(
            lost, "has more digits than can be kept: use whole numbers below 9e18, or subtract a start"
        )
    return found


def _rounded(numbers: pa.ChunkedArray) -> Array:
    if pa.types.is_integer(numbers.type):
        return np.zeros(len(numbers), bool)
    return mask(pc.and_(pc.greater(pc.abs(numbers), 2.0**53), pc.is_finite(numbers)))


def read_numbers(column: Column, fractions: bool = False) -> Array:
    """Floats, with NaN for a missing one."""
    numbers = exact_numbers(without_missing(column), fractions).cast(pa.float64(), safe=False)
    return numbers.to_numpy(zero_copy_only=False)
