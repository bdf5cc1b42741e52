"""The page labels its plots and downloads, and says when there is too little to show."""

import io
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from report_support import downloaded, get_downloaded_svg_text, reads, rows

import tcascade as tc
from tcascade.report import findings, tables, trace_charts


def replace_estimate(fit, **changes):
    return replace(fit, estimate=replace(fit.estimate, **changes))


def build_posterior(draw_count, **means):
    """Return ArviZ groups with two chains per scalar. A pair of means gives chains that disagree."""
    noise = 1e-6 * np.random.default_rng(0).standard_normal((2, draw_count))
    return {
        "posterior": {
            name: (("chain", "draw"), np.reshape(mean, (-1, 1)) + noise) for name, mean in means.items()
        }
    }


@pytest.fixture(scope="module")
def sparse_fit(fit):
    """A checked fit with few transmissions in each topic, tied ranks, few draws, and every optional field."""
    extras = fit.process.extras | {"transmissions": fit.process.extras["transmissions"] / 1000}
    nodes = fit.nodes().set_index("node").loc[fit.cascades.nodes].reset_index(drop=True)
    nodes = nodes.drop(columns=["events", "sources"])
    is_tied = np.isin(fit.cascades.nodes, ["n10", "n11", "n12"])
    nodes = nodes.assign(
        given=np.where(is_tied, 5.0, 0.0), rank=np.where(is_tied, 1, 4), rank_low=1, rank_high=9
    )
    statistic = {"statistic": "mean cascade size", "unit": "nodes", "data": 7.0, "simulated": 3.0}
    statistic |= {"low": 2.0, "high": 4.0, "verdict": "too small"}
    check = {"question": "Alike?", "verdict": "no", "finding": "Too small.", "statistics": [statistic]}
    return replace_estimate(
        replace(fit, cascades=replace(fit.cascades, unit="s")),
        process=replace(fit.process, extras=extras),
        nodes=nodes,
        candidates=fit.estimate.candidates.assign(median_delay=5400.0),
        groups=build_posterior(7, edges_share=0.5),
        info=fit.info | {"held_fixed": ["slab_shape", "<b>power</b>"], "checks": {"simulation": check}},
    )


@pytest.fixture(scope="module")
def sparse_page(sparse_fit, write):
    return write(sparse_fit)


def test_every_plot_has_labelled_axes_and_says_what_is_good(visit, page):
    tab = visit(page)
    plots = tab.eval_on_selector_all(
        "figure",
        """figures => figures.map(figure => [
            ...["h3", ".x-label", ".y-label", "figcaption"].map(selector => figure.querySelector(selector).textContent),
            figure.querySelectorAll(".y-tick").length, figure.querySelector("svg").outerHTML.includes("NaN")])""",
    )
    assert len(plots) == 2 + 3 + trace_charts.MAX_TRACE_COUNT
    for title, x_label, y_label, caption, tick_count, has_nan in plots:
        assert title and x_label and y_label and tick_count >= 3 and not has_nan
        assert caption.startswith("This shows") and (
            "In a good fit" in caption or "In a converged fit" in caption
        )
    assert plots[2][3] in get_downloaded_svg_text(tab, "[data-svg=cascade-sizes]")
    assert tab.locator("#definitions dfn").all_inner_texts()[:2] == ["node", "cascade"]
    assert not any(map(tab.is_visible, ["#dashed-note", "#few-draws", ".too-little"]))
    assert "channel prior" in tab.inner_text("#held-fixed") and "kernel" not in tab.inner_text("#held-fixed")


def test_a_downloaded_network_has_a_key_and_names_its_view(visit, page):
    tab = visit(page, "topic=cooking&probability=0.1&node=998&zoom=2_0.5_0.5")
    text = get_downloaded_svg_text(tab, "[data-svg=network]")
    for expected in ("the topic “cooking”", "probability of at least 10%", "“998” is selected", "zoomed"):
        assert expected in text
    for expected in ("mostly leads", "larger: causes more", "from influencer to follower", "doubtful edge"):
        assert expected in text
    assert tab.is_visible("#dashed-note")


