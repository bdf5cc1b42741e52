"""Effects, eras and links, in words and in a real browser."""

import io
import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from report_support import OVERFLOWING, downloaded, drawn, pairs, reads, rows

import tcascade as tc
from tcascade.questions.effects import format_ratio
from tcascade.recipes.policy_world import CHANGE, simulate_states
from tcascade.report import findings

SIZE, HUB = "<b>size</b> $x$", "<i>Ohio</i>"


@pytest.fixture(scope="module")
def changing(tmp_path_factory):
    """A fit with covariates, two eras and two topics."""
    simulate_states(folder := tmp_path_factory.mktemp("states"), 16, 300, 0)
    events, borders, states = (
        pd.read_csv(folder / f"{name}.csv").replace("s12", HUB) for name in ("events", "borders", "states")
    )
    data = tc.read_cascades(
        events,
        topics=pd.DataFrame({"cascade": range(300), "label": np.resize(["tax", "crime"], 300)}),
        pair_covariates=borders.assign(border=1),
        node_covariates=states.rename(columns={"size": SIZE}),
    )
    return tc.fit(data, "netrate", eras=CHANGE, without=["delays", "shocks", "peers"], chains=1, draws=20)


@pytest.fixture(scope="module")
def page(changing, write):
    return write(changing)


def table(tab, name):
    return pd.read_csv(io.StringIO(downloaded(tab, f"[data-csv={name}]")), dtype={"era": str})


def words(tab, name):
    return "".join(ElementTree.fromstring(downloaded(tab, f"[data-svg={name}]")).itertext())


def test_the_summary_states_the_clear_effects_and_counts_the_changes(changing):
    text, effects, kinds = changing.describe(), changing.effects(), changing.changes().change
    stated = re.search(r"border on an edge \(odds ratio ([\d.]+), 90% interval ([\d.]+) to ([\d.]+)\)", text)
    assert all(
        map(
            reads, stated.groups(), np.exp(effects.loc[0, ["mean", "low", "high"]].astype(float)), strict=True
        )
    )
    assert text.count(" ratio ") == min(3, (effects.low * effects.high > 0).sum())
    confident_count = (changing.changes().probability >= 0.9).sum()
    assert (
        f"boundary {CHANGE}, more likely than not; the probability reaches 90% for {confident_count} " in text
    )
    assert f"{sum(kinds == 'appeared')} edges appeared and {sum(kinds == 'vanished')} vanished" in text
    assert len(text.splitlines()) <= 11


def test_the_effects_are_the_fits_and_only_clear_ones_have_a_colour(visit, page, changing):
    tab, effects = visit(page), changing.effects()
    for (name, mean, interval), row in zip(rows(tab, "#effects"), effects.itertuples(), strict=True):
        assert name == row.covariate
        ratios = np.exp([row.mean, row.low, row.high])
        assert all(map(reads, [mean, *interval.split(" to ")], ratios, strict=True))
    ends = "cells => cells.map(cell => [cell.classList.length, ...['x1', 'x2'].map(end => \
        parseFloat(cell.querySelector('line:not(.zero)').getAttribute(end)))])"
    classes, low, high = np.transpose(tab.eval_on_selector_all(".forest", ends))
    clear = (effects.low * effects.high > 0).tolist()
    assert (classes > 1).tolist() == ((low > 50) | (high < 50)).tolist() == clear and not all(clear)
    expected = effects.assign(
        ratio=np.exp(effects["mean"]), ratio_low=np.exp(effects.low), ratio_high=np.exp(effects.high)
    )
    pd.testing.assert_frame_equal(table(tab, "effects"), expected, rtol=1e-4)
    assert "Odds ratio" in tab.inner_text("#effects") and "Hazard ratio" in tab.inner_text("#effects")
    assert "A category is compared" not in tab.inner_text("#effects")
    assert SIZE in words(tab, "effects") and "90% interval includes 1" in words(tab, "effects")


def test_the_changes_are_the_fits(visit, page, changing):
    tab, changes = visit(page), changing.changes().set_index(["source", "target"]).sort_index()
    before, after = rows(tab, "#eras .card:not(#changes)")
    counts = [len(changing.edges(at=CHANGE)), *changes.change.value_counts()[["appeared", "vanished"]]]
    event_times = pd.Series(changing.cascades.absolute_time)
    for row, name, is_later in ((before, f"before {CHANGE}", False), (after, f"from {CHANGE}", True)):
        era_times = event_times[(event_times >= CHANGE) == is_later]
        assert (
            " ".join(row[0].split()) == f"{name} events from {era_times.min():.12g} to {era_times.max():.12g}"
        )
    assert before[1] == str(len(changing.edges(at=CHANGE - 1)))
    assert after[1:] == [*map(str, counts), ", ".join(changing.nodes(at=CHANGE).node[:3])]
    assert len(rows(tab, "#changes")) == min(10, len(changes))
    for source, target, change, probability in rows(tab, "#changes"):
        row = changes.loc[source, target]
        assert change == f"{row.change} from {CHANGE}"
        assert reads(probability.replace("over ", ">"), row.probability)
    found = table(tab, "changes").set_index(["source", "target"]).sort_index()
    pd.testing.assert_frame_equal(found, changes, rtol=1e-4, check_dtype=False)
    assert "vanished" in words(tab, "eras")


