"""The nodes that may have begun some cascades, and the evidence on each."""

import numpy as np
import pandas as pd
from scipy import sparse

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.models.counting import followers, members
from tcascade.models.fitted import Fitted
from tcascade.questions.sparse_rows import best_of_rows, row_shares

SUSPECTS = 30
SMOOTHING = 10  # average cascades, added to each origin's audience
SEEN, HABITUAL, OTHER = KINDS = range(3)
UNLISTED = -1


class Suspects:
    """`past` are the cascades to count in: the training ones, or a part of them."""

    def __init__(self, fit: Fitted, past: Cascades) -> None:
        self.fit = fit
        began, joined = row_shares(members(past, past.is_source)), members(past, ~past.is_source)
        self.starts, self.joins = began.sum(axis=0), joined.sum(axis=0)
        self.audience = (joined.T @ began).tocsr()  # by node and origin
        self.followed = row_shares(followers(past).T.tocsr())

    def table(
        self, cascades: Cascades, count: int = SUSPECTS, *, missed: bool = False, trained: bool = False
    ) -> pd.DataFrame:
        """The features of `count` nodes in each cascade, and a row that stands for all the others.

        It is indexed by `cascade`, `node` and `kind`. `missed` rules out the first nodes, and `trained` says that
        the fit has seen these cascades.
        """
        present, first = members(cascades, cascades.time >= 0), members(cascades, cascades.is_source)
        early = members(cascades, 1 / (1 + cascades.place))
        vote, ahead = row_shares(present @ row_shares(self.audience)), row_shares(early @ self.followed)
        score = vote + ahead + row_shares(early @ self._parents(trained)) + self._usual(len(cascades), count)
        # A later node is no origin, and comes last. A first one leads the list, unless it is ruled out too.
        score = score - score * present + 1e-15 * present + (0 if missed else 4) * first
        cascade, node = best_of_rows(score, count).nonzero()
        seen, starts = first[cascade, node] > 0, self.starts[node]
        features = {
            "starts": np.log(starts + 0.5),
            "newcomer": starts == 0,
            "seen": seen,
            "seen and rarely later": seen * np.log((starts + 0.5) / (self.joins[node] + 0.5)),
            "vote": np.log1p(SUSPECTS * vote[cascade, node]),
            "ahead": np.log1p(SUSPECTS * ahead[cascade, node]),
            "audience": self._audience(present, cascade, node),
        }
        if (odds := self.fit.process.origin_odds(cascades, cascade, node, seen, trained)) is not None:
            features["network"] = odds
        kind = np.select([seen, starts > 0], [SEEN, HABITUAL], OTHER)
        listed = pd.DataFrame({"cascade": cascade, "node": node, "kind": kind} | features, dtype=float)
        rest = pd.DataFrame(
            {"cascade": range(len(cascades)), "node": UNLISTED, "kind": OTHER, "unlisted": 1.0}
        )
        listed = listed[(present[cascade, node] == 0) | (seen & (not missed))]
        table = pd.concat([listed, rest]).fillna(0).astype(dict.fromkeys(["cascade", "node", "kind"], int))
        return table.sort_values("cascade", kind="stable").set_index(["cascade", "node", "kind"])

    def _audience(self, present: sparse.csr_array, cascade: Array, node: Array) -> Array:
        """Naive Bayes, over the root of the number of nodes, since they do not take part independently."""
        extra = SMOOTHING * self.fit.cascades.sizes.mean()
        usual = extra * (self.joins + 0.5) / (self.joins + 0.5).sum()
        gain = (present @ (sparse.diags_array(1 / usual) @ self.audience).log1p())[cascade, node]
        size = present.sum(axis=1).clip(1)[cascade]
        loss = (size - present[cascade, node]) * np.log1p(self.audience.sum(axis=0)[node] / extra)
        return (gain - loss) / np.sqrt(size)

    def _parents(self, trained: bool) -> sparse.csr_array:
        """By target, each source's share of its transmissions."""
        edges, shape = self.fit.estimate.candidates, self.followed.shape
        if edges is None:
            return sparse.csr_array(shape)
        transmissions = (edges["transmissions"].astype(float).fillna(0) - trained).clip(0)
        return row_shares(sparse.csr_array((transmissions, (edges["target"], edges["source"])), shape))

    def _usual(self, rows: int, count: int) -> sparse.csr_array:
        """Next to nothing for the commonest origins, which so fill any room that the evidence leaves."""
        usual = best_of_rows(sparse.csr_array((self.starts[None] + 1) * 1e-12), count)
        return usual[np.zeros(rows, int)]
