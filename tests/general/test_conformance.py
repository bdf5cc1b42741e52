from dataclasses import replace

import numpy as np
import pytest

import tcascade as tc
from tcascade import testing
from tcascade.components.baselines import Background
from tcascade.components.excitations import Crowd
from tcascade.components.kernels import Rayleigh
from tcascade.hazard.optimization.solvers import WorkingSet
from tcascade.models.graph.independent_cascade.model import ASIC

BUILT_IN = [
    (each.kind, each.name) for each in tc.plugins() if each.package == "tcascade" and each.kind != "recipe"
]


@pytest.mark.parametrize(("kind", "name"), BUILT_IN)
def test_built_ins_conform(kind, name):
    assert getattr(testing, f"check_{kind}")(name) is None


def broken(base, **methods):
    return type("Broken", (base,), {"name": "broken"} | methods)


def test_a_kernel_of_one_line_conforms():
    assert testing.check_kernel(broken(tc.Kernel, cumulative_hazard=lambda _, delay: delay**3 / 3)) is None


@pytest.mark.parametrize(
    ("methods", "promise"),
    [
        ({"cumulative_hazard": lambda _, delay: -delay}, "non-negative cumulative_hazard"),
        ({"cumulative_hazard": lambda _, delay: delay / (1 + delay**2)}, "never falls"),
        ({"cumulative_hazard": lambda _, delay: 1 + delay}, "starts from 0"),
        ({"hazard": lambda _, delay: 2 * delay}, "derivative"),
        ({"inverse": lambda _, value: value}, "inverse"),
        ({"cumulative_hazard": lambda _, delay: np.square(delay) / 2}, "JAX"),
        ({"parameters": {"shape": tc.Parameter("unit", median=3)}}, "median"),
    ],
)
def test_a_broken_kernel_is_named_with_its_promise(methods, promise):
    with pytest.raises(testing.ConformanceError, match=f"kernel 'broken' must .*{promise}"):
        testing.check_kernel(broken(Rayleigh, **methods))


@pytest.mark.parametrize(
    ("kind", "call", "promise"),
    [
        ("weight", lambda _, a, b: a * b, "one number for each pair"),
        ("weight", lambda _, a, b: (a - b)[:, 0], "never negative"),
        ("weight", lambda _, a, b: a[:, 0] / len(a), "on its own"),
        ("mapping", lambda _, a, b: (a * b).sum(1), "each pair and topic"),
        ("mapping", lambda _, a, b: np.multiply(a, b, out=a), "unchanged"),
    ],
)
def test_a_broken_pair_function_is_named_with_its_promise(kind, call, promise):
    with pytest.raises(testing.ConformanceError, match=f"{kind} 'broken' must .*{promise}"):
        getattr(testing, f"check_{kind}")(broken(getattr(tc, kind.title()), __call__=call))


def column(values):
    return np.asarray(values, float)[:, None]


def notes_a_list(self, training, tick):
    self.scales = [1.0]
    return True


@pytest.mark.parametrize(
    ("base", "methods", "promise"),
    [
        (Background, {"cumulative_hazard": lambda _, data, c, t: t}, r"\(points, channels\)"),
        (Background, {"cumulative_hazard": lambda _, data, c, t: column(np.sin(t))}, "never falls"),
        (Background, {"hazard": lambda _, data, c, t: column(t)}, "derivative"),
        (Background, {"cumulative_hazard": lambda _, data, c, t: column(t / len(data))}, "on its own"),
        (
            Background,
            {"cumulative_hazard": lambda _, data, c, t: column(t * data.sizes[c])},
            "cascade starts",
        ),
        (Background, {"knots": lambda *_: np.ones(3)}, "row of `knots`"),
        (Background, {"setup": lambda *_: None}, "True or False"),
        (Background, {"setup": lambda *_: False}, "apply to the cascades"),
        (Crowd, {"setup": notes_a_list}, "numbers or arrays"),
        (Crowd, {"kernels": lambda _: [Rayleigh]}, "instances"),
        (Crowd, {"senders": lambda _, n: np.full(n, -1)}, "from 0"),
        (Crowd, {"strength": lambda _, n: -np.ones(n)}, "never negative"),
    ],
)
def test_a_broken_term_is_named_with_its_promise(base, methods, promise):
    with pytest.raises(testing.ConformanceError, match=f"term 'broken' must .*{promise}"):
        testing.check_term(broken(base, **methods))


