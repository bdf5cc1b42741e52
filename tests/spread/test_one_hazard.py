"""One hazard, written out here from its definition, behind the likelihood, the simulator and the forecast."""

import itertools
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import special, stats
from spread_support import known, network_of, under_way

import tcascade as tc
from tcascade.components.baselines import Background, Delays, Hours, Lags
from tcascade.components.excitations import Crowd, Peers, Shocks
from tcascade.components.kernels import Lomax
from tcascade.components.multipliers import Activity, Adoption, Groups, Origins
from tcascade.hazard.family import TopicCascade
from tcascade.hazard.network import Tastes
from tcascade.hazard.process import HazardProcess
from tcascade.registry.model import Estimate
from tcascade.synthetic.graphs import numbered
from tcascade.synthetic.replicas import grown, just_begun
from tcascade.testing import processes
from tcascade.testing.promises import Promises

N, END = 6, 3.0
COMMUNITY, LAG = np.array([0, 0, 1, 1, -1, 0]), np.linspace(0, 0.5, N)
OUTSIDE, CUTS, CENTRES, SCALES = np.linspace(0.2, 1, N), np.array([0.6, 0.63, 2.0]), [-2.0, 0.5], [0.01, 0.7]
TERMS = {
    "background": Background(),
    "delays": known(Delays(), centres=np.array(CENTRES), width=0.4),
    "lags": known(Lags(), lag=LAG, cuts=CUTS),
    "hours": known(
        Hours(), period=0.25, cells=3, offset=0.0, delays=np.array([0, 4.0]), passed=np.empty((0, 4))
    ),
    "crowd": known(Crowd(), scales=np.array(SCALES)),
    "shocks": known(Shocks(), scales=np.array(SCALES)),
    "peers": known(Peers(), community=COMMUNITY, scale=0.3),
}


