"""Reading the page as a user does."""

import numpy as np

_PIXELS = """(canvas, name) => {
  const wanted = getComputedStyle(document.body).getPropertyValue(name).match(/\\w\\w/g);
  const { data, width } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  const found = [];
  for (let i = 0; i < data.length; i += 4) {
    const isWanted = wanted.every((hex, k) => Math.abs(data[i + k] - parseInt(hex, 16)) < 6);
    if (isWanted && data[i + 3] > 100) found.push([(i / 4) % width, Math.floor(i / 4 / width)]);
  }
  const [area, whole] = [canvas.parentNode.querySelector(".u-over"), canvas].map(
    (element) => element.getBoundingClientRect());
  return found.map(([x, y]) => [
    (x + whole.left - area.left) / area.width, (area.bottom - whole.top - y) / area.height]);
}"""


def panel(page, title):
    return page.get_by_role("region", name=title, exact=True)


def painted(page, title, colour):
    """Where a chart has a colour of the theme: x and y, from 0 to 1 across its plotting area."""
    page.evaluate("new Promise((done) => requestAnimationFrame(() => setTimeout(done, 100)))")
    pixels = panel(page, title).locator("canvas").first.evaluate(_PIXELS, f"--{colour}")
    return np.reshape(pixels, (-1, 2)).T


def overflow(page):
    """How many pixels too wide for the window the page is."""
    return page.evaluate("document.documentElement.scrollWidth - innerWidth")


def readout(page, title):
    return panel(page, title).locator(".readout").first


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def drag(page, title, start, end):
    """Across a chart, whose plotting area runs from 0 to 1."""
    area = panel(page, title).locator(".u-over").first
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    for place, then in [(start, page.mouse.down), (end, page.mouse.up)]:
        page.mouse.move(box["x"] + place * box["width"], box["y"] + box["height"] / 2)
        then()
    page.mouse.move(0, 0)
