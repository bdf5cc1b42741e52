"""One small fit, one page and one browser serve all of the report's tests."""

import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from report_firefox import launch_firefox

import tcascade as tc
from tcascade.evaluation import predictive

AWKWARD = {"n20": "<script>alert(1)</script>", "n02": "=1+1", "n03": '$x^$ & "Zoë"', "n04": "北京, <!--"}
AWKWARD |= {"n05": "998", "n06": "2998"}
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
EXECUTABLES = {"chromium": ["chromium", "chromium-browser"], "firefox": ["firefox-esr", "firefox"]}


@pytest.fixture(scope="session")
def fit():
    """A posterior with some edges in doubt, awkward names, and a node that only ever adopts alone."""
    world = tc.simulate("random", nodes=24, edges=70, cascades=150, n_topics=2, sharpness=0.3, window=3)
    tables = world.tables()
    events, topics = tables["events.csv"].replace({"node": AWKWARD}), tables["topics.csv"]
    events = pd.concat([events, events[:1].assign(cascade="alone", node="hermit")])
    topics = pd.concat([topics, topics[:1].assign(cascade="alone")]).rename(columns={"t1": "cooking"})
    cascades = tc.read_cascades(events, topics=topics, window=3)
    return tc.fit(cascades, model="topic-cascade", kernel="rayleigh")


@pytest.fixture(scope="session")
def write(tmp_path_factory):
    """Writes a fit's page, with few simulations."""

    def write(fit):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(predictive, "REPLICAS", 8)
            return fit.report(tmp_path_factory.mktemp("page") / "report.html")

    return write


@pytest.fixture(scope="session")
def page(fit, write):
    return write(fit)


@pytest.fixture(scope="session")
def saved(fit, tmp_path_factory):
    """edges.csv and nodes.csv, with names as the fit has them."""
    folder = tmp_path_factory.mktemp("fit")
    fit.save(folder)
    tables = (pd.read_csv(folder / name) for name in ("edges.csv", "nodes.csv"))
    return [table.replace("'=1+1", "=1+1") for table in tables]


class Richer(tc.Fit):
    """A stand-in for a fit that has groups, ranks and earliness."""

    def groups(self):
        rows = [(1, 0.3, 9, 40, "n01; <b>n07</b>", "c1; c2", "cooking"), (2, 0.1, 1, 5, "=1+1", "c3", "")]
        rows.append((3, 0.05, 0, 2, "", "c4", ""))
        names = ["group", "share", "nodes", "cascades", "top_nodes", "top_cascades", "topic"]
        return pd.DataFrame(rows, columns=names)

    def nodes(self, topic=None, at=None):
        nodes = super().nodes(topic, at=at)
        rank = np.arange(1, len(nodes) + 1)
        return nodes.assign(rank=rank, rank_low=1, rank_high=rank + 2, earliness=rank / (len(nodes) + 1))


@pytest.fixture(scope="session")
def richer(fit):
    """It has been checked, it finds no edge, and other causes explain its data."""
    info = fit.info | {
        "shares": {"edges": 0.02, "groups": 0.4, "crowd": 0.0, "<i>tides</i>": 0.58},
        "checks": {
            "influence": {
                "question": "Is there influence?",
                "verdict": "no",
                "finding": "None <shows>.",
                "p": 1,
            },
            "leaders": {"question": "Are the leaders stable?", "verdict": "unclear", "finding": "They vary."},
        },
    }
    candidates = fit.estimate.candidates.assign(
        chosen=False, probability=lambda table: 0.4 * table.probability
    )
    return Richer(fit.cascades, fit.model, replace(fit.estimate, info=info, candidates=candidates))


@pytest.fixture(scope="module")
def browser_name():
    """A test module overrides this fixture to run in other browsers."""
    return "chromium"


@pytest.fixture(scope="module")
def window(browser_name, tmp_path_factory):
    path = next(filter(None, map(shutil.which, EXECUTABLES[browser_name])), None)
    if not path:
        pytest.skip(f"{browser_name} is not on PATH")
    if browser_name == "firefox":
        with launch_firefox(path, tmp_path_factory.mktemp("firefox")) as tab:
            yield tab, []
        return
    with pytest.importorskip("playwright.sync_api").sync_playwright() as playwright:
        # Emulating a GPU in software costs far more CPU time than drawing without one.
        browser = playwright.chromium.launch(executable_path=path, args=[*QUIET, "--disable-gpu"])
        tab, trouble = browser.new_page(), []
        tab.on("console", lambda message: trouble.append(message.text))
        tab.on("pageerror", lambda error: trouble.append(str(error)))
        tab.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        tab.on("request", lambda request: request.is_navigation_request() or trouble.append(request.url))
        yield tab, trouble
        browser.close()


@pytest.fixture
def visit(window, browser_name):
    """Opens a page, which in Chromium must raise no error or dialog and ask for nothing but itself.

    Loading is slow, so a page that is already open at this width only gets a new fragment, unless `reload` is true.
    """
    tab, trouble = window

    def visit(path, state="", width=1200, reload=False):
        if reload or tab.evaluate("innerWidth") != width:
            tab.goto("about:blank")
            tab.set_viewport_size({"width": width, "height": 900})
        if browser_name == "chromium":
            tab.emulate_media(media="screen", color_scheme="light")
        tab.goto(f"{path.as_uri()}#{state}")
        return tab

    trouble.clear()
    yield visit
    # An unused fragment ensures that the next visit creates a history entry, whatever its own fragment is.
    tab.evaluate("() => { document.activeElement.blur(); history.replaceState(null, '', '#idle'); }")
    assert trouble == []
