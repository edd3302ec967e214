"""The solver beside SWI-Prolog: on random programs it has the same answers, or cannot tell."""

import os
import re
import subprocess
from collections import Counter

import pytest
from harness import KQML, PATIENCE
from programs import LIBRARY, Program
from whole_programs import WholeProgram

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

# Prints for each question whether `told/2` has its set of answers. SWI-Prolog reads our answers, so
# they must also be well written. What a question asserts is undone.
JUDGE = """\
:- style_check(-singleton), style_check(-discontiguous), style_check(-no_effect).
main :- forall(question(Form, Goal, Told),
    (verdict(Form, Goal, Told, Verdict), print(Verdict), nl)).
verdict(Form, Goal, Told, Verdict) :-
    catch(snapshot(findall(Form, Goal, All)), error(Error, _), true),
    (   nonvar(Error) -> Verdict = raises
    ;   sort(All, Set), msort(Told, Ours), (Set == Ours -> Verdict = same ; Verdict = Set)
    ).
"""


def run_swipl(text, path):
    path.write_text(text)
    command = ["swipl", "-f", "none", "--on-error=status", "-g", "main", "-t", "halt", path]
    ran = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    assert ran.returncode == 0, ran.stderr
    return ran.stdout.splitlines()


def ask_swipl(text, questions, path):
    asked = "".join(f"question({form}, ({goal})).\n" for goal, form, _ in questions)
    return [sorted(line.split(";")[:-1]) for line in run_swipl(ORACLE + text + asked, path)]


def start_base(text, serve, start, tmp_path):
    facts = tmp_path / "facts.pl"
    facts.write_text(text)
    hub = serve()
    options = ["--connect", hub.address, "--facts", facts, "--engine", "builtin"]
    base = start(KQML, "agent", "base", *options)
    hub.await_agent("base")
    return base, hub.agent("asker")


def ask(wire, goal, form):
    escaped = goal.replace("\\", "\\\\")
    wire.send(
        "(ask-all :receiver base :reply-with q :language prolog"
        f' :content "{escaped}" :aspect "r({form})")'
    )
    return wire.lines.readline()


def ask_base(wire, goal, form):
    line = ask(wire, goal, form)
    content = re.match(r'\(tell .*:content "\[(.*)\]"', line)
    assert content, f"{goal} gets {line}"
    return sorted(re.findall(r"r\((.*?)\)", content[1]))


@pytest.mark.parametrize("batch", range(BATCHES))
def test_random_programs_have_the_same_answers(batch, serve, start, tmp_path):
    programs = [Program(batch * PROGRAMS + number) for number in range(PROGRAMS)]
    text = LIBRARY + "".join(program.text for program in programs)
    questions = [question for program in programs for question in program.questions]
    base, wire = start_base(text, serve, start, tmp_path)
    expected = ask_swipl(text, questions, tmp_path / "oracle.pl")

    owners = [program for program in programs for _ in program.questions]
    answered = Counter()
    for program, (goal, form, features), answers in zip(owners, questions, expected, strict=True):
        found = ask_base(wire, goal, form)
        assert found == answers, f"{program.text}?- {goal}.\n{''.join(base.said)}"
        answered.update([*features, "any"] if answers else [])

    assert 0.5 < answered["any"] / len(questions) < 0.9
    for feature, share in SHARES.items():
        assert answered[feature] / len(questions) >= share, answered


@pytest.mark.parametrize("batch", range(BATCHES // 2))
def test_whole_prolog_gets_the_same_answers_or_a_refusal(batch, serve, start, tmp_path):
    programs = [WholeProgram(batch * PROGRAMS + number) for number in range(PROGRAMS)]
    text = "".join(program.text for program in programs)
    _, wire = start_base(text, serve, start, tmp_path)
    told, refused = [], 0
    for program in programs:
        for goal in program.questions:
            line = ask(wire, goal, "A, B")
            if content := re.match(r'\(tell .*:content "(\[.*\])"', line):
                told.append((program, goal, content[1].replace("\\\\", "\\")))
            else:
                assert re.match(r"\((sorry|error) .*:comment", line), line
                refused += 1

    asked = "".join(f"question(r(A, B), ({goal}), {answers}).\n" for _, goal, answers in told)
    verdicts = run_swipl(JUDGE + text + asked, tmp_path / "judge.pl")
    for (program, goal, answers), verdict in zip(told, verdicts, strict=True):
        assert verdict == "same", f"{program.text}?- {goal}.\nours: {answers}"
    assert 0.1 < refused / (refused + len(told)) < 0.45
    assert sum(answers != "[]" for _, _, answers in told) > len(told) / 2


@pytest.mark.parametrize("directive", [":- assertz(p(2)).", ":- initialization(retract(p(1)))."])
def test_a_directive_that_changes_the_facts_is_not_ignored(directive, serve, start, tmp_path):
    text = f":- dynamic p/1.\np(1).\n{directive}\n"
    assert ask_swipl(text, [("p(X)", "X", None)], tmp_path / "oracle.pl") != [["1"]]
    _, wire = start_base(text, serve, start, tmp_path)
    assert ask(wire, "p(X)", "X").startswith("(sorry")
