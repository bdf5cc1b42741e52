"""The five hazard models, each a choice of `x` and `w`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from tcascade.arrays import Array
from tcascade.hazard.variant import HazardModel
from tcascade.registry.pairs import Mapping, Weight

if TYPE_CHECKING:
    from tcascade.data.cascades import Cascades


class NetRate(HazardModel):
    """One rate for each edge."""

    name = "netrate"


class MoNet(HazardModel):
    """One rate for each edge; parents who resemble the target get more of the credit."""

    name = "monet"
    needs = frozenset({"preferences"})

    def w(self, weight: Weight) -> Weight:
        return weight


class TopicCascade(HazardModel):
    """A rate for each edge and topic."""

    name = "topic-cascade"
    needs = frozenset({"topics"})

    def features(self, cascades: Cascades, training: Cascades) -> Array:
        assert cascades.topics is not None
        return cascades.topics

    def feature_names(self, training: Cascades) -> tuple[str, ...]:
        return training.topic_names


class WTC(TopicCascade, MoNet):
    """TopicCascade's rates with MoNet's weights."""

    name = "wtc"


class PTC(TopicCascade):
    """A rate for each edge and topic, scaled by both nodes' taste for that topic."""

    name = "ptc"

    def h(self, mapping: Mapping) -> Mapping:
        return mapping
