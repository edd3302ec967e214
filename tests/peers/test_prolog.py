"""The solver beside SWI-Prolog with tabling: random programs must have the same answers."""

import os
import re
import subprocess
from collections import Counter

import pytest
from harness import KQML, PATIENCE
from programs import LIBRARY, Program

# Each batch is one file, with fewer predicates than a base can hold.
BATCHES = int(os.environ.get("KQML_PROLOG_BATCHES", 8))
PROGRAMS = 60

# The least share of the questions that depend on each feature and also have answers.
SHARES = {
    "negation": 0.25,
    "disjunction": 0.1,
    "comparison": 0.05,
    "arithmetic": 0.1,
    "lists": 0.05,
    "left recursion": 0.1,
    "right recursion": 0.1,
    "double recursion": 0.1,
    "mutual recursion": 0.02,
}

# Prints each question's set of answers on a line.
ORACLE = """\
:- style_check(-singleton), style_check(-discontiguous), style_check(-no_effect).
main :- forall(question(Form, Goal),
    (findall(Form, Goal, All), sort(All, Set), maplist(show, Set), nl)).
show(Answer) :- format("~q;", [Answer]).
"""


def ask_swipl(text, questions, path):
    asked = "".join(f"question({form}, ({goal})).\n" for goal, form, _ in questions)
    path.write_text(ORACLE + text + asked)
    command = ["swipl", "-f", "none", "--on-error=status", "-g", "main", "-t", "halt", path]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert ran.returncode == 0, ran.stderr
    return [sorted(line.split(";")[:-1]) for line in ran.stdout.splitlines()]


def ask_base(wire, goal, form):
    escaped = goal.replace("\\", "\\\\")
    wire.send(
        "(ask-all :receiver base :reply-with q :language prolog"
        f' :content "{escaped}" :aspect "r({form})")'
    )
    line = wire.lines.readline()
    content = re.match(r'\(tell .*:content "\[(.*)\]"', line)
    assert content, f"{goal} gets {line}"
    return sorted(re.findall(r"r\((.*?)\)", content[1]))


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_programs_have_the_same_answers(batch, serve, start, tmp_path):
    programs = [Program(batch * PROGRAMS + number) for number in range(PROGRAMS)]
    text = LIBRARY + "".join(program.text for program in programs)
    questions = [question for program in programs for question in program.questions]
    facts = tmp_path / "facts.pl"
    facts.write_text(text)
    hub = serve()
    base = start(KQML, "agent", "base", "--connect", hub.address, "--facts", facts)
    expected = ask_swipl(text, questions, tmp_path / "oracle.pl")
    hub.await_agent("base")
    wire = hub.agent("asker")

    owners = [program for program in programs for _ in program.questions]
    answered = Counter()
    for program, (goal, form, features), answers in zip(owners, questions, expected, strict=True):
        found = ask_base(wire, goal, form)
        assert found == answers, f"{program.text}?- {goal}.\n{''.join(base.said)}"
        answered.update([*features, "any"] if answers else [])

    assert 0.5 < answered["any"] / len(questions) < 0.9
    for feature, share in SHARES.items():
        assert answered[feature] / len(questions) >= share, answered
