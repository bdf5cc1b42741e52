"""Every option is honoured or refused."""

from dataclasses import fields, replace

import pandas as pd
import pytest

import tcascade as tc
from tcascade.models.graph.independent_cascade.model import IC
from tcascade.testing.sample import sample_cascades
from tcascade.workflow.fitting import prepare

CASCADES = replace(sample_cascades(), topics=None, topic_names=())
SEARCH, SAMPLING = {"tolerance", "max_iterations"}, {"chains", "draws"}


class Plain(tc.Model):
    name = "plain"


def accepted(model, method, cascades=CASCADES):
    found = set()
    for name in {each.name for each in fields(tc.Settings)} - {"method"}:
        try:
            prepare(cascades, model, None, {"method": method, name: 8})
            found.add(name)
        except tc.InputError as error:
            assert f"`{name.replace('earlier', 'Fit.update')}`" in str(error)
    return found


@pytest.mark.parametrize(
    ("model", "method", "expected"),
    [
        ("asic", None, SEARCH | {"penalty"}),
        ("ic", "nuts", SAMPLING | {"penalty", "step"}),
        ("druc", "svi", SAMPLING | {"max_iterations", "step"}),
        ("reach", None, {"max_iterations"}),
    ],
)
def test_a_model_takes_only_what_it_reads(model, method, expected):
    assert accepted(model, method) == expected | {"seed", "jobs"}


def test_inferring_the_graph_takes_a_kernel_and_a_cluster():
    assert accepted(IC, "map", replace(CASCADES, graph=None)) - accepted(IC, "map") == {"kernel", "cluster"}


def test_a_model_that_declares_nothing_is_given_everything():
    assert accepted(Plain, "map") == {each.name for each in fields(tc.Settings)} - {"method"}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"solver": "nonsense"}, "asic takes no `solver`; here it takes `jobs`"),
        ({"draws": 100}, "asic takes `draws` only with `method` nuts or svi"),
        ({"n_topics": 2}, "asic takes no `n_topics`"),
    ],
)
def test_a_refusal_says_what_would_work(options, words):
    with pytest.raises(tc.InputError, match=words):
        tc.fit(CASCADES, "asic", **options)


GRAPH = pd.DataFrame({"source": ["a"], "target": ["b"], "alpha_x": [1.0]})


@pytest.mark.parametrize(
    ("options", "flags"),
    [
        ({"fit": object(), "graph": GRAPH, "window": 10.0, "span": 0}, "`graph`, `span`, `window`"),
        ({"graph": GRAPH, "nodes": 512}, "`nodes`"),
        ({"graph": GRAPH, "n_topics": 3}, "`n_topics`"),
        ({"model": "netrate", "mapping": "minimum"}, "`mapping`"),
    ],
)
def test_simulate_refuses_what_it_would_ignore(options, flags):
    with pytest.raises(tc.InputError, match=f"leave out {flags}$"):
        tc.simulate(**options)
