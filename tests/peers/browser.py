"""Headless Chromium, and the page as a person works it."""

import os
import shutil

from harness import eventually
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1400,900"""


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.accept_insecure_certs = True
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))


class Page:
    def __init__(self, driver, url):
        self.driver = driver
        driver.get("about:blank")
        driver.set_window_size(1400, 900)
        driver.get_log("browser")
        driver.get(url)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        """The text of each element that is not hidden."""
        found = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.run(f"return {found}.map(e => e.textContent)", selector)

    def click(self, selector, text=""):
        self.shows(selector, text)
        found = "[...document.querySelectorAll(arguments[0])]"
        script = f"return {found}.find(e => e.textContent.includes(arguments[1]))"
        self.run(script, selector, text).click()

    def chosen(self):
        return "".join(self.texts('.row[aria-selected="true"] .number'))

    def all_rows(self):
        """Scrolls from top to bottom, and returns the text of every row and gap."""
        script = """const box = document.getElementById("traffic"), seen = new Map();
            for (let top = 0; top < box.scrollHeight; top += 500) {
                box.scrollTop = top;
                box.dispatchEvent(new Event("scroll"));
                const rows = document.getElementById("rows");
                for (const row of rows.children) {
                    seen.set(rows.offsetTop + row.offsetTop, row.textContent);
                }
            }
            return [...seen.values()];"""
        return self.run(script)

    def in_view(self, selector):
        """For each element, whether it is all inside the window and the diagram's width."""
        script = """const box = document.getElementById("traffic").getBoundingClientRect();
            return [...document.querySelectorAll(arguments[0])].map(e => {
                const own = e.getBoundingClientRect();
                return e.closest("aside") ? own.height > 0 && own.bottom <= innerHeight
                    : own.left >= box.left && own.right <= box.right;
            });"""
        return self.run(script, selector)

    def shows(self, selector, text):
        try:
            eventually(lambda: any(text in own for own in self.texts(selector)))
        except AssertionError:
            log = self.driver.get_log("browser")
            raise AssertionError(f"no {text} in {selector}: {self.texts(selector)} {log}") from None

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def retype(self, shortcut, text):
        self.press(Keys.ESCAPE, shortcut)
        self.driver.switch_to.active_element.send_keys(Keys.CONTROL, "a")
        self.press(Keys.BACKSPACE, text)

    def send(self, text):
        self.retype("m", text)
        self.driver.switch_to.active_element.send_keys(Keys.CONTROL, Keys.ENTER)

    def photograph(self, name):
        if folder := os.environ.get("KQML_SCREENSHOTS"):
            self.driver.save_screenshot(f"{folder}/{name}.png")