def normal_rates(shape):
    def call(self, edges):
        import numpyro

        return numpyro.sample("alpha", numpyro.distributions.Normal().expand(shape(edges)))

    return {"__call__": call}


@pytest.mark.parametrize(
    ("base", "methods", "promise"),
    [
        (tc.SparsePrior, {"senders": lambda _, data: {"size": data.sizes}}, "each node"),
        (tc.SparsePrior, {"receivers": lambda _, data: {"age": np.full(len(data.nodes), np.nan)}}, "finite"),
        (tc.Prior, {"methods": ("gibbs",)}, "SparsePrior"),
        (tc.Prior, {"__call__": lambda _, edges: np.ones((len(edges.source), edges.topics))}, "`sample`"),
        (tc.Prior, normal_rates(lambda edges: [len(edges.source)]), "not shape"),
        (tc.Prior, normal_rates(lambda edges: [len(edges.source), edges.topics]), "never negative"),
    ],
)
def test_a_broken_prior_is_named_with_its_promise(base, methods, promise):
    with pytest.raises(testing.ConformanceError, match=f"prior 'broken' must .*{promise}"):
        testing.check_prior(broken(base, **methods))


def test_a_solver_that_hides_its_gap_is_caught():
    def too_high(self, *problem):
        alpha, levels, gaps = WorkingSet.__call__(self, *problem)
        return 2 * alpha, levels, gaps

    with pytest.raises(testing.ConformanceError, match=r"solver 'broken' must .*duality gap no smaller"):
        testing.check_solver(broken(WorkingSet, __call__=too_high))


def too_eager(self, values, *rest):
    return ASIC.simulate(self, values | {"chance": np.sqrt(values["chance"])}, *rest)


def too_late(self, *given):
    cascade, node, time = ASIC.simulate(self, *given)
    return cascade, node, time + 100


def keeps_objects(self, cascades, settings):
    return ASIC.context(self, cascades, settings) | {"notes": np.array([{}])}


class Forgetful(tc.Process):
    def forecast(self, begun, horizon, rng):
        everyone = np.full((len(begun), len(begun.nodes)), 0.01)
        return tc.Forecast(everyone, everyone, np.zeros((len(begun), 2)))


def silent(self, cascades, settings):
    return replace(forgetful(self, cascades, settings), info={"method": "map", "converged": False})


def forgetful(self, cascades, settings):
    return tc.Estimate(Forgetful(), {"method": "map", "converged": True})


@pytest.mark.parametrize(
    ("base", "methods", "promise"),
    [
        (tc.HazardModel, {"features": lambda _, new, old: -np.ones((len(new), 1))}, "never negative"),
        (
            tc.HazardModel,
            {"features": lambda _, new, old: 1.0 * new.sizes[:, None]},
            "known when a cascade starts",
        ),
        (tc.HazardModel, {"features": lambda _, new, old: np.ones((len(new), 2))}, "its own name"),
        (ASIC, {"simulate": too_eager}, "distribution that its `log_likelihood` describes"),
        (ASIC, {"simulate": too_late}, "between a cascade's end and the horizon"),
        (ASIC, {"context": keeps_objects}, "fixed-width text"),
        (tc.GeneralModel, {}, "`prepare`"),
        (tc.Model, {"needs": frozenset({"luck"})}, "need only"),
        (tc.Model, {"fit": silent}, "advice"),
        (tc.Model, {"fit": forgetful}, "already reached"),
    ],
)
def test_a_broken_model_is_named_with_its_promise(base, methods, promise):
    with pytest.raises(testing.ConformanceError, match=f"model 'broken' must .*{promise}"):
        testing.check_model(broken(base, **methods))
