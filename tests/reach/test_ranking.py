"""Ranking scores and counting rules against brute force."""

from collections import Counter
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import tcascade as tc
from tcascade.evaluation.baselines import counted_edges
from tcascade.models.counting import Counting


def orders(scores):
    """Every order of the candidates that the scores allow."""
    allowed = [list(p) for p in permutations(range(len(scores))) if (np.diff(scores[list(p)]) <= 0).all()]
    return np.array(allowed)


@pytest.mark.parametrize("seed", range(12))
def test_ties_count_at_their_expected_value(seed):
    rng = np.random.default_rng(seed)
    scores, hits = rng.integers(0, 1 + seed % 4, 6).astype(float), rng.permutation(6) <= seed % 5
    every = orders(scores)
    precisions = np.mean([np.arange(1, hits.sum() + 1) / (np.flatnonzero(hits[o]) + 1) for o in every], 0)
    among_two = [(every[:, :2] == hit).any(1).mean() for hit in np.flatnonzero(hits)]
    np.testing.assert_allclose(tc.precision_at_hits(scores, hits), precisions)
    np.testing.assert_allclose(tc.hits_at(scores, hits, 2), among_two)
    assert tc.average_precision(scores, hits) == pytest.approx(precisions.mean())


def test_average_precision_counts_hits_that_were_never_ranked():
    assert tc.average_precision([3, 2, 1], [True, False, True], total=4) == pytest.approx((1 + 2 / 3) / 4)
    assert np.isnan(tc.average_precision([3, 2], [False, False]))


def test_counted_edges_equal_a_plain_loop():
    rng = np.random.default_rng(0)
    rows = [(c, n, rng.integers(4)) for c in range(30) for n in rng.permutation(9)[: rng.integers(1, 7)]]
    cascades = tc.read_cascades(pd.DataFrame(rows, columns=["cascade", "node", "time"]))
    shared, by_source = Counter(), Counter()
    for c, node, time in rows:
        earlier = [(t, str(n)) for d, n, t in rows if d == c and t < time]
        for t, parent in earlier:
            shared[parent, str(node)] += 1 / len(earlier)
            if t == min(earlier)[0]:
                by_source[parent, str(node)] += 1
    for edges, truth in zip(counted_edges(cascades).values(), (shared, by_source), strict=True):
        pairs = zip(cascades.nodes[edges.source], cascades.nodes[edges.target], strict=True)
        assert dict(zip(pairs, edges.score, strict=True)) == pytest.approx(dict(truth))


def test_counting_rules_on_a_case_worked_by_hand():
    rows = [(1, "a", 0), (1, "b", 1), (2, "a", 0), (2, "c", 5), (3, "c", 0), (3, "a", 1), (3, "b", 2)]
    cascades = tc.read_cascades(pd.DataFrame(rows, columns=["cascade", "node", "time"]))
    rules = Counting(cascades).probabilities(cascades.select([0]).until(0.0), horizon=3)
    b, c = 2.5 / 4, 0.5 / 4  # c's one event is past the horizon
    np.testing.assert_allclose(rules["popularity"][0, 1:], [b, c])
    np.testing.assert_allclose(rules["same source"][0, 1:], [(1 + b) / 3, c / 3])
    np.testing.assert_allclose(rules["source took part"][0, 1:], [(2 + b) / 4, c / 4])
