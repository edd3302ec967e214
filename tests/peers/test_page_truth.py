"""The live page loses nothing that is kept, and says nothing that is not so."""

import re
import threading

import pytest
from harness import LONG_PATIENCE, eventually, kqml
from selenium.webdriver import ActionChains, Keys

HTTP = ["--http", "127.0.0.1:0"]
# More than the page takes of a burst.
NOISE = "(tell :content (noise))" * 14_000


@pytest.fixture
def hub(serve):
    return serve(*HTTP)


@pytest.fixture
def page(watch, hub):
    return watch(hub)


def burst(agent, word, count):
    agent.confirm("".join(f"(tell :content ({word} {n}))" for n in range(1, count + 1)))


def test_a_burst_survives_a_reload_and_a_pause_whole(hub, page):
    source = hub.agent("source")
    burst(source, "first", 900)
    page.shows(".row", "(first 900)")
    assert len(page.all_rows()) == 900
    page.driver.refresh()
    page.shows(".row", "(first 900)")
    assert len(page.all_rows()) == 900
    page.press("p")
    page.shows("#status", "paused")
    burst(source, "second", 900)
    page.press("p")
    page.shows(".row", "(second 900)")
    assert len(page.all_rows()) == 1800 and page.texts("#status") == ["live"]


def test_a_time_out_is_no_answer_and_nor_is_a_late_reply(hub, page):
    asker, slow = hub.agent("asker"), hub.agent("slow")
    asker.send("(ask-one :receiver slow :reply-with q :timeout 0.05 :content (x))")
    asker.expect("(error :reason timeout)")
    slow.expect("(ask-one)")
    slow.send("(tell :receiver asker :in-reply-to q :content (belated))")
    page.shows(".row.stopped", "late, dropped")
    assert page.texts(".row.answer") == []
    page.shows(".row.question .problem", "failed: timeout")
    page.click(".row.question")
    page.shows("#detail", "slow timeout: it did not answer in time")
    assert "answered" not in page.texts("#detail dl")[0]


def test_a_wrong_label_is_marked_and_an_agent_that_left_says_so(hub, page):
    asker, shop = hub.agent("asker"), hub.agent("shop")
    asker.send("(ask-one :receiver shop :reply-with q :content (x))")
    shop.expect("(ask-one)")
    shop.send("(tell :receiver asker :in-reply-to oops :content (y))")
    page.click(".row.plain", "unknown-label")
    page.shows("#detail", "to answer that, write `:in-reply-to q`")
    assert any(re.search(r":\d\d[.,]\d{3}", fact) for fact in page.texts("#detail dd"))
    shop.close()
    page.shows(".row.question", "failed: disconnected")
    page.shows(".row.failure", " ms]")
    page.open("agents")
    page.shows("#agents", "shop left")


def test_on_a_phone_the_way_to_the_latest_covers_no_row(hub, page):
    page.become_phone()
    burst(hub.agent("source"), "n", 60)
    page.shows(".row", "(n 60)")
    page.run("document.getElementById('traffic').scrollTop = 0")
    page.shows("#latest", "Latest")
    edge = "return document.getElementById(arguments[0]).getBoundingClientRect()[arguments[1]]"
    assert page.run(edge, "latest", "top") >= page.run(edge, "traffic", "bottom")
    page.click("#latest")
    page.shows(".row", "(n 60)")


def test_the_panel_follows_a_round_to_its_end_and_the_facilitator_is_no_answerer(hub, page):
    asker, a, b = (hub.agent(name) for name in ["asker", "a", "b"])
    asker.send("(ask-all :reply-with q :content (x))")
    page.click(".row.unanswered")
    page.shows("#detail", "waiting")
    for agent, verb in [(a, "tell"), (b, "sorry")]:
        agent.expect("(ask-all)")
        agent.send(f"({verb} :in-reply-to q :content (x))")
    page.shows("#detail", "eos from facilitator")
    asked = page.texts("#detail dd")[0]
    assert "a answered" in asked and "b declined" in asked and "facilitator" not in asked
    eventually(lambda: page.texts(".row.unanswered") == [])


def test_every_open_question_waits_until_its_asker_leaves(hub, page):
    asker, _mute = hub.agent("asker"), hub.agent("mute")
    for n in range(150):
        asker.send(f"(ask-one :receiver mute :reply-with q{n} :timeout 600 :content (x))")
    page.shows(".row.unanswered", "[q149] waiting")
    assert sum(row.endswith("waiting") for row in page.all_rows()) == 150
    asker.close()
    page.shows(".row.unanswered", "[q149] no answer: the asker left")


