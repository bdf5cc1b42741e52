"""Everything about a model that a shard needs to build its design."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from tcascade.arrays import Array
from tcascade.hazard.features.baseline import BaselineFeatures
from tcascade.hazard.likelihood.clock import Clock
from tcascade.hazard.likelihood.edges import Scales as EdgeScales
from tcascade.hazard.likelihood.edges import source_totals
from tcascade.hazard.result import PointEstimate
from tcascade.registry.pairs import Mapping, Weight


class Scales(NamedTuple):
    features: Array
    period: Array
    activity: Array
    pull: Array  # (E,) each event's strength as a parent
    tail: Array  # (E,) the exposure that it gives a node never reached, `pull` included
    totals: Array  # (N, P, K) tails times features, summed by source and period


@dataclass(frozen=True, eq=False)
class Conditions:
    """The kernel and multipliers, held fixed. Of each term with channels, only each node's level is free."""

    clock: Clock
    scales: Scales
    baseline: Array  # (spells, terms) hazards at a level of 1
    baseline_exposure: Array  # (N, terms)
    owner: Array  # (G,) each channel's term among those
    w: Weight | None
    h: Mapping | None

    @classmethod
    def of(cls, point: PointEstimate, features: BaselineFeatures) -> Self:
        spec = point.spec
        risk = spec.risk
        baseline = point.baseline
        clock = Clock(point.build_component("kernel"), risk.tick)
        source_effect = point.shared.source_effect or 1.0
        edge_scales = EdgeScales(
            features=risk.split(spec.variant.features),
            frailty=risk.split(baseline.edge_frailty),
            period=spec.period,
            activity=baseline.activity,
        )
        tail = risk.tails(clock.kernel, source_effect)
        frailty = edge_scales.frailty[risk.cascades.cascade]
        scales = Scales(
            features=edge_scales.features,
            period=spec.period,
            activity=baseline.activity,
            pull=np.where(risk.cascades.is_source, source_effect, 1.0) * frailty,
            tail=tail * frailty,
            totals=source_totals(risk.events, tail, edge_scales),
        )
        channel_names = [spec.channel_owners[g].name for g in baseline.channel_indices]
        names = list(dict.fromkeys(channel_names))
        owner = np.array([names.index(name) for name in channel_names], int)
        is_owner = owner[:, None] == np.arange(len(names))
        hazard = np.zeros((len(risk.spells.node), len(names)))
        if names:
            rows = spec.adoption_rows
            node = risk.rows.node[rows]
            activity = baseline.activity[node, spec.period[risk.rows.cascade[rows]]]
            by_term = (features.hazard * point.channel_rates[node]) @ is_owner
            hazard[risk.spells.by_node[rows]] = by_term * activity[:, None]
        return cls(
            clock=clock,
            scales=scales,
            baseline=hazard,
            baseline_exposure=(point.channel_rates * features.exposure) @ is_owner,
            owner=owner,
            w=point.build_component("weight"),
            h=point.build_component("mapping"),
        )

    def scale_channel_rates(self, point: PointEstimate, levels: Array) -> PointEstimate:
        """Multiply each node's channel rates by its (node_count, term_count) `levels`."""
        return replace(point, channel_rates=point.channel_rates * levels[:, self.owner])

    def split_term_counts(self, term_counts: Array) -> Array:
        """Divide each term's adoptions equally among its channels."""
        return term_counts[self.owner] / np.bincount(self.owner)[self.owner]
