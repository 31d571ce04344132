"""Seeded random programs. Their arithmetic is exact to the bit, so that both sides take the same branches."""

import random
import re

import numpy as np
from differential import Loss, defined

_HEAD = """\
class Thing:
    def __init__(self, value):
        self.value = value
        self.items = [value, 1.0, 2.0, 3.0]

    def absorb(self, amount):
        if amount > self.value:
            self.value = amount
            return 1.0
        self.items[0] -= amount
        return self.value

def loss(x):
    f, g, h = float(x[0]), float(x[1]), x[2]
    m, n, flag = int(x[3]), 1, False
    p, q = [f, 0.5, g, 2.0], [1.0, -1.0, 0.0, 0.25]
    long, grown = [0.25 * k for k in range(12)], [0.5]
    u, v, wide = x[2:].copy(), np.ones(4), np.arange(20.0)
    grid = np.arange(12.0).reshape(3, 4)
    table = {"a": g, "b": 0.0}
    one, two = Thing(h), Thing(1.0)
    things = [one, two, Thing(-1.0)]
    pair, mode, maybe = (f, 2.0), "a", None
    log, rows = [(1, "b", g)], [np.ones(4)]

    def state():
        numbers = [f, g, h, m, n, flag, sum(long), sum(grown), len(grown), table["a"], table["b"], wide[3] + wide[17]]
        numbers += [one.value, two.value, one.items[0], things[2].value, mode == "a", 9 if maybe is None else maybe]
        numbers += [sum(k * value for k, name, value in log if name == "b"), len(rows)]
        return np.concatenate([numbers, p, q, u, v, pair, grid[1], grid[:, 0], rows[-1]])

"""
# A word in angle brackets stands for one of its own choices. Those before the `|` end the recursion.
_GRAMMAR = {
    "real": """f ; g ; h ; x[4] ; x[5] ; 0.5 ; -1.25 ; <thing>.value ; table[mode] ; pair[1] ; grown[-1] ; p[0] ; u[1] |
        (<real> + <real>) ; (<real> - <real>) ; 0.5 * <real> ; min(max(<real>, -2.0), 2.0) * <real> ; abs(<real>) ;
        (<real> + <int>) ; (<real> if <test> else <real>) ; <list>[<index>] ; <array>[<index>] ; long[<int> % 12] ;
        grid[<int> % 3, <index>] ; wide[<int> % 20] ; max(<list>) ; <array>.min() ; pair[<int> % 2] ; (<real>) % 1.5 ;
        (2.0 if maybe is None else maybe) ; <thing>.absorb(<real>) ; sum(t for t in <list> if t > <real>) * 0.25 ;
        sorted(<list>)[1] ; grown[<int> % len(grown)] ; table["a" if <test> else "b"] ;
        log[<int> % len(log)][2] ; wide[<int> : <int>].max(initial=0.5) ; np.max(grown) ; u[v > <real>].sum()""",
    "int": """m ; n ; 1 ; -2 ; 3 ; len(grown) ; <counter> |
        (<int> + <int>) ; (<int> - <int>) ; (<int> * 3 % 7) ; (<int> // -2) ; (<int> % -3) ; int(<test>) ;
        round(min(max(<real>, -4.0), 4.0)) ; int(<array>.argmax()) ; max(<int>, <int>) ; abs(<int>)""",
    "index": "0 ; -1 ; 2 | <int> % 4 ; <int> % 8 - 4 ; <int> % 4 ; -(<int> % 4) ; min(<int>, 3)",
    "test": """flag ; x[0] > 0 ; x[5] < 1 ; mode == "a" ; maybe is None ; <counter> % 2 == 0 ; one is two |
        <real> < <real> ; <real> >= <real> ; <int> == <int> ; <int> < <int> ; (not <test>) ; (<test> and <test>) ;
        (<test> or <test>) ; -1 < <real> <= <real> ; any(t > <real> for t in <list>) ; (<array> > <real>).all()""",
    "list": "p ; q ; p ; q ; one.items | <thing>.items ; (<list> if <test> else <list>)",
    "new_list": """<list> ; <list> ; <list>[::-1] ; list(<list>) ; [<real>, <real>, 1.0, <real>] ;
        [t - <real> for t in <list>] ; <list>[1:] + [<real>] ; <array>.tolist()""",
    "array": """u ; v ; u ; v ; grid[1] ; wide[2:18:5] |
        grid[<int> % 3] ; <array>[::-1] ; (<array> if <test> else <array>) ; (0.5 * <array> + <real>) ;
        <array>.copy() ; np.array(<list>) ; np.where(<array> > <real>, <array>, <real>) ; np.zeros(4)""",
    "thing": "one ; two | things[<int> % 3] ; (one if <test> else two)",
    "mode": '"a" ; "b" | ("a" if <test> else "b")',
    "statement": """f = <real> ; g += <real> ; h = <real> ; f, g = g, <real> ; m = <int> ; n += <int> % 3 ;
        flag = <test> ; <list>[<index>] = <real> ; <list>[<index>] -= <real> ; long[<int> % 12] = <real> ;
        p = <new_list> ; q = <new_list> ; p, q = q, p ; grown.append(<real>) ; f = grown.pop() if grown[1:] else f ;
        u = <array> ; v = <array> ; u, v = v, u ; u += <array> ; v *= 0.5 ; <array>[<index>] = <real> ;
        u[1:] = <array>[:-1] ; v[v > <real>] = <real> ; grid[<int> % 3] = <array> ; wide[1:] -= 0.25 * wide[:-1] ;
        table[<mode>] = <real> ; table[mode] += <real> ; mode = <mode> ; maybe = <real> ; maybe = None ;
        <thing>.value = <real> ; <thing>.absorb(<real>) ; one = <thing> ; two = Thing(<real>) ; one, two = two, one ;
        one.items = <new_list> ; pair = (pair[1], <real>) ; assert <test> or x[1] < 2 ;
        log.append((<int>, <mode>, <real>)) ; rows.append(<array>.copy()) ; wide[<int> : <int>] -= <real> ;
        grid[<array>[1:] > <real>] *= 0.5""",
}
_MAX_NESTING = 3
_EXPRESSION_DEPTH = 2


