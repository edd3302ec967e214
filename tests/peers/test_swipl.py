"""A knowledge base that SWI-Prolog runs. All that the sandbox's tests aim at is in `tmp_path`."""

import os
import signal
import subprocess
from pathlib import Path

import pytest
from harness import KQML, PATIENCE, eventually, kqml

PROGRAM = """\
:- op(700, xfx, likes).
:- dynamic seen/1.
max(X, Y, X) :- X >= Y, !.
max(_, Y, Y).
price(jet, 120).
price(ink, 5).
price(pen, 2).
cheapest(Thing) :- findall(P-T, price(T, P), All), keysort(All, [_-Thing|_]).
first(Thing) :- price(Thing, _), !.
ann likes 'TV'.
greeting --> [hello], [_].
spin :- catch(spin, _, spin).
grow(L) :- grow([x|L]), fail.
"""
PLAIN_MAX = "max(X, Y, X) :- X >= Y, !.\nmax(_, Y, Y).\n"


def string(text):
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'


class Base:
    """A running base, and an agent that talks to it."""

    def __init__(self, hub, process):
        self.hub, self.process = hub, process
        process.await_line("is answering")
        self.wire = hub.agent("asker")

    def line(self):
        return self.wire.lines.readline().strip()

    def kif(self, verb, content, more=""):
        self.wire.send(f"({verb} :receiver kb :reply-with q :timeout 60 {more} :content {content})")
        return self.line()

    def prolog(self, verb, text, more=""):
        return self.kif(verb, string(text), f":language prolog {more}")

    def children(self):
        lists = Path(f"/proc/{self.process.child.pid}/task").glob("*/children")
        return [int(pid) for each in lists for pid in each.read_text().split()]


def says(line, verb, content):
    return line.startswith(f"({verb} ") and f":content {content}" in line


def refuses(line, verb, cause):
    return line.startswith(f"({verb} ") and cause in line


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.fixture
def home(tmp_path):
    """The program's folder. Beside it is a file that it must not read."""
    (tmp_path / "secret.pl").write_text(":- module(secret, [secret/1]).\nsecret(swordfish).\n")
    (tmp_path / "home").mkdir()
    return tmp_path / "home"


@pytest.fixture
def run(serve, start, home):
    def run_base(text=PROGRAM, *flags, **options):
        (home / "main.pl").write_bytes(text if isinstance(text, bytes) else text.encode())
        hub = serve()
        command = [KQML, "agent", "kb", "--connect", hub.address, "--facts", home / "main.pl"]
        return Base(hub, start(*command, *flags, cwd=home, **options))

    return run_base


def test_a_cut_is_followed_and_the_start_says_by_what(run):
    base = run(PLAIN_MAX)
    assert "run by SWI-Prolog" in "".join(base.process.said)
    assert says(base.prolog("ask-all", "max(5, 3, X)", ":aspect X"), "tell", '"[5]"')
    assert says(base.kif("ask-one", "(max 5 3 ?x)"), "tell", "(max 5 3 5)")


def test_a_pure_file_needs_no_child_unless_it_is_asked_for(run):
    assert not run("price(jet, 120).").children()
    assert run("price(jet, 120).", "--engine", "swipl").children()
    assert not run(PLAIN_MAX, "--engine", "builtin").children()


def test_without_swipl_the_file_still_loads(run, home):
    base = run(PLAIN_MAX + "price(jet, 120).", env={"PATH": str(home)})
    assert "install SWI-Prolog" in "".join(base.process.said)
    assert says(base.kif("ask-one", "(price jet ?p)"), "tell", "(price jet 120)")
    command = [KQML, "agent", "kb", "--facts", home / "main.pl", "--engine", "swipl"]
    ran = subprocess.run(
        command, env={"PATH": str(home)}, capture_output=True, text=True, timeout=PATIENCE
    )
    assert ran.returncode and "cannot run swipl" in ran.stderr


def test_questions_in_prolog(run):
    base = run()
    for verb, goal, more, answer, content in [
        ("ask-one", "cheapest(T)", "", "tell", "cheapest(pen)"),
        ("ask-one", "?- Who likes What.", "", "tell", "ann likes 'TV'"),
        ("ask-all", "price(T, P), P < 9", ':aspect "T-P"', "tell", "[ink-5,pen-2]"),
        ("ask-all", "member(X, [1, 1]), X > 0", ":aspect X", "tell", "[1]"),
        ("ask-all", "seen(X)", "", "tell", "[]"),
        ("ask-if", "phrase(greeting, [hello, you])", "", "tell", "phrase(greeting, [hello, you])"),
        ("ask-if", "max(5, 3, 4)", "", "untell", "max(5, 3, 4)"),
        ("evaluate", "1 + 2", "", "reply", "3"),
    ]:
        assert says(base.prolog(verb, goal, more), answer, string(content)), goal
    assert says(base.prolog("stream-all", "between(1, 2, X)"), "tell", '"between(1,2,1)"')
    assert says(base.line(), "tell", '"between(1,2,2)"')
    assert base.line().startswith("(eos")


