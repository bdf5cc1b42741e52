"""The linear threshold model: a node adopts once its reached neighbours outweigh its uniform threshold."""

import numpy as np

import tcascade as tc


def weights(values, graph, add):
    """From each edge's odds, so that the weights into a node sum to less than 1."""
    return values["odds"] / (1 + add(graph[:, 1], values["odds"])[graph[:, 1]])


class LinearThreshold(tc.GeneralModel):
    name = "linear-threshold"
    reads = frozenset({"step"})
    prior_name = "exponential odds"

    def context(self, cascades, settings):
        return {"steps": tc.Steps.learn(cascades, settings.step).knots}

    def prior(self, context):
        import numpyro.distributions

        numpyro.sample("odds", numpyro.distributions.Exponential(np.ones(len(context["graph"]))))

    def prepare(self, context, cascades, training):
        steps, tries = tc.Steps(context["steps"]), tc.exposures(cascades, context["graph"])
        cases, sent, step = tries.cases, steps.of(tries.sent), steps.of(tries.cases.time)
        begin, end = steps.position(cases.begin), steps.position(cases.end)
        on_time = np.bincount(tries.case, step[tries.case] == sent + 1, len(cases)) > 0
        explained = cases.reached & on_time & (step <= steps.count)
        data = {"graph": context["graph"], "edge": tries.edge, "case": tries.case, "cascade": cases.cascade}
        # The share of each try's weight that was felt by three moments. It builds up over one step.
        moments = {"begin": begin, "before": np.clip(step - 1, begin, end), "after": np.minimum(step, end)}
        data |= {name: np.clip(moment[tries.case] - sent, 0, 1) for name, moment in moments.items()}
        sizes = {"cascades": len(cascades), "nodes": len(cascades.nodes), "explained": int(explained.sum())}
        return data | sizes | {"adopted": explained}

    def log_likelihood(self, values, data):
        from jax import numpy as jnp
        from jax.ops import segment_sum

        weight = weights(values, data["graph"], lambda node, odds: segment_sum(odds, node, data["nodes"]))
        begin, before, after = (
            segment_sum(weight[data["edge"]] * data[moment], data["case"], len(data["cascade"]))
            for moment in ("begin", "before", "after")
        )
        # The threshold lay between the weights felt before and after the node's step, or above them.
        chance = jnp.where(data["adopted"], after - before, 1 - before) / (1 - begin)
        return segment_sum(jnp.log(chance), data["cascade"], data["cascades"])

    def simulate(self, values, context, begun, horizon, rng):
        from scipy.sparse import csr_array

        steps, graph, n = tc.Steps(context["steps"]), context["graph"], len(begun.nodes)
        links = csr_array((weights(values, graph, np.bincount), tuple(graph.T)), (n, n))
        now, stop = steps.position(begun.end), steps.position(begun.end + horizon)
        cascade, node, position = begun.cascade, begun.node, steps.position(begun.time)
        for step in range(1, steps.count + 1):
            reached = csr_array((np.ceil(position) + 1, (cascade, node)), (len(begun), n))
            fresh = ((reached == step) @ links).tocoo()
            if not fresh.nnz:
                continue
            older = ((reached > 0) > (reached >= step)) @ links
            low, high = (np.clip(moment[fresh.row] - step + 1, 0, 1) for moment in (now, stop))
            room = 1 - older[fresh.row, fresh.col] - low * fresh.data
            at = low + (1 - rng.random(fresh.nnz)) * room / fresh.data
            new = (at <= high) & (reached[fresh.row, fresh.col] == 0)
            cascade, node = np.append(cascade, fresh.row[new]), np.append(node, fresh.col[new])
            position = np.append(position, step - 1 + at[new])
        added = slice(len(begun.node), None)
        return cascade[added], node[added], steps.time(position[added])

    def edge_columns(self, values, context):
        return {"rate": weights(values, context["graph"], np.bincount)}

    def credit(self, values, context, tries):
        steps = tc.Steps(context["steps"])
        on_time = steps.of(tries.cases.time)[tries.case] == steps.of(tries.sent) + 1
        return super().credit(values, context, tries) * on_time


@tc.hookimpl
def tcascade_models():
    return [LinearThreshold]
