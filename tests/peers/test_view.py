"""`kqml view` in headless Chromium."""

import pytest
from browser import Page
from harness import EXAMPLES, KQML, eventually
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


@pytest.fixture
def view(start, driver, tmp_path):
    def open_page(text, name="talk.kqml"):
        (tmp_path / name).write_text(text)
        url = start(KQML, "view", tmp_path / name).await_line(r"http://127.0.0.1:\d+/\w+/")[0]
        page = Page(driver, url)
        page.shows("#status", f"{name}: ")
        return page

    return open_page


def test_findings_lead_to_their_messages(view):
    page = view((EXAMPLES / "mistakes.kqml").read_text() + "(tell :content)")
    assert page.texts("#compose, #pause") == []
    page.shows("#findings", "syntax")
    page.shows(".row", "not asked wrong-responder")
    page.shows(".row.unanswered", "no eos from depot")
    page.click("#findings a", "line 5")
    page.shows("#detail", "to answer that, write `:in-reply-to q1`")
    assert page.chosen() == "2"
    page.click("#report a", "bank")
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
    page.shows("#slowest", "B took 250.0 ms to reply to A")
    page.shows("#unanswered", "A asked B, who left")
    page.shows("#report", "1 answered")
    page.click("#slowest a")
    page.shows("#detail", "B answered after 250.0 ms")
    page.photograph("view")


def test_names_and_content_stay_text(view):
    markup = "<img src=x onerror=alert(1)>"
    text = f'"{markup}\x1b[2J"'
    question = f'(ask-one :sender {text} :receiver "{markup}" :reply-with {text} :content {text})'
    page = view(question, "<img src=x>.kqml")
    page.press(Keys.DOWN)
    for place in ["#lanes", ".row", "#detail", "#findings", "#unanswered", "#report"]:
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
