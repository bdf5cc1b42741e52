"""Logs of recurring events."""

import pandas as pd
import pytest

import tcascade as tc

# Each of two sites has 12 bursts, an hour apart, in which b follows a by 5 minutes and then repeats.
LOG = pd.DataFrame(
    [
        (site, node, 3600 * burst + offset + delay)
        for site, offset in (("east", 0), ("west", 10))
        for burst in range(12)
        for node, delay in (("a", 0), ("b", 300), ("b", 360))
    ],
    columns=["cascade", "node", "time"],
)


def test_a_log_is_refused_until_it_is_cut():
    with pytest.raises(tc.InputError, match=r"68 of 72 rows repeat.*`session_gap`"):
        tc.read_cascades(LOG)
    with pytest.raises(tc.InputError, match="shorter `session_gap`"):
        tc.read_cascades(LOG, session_gap=7200)
    assert len(tc.read_cascades(LOG, as_written=True).node) == 4


def test_exact_duplicates_of_rows_are_no_log(events):
    assert len(tc.read_cascades(pd.concat([events] * 3)).node) == len(events)


def test_a_session_ends_one_gap_after_its_last_row():
    cascades = tc.read_cascades(LOG.sample(frac=1, random_state=0), session_gap=300)
    assert cascades.names[:12].tolist() == [f"east#{number}" for number in range(1, 13)]
    assert cascades.time.tolist() == [0, 300] * 24
    assert cascades.end.tolist() == [660] * 11 + [370] + [660] * 11 + [360]
    assert len(tc.read_cascades(LOG, session_gap=299)) == 48


def test_a_dated_log_with_no_cascade_column():
    log = LOG[:36].assign(time=pd.to_datetime(LOG.time + 1_700_000_000, unit="s")).drop(columns="cascade")
    cascades = tc.read_cascades(log, session_gap="5min")
    assert cascades.sizes.tolist() == [2] * 12
    assert cascades.names[0] == "log#1"


def test_side_tables_take_the_logs_ids_or_the_sessions_names():
    cascades = tc.read_cascades(
        LOG,
        session_gap=300,
        text=pd.DataFrame({"cascade": ["east", "west#2"], "text": ["rain", "wind"]}),
        cascade_covariates=pd.DataFrame({"cascade": ["west", "east"], "load": [2, 1]}),
    )
    assert cascades.text[10:15].tolist() == ["rain", "rain", "", "wind", ""]
    assert cascades.cascade_covariates.values.ravel().tolist() == [1] * 12 + [2] * 12
