"""kqmlkit's messages, values, patterns and transcripts."""

import json
import pickle
import random
from datetime import datetime
from decimal import Decimal
from xml.etree import ElementTree

import kqmlkit
import pytest
from harness import EXAMPLES, kqml
from kqmlkit import Message, ParseError, Pattern, Quoted, Transcript, Word, dumps, expr, parse


def test_str_is_the_wire_form_and_messages_compare_without_case():
    message = parse('(TELL  :Sender Hélène\n :content "a \\"b\\"")')
    assert str(message) == '(TELL :Sender Hélène :content "a \\"b\\"")'
    assert (message.verb, message.sender, message.receiver) == ("tell", "Hélène", None)
    assert message.params == {"sender": "Hélène", "content": 'a "b"'}
    assert {message} == {parse(str(message).lower()), pickle.loads(pickle.dumps(message))}
    assert ("sender" in message, "x" in message, message.get("x", 1)) == (True, False, 1)
    with pytest.raises(KeyError):
        message["x"]


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("JET", Word("JET")),
        ('"JET"', "JET"),
        ('"12"', "12"),
        ("-12", -12),
        ("99.5", 99.5),
        ("2.0", 2.0),
        (str(10**40), 10**40),
        ("007", Word("007")),
        ("+33", Word("+33")),
        ("-0", Word("-0")),
        ("nan", Word("nan")),
        ("1e999", Word("1e999")),
        ("9" * 5000, Word("9" * 5000)),
        ("()", []),
        ("`(a ,b)", Quoted([Word("a"), Quoted(Word("b"), ",")], "`")),
    ],
    ids=lambda value: str(value)[:12],
)
def test_values_keep_their_kind(text, value):
    assert repr(expr(text)) == repr(value)
    assert dumps(value) == text


@pytest.mark.parametrize("text", ["5.50", "1E3", "0.12345678901234567890123"])
def test_a_float_keeps_its_spelling(text):
    assert expr(text) == float(text)
    assert dumps(pickle.loads(pickle.dumps(expr(text)))) == text


def test_any_value_reads_back_as_it_was():
    dice = random.Random(1)

    def value(depth):
        text = "".join(dice.choices("a é\"\\()';|#\n😀{}", k=dice.randrange(6)))
        atoms = [text, Word("w"), dice.randrange(-(10**30), 10**30), dice.uniform(-9, 9), 2.0, 1e30]
        if depth and dice.random() < 0.6:
            items = [value(depth - 1) for _ in range(dice.randrange(5))]
            return dice.choice([items, Quoted(items)])
        return dice.choice(atoms)

    for _ in range(2000):
        content = value(4)
        assert repr(parse(str(Message("tell", content=content))).content) == repr(content)


def test_building():
    built = Message("tell", from_="a b", in_reply_to="q1", receiver=None, content="hi")
    assert str(built) == '(tell :from "a b" :in-reply-to q1 :content "hi")'
    assert built["in_reply_to"] == "q1"
    assert dumps((True, None, Decimal("1.50"), {"k": built})) == f"(t nil 1.50 (:k {built}))"
    assert dumps(expr("(say {})", "x) (oops")) == '(say "x) (oops")'


def test_what_cannot_be_written_is_explained():
    endless = []
    endless.append(endless)
    for value, error, words in [
        (endless, ValueError, "levels deep"),
        (Word("a b"), ValueError, "one word"),
        (float("nan"), ValueError, "no number"),
        ({1, 2}, TypeError, "type set"),
        ({"a b": 1}, ValueError, "one word"),
    ]:
        with pytest.raises(error, match=words):
            dumps(value)
    with pytest.raises(ValueError, match="wanted 2 values"):
        expr("({} {})", 1)
    with pytest.raises(ValueError, match="wanted 1 value"):
        expr("(a {})")


def test_bad_text_says_where():
    with pytest.raises(ParseError, match="^2:10: .*string") as raised:
        parse('(tell\n:content "a)')
    error = pickle.loads(pickle.dumps(raised.value))
    assert (error.line, error.column, str(error)) == (2, 10, str(raised.value))
    with pytest.raises(ParseError):
        parse("(tell :content " + "(" * 1_000_000)


def test_patterns_give_bindings():
    pattern = Pattern("(offer ?model &key :unit-price ?Unit-Price)")
    found = pattern.match(expr('(OFFER "Jet" :size 2 :unit-price 9.5)'))
    assert repr(found) == "{'model': 'Jet', 'unit_price': 9.5}"
    assert pattern.match(expr("(other)")) is None


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_is_linted_as_the_command_lints_it(tmp_path, encoding):
    path = tmp_path / "saved.kqml"
    path.write_text((EXAMPLES / "mistakes.kqml").read_text(), encoding, newline="\r\n")
    wanted = map(json.loads, kqml("lint", "--json", EXAMPLES / "mistakes.kqml").stdout.splitlines())
    found = [(each.line, each.code, each.problem) for each in kqmlkit.read(path).lint()]
    assert found and found == [(each["line"], each["code"], each["message"]) for each in wanted]


def test_a_file_is_read_in_the_encoding_that_is_named(tmp_path):
    path = tmp_path / "old.kqml"
    path.write_bytes('(tell :content "café")'.encode("latin1"))
    assert [each.content for each in kqmlkit.read(path, encoding="latin1")] == ["café"]
    with pytest.raises(ParseError, match="UTF-8"):
        list(kqmlkit.read(path))
    with pytest.raises(ValueError, match="klingon"):
        list(kqmlkit.read(path, encoding="klingon"))


def test_a_mistake_in_a_transcript_is_never_silent():
    text = "(tell :content a)\n(tell :content)\n(tell :content c)\n"
    with pytest.raises(ParseError, match="^2:"):
        list(Transcript(text))
    with pytest.warns(UserWarning, match="^2:"):
        assert [each.content for each in Transcript(text, skip_errors=True)] == ["a", "c"]
    assert [(each.line, each.code) for each in Transcript(text).lint()] == [(2, "syntax")]
    with pytest.raises(FileNotFoundError, match="nowhere"):
        kqmlkit.read("nowhere")


def test_a_log_says_when_and_to_whom():
    [record] = Transcript("(tell :sender a :content x) ; 2026-01-01T12:00:00.5 to (b c)").records()
    assert (record.time, record.receivers) == (datetime(2026, 1, 1, 12, 0, 0, 500000), ["b", "c"])


def test_a_notebook_gets_the_diagram():
    path = EXAMPLES / "printers.kqml"
    assert kqmlkit.read(path)._repr_svg_() == kqml("diagram", "--format", "svg", path).stdout
    picture = Transcript('(tell :sender a :receiver b :content "<script>")')._repr_svg_()
    assert "<script>" in "".join(ElementTree.fromstring(picture).itertext())
    assert Transcript("")._repr_svg_() is None
