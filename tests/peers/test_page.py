"""The live page in headless Chromium, and what Prometheus and a log collector would read."""

import json
import subprocess
import sys
import threading
import urllib.request

import pytest
from browser import Page
from harness import HERE, KQML, eventually, free_port
from prometheus_client.openmetrics.parser import text_string_to_metric_families
from selenium.webdriver import Keys
from test_tls import RECIPE

HTTP = ["--http", "127.0.0.1:0"]


@pytest.fixture
def hub(serve):
    return serve(*HTTP)


@pytest.fixture
def page(watch, hub):
    return watch(hub)


def agent_cell(page: Page, name: str, column: str) -> str:
    cells = page.texts(f'#agents tbody[data-key="{name}"] tr:first-child > *')
    return dict(zip(page.texts("#agents thead th"), cells, strict=False)).get(column, "")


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
    for tab, text in [
        ("open", "waiting for shop-b"),
        ("agents", "(PRIX ?model ?p)"),
        ("letters", "unknown-agent"),
    ]:
        page.open(tab)
        page.shows(f"#{tab}", text)
    page.shows(".row.failure", "unknown-agent")
    assert page.texts("#lanes b") == ["Ag1", "shop-a", "shop-b", "facilitator"]

    page.press(Keys.ESCAPE, Keys.END, Keys.UP, Keys.UP)
    page.shows("#detail", "(PRIX JET 120)")
    page.shows("#detail", "hierarchical, because")
    page.shows("#detail details", '"type": "response"')
    page.click(".row.answer a", "re ")
    page.shows("#detail", "shop-a answered after")
    page.click("#detail a[data-action=jump]")
    page.shows("#detail pre", "(PRIX JET 120)")

    page.retype("/", "(:performative ask-all)")
    eventually(lambda: len(page.texts(".row")) == 1)
    page.click(".row")
    page.shows("#detail pre", "(ask-all")
    assert [entry for entry in page.driver.get_log("browser")] == []
    page.retype("/", "(:priority odd)")
    page.shows("#filter-problem", "odd")
    page.shows("#status", "the filter has a mistake")
    page.retype("/", "")

    page.send('(tell :receiver shop-b :content "unfinished)')
    page.shows("#verdict", "Line 1, column 33")
    page.shows("#verdict mark", '"')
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
    page.open("agents")
    page.shows("#agents", "quiet")
    assert page.texts(".row") == []
    page.press("p")
    page.shows(".row", "(meanwhile)")


def test_a_changed_filter_keeps_the_choice_and_the_pause(hub, page):
    a, b = hub.agent("a"), hub.agent("b")
    # Without the receipt, b's message could land amid the noise and scroll out of view.
    a.confirm("(tell :receiver b :content (one))" + "(tell :content (noise))" * 100)
    b.expect("(tell)")
    b.send("(tell :receiver a :content (two))")
    page.click(".row", "(two)")
    page.press("p")
    page.shows("#status", "paused")
    chosen = page.chosen()
    b.confirm("(tell :content (three))")
    page.click("#lanes a", "b")
    eventually(lambda: len(page.texts(".row")) == 2)
    assert page.texts(".row .words") == [" (one)", " (two)"] and page.chosen() == chosen
    page.press("p")
    page.shows(".row", "(three)")


def test_new_rows_do_not_move_what_is_being_read(hub, page):
    source = hub.agent("source")
    source.confirm("(tell :content (early))" * 100)
    page.shows("#folded", "3 folded")
    page.press(Keys.HOME)
    eventually(page.chosen)
    before = page.texts(".row .number")
    source.confirm("(tell :content (late))" * 100)
    page.shows("#folded", "4 folded")
    assert page.texts(".row .number") == before
    page.click("#latest")
    page.shows(".row", "(late)")


def test_an_empty_page_gives_a_command_that_works_and_the_theme_is_remembered(hub, page):
    page.shows("#command", hub.address)
    subprocess.run(page.texts("#command")[0].replace("kqml", KQML), shell=True, check=True)
    page.shows(".row", "tell (hello)")
    page.click("#theme")
    page.driver.refresh()
    page.shows(".row", "tell (hello)")
    assert page.run("return getComputedStyle(document.documentElement).colorScheme") == "dark"


