"""`kqml view` in headless Chromium."""

from xml.etree import ElementTree

import pytest
from browser import Page
from harness import EXAMPLES, KQML, LONG_PATIENCE, eventually, free_port, kqml
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin

TRIPS_LOG = """<LOG DATE="01/02/26" TIME="10:00" FILE="facilitator.log">
<R T="00:00:00.00" S="A">
(register :name A)
</R>
<R T="00:00:01.00" S="A">
(request :receiver B :reply-with r1 :content (say "hi"))
</R>
<S T="00:00:01.00" R="B">
(request :receiver B :reply-with r1 :content (say "hi") :sender A)
</S>
<R T="00:00:01.25" S="B">
(reply :receiver A :in-reply-to r1 :content (done))
</R>
<S T="00:00:01.25" R="A">
(reply :receiver A :in-reply-to r1 :content (done) :sender B)
</S>
<R T="00:00:02.00" S="A">
(request :receiver B :reply-with r2 :content (think))
</R>
<S T="00:00:02.00" R="B">
(request :receiver B :reply-with r2 :content (think) :sender A)
</S>
<EXIT T="00:00:03.00" S="B" />
</LOG>
"""
# Every module is told to exit, and the facilitator stops without closing its log.
SHUTDOWN = """<R T="00:00:04.00" S="C">
(register :name C)
</R>
<R T="00:00:05.00" S="A">
(request :receiver facilitator :content (exit))
</R>
<S T="00:00:05.00" R="A">
(request :content (exit 0) :sender facilitator)
</S>
<S T="00:00:05.00" R="C">
(request :content (exit 0) :sender facilitator)
</S>
<EXIT T="00:00:05.10" S="A" />
<EXIT T="00:00:05.20" S="C" />
"""
SHOPPING = """(register :sender shop :name shop)
(ask-one :sender ann :receiver shop :reply-with q1 :content (price jet))
(ask-one :sender bob :receiver shop :reply-with q2 :content (price ink))
(tell :sender shop :receiver ann :in-reply-to q1 :content "Out of Paper")
(tell :sender shop :receiver bob :in-reply-to q2 :content (price ink 9))
(tell :sender bob :receiver ann :content (gossip))
"""


@pytest.fixture
def view(start, driver, tmp_path):
    def open_page(text, name="talk.kqml"):
        (tmp_path / name).write_bytes(text.encode())
        viewer = start(KQML, "view", tmp_path / name)
        url = viewer.await_line(r"http://127.0.0.1:\d+/\w+/", LONG_PATIENCE)[0]
        page = Page(driver, url)
        page.shows("#status", f"{name}: ")
        return page

    return open_page


def test_findings_lead_to_their_messages(view):
    page = view((EXAMPLES / "mistakes.kqml").read_text() + "(tell :content)")
    assert page.texts("#compose, #pause") == []
    page.open("findings")
    page.shows("#findings", "syntax")
    page.shows("#findings pre", "(tell :content)")
    assert page.texts("#findings li:has(mark) div.faint") != []
    page.shows(".row", "not asked wrong-responder")
    page.shows(".row.unanswered", "no eos from depot")
    page.click("#findings a", "line 5")
    page.shows("#detail", "to answer that, write `:in-reply-to q1`")
    assert page.chosen() == "2"
    page.open("agents")
    page.click("#agents a", "bank")
    eventually(lambda: len(page.texts(".row")) == 3)
    assert page.driver.get_log("browser") == []
    page.retype("/", "(:priority odd)")
    page.shows("#filter-problem", "odd")


def test_a_log_has_times_exits_and_a_report(view):
    page = view(TRIPS_LOG, "facilitator.log")
    page.shows(".row.answer", "[re 2, 250.0 ms]")
    page.shows(".row.answer .clock", ":01.250")
    page.shows(".row.unanswered", "no answer: B left")
    page.shows(".row.failure", "left")
    page.open("open")
    page.shows("#open", "A asked B, who left")
    page.open("slowest")
    page.shows("#slowest", "B took 250.0 ms to reply to A")
    page.click("#slowest a")
    page.shows("#detail", "B answered after 250.0 ms")
    page.photograph("view")


def test_names_and_content_stay_text(view):
    markup = "<img src=x onerror=alert(1)>"
    text = f'"{markup}\x1b[2J"'
    question = f'(ask-one :sender {text} :receiver "{markup}" :reply-with {text} :content {text})'
    page = view(question, "<img src=x>.kqml")
    page.press(Keys.DOWN)
    for place in ["#lanes", ".row", "#detail", "#findings", "#open", "#agents"]:
        if place in ["#findings", "#open", "#agents"]:
            page.open(place[1:])
        page.shows(place, markup)
        assert page.texts("img") == [] and "\x1b" not in page.texts("body")[0]


