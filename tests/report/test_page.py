"""The page in a real browser."""

import io
import re
from pathlib import Path
from xml.etree import ElementTree

import pandas as pd
import pytest
from report_support import CELLS, OVERFLOWING, downloaded, drawn, get_node_positions, pairs, reads, rows

import tcascade as tc
from tcascade.report import views

SCRIPT = "<script>alert(1)</script>"
RELEASED = Path(__file__).parents[1] / "storage" / "format-1"
CENTRE = "node => [node.cx.baseVal.value, node.cy.baseVal.value]"


def test_the_numbers_are_those_of_edges_csv_and_nodes_csv(visit, page, saved):
    tab, (edges, nodes) = visit(page), saved
    counts = [len(nodes), 151, nodes.events.sum(), len(edges)]
    assert tab.locator(".counts b").all_inner_texts() == [f"{count:,}" for count in counts]
    assert drawn(tab) == pairs(edges)
    assert f"{len(edges)} edges link" in tab.inner_text("#findings")
    for table, column in ((".leaders", "given"), (".followers", "received")):
        best = nodes.nlargest(15, column)[["node", column, f"{column}_low", f"{column}_high"]]
        for (name, value, *more), (node, *values) in zip(rows(tab, table), best.to_numpy(), strict=True):
            texts = [value, *more[0].split(" to ")] if more else [value] * 3
            assert name == node and all(map(reads, texts, values, strict=True))
    for row, count in zip(rows(tab, "#edges"), edges.transmissions.nlargest(10), strict=True):
        edge = edges.set_index(["source", "target"]).loc[tuple(row[:2])]
        values = edge.transmissions, edge.probability, edge.rate, edge.rate_low, edge.rate_high
        assert edge.transmissions == pytest.approx(count, rel=1e-4)
        assert all(map(reads, [*row[2:5], *row[5].split(" to ")], values, strict=True))


def test_search_finds_every_node_with_all_of_its_edges(visit, page, saved):
    tab, (edges, nodes) = visit(page), saved
    panels = tab.evaluate(
        f"""names => names.map(name => {{
            const all = selector => [...document.querySelectorAll("#details " + selector)];
            Object.assign(byId("search"), {{value: name}}).dispatchEvent(new Event("input"));
            return [all("h3")[0].textContent, all("p")[0].textContent,
                byId("graph").querySelector(".picked").__data__.name,
                ...[".leads", ".follows"].map(side => ({CELLS})(all(side + " tbody tr")))];
        }})""",
        nodes.node.tolist(),
    )
    for node, (title, summary, picked, *sides) in zip(nodes.itertuples(), panels, strict=True):
        assert title == picked == node.node
        figures = re.findall(r"<?\d+(?:\.\d+)?", summary)
        assert len(figures) == 4 and all(
            map(reads, figures, (node.events, node.sources, node.given, node.received), strict=True)
        )
        for listed, near, far in zip(sides, ("source", "target"), ("target", "source"), strict=True):
            own = edges[edges[near] == node.node].set_index(far)
            assert {name for name, *_ in listed} == set(own.index)
            assert all(
                reads(n, own.transmissions[name]) and reads(p, own.probability[name]) for name, n, p in listed
            )


def test_part_of_a_name_is_only_a_suggestion(visit, page):
    tab = visit(page)
    tab.fill("#search", "299")
    assert "No node is named “299”" in tab.inner_text("#suggestions") and not tab.locator(".picked").count()
    tab.press("#search", "Enter")
    assert tab.inner_text("#details h3") == "2998"
    tab.fill("#search", SCRIPT.upper())
    assert tab.inner_text("#details h3") == SCRIPT and SCRIPT[:20] in tab.text_content("#graph")
    tab.fill("#search", "hermit")
    assert "It has no chosen edges" in tab.inner_text("#details")


def test_the_topic_and_the_filters_live_in_the_address(visit, page, fit):
    tab, leader = visit(page), fit.nodes("cooking").node[0]

    def shows_cooking():
        assert tab.input_value("#topic") == "cooking"
        assert [row[0] for row in rows(tab, ".leaders")] == fit.nodes("cooking").node[:15].tolist()
        assert re.search(f"{re.escape(leader)} [a-z ]+ in the topic “cooking”", tab.inner_text("#findings"))
        for heading in tab.locator("section:not(#reproduce) h2").all_inner_texts():
            assert heading.endswith(("Topic: cooking", "All topics"))

    tab.select_option("#topic", "cooking")
    shows_cooking()
    tab.click(".leaders a >> nth=0")
    assert tab.inner_text("#details h3") == leader
    tab.goto("about:blank")
    tab.go_back()
    shows_cooking()
    assert tab.inner_text("#details h3") == leader
    tab.go_back()
    tab.wait_for_selector("#details", state="hidden")
    tab.go_back()
    tab.wait_for_selector(".this-topic", state="hidden")
    assert tab.input_value("#topic") == "" and "cooking" not in tab.inner_text("#findings")
    tab.fill("#probability", "0.99")
    assert drawn(tab) == pairs(fit.edges(min_probability=0.99)) != pairs(fit.edges())
    tab.fill("#count", "5")
    few = drawn(tab)
    tab.reload()
    assert drawn(tab) == few and len(few) == 5


