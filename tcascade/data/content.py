"""What cascades are about and what nodes like: text, topic mixes, labels and preferences."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tcascade.arrays import Array
from tcascade.data.ids import Ids, as_text, match, read_ids, refuse_missing_tokens
from tcascade.data.numbers import look_like_numbers, matches, read_numbers, without_missing
from tcascade.data.table import Column, Table, brief, is_text, mask, plain
from tcascade.data.unread import get_unread_indices, report_unread_columns
from tcascade.errors import InputError

MAX_TOPICS = 1000
WEIGHT_NAMES = ("weight", "share", "probability", "proportion", "gamma")


def key_column(table: Table, role: str, chosen: str | None, known: Ids) -> int:
    """The column of ids: named as in the events, or in a usual way, or else the first of several."""
    if not len(table):
        raise InputError(f"{table.source} has no rows")
    for place in (table.find(role, chosen), table.find(role), table.find("id")):
        if place is not None:
            return place
    if len(table.header) == 1 or pc.index(known.names, table.header[0]).as_py() >= 0:
        raise InputError(f"{table.source} needs a first row that names its columns, starting with `{role}`")
    return 0


def read_text(table: Table, cascades: Ids, chosen: str | None) -> tuple[Array, list[str]]:
    """Each cascade's text, with several rows joined, and the names of the unread columns."""
    key = key_column(table, "cascade", chosen, cascades)
    others = get_unread_indices(table, [key])
    place = others[0] if len(others) == 1 else table.need("text")
    cascade = match(read_ids(table[key]), cascades, "cascades")
    rows = pa.table({"cascade": cascade, "text": as_text(table[place])}).filter(cascade >= 0).drop_null()
    rows = rows.sort_by([("cascade", "ascending"), ("text", "ascending")])
    joined = rows.group_by("cascade", use_threads=False).aggregate([("text", "list")])
    text = np.full(len(cascades.names), "", dtype=object)
    text[joined["cascade"].to_numpy()] = pc.binary_join(joined["text_list"], "\n").to_numpy()
    return text, report_unread_columns(table, [key, place])


def _weights(column: Column) -> Array:
    values, scale = column.values, np.ones(1)
    if is_text(values) and pc.any(pc.ends_with(values, "%")).as_py():
        scale = np.where(mask(pc.ends_with(values, "%")), 0.01, 1.0)
        values = pc.utf8_rtrim(values, "% \xa0")
    weights = read_numbers(column.with_values(values), fractions=True) * scale
    column.refuse((weights < 0) | np.isinf(weights), "is not a topic weight, which is finite and 0 or more")
    return np.nan_to_num(weights)


def _holds_labels(column: Column) -> bool:
    """A lone column holds labels, unless it is the weight of the only topic."""
    text = column.values.drop_null().cast(pa.string())
    if not look_like_numbers(text).all():
        return True
    weights = read_numbers(column, fractions=True)
    column.refuse(weights > np.floor(weights), "is neither a label nor one of several topic columns")
    return not (weights == 1).all()


def _from_labels(labels: Column, weights: Array, owner: Array, count: int) -> tuple[list[str], Array]:
    used = mask(labels.values.is_valid()) & (owner >= 0)
    if not used.any():
        raise InputError(f"{labels.source}: the column {labels.name!r} is empty")
    labels = labels.take(np.flatnonzero(used))
    text = pc.replace_substring_regex(as_text(replace(labels, separator=None)), r"\s\s+", " ")
    ids = read_ids(labels.with_values(text))
    refuse_missing_tokens(labels, ids, "leave the cell empty if there is no label")
    if len(ids.names) > MAX_TOPICS:
        raise InputError(
            f"{labels.source} has over {MAX_TOPICS:,} different labels; if they are text, use --text"
        )
    mixes = np.zeros((count, len(ids.names)))
    np.add.at(mixes, (owner[used], ids.codes), weights[used])
    return ids.names.to_pylist(), mixes


