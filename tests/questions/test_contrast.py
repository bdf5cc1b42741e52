"""Contrasts between topics, against a simulator that shares no code with the product."""

import io

import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm
from typer.testing import CliRunner

import tcascade as tc
from tcascade.cli.main import app

NODES, CASCADES = 40, 400


def world(mixed):
    """Half of the nodes are alike on both topics, and the others are three times as strong on one."""
    rng = np.random.default_rng(0)
    rate = (rng.random((NODES, NODES)) < 0.06) * rng.uniform(0.2, 0.6, (NODES, NODES))
    ratio = np.resize([1, 3, 1, 1 / 3], NODES)
    share = rng.beta(0.4, 0.4, (CASCADES, 1)) if mixed else 1.0 * (rng.random((CASCADES, 1)) < 0.35)
    strength = rng.gamma(3, 1 / 3, (CASCADES, 1)) * (share * ratio**0.5 + (1 - share) / ratio**0.5)
    with np.errstate(divide="ignore"):
        delay = rng.exponential(size=(CASCADES, NODES, NODES)) / (strength[..., None] * rate)
    time = rng.exponential(100, (CASCADES, NODES))
    time[np.arange(CASCADES), rng.integers(NODES, size=CASCADES)] = 0
    for _ in range(NODES):
        time = np.minimum(time, (time[..., None] + delay).min(1))
    cascade, node = np.nonzero(time < 3)
    events = pd.DataFrame({"cascade": cascade, "node": node, "time": time[cascade, node]})
    topics = pd.DataFrame({"cascade": range(CASCADES), "fake": share[:, 0], "real": 1 - share[:, 0]})
    return tc.read_cascades(events, topics=topics, window=3), ratio


@pytest.mark.parametrize(("model", "mixed"), [("netrate", False), ("topic-cascade", True)])
def test_intervals_hold_the_true_ratios_and_claim_few_where_there_is_none(model, mixed):
    data, ratio = world(mixed)
    fit = tc.fit(data, model, kernel="exponential", without=["groups", "delays"], chains=1, draws=16)
    for by, name in (("node", "node"), ("edge", "source")):
        found = fit.contrast("fake", "real", by=by)
        truth = ratio[found[name].astype(int)]
        claimed = (found.probability - 0.5).abs() > 0.45
        assert ((found.low < truth) & (truth < found.high)).mean() > 0.8
        assert claimed[truth == 1].mean() < 0.2 and claimed[truth != 1].mean() > 0.5
        assert (np.log(found.ratio[:5]) * np.log(truth[:5]) > 0).all()
    own = found.merge(fit.edges(topic="real"), on=["source", "target"])
    np.testing.assert_allclose(own.transmissions_versus, own.transmissions_y)


@pytest.fixture(scope="module")
def pair():
    """One edge and nothing else. b follows a after 1 in 30 of 40 fake stories, and in 5 of 60 real ones."""
    followed, names = np.r_[:30, 40:45], np.repeat(["fake", "real", "lonely"], [40, 60, 1])
    events = [(c, "a", 0) for c in range(100)] + [(c, "b", 1) for c in followed] + [(100, "b", 0)]
    topics = pd.DataFrame({"cascade": range(101), "label": names})
    data = tc.read_cascades(pd.DataFrame(events, columns=["cascade", "node", "time"]), topics=topics, end=2)
    return tc.fit(data, "netrate", kernel="exponential", penalty=0)


def test_the_command_gives_the_posterior_of_two_poisson_rates(pair, tmp_path):
    logs = np.linspace(-6, 6, 2401)
    rates, floor = 35 / (50 + 115) * np.exp(logs), pair.process.network.floor
    fake, real = (
        (rates + floor) ** count * np.exp(-rates * exposure) * norm.pdf(logs)
        for count, exposure in ((30, 50), (5, 115))
    )
    below = np.cumsum(np.convolve(fake, real[::-1]))
    truth = np.exp(np.interp([0.5, 0.05, 0.95], below / below[-1], np.linspace(-12, 12, len(below))))
    pair.save(tmp_path)
    done = CliRunner().invoke(app, ["contrast", str(tmp_path), "--topic", "fake", "--versus", "real"])
    [found] = pd.read_csv(io.StringIO(done.stdout)).itertuples(index=False)
    assert found.node == "a" and found[1:] == pytest.approx([*truth, 1, 30, 5], rel=0.02)


def test_what_cannot_be_compared_has_no_row_or_is_refused(pair):
    assert pair.contrast("fake", "lonely").empty
    with pytest.raises(tc.InputError, match="two different topics"):
        pair.contrast("fake", "FAKE")
    with pytest.raises(tc.InputError, match="node or edge"):
        pair.contrast("fake", "real", by="pair")