def channels(name, t, times, origin):
    """(len(t), channels): a term's hazards in a cascade whose nodes adopt at `times`."""
    t, delay = t[:, None], t[:, None] - times
    after, delay = delay > 0, delay.clip(0)
    if name == "background":
        return np.ones_like(t)
    if name == "delays":
        return np.hstack([stats.logistic.pdf(np.log(t), CENTRES, 0.4) / t, np.ones_like(t)])
    if name == "lags":
        return stats.uniform.pdf(t + LAG[times == 0].mean(), CUTS[:-1], np.diff(CUTS))
    if name == "hours":
        return ((origin + t) * 12 // 1 % 3 == np.arange(3)) * 3 / 4
    after = after & (times > 0)  # sources feed no excitation
    if name == "peers":
        return after * 0.3 / (0.3 + delay) ** 2 @ (COMMUNITY[:, None] == np.arange(2))
    ratio = np.abs(delay) / SCALES[-1]
    rising = (after * 2.5 / SCALES[-1] * ratio**1.5 / (1 + ratio**2.5) ** 2).sum(1)
    return np.column_stack([*((after * np.exp(-delay / scale) / scale).sum(1) for scale in SCALES), rising])


def process_of(names, groups=True, seed=0, own=False, **changes):
    rng = np.random.default_rng(seed)
    width = sum(channels(name, np.ones(1), np.zeros(N), 0).shape[1] for name in names)
    ambient = rng.random((N, width + groups)) * 0.3 / max(width, 2)
    tastes = Tastes(
        rng.gamma(0.7, 1, (N, 2)), np.array([0.6, 2.0]), np.array([1.5, 0.5]), np.array([[3, 0.4], [0.3, 1.5]]),
        np.ones((0, 2)), np.ones(2),
    )  # fmt: skip
    terms = (
        *map(TERMS.get, names),
        known(Origins(), outside=OUTSIDE),
        known(Activity(), bounds=np.array([0, 5, 10.0])),
    )
    network = network_of(
        0.2 * rng.random((N, N, 2)) * (rng.random((N, N, 1)) < 0.4) * ~np.eye(N, dtype=bool)[..., None],
        Lomax(scale=0.7), ambient=ambient, terms=terms + (Groups(),) * groups, tastes=tastes if groups else None,
        source_effect=2.0, virality=1.5, activity=rng.uniform(0.3, 2, (N, 2)), floor=0.004,
        unlisted=rng.random((2, N)) * 0.2, frailties=rng.uniform(0.4, 3, width + groups) if own else None,
    )  # fmt: skip
    return HazardProcess(TopicCascade(), replace(network, **changes), begin(1, rng), {})


def begin(count, rng, sources=1):
    nodes = rng.permuted(np.tile(np.arange(N), (count, 1)), axis=1)[:, :sources]
    topics = {"topics": rng.dirichlet([0.5, 0.5], count), "topic_names": ("a", "b")}
    return just_begun(numbered("n", N), nodes, rng.uniform(0, 15, count), **topics)


def run(process, begun, rng, until=END):
    return grown(begun, process.simulate(begun, until - begun.end[0], rng), np.full(len(begun), until))


def times_of(data):
    times = np.full((len(data), N), np.inf)
    times[data.cascade, data.node] = data.time
    return times


class Truth:
    """One cascade's hazard, by factor: the frailty and then the appeal to each group."""

    def __init__(self, network, data, c):
        self.network, self.origin, self.x = network, data.origin[c], data.topics[c]
        self.times, tastes = times_of(data.select([c]))[0], network.tastes
        early, late = network.activity.T
        self.active = early if self.origin < 5 else late if self.origin <= 10 else (late + 1) / 2
        self.membership = tastes.membership if tastes else np.zeros((N, 0))
        self.shape = np.append(network.virality, tastes.shape if tastes else [])
        self.mean = np.append(1, tastes.mean * (self.x @ tastes.by_topic) if tastes else [])
        names = [term.name for term in network.terms if term.name in TERMS]
        owners = [name for name in names for _ in channels(name, np.ones(1), self.times, 0).T]
        self.plain = [g for g, name in enumerate(owners) if not tastes or name in ("background", "crowd")]
        self.factor = dict.fromkeys(self.plain, 0)
        if network.frailties is not None:
            self.factor = {g: len(self.shape) + at for at, g in enumerate(self.plain)}
            self.shape = np.append(self.shape, network.frailties[self.plain])
            self.mean = np.append(self.mean, np.ones(len(self.plain)))
            self.membership = np.pad(self.membership, ((0, 0), (0, len(self.plain))))

    def parts(self, t):
        """By name, (len(t), N, factors)."""
        network, times, column = self.network, self.times, 0
        frailty = np.eye(len(self.shape))[0]
        taste = np.column_stack([np.zeros(N), self.membership]) * OUTSIDE[times == 0].min()
        pull = (t[:, None] > times) / (0.7 + (t[:, None] - times).clip(0)) * np.where(times == 0, 2.0, 1)
        parts = {"floor": np.full((len(t), N, 1), network.floor) * frailty}
        parts["unlisted"] = (pull @ np.outer(*network.unlisted))[..., None] * frailty
        for j, i, rates in zip(network.source, network.target, network.rates, strict=True):
            parts[j, i] = np.outer(pull[:, j] * (rates @ self.x), np.arange(N) == i)[..., None] * frailty
        for name in (term.name for term in network.terms if term.name in TERMS):
            parts[name] = 0.0
            for values in channels(name, t, times, self.origin).T:
                factor = np.eye(len(self.shape))[self.factor[column]] if column in self.plain else taste
                parts[name] += np.outer(values, network.ambient[:, column])[..., None] * factor
                column += 1
        return {name: part * self.active[:, None] for name, part in parts.items()}

    def exposure(self, start, stop):
        """By factor, by Gauss-Legendre between all the moments at which a hazard jumps or fades fast."""
        seen = self.times[self.times < stop]
        cuts = [
            [stop],
            *(seen + np.append(0, np.geomspace(1e-5, 1, 12))[:, None]),
            CUTS - LAG[self.times == 0].mean(),
        ]
        cuts = np.unique(np.concatenate([*cuts, np.arange(40) / 12 - self.origin % 0.25]).clip(start, stop))
        nodes, weights = np.polynomial.legendre.leggauss(6)
        half = np.diff(cuts)[:, None] / 2
        t = (cuts[:-1, None] + half * (1 + nodes)).ravel()
        return np.einsum(
            "t,tn,tnk->k", (half * weights).ravel(), t[:, None] < self.times, sum(self.parts(t).values())
        )

    def causes(self, stop, later=True):
        """Every way to put the events before `stop` down to factors: its probability, and the Gamma posterior."""
        first = np.column_stack([np.zeros(N), self.membership * self.network.ambient[:, -1:].sum(1)[:, None]])
        first *= self.active[:, None]
        hazards = list(first[self.times == 0]) if self.network.tastes else []
        reached = np.flatnonzero((self.times > 0) & (self.times < stop) & later)
        hazards += list(sum(self.parts(self.times[reached]).values())[np.arange(len(reached)), reached])
        ways = np.array(list(itertools.product(range(len(self.shape)), repeat=len(hazards))), int)
        shape = self.shape + (ways[..., None] == np.arange(len(self.shape))).sum(1)
        rate = self.shape / self.mean + first.sum(0) + (self.exposure(0, stop) if later else 0)
        logs = special.gammaln(shape) - special.gammaln(self.shape) - shape * np.log(rate)
        weight = np.exp((logs + self.shape * np.log(self.shape / self.mean)).sum(1))
        for at, hazard in enumerate(hazards):
            weight = weight * hazard[ways[:, at]]
        return ways, weight, shape, rate

    def log_likelihood(self):
        return np.log(self.causes(END)[1].sum() / self.causes(END, later=False)[1].sum())

    def run_filter(self, stop):
        """Return the log-likelihood, the Gammas at `stop`, and the factors at each adoption in time order."""
        source_hazard = np.column_stack([np.zeros(N), self.membership])
        source_hazard *= (self.network.ambient[:, -1] * self.active)[:, None]
        source_shares = source_hazard[self.times == 0] * self.mean
        initial_shape = self.shape.copy()
        if self.network.tastes:
            initial_shape += (source_shares / source_shares.sum(1, keepdims=True)).sum(0)
        adopters = np.argsort(self.times)[(self.times == 0).sum() : (self.times < stop).sum()]
        bounds = [0, *self.times[adopters], stop]
        increments = [self.exposure(*interval) for interval in itertools.pairwise(bounds)]
        rates = self.shape / self.mean + source_hazard.sum(0) + np.cumsum([0 * self.mean, *increments], 0)
        hazards = sum(self.parts(self.times[adopters]).values())[np.arange(len(adopters)), adopters]
        edge_shares = np.zeros(len(adopters))
        for _ in range(30):  # until the leave-one-out means of the edges' frailty converge
            shape = initial_shape.copy()
            factors = np.empty(hazards.shape)
            log_likelihood = -shape[0] * np.log(rates[-1, 0] / rates[0, 0])
            for index, hazard in enumerate(hazards):
                log_likelihood -= shape[1:] @ np.log(rates[index + 1] / rates[index])[1:]
                factors[index] = shape / rates[index + 1]
                factors[index, 0] = (self.shape[0] + edge_shares.sum() - edge_shares[index]) / rates[-1, 0]
                shares = hazard * factors[index] / (hazard @ factors[index])
                log_likelihood += np.log(hazard @ factors[index])
                log_likelihood += shares[0] * np.log(shape[0] / rates[-1, 0] / factors[index, 0])
                edge_shares[index] = shares[0]
                shape += shares
            log_likelihood -= shape[1:] @ np.log(rates[-1] / rates[-2])[1:]
        return SimpleNamespace(log_likelihood=log_likelihood, shape=shape, rate=rates[-1], factors=factors)


@pytest.mark.parametrize("names", [[], *([name] for name in TERMS), list(TERMS)], ids="+".join)
def test_the_likelihood_is_exact_with_no_groups(names):
    process, rng = process_of(names, groups=False), np.random.default_rng(0)
    data = run(process, begin(12, rng, sources=2), rng)
    exact = [Truth(process.network, data, c).log_likelihood() for c in range(len(data))]
    assert (~data.is_source).sum() > 5
    assert process.log_likelihood(data) == pytest.approx(exact, abs=2e-4)


@pytest.mark.parametrize(("sources", "own"), [(1, False), (2, False), (1, True)])
def test_the_likelihood_sums_out_the_appeal_given_the_sources(sources, own):
    process, rng = process_of(TERMS, own=own), np.random.default_rng(1)
    data = run(process, begin(60, rng, sources), rng)
    truths = [Truth(process.network, data, c) for c in range(60)]
    actual = process.log_likelihood(data)
    assert actual == pytest.approx([truth.run_filter(END).log_likelihood for truth in truths], abs=2e-4)
    # The filter approximates the marginal likelihood, in which the factors' posterior is a mixture of Gammas.
    assert actual == pytest.approx([truth.log_likelihood() for truth in truths], abs=0.15)
    assert process.log_likelihood(data.select(slice(20, 40))) == pytest.approx(
        process.log_likelihood(data)[20:40]
    )


@pytest.mark.parametrize("names", [*([name] for name in TERMS), list(TERMS)], ids="+".join)
def test_simulated_events_keep_pace_with_the_likelihoods_compensator(names):
    """Events less their compensator are a martingale, so also in the cascades picked by their past."""
    fixed = process_of(names, virality=np.inf)
    tastes = replace(fixed.network.tastes, shape=np.full(2, np.inf))
    process, rng = process_of(names, virality=np.inf, tastes=tastes), np.random.default_rng(2)
    data = run(process, run(process, begin(8000, rng), rng, until=0.61), rng)
    before, expected_before = np.ones(len(data)), 0.0
    for until in (0.02, 0.1, 0.3, 0.61, 0.65, 1.5, END):
        seen = data.until(until)
        intensity = process.intensity(seen)
        expected = (intensity.exposure * process.network.factor_priors(seen)[1]).sum(1)
        first = intensity.tasted[1][:, -1, None] * tastes.membership
        expected -= (
            (process.network.levels.T @ first)[intensity.period]
            * process.network.factor_priors(seen)[1][:, 1:]
        ).sum(1)
        for picked in (before == 1, before > 1):
            due = (expected - expected_before)[picked].sum()
            assert abs((seen.sizes - before)[picked].sum() - due) <= 4 * np.sqrt(due) + 1e-6
        before, expected_before = seen.sizes, expected


@pytest.mark.parametrize("groups", [False, True])
def test_the_first_adoption_is_uniform_on_the_time_scale_of_the_true_hazard(groups):
    """With the factors summed out. It falls in the narrow steps of the lags and the hours as often as it should."""
    process, rng = (
        process_of(["background", "lags", "hours"], groups, seed=3, own=True),
        np.random.default_rng(3),
    )
    begun = begin(1, rng)
    truth, moments = Truth(process.network, begun, 0), np.linspace(0, END, 361)
    posterior = truth.run_filter(1e-12)
    exposure = np.cumsum([truth.exposure(*each) for each in itertools.pairwise(moments)], 0)
    quiet = np.exp(-np.log1p(exposure / posterior.rate) @ posterior.shape)
    first = np.sort(times_of(run(process, begun.select(np.zeros(40_000, int)), rng)), 1)[:, 1]
    counts = np.histogram(first.clip(0, 2 * END), np.append(moments, np.inf))[0]
    assert stats.chisquare(counts, -np.diff([1, *quiet, 0]) * 40_000).pvalue > 1e-3


def test_the_runs_draw_the_factors_given_the_cascade_so_far():
    process, rng = process_of(TERMS, own=True), np.random.default_rng(4)
    data = run(process, begin(40, rng), rng, until=1.0)
    shapes, scale = process.intensity(data).posterior
    exact = []
    for c in range(len(data)):
        truth = Truth(process.network, data, c)
        filtered = truth.run_filter(1.0)
        assert shapes[c] == pytest.approx(filtered.shape, rel=1e-3)
        assert scale[c] == pytest.approx(1 / filtered.rate, rel=1e-3)
        _, weight, shape, rate = truth.causes(1.0)
        exact.append(weight @ shape / weight.sum() / rate)
    assert abs(np.log(shapes * scale / exact)).mean() < 0.03


@pytest.mark.parametrize("groups", [False, True])
@pytest.mark.parametrize("strength", [0.03, 1.0, 10.0])
def test_the_forecast_matches_the_simulator(groups, strength):
    network, rng, runs = process_of(TERMS, groups).network, np.random.default_rng(5), 30_000
    process = process_of(
        TERMS, groups, own=True, ambient=network.ambient * strength, rates=network.rates * strength
    )
    begun = replace(under_way(N, {1: 0, 4: 0.395}, 0.4, origin=11.0), topics=np.array([[0.8, 0.2]]))
    times = times_of(run(process, begun.select(np.zeros(runs, int)), rng, until=1.4))
    times[:, [1, 4]] = np.inf
    forecast, reached = process.forecast(begun, 1.0, rng), (times < np.inf).mean(0)
    assert np.all(abs(forecast.probability[0] - reached) <= 4 * np.sqrt(reached / runs) + 0.01 * reached)
    first = np.bincount(times.argmin(1)[times.min(1) < np.inf], minlength=N)
    assert np.all(abs(forecast.next[0] * first.sum() - first) <= 4 * np.sqrt(first))


def test_parents_share_an_adoption_as_the_hazard_does():
    process, rng = process_of(TERMS, own=True), np.random.default_rng(6)
    data = run(process, begin(40, rng), rng)
    table, exact = process.parents(data), []
    for c in np.flatnonzero(data.sizes > 1):
        truth = Truth(process.network, data, c)
        later = np.flatnonzero((truth.times > 0) & (truth.times < END))
        for at, factors in zip(np.argsort(truth.times[later]), truth.run_filter(END).factors, strict=True):
            parts = {name: part[0, later[at]] for name, part in truth.parts(truth.times[later[[at]]]).items()}
            credit = factors / (sum(parts.values()) @ factors)
            shares = {name: part @ credit for name, part in parts.items()}
            crowd = sum(shares.pop(name) for name in ("crowd", "shocks", "peers", "unlisted"))
            edges = [shares.pop(name) for name in list(shares) if isinstance(name, tuple)]
            exact.append([max(edges), crowd, sum(shares.values())])
    error = abs(table[["probability", "crowd", "background"]].to_numpy() - exact)
    assert error.max() < 2e-3


def test_a_cascade_covariate_multiplies_every_channel_but_first():
    class DoubledBaseline(Adoption):
        def weights(self, cascades):
            return np.full(len(cascades), 2.0)

    rng = np.random.default_rng(11)
    process = process_of(TERMS, own=True)
    network = process.network
    data = run(process, begin(30, rng), rng)
    weighted = replace(process, network=replace(network, terms=(*network.terms, DoubledBaseline())))
    ambient = np.column_stack([2 * network.ambient[:, :-1], network.ambient[:, -1]])
    doubled = replace(process, network=replace(network, ambient=ambient))
    assert weighted.log_likelihood(data) == pytest.approx(doubled.log_likelihood(data))
    assert weighted.log_likelihood(data) != pytest.approx(process.log_likelihood(data), abs=0.1)


def fit_of(process):
    info = {"model": "topic-cascade", "kernel": "lomax", "kernel_parameters": {"scale": 0.7}}
    return tc.Fit(process.training, process.model, Estimate(process, info))


def test_every_term_is_saved(tmp_path):
    process, rng = process_of(TERMS, own=True, tick=0.1), np.random.default_rng(7)
    data = run(process, begin(30, rng), rng)
    fit_of(process).save(tmp_path)
    again = tc.load(tmp_path).process
    assert again.log_likelihood(data).tolist() == process.log_likelihood(data).tolist()
    assert again.network.tastes.events.tolist() == [1, 1]


def test_a_missing_plugin_term_is_named(tmp_path):
    stranger = type("Tides", (Background,), {"name": "tides"})()
    fit_of(process_of(["background"], groups=False, terms=(stranger,))).save(tmp_path)
    with pytest.raises(tc.PluginError, match="no term named 'tides'; is its plugin installed"):
        tc.load(tmp_path)


def test_a_topic_changes_a_forecast_through_the_groups(caplog):
    network = process_of(["delays"]).network
    process = process_of(["delays"], rates=network.rates[:, :1])
    process = replace(
        process,
        model=tc.HazardModel(),
        training=run(process_of(["delays"]), process.training, np.random.default_rng(0)),
    )
    sizes = [
        fit_of(process).predict(sources=["n5"], topic=topic, horizon=END, per="cascade").expected_new[0]
        for topic in "ab"
    ]
    assert sizes[0] > 1.3 * sizes[1] and "changes nothing" not in caplog.text


def test_groups_are_listed_largest_first(caplog):
    process, rng = process_of(["delays"]), np.random.default_rng(8)
    data = run(process, begin(50, rng), rng)
    adoptions, own = (~data.is_source).sum(), np.eye(3)[np.arange(50) % 2] + 1e-3
    by_topic = np.array([[1, 0.1, 1], [1, 1.9, 1]])
    tastes = Tastes(own[:N], np.ones(3), np.ones(3), by_topic, own, adoptions * np.array([0.2, 0.5, 1e-4]))
    table = fit_of(replace(process, training=data, network=replace(process.network, tastes=tastes))).groups()
    assert table.share.tolist() == pytest.approx([0.5, 0.2]) and table.topic.tolist() == ["b", ""]
    assert set(table.top_nodes[0].split("; ")) == {"n1", "n3", "n5"} and table.nodes.tolist() == [3, 3]
    assert table.cascades.tolist() == [(data.sizes[1::2] > 1).sum(), (data.sizes[::2] > 1).sum()]
    with caplog.at_level("INFO", "tcascade"):
        none = fit_of(process_of([], groups=False)).groups()
    assert none.empty and list(none) == list(table)


def test_the_delay_curve_of_simulated_data_follows_the_kernel():
    process, rng = process_of(["delays", "crowd"], own=True), np.random.default_rng(9)
    curve = process.delay_curve(run(process, begin(20_000, rng), rng))
    assert np.all(abs(curve.observed / curve.fitted - 1) < 4 / np.sqrt(curve.transmissions))


@pytest.mark.parametrize("tick", [0.0, 0.5])
def test_a_process_with_every_term_keeps_the_contract(tick):
    process, rng = process_of(TERMS, own=True, tick=tick), np.random.default_rng(10)
    data, must = run(process, begin(40, rng), rng), Promises("model", process.model, tc.Model)
    begun = processes.under_way(data)
    processes.check_simulation(must, process, begun, processes.check_forecast(must, process, begun))
    processes.check_likelihood(must, process, data)
    assert not process.forecast(begun, 0.0, rng).probability.any()
