"""A person at a page: keys, a finger and Back, in Chromium or in a browser that WebDriver drives.

Playwright drives only its own builds of Firefox and WebKit, so the system's need Selenium.
"""

import shutil
import time

FRAME = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
NOTE_ERRORS = "<script>errors = []; onerror = (words) => errors.push(words)</script>"


class Person:
    """A subclass has `go`, `back`, `js`, `type`, `press` and `stroke`."""

    def open(self, html, path):
        path.write_text(html.replace("<head>", "<head>" + NOTE_ERRORS, 1), encoding="utf-8")
        self.go(path.as_uri())

    def read(self, selector, what="textContent"):
        self.js(FRAME)
        return self.js(f"document.querySelector({selector!r}).{what}")

    def wait_until(self, expression):
        end = time.monotonic() + 30
        while not self.js(f"Boolean({expression})"):
            assert time.monotonic() < end, expression
            time.sleep(0.02)

    def drag(self, selector, *shares):
        """Along the middle of an element, through these shares of its width."""
        self.read(selector, "scrollIntoView({block: 'nearest'})")
        box = self.read(selector, "getBoundingClientRect().toJSON()")
        y = round(box["y"] + box["height"] / 2)
        self.stroke([(round(box["x"] + share * box["width"]), y) for share in shares])

    def enter(self, selector, text, then="Enter"):
        self.click(selector)
        self.js("document.activeElement.select()")
        self.type(text)
        if then:
            self.press(then)


class InChromium(Person):
    def __init__(self, tab):
        tab.set_viewport_size({"width": 1366, "height": 768})
        self.tab, self.go, self.back, self.js = tab, tab.goto, tab.go_back, tab.evaluate
        self.click, self.type, self.press = tab.click, tab.keyboard.type, tab.keyboard.press

    def stroke(self, points):
        screen = self.tab.context.new_cdp_session(self.tab)
        for i, (x, y) in enumerate(points):
            touch = {"type": "touchMove" if i else "touchStart", "touchPoints": [{"x": x, "y": y}]}
            screen.send("Input.dispatchTouchEvent", touch)
            self.js(FRAME)
        screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


class InWebDriver(Person):
    def __init__(self, name):
        from selenium import webdriver

        if name == "firefox":
            options = webdriver.FirefoxOptions()
            options.binary_location = shutil.which("firefox-esr") or shutil.which("firefox")
            options.set_preference("ui.systemUsesDarkTheme", 1)
            service = webdriver.FirefoxService(shutil.which("geckodriver"))
            self.driver = webdriver.Firefox(options, service)
        else:
            service = webdriver.WebKitGTKService(shutil.which("WebKitWebDriver"))
            self.driver = webdriver.WebKitGTK(webdriver.WebKitGTKOptions(), service)
        self.driver.set_window_size(1366, 900)
        self.go, self.back = self.driver.get, self.driver.back
        self.keys, self.actions = webdriver.Keys, lambda: webdriver.ActionChains(self.driver, 0)

    def js(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def click(self, selector):
        self.driver.find_element("css selector", selector).click()

    def type(self, text):
        self.actions().send_keys(text).perform()

    def press(self, key):
        self.type(getattr(self.keys, key.replace("Arrow", "").upper()))

    def stroke(self, points):
        """With the mouse, since these drivers' fingers do not move a slider."""
        actions = self.actions()
        pointer = actions.w3c_actions.pointer_action
        pointer.move_to_location(*points[0]).pointer_down()
        for point in points[1:]:
            pointer.move_to_location(*point).pause(0.04)
        pointer.pointer_up()
        actions.perform()
