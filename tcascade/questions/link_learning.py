"""Learning, from the targets whose links are known, how likely any other link is."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tcascade.arrays import Array
from tcascade.data.known_links import KnownLinks
from tcascade.errors import InputError
from tcascade.questions.link_evidence import Evidence
from tcascade.questions.sparse_rows import row_products

FOLDS = 5
VARIANCE = 0.1  # of the prior on each standardised coefficient


def learn(
    evidence: Evidence, known: KnownLinks, source: Array, target: Array, table: pd.DataFrame
) -> tuple[Array, Array, Array]:
    """Each pair's score and probability, and the truth of those into known targets, best first when held out."""
    taught = known.complete[target]
    linked = known.links[source, target][taught] > 0
    # Targets with a link are dealt out first, so that no fold has them all.
    dealt = pd.factorize(np.append(target[taught][linked], target[taught]))[0]
    fold = dealt[linked.sum() :] % FOLDS
    if min(len(np.unique(fold[each])) for each in (linked, ~linked)) < 2:
        raise InputError(
            "too little is known to learn from: look up more targets. At least two must be linked to some, "
            "but not all, of the nodes that they met in cascades"
        )
    features = np.column_stack([table, *_more(evidence, known, source, target)])
    np.log1p(features, out=features)
    model = make_pipeline(
        StandardScaler(copy=False), LogisticRegression(alpha=1 / VARIANCE, solver="newton-cholesky")
    )
    examples = features[taught].astype(float)
    held_out = cross_val_predict(
        model, examples, linked, cv=PredefinedSplit(fold), method="decision_function"
    )
    score = model.fit(examples, linked).decision_function(features)
    # Platt's scaling takes out the confidence that does not carry over to other targets.
    scaling = LogisticRegression().fit(held_out[:, None], linked)
    useful = scaling.coef_.item() > 0
    probability = (
        scaling.predict_proba(score[:, None])[:, 1] if useful else np.full(len(score), linked.mean())
    )
    return score, probability, linked[np.argsort(-held_out, kind="stable")]


def _more(evidence: Evidence, known: KnownLinks, source: Array, target: Array) -> list[Array]:
    """How active the two nodes are, and what is known around them. None of it depends on the target's own links."""
    data, links = evidence.fit.cascades, known.links
    events, starts = (
        np.bincount(each, minlength=len(data.nodes)) for each in (data.node, data.node[data.is_source])
    )
    degree, back = links.sum(axis=1), links[target, source]
    columns = [
        *(count[end] for count in (events, starts) for end in (source, target)),
        degree[source] - links[source, target],
        degree[target],
        back,
        known.complete[source] - back,  # the reverse is known not to be a link
        row_products(links, links, source, target),  # known targets that both are linked to
        row_products(links, evidence.neighbours, source, target),  # links to the target's neighbours
    ]
    return [column.astype(np.float32) for column in columns]