class _Writer:
    def __init__(self, seed: int) -> None:
        self._random = random.Random(seed)
        # Each program has only some kinds of statement, so that they meet each other.
        self._statements = self._random.sample(_GRAMMAR["statement"].split(";"), 9)
        self._counters: list[str] = []

    def _filled(self, template: str, depth: int = _EXPRESSION_DEPTH) -> str:
        def choice(word: re.Match[str]) -> str:
            if word[1] == "counter":
                return self._random.choice(self._counters or ["n"])
            choices = _GRAMMAR[word[1]]
            is_leaf = depth <= 0 or self._random.random() < 0.4
            choices = choices.partition("|")[0] if is_leaf else choices.replace("|", ";")
            return self._filled(self._random.choice(choices.split(";")), depth - 1)

        return re.sub(r"<(\w+)>", choice, template.strip())

    def block(self, nesting: int, count: int = 0) -> list[str]:
        statements = [self._statement(nesting) for _ in range(count or self._random.randint(1, 3))]
        return [f"    {line}" for statement in statements for line in statement]

    def _else(self, nesting: int, chance: float) -> list[str]:
        return ["else:", *self.block(nesting + 1)] if self._random.random() < chance else []

    def _statement(self, nesting: int) -> list[str]:
        kind = self._random.random()
        if nesting == _MAX_NESTING or kind < 0.3 + 0.12 * nesting:
            return [self._filled(self._random.choice(self._statements))]
        if kind < 0.75:
            leaves = self._random.choice(
                [[], [], ["return state()"], *[["break"], ["continue"]] * bool(self._counters)]
            )
            body = self.block(nesting + 1) + [f"    {line}" for line in leaves]
            return [self._filled("if <test>:"), *body, *self._else(nesting, 0.5)]
        counter = f"k{nesting}"
        heads = [
            "for K in range(6):",
            "for K in range(2):",
            "for K in range(7, -3, -2):",
            "for K in range(<int> % 5):",
            "for K, g in enumerate(<list>):",
            "for K, h in zip(range(9), x):",
            "for K, two in enumerate(things):",
            "K = 0\nwhile K < 5 and <test>:\n    K += 1",
        ]
        head = self._filled(self._random.choice(heads)).replace("K", counter).splitlines()
        self._counters.append(counter)
        body = self.block(nesting + 1)
        self._counters.pop()
        return [*head, *body, *self._else(nesting, 0.2)]


def source_of(seed: int) -> str:
    return _HEAD + "\n".join([*_Writer(seed).block(0, 4), "    return state()\n"])


def mistyped_source_of(seed: int) -> str:
    """A short program with one name, number or operator in the place of another. It is still Python."""
    chooser = random.Random(seed)
    body = "\n".join([*_Writer(seed).block(_MAX_NESTING - 1, 3), "    f = 1.0 * f", "    return state()\n"])
    kinds = {
        r"(?<![.\w\"])(?:[fghmnpquv]|flag|pair|table|one|mode|maybe|wide|grid)\b": (
            "f m flag p u x grid table one things pair mode maybe log state nowhere"
        ),
        r"(?<![.\w])\d+\.\d+|(?<=\[)\d+(?=])": "0 -7 99 2.5 None True 'a' () [] ... 1j",
        r"(?<= )[-+*](?= )": "+ - * / // % @ & < in is and",
    }
    words = [(word, others) for kind, others in kinds.items() for word in re.finditer(kind, body)]
    word, others = chooser.choice(words)
    return _HEAD + body[: word.start()] + chooser.choice(others.split()) + body[word.end() :]


def loss_of(seed: int) -> Loss:
    return defined(source_of(seed), f"seed {seed}", np=np)