def test_an_answer_in_a_flood_is_tied_to_its_own_question_only(hub, page):
    asker, shop = hub.agent("asker"), hub.agent("shop")
    page.retype("/", "(:ontology rare)")
    page.shows("#empty", "passes this filter")
    question = "(ask-one :receiver shop :reply-with q {} :content (x))"
    noise = NOISE
    # The flood outlasts the first question's answer and the label's second use.
    asker.send(noise + question.format(":ontology rare"))
    shop.expect("(ask-one)")
    shop.send("(tell :in-reply-to q :content (old))")
    asker.expect("(tell)")
    asker.send(question.format(""))
    shop.expect("(ask-one)")
    shop.send("(tell :in-reply-to q :ontology rare :content (new))")
    page.shows(".row", "(new)")
    first = page.texts(".row.question .number")[0]
    assert f"[re {first}," not in page.texts(".row")[-1]
    assert page.texts(".row.unanswered") == []


def test_a_restart_keeps_a_paused_view_and_then_clears_the_choice(serve, hub, page):
    hub.agent("a").confirm("(tell :content (before))")
    page.click(".row", "(before)")
    page.shows("#detail", "(before)")
    page.press("p")
    page.shows("#status", "paused")
    address = hub.url.split("/")[2]
    hub.process.kill()
    page.shows("#status", "does not answer")
    again = serve("--http", address)
    burst(again.agent("a"), "after", 5)
    page.shows("#status", "paused; the facilitator has restarted")
    page.shows("#detail-note", "before the restart")
    assert page.texts(".row .words") == [" (before)"] and "(before)" in page.texts("#detail")[0]
    page.press("p")
    page.shows(".row", "(after 5)")
    assert page.chosen() == "" and "(before)" not in page.texts("aside")[0]


def test_a_breaker_whose_time_is_up_says_what_comes_next(serve, watch):
    hub = serve(*HTTP, "--breaker-failures", "1", "--breaker-cooldown", "3")
    page, asker, _mute = watch(hub), hub.agent("asker"), hub.agent("mute")
    asker.send("(ask-one :receiver mute :reply-with q :timeout 0.05 :content (x))")
    page.open("breakers")
    page.shows("#breakers", "mute for asker")
    page.shows("#breakers", "the next question is a trial")


def test_warnings_are_shown_and_a_double_click_sends_once(hub, page):
    reader = hub.agent("reader")
    page.retype("m", "(tell :receiver reader :content (say \u201chi\u201d))")
    page.shows("#verdict .warning", "quote")
    button = page.driver.find_element("id", "send")
    ActionChains(page.driver).double_click(button).perform()
    page.shows("#verdict", "Sent 1 message.")
    page.shows("#verdict .warning", "quote")
    page.press(Keys.ESCAPE)
    page.send("(tell :receiver reader :content (next))")
    assert "say" in str(reader.next())
    reader.expect("(tell :content (next))")


def test_a_flood_leaves_a_marked_gap_and_hides_nothing_that_was_typed(hub, page):
    source, shop = hub.agent("source"), hub.agent("shop")
    stop = threading.Event()

    def flood():
        while not stop.is_set():
            source.confirm(NOISE)

    def shows_a_gap():
        source.confirm(NOISE)
        return any("skipped in a flood" in words for words in page.texts(".gap"))

    # A slow machine may need more than one burst, and a gap may be out of view after one.
    eventually(shows_a_gap, "a gap", LONG_PATIENCE)
    flooding = threading.Thread(target=flood)
    flooding.start()
    try:
        page.send("(ask-one :receiver shop :reply-with mine :content (typed))")
        shop.expect("(ask-one)")
        shop.send("(tell :in-reply-to mine :content (wanted))")
        page.click("#verdict a")
        page.shows("#detail", "shop answered", LONG_PATIENCE)
    finally:
        stop.set()
        flooding.join()
    page.click("#detail a[data-action=jump]")
    page.shows('.row[aria-selected="true"]', "(wanted)")


def test_the_page_takes_no_part_in_a_question_to_everyone(hub, page):
    a, b, c = (hub.agent(name) for name in "abc")
    page.send("(broadcast :content (ask-one :reply-with q :content (x)))")
    page.shows("#verdict", "It went to a, b, c.")
    for agent, address in [(a, ""), (b, ":receiver web"), (c, "")]:
        agent.expect("(ask-one)")
        agent.confirm(f"(tell {address} :in-reply-to q :content (y))")
    page.click(".row.question", "[q]")
    page.shows("#detail", "a answered")
    page.shows("#detail", "b answered")
    page.shows("#detail", "c answered")
    eventually(lambda: len(page.texts(".row.answer")) == 3)
    assert page.texts(".row.answer .remark") == []
    assert not any("sorry" in row for row in page.all_rows())
    a.send("(ask-all :reply-with round :content (x))")
    for agent in [b, c]:
        agent.expect("(ask-all)")
        agent.confirm("(sorry :in-reply-to round)")
    a.expect("(eos :answered () :declined (b c) :failed ())")