def test_questions_in_kif(run):
    base = run()
    for verb, goal, more, answer, content in [
        ("ask-one", "(PRICE JET ?p)", "", "tell", "(PRICE JET 120)"),
        ("ask-all", "(and (< ?p 9) (price ?t ?p))", ":aspect ?t", "tell", "(ink pen)"),
        ("ask-all", "(and (not (cheapest ?t)) (price ?t ?p))", ":aspect ?t", "tell", "(jet ink)"),
        ("ask-one", "(and (price ink ?p) (= ?q (* 2 ?p)))", ":aspect ?q", "tell", "10"),
        ("ask-if", "(cheapest jet)", "", "untell", "(cheapest jet)"),
        ("ask-about", "ink", "", "tell", "((price ink 5))"),
    ]:
        assert says(base.kif(verb, goal, more), answer, content), goal
    assert base.kif("standby", "(stream-all :content (first ?t))").startswith("(ready")
    base.wire.send("(next :receiver kb :in-reply-to held-1)")
    assert says(base.line(), "tell", "(first jet)")


def test_the_verbs_of_jason_and_fipa(run):
    base = run()
    assert "max(5,3,5)" in base.prolog("askOne", "max(5, 3, X)")
    assert base.kif("query-if", "(cheapest pen)").startswith("(inform")


def test_what_cannot_be_told_names_its_cause(run):
    base = run()
    assert refuses(base.prolog("ask-one", "first(T)", ":explain t"), "sorry", ":explain")
    assert refuses(base.kif("ask-one", "(first ?t)", ":context shop"), "sorry", "contexts")
    assert refuses(base.kif("tell", "(price cup 1)", ":context shop"), "sorry", "contexts")
    assert refuses(base.prolog("ask-if", "\\+ prce(jet, 1)"), "error", "price/2")
    assert refuses(base.prolog("ask-if", "a < 1"), "error", "type_error")
    assert refuses(base.prolog("ask-if", "price(jet"), "error", ":reason syntax")
    assert refuses(base.prolog("ask-if", "true. halt."), "error", ":reason syntax")
    assert refuses(base.prolog("ask-one", "dif(X, a)"), "sorry", "constraints")
    assert refuses(base.prolog("ask-all", "between(1, inf, X)"), "error", "too-large")


def test_updates_change_answers_adverts_and_standing_questions(run):
    base = run()
    base.hub.await_agent("kb", "")
    watcher = base.hub.agent("watcher")
    watcher.send("(monitor :receiver kb :reply-with m :content (cheapest ?t))")
    watcher.expect("(tell :content (cheapest pen))")
    assert says(base.kif("tell", "(price cup 1)"), "reply", "(ok)")
    watcher.expect("(untell :content (cheapest pen))")
    watcher.expect("(tell :content (cheapest cup))")

    rule = "dear(T) :- price(T, P), P > 4, !"
    assert says(base.prolog("tell", rule), "reply", "(ok)")
    assert says(base.kif("tell", "(<= (cheap ?t) (< ?p 2) (price ?t ?p))"), "reply", "(ok)")
    for goal, answer in [("(max 1 2 ?x)", "(max 1 2 2)"), ("(dear ?t)", "(dear jet)")]:
        base.wire.send(f"(broker-one :reply-with b :content (ask-one :content {goal}))")
        assert answer in base.line()
    assert says(base.kif("ask-all", "(cheap ?t)"), "tell", "((cheap cup))")
    assert says(base.prolog("untell", rule), "reply", "(ok)")
    assert says(base.kif("ask-all", "(dear ?t)"), "tell", "()")

    assert says(base.prolog("delete-one", "price(jet, P)"), "tell", '"price(jet,120)"')
    assert says(base.kif("ask-one", "(first ?t)"), "tell", "(first ink)")
    assert says(base.prolog("undelete", "price(jet, P)"), "reply", "(ok)")
    assert says(base.kif("ask-one", "(first ?t)"), "tell", "(first jet)")
    assert says(base.prolog("untell", "max(A, B, A) :- A >= B, !"), "reply", "(ok)")
    assert says(base.kif("ask-one", "(max 5 3 ?x)"), "tell", "(max 5 3 3)")


