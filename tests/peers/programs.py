"""Random Prolog programs whose every question has a finite set of answers without variables.

Each argument has a kind, so arithmetic meets only numbers. A test comes after the goals that bind
its variables, and a rule denies only predicates of a lower stratum.
"""

import random
from dataclasses import dataclass, field

NUMBER, ATOM, LIST = "N", "A", "L"
ATOMS = ["a", "b", "c", "d", "'e f'"]
COMPARISONS = ["<", ">", "=<", ">=", "=:=", "=\\="]

LIBRARY = """\
has(X, [X|_]).
has(X, [_|T]) :- has(X, T).
joined([], L, L).
joined([H|T], L, [H|R]) :- joined(T, L, R).
size([], 0).
size([_|T], N) :- size(T, M), N is M + 1.
"""


@dataclass(eq=False)
class Predicate:
    name: str
    kinds: list
    # Stored facts are stratum 0.
    stratum: int
    # The features of its own rules, and the predicates that they call.
    features: set = field(default_factory=set)
    calls: set = field(default_factory=set)

    def reach(self):
        """The predicates that it depends on."""
        found, unvisited = set(), [self]
        while unvisited:
            new = unvisited.pop().calls - found
            found |= new
            unvisited += new
        return found

    def all_features(self):
        features = set(self.features)
        for used in self.reach():
            features |= used.features
            if any(other is not used and used in other.reach() for other in used.reach()):
                features.add("mutual recursion")
        return features


class Body:
    """The goals of one rule or question. A variable's name starts with its kind."""

    def __init__(self, program, owner):
        self.program, self.owner, self.chance = program, owner, program.chance
        self.goals, self.bound = [], []

    def fresh(self, kind):
        self.bound.append(f"{kind}{len(self.bound)}")
        return self.bound[-1]

    def variables(self, kind):
        return [name for name in self.bound if name[0] == kind]

    def known(self, kind, constants=0.1):
        if self.variables(kind) and self.chance.random() > constants:
            return self.chance.choice(self.variables(kind))
        return self.program.constant(kind)

    def goal(self, predicate, arguments):
        self.owner.calls.add(predicate)
        return f"{predicate.name}({', '.join(arguments)})" if arguments else predicate.name

    def callee(self, highest):
        usable = [it for it in self.program.predicates if it.stratum <= highest]
        return self.chance.choices(usable, [1 + it.stratum for it in usable])[0]

    def call(self, predicate=None):
        predicate = predicate or self.callee(self.owner.stratum)
        arguments = []
        for kind in predicate.kinds:
            is_known = self.chance.random() < (0.35 if self.variables(kind) else 0.1)
            arguments.append(self.known(kind) if is_known else self.fresh(kind))
        self.goals.append(self.goal(predicate, arguments))

    def check(self, highest):
        """A call that binds nothing."""
        predicate = self.callee(highest)
        arguments = [self.chance.choice([self.known(it)] * 3 + ["_"]) for it in predicate.kinds]
        return self.goal(predicate, arguments)

    def expression(self, depth=2):
        if depth == 0 or self.chance.random() < 0.3:
            return self.known(NUMBER, 0.3)
        left, right = self.expression(depth - 1), self.expression(depth - 1)
        divisor = self.chance.choice([2, 3, -2])
        return self.chance.choice(
            [
                *(f"{left} {sign} {right}" for sign in "+-*"),
                *(f"({left} {sign} {right})" for sign in "+-"),
                *(f"{left} {sign} {divisor}" for sign in ["mod", "//"]),
                *(f"{name}({left}, {right})" for name in ["min", "max"]),
                f"abs({left})",
                f"-({left})",
            ]
        )

    def test(self, highest, depth=2):
        """A goal that binds nothing, and calls nothing above the stratum `highest`."""
        forms = ["comparison", "identity", "call"] + ["negation", "disjunction"] * (depth > 0)
        form = self.chance.choice(forms)
        self.owner.features.add(form)
        if form == "comparison":
            return f"{self.expression(1)} {self.chance.choice(COMPARISONS)} {self.expression(1)}"
        if form == "identity":
            kind = self.chance.choice(self.bound or [ATOM])[0]
            sign = self.chance.choice(["=", "==", "\\=", "\\=", "\\=="])
            return f"{self.known(kind)} {sign} {self.known(kind, 0.5)}"
        if form == "negation":
            lower = min(highest, self.owner.stratum - 1)
            return f"\\+ ({self.check(lower)}, {self.test(lower, depth - 1)})"
        if form == "disjunction":
            return f"({self.test(highest, depth - 1)} ; {self.test(highest, depth - 1)})"
        return self.check(highest)

    def negation(self):
        self.owner.features.add("negation")
        self.goals.append(f"\\+ {self.check(self.owner.stratum - 1)}")

    def arithmetic(self):
        """Results are kept in a small range, so that recursion through them ends."""
        self.owner.features.add("arithmetic")
        value, result = self.expression(), self.fresh(NUMBER)
        wrapped = f"{result} is ({value}) mod 5"
        guarded = f"{result} is {value}, {result} > -3, {result} < 7"
        self.goals.append(self.chance.choice([wrapped, guarded]))

    def either(self):
        """A disjunction that binds a variable."""
        self.owner.features.add("disjunction")
        predicate = self.callee(self.owner.stratum)
        if predicate.kinds:
            first, *rest = predicate.kinds
            other, rest = self.known(first), [self.known(kind) for kind in rest]
            result = self.fresh(first)
            self.goals.append(f"({self.goal(predicate, [result, *rest])} ; {result} = {other})")

    def lists(self):
        self.owner.features.add("lists")
        whole, item = self.known(LIST), self.known(NUMBER)
        forms = [
            lambda: f"has({self.fresh(NUMBER)}, {whole})",
            lambda: f"size({whole}, {self.fresh(NUMBER)})",
            lambda: f"joined({self.fresh(LIST)}, {self.fresh(LIST)}, {whole})",
            lambda: f"{whole} = [{self.fresh(NUMBER)}|{self.fresh(LIST)}]",
            lambda: f"{whole} \\= [_, _|_], {self.fresh(LIST)} = [{item}|{whole}]",
        ]
        self.goals.append(self.chance.choice(forms)())

    def extend(self, count):
        def test():
            self.goals.append(self.test(self.owner.stratum))

        steps = [self.call, test, self.negation, self.arithmetic, self.either, self.lists]
        for step in self.chance.choices(steps, [3, 3, 3, 2, 1, 1], k=count):
            step()
        return ", ".join(self.goals)


