"""`tc.plot`: the report's pictures as matplotlib figures."""

from typing import Any

from matplotlib.figure import Figure

from tcascade.errors import InputError
from tcascade.report import check_plots, explaining_plots, links_plot, network_plot, summary_plots
from tcascade.workflow.result import Fit


class Plots:
    """Draw a fit. `tc.plot(fit, "groups")` and `tc.plot.groups(fit)` return the same matplotlib figure.

    The kinds are "network", "links", "leaders", "causes", "effects", "eras", "groups", "topics", "delays",
    "checks" and "traces". "network" and "leaders" take a `topic`. Those two, "links", "eras", "groups" and
    "topics" take `top`, the number to draw, and "links" takes `known`.
    """

    network = staticmethod(network_plot.network)
    links = staticmethod(links_plot.links)
    leaders = staticmethod(summary_plots.leaders)
    causes = staticmethod(summary_plots.causes)
    effects = staticmethod(explaining_plots.effects)
    eras = staticmethod(explaining_plots.eras)
    groups = staticmethod(summary_plots.groups)
    topics = staticmethod(summary_plots.topics)
    delays = staticmethod(check_plots.delays)
    checks = staticmethod(check_plots.checks)
    traces = staticmethod(check_plots.traces)

    def __call__(self, fit: Fit, kind: str = "network", **options: Any) -> Figure:
        kinds = [name for name in vars(Plots) if not name.startswith("_")]
        if kind not in kinds:
            raise InputError(f"there is no plot {kind!r}; choose from {', '.join(kinds)}")
        return getattr(self, kind)(fit, **options)


plot = Plots()
