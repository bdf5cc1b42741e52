"""Ids are text. They get a canonical order here, and are matched from one file to another."""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.arrays import Array
from tcascade.data.numbers import matches
from tcascade.data.table import Column, brief, mask
from tcascade.data.write import unescaped
from tcascade.errors import InputError
from tcascade.progress import log

SPREADSHEET_ERRORS = pa.array(
    ["#N/A", "#NAME?", "#REF!", "#VALUE!", "#DIV/0!", "#NUM!", "#NULL!", "#SPILL!", "#CALC!"]
)
HARD_SPACE = re.compile(r" *[\xa0\u2007\u202f][ \xa0\u2007\u202f]*")  # looks the same as a plain one
MISSING_TOKENS = pa.array(
    [
        "NA",
        "N/A",
        "n/a",
        "NaN",
        "nan",
        "<NA>",
        "NULL",
        "Null",
        "null",
        "None",
        "undefined",
        "\\N",
        "-",
        ".",
        "?",
    ]
)
PLACEHOLDER = (
    r"(deleted|removed|unknown|anonymous|redacted|suspended|missing|unavailable)([ _-]?(user|account))?"
)
BRACKETED_PLACEHOLDER = rf"(?i)^[\[(<]{PLACEHOLDER}[\])>]$"
# 9.02e+17, 1.23457e+06, or a number past a float's precision with a decimal point. R's 1e+05 is exact.
ROUNDED_ID = r"^-?(\d[.,]\d+[eE]\+?(0?[6-9]|1\d|2\d)|\d[eE]\+(1[1-9]|2\d)|\d{16,}\.0+)$"
MIN_ZERO_PADDED_IDS = 5
LEAST_OVERLAP = 0.2  # of the smaller of two sets of ids


@dataclass(frozen=True)
class Ids:
    source: str
    names: pa.Array  # distinct, in canonical order
    codes: Array  # each row's place in `names`

    def text(self) -> Array:
        return self.names.to_numpy(zero_copy_only=False)


def as_text(column: Column) -> pa.ChunkedArray:
    """Cells as the user typed them: whole numbers without a point, formulas without our apostrophe."""
    values = column.values
    if pa.types.is_floating(values.type) and pc.all(pc.equal(values, pc.floor(values))).as_py():
        exact = 2.0 ** (np.finfo(values.type.to_pandas_dtype()).nmant + 1)
        column.refuse(
            mask(pc.greater(pc.abs(values), exact)), "has lost digits as a float; store ids as text"
        )
        values = values.cast(pa.int64())
    values = values.cast(pa.string())
    if not pc.all(pc.string_is_ascii(values)).as_py():  # macOS writes an accent as a character of its own
        distinct = pc.unique(values).drop_null()
        composed = pa.array(
            [HARD_SPACE.sub(" ", unicodedata.normalize("NFC", text)) for text in distinct.to_pylist()],
            pa.string(),
        )
        values = pc.take(composed, pc.index_in(values, distinct))
    return values if column.separator is None else unescaped(values)


def ordered(names: pa.Array) -> pa.Array:
    """Distinct names sorted: by value where all are whole numbers, and otherwise as text."""
    names = pc.unique(names)
    keys = {"text": names}
    if pc.all(pc.ascii_is_decimal(names)).as_py():
        keys = {"length": pc.binary_length(names)} | keys
    return names.take(pc.sort_indices(pa.table(keys), [(key, "ascending") for key in keys]))


def read_ids(column: Column) -> Ids:
    coded = as_text(column.require()).dictionary_encode().combine_chunks()
    errors = mask(pc.is_in(coded.dictionary, SPREADSHEET_ERRORS))
    if errors.any():
        column.refuse(errors[coded.indices.to_numpy()], "is a spreadsheet's error, not an id")
    ids = widened(Ids(column.source, coded.dictionary, coded.indices.to_numpy()), coded.dictionary[:0])
    _refuse_ids(column, ids, _find_rounded_ids(ids.names), "was rounded as a float; export the ids as text")
    return ids


