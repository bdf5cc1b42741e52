"""A whole fit on screened candidate pairs, against the same fit on all pairs."""

import numpy as np
import pytest
from hazard_support import ESTIMATED_TERMS, f1, small_network

import tcascade as tc
from tcascade.hazard.mcmc import model_data, sampler

NODE_COUNT = 64


def test_a_screened_fit_matches_an_all_pairs_fit(monkeypatch):
    truth = small_network(nodes=NODE_COUNT, edges=128, cascades=300, window=2.0)
    pair_counts = []
    sample_posterior = sampler.sample_posterior

    def record_pair_count(pilot, *arguments):
        pair_counts.append(len(pilot.data.pairs.source))
        return sample_posterior(pilot, *arguments)

    monkeypatch.setattr(sampler, "sample_posterior", record_pair_count)
    # The other terms are held at a pilot's estimates, whose noise would be mistaken for an effect of screening.
    options = {"kernel": "rayleigh", "draws": 300, "without": ESTIMATED_TERMS}
    full = tc.fit(truth.cascades, **options)
    monkeypatch.setattr(model_data, "MAX_UNSCREENED_PAIRS", 0)
    monkeypatch.setattr(model_data, "MAX_CANDIDATES", 400)
    monkeypatch.setattr(model_data, "MAX_CANDIDATES_PER_ADOPTION", 0.0)
    screened = tc.fit(truth.cascades, **options)
    assert pair_counts[0] == NODE_COUNT * (NODE_COUNT - 1) > 6 * pair_counts[1]

    edges = full.edges(top=10**6).merge(screened.edges(top=10**6), "outer", on=["source", "target"]).fillna(0)
    likely = edges[np.maximum(edges.probability_x, edges.probability_y) > 0.5]
    assert len(likely) > 80
    assert (likely.probability_x - likely.probability_y).abs().mean() < 0.04
    assert f1(screened.edges(), full.edges()) > 0.95
    assert (likely.rate_y / likely.rate_x).median() == pytest.approx(1, abs=0.05)
    assert screened.info["shares"]["edges"] == pytest.approx(full.info["shares"]["edges"], abs=0.02)
    # The unlisted pairs enter the likelihood of the prior on edges, so its posterior must agree too.
    for name in (
        "active_edges",
        "sender_intercept",
        "sender_spread",
        "receiver_spread",
        "strength_intercept",
    ):
        expected, actual = (fit.estimate.groups["posterior"][name][1] for fit in (full, screened))
        assert actual.mean() == pytest.approx(expected.mean(), abs=expected.std()), name
