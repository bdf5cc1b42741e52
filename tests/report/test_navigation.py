"""The history, the address and the first screen, in Chromium and in Firefox."""

from dataclasses import replace

import pytest
from report_support import (
    click_element,
    get_bounding_box,
    get_node_positions,
    get_texts,
    get_value,
    get_viewport_offset,
    press_keys,
    scroll_to,
    traverse_history,
    wait_for_fragment,
)

from tcascade.evaluation import verdicts


@pytest.fixture(scope="module", params=["chromium", "firefox"])
def browser_name(request):
    return request.param


@pytest.fixture(scope="session")
def failed_page(fit, write):
    """The page of a checked fit whose only failure is the delay kernel."""
    checks = {
        name: {"question": f"Does {name} pass?", "verdict": answer, "finding": "A finding."}
        for name, answer in {
            "influence": "yes",
            "chains": "yes",
            "simulation": "yes",
            "leaders": "unclear",
        }.items()
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            verdicts, "delays", lambda curve: verdicts.Verdict("Does delays pass?", "no", "It misses.")
        )
        return write(replace(fit, estimate=replace(fit.estimate, info=fit.info | {"checks": checks})))


def get_selected_name(tab):
    return tab.evaluate("document.querySelector('#details h3')?.textContent ?? null")


def test_every_verdict_leads_the_page_with_the_failure_first(visit, failed_page):
    tab = visit(failed_page)
    assert get_texts(tab, "#verdicts strong") == [
        "Does delays pass? No",
        "Does leaders pass? Unclear",
        "Does chains pass? Yes",
        "Does simulation pass? Yes",
        "Does influence pass? Yes",
    ]
    assert get_viewport_offset(tab, "#verdicts > :last-child strong") < 900
    affects = get_texts(tab, "#verdicts .affects")
    assert affects[0].startswith("This affects the causes, the network, the leaders and the timing of")
    assert affects[1] == "This affects the leaders."
    sections = tab.eval_on_selector_all(".failed-checks", "notes => notes.map(note => note.parentNode.id)")
    assert sections == ["causes", "network", "leaders"]
    click_element(tab, "#verdicts .affects a:last-child")
    assert 0 < get_viewport_offset(tab, "#delays") < 100


def test_each_search_is_one_history_entry(visit, page):
    tab = visit(page, "network")
    press_keys(tab, "#search", *"n10")
    press_keys(tab, "#search", "Control+a", *"998")
    press_keys(tab, "#search", *["Backspace"] * 3, *"n1x", "Backspace", "2")
    assert get_selected_name(tab) == "n12"
    for expected_name in ("998", "n10", None):
        traverse_history(tab, -1)
        assert (get_selected_name(tab), get_value(tab, "#search")) == (expected_name, expected_name or "")
    traverse_history(tab, 2)
    assert get_selected_name(tab) == "998"


def test_a_link_takes_the_focus_and_back_restores_the_scroll_position(visit, page):
    tab = visit(page, "findings")
    scroll_to(tab, "#leaders", -40)
    leader = get_texts(tab, ".leaders a")[5]
    press_keys(tab, ".leaders tr:nth-child(6) a", "Enter")
    assert tab.evaluate("document.activeElement.matches('#details h3')") and get_selected_name(tab) == leader
    assert 0 < get_viewport_offset(tab, "#network") < 100
    traverse_history(tab, -1)
    assert get_viewport_offset(tab, "#leaders") == pytest.approx(-40, abs=1)
    assert tab.evaluate("document.activeElement.closest('section').id") == "leaders"
    tab.reload()
    assert get_viewport_offset(tab, "#leaders") == pytest.approx(-40, abs=1)


def test_back_undoes_one_slider_move(visit, page):
    tab = visit(page, "network")
    initial_count = get_value(tab, "#count")
    press_keys(tab, "#probability", "End")
    press_keys(tab, "#count", "Home")
    assert wait_for_fragment(tab, "network") == "network&probability=0.99&edges=1"
    traverse_history(tab, -1)
    assert get_value(tab, "#probability") == "0.99" and get_value(tab, "#count") != "1"
    traverse_history(tab, -1)
    assert (get_value(tab, "#probability"), get_value(tab, "#count")) == ("0.5", initial_count)


def test_a_shared_address_restores_the_section_the_zoom_and_the_layout(visit, page):
    tab = visit(page, "network&edges=9&node=n10")
    press_keys(tab, "#topic", "c")
    press_keys(tab, "#count", "ArrowRight")
    press_keys(tab, "#search", "Control+a", *"998")
    press_keys(tab, "#graph", "=", "ArrowLeft", "ArrowUp")
    expected_positions = get_node_positions(tab)
    scroll_to(tab, "#links", 100)
    fragment = wait_for_fragment(tab, "links&topic=cooking&node=998&edges=10&zoom=1.5_")
    visit(page, fragment, reload=True)
    assert 0 < get_viewport_offset(tab, "#links") < 100
    positions = get_node_positions(tab)
    assert positions.keys() == expected_positions.keys()
    assert all(positions[name] == pytest.approx(expected_positions[name], abs=1) for name in positions)


def test_unusable_values_in_the_address_get_a_notice(visit, page):
    tab = visit(page, "leaders&topic=<b>sport&zoom=wide&probability=7&edges=12")
    [notice] = get_texts(tab, "#notice")
    assert "no topic named “<b>sport”" in notice and "zoom=wide" in notice and "probability=7" in notice
    assert 0 < get_viewport_offset(tab, "#notice") < 900 and get_value(tab, "#topic") == ""
    click_element(tab, "#notice button")
    assert not get_texts(tab, "#notice") and wait_for_fragment(tab, "leaders") == "leaders&edges=12"


def test_the_topic_menu_does_not_move_the_page(visit, page):
    tab = visit(page)
    scroll_to(tab, "#links", 150)
    press_keys(tab, "#topic")
    assert get_viewport_offset(tab, "#links") == pytest.approx(150, abs=1)
    tab.keyboard.press("ArrowDown")
    assert get_texts(tab, "#leaders .this-topic")
    assert get_viewport_offset(tab, "#links") == pytest.approx(150, abs=1)


def test_selecting_a_node_moves_nothing_so_a_double_click_opens_it(visit, page):
    tab = visit(page, "network&edges=12")
    positions, box = get_node_positions(tab), get_bounding_box(tab, "#graph")
    name, (x, y) = next(iter(positions.items()))
    tab.mouse.click(box["x"] + x, box["y"] + y, click_count=2)
    assert get_selected_name(tab) == name and get_bounding_box(tab, "#graph") == box
    assert not get_texts(tab, "#details-placeholder")
    assert positions.items() <= get_node_positions(tab).items()
