import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def file(tmp_path):
    """Write text or bytes to a file, and give its path."""

    def write(content, name="events.csv"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


@pytest.fixture(scope="session")
def events():
    """Exact times in days: 300 cascades over a year, each passing along a ring of 30 nodes."""
    rng, rows = np.random.default_rng(0), []
    for cascade in range(300):
        times = rng.uniform(1, 366) + rng.exponential(0.8, rng.integers(2, 9)).cumsum()
        rows += [(cascade, node % 30, time) for node, time in enumerate(times, rng.integers(30))]
    return pd.DataFrame(rows, columns=["cascade", "node", "time"])
