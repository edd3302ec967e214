"""Random Prolog programs that use the whole language.

Nothing recurses, so SWI-Prolog always ends. A test comes after the goals that bind its variables,
and numbers are integers, so the solver's three stated differences from Prolog never show.
"""

import random

NUMBER, TERM, LIST = "N", "T", "L"
TERMS = ["a", "b", "'mW'", "'MW'", "mw", "'e f'", "f(a)", "(a,b,c)", "and(a,b)", "not(a)", "(a;b)"]
DECLARATIONS = [":- dynamic {0}/1.", ":- dynamic([{0}/1]).", ":- discontiguous {0}/1."]

# In a goal, `{N}` is a number that is known, and `{n}` is a new variable that gets one.
PURE = [
    "{n} is {N} * {N} - {N}",
    "{n} is {N} rem 3 + {N} mod 3 + {N} // 2",
    "{n} is max(-3, min({N}, 3)) ** 2",
    "{N} =< {N}",
    "{N} =\\= {N}",
    "{T} \\= {T}",
    "{T} \\== {T}",
    "{T} = (_, {t})",
    "{L} = [{n}|{l}]",
    "member({n}, {L})",
    "member({t}, [{T}, {T}, {T}])",
    "\\+ member({N}, {L})",
    "not({T} == {T})",
    "append({L}, {L}, {l})",
    "append({l}, {l}, {L})",
    "length({L}, {n})",
    "between(0, 2, {n})",
    "nth0({n}, {L}, {n})",
    "nth1(1, {L}, {n})",
    "last({L}, {n})",
    "reverse({L}, {l})",
    "select({n}, {L}, {l})",
    "sum_list({L}, {n})",
    "({N} > 1 ; {T} = 'MW')",
]
IMPURE = [
    "!",
    "({N} > 1 -> true ; {N} < 2)",
    "({N} > {N} *-> fail ; true)",
    "findall(E, member(E, {L}), {l})",
    "forall(member(E, {L}), E > 0)",
    "once(member({n}, {L}))",
    "msort({L}, {l})",
    "assertz({store}({N}))",
    "retract({store}({n}))",
    "atom({T})",
    "{n} is sign({N})",
    "a < {N}",
    "misspelt({N})",
]


class Body(dict):
    """Fills in the goals of one clause."""

    def __init__(self, chance: random.Random, store: str) -> None:
        super().__init__(store=store)
        self.chance = chance
        self.bound: list[str] = []
        self.new: list[str] = []

    def __missing__(self, kind: str) -> str:
        if kind.islower():
            self.new.append(f"{kind.upper()}{len(self.bound) + len(self.new)}")
            return self.new[-1]
        known = [name for name in self.bound if name[0] == kind]
        if known and self.chance.random() < 0.8:
            return self.chance.choice(known)
        if kind == LIST:
            return str([self.chance.randrange(4) for _ in range(self.chance.randrange(4))])
        return self.chance.choice(TERMS) if kind == TERM else str(self.chance.randrange(-1, 5))

    def goal(self, template: str) -> str:
        goal = template.format_map(self)
        self.bound += self.new
        self.new = []
        return goal


class WholeProgram:
    """`questions` are goals with the variables `A` and `B`."""

    def __init__(self, seed: int) -> None:
        chance = random.Random(seed)
        store = f"store{seed}"
        lines = [f":- dynamic {store}/1.", chance.choice(DECLARATIONS).format(f"none{seed}")]
        lines += [f"{store}({number})." for number in range(chance.randrange(3))]
        calls = [f"{store}({{n}})", f"\\+ none{seed}({{N}})"]
        self.questions = [f"{store}(A), B = 0"]
        for level in range(6):
            name = f"p{seed}_{level}"
            kinds = chance.choices([NUMBER, TERM, LIST], k=2)
            for _ in range(chance.randint(1, 3)):
                body = Body(chance, store)
                sources = chance.choices([PURE, calls, IMPURE], [10, 4, 1], k=chance.randrange(4))
                goals = [body.goal(chance.choice(source)) for source in sources]
                head = f"{name}({body[kinds[0]]}, {body[kinds[1]]})"
                lines.append(f"{head} :- {', '.join(goals)}." if goals else f"{head}.")
            first, second = (kind.lower() for kind in kinds)
            calls += [f"{name}({{{first}}}, {{{second}}})", f"\\+ {name}({{{kinds[0]}}}, _)"]
            given = Body(chance, store)[kinds[0]]
            self.questions += [
                f"{name}(A, B)",
                f"A = {given}, {name}(A, B)",
                f"A = {given}, B = 0, \\+ {name}(A, _)",
            ]
        self.text = "\n".join(lines) + "\n"
