"""An inferred network against the true one."""

import numpy as np
import pandas as pd

from tcascade.data.cascades import Cascades
from tcascade.errors import InputError
from tcascade.evaluation.baselines import counted_edges
from tcascade.evaluation.ranking import average_precision, hits_at
from tcascade.progress import log
from tcascade.questions.asking import ENDS


def score_edges(name: str, candidates: pd.DataFrame, truth: pd.DataFrame, training: Cascades) -> pd.DataFrame:
    """A row for the model's `candidates`, best first over node indices, and one for each counting rule."""
    truth = truth[truth["source"] != truth["target"]].drop_duplicates(ENDS)
    nodes = pd.Index(training.nodes)
    indexed = truth.assign(**{end: nodes.get_indexer(pd.Index(truth[end])) for end in ENDS})
    known = indexed[(indexed[ENDS] >= 0).all(axis=1)].set_index(ENDS)
    if not len(known):
        raise InputError(f"no true edge joins two of the fit's nodes, which have ids such as {nodes[0]!r}")
    if len(known) < len(truth):
        log.warning(
            "%s true edges touch nodes unknown to the fit, and count as missed",
            f"{len(truth) - len(known):,}",
        )

    ranked = candidates.assign(score=-np.arange(len(candidates)))
    chosen = candidates[candidates["chosen"]].set_index(ENDS)
    rows = {name: _chosen(chosen.index.isin(known.index).sum(), len(chosen), len(truth))}
    rows[name] |= _ranked(ranked, known, len(truth)) | _rate_errors(chosen, known, len(nodes))
    for rule, edges in counted_edges(training).items():
        scores, told = _ranked(edges, known, len(truth)), min(len(edges), len(truth))
        rows[rule] = _chosen(scores["precision_at_true_count"] * len(truth), told, len(truth)) | scores
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("method")


def _chosen(right: float, chosen: int, true: int) -> dict[str, float]:
    precision = right / chosen if chosen else 0.0
    return {
        "edges": chosen,
        "precision": precision,
        "recall": right / true,
        "f1": 2 * right / (chosen + true),
    }


def _ranked(edges: pd.DataFrame, known: pd.DataFrame, true: int) -> dict[str, float]:
    scores, hits = edges["score"].to_numpy(), pd.MultiIndex.from_frame(edges[ENDS]).isin(known.index)
    return {
        "average_precision": average_precision(scores, hits, true),
        "precision_at_true_count": hits_at(scores, hits, true).sum() / true,
    }


def _rate_errors(chosen: pd.DataFrame, known: pd.DataFrame, n_nodes: int) -> dict[str, float]:
    """By topic where both sides have the same topics, and else by `rate`. An absent edge has rate 0."""
    ours, theirs = ({column for column in side if column.startswith("alpha_")} for side in (chosen, known))
    columns = sorted(ours) if ours and ours == theirs else ["rate"]
    if not all(column in known and column in chosen for column in columns):
        return {}
    true = known[columns].apply(pd.to_numeric, errors="coerce")
    if true.isna().any(axis=None):
        log.warning("Rates are not scored, since some true edges have no number for %s", ", ".join(columns))
        return {}
    errors = chosen[columns].sub(true, fill_value=0).abs()
    return {
        "mae": errors.to_numpy().sum() / (n_nodes**2 * len(columns)),
        "mae_on_true_edges": errors.loc[known.index].to_numpy().mean(),
    }
