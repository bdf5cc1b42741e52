"""The checks for a fitted model's forecasts, simulations and likelihoods."""

import numpy as np

from tcascade.arrays import Array
from tcascade.data.cascades import Cascades
from tcascade.registry.model import Forecast, Process
from tcascade.synthetic.replicas import grown
from tcascade.testing.promises import Promises

HORIZON = 3.0
COPIES = 600


def under_way(cascades: Cascades) -> Cascades:
    """Three cascades at their sources, three that have run for a while, and one with no known event."""
    begun = cascades.select(slice(0, 7)).until(np.array([0, 0, 0, 1, 1, 1, 0.0]))
    return begun.keep(begun.cascade < 6, None)


def forecast_of(must: Promises, process: Process, begun: Cascades) -> Forecast:
    with must.able("forecast cascades from their sources, under way and with no known event"):
        return process.forecast(begun, HORIZON, np.random.default_rng(0))


def check_forecast(must: Promises, process: Process, begun: Cascades) -> Forecast:
    forecast = forecast_of(must, process, begun)
    for name in ("probability", "next", *(("low", "high") if forecast.low is not None else ())):
        values = np.asarray(getattr(forecast, name))
        must.hold(
            values.shape == (len(begun), len(begun.nodes)), f"forecast `{name}` for each cascade and node"
        )
        must.hold((values >= 0) & (values <= 1 + 1e-6), f"forecast a `{name}` between 0 and 1")
        must.hold(
            values[begun.cascade, begun.node] == 0, f"forecast a `{name}` of 0 for nodes already reached"
        )
    must.hold(forecast.next.sum(1) <= 1 + 1e-5, "forecast `next` probabilities that sum to at most 1")
    must.hold(np.shape(forecast.size) == (len(begun), 2), "forecast two bounds on each cascade's size")
    must.hold(
        (forecast.size[:, 0] >= 0) & (forecast.size[:, 0] <= forecast.size[:, 1]),
        "order the bounds on a size",
    )
    again = forecast_of(must, process, begun).probability
    must.hold(
        again == forecast.probability, "draw only from the generator that it is given, so that a seed repeats"
    )
    return forecast


def check_events(must: Promises, events: tuple[Array, Array, Array], begun: Cascades) -> None:
    with must.able("simulate three equally long arrays: cascade, node and time"):
        cascade, node, time = events
        must.hold(
            len(cascade) == len(node) == len(time), "simulate a cascade, a node and a time for each event"
        )
        must.hold((node >= 0) & (node < len(begun.nodes)), "simulate events of the fit's nodes, by index")
        late = time - begun.end[cascade]
    must.hold(
        (late >= -1e-9) & (late <= HORIZON + 1e-9), "simulate events between a cascade's end and the horizon"
    )
    whole = grown(begun, events, begun.end + HORIZON)
    keys = whole.cascade.astype(np.int64) * len(whole.nodes) + whole.node
    must.hold(len(np.unique(keys)) == len(keys), "reach a node at most once in a simulated cascade")


def check_simulation(must: Promises, process: Process, begun: Cascades, forecast: Forecast) -> None:
    rng, counts, rounds = np.random.default_rng(1), np.zeros(forecast.probability.shape), 20
    copies = np.repeat(np.arange(len(begun)), COPIES // rounds)
    for _ in range(rounds):  # each call may use one posterior draw
        with must.able("simulate the continuation of cascades"):
            events = process.simulate(begun.select(copies), HORIZON, rng)
        check_events(must, events, begun.select(copies))
        np.add.at(counts, (copies[events[0]], events[1]), 1)
    must.hold(abs(counts / COPIES - forecast.probability) < 0.2, "forecast what its simulations do")


def check_likelihood(must: Promises, process: Process, cascades: Cascades) -> None:
    with must.able("give the log-likelihood of new cascades"):
        every, some = (
            np.asarray(process.log_likelihood(cascades.select(slice(start, 40)))) for start in (0, 25)
        )
    must.hold(every.shape == (40,) and some.shape == (15,), "give one log-likelihood for each cascade")
    must.hold(np.isfinite(every), "give its training cascades finite log-likelihoods")
    must.hold(np.isclose(every[25:], some), "give a cascade the same log-likelihood whatever comes with it")
