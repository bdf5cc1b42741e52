import numpy as np
import pandas as pd
import pytest
from scipy import stats
from tcascade_delay_kernels import LogNormal, Weibull

import tcascade as tc
from tcascade.testing import check_kernel

TRUTH = {
    "weibull": (Weibull(shape=1.6), stats.weibull_min(1.6)),
    "log-normal": (LogNormal(median=1.5, sigma=0.6), stats.lognorm(0.6, scale=1.5)),
}
# The log-normal median trades off against the rates unless the tail is seen, hence weak edges and a long window.
RATES, WINDOW, CASCADES = np.array([0.1, 0.3, 1.0]), 50.0, 500
each_kernel = pytest.mark.parametrize("name", TRUTH)


def star(name, unit=1.0):
    """A hub and three leaves. A rate raises the survival function to its power, so SciPy can draw the delays."""
    delays = TRUTH[name][1].isf(np.random.default_rng(0).random((CASCADES, 3)) ** (1 / RATES))
    times = pd.DataFrame(delays * unit, columns=list("abc")).assign(hub=0.0, cascade=range(CASCADES))
    events = times.melt("cascade", var_name="node", value_name="time")
    graph = pd.DataFrame({"source": "hub", "target": list("abc")})
    return tc.read_cascades(events, graph=graph, end=WINDOW * unit)


@each_kernel
def test_it_is_listed_and_conforms(name):
    assert (name, "tcascade-delay-kernels") in {(entry.name, entry.package) for entry in tc.plugins()}
    check_kernel(name)


@each_kernel
def test_it_is_scipys_distribution(name):
    (kernel, distribution), delay = TRUTH[name], np.geomspace(0.01, 40, 50)
    assert kernel.cumulative_hazard(delay) == pytest.approx(-distribution.logsf(delay))
    assert kernel.hazard(delay) == pytest.approx(
        np.exp(distribution.logpdf(delay) - distribution.logsf(delay))
    )


@each_kernel
@pytest.mark.parametrize("method", ["map", "gibbs"])
def test_its_parameters_are_learned_with_the_network(name, method):
    kernel = TRUTH[name][0]
    world = tc.simulate("random", nodes=16, edges=30, cascades=2000, model="netrate", kernel=kernel, window=6)
    fit = tc.fit(world.cascades, "netrate", kernel=name, method=method)
    assert fit.info["kernel_parameters"] == pytest.approx(kernel.values, rel=0.15)
    assert fit.evaluate(truth=world.edges).scores.f1.iloc[0] > 0.9


def test_nuts_intervals_hold_the_truth_and_are_narrow():
    name = "weibull"
    fit = tc.fit(star(name), "netrate", kernel=name, method="nuts", background=False, chains=2, draws=300)
    for parameter, true in TRUTH[name][0].values.items():
        low, high = np.quantile(fit.to_arviz(predictive=0).posterior[parameter], [0.005, 0.995])
        assert 0.6 * true < low < true < high < 1.6 * true


@each_kernel
def test_the_unit_of_time_changes_only_durations(name):
    hours, seconds = (tc.fit(star(name, unit), "netrate", kernel=name).info for unit in (1, 3600))
    expected = {key: x * (3600 if key == "median" else 1) for key, x in hours["kernel_parameters"].items()}
    assert seconds["kernel_parameters"] == pytest.approx(expected, rel=0.02)
