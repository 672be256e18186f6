"""Headless Chromium, showing a report as its reader sees it."""

import json
import os
import shutil

import pytest

# The browser's own calls home stay off, and no name resolves.
FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
--disable-component-update --disable-sync --disable-dev-shm-usage --no-proxy-server""".split()
FLAGS.append("--host-resolver-rules=MAP * ~NOTFOUND")


class Browser:
    def __init__(self):
        chromium, chromedriver = shutil.which("chromium"), shutil.which("chromedriver")
        try:
            from selenium import webdriver
            from selenium.webdriver.chrome.service import Service
        except ImportError:
            webdriver = None
        if not (chromium and chromedriver and webdriver):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(
                "NO BROWSER: the report's tests need chromium, chromedriver and Selenium"
            )
        options = webdriver.ChromeOptions()
        options.binary_location = chromium
        for flag in FLAGS + ["--no-sandbox"] * (os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        self.driver = webdriver.Chrome(service=Service(chromedriver), options=options)

    def open(self, page, width=1280, scheme="light"):
        self.driver.get("about:blank")
        self.resize(width, 900)
        self.prefer(scheme)
        self.requests()
        self.driver.get(page.as_uri())
        assert not (errors := self.errors()), errors
        return self

    def resize(self, width, height):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def prefer(self, scheme):
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})

    def errors(self):
        """Since they were last asked for. A load that the page's policy blocked is one too."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def requests(self):
        events = [json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")]
        return [e["params"]["request"]["url"] for e in events if e["method"] == "Network.requestWillBeSent"]

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def find(self, selector):
        found = self.driver.find_element("css selector", selector)
        self.run("arguments[0].scrollIntoView({block: 'center'})", found)
        return found

    def texts(self, selector):
        return self.run(
            "return [...document.querySelectorAll(arguments[0])].map(n => n.textContent)", selector
        )

    def text(self, selector):
        return " ".join(self.texts(selector))

    def click(self, selector, text):
        found = self.driver.find_elements("css selector", selector)[self.texts(selector).index(text)]
        self.run("arguments[0].scrollIntoView({block: 'center'})", found)
        found.click()

    def point_at(self, x, y):
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", {"type": "mouseMoved", "x": x, "y": y})

    def hover(self, selector):
        box = self.run("return arguments[0].getBoundingClientRect().toJSON()", self.find(selector))
        self.point_at(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)

    def tap(self, selector):
        box = self.run("return arguments[0].getBoundingClientRect().toJSON()", self.find(selector))
        point = {"x": box["x"] + box["width"] / 2, "y": box["y"] + box["height"] / 2}
        for kind, points in [("touchStart", [point]), ("touchEnd", [])]:
            self.driver.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def choose(self, section, name, text):
        self.click(f"{section} select[name='{name}'] option", text)

    def cells(self, selector):
        """The text of the first such table, a list for each row."""
        script = "return [...document.querySelector(arguments[0]).rows].map(r => [...r.cells].map(c => c.textContent))"
        return self.run(script, selector)

    def rows(self, selector):
        heading, *rows = self.cells(selector)
        return [dict(zip(heading, row, strict=True)) for row in rows]

    def chart(self, section, number=0):
        return Chart(self, self.driver.find_elements("css selector", f"{section} canvas")[number])


class Chart:
    def __init__(self, browser, canvas):
        self.browser = browser
        self.canvas = canvas

    def run(self, script, *arguments):
        prologue = "const [canvas, ...given] = arguments, chart = Chart.getChart(canvas);"
        return self.browser.run(prologue + script, self.canvas, *arguments)

    def drawn(self, axis, lengths=False):
        """By series: the values that its marks reach on the axis, or the bars' lengths, read from their places."""
        script = """return chart.data.datasets.map((set, i) => [set.label, chart.getDatasetMeta(i).data.map(mark => {
            const at = (pixel) => chart.scales[given[0]].getValueForPixel(pixel);
            return at(mark[given[0]]) - (given[1] ? at(mark.base) : 0);
        })])"""
        return dict(self.run(script, axis, lengths))

    def labels(self, axis):
        return self.run("return chart.scales[given[0]].ticks.map(tick => tick.label)", axis)

    def centre(self, series, index):
        return self.run(
            "return chart.getDatasetMeta(given[0]).data[given[1]].getCenterPoint()", series, index
        )

    def colour_at(self, point):
        # From a copy, since Chromium warns when one canvas is read twice.
        script = """const copy = new OffscreenCanvas(1, 1).getContext("2d");
            copy.drawImage(canvas, -Math.floor(given[0].x), -Math.floor(given[0].y));
            return [...copy.getImageData(0, 0, 1, 1).data]"""
        return self.run(script, point)

    def hover(self, point):
        self.run("canvas.scrollIntoView({block: 'center'})")
        box = self.run("return canvas.getBoundingClientRect().toJSON()")
        self.browser.point_at(box["x"] + point["x"], box["y"] + point["y"])

    def tooltip(self):
        return self.run(
            "const tip = chart.tooltip; return tip.opacity ? [...tip.title, ...tip.body[0].lines] : null"
        )
