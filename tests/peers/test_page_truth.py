"""The live page loses nothing that is kept, and says nothing that is not so."""

import time

import pytest
from harness import eventually
from selenium.webdriver import ActionChains, Keys

HTTP = ["--http", "127.0.0.1:0"]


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


def test_a_gap_is_marked_where_it_is(hub, page):
    source = hub.agent("source")
    burst(source, "first", 3)
    page.shows(".row", "(first 3)")
    page.press("p")
    page.shows("#status", "paused")
    burst(source, "second", 2100)
    page.press("p")
    page.shows(".row", "(second 2100)")
    rows = page.all_rows()
    assert "(first 3)" in rows[2] and "messages skipped" in rows[3] and "(second 102)" in rows[4]
    page.driver.refresh()
    page.shows(".row", "(second 2100)")
    assert page.all_rows()[0] == "107 earlier messages no longer kept"


def test_each_name_of_the_page_declines_a_round_at_once(hub, page):
    page.send("(tell :content (a)) (tell :sender Ag1 :content (b))")
    page.shows("#verdict", "Sent 2 messages.")
    asker = hub.agent("asker")
    asker.send("(ask-all :reply-with q :content (PRIX JET ?p))")
    asker.expect("(eos :answered () :declined (web Ag1) :failed ())")


def test_a_typed_question_outlasts_the_pages_idle_minute(hub, page):
    frozen = hub.agent("frozen")
    page.send("(ask-one :receiver frozen :reply-with q :timeout 62 :content (x))")
    frozen.expect("(ask-one)")
    time.sleep(61)
    page.shows(".row.failure", "timeout")


def test_a_time_out_is_no_answer_and_nor_is_a_late_reply(hub, page):
    asker, slow = hub.agent("asker"), hub.agent("slow")
    asker.send("(ask-one :receiver slow :reply-with q :timeout 0.05 :content (x))")
    asker.expect("(error :reason timeout)")
    slow.expect("(ask-one)")
    slow.send("(tell :receiver asker :in-reply-to q :content (belated))")
    page.shows(".row.stopped", "late, dropped")
    assert page.texts(".row.answer") == []
    page.click(".row.question")
    page.shows("#detail", "slow timeout: it did not answer in time")
    assert "answered" not in page.texts("#detail dl")[0]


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


def test_an_answer_is_not_tied_across_a_gap(hub, page):
    asker, shop = hub.agent("asker"), hub.agent("shop")
    page.retype("/", "(:ontology rare)")
    page.shows("#empty", "passes this filter")
    question = "(ask-one :receiver shop :reply-with q {} :content (x))"
    noise = "(tell :content (noise))" * 4500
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
    assert f"[re {first}]" not in page.texts(".row")[-1]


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
    page.shows("#breakers", "mute for asker")
    page.shows("#breakers", "the next question is a trial")


def test_it_says_which_messages_went_and_which_were_refused(hub, page):
    reader = hub.agent("reader")
    page.send("(tell :receiver reader :content (one)) (tell :receiver nobody :content (two))")
    page.shows("#verdict", "Sent 1 of 2 messages.")
    page.shows("#verdict", "Message 2: ")
    reader.expect("(tell :content (one))")
    page.click(".row.stopped", "(two) refused")
    page.shows("#detail", "nobody: the facilitator refused it")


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
