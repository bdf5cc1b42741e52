"""The contract for a hazard model: give `x` and `w`, and inherit everything else."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from tcascade.arrays import Array
from tcascade.errors import PluginError
from tcascade.registry.model import Estimate, Model, Process, Settings
from tcascade.registry.pairs import Mapping, Weight

if TYPE_CHECKING:
    from tcascade.data.cascades import Cascades


class HazardModel(Model):
    """The hazard of j reaching i is w(u_i, u_j) · (α_ji · x) · ψ(delay), where x = features ∘ h(u_i, u_j).

    As it stands this is NetRate. Override `features` for a rate per topic, period or anything else known
    of a cascade, and `w` or `h` for what two nodes' preferences add.
    """

    methods = ("gibbs", "map", "nuts", "svi")
    uses_topics = uses_covariates = True

    def features(self, cascades: Cascades, training: Cascades) -> Array:
        """A non-negative (cascades, K) array. Anything to be learned about it comes from `training`."""
        return np.ones((len(cascades), 1))

    def feature_names(self, training: Cascades) -> tuple[str, ...]:
        """A name for each of the K features, or none if there is a single plain rate."""
        return ()

    def w(self, weight: Weight) -> Weight | None:
        """The function of (target, source) preferences that scales the hazard, given the user's choice."""
        return None

    def h(self, mapping: Mapping) -> Mapping | None:
        """The function of (target, source) preferences that scales each feature, given the user's choice."""
        return None

    def checked_features(self, cascades: Cascades, training: Cascades) -> Array:
        values = np.asarray(self.features(cascades, training), float)
        shape = (len(cascades), max(len(self.feature_names(training)), 1))
        if values.shape != shape or not np.all((values >= 0) & np.isfinite(values)):
            raise PluginError(
                f"model {self.name}: features must be finite, non-negative and of shape {shape}"
            )
        return values

    def settings_read(self, settings: Settings) -> frozenset[str]:
        from tcascade.components.pairs import Dot, Hadamard
        from tcascade.hazard.options import settings_read

        used = {"weight": self.w(Dot()), "mapping": self.h(Hadamard())}
        return settings_read(settings) | {name for name, function in used.items() if function}

    def fit(self, cascades: Cascades, settings: Settings) -> Estimate:
        from tcascade.hazard.fitting import fit_hazard

        return fit_hazard([self], cascades, settings)[1]

    def numpyro_model(self, cascades: Cascades, settings: Settings, rivals: Sequence[Any] = ()) -> Any:
        from tcascade.hazard.numpyro_model.for_users import numpyro_model

        return numpyro_model([self, *rivals], cascades, settings)

    def planted(
        self, begun: Cascades, pairs: Array, alphas: Callable[[list[str]], Array], kernel: Any, mapping: Any
    ) -> tuple[Process, dict[str, Array]]:
        from tcascade.hazard.planting import planted

        return planted(self, begun, pairs, alphas, kernel, mapping)

    def restore(self, arrays: dict[str, Array], info: dict[str, Any], cascades: Cascades) -> Process:
        from tcascade.hazard.history import restored
        from tcascade.hazard.process import HazardProcess

        return restored(HazardProcess.restore(self, arrays, info, cascades), arrays)
