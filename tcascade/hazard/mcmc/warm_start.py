"""Starting the pilot from an earlier fit to much the same events. Nodes are matched by name."""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from tcascade.hazard.mcmc.model_data import EdgeList
from tcascade.hazard.mcmc.pilot import WarmStart
from tcascade.hazard.model.eras import ON
from tcascade.hazard.model.parameters import (
    DELAY_CLASS_POSITIONS,
    compute_part_shapes,
    initialize_shared_parameters,
)
from tcascade.hazard.model.spec import ModelSpec
from tcascade.hazard.process import HazardProcess

STANDARD_GRID = np.linspace(-7, 7, 701)
MIN_DELAY_SPREAD = 0.1


def build_warm_start(spec: ModelSpec, earlier: HazardProcess) -> WarmStart:
    """Take the earlier fit's kernel and its likely edges."""
    network = earlier.network
    shared = initialize_shared_parameters(spec)
    if network.kernel.name == spec.kernel.name:
        standard = [
            np.interp(
                network.kernel.values[name],
                parameter.value(STANDARD_GRID, spec.typical_delay, np),
                STANDARD_GRID,
            )
            for name, parameter in spec.kernel.learned.items()
        ]
        shared = replace(shared, standard=shared.standard | {"kernel": np.array(standard)})
    node_index = pd.Index(spec.cascades.nodes).get_indexer(pd.Index(earlier.training.nodes))
    source = node_index[network.source]
    target = node_index[network.target]
    keys = spec.cascades.pair_keys(source, target)
    edges = np.flatnonzero(
        (network.probability > 0.5) & (source >= 0) & (target >= 0) & spec.cascades.allows(keys)
    )
    edges = edges[np.argsort(keys[edges])]
    delay_class = np.zeros(len(edges), np.uint8)
    if shared.delay_spread is not None:
        log_scales = (
            np.zeros(len(edges)) if network.delay_scale is None else np.log(network.delay_scale[edges])
        )
        spread = max(float(np.sqrt(log_scales @ log_scales / max(len(edges), 1))), MIN_DELAY_SPREAD)
        delay_class = np.abs(log_scales[:, None] / spread - DELAY_CLASS_POSITIONS).argmin(1).astype(np.uint8)
        shared = replace(shared, delay_spread=spread)
    norm = spec.compute_kernel_norm(spec.build_component("kernel", shared.standard))
    rates = network.rates[edges].mean(1) / network.probability[edges] / norm
    shape = compute_part_shapes(
        shared.edge_prior.shape_standard, spec.variant.part_count, spec.priors.min_slab_shape
    )
    return WarmStart(
        shared=shared,
        edges=EdgeList(
            keys=keys[edges],
            rates=np.outer(rates, shape / shape[:2].sum()),
            delay_class=delay_class,
            phase=np.full((len(edges), len(spec.eras) + 1), ON, np.int8),
            transmission_count=np.ceil(earlier.extras["transmissions"][edges]),
        ),
    )