@pytest.mark.parametrize("width", [1280, 640])
@pytest.mark.parametrize("count", [2, 27])
def test_labels_numbers_and_trouble_stay_in_view(hub, page, count, width):
    page.driver.set_window_size(width, 900)
    buyer, shops = hub.agent("Ag1"), [hub.agent(f"shop-{n}") for n in range(1, count + 1)]
    for shop in shops:
        for verb in ["ask-one", "ask-all", "ask-if", "stream-all", "monitor"]:
            shop.confirm(f"(advertise :content ({verb} :content (PRIX ?model ?p)))")
    buyer.send("(ask-all :reply-with prixJet :ontology imprimantes :content (PRIX JET ?prix))")
    for price, shop in enumerate(shops[1:], 99):
        shop.expect("(ask-all)")
        shop.send(f"(tell :in-reply-to prixJet :content (PRIX JET {price}))")
        buyer.expect("(tell)")
    buyer.send(f"(request :receiver shop-{count} :reply-with o1 :content (order JET 1))")
    shops[-1].expect("(request)")
    shops[-1].send('(sorry :in-reply-to o1 :comment "out of stock")')
    buyer.expect("(sorry)")
    buyer.send("(tell :receiver bank :content (pay 99))")
    page.shows(".row.failure", "unknown-agent")
    page.shows("#tab-open", "1")
    page.shows("#tab-letters", "1")
    assert len(page.all_rows()) == count + 4
    page.press(Keys.HOME)
    page.shows("#detail", "shop-1 no reply")
    for left in [10_000, 0]:
        page.run(f"document.getElementById('traffic').scrollLeft = {left}")
        assert set(page.in_view(".row .label, .row .number")) == {True}
    if width > 640:
        assert {"1 open question", "1 dead letter"} <= set(page.texts("#trouble button"))
    page.photograph(f"{count + 1}-agents-{width}")
    lanes = page.texts("#lanes b")
    page.press("h")
    page.shows(".row.routine", "advertise")
    assert page.texts("#lanes b") == lanes


def test_markup_stays_text(hub, page):
    markup = "<img src=x onerror=alert(1)>"
    odd = hub.agent(f'"{markup}"', ':group "<b>g"')
    odd.confirm(f'(subscribe :topic "{markup}")')
    odd.send(f'(ask-one :receiver "{markup}" :reply-with "{markup}" :content "{markup}\x1b[2J")')
    odd.send(f'(tell :receiver "<img>" :content "{markup}")')
    page.shows(".row.failure", "unknown-agent")
    for tab in ["letters", "agents", "open"]:
        page.open(tab)
        page.shows(f"#{tab}", markup)
        assert page.texts("img") == [] and "\x1b" not in page.texts("body")[0]
    page.press(Keys.ESCAPE, Keys.END, Keys.UP, Keys.UP)
    page.send(f'(tell :content "{markup}')
    for place in ["#lanes", ".row", "#detail", "#verdict"]:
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
        page.shows("#status", "skipped")
        page.send("(tell :receiver reader :content (through))")
        reader.expect("(tell :content (through))")
        assert len(page.texts(".row")) <= 100
    finally:
        stop.set()
        thread.join()
    page.retype("/", "through")
    page.shows(".row", "(through)")
    page.shows(".gap", "skipped in a flood")


def test_with_credentials_it_asks_for_an_admins_token(serve, driver, tmp_path):
    (tmp_path / "c.toml").write_text('[agents.root]\ntoken = "s\u00e9same"\nadmin = true\n')
    page = Page(driver, serve(*HTTP, "--credentials", tmp_path / "c.toml").url)
    page.shows("#status", "not signed in")
    assert page.texts("#empty") == []
    box = driver.find_element("id", "token")
    box.send_keys("guess", Keys.ENTER)
    page.shows("#login-problem", "the token is wrong")
    box.clear()
    box.send_keys("s\u00e9same", Keys.ENTER)
    page.shows("#status", "live")
    page.shows("#empty", "No messages yet")
    page.send("(tell :content (signed in))")
    page.shows(".row", "(signed in)")
    assert "(signed in)" in page.save("kqml", tmp_path).read_text()


def test_it_works_over_https(serve, watch, tmp_path):
    subprocess.run(["sh", "-ec", RECIPE], check=True, cwd=tmp_path)
    hub = serve(*HTTP, "--tls-cert", tmp_path / "cert.pem", "--tls-key", tmp_path / "key.pem")
    page = watch(hub)
    assert hub.url.startswith("https://")
    page.shows("#empty", f"port {hub.port}")
    page.send("(tell :content (secret))")
    page.click(".row", "tell (secret)")
    page.click("#copy")
    assert ":content (secret)" in page.clipboard()
    page.driver.refresh()
    page.shows("#detail pre", "(secret)")
    assert "(secret)" in page.save("svg", tmp_path).read_text()


def test_it_shows_a_durable_agent_that_is_away(serve, watch, tmp_path):
    hub = serve(*HTTP, "--data", tmp_path / "store")
    hub.agent("depot", ":durable t").close()
    page = watch(hub)
    page.open("agents")
    page.shows("#agents", "depot away")
    page.send("(tell :receiver depot :content (order 1))")
    page.shows(".row.stored", "stored for depot")
    assert len(page.texts(".row .head.box")) == 1 and page.texts(".head.left, .head.right") == []
    eventually(lambda: agent_cell(page, "depot", "stored") == "1")
    depot = hub.agent("depot", ":durable t")
    depot.expect("(tell :content (order 1))")
    eventually(lambda: agent_cell(page, "depot", "name") == "depot")
    page.shows("#agents", "1 message stored while it was away")