def _stray(weights: Array) -> Array:
    """The columns, such as a year or a count, that would swamp the real weights."""
    weights = weights[weights.any(1)]
    weights, none = weights / max(1, weights.max(initial=0) / 1e300), np.zeros(weights.shape[1], bool)

    def are_shares(totals: Array) -> bool:
        return any(np.mean(abs(totals / whole - 1) < 0.03) >= 0.9 for whole in (1, 100))

    if len(weights) < 2 or weights.shape[1] < 2 or are_shares(totals := weights.sum(1)):
        return none
    years = ((weights % 1 == 0) & (weights >= 1700) & (weights <= 2100)).all(0)
    large = weights.max(0) > 1
    if 0 < years.sum() < len(years) - 1:
        return years
    if large.any() and (~large).sum() > 1 and are_shares(weights[:, ~large].sum(1)):
        return large
    rest = totals[:, None] - weights
    dwarfs = np.mean(weights > 100 * rest, 0) >= 0.9
    return np.array([are_shares(column) for column in rest.T]) & (len(none) > 2) & (weights > 0).all(0) | (
        dwarfs & large & rest.any(0)
    )


def _from_columns(
    table: Table, key: int, others: list[int], owner: Array, count: int
) -> tuple[list[str], Array]:
    names = as_text(table[key].with_values(pa.chunked_array([[table.header[k] for k in others]]))).to_pylist()
    table.refuse_repeats(names)
    weights = np.column_stack([_weights(table[k]) for k in others])
    if not table.dialect.as_written and (stray := _stray(weights)).any():
        raise InputError(
            f"{table.source}: the column {names[stray.argmax()]!r} is out of scale with the other topics' weights; "
            "leave it out with --ignore-column, or give --as-written if it is a topic"
        )
    mixes = np.zeros((count + 1, len(names)))  # the spare row takes the ids that match nothing
    mixes[owner] = weights
    table[key].refuse((mixes[owner] != weights).any(1) & (owner >= 0), "appears again with other weights")
    return names, mixes[:count]


def _is_words(column: Column) -> bool:
    sample = without_missing(column).values.drop_null()[:1000]
    return is_text(sample) and len(sample) > 0 and not matches(sample, r"^[-+.,]?\d").any()


def _unscaled_mixes(
    table: Table, key: int, others: list[int], owner: Array, count: int
) -> tuple[list[str], Array, list[int]]:
    """From labels, from rows of `topic,weight`, or from a column for each topic. The last item is the columns read."""
    label, ones = table.find("topic"), np.ones(len(table))
    if len(others) == 1 and (label == others[0] or _holds_labels(table[others[0]])):
        return *_from_labels(table[others[0]], ones, owner, count), others
    numeric = [k for k in others if k != label and not _is_words(table[k])]
    if label is not None and label != key and len(numeric) < 2:
        weighted = [k for k in numeric if plain(table.header[k]) in WEIGHT_NAMES]
        weights = _weights(table[weighted[0]]) if weighted else ones
        return *_from_labels(table[label], weights, owner, count), [label, *weighted]
    if len(numeric) < min(2, len(others)):
        raise InputError(
            f"{table.source}: which of {brief(table.header, 8)} holds the labels? Head it `label`"
        )
    return *_from_columns(table, key, numeric, owner, count), numeric


def read_mixes(table: Table, known: Ids, role: str, chosen: str | None) -> tuple[list[str], Array, list[str]]:
    """The topics' names, a row for each known id that sums to 1 (or to 0 if it has none), and the unread columns."""
    key = key_column(table, role, chosen, known)
    others, count = get_unread_indices(table, [key]), len(known.names)
    if not others:
        raise InputError(f"{table.source} needs a column of labels, or one of weights for each topic")
    owner = match(read_ids(table[key]), known, f"{role}s")
    names, mixes, read_indices = _unscaled_mixes(table, key, others, owner, count)
    if not mixes.any():
        raise InputError(f"{table.source}: every topic weight is 0")
    mixes /= np.maximum(mixes.max(1, keepdims=True) / 1e300, 1)  # so that the sum cannot overflow
    totals = mixes.sum(1, keepdims=True)
    mixes = mixes / np.where((totals == 0) | (abs(totals - 1) < 1e-12), 1, totals)
    return names, mixes, report_unread_columns(table, [key, *read_indices])


def in_topic_order(names: list[str], mixes: Array, topics: tuple[str, ...], source: str) -> Array:
    """Preferences with their columns in the order of the cascades' topics."""
    fold = str if set(names) <= set(topics) else str.casefold
    places = {fold(name): k for k, name in enumerate(topics)}
    if strange := [name for name in names if fold(name) not in places]:
        raise InputError(f"{source} has {brief(strange)}, which the topics lack: they are {brief(topics, 8)}")
    ordered = np.zeros((len(mixes), len(topics)))
    np.add.at(ordered.T, [places[fold(name)] for name in names], mixes.T)
    return ordered