def _refuse_ids(column: Column, ids: Ids, is_invalid: Array, cause: str) -> None:
    """Refuse the first row whose id is marked in `is_invalid`, a mask over `ids.names`."""
    if is_invalid.any() and not column.dialect.as_written:
        column.refuse(is_invalid[ids.codes], f"{cause}, or give --as-written to read it as it is")


def _find_rounded_ids(names: pa.Array) -> Array:
    """Return a mask of the ids in a float's notation, or cut to a spreadsheet's 15 significant digits."""
    is_long = matches(names, r"^\d{17,20}$")
    is_cut = is_long.sum() >= MIN_ZERO_PADDED_IDS and matches(names.filter(is_long), r"^\d{15}0+$").all()
    return matches(names, ROUNDED_ID) | (is_long & is_cut)


def refuse_missing_tokens(column: Column, ids: Ids, remedy: str) -> None:
    """Refuse a cascade id or a category level, such as `NA`, that would merge all the rows that have none."""
    is_missing = mask(pc.is_in(ids.names, MISSING_TOKENS)) | matches(ids.names, BRACKETED_PLACEHOLDER)
    _refuse_ids(column, ids, is_missing, f"stands for a missing value; {remedy}")


def refuse_placeholder_nodes(column: Column, ids: Ids) -> None:
    """Refuse a node id, such as `[deleted]`, that many accounts share. `NA` may be Namibia, so it only warns."""
    is_placeholder = matches(ids.names, rf"{BRACKETED_PLACEHOLDER}|^{PLACEHOLDER}$")
    is_na = mask(pc.equal(ids.names, "NA"))
    is_placeholder |= mask(pc.is_in(ids.names, MISSING_TOKENS)) & matches(ids.names, r"\w") & ~is_na
    cause = "is a placeholder for many nodes; leave its rows out with --exclude-node"
    _refuse_ids(column, ids, is_placeholder, cause)
    if is_na.any() and not column.dialect.as_written:
        log.warning(
            "%s: 'NA' is read as one node; if it means a missing id, see --exclude-node", column.source
        )


def _places(names: pa.Array, among: pa.Array) -> Array:
    return np.array(pc.index_in(names, among).fill_null(-1))


def _loose(names: pa.Array) -> pd.Index:
    """12 for the 12.0 that a tool made of it."""
    return pd.Index(pc.replace_substring_regex(names, r"^(-?\d+)\.0+$", r"\1").to_pandas())


def locate(names: pa.Array, among: pa.Array) -> Array:
    """Where each name is `among` others, or -1."""
    found = _places(names, among)
    spare = np.flatnonzero(np.bincount(found + 1, minlength=len(among) + 1)[1:] == 0)
    if len(spare) and (lost := found < 0).any():
        loose = _loose(among.take(spare))
        single = ~loose.duplicated(keep=False)
        found[lost] = np.append(spare[single], -1)[loose[single].get_indexer(_loose(names.filter(lost)))]
    return found


def match(ids: Ids, known: Ids, kind: str) -> Array:
    """Each row's place among the `known` ids, or -1. Files that barely overlap are a mistake."""
    found = locate(ids.names, known.names)
    shared = int((found >= 0).sum())
    if shared < max(1, LEAST_OVERLAP * min(len(ids.names), len(known.names))):
        theirs = brief(ids.names.filter(found < 0)[:4].to_pylist())
        ours = brief(np.delete(known.text(), found[found >= 0]))
        raise InputError(
            f"{ids.source} and {known.source} have {shared:,} {kind} in common: "
            f"the first has {theirs or 'none'}, and the second {ours}"
        )
    return found[ids.codes]


def widened(ids: Ids, more: pa.Array) -> Ids:
    """The same rows over a canonical list that also has the names in `more`."""
    names = ordered(pa.concat_arrays([ids.names, more]))
    return Ids(ids.source, names, _places(ids.names, names)[ids.codes])
