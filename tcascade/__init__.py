"""Who influences whom, on which topics and how surely, from adoption times alone."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Names load on first use, so that `tcascade --help` and a kernel plugin import almost nothing.
_HOMES = {
    "Candidates": "registry.prior",
    "EdgePrior": "components.priors",
    "Baseline": "registry.term",
    "Excitation": "registry.term",
    "PriorConfig": "hazard.model.priors",
    "Prior": "registry.prior",
    "Solver": "registry.solver",
    "SparsePrior": "registry.prior",
    "SpikeSlabGibbs": "hazard.numpyro_model.mcmc_kernel",
    "Cascades": "data.cascades",
    "Estimate": "registry.model",
    "Evaluation": "evaluation.scoring",
    "Fit": "workflow.result",
    "Forecast": "registry.model",
    "GeneralModel": "models.graph.contract",
    "HazardModel": "hazard.variant",
    "InputError": "errors",
    "Kernel": "registry.kernel",
    "Mapping": "registry.pairs",
    "Model": "registry.model",
    "Outlook": "models.graph.values",
    "Parameter": "registry.component",
    "PluginError": "errors",
    "Process": "registry.model",
    "Settings": "registry.model",
    "Steps": "models.graph.steps",
    "TcascadeError": "errors",
    "TopicModel": "text.topics",
    "Weight": "registry.pairs",
    "exposures": "models.graph.exposure",
    "average_precision": "evaluation.ranking",
    "compare": "evaluation.comparison",
    "duration": "data.durations",
    "moment": "data.durations",
    "read_edges": "data.read",
    "replacing": "data.write",
    "write_csv": "data.write",
    "evaluate": "evaluation.scoring",
    "fit": "workflow.fitting",
    "folds": "evaluation.splits",
    "hits_at": "evaluation.ranking",
    "hookimpl": "registry.hooks",
    "ic_sizes": "synthetic.worlds",
    "load": "workflow.result",
    "plot": "report.plots",
    "numpyro_model": "workflow.fitting",
    "plugins": "registry.lookup",
    "precision_at_hits": "evaluation.ranking",
    "read_cascades": "data.read",
    "simulate": "synthetic.worlds",
    "split": "evaluation.splits",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'tcascade' has no attribute {name!r}")
    return getattr(import_module(f"tcascade.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
