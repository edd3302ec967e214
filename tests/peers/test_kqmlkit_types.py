"""Type hints, dataclasses and enums, which have the forms that Rust's serde gives."""

from dataclasses import dataclass, field, replace
from decimal import Decimal
from enum import Enum, Flag, IntEnum
from pathlib import Path
from typing import Literal

import pytest
from harness import BUILT
from kqmlkit import Agent, Facilitator, Message, RemoteError, Word, dumps, expr, keywords


class Shipping(Enum):
    STANDARD = 1
    NEXT_DAY = 2


@dataclass
class OrderLine:
    model: str
    count: int
    unit_price: float


@dataclass
class Order:
    lines: list[OrderLine]
    shipping: Shipping
    express: bool
    gift: bool | None
    coupon: str | None = None
    total: float | None = None


@dataclass
class Tree:
    from_: Decimal | None = Decimal(1)
    children: "list[Tree]" = field(default_factory=list)


@dataclass
class Stop:
    pass


LINES = [OrderLine("JET", 2, 120), OrderLine("?x) (oops", 1, 0.5), OrderLine("nil", 0, 1)]
ORDER = Order(LINES, Shipping.NEXT_DAY, express=False, gift=False, coupon="SAVE10")


def read(kind, text):
    return Message("tell", content=expr(text)).content_as(kind)


@pytest.fixture
def pair():
    with Facilitator() as hub, Agent("shop", hub) as shop, Agent("buyer", hub) as buyer:
        yield shop, buyer


def test_nil_and_false_are_false():
    assert [bool(word) for word in expr('(nil NIL false t JET "nil")')] == [False] * 3 + [True] * 3
    assert not keywords(expr(dumps({"express": False})))["express"]


def test_a_template_means_what_it_means_in_rust():
    assert dumps(expr("(PRIX {} ?p)", "JET")) == "(PRIX JET ?p)"
    assert dumps(expr("{}", ["JET", {"model": "INK"}])) == "(JET (:model INK))"
    assert dumps(expr("(a {} {})", expr('(say "hi" ?x)'), Word("?y"))) == '(a (say "hi" ?x) ?y)'
    for text in ["JET 4", "?x", ":key", "nil", "t", "12", "*", ".", "&key", "(a)", "'a", "", '"']:
        [_, found] = expr("(PRIX {})", text)
        assert (found, type(found)) == (text, str)


@pytest.mark.parametrize(
    ("kind", "value", "text"),
    [
        (bool, False, "nil"),
        (Decimal, Decimal("0.10000000000000000000001"), "0.10000000000000000000001"),
        (Shipping, Shipping.NEXT_DAY, "next-day"),
        (OrderLine, LINES[0], "(order-line :model JET :count 2 :unit-price 120.0)"),
        (Order, Order([], Shipping.STANDARD, True, None),
         "(order :lines () :shipping standard :express t)"),
        (Tree, Tree(None, [Tree()]), "(tree :from nil :children ((tree :from 1 :children ())))"),
        (list[Stop | Shipping], [Stop(), Shipping.STANDARD], "(stop standard)"),
        (dict[str, tuple[int, bool]], {"a": (1, False)}, "(:a (1 nil))"),
        (list[str | int | None], ["a", 1, None], '("a" 1 nil)'),
        (Literal["big", "small"], "big", '"big"'),
    ],
)  # fmt: skip
def test_what_is_written_reads_back(kind, value, text):
    assert dumps(value) == text
    assert read(kind, text) == value


def test_an_enum_goes_by_its_name():
    assert dumps(IntEnum("Size", ["BIG"]).BIG) == "big"
    colour = Flag("Colour", ["RED", "BLUE"])
    with pytest.raises(ValueError, match="no name"):
        dumps(colour.RED | colour.BLUE)


@pytest.mark.parametrize(
    ("kind", "text", "words"),
    [
        (bool, "no", "wanted t or nil, found `no`"),
        (int, "1.5", "wanted a whole number"),
        (float, "nan", "wanted a number"),
        (Decimal, "(1)", "wanted a number"),
        (Shipping, "pigeon", "wanted standard or next-day"),
        (OrderLine, "(order :model JET)", "wanted a OrderLine"),
        (OrderLine, "(:model JET :count 1)", ":unit-price is missing"),
        (OrderLine, "(:count 1 :COUNT 2)", "given twice"),
        (list[OrderLine], "((:model A :count x))", r"\[0\]: :count: wanted a whole number"),
    ],
)
def test_a_value_of_another_type_is_explained(kind, text, words):
    with pytest.raises(ValueError, match=words):
        read(kind, text)


def test_a_parameter_gets_the_type_of_its_hint(pair):
    (shop, buyer), got = pair, []

    @shop.listen("request", "(buy ?express ?price ?how ?code ?order)")
    def buy(express: bool, price: Decimal, how: "Shipping", code: str, order: Order):
        got.extend([express, price, how, code, order])

    content = expr("(buy {} 19.90 NEXT_DAY 12 {})", False, ORDER)
    assert buyer.ask(Message("request", receiver="shop", content=content)).failed == {}
    assert got == [False, Decimal("19.90"), Shipping.NEXT_DAY, "12", ORDER]
    assert (got[0] is False, str(got[1])) == (True, "19.90")


def test_a_question_that_does_not_fit_the_hints_never_opens_the_breaker(pair):
    shop, buyer = pair

    @shop.answer("(double ?n ?result)")
    def double(n: int, result: int | None):
        return result or 2 * n

    for goal, words in [("(double x ?r)", "n: wanted a whole"), ("(double ?n ?r)", "needs a")] * 3:
        with pytest.raises(RemoteError, match=words):
            buyer.ask_one(expr(goal), "shop")
    assert buyer.ask_one(expr("(double 2 ?r)"), "shop").content == 4

    def unreadable(n: Path): ...

    with pytest.raises(TypeError, match="cannot be read as .*Path"):
        shop.answer("(file ?n)")(unreadable)


def test_a_handler_takes_the_content_as_its_type(pair):
    shop, buyer = pair

    @shop.on("(request . *)")
    def take(content: Order):
        return replace(content, total=1)

    [answer] = buyer.ask(Message("request", receiver="shop", content=ORDER)).answers
    assert answer.content_as(Order) == replace(ORDER, total=1)


def test_python_and_rust_exchange_the_same_nested_struct(start):
    with Facilitator() as hub, Agent("buyer", hub) as buyer:
        start(BUILT / "examples/orders", env={"KQML_CONNECT": hub.address}).await_line("is open")
        for order in [ORDER, replace(ORDER, express=True, gift=None, coupon=None)]:
            [answer] = buyer.ask(Message("request", content=expr("(total {})", order))).answers
            assert answer.content_as(Order) == replace(order, total=240.5)
            assert dumps(answer.content) == dumps(replace(order, total=240.5))
