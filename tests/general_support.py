"""Small data sets for the tests of general models."""

from dataclasses import replace

import numpy as np
import pandas as pd

import tcascade as tc
from tcascade.inference.potential import evaluate
from tcascade.models.graph.process import GeneralProcess
from tcascade.synthetic.replicas import grown


def cascades_of(histories, graph, end):
    """From a list of {node: time}, over the nodes 0, 1, ... of a list of edges."""
    rows = [(c, node, time) for c, history in enumerate(histories) for node, time in history.items()]
    cascade, node, time = map(
        np.array, zip(*sorted(rows, key=lambda row: (row[0], row[2], row[1])), strict=True)
    )
    count = len(histories)
    return tc.Cascades(
        nodes=np.arange(max(np.max(graph), node.max()) + 1).astype(str),
        names=np.arange(count).astype(str),
        offsets=np.searchsorted(cascade, np.arange(count + 1)),
        node=node.astype(np.int32),
        time=time.astype(float),
        origin=np.zeros(count),
        begin=np.zeros(count),
        end=np.full(count, float(end)),
        graph=np.array(sorted(graph), np.int32),
        bounded=True,
    )


def histories_of(cascades):
    events = pd.DataFrame({"cascade": cascades.cascade, "node": cascades.node, "time": cascades.time})
    return [dict(zip(each.node, each.time, strict=True)) for _, each in events.groupby("cascade")]


def random_graph(nodes, degree, rng):
    return [
        (j, int(i))
        for j in range(nodes)
        for i in rng.choice(np.delete(np.arange(nodes), j), degree, replace=False)
    ]


def started(graph, count, rng):
    """Cascades at a random source, with topic mixes."""
    begun = cascades_of([{j: 0} for j in rng.integers(np.max(graph) + 1, size=count)], graph, 0)
    return replace(begun, topics=rng.dirichlet(np.full(3, 0.3), count), topic_names=("a", "b", "c"))


def unit_steps(count):
    return np.array([[0.0, count], [0.0, count]])


def process_of(model, context, values):
    return GeneralProcess(
        model, context, {name: np.asarray(value, float)[None] for name, value in values.items()}
    )


def simulated(process, begun, horizon, rng):
    return grown(begun, process.simulate(begun, horizon, rng), begun.end + horizon)


def log_likelihood(model, context, values, cascades, training=False):
    return evaluate(model.log_likelihood, [values], model.prepare(context, cascades, training))[0]