class Program:
    """Its predicates have the seed in their names, so that many programs can be loaded at once."""

    def __init__(self, seed):
        self.seed, self.chance = seed, random.Random(seed)
        self.predicates, self.clauses = [], []
        self.node = self.chance.choice([NUMBER, ATOM])
        for kinds in [[self.node] * 2, self.kinds(1), self.kinds(1)]:
            self.add_facts(self.declare(kinds, 0), self.chance.randint(3, 9))
        for stratum in range(1, self.chance.randint(2, 4)):
            self.add_closure(stratum)
            group = [self.declare(self.kinds(0), stratum) for _ in range(self.chance.randint(1, 3))]
            for predicate in group:
                self.add_facts(predicate, self.chance.choice([0, 0, 1, 2]))
                for _ in range(self.chance.randint(1, 3)):
                    self.add_rule(predicate)
        derived = [it for it in self.predicates if it.stratum > 0]
        tables = ", ".join(f"{it.name}/{len(it.kinds)}" for it in derived)
        self.text = f":- table {tables}.\n" + "".join(f"{it}.\n" for it in self.clauses)
        self.questions = [self.question(self.chance.choice(derived)) for _ in range(8)]

    def kinds(self, least):
        count = self.chance.choice([least, 1, 1, 2, 2, 2, 3])
        return self.chance.choices([self.node, NUMBER, ATOM, LIST], [6, 3, 1, 1], k=count)

    def constant(self, kind):
        if kind == LIST:
            return str([self.chance.randint(0, 3) for _ in range(self.chance.randint(0, 3))])
        return self.chance.choice(ATOMS) if kind == ATOM else str(self.chance.randint(0, 4))

    def declare(self, kinds, stratum):
        self.predicates.append(Predicate(f"p{self.seed}_{len(self.predicates)}", kinds, stratum))
        return self.predicates[-1]

    def add_facts(self, predicate, count):
        for _ in range(count if predicate.kinds else 0):
            arguments = ", ".join(map(self.constant, predicate.kinds))
            self.clauses.append(f"{predicate.name}({arguments})")

    def add_closure(self, stratum):
        """The paths along a relation, which is nearly always cyclic with so few nodes."""
        edge = self.chance.choice([it for it in self.predicates if it.kinds == [self.node] * 2])
        path = self.declare(edge.kinds, stratum)
        sides = {"left": (path, edge), "right": (edge, path), "double": (path, path)}
        side, (first, second) = self.chance.choice(list(sides.items()))
        path.features.add(f"{side} recursion")
        path.calls |= {edge, path}
        bodies = [f"{edge.name}(X, Y)", f"{first.name}(X, Z), {second.name}(Z, Y)"]
        self.chance.shuffle(bodies)
        self.clauses += [f"{path.name}(X, Y) :- {body}" for body in bodies]

    def add_rule(self, predicate):
        body = Body(self, predicate)
        body.call()
        goals = body.extend(self.chance.randint(0, 3))
        arguments = ", ".join(map(body.known, predicate.kinds))
        head = f"{predicate.name}({arguments})" if arguments else predicate.name
        self.clauses.append(f"{head} :- {goals}")

    def question(self, predicate):
        """A goal, the list of its variables, and the features that it depends on."""
        asker = Predicate("question", [], self.predicates[-1].stratum + 1)
        body = Body(self, asker)
        body.call(predicate)
        goal = body.extend(self.chance.choice([0, 0, 1, 2]))
        return goal, f"[{', '.join(body.bound)}]", asker.all_features()
