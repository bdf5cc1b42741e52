from dataclasses import replace

import pytest

import tcascade as tc

AWKWARD = {"n20": "<script>alert(1)</script>", "n02": "=1+1", "n03": '$x^$ & "Zoë"', "n04": "北京, <!--"}


@pytest.fixture(scope="session")
def world():
    """Simulated data with a known network, some of whose nodes have awkward names."""
    result = tc.simulate(
        "random", nodes=24, edges=50, cascades=600, n_topics=2, sharpness=0.3, window=3, text=True
    )
    data, tables = result.cascades, result.tables()
    events = tables["events.csv"].replace({"node": AWKWARD})
    named = tc.read_cascades(events, topics=tables["topics.csv"], window=data.end[0])
    return replace(result, cascades=named, edges=result.edges.replace(AWKWARD)), tables["text.csv"]


@pytest.fixture(scope="session")
def posterior(world):
    return tc.fit(world[0].cascades, model="topic-cascade", kernel="rayleigh")


@pytest.fixture(scope="session")
def from_text(world):
    cascades = tc.read_cascades(world[0].cascades.events(), text=world[1], window=3)
    return tc.fit(cascades, model="topic-cascade", kernel="rayleigh", method="map", penalty=1, n_topics=2)


@pytest.fixture(scope="session")
def plain(world):
    """A point estimate that was given topics, and has no use for them."""
    return tc.fit(world[0].cascades, model="netrate", kernel="rayleigh", method="map", penalty=1)


@pytest.fixture(scope="session")
def general(world):
    return tc.fit(
        tc.read_cascades(world[0].cascades.events(), graph=world[0].edges, window=3),
        model="asic",
        method="map",
    )


@pytest.fixture(scope="session")
def predictor(world):
    return tc.fit(world[0].cascades.select(slice(200)), model="reach")


@pytest.fixture(params=["posterior", "plain", "general", "predictor"])
def any_fit(request):
    return request.getfixturevalue(request.param)