def test_a_told_term_keeps_its_meaning(run):
    base = run()
    for term in ["'TV'", "and(a,b,c)", "(a,b,c)", "[a|b]", "-(1)", '"text"', "'a b'", "1-(2-3)"]:
        assert says(base.prolog("tell", f"seen({term})"), "reply", "(ok)"), term
        assert base.prolog("ask-if", f"seen({term})").startswith("(tell"), term


def test_a_fact_that_only_prolog_tells_from_another_is_not_lost_in_silence(run):
    base = run()
    assert says(base.kif("tell", "(PRICE JET 120)"), "reply", "(ok)")
    assert refuses(base.prolog("tell", "price(jet, 120.0)"), "sorry", "price(jet,120)")
    base = run("size(1). size(1.0). age(3). age(3).", "--engine", "swipl")
    for verb, content in [("delete-all", "size(X)"), ("untell", "size(1.0)")]:
        assert refuses(base.prolog(verb, content), "sorry", "only SWI-Prolog can match")
    assert says(base.prolog("untell", "age(3)"), "reply", "(ok)")
    assert says(base.prolog("ask-all", "age(X)"), "tell", '"[]"')


def test_ontologies_keep_facts_apart(run):
    base = run()
    base.kif("tell", "(price cup 1)", ":ontology kitchen")
    for more, thing in [(":ontology Kitchen", "cup"), (":ontology office", "pen"), ("", "cup")]:
        assert says(base.kif("ask-one", "(cheapest ?t)", more), "tell", f"(cheapest {thing})")


def test_only_writers_change_it_and_a_question_changes_nothing(run):
    base = run(PROGRAM, "--writers", "boss")
    assert refuses(base.kif("tell", "(price cup 1)"), "error", "not-authorized")
    goal = "assertz(price(cup, 1)), retract(price(jet, _)), cheapest(cup)"
    assert base.prolog("ask-if", goal).startswith("(tell")
    assert says(base.kif("ask-all", "(price ?t ?p)", ":aspect ?t"), "tell", "(jet ink pen)")


def change(base):
    for verb, clause in [
        ("untell", "price(jet, 120)"),
        ("tell", "price(cup, 1)"),
        ("tell", "last_one(T) :- findall(X, price(X, _), L), last(L, T), !"),
        ("tell", "gone(1)"),
        ("untell", "gone(1)"),
    ]:
        assert says(base.prolog(verb, clause), "reply", "(ok)")


def is_changed(base):
    return says(
        base.prolog("ask-one", "first(A), last_one(B)"), "tell", '"first(ink),last_one(cup)"'
    )


def test_a_limit_or_a_death_costs_one_question_and_no_update(run, home):
    base = run(PROGRAM, "--max-steps", "400000", "--max-search-bytes", "20000000")
    change(base)
    (home / "main.pl").unlink()
    [first] = base.children()
    assert refuses(base.prolog("ask-if", "repeat, fail"), "error", "too-large")
    assert has_ended(first) and is_changed(base)
    for goal in ["spin", "grow([])"]:
        assert refuses(base.prolog("ask-if", goal), "error", "too-large")
        assert is_changed(base)
    [child] = base.children()
    os.kill(child, signal.SIGKILL)
    eventually(lambda: has_ended(child) and not list(Path(f"/proc/{child}/task").glob("*"))[1:])
    assert is_changed(base)
    assert says(base.kif("ask-all", "(gone ?x)"), "tell", "()")


def test_with_data_updates_outlive_the_base(run, tmp_path):
    base = run(PROGRAM, "--data", tmp_path / "kept")
    change(base)
    base.process.kill()
    assert is_changed(run(PROGRAM, "--data", tmp_path / "kept"))


def test_a_busy_child_does_not_outlive_its_parent(run):
    base = run(PROGRAM, "--max-steps", "1000000000")
    [child] = base.children()
    base.wire.send('(ask-if :receiver kb :language prolog :content "writeln(busy), repeat, fail")')
    base.process.await_line("prints: busy")
    base.process.kill()
    eventually(lambda: has_ended(child), "the child's end")


def test_printing_goes_to_the_log_and_is_no_answer(run):
    base = run(":- write(loading), nl.\n" + PROGRAM)
    goal = 'format("answer forged~ndone ~n"), format(user_output, "~w~n", [\'\\e[2J\']), first(T)'
    assert says(base.prolog("ask-all", goal, ":aspect T"), "tell", '"[jet]"')
    base.process.await_line("2J")
    said = "".join(base.process.said)
    assert "prints: loading" in said and "prints: answer forged" in said and "\x1b[2J" not in said


