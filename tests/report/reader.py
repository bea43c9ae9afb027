"""A browser's tab without a network, used as a reader would."""

import json
import re

import pytest

WIDE, NARROW = 1280, 390
# Whether every plot is drawn, and as wide as its place on the page.
DRAWN = """() => [...document.querySelectorAll('.map, .chart')].every(plot => 'ready' in document.body.dataset
    && !plot.closest('[aria-busy=true]') && plot.querySelector('.main-svg').clientWidth == plot.clientWidth)"""


class Reader:
    def __init__(self, browser):
        self.page = page = browser.new_page(offline=True, has_touch=True, viewport={"width": WIDE, "height": 800})
        self.trouble, self._file = [], None
        page.on("console", lambda message: message.type in ("error", "warning") and self.trouble.append(message.text))
        page.on("pageerror", lambda error: self.trouble.append(error))
        page.on("request", lambda ask: re.match("file:|data:|blob:", ask.url) or self.trouble.append(ask.url))

    def open(self, file):
        """A page that is open already is not loaded again."""
        if file != self._file:
            self.page.goto(file.as_uri())
            self._file = file
        return self.settled()

    def settled(self):
        self.page.wait_for_function(DRAWN, polling=50)
        return self.page

    def resize(self, width):
        self.page.set_viewport_size({"width": width, "height": 800})
        return self.settled()

    def open_at_both_widths(self, file):
        """It opens at the width that the last page had. At neither may it be wider than the screen."""
        page = self.open(file)
        for width in sorted((WIDE, NARROW), key=lambda width: width != page.viewport_size["width"]):
            assert self.resize(width).evaluate("document.documentElement.scrollWidth") <= width
        return page

    def show(self, place, device=""):
        """The map's frame at this place, with the device followed."""
        self.page.fill("#slider", str(place))
        self.page.select_option("#device", str(device))
        return self.settled()

    def layers(self):
        """The traces of the first map, by name."""
        return {trace["name"]: trace for trace in self.page.evaluate("document.querySelector('.map').data")}

    def followed(self):
        """The caption's lists of names, by their words."""
        rows = "rows => rows.map(row => [...row.querySelectorAll('dt, button')].map(each => each.textContent))"
        return {words: names for words, *names in self.page.eval_on_selector_all(".followed dl div", rows)}

    def centre(self, locator):
        locator.evaluate("each => each.scrollIntoView({block: 'center'})")
        box = locator.bounding_box()
        return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2

    def swipe_up(self, locator):
        """From the middle of an element. The result is how far the page has scrolled."""
        x, y = self.centre(locator)
        before, session = self.page.evaluate("scrollY"), self.page.context.new_cdp_session(self.page)
        # The finger rests before it lifts, so that the page does not glide on.
        for kind, up in [("touchStart", 0), *(("touchMove", up) for up in (40, 80, 120, 120)), ("touchCancel", None)]:
            points = [] if up is None else [{"x": x, "y": y - up}]
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        self.page.evaluate("new Promise(requestAnimationFrame)")
        return self.page.evaluate("scrollY") - before

    def tap(self, locator):
        self.page.touchscreen.tap(*self.centre(locator))

    def count_in_print(self, selector):
        self.page.emulate_media(media="print")
        count = self.page.locator(selector).filter(visible=True).count()
        self.page.emulate_media(media="screen")
        return count

    def download(self, locator):
        with self.page.expect_download() as started:
            locator.click()
        return started.value.suggested_filename, started.value.path().read_bytes()


class FirefoxReader(Reader):
    """Playwright drives a released Firefox over WebDriver BiDi, which can do less than its link to Chromium."""

    def __init__(self, browser, downloads):
        super().__init__(browser)
        self.downloads = downloads

    def swipe_up(self, locator):
        pytest.skip("Playwright cannot swipe in Firefox")

    def tap(self, locator):
        pytest.skip("Playwright's taps do not reach a page in Firefox")

    def count_in_print(self, selector):
        pytest.skip("Playwright cannot apply print styles in Firefox")

    def download(self, locator):
        """Playwright is not told of a download that a script starts, so this waits for the file."""
        before = set(self.downloads.iterdir())
        locator.click()
        for _ in range(600):
            new = set(self.downloads.iterdir()) - before
            if len(new) == 1 and (file := new.pop()).suffix != ".part" and (saved := file.read_bytes()):
                file.unlink()
                return file.name, saved
            self.page.wait_for_timeout(50)
        pytest.fail("nothing was downloaded")


def content(file):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', file.read_text())[1])


def chart(file, title):
    return next(each for each in content(file)["charts"] if each["title"] == title)["traces"]


def rows(page, within):
    """The texts of a table's cells, without its notes."""
    cells = "rows => rows.map(row => [...row.cells].map(cell => cell.textContent.trim()))"
    return page.eval_on_selector_all(f"{within} tr:not(.note)", cells)
