"""Headless Chromium, and the page as a person works it."""

import json
import os
import shutil
from contextlib import suppress
from pathlib import Path

from harness import PATIENCE, eventually
from selenium import webdriver
from selenium.common import StaleElementReferenceException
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
        driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
        driver.get_log("browser")
        driver.get(url)

    def run(self, script, *arguments):
        return self.driver.execute_script(script, *arguments)

    def texts(self, selector):
        """The text of each element that is not hidden."""
        found = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        return self.run(f"return {found}.map(e => e.textContent)", selector)

    def click(self, selector, text=""):
        found = "[...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility())"
        script = f"return {found}.find(e => e.textContent.includes(arguments[1]))"

        def clicked() -> bool:
            self.shows(selector, text)
            # A row is drawn again when it changes, or when the lanes do.
            with suppress(StaleElementReferenceException):
                if target := self.run(script, selector, text):
                    target.click()
                    return True
            return False

        eventually(clicked)

    def open(self, tab: str) -> None:
        """Shows a list in the side panel, or with "message" the chosen message."""
        self.click(f"#tab-{tab}")
        self.shows("#chosen" if tab == "message" else f"#{tab}", "")

    def focused(self) -> str:
        return self.run("return document.activeElement.id || document.activeElement.textContent")

    def clipboard(self) -> str:
        permissions = {"permissions": ["clipboardReadWrite", "clipboardSanitizedWrite"]}
        self.driver.execute_cdp_cmd("Browser.grantPermissions", permissions)
        # As JSON, the text comes through the driver untouched.
        return json.loads(self.run("return navigator.clipboard.readText().then(JSON.stringify)"))

    def save(self, extension: str, folder: Path) -> Path:
        behavior = {"behavior": "allow", "downloadPath": str(folder)}
        self.driver.execute_cdp_cmd("Browser.setDownloadBehavior", behavior)
        self.click("#save")
        self.click(f"#save-{extension}")
        saved = folder / f"traffic.{extension}"
        eventually(lambda: saved.exists() and saved.stat().st_size)
        return saved

    def become_phone(self) -> None:
        screen = {"width": 390, "height": 760, "deviceScaleFactor": 2, "mobile": True}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", screen)

    def is_on_screen(self, selector: str) -> bool:
        """Whether an element is what a finger would touch, just inside its top left corner."""
        script = """const own = document.querySelector(arguments[0]);
            const { left, top } = own?.getBoundingClientRect() ?? {};
            return !!own?.contains(document.elementFromPoint(left + 5, top + 5));"""
        return self.run(script, selector)

    def chosen(self):
        return "".join(self.texts('.row[aria-selected="true"] .number'))

    def all_rows(self):
        """Scrolls from top to bottom, and returns the text of every row and gap."""
        script = """const box = document.getElementById("traffic"), seen = new Map();
            const rows = document.getElementById("rows");
            return (async () => {
                for (let top = 0; top < box.scrollHeight; top += 800) {
                    box.scrollTop = top;
                    box.dispatchEvent(new Event("scroll"));
                    while (rows.querySelector(".loading")) await new Promise(r => setTimeout(r));
                    for (const row of rows.children) {
                        seen.set(rows.offsetTop + row.offsetTop, row.textContent);
                    }
                }
                return [...seen.values()];
            })();"""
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

    def shows(self, selector, text, patience=PATIENCE):
        try:
            eventually(lambda: any(text in own for own in self.texts(selector)), text, patience)
        except AssertionError:
            log = self.driver.get_log("browser")
            raise AssertionError(f"no {text} in {selector}: {self.texts(selector)} {log}") from None

    def press(self, *keys):
        ActionChains(self.driver).send_keys(*keys).perform()

    def retype(self, shortcut, text):
        self.press(Keys.ESCAPE, shortcut)
        self.driver.switch_to.active_element.send_keys(Keys.CONTROL, "a")
        self.press(Keys.BACKSPACE)
        # Key by key, a pause on a busy machine would have the page act on half of it.
        self.driver.execute_cdp_cmd("Input.insertText", {"text": text})

    def send(self, text):
        self.retype("m", text)
        self.driver.switch_to.active_element.send_keys(Keys.CONTROL, Keys.ENTER)

    def photograph(self, name):
        if folder := os.environ.get("KQML_SCREENSHOTS"):
            self.driver.save_screenshot(f"{folder}/{name}.png")
