"""A table as it was found, whatever its format, which can say where in the file a bad value lies."""

import codecs
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.arrays import Array
from tcascade.errors import InputError

Wanted = Mapping[str, str | None]
"""The roles that a reader looks for, each with the column that the user named for it, if any."""

USUAL_NAMES = {
    "cascade": "cascade cascadeid cascadename item itemid meme memeid policy hashtag messageid postid",
    "node": "node nodeid nodename user userid username screenname actor adopter author site state country",
    "time": "time timestamp infectiontime eventtime adoptiontime datetime createdat date year ts t",
    "source": "source sourceid src from fromnodeid origin originnode",
    "target": "target targetid dst to tonodeid destination destinationnode",
    "text": "text content message body title",
    "topic": "topic label category",
    "start": "start starttime startdate",
    "end": "end endtime enddate",
}


@dataclass(frozen=True)
class Dialect:
    """What a file cannot always say about itself. None leaves it to the file."""

    day_first: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    never: tuple[str, ...] = ()  # times that stand for no event
    ignored: tuple[str, ...] = ()  # columns
    as_written: bool = False  # what looks like a code, a stray column or a copy is none
    date_format: str | None = None  # a strptime format
    undirected: bool = False  # each row of an edge list holds in both directions

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal is '.' or ',', not {self.decimal!r}")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except LookupError:
            raise InputError(f"--encoding {self.encoding!r} is not known; use a name such as gbk") from None


@lru_cache(4096)
def plain(name: str) -> str:
    """A column's name without its letter case, spaces, punctuation or a unit in brackets."""
    return re.sub(r"(?<=\S)\s*[(\[].*[)\]]\W*$|[\W_]", "", name).casefold()


def places(header: Sequence[str], role: str, chosen: str | None = None) -> list[int]:
    """The columns that have the most usual of the names for `role`, or else the `chosen` name."""
    if chosen is not None and chosen in header:
        return [k for k, name in enumerate(header) if name == chosen]
    names = [plain(name) for name in header]
    for usual in [plain(chosen)] if chosen else USUAL_NAMES.get(role, role).split():
        if usual and usual in names:
            return [k for k, name in enumerate(names) if name == usual]
    return []


def header_row(rows: Sequence[Sequence[str]], wanted: Wanted) -> tuple[int, int]:
    """How many roles the likeliest header among `rows` names, and its place. Titles may come before it."""
    filled = [[cell for cell in row if cell.strip()] for row in rows]
    enough = min(2, max(map(len, filled), default=0))
    merits = []
    for k, cells in enumerate(filled):
        found = [place for role, chosen in wanted.items() for place in places(cells, role, chosen)[:1]]
        # One usual name in the midst of a table is a value, such as the label "policy".
        value = len(found) == 1 and k > 0 and len(filled[k - 1]) == len(cells) and found != [0]
        merits.append((len(cells) >= enough, 0 if value else len(found)))
    best = max(range(len(rows)), key=merits.__getitem__, default=0)
    return (merits[best][1] if rows else 0), best


def spelled(cell: object) -> str | None:
    """A cell of any type as a CSV would hold it, so that Excel's 12 is "12"."""
    # A larger float has lost digits. It keeps its exponent, so that it is not accepted as an id.
    if isinstance(cell, float) and cell.is_integer() and abs(cell) <= 2**53:
        cell = int(cell)
    # JSON may hold half an emoji.
    return None if cell is None else str(cell).encode(errors="replace").decode()


def is_text(values: pa.ChunkedArray) -> bool:
    return pa.types.is_string(values.type) or pa.types.is_large_string(values.type)


def mask(values: pa.ChunkedArray) -> Array:
    """An Arrow column of truths in NumPy, with the unknown as false."""
    return values.fill_null(False).to_numpy(zero_copy_only=False)


def brief(values: Sequence[object] | Array, most: int = 3) -> str:
    """A few values, short enough for a one-line message."""
    shown = [repr(text if len(text) <= 40 else text[:40] + "...") for text in map(str, values[:most])]
    return ", ".join(shown + ["..."] * (len(values) > most))