def test_the_keyboard_moves_the_picture_and_a_found_node_comes_into_view(visit, page):
    tab = visit(page)
    x, y = tab.eval_on_selector("#graph .node", CENTRE)
    tab.press("#graph", "ArrowLeft")
    assert tab.eval_on_selector("#graph .node", CENTRE) == pytest.approx([x + 60, y])
    covered = """() => [...document.querySelectorAll("#graph .labels text")].filter(({__data__: label}) =>
        explorer.graph.edges.some(({head}) =>
            Math.abs(head.x - label.x) < label.across && Math.abs(head.y - label.y) < label.up)).length"""
    assert tab.locator("#graph .labels text").count() > 15 and tab.evaluate(covered) == 0
    tab.evaluate("explorer.graph.zoomBy(30)")
    tab.fill("#search", "hermit")
    (x, y), box = tab.eval_on_selector(".picked", CENTRE), tab.locator("#graph").bounding_box()
    assert 0 < x < box["width"] and 0 < y < box["height"]


def test_tables_download_as_safe_csv_and_figures_as_svg(visit, page, saved):
    tab = visit(page)
    for name, keys, table in (("edges", ["source", "target"], saved[0]), ("nodes", ["node"], saved[1])):
        found = pd.read_csv(io.StringIO(downloaded(tab, f"[data-csv={name}]")))
        assert "'=1+1" in found[keys].to_numpy() and "=1+1" not in found[keys].to_numpy()
        table = table.filter(regex="^(?!alpha_)").set_index(keys).sort_index()
        found = found.replace("'=1+1", "=1+1").set_index(keys).sort_index()[table.columns]
        pd.testing.assert_frame_equal(found, table, check_dtype=False, rtol=1e-4, atol=1e-4)
    cells = ["-1", "-x", "'@a", "a;b", 'say "hi"', "\tx", "plain"]
    tc.write_csv(pd.DataFrame({"a": cells}), written := io.StringIO())
    assert tab.evaluate("cells => cells.map(csvCell)", cells) == written.getvalue().split("\n")[1:-1]
    for button, words in (
        ("[data-svg=network]", "mostly leads"),
        (".leaders button", saved[1].node[0]),
        ("[data-svg=cascade-sizes]", "simulated median"),
    ):
        assert words in "".join(ElementTree.fromstring(downloaded(tab, button)).itertext())
    assert tab.locator(".card:has(table:visible):not(:has(button:has-text('CSV')))").count() == 0


def test_paper_gets_the_whole_network_and_the_bars_in_light_colours(visit, page):
    tab = visit(page)
    ink = "getComputedStyle(document.querySelector('#graph .labels')).fill"
    light = tab.evaluate(ink)
    tab.emulate_media(color_scheme="dark")
    assert tab.evaluate(ink) != light
    # No script lays the page out again while a browser prints it.
    tab.evaluate("explorer.graph.updatePositions = () => {}")
    tab.emulate_media(media="print")
    tab.set_viewport_size({"width": 690, "height": 900})
    assert tab.evaluate(ink) == light and not tab.is_visible("nav")
    assert tab.evaluate(OVERFLOWING, "#graph .node, #graph text, td, figure svg") == []
    assert tab.locator(".leaders .bar circle:visible").count() == 15
    tab.goto("about:blank")  # no later test may reuse the modified page


def test_a_phone_cuts_nothing_off(visit, page):
    tab = visit(page, "node=998", width=390)
    assert tab.evaluate("document.documentElement.scrollWidth") == 390
    assert tab.evaluate(OVERFLOWING, "th, td, dd, input, button, figure svg, #graph .node") == []
    assert tab.locator("#details td:visible", has_text="%").count() == len(rows(tab, "#details")) > 0


