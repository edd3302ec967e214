"""pykqml's parser beside ours, on generated messages in the subset that it reads."""

import io
import json
import random
import string
import subprocess

import pytest
from harness import BUILT, kqml
from kqml import KQMLList, KQMLQuotation, KQMLReader, KQMLString

COUNT = 1000
WORD = string.ascii_letters + string.digits + "<>=+-*/&^~_@$%.!?[]{}"
TEXT = WORD + " \n\t\"\\()';#,`|:\u00e9\u4e16\U0001f600"


def generate(chance, depth=0):
    """The text of an expression, in any of its spellings."""
    kind = chance.choice(["word"] * 4 + ["string", "counted"] + ["list", "quote"] * (depth < 5))
    letters = lambda kinds, least: "".join(chance.choices(kinds, k=chance.randint(least, 9)))  # noqa: E731
    if kind == "word":
        return chance.choice(["", "", ":", "ont::"]) + letters(WORD, 1)
    if kind == "string":
        return '"' + letters(TEXT, 0).replace("\\", "\\\\").replace('"', '\\"') + '"'
    if kind == "counted":
        # pykqml keeps an escaped backslash doubled, so a plain one could not be told from it.
        text = letters(TEXT.replace("\\", ""), 0)
        return f'#{len(text)}"{text}'
    if kind == "quote":
        return chance.choice("'`") + generate(chance, depth + 1)
    return listed(chance, [generate(chance, depth + 1) for _ in range(chance.randint(0, 5))])


def listed(chance, items):
    gaps = [chance.choice([" ", " ", "  ", "\n ", "\t"]) for _ in items]
    return "(" + "".join(gap + item for gap, item in zip(gaps, items, strict=True)) + ")"


def message(chance):
    keys = chance.sample([":content", ":ontology", ":language", ":x", ":Y"], chance.randint(0, 5))
    return listed(chance, ["tell", *(part for key in keys for part in (key, generate(chance)))])


def tree(node):
    if isinstance(node, KQMLList):
        return [tree(item) for item in node.data]
    if isinstance(node, KQMLString):
        return {"string": node.data.replace("\\\\", "\\")}
    if isinstance(node, KQMLQuotation):
        return {node.quote_type: tree(node.kqml_object)}
    return node.data


def read_by_pykqml(text):
    reader = KQMLReader(io.BufferedReader(io.BytesIO(text.encode())))
    trees = [tree(reader.read_performative().data) for _ in range(COUNT)]
    with pytest.raises(EOFError):
        reader.read_performative()
    return trees


@pytest.fixture(params=[1, 2, 3])
def corpus(request):
    chance = random.Random(request.param)
    return "".join(message(chance) + "\n" for _ in range(COUNT))


def test_both_parsers_see_the_same_trees(corpus):
    ours = subprocess.check_output(BUILT / "examples/tree", input=corpus.encode())
    assert [json.loads(line) for line in ours.splitlines()] == read_by_pykqml(corpus)


@pytest.mark.parametrize("flags", [["--compact"], []])
def test_pykqml_reads_all_that_we_print(corpus, flags):
    printed = kqml("fmt", *flags, text=corpus)
    assert printed.returncode == 0, printed.stderr
    assert read_by_pykqml(printed.stdout) == read_by_pykqml(corpus)
