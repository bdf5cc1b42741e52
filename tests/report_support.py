"""Reading the report's page in a browser."""

from xml.etree import ElementTree

CELLS = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()).filter(Boolean))"
OVERFLOWING = """selector => [...document.querySelectorAll(selector)].filter(each => {
    const box = each.getBoundingClientRect(), card = each.closest('.card, main, body').getBoundingClientRect();
    return box.width && (box.left < card.left || box.right > card.right || card.right > innerWidth);
}).map(each => each.outerHTML)"""


def rows(tab, table):
    return tab.eval_on_selector_all(f"{table} tbody tr", CELLS)


def drawn(tab):
    ends = "paths => paths.map(path => [path.__data__.source.name, path.__data__.target.name])"
    return set(map(tuple, tab.eval_on_selector_all("#graph .edge", ends)))


def pairs(edges):
    return set(zip(edges.source, edges.target, strict=True))


def reads(text, value):
    """Whether the text is the value, rounded to the digits that it shows."""
    if text[0] in "<>":
        return value < 0.1 if text == "<0.1" else value > 0.99
    scale, digits = 100 if "%" in text else 1, text.strip("%").replace(",", "")
    return abs(float(digits) - scale * value) <= 0.501 * 10 ** -len(digits.partition(".")[2])


def downloaded(tab, button):
    with tab.expect_download() as download:
        tab.dispatch_event(button, "click")
    return download.value.path().read_text(encoding="utf-8")


def get_node_positions(tab):
    """Return the center of each drawn node, in pixels from the picture's corner, by name."""
    script = """circles => Object.fromEntries(circles.map(circle =>
        [circle.__data__.name, [circle.cx, circle.cy].map(length => Math.round(length.baseVal.value))]))"""
    return tab.eval_on_selector_all("#graph .node", script)


def get_bounding_box(tab, selector):
    return tab.eval_on_selector(selector, "element => element.getBoundingClientRect().toJSON()")


def get_viewport_offset(tab, selector):
    return round(get_bounding_box(tab, selector)["top"])


def get_texts(tab, selector):
    """Return the rendered text of each visible element that matches `selector`."""
    script = (
        "elements => elements.filter(element => element.checkVisibility()).map(element => element.innerText)"
    )
    return tab.eval_on_selector_all(selector, script)


def get_value(tab, selector):
    return tab.eval_on_selector(selector, "element => element.value")


def press_keys(tab, selector, *keys):
    tab.eval_on_selector(selector, "element => element.focus()")
    for key in keys:
        tab.keyboard.press(key)


def click_element(tab, selector):
    box = get_bounding_box(tab, selector)
    tab.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)


def scroll_to(tab, selector, offset):
    """Scroll until the element's top is `offset` pixels below the top of the viewport."""
    tab.evaluate("distance => scrollBy(0, distance)", get_viewport_offset(tab, selector) - offset)


def traverse_history(tab, steps):
    """Go `steps` entries back (if negative) or forward within the page, and wait until it has rendered."""
    tab.evaluate(
        """steps => new Promise(resolve => {
            addEventListener("popstate", () => requestAnimationFrame(() => resolve()), {once: true});
            history.go(steps);
        })""",
        steps,
    )


def wait_for_fragment(tab, prefix):
    """Wait until the URL fragment starts with `prefix`, and return the fragment without its "#"."""
    tab.evaluate(
        """prefix => new Promise((resolve, reject) => {
            const deadline = Date.now() + 15000;
            const poll = () => location.hash.startsWith("#" + prefix) ? resolve()
                : Date.now() > deadline ? reject(new Error(location.hash)) : setTimeout(poll, 10);
            poll();
        })""",
        prefix,
    )
    return tab.evaluate("location.hash.slice(1)")


def get_downloaded_svg_text(tab, button):
    return "".join(ElementTree.fromstring(downloaded(tab, button)).itertext())