def test_a_phone_shows_intervals_and_suggestions_and_scrolls_over_the_network(visit, page):
    tab = visit(page, "network", width=390)
    assert tab.locator(".leaders td.interval:not(.ranks):visible").count() == 15
    tab.fill("#search", "n1")
    search, suggestion = (tab.locator(name).first.bounding_box() for name in ("#search", "#suggestions a"))
    assert 0 < suggestion["y"] - search["y"] < 130
    tab.fill("#search", "")
    positions, box = get_node_positions(tab), tab.locator("#graph").bounding_box()
    session = tab.context.new_cdp_session(tab)

    def swipe_up(finger_count):
        for step, event_type in enumerate(["touchStart", *["touchMove"] * 4]):
            points = [
                {"x": 150 + 60 * index, "y": box["y"] + 250 - 30 * step} for index in range(finger_count)
            ]
            session.send("Input.dispatchTouchEvent", {"type": event_type, "touchPoints": points})
        session.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})

    session.send("Emulation.setTouchEmulationEnabled", {"enabled": True, "maxTouchPoints": 2})
    tab.reload()  # D3 looks for a touch screen when the page loads
    swipe_up(finger_count=2)
    assert get_node_positions(tab) != positions and tab.locator("#graph").bounding_box() == box
    tab.press("#graph", "0")
    swipe_up(finger_count=1)
    assert get_node_positions(tab) == positions and tab.locator("#graph").bounding_box()["y"] < box["y"] - 50
    session.detach()
    tab.goto("about:blank")  # no later test may reuse the page with touch handlers


def test_a_page_that_cannot_hold_everything_says_where_the_rest_is(visit, write, fit, monkeypatch):
    monkeypatch.setattr(views, "ROWS", 12)
    edges, leaders = fit.edges(), fit.nodes().node
    tab = visit(write(fit))
    assert f"of the {len(edges)} edges" in tab.inner_text("#status")
    assert set(leaders[:3]) <= {source for source, _ in drawn(tab)}
    tab.fill("#search", leaders[0])
    held, total = len(rows(tab, "#details .leads")), (edges.source == leaders[0]).sum()
    note = f"{held} of {total} edges shown. This page leaves out {total - held}; see edges.csv"
    assert note in tab.inner_text("#details .leads")
    tab.fill("#search", "hermit")
    assert "are in nodes.csv" in tab.inner_text("#suggestions")


def test_a_checked_fit_with_no_edges_says_what_explains_the_data(visit, write, richer):
    tab = visit(write(richer), width=390)
    text = tab.inner_text("main")
    assert re.match(r"What the checks say\s+Is there influence\? No\s+None <shows>\.", text)
    assert "explains the adoptions by “<i>tides</i>” and groups" in text and "No node stands out" in text
    assert [row[1] for row in rows(tab, "#causes")] == ["58%", "40%", "2%"]
    assert "no network to draw" in text and not tab.is_visible("#graph") and not tab.is_visible("#unchecked")
    assert "9 nodes, mainly n01; <b>n07</b>" in tab.inner_text("#groups")
    assert "drawn to cooking" in tab.inner_text("#groups")
    assert "Group 2" in tab.inner_text("#groups") and "Group 3" not in tab.inner_text("#groups")
    assert "'=1+1" in downloaded(tab, "[data-csv=groups]")
    assert rows(tab, ".leaders")[1][-3:] == ["2", "1 to 4", "8%"]
    regulars = richer.nodes().query("events >= 10")
    assert rows(tab, ".early-adopters")[0][0] == regulars.node.iloc[-1] != "hermit"
    assert tab.evaluate(OVERFLOWING, "th, td") == []
    tab.fill("#probability", "0.3")
    assert drawn(tab) == pairs(richer.edges(min_probability=0.3)) != set()


@pytest.mark.parametrize(("name", "extra"), [("asic-map", {"network", "checks"}), ("reach", set())])
def test_other_kinds_of_fit_get_the_sections_that_they_have(visit, write, name, extra):
    fit = tc.load(RELEASED / name)
    tab = visit(write(fit), f"node={fit.nodes().node[0]}")
    sections = set(tab.eval_on_selector_all("section", "all => all.map(each => each.id)"))
    assert sections == extra | {"findings", "leaders", "links", "diagnostics", "reproduce"}
    assert rows(tab, ".leaders")[0][0] in tab.inner_text("#findings") and drawn(tab) == pairs(fit.edges())
    assert not {"nan", "NaN", "undefined", "None", "null"} & set(re.findall(r"\w+", tab.inner_text("body")))
    assert "<script" not in fit._repr_html_()


def test_a_point_estimate_with_no_candidates_says_so(visit, write, fit):
    empty = tc.fit(
        fit.cascades, model="netrate", kernel="rayleigh", method="map", background=True, penalty=1e9
    )
    tab = visit(write(empty), "topic=cooking&node=998")
    assert "No edge is used in the topic" in tab.inner_text("#findings")
    tab.select_option("#topic", index=0)
    assert "No edge stands out" in tab.inner_text("#findings") and rows(tab, ".leaders") == []
    assert "It has no chosen edges" in tab.inner_text("#details")
