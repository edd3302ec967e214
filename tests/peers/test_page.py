"""The live page in headless Chromium, and what Prometheus and a log collector would read."""

import json
import os
import shutil
import threading
import urllib.request

import pytest
from harness import eventually
from prometheus_client.openmetrics.parser import text_string_to_metric_families
from selenium import webdriver
from selenium.webdriver import ActionChains, Keys

FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking
    --disable-component-update --disable-sync --disable-dev-shm-usage --window-size=1400,900"""


class Page:
    def __init__(self, driver):
        self.driver = driver

    def texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.driver.execute_script(script, selector)

    def shows(self, selector, text):
        eventually(
            lambda: any(text in own for own in self.texts(selector)), f"{text} in {selector}"
        )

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


@pytest.fixture(scope="module")
def driver():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    with webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver"))) as chrome:
        yield chrome


@pytest.fixture
def hub(serve):
    return serve("--http", "127.0.0.1:0")


@pytest.fixture
def page(driver, hub):
    driver.get("about:blank")
    driver.get_log("browser")
    driver.get(hub.url)
    Page(driver).shows("#status", "live")
    return Page(driver)


def test_agents_talk_and_the_page_is_worked_from_the_keyboard(hub, page):
    buyer, shop, slow = hub.agent("Ag1"), hub.agent("shop-a"), hub.agent("shop-b")
    shop.confirm("(advertise :content (ask-one :content (PRIX ?model ?p)))")
    buyer.send("(ask-all :reply-with prixJet :content (PRIX JET ?prix))")
    shop.expect("(ask-all)")
    shop.send("(tell :in-reply-to prixJet :content (PRIX JET 120))")
    buyer.expect("(tell)")
    buyer.send("(tell :receiver nobody :content (thanks))")
    page.shows(".row.answer", "tell (PRIX JET 120)")
    page.shows(".row.unanswered", "ask-all")
    page.shows("#questions", "waiting for shop-b")
    page.shows("#agents", "(PRIX ?model ?p)")
    page.shows("#letters", "unknown-agent")
    page.shows(".row.failure", "unknown-agent")
    assert page.texts("#lanes b") == ["Ag1", "facilitator", "shop-a", "shop-b"]

    page.press(Keys.END, Keys.UP, Keys.UP)
    page.shows("#detail", "by shop-a after")
    page.shows("#detail", "hierarchical, because")
    page.shows("#detail details", '"type": "response"')
    page.photograph("light")

    page.retype("/", "(:performative ask-all)")
    eventually(lambda: len(page.texts(".row")) == 1)
    page.driver.find_element("css selector", ".row").click()
    page.shows("#detail pre", "(ask-all")
    assert [entry for entry in page.driver.get_log("browser")] == []
    page.retype("/", "(:priority odd)")
    page.shows("#filter-problem", "odd")
    page.retype("/", "")

    page.send('(tell :receiver shop-b :content "unfinished)')
    page.shows("#verdict", "Line 1, column 33")
    page.shows("#verdict mark", '"')
    page.driver.find_element("id", "theme").click()
    page.photograph("dark")
    page.send("(tell :receiver nobody :content x)")
    page.shows("#verdict", "unknown-agent")
    page.send("(tell :receiver shop-b :content (hello))")
    slow.expect("(ask-all)")
    slow.expect("(tell :sender web :content (hello))")
    page.shows(".row", "tell (hello)")


def test_a_question_waits_until_the_agent_that_was_asked_answers(hub, page):
    manager, slow, quick, bystander = (hub.agent(name) for name in ["m", "slow", "quick", "other"])
    for name, agent in [("slow", slow), ("quick", quick)]:
        manager.send(f"(cfp :receiver {name} :reply-with c :content (job {name}))")
        agent.expect("(cfp)")
    bystander.send("(propose :receiver m :in-reply-to c :content (price 1))")
    manager.expect("(propose)")
    quick.send("(propose :receiver m :in-reply-to c :content (price 2))")
    page.shows(".row.answer", "(price 2)")
    eventually(lambda: ["(job slow)" in text for text in page.texts(".row.unanswered")] == [True])
    page.shows(".row.plain", "(price 1)")
    assert not any("[re " in text for text in page.texts(".row.plain"))


def test_a_pause_holds_the_diagram_and_loses_nothing(hub, page):
    page.press("p")
    page.shows("#status", "paused")
    quiet = hub.agent("quiet")
    quiet.confirm("(tell :content (meanwhile))")
    page.shows("#agents", "quiet")
    assert page.texts(".row") == []
    page.press("p")
    page.shows(".row", "(meanwhile)")


def test_markup_stays_text(hub, page):
    markup = "<img src=x onerror=alert(1)>"
    odd = hub.agent(f'"{markup}"', ':group "<b>g"')
    odd.confirm(f'(subscribe :topic "{markup}")')
    odd.send(f'(ask-one :receiver "{markup}" :reply-with "{markup}" :content "{markup}\x1b[2J")')
    odd.send(f'(tell :receiver "<img>" :content "{markup}")')
    page.shows("#letters", markup)
    page.shows(".row.failure", "unknown-agent")
    page.press(Keys.END, Keys.UP, Keys.UP)
    page.send(f'(tell :content "{markup}')
    for place in ["#lanes", ".row", "#detail", "#agents", "#questions", "#verdict"]:
        page.shows(place, markup)
    assert page.texts("img") == [] and "\x1b" not in page.texts("body")[0]


def test_under_a_flood_it_says_how_much_it_skipped_and_still_works(hub, page):
    source, reader, stop = hub.agent("source"), hub.agent("reader"), threading.Event()

    def flood():
        while not stop.is_set():
            source.confirm("(tell :content (noise))" * 2000)

    thread = threading.Thread(target=flood)
    thread.start()
    try:
        page.shows(".gap", "messages skipped")
        page.send("(tell :receiver reader :content (through))")
        reader.expect("(tell :content (through))")
        assert len(page.texts(".row")) <= 400
    finally:
        stop.set()
        thread.join()


def test_with_credentials_it_asks_for_an_admins_token(serve, driver, tmp_path):
    (tmp_path / "c.toml").write_text('[agents.root]\ntoken = "s\u00e9same"\nadmin = true\n')
    driver.get(serve("--http", "127.0.0.1:0", "--credentials", tmp_path / "c.toml").url)
    Page(driver).shows("#status", "not signed in")
    driver.find_element("id", "token").send_keys("s\u00e9same", Keys.ENTER)
    Page(driver).shows("#status", "live")


def test_prometheus_reads_the_metrics(hub):
    hub.agent("a")
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    text = direct.open(hub.url + "metrics").read().decode()
    families = {family.name: family for family in text_string_to_metric_families(text)}
    assert sum(sample.value for sample in families["kqml_messages"].samples) >= 2


def test_json_logs_have_fields_and_no_secrets(serve):
    hub = serve("--log-format", "json", "--log-level", "debug")
    hub.agent("a", ':token "hush"').send("(tell :content private)")
    hub.process.await_line('"verb":"tell"')
    assert [json.loads(line) for line in hub.process.said][-1]["sender"] == "a"
    assert not any("hush" in line or "private" in line for line in hub.process.said)


def test_the_page_shows_the_nodes_and_where_each_agent_is(nats, nodes, serve, driver):
    far = nodes[0].agent("far")
    node = str(far.request("(nodes)").data[0].get("id"))
    driver.get(serve("--nats", nats.url, "--http", "127.0.0.1:0").url)
    page = Page(driver)
    page.shows("#nodes", f"{node} {nodes[0].address} \u00b7 1 agent \u00b7 up")
    page.shows("#agents", f"far on {node}")
    page.send("(tell :receiver far :content (hello))")
    far.expect("(tell :content (hello))")