@pytest.mark.parametrize(
    ("probabilities", "headline", "detail"),
    [
        ([0.95] * 3 + [0.6] * 48, "0 edges appeared and 3 vanished at", "is 32 (90% interval 26 to 37 if"),
        ([0.6, 0.7], "No change at the era boundary 1960 has", "is 1 (90% interval 0 to 2 if"),
        ([], "No edge is likely to have changed at the era boundary 1960.", ""),
    ],
)
def test_the_finding_on_changes_leads_with_the_confident_ones(
    changing, monkeypatch, probabilities, headline, detail
):
    changes = pd.DataFrame({"change": "vanished", "probability": probabilities})
    monkeypatch.setattr(tc.Fit, "changes", lambda fit: changes)
    [finding] = [finding for finding in findings.overall(changing) if "era boundary" in finding.headline]
    assert finding.headline.startswith(headline) and detail in finding.detail


@pytest.mark.parametrize(
    ("log_ratio", "expected"),
    [(0, "1"), (3.05, "21.1"), (-2, "0.135"), (1.2e-6, "1.0000012"), (-0.03, "0.970"), (1e4, "1.01e+304")],
)
def test_a_ratio_keeps_the_digits_that_differ_from_one(log_ratio, expected):
    assert format_ratio(log_ratio) == expected


def test_the_matplotlib_figures_show_ratios_and_changes(changing):
    figure = tc.plot(changing, "effects")
    assert (
        figure.axes[0].get_title("left") == "Odds ratio for an edge" and figure.axes[0].get_xscale() == "log"
    )
    assert figure.axes[0].collections[-1].get_offsets()[0, 0] == pytest.approx(
        np.exp(changing.effects()["mean"][0])
    )
    labels = tc.plot(changing, "eras").axes[0].get_legend_handles_labels()[1]
    assert labels == ["edges", "appeared", "vanished"]


def test_an_era_shows_its_own_network_and_leaders_in_place_of_a_topics(visit, page, changing):
    tab = visit(page, "topic=tax")
    tab.click("#eras [data-era] >> nth=0")
    assert (tab.input_value("#topic"), tab.input_value("#era")) == ("", f"before {CHANGE}")
    assert drawn(tab) == pairs(changing.edges(at=CHANGE - 1)) != pairs(changing.edges(at=CHANGE))
    tab.select_option("#era", f"from {CHANGE}")
    assert drawn(tab) == pairs(changing.edges(at=CHANGE))
    nodes = changing.nodes(at=CHANGE)
    for (name, given, *_), node in zip(rows(tab, ".leaders"), nodes.itertuples(), strict=False):
        assert name == node.node and reads(given, node.given)
    assert re.search(f"{nodes.node[0]} [a-z ]+ in the era “from {CHANGE}”", tab.inner_text("#findings"))
    for heading in tab.locator("section:not(#reproduce) h2").all_inner_texts():
        assert heading.endswith((f"Era: from {CHANGE}", "All eras"))
    tab.evaluate("history.go(-2)")
    tab.wait_for_selector("#leaders h2:has-text('Topic: tax')")
    assert tab.input_value("#era") == ""


def test_the_links_are_the_fits_and_a_phone_cuts_nothing_off(visit, page, changing):
    tab, links, edges = visit(page, width=390), changing.links(), pairs(changing.edges())
    for (*ends, score, influence), link in zip(rows(tab, "#links"), links[:10].itertuples(), strict=True):
        assert ends == [link.source, link.target] and reads(score, link.score)
        assert (influence == "yes") == (tuple(ends) in edges)
    pd.testing.assert_frame_equal(table(tab, "links")[links.columns], links, rtol=1e-4, check_dtype=False)
    assert "a link only" in words(tab, "links")
    assert HUB in tab.inner_text("#eras") and tab.locator("main i, #effects b").count() == 0
    assert tab.evaluate("document.documentElement.scrollWidth") == 390
    assert tab.evaluate(OVERFLOWING, "th, td, button") == []
