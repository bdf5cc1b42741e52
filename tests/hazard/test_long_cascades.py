"""The short cuts that keep a long cascade's cost linear in its size, against sums over every pair."""

import numpy as np
import pandas as pd
import pytest
from hazard_support import f1, small_network

import tcascade as tc
from tcascade.components.kernels import Decay, LogLogistic
from tcascade.hazard.likelihood import screening
from tcascade.hazard.likelihood.candidate_pairs import (
    ExposureWeights,
    build_candidate_pairs,
    build_source_events,
)
from tcascade.hazard.likelihood.channels import channel_sums
from tcascade.hazard.likelihood.clock import Clock
from tcascade.hazard.likelihood.delay_grid import build_delay_grid, tabulate_kernel
from tcascade.hazard.likelihood.risk_sets import RiskSets
from tcascade.registry.term import Excitation

SIZE = screening.LONG_CASCADE_SIZE + 200


class Uneven(Excitation):
    name = "uneven"

    def kernels(self):
        return [Decay(scale=0.3), LogLogistic(scale=2.0, shape=2.5)]

    def senders(self, nodes):
        return np.arange(nodes) % 3 - 1

    def strength(self, nodes):
        return np.linspace(0.5, 2, nodes)


def long_cascade(tick=0.0, nodes=None):
    time = np.sort(np.random.default_rng(0).uniform(0, 10, SIZE))
    nodes = [f"n{i:04}" for i in range(SIZE)] if nodes is None else nodes
    return pd.DataFrame(
        {"cascade": "long", "node": nodes, "time": np.ceil(time / tick) * tick if tick else time}
    )


@pytest.mark.parametrize(("tick", "late"), [(0.0, False), (0.0, True), (0.125, True)])
def test_bins_give_the_sums_over_every_earlier_adoption(tick, late):
    events = long_cascade(tick)
    presence = pd.DataFrame({"node": events.node[::2], "start": events.time[::2] / 2, "end": 9.0})
    data = tc.read_cascades(events, nodes=presence.merge(events[["node"]], how="right") if late else None)
    risk, term = RiskSets(data, tick), Uneven()
    rows, sums = risk.rows, channel_sums(risk, [term], np.ones((1, 1)))
    n, stop = risk.n_nodes, np.maximum(rows.stop, -1.0)
    counts = (np.arange(len(data.node)) < rows.earlier[:, None]) & (data.node != rows.node[:, None])
    pull = counts * term.strength(n)[data.node] * ~data.is_source
    for column, (sender, kernel) in enumerate((s, k) for s in (0, 1) for k in term.kernels()):
        each = Clock(kernel, tick).spell(rows.start[:, None] - data.time, stop[:, None] - data.time)
        hazard, exposure = ((values * pull) @ (term.senders(n)[data.node] == sender) for values in each)
        np.testing.assert_allclose(sums.hazard[:, column], hazard * rows.adopted, rtol=2e-3, atol=1e-3)
        np.testing.assert_allclose(
            sums.total[0, column] - sums.missed[:, column], exposure, rtol=1e-3, atol=1e-3
        )


def test_the_screen_skips_the_middle_of_a_long_cascade_but_lists_required_pairs():
    risk = RiskSets(tc.read_cascades(long_cascade()))
    grid = build_delay_grid(risk)
    ones = np.ones(SIZE)
    weights = ExposureWeights(
        features=np.ones((1, 1)), activity=np.ones((SIZE, 1)), period=np.zeros(1, np.int32)
    )
    exposure = risk.tails(Decay(scale=5.0))
    model = screening.ScreeningModel(
        table=tabulate_kernel(grid, Decay(scale=5.0), np.ones(1), np.ones(1), 1.0),
        class_prior=np.ones(1),
        shape=2.0,
        scale=0.1 * ones,
        sender_odds=ones * 2 / SIZE,
        receiver_odds=ones,
        piece_weight=np.ones(1),
        activity=weights.activity,
        period=weights.period,
        event_exposure=exposure,
        source_exposure=exposure.reshape(-1, 1),
        other_hazard=1e-2 * ones,
    )
    last = SIZE - 1
    required_keys = np.array([last * SIZE + SIZE // 2])
    result = screening.screen_pairs(risk, grid, model, required_keys, SIZE * ones, 1)
    target, source = np.divmod(result.keys, SIZE)
    end_size = screening.SCREENED_END_SIZE
    assert source[target == last].tolist() == [*range(end_size), SIZE // 2, *range(last - end_size, last)]
    assert screening.count_screened_entries(risk)[last] == 2 * end_size
    assert (np.diff(result.keys) > 0).all()
    # A required pair still gets its evidence from the long cascade.
    pairs = build_candidate_pairs(risk, build_source_events(risk), grid, required_keys, weights, 1)
    assert pairs.entry_delay.item() == pytest.approx(risk.cascades.time[last] - risk.cascades.time[SIZE // 2])
    # The pairs that do not fit on a short list are accounted for by their total probability.
    short = screening.screen_pairs(risk, grid, model, required_keys, 10 * ones, 1)
    assert len(short.keys) <= 10 * SIZE + 1
    totals = [each.probability.sum() + each.omitted_probability.sum() for each in (short, result)]
    assert totals[0] == pytest.approx(totals[1]) and short.omitted_probability.sum() > totals[0] / 2


def test_a_long_cascade_of_chance_adoptions_hides_no_edge():
    truth = small_network()
    others = [f"x{i}" for i in range(SIZE - len(truth.cascades.nodes))]
    nodes = np.random.default_rng(1).permutation([*truth.cascades.nodes, *others])
    long = long_cascade(nodes=nodes).assign(time=lambda events: events.time / 4)
    fit = tc.fit(pd.concat([truth.cascades.events(), long]), chains=2, draws=16)
    assert f1(fit.edges(), truth.edges) > 0.9
