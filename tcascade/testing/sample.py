"""Small data sets, with every input that a model or a term may need."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tcascade.data.cascades import Cascades
from tcascade.data.read import read_cascades

NODES, CASCADES, WINDOW = 12, 150, 4.0
WORDS = {"sport": ["match", "goal", "coach", "league"], "science": ["theory", "telescope", "protein", "atom"]}


def sample_cascades() -> Cascades:
    """Cascades on a ring, in which each node may pass to the next and to the third after it."""
    rng, rows = np.random.default_rng(0), []
    graph = [(j, (j + hop) % NODES) for j in range(NODES) for hop in (1, 3)]
    for cascade in range(CASCADES):
        waiting, reached = {int(rng.integers(NODES)): 0.0}, set()
        while waiting and waiting[node := min(waiting, key=waiting.__getitem__)] <= WINDOW:
            time = waiting.pop(node)
            reached.add(node)
            rows.append((cascade, node, cascade + time))
            for j, i in graph:
                if j == node and i not in reached and rng.random() < 0.45:
                    waiting[i] = min(waiting.get(i, np.inf), time + rng.exponential(0.7))
    labels = rng.choice(list(WORDS), CASCADES)
    text = [" ".join(rng.choice(WORDS[label], 5)) for label in labels]
    cascades = read_cascades(
        pd.DataFrame(rows, columns=["cascade", "node", "time"]),
        text=pd.DataFrame({"cascade": range(CASCADES), "text": text}),
        topics=pd.DataFrame({"cascade": range(CASCADES), "topic": labels}),
        graph=pd.DataFrame(graph, columns=["source", "target"]),
    )
    return replace(cascades, end=np.full(CASCADES, WINDOW), bounded=True)


def dated_cascades() -> Cascades:
    """Two outlets post each Monday for a year, and each of their followers keeps to a lag of its own."""
    rng, rows = np.random.default_rng(0), []
    lags = rng.uniform(0.2, 6, (2, NODES))
    for week in range(52):
        for outlet in range(2):
            rows.append((2 * week + outlet, f"outlet{outlet}", 7.0 * week))
            for i in np.flatnonzero(rng.random(NODES) < 0.7):
                time = 7 * week + lags[outlet, i] + rng.normal(0, 0.02)
                rows.append((2 * week + outlet, f"follower{outlet}-{i}", time))
    events = pd.DataFrame(rows, columns=["cascade", "node", "time"])
    events["time"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(events["time"], unit="D").dt.round("s")
    covariates = pd.DataFrame({"cascade": range(104), "length": rng.normal(size=104)})
    return read_cascades(events, window=7.0, cascade_covariates=covariates)