@dataclass(frozen=True)
class Column:
    """Cells that know their file and rows. Text is trimmed, and an empty cell is null."""

    source: str
    name: str
    values: pa.ChunkedArray
    rows: Array | None  # as a spreadsheet numbers them; None for an option's value
    dialect: Dialect
    separator: str | None = None  # if the cells come from delimited text
    headings: pa.Array | None = None  # each cell's own column, if they come from a wide table

    def __len__(self) -> int:
        return len(self.values)

    def with_values(self, values: pa.ChunkedArray) -> Self:
        return replace(self, values=values)

    def take(self, which: Array) -> Self:
        """The cells at these places."""
        assert self.rows is not None
        return replace(self, values=self.values.take(which), rows=self.rows[which])

    def refuse(self, bad: Array, cause: str) -> None:
        """If any cell is `bad`, raise an error that names the first."""
        if not bad.any():
            return
        first, more = int(bad.argmax()), int(bad.sum()) - 1
        value = self.values[first].cast(pa.string()).as_py()
        where = self.source if self.rows is None else f"{self.source}, row {self.rows[first]}"
        if self.headings is not None:
            where += f", column {self.headings[first].as_py()!r}"
        what = " ".join(filter(None, [self.name, value and brief([value]), cause]))
        raise InputError(f"{where}: {what}" + (f" ({more:,} more like it)" if more else ""))

    def require(self) -> Self:
        self.refuse(mask(self.values.is_null()), "is empty")
        return self


@dataclass(frozen=True)
class Table:
    source: str
    header: list[str]
    cells: list[pa.ChunkedArray]
    rows: Array
    dialect: Dialect
    separator: str | None = None
    list_columns: tuple[str, ...] = ()  # names of the columns that hold lists, which no reader takes

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, place: int) -> Column:
        return Column(
            self.source, self.header[place], self.cells[place], self.rows, self.dialect, self.separator
        )

    def find(self, role: str, chosen: str | None = None) -> int | None:
        found = places(self.header, role, chosen)
        if any(not self.cells[other].equals(self.cells[found[0]]) for other in found[1:]):
            raise InputError(f"{self.source}: two columns are named {self.header[found[0]]!r}; rename one")
        return found[0] if found else None

    def refuse_repeats(self, names: list[str]) -> None:
        for name in (name for name, count in Counter(names).items() if count > 1):
            raise InputError(f"{self.source}: two columns are named {name!r}; rename one")

    def need(self, role: str, chosen: str | None = None, advice: str = "") -> int:
        place = self.find(role, chosen)
        if place is None:
            what = f"column {chosen!r}" if chosen else f"{role} column"
            raise InputError(f"{self.source}: no {what} among {brief(self.header, 8)}{advice}")
        return place

    def only(self, kept: Array) -> Self:
        """The rows of a mask."""
        if kept.all():
            return self
        return replace(self, cells=[values.filter(kept) for values in self.cells], rows=self.rows[kept])

    def tidied(self) -> Self:
        """Trimmed, and without empty rows, repeats of the header, and ignored or wholly blank columns."""
        header, cells = [name.strip() for name in self.header], [_trimmed(values) for values in self.cells]
        used = [k for k, values in enumerate(cells) if header[k] or values.null_count < len(values)]
        ignored = {k for name in self.dialect.ignored for k in places(header, "", name)}
        used = [k for k in used if k not in ignored]
        header, cells = [header[k] for k in used], [cells[k] for k in used]
        empty, repeated = np.ones(len(self), bool), np.full(len(self), len(cells) > 1)
        for name, values in zip(header, cells, strict=True):
            empty &= mask(values.is_null())
            if repeated.any():
                repeated &= is_text(values) and mask(pc.equal(values.fill_null(""), name))
        return replace(self, header=header, cells=cells).only(~(empty | repeated))


def _trimmed(values: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(values.type):
        values = values.cast(values.type.value_type)
    if pa.types.is_null(values.type):
        return values.cast(pa.string())
    if is_text(values):
        values = pc.utf8_trim_whitespace(values)
        missing = pc.equal(values, "")
    elif pa.types.is_floating(values.type):
        missing = pc.is_nan(values)
    else:
        return values
    return pc.if_else(missing, None, values) if pc.any(missing).as_py() else values
