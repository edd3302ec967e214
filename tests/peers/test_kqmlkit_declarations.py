"""kqmlkit with declared ontologies and protocols."""

import pickle

import pytest
from kqmlkit import (
    Agent,
    BadDeclaration,
    Declarations,
    Facilitator,
    OffOntology,
    OffProtocol,
    Transcript,
    dumps,
    expr,
    parse,
)

HAGGLE = """(define-ontology :name printers :content (
  (class printer) (instance jet printer) (instance l300 printer) (predicate price printer number)))
(define-protocol :name haggle :ontology printers :roles (buyer seller) :start open :end (done)
  :content ((open (ask-one :sender buyer :content (price ?m *)) asked)
            (asked (tell :sender seller :content (price ?m *)) done)
            (asked (sorry :sender seller) done)))
"""


def codes(findings):
    return [(finding.line, finding.code) for finding in findings]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_declarations_come_from_text_files_and_stock(tmp_path, encoding):
    file = tmp_path / "haggle.kqml"
    file.write_bytes(HAGGLE.replace("\n", "\r\n").encode(encoding))
    for source in [HAGGLE, file]:
        rules = Declarations(source, "fipa-request")
        assert (rules.ontologies, rules.protocols) == (["printers"], ["haggle", "fipa-request"])
        assert rules.warnings == []


def test_a_bad_source_says_where_and_why(tmp_path):
    file = tmp_path / "bad.kqml"
    file.write_text(HAGGLE.replace("number", "numbr"))
    with pytest.raises(BadDeclaration, match="bad.kqml:2: .*did you mean `number`") as raised:
        Declarations(file)
    assert codes(pickle.loads(pickle.dumps(raised.value)).findings)[0] == (2, "bad-declaration")
    with pytest.raises(BadDeclaration, match="syntax"):
        Declarations("(define-ontology :name")
    with pytest.raises(ValueError, match="give a Path"):
        Declarations("haggle.kqml")
    with pytest.raises(FileNotFoundError):
        Declarations(tmp_path / "gone.kqml")
    with pytest.raises(TypeError, match="takes a Declarations"):
        Facilitator(declarations=HAGGLE)


def test_a_doubt_is_a_warning_with_its_path():
    rules = Declarations(HAGGLE.replace("(sorry :sender seller)", "(sorry :sender buyer)"))
    [race] = rules.warnings
    assert race.code == "race" and len(race.path) == 1 and "buyer: ask-one" in race.path[0]


def test_one_message_is_checked_against_its_ontology():
    rules = Declarations(HAGGLE)
    rules.check(parse("(tell :ontology printers :content (price jet 1))"))
    rules.check("(tell :ontology fruit :content (price fig 1))", ontology="printers")
    with pytest.raises(OffOntology, match="did you mean `jet`"):
        rules.check("(tell :ontology printers :content (price jt 1))")
    with pytest.raises(OffOntology, match="must be a number"):
        rules.check("(tell :content (price jet low))", ontology="printers")
    with pytest.raises(OffOntology):
        rules.check("(broker-one :content (ask-one :ontology printers :content (cost jet ?c)))")
    with pytest.raises(ValueError, match="printer"):
        rules.check("(tell :content (price jet 1))", ontology="printer")


def test_a_transcript_is_held_to_a_protocol():
    rules = Declarations(HAGGLE)
    homework = Transcript(
        "(ask-one :sender a :receiver s :reply-with q :content (price jet ?p))\n"
        "(tell :sender s :receiver a :in-reply-to q :content (price l300 1))\n"
    )
    assert homework.lint(rules) == []
    assert codes(homework.lint(rules, protocol="haggle")) == [
        (2, "off-protocol"),
        (1, "unfinished"),
    ]
    [misspelled] = homework.lint(rules, protocol="hagle")
    assert misspelled.help == "did you mean `haggle`?"


def test_a_facilitator_refuses_and_the_sender_raises():
    with (
        Facilitator(declarations=Declarations(HAGGLE)) as hub,
        Agent("shop", hub) as shop,
        Agent("ann", hub) as ann,
    ):
        shop.answer("(price ?m ?p)")(lambda m: expr("(price {} 120)", m))
        answer = ann.ask_one(expr("(price jet ?p)"), to="shop", protocol="haggle")
        assert dumps(answer.content) == "(price jet 120)"
        with pytest.raises(OffProtocol, match="begins with ask-one"):
            ann.tell(expr("(price jet 1)"), to="shop", protocol="haggle")
        for ask in [ann.ask_one, ann.ask_all]:
            with pytest.raises(OffOntology, match="did you mean `price`"):
                ask(expr("(prise jet ?p)"), to="shop", ontology="printers")


def test_a_facilitator_may_only_warn():
    with (
        Facilitator(declarations=Declarations(HAGGLE), on_violation="warn") as hub,
        Agent("shop", hub) as shop,
        Agent("ann", hub) as ann,
    ):
        shop.answer("(cost ?m ?c)")(lambda m: expr("(cost {} 1)", m))
        answer = ann.ask_one(expr("(cost jet ?c)"), to="shop", ontology="printers")
        assert dumps(answer.content) == "(cost jet 1)"
    with pytest.raises(ValueError, match="refuse"):
        Facilitator(on_violation="ignore")
