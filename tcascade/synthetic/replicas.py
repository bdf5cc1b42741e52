"""Cascades that have only begun, and what they grow into."""

from dataclasses import replace
from typing import Any

import numpy as np

from tcascade.arrays import Array, offsets_of
from tcascade.data.cascades import Cascades
from tcascade.registry.model import Process
from tcascade.synthetic.graphs import numbered


def just_begun(
    nodes: Array, sources: list[Array] | Array, origin: float | Array = 0.0, **known: Any
) -> Cascades:
    """A cascade at its start for each row of node indices in `sources`; `known` gives further fields."""
    if isinstance(sources, list):
        sizes = np.array([len(row) for row in sources])
        node = np.concatenate([np.sort(row) for row in sources])
    else:
        sizes, node = np.full(len(sources), sources.shape[1]), np.sort(sources).ravel()
    return Cascades(
        nodes=nodes,
        names=numbered("c", len(sizes)),
        offsets=np.concatenate([[0], np.cumsum(sizes)]).astype(np.int64),
        node=node.astype(np.int32),
        time=np.zeros(len(node)),
        origin=np.zeros(len(sizes)) + origin,
        begin=np.zeros(len(sizes)),
        end=np.zeros(len(sizes)),
        **known,
    )


def grown(begun: Cascades, events: tuple[Array, Array, Array], end: Array) -> Cascades:
    """`begun` with the new events of a simulation, observed until `end`."""
    old = begun.cascade, begun.node, begun.time
    cascade, node, time = (np.concatenate(pair) for pair in zip(old, events, strict=True))
    order = np.argsort(cascade, kind="stable")
    same, step = np.diff(cascade[order]) == 0, np.diff(time[order])
    if np.any(same & ((step < 0) | ((step == 0) & (np.diff(node[order]) < 0)))):
        order = np.lexsort((node, time, cascade))
    order = order[time[order] <= end[cascade[order]]]
    offsets = offsets_of(cascade[order], len(begun))
    return replace(
        begun, offsets=offsets, node=node[order].astype(np.int32), time=time[order], end=end, bounded=True
    )


def replica(process: Process, cascades: Cascades, rng: np.random.Generator) -> Cascades:
    """The same cascades run again by a fitted model: the same sources, content and time under observation."""
    begun = cascades.until(np.maximum(cascades.begin, 0.0))
    return grown(begun, process.simulate(begun, float((cascades.end - begun.end).max()), rng), cascades.end)