def test_a_list_too_tall_for_a_browser_scrolls_row_by_row(view):
    count = 250_000
    page = view("".join(f"(tell :sender a :receiver b :content {n})\n" for n in range(count)))
    page.press(Keys.END)
    eventually(lambda: page.chosen() == str(count))
    page.run("const box = document.getElementById('traffic'); box.scrollTop = box.scrollHeight / 2")

    def first_row():
        numbers = page.texts(".row .number")
        return numbers and not page.texts(".loading") and int(numbers[0])

    eventually(lambda: abs((first_row() or 0) - count / 2) < 100)
    before, box = first_row(), page.driver.find_element("id", "traffic")
    ActionChains(page.driver).scroll_from_origin(ScrollOrigin.from_element(box), 0, 720).perform()
    eventually(lambda: first_row() == before + 20)
    assert len(page.texts(".row")) < 100
    page.press(Keys.HOME)
    eventually(lambda: page.chosen() == "1")


def shows_rows(page: Page, *numbers: int) -> None:
    eventually(lambda: page.texts(".row .number") == [str(number) for number in numbers])


def test_a_trips_log_runs_through_to_its_shutdown(view):
    page = view(TRIPS_LOG.replace("</LOG>\n", SHUTDOWN), "facilitator.log")
    page.shows(".row", "(exit 0)")
    # Only B left something unanswered. The other exits are housekeeping.
    assert page.texts(".row .label b.tag").count("left") == 1
    page.press("h")
    eventually(lambda: page.texts(".row .label b.tag").count("left") == 3)
    assert len(page.texts(".row.failure")) == 1
    page.press(Keys.END)
    page.shows("#detail dd", "05.200")
    page.open("open")
    assert len(page.texts("#open li")) == 1
    page.click("#open li", "A asked B, who left")
    page.shows("#detail pre", "(think)")
    assert page.driver.get_log("browser") == []


@pytest.mark.parametrize("padding", [0, 150_000, 1_100_000])
def test_a_message_is_shown_harmlessly_and_copied_exactly(view, padding):
    string = f'"one\r\n\ttwo\n  \u202ethree\x1b[2J\u00a0\U0001f600{"x " * (padding // 2)}end"'
    text = f"(tell :sender a :receiver b :content (note (lines {string}) (by a)))"
    page = view(text)
    page.press(Keys.DOWN)
    page.shows("#detail .legend", "U+202E")
    assert not set("\r\x1b\u202e") & set(page.texts("body")[0])
    # The word is shown only for a moment.
    page.run("""const words = document.getElementById("copy-words");
        window.said = [];
        const note = () => said.push(words.textContent);
        new MutationObserver(note).observe(words, {childList: true});""")
    page.press("c")
    eventually(lambda: "Copied" in page.run("return said"), "the word Copied")
    assert page.clipboard() == text

    page.run("""const nodes = document.createNodeIterator(document.querySelector("#text pre"), 4);
        let node;
        while (!(node = nodes.nextNode()).data.includes("one"));
        const at = node.data.indexOf("one");
        getSelection().setBaseAndExtent(node, at, node, at + 14);""")
    ActionChains(page.driver).key_down(Keys.CONTROL).send_keys("c").key_up(Keys.CONTROL).perform()
    assert page.clipboard() == "one\r\n\ttwo\n  \u202et"


def test_a_message_is_read_large_and_folded_by_list(view):
    items = " ".join(f"(item :id {n} :colour blue)" for n in range(5))
    text = f"(tell :sender a :receiver b :content (basket {items}) :ontology shop)"
    page = view(text)
    page.press(Keys.DOWN)
    page.shows("#text", "(item :id 4")
    pre = page.driver.find_element("css selector", "#text pre")
    narrow = pre.size["width"]
    page.press("l")
    eventually(lambda: pre.size["width"] > 1.5 * narrow)
    page.click("#text .fold")
    assert "item" not in pre.text and "(basket)" in pre.text and ":ontology shop" in pre.text
    page.click("#copy")
    assert page.clipboard() == text


def test_search_conversation_and_choice_are_in_the_address(view):
    page = view(SHOPPING)
    page.retype("/", "paper")
    shows_rows(page, 4)
    page.click(".row .words")
    page.click("#conversation")
    shows_rows(page, 2, 4)
    link = page.driver.current_url
    page.click("#thread button")
    shows_rows(page, 2, 3, 4, 5, 6)
    page.driver.back()
    shows_rows(page, 2, 4)
    page.driver.back()
    shows_rows(page, 4)
    page.driver.refresh()
    shows_rows(page, 4)
    page.shows("#detail pre", "Out of Paper")
    assert page.driver.find_element("id", "filter").get_property("value") == "paper"
    page = Page(page.driver, link)
    shows_rows(page, 2, 4)
    assert page.chosen() == "4"
    page.press("t")
    page.retype("/", "q2")
    shows_rows(page, 3, 5)