def test_it_shows_an_a2a_agent_and_its_answer(start, serve, watch):
    port = free_port()
    start(sys.executable, HERE / "moody.py", port, 0).await_line("running on")
    page = watch(serve(*HTTP, "--a2a", f"pricing=http://127.0.0.1:{port}"))
    page.send('(ask-one :receiver pricing :reply-with q :content "6")')
    page.shows(".row.answer", "1875.30 EUR")
    page.open("agents")
    page.shows("#agents", "skills: ")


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


def test_the_page_shows_the_nodes_and_where_each_agent_is(nats, nodes, serve, watch):
    far = nodes[0].agent("far")
    node = str(far.request("(nodes)").data[0].get("id"))
    hub = serve("--nats", nats.url, *HTTP)
    page = watch(hub)
    page.open("nodes")
    page.shows("#nodes", f"{node} {nodes[0].address} \u00b7 1 agent \u00b7 up")
    eventually(lambda: len(page.texts("#nodes li")) == 4)
    page.open("agents")
    page.shows("#agents", f"far on {node}")
    near = hub.agent("near")
    near.send("(ask-one :receiver far :reply-with q :content (hello))")
    page.shows(".row.unanswered", "waiting")
    label = far.expect("(ask-one :content (hello))").get("reply-with")
    far.send(f"(tell :receiver near :in-reply-to {label} :content (greetings))")
    near.expect("(tell)")
    page.click(".row.answer a", "re ")
    page.shows("#detail", "far answered")
    assert page.texts(".row.unanswered") == []


def test_an_open_run_shows_its_state_and_what_may_come_next(serve, watch):
    hub = serve(*HTTP, "--define", "fipa-request")
    page, boss, clerk = watch(hub), hub.agent("boss"), hub.agent("clerk")
    boss.send("(request :receiver clerk :protocol fipa-request :conversation-id c7)")
    clerk.expect("(request)")
    page.open("runs")
    for text in ["fipa-request", "c7", "boss", "agree"]:
        page.shows("#runs li", text)
    state = page.texts("#runs .state")
    page.click(".row", "request")
    page.shows("#detail dd", "agree")
    assert page.texts("#detail .state") == state


def test_a_refused_sender_is_not_blamed_on_the_real_agent(hub, page):
    _bank, thief = hub.agent("bank"), hub.agent("thief")
    thief.send("(tell :sender bank :receiver thief :content (paid))")
    page.shows(".row.stopped", "claiming to be bank")
    assert "bank" not in page.texts("#lanes b")


def test_a_live_message_copies_exactly(hub, page):
    content = ':content "one\r\n\ttwo\n  three"'
    hub.agent("a").send(f"(tell {content})")
    page.click(".row", "one")
    page.click("#copy")
    assert content in page.clipboard()


def test_the_focus_stays_while_lists_and_lanes_change(hub, page):
    asker, _mute = hub.agent("m"), hub.agent("mute")
    asker.send("(ask-one :receiver mute :reply-with q :timeout 600 :content (x))")
    page.open("open")
    page.shows("#open", "s left")
    page.run("document.querySelector('#open b a').focus()")
    before = page.texts("#open")
    eventually(lambda: page.texts("#open") != before)
    assert page.focused() == "m"
    page.open("agents")
    page.run("document.querySelector('#agents a[data-value=mute]').focus()")
    hub.agent("early").confirm("(tell :content (x))")
    page.shows("#agents", "early")
    assert page.focused() == "mute"
    page.run("document.querySelector('#lanes a').focus()")
    hub.agent("late").confirm("(tell :content (x))")
    page.shows("#lanes", "late")
    assert page.focused() == "m"


def test_a_link_from_another_run_keeps_its_search_and_chooses_nothing(serve, hub, page):
    hub.agent("a").confirm("(tell :content (parcel before))")
    page.retype("/", "parcel")
    page.shows("#status", "1 shown")
    page.click(".row", "before")
    page.shows("#detail", "before")
    hub.process.kill()
    serve("--http", hub.url.split("/")[2]).agent("a").confirm("(tell :content (parcel after))")
    for _ in ["still open", "reloaded"]:
        page.shows(".row", "after")
        page.shows("#notice", "before the restart")
        page.shows("#status", "1 shown")
        assert page.chosen() == "" and page.texts("#detail pre") == []
        page.driver.refresh()


def test_paused_rows_stay_whole_while_thousands_pass(hub, page):
    source = hub.agent("source")
    source.confirm("(tell :content (early bird))")
    page.shows(".row", "(early bird)")
    page.press("p")
    page.shows("#status", "paused")
    source.confirm("(tell :content (noise))" * 2500)
    page.retype("/", "bird")
    page.shows("#status", "paused, 1 shown")
    page.click(".row", "(early bird)")
    page.shows("#detail pre", "(early bird)")
