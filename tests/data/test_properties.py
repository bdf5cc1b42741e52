"""For any events: round trips, and no trace of row order, names, the clock's zero or its unit."""

import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import tcascade as tc
from tcascade.data.write import replacing, write_csv

seeded = settings(max_examples=40, derandomize=True, deadline=None, database=None)
ids = st.text("07aé数 ,;'\"=+-@#.\t\n", min_size=1, max_size=5).filter(lambda text: text == text.strip())
events = st.lists(
    st.tuples(st.sampled_from(["c", "=d", "3"]), ids, st.integers(-50, 50)), min_size=1, max_size=20
)


def frame(rows):
    return pd.DataFrame(rows, columns=["cascade", "node", "time"])


def delays(cascades):
    keys = zip(cascades.names[cascades.cascade], cascades.nodes[cascades.node], strict=True)
    return dict(zip(keys, cascades.time.tolist(), strict=True))


@seeded
@given(events)
def test_reading_equals_a_plain_loop(rows):
    first, origin = {}, {}
    for cascade, node, time in sorted(rows, key=lambda row: row[2]):
        first.setdefault((cascade, node), time - origin.setdefault(cascade, time))
    read = tc.read_cascades(frame(rows))
    assert delays(read) == first
    assert np.array_equal(np.lexsort((read.node, read.time, read.cascade)), np.arange(len(first)))


@seeded
@given(events)
def test_what_is_written_comes_back(tmp_path_factory, rows):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    read = tc.read_cascades(frame(rows).assign(time=lambda table: table.time / 8))
    write_csv(read.events(), path)
    assert delays(tc.read_cascades(path)) == delays(read)


@seeded
@given(events, st.randoms(), st.integers(-(10**18), 10**18))
def test_row_order_and_the_clocks_zero_leave_no_trace(rows, random, shift):
    moved = frame(random.sample(rows, len(rows))).assign(time=lambda table: table.time + shift)
    one, other = tc.read_cascades(frame(rows), window=30), tc.read_cascades(moved, window=30, time_unit="s")
    for name in ("nodes", "names", "offsets", "node", "time", "end"):
        assert np.array_equal(getattr(one, name), getattr(other, name))


@seeded
@given(events)
def test_renaming_and_the_unit_change_only_names_and_scale(rows):
    days = tc.read_cascades(frame(rows), window="3w", time_unit="d")
    renamed = frame([(cascade, f"<{node[::-1]}>", time * 24) for cascade, node, time in rows])
    hours = tc.read_cascades(renamed, window="3w", time_unit="h")
    assert delays(hours) == {
        (cascade, f"<{node[::-1]}>"): 24 * time for (cascade, node), time in delays(days).items()
    }


def test_cells_are_exact_and_never_formulas():
    stream = io.StringIO()
    table = pd.DataFrame(
        {"=id": ["=1+1", "@name", "'=x", "-3", None], "x": [0.1 + 0.2, -1e-300, np.nan, 2, 3]}
    )
    write_csv(table, stream)
    names, numbers = zip(*csv.reader(io.StringIO(stream.getvalue())), strict=True)
    assert names == ("'=id", "'=1+1", "'@name", "''=x", "-3", "")
    assert numbers == ("x", "0.30000000000000004", "-1e-300", "", "2", "3")


def test_a_failed_write_leaves_the_old_file(file):
    path = file("old")
    with pytest.raises(OSError, match="full"), replacing(path) as partial:
        partial.write_text("half")
        raise OSError("full")
    assert [each.read_text() for each in path.parent.iterdir()] == ["old"]