def test_content_that_is_pasted_as_a_filter_gets_a_hint_that_works(view):
    page = view(SHOPPING)
    page.retype("/", "(price ink 9)")
    page.shows("#empty", 'put it in quotes: "(price ink 9)"')
    page.retype("/", '"(price ink 9)"')
    shows_rows(page, 5)


def test_an_open_tab_does_not_mix_two_files(start, driver, tmp_path):
    (tmp_path / "one.kqml").write_text(SHOPPING)
    (tmp_path / "two.kqml").write_text("(tell :sender a :receiver b :content (other))" * 9)
    address = f"127.0.0.1:{free_port()}"
    first = start(KQML, "view", "--http", address, tmp_path / "one.kqml")
    page = Page(driver, first.await_line(r"http://\S+/")[0])
    page.shows(".row", "(gossip)")
    first.kill()
    start(KQML, "view", "--http", address, tmp_path / "two.kqml").await_line("http://")
    page.shows("#status", "has restarted at a new address. Open the whole address")
    page.click(".row", "(gossip)")
    page.shows("#detail-note", "Open the whole address")
    assert "(other)" not in page.texts("body")[0]


def test_what_is_shown_is_saved_as_kqml_or_a_picture(view, tmp_path):
    page = view(SHOPPING)
    page.retype("/", "q1")
    shows_rows(page, 2, 4)
    drawn = kqml("diagram", page.save("kqml", tmp_path)).stdout
    picture = "".join(ElementTree.parse(page.save("svg", tmp_path)).getroot().itertext())
    for saved in [drawn, picture]:
        assert "(price jet)" in saved and "Out of Paper" in saved and "ink)" not in saved


def test_a_long_list_is_read_to_its_end_and_a_jump_reveals_a_hidden_row(view):
    question = "(ask-one :sender a :receiver b :reply-with q{0} :content (item {0}))\n"
    page = view("".join(question.format(n) for n in range(1, 451)))
    page.retype("/", "nothing")
    page.shows("#empty", "No message passes")
    page.open("open")
    page.shows("#range", "1\u2013100 of 450")
    page.click("#pager button", "Last")
    page.click("#open a", "line 450")
    page.shows("#detail pre", "(item 450)")
    page.shows("#notice", "The search was cleared")
    eventually(lambda: page.chosen() == "450" and page.is_on_screen("#message-450"))
    page.driver.back()
    page.shows("#open li", "line 450")
    page.shows("#empty", "No message passes")
    page.driver.forward()
    page.shows("#detail pre", "(item 450)")
    page.open("open")
    page.shows("#open [aria-current]", "line 450")
    page.press(Keys.TAB, Keys.UP, Keys.ENTER)
    page.shows("#detail pre", "(item 449)")


def test_the_keyboard_reaches_the_agents_and_sorts_them(view):
    page = view(SHOPPING)
    page.press("[")
    page.shows("#agents", "shop")
    assert page.focused() == "tab-agents"
    assert page.texts("#agents tbody a") == ["ann", "bob", "shop"]
    page.press(Keys.TAB * 3)
    assert page.focused() == "sent"
    page.press(Keys.ENTER)
    eventually(lambda: page.texts("#agents tbody a") == ["shop", "bob", "ann"])
    page.press(Keys.ENTER)
    eventually(lambda: page.texts("#agents tbody a") == ["ann", "bob", "shop"])
    assert page.focused() == "sent"


def test_on_a_phone_a_row_keeps_what_went_wrong(view):
    page = view(
        "(ask-one :sender purchasing :receiver warehouse :reply-with stock-question-1"
        " :content (stock jet ?n)) ; 2026-01-01T12:00:00 to (warehouse)\n"
    )
    page.become_phone()
    edge = "return document.querySelector('#message-1 .missing').getBoundingClientRect().right"
    eventually(lambda: page.texts("#message-1 .missing") and page.run(edge) <= 390)


def test_on_a_phone_choosing_a_row_shows_it(view):
    page = view("".join(f"(tell :sender a :receiver b :content (n {n}))\n" for n in range(1, 99)))
    page.become_phone()
    eventually(lambda: page.texts("#chosen") == [] and page.is_on_screen("#message-12"))
    page.click("#message-12 .words")
    page.shows("#detail pre", "(n 12)")
    eventually(lambda: page.is_on_screen("#detail pre") and page.is_on_screen("#message-12"))
    assert page.run("return document.documentElement.scrollWidth") == 390
    page.click("#close")
    eventually(lambda: page.texts("#chosen") == [])