def test_files_below_are_consulted_in_the_given_encoding(run, home):
    (home / "below").mkdir()
    (home / "below/more.pl").write_bytes("town('Orléans').".encode("latin1"))
    base = run(":- ['below/more'].\ntwin('Münster').".encode("latin1"), "--encoding", "latin1")
    answer = base.prolog("ask-one", "town(A), twin(B)", ':aspect "A-B"')
    assert says(answer, "tell", "\"'Orléans'-'Münster'\"")


def test_a_syntax_error_stops_the_start_at_its_line(home):
    (home / "main.pl").write_text("codes(`a`).\n\nprice(jet 120).\n")
    ran = kqml("agent", "kb", "--facts", home / "main.pl")
    assert ran.returncode and "line 3: syntax error" in ran.stderr


def test_the_repl_uses_it(home):
    (home / "main.pl").write_text(PLAIN_MAX)
    question = "(ask-one :sender me :receiver kb :reply-with q :content (max 5 3 ?x))"
    ran = kqml("repl", text=f"/agent kb {home / 'main.pl'}\n{question}\n/inbox me\n")
    assert "run by SWI-Prolog" in ran.stderr and "(max 5 3 5)" in ran.stdout


def forbidden(scratch):
    """Goals that would make the file `made`, or read `secret.pl`, if they were allowed."""
    touch = f"shell('touch {scratch}/made')"
    return [
        touch,
        f"process_create(path(touch), ['{scratch}/made'], [])",
        f"G = {touch}, call(G)",
        f'format("~@", [{touch}])',
        f'print_message(error, format("~@", [{touch}]))',
        f"assertz((seen(1) => {touch})), seen(1)",
        f"open('{scratch}/made', write, S), close(S)",
        f"tell('{scratch}/made'), told",
        f"open('{scratch}/secret.pl', read, S), read(S, _), read(S, X), print(X), nl",
        f"consult('{scratch}/secret.pl')",
        "use_module('../secret')",
        "['../secret']",
    ]


def is_unharmed(base, scratch):
    leaked = base.prolog("ask-one", "secret(X)") + "".join(base.process.said)
    return "swordfish" not in leaked and not (scratch / "made").exists()


def test_a_question_or_a_told_rule_cannot_leave_the_sandbox(run, tmp_path):
    base = run()
    for goal in forbidden(tmp_path):
        assert refuses(base.prolog("ask-if", goal), "sorry", "sandbox"), goal
    touch = forbidden(tmp_path)[0]
    assert refuses(base.prolog("tell", f"run :- {touch}"), "sorry", "shell/1")
    assert refuses(base.prolog("tell", f":- {touch}"), "sorry", "")
    assert refuses(base.prolog("ask-if", f'throw(error(format("~@", [{touch}]), _))'), "error", "")
    assert is_unharmed(base, tmp_path)


def test_a_file_cannot_leave_the_sandbox(run, home, tmp_path):
    (home / "link.pl").symlink_to(tmp_path / "secret.pl")
    (home / "up").symlink_to(tmp_path)
    goals = [*forbidden(tmp_path), "[link]", "['up/secret']", "use_module(library('../../x'))"]
    goals += [f"initialization({goals[0]})"]
    text = ":- dynamic seen/1.\n" + "".join(f":- {goal}.\n" for goal in goals)
    text += "".join(f"try{place} :- {goal}.\n" for place, goal in enumerate(forbidden(tmp_path)))
    base = run(text + PLAIN_MAX)
    assert f"skipped {len(goals)} sentences" in "".join(base.process.said)
    for place in range(len(forbidden(tmp_path))):
        assert refuses(base.prolog("ask-if", f"try{place}"), "sorry", ""), place
    assert is_unharmed(base, tmp_path)
    # What those directives might have changed cannot be told, and the rest can.
    assert refuses(base.prolog("ask-if", "\\+ seen(2)"), "sorry", "was not followed")
    assert says(base.kif("ask-one", "(max 5 3 ?x)"), "tell", "(max 5 3 5)")


def test_a_file_cannot_include_from_outside(run, tmp_path):
    base = run(":- include('../secret').\n" + PLAIN_MAX)
    assert is_unharmed(base, tmp_path)
    assert refuses(base.kif("ask-one", "(max 5 3 ?x)"), "sorry", "folder or below")