def test_a_brokered_question_waits_while_it_is_open(hub, page):
    asker, shop = hub.agent("asker"), hub.agent("shop")
    shop.confirm("(advertise :content (ask-one :content (price ?p)))")
    asker.send("(broker-one :reply-with q :content (ask-one :content (price ?p)))")
    label = shop.expect("(ask-one)").get("reply-with")
    eventually(lambda: page.texts(".row .missing") == [" waiting"] * 2)
    page.open("open")
    page.click("#open .place a")
    page.shows('.row[aria-selected="true"]', "broker-one")
    shop.send(f"(tell :in-reply-to {label} :content (price 3))")
    asker.expect("(tell :from shop)")
    eventually(lambda: page.texts(".row .missing") == [])


def test_a_refused_sender_and_stored_mail_are_shown_and_logged(serve, watch, tmp_path):
    log = tmp_path / "traffic.kqml"
    hub = serve(*HTTP, "--log", log, "--data", tmp_path / "store")
    page, real, poser = watch(hub), hub.agent("real"), hub.agent("poser")
    hub.agent("depot", ":durable t").close()
    eventually(lambda: ":away t" in str(real.request("(agents :detail t)")))
    poser.send("(ask-one :sender real :receiver depot :reply-with q :content (forged))")
    poser.expect("(error :reason not-authorized)")
    page.shows(".row.stopped", "claiming to be real")
    page.click(".row.stopped")
    page.shows("#detail pre", ":sender real")
    page.shows("#detail", "poser, who claimed to be real")
    page.shows("#detail dd", "not-authorized this connection cannot send as real")
    page.click("#copy")
    assert ":sender real" in page.clipboard() and "poser" not in page.clipboard()
    page.send("(tell :receiver depot :content (parcel))")
    page.shows("#verdict .warning", "It is stored for depot, who is away.")
    page.shows(".row.stored", "stored for depot")
    page.click(".row.stored")
    page.shows("#detail", "depot, who was away then")
    page.shows("#detail", "nobody at the time")
    eventually(lambda: "stored-for (depot)" in log.read_text())
    drawn = str(kqml("diagram", log))
    assert "! refused, meant for depot, claiming to be real" in drawn
    assert "! stored for depot" in drawn
    assert "unanswered" not in drawn


def test_it_says_what_became_of_each_message_until_the_next_is_typed(hub, page):
    reader = hub.agent("reader")
    page.send("(tell :content (lonely))")
    page.shows("#verdict .warning", "Nobody got it")
    assert page.texts("#verdict .fine") == [] and "Sent" not in page.texts("#verdict")[0]
    page.send("(tell :receiver reader :content (one)) (tell :receiver nobody :content (two))")
    page.shows("#verdict .warning", "Sent 1 of 2 messages.")
    page.shows("#verdict .fine", "Message 1: It went to reader.")
    page.shows("#verdict .problem", "Message 2: Nobody got it")
    reader.expect("(tell :content (one))")
    page.click("#verdict .problem a")
    page.shows('.row[aria-selected="true"]', "(two) refused")
    page.shows("#detail", "nobody: the facilitator refused it")
    page.retype("m", "(tell :content (unsent))")
    assert page.texts("#verdict") == ["Not sent yet."]


def test_every_list_goes_past_its_first_hundred_and_leads_to_rows(serve, watch):
    hub = serve(
        *HTTP, "--breaker-failures", "1", "--breaker-cooldown", "600", "--define", "fipa-request"
    )
    page, asker, mute = watch(hub), hub.agent("asker"), hub.agent("mute")
    mute.confirm("".join(f"(register :name m{n:03})" for n in range(120)))
    for n in range(120):
        asker.send(f"(tell :receiver nobody :content (lost {n}))")
        asker.send(f"(request :receiver mute :protocol fipa-request :conversation-id c{n})")
        asker.send(f"(ask-one :receiver mute :reply-with q{n} :content (open {n}))")
        asker.send(f"(ask-one :receiver m{n:03} :reply-with t{n} :timeout 0.01 :content (x))")

    def second_page(tab):
        page.shows(f"#tab-{tab}", "12")
        page.open(tab)
        page.click("#pager button", "Next")
        page.shows("#range", "101")

    for tab, item, row in [
        ("letters", "(lost 0)", "(lost 0) refused"),
        ("open", "q119", "(open 119)"),
        ("runs", "c119", "request"),
    ]:
        second_page(tab)
        page.click(f"#{tab} li code" if tab != "runs" else "#runs li .faint", item)
        page.shows('.row[aria-selected="true"]', row)
    page.open("runs")
    page.shows("#runs li", "next participant: agree")
    page.open("message")
    page.shows("#detail", "c119")
    page.shows("#detail", "next participant: agree")
    second_page("breakers")
    eventually(lambda: len(page.texts("#breakers li")) == 20)
    second_page("agents")
    page.shows("#agents", "m119")