def test_traces_start_with_the_network_and_then_the_worst_mixing(fit, monkeypatch):
    groups = build_posterior(
        600, scale=3, shocks_events=[40, 90], sender_spread=1, edges_share=0.6161, plugin_weight=[2, 2.000001]
    )
    traced_fit = replace_estimate(fit, groups=groups)
    charts = list(trace_charts.build_trace_charts(traced_fit).values())
    assert [chart.title for chart in charts[:3]] == [
        "The network's share",
        "Adoptions due to shocks",
        "Plugin weight",
    ]
    assert charts[0].series[1].y == pytest.approx(61.61, abs=0.01) and len(charts[0].series[1].y) == 200
    monkeypatch.setattr(trace_charts, "MAX_TRACE_COUNT", 1)
    figure = tc.plot(traced_fit, "traces")
    figure.draw_without_rendering()
    share_axis = figure.axes[0].yaxis
    assert share_axis.get_label_text() == "% of adoptions" and share_axis.get_offset_text().get_text() == ""


def test_a_topic_with_few_transmissions_names_no_network_and_no_leader(visit, sparse_page):
    tab = visit(sparse_page, "topic=cooking")
    text = tab.inner_text("#findings")
    assert "There is too little to show in the topic “cooking”." in text
    assert "edges link" not in text and "ranks first" not in text and "is the leader" not in text
    assert tab.is_visible("#network .too-little") and tab.is_visible("#leaders .too-little")
    assert [row[-1] for row in rows(tab, "#topics")] == ["No node stands out."] * 2
    assert "too little to show" in get_downloaded_svg_text(tab, "[data-svg=network]")


def test_tied_and_negligible_ranks_are_not_stated_as_positions(visit, sparse_page):
    tab = visit(sparse_page, "node=n11")
    assert "it ties with 2 other nodes for rank 1 " in tab.inner_text("#details")
    assert "1 (tied)" in rows(tab, ".leaders")[0]
    tab.fill("#search", "998")
    assert "too few adoptions to be ranked, like 21 other nodes" in tab.inner_text("#details")


def test_a_tie_for_the_earliest_adopter_is_stated(fit):
    nodes = fit.nodes().assign(earliness=lambda nodes: np.where(nodes.index < 3, 1.0, 0.5))
    assert findings.of_view(fit, nodes, fit.edges())[2].headline == "3 nodes tie as the earliest adopter."


def test_optional_results_appear_with_their_units(visit, sparse_page):
    tab = visit(sparse_page)
    assert "Median delay (minutes)" in tab.inner_text("#edges") and reads(rows(tab, "#edges")[0][-1], 90)
    assert "slab shape and <b>power</b>." in tab.inner_text("#held-fixed")
    assert "kept 7 draws" in tab.inner_text("#few-draws") and not tab.locator("#diagnostics figure").count()
    delays = pd.read_csv(io.StringIO(downloaded(tab, "[data-csv=delays]")))
    assert set(delays.unit) == {"seconds"}


def test_a_group_is_not_labelled_with_a_much_smaller_topic(fit, monkeypatch):
    topics = np.eye(3)[np.repeat([0, 1, 2], [2, 20, len(fit.cascades) - 22])]
    cascades = replace(fit.cascades, topics=topics, topic_names=("rare", "small", "common"))
    groups = pd.DataFrame(
        {"nodes": 3, "cascades": [4, 140, 40, 140], "topic": ["rare", "small", "small", "common"]}
    )
    monkeypatch.setattr(tc.Fit, "groups", lambda fit: groups)
    assert tables.groups(replace(fit, cascades=cascades)).topic.tolist() == ["", "", "small", "common"]


def test_a_checked_fit_shows_the_statistics_behind_its_saved_verdict(visit, sparse_page):
    tab = visit(sparse_page)
    assert tab.inner_text("#checks .verdict strong") == "Alike? No"
    assert tab.locator("#verdicts strong").all_inner_texts().count("Alike? No") == 1
    assert rows(tab, "#checks") == [["Mean cascade size (nodes)", "7", "3", "2 to 4", "too small"]]
