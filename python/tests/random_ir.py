"""Seeded random programs in the IR's text form, which mix what lanes share with what they do not."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

INPUTS = 3
LENGTH = 5
TYPES = ("real", "int", "mask")
HEADER = f"""inputs {INPUTS}
integers 3 -1 4 0 2
reals 0.1 -2.5 0.7 1.0 3.0
reason "loss.py":1:1 "it is too large"
"""


class Generator:
    def __init__(self, seed: int, fails: bool) -> None:
        self.random = random.Random(seed)
        self.fails = fails
        self.lines: list[str] = []
        self.names = 0
        self.values: dict[str, list[str]] = {kind: [] for kind in TYPES}
        self.arrays: list[tuple[str, str]] = []

    def name(self) -> str:
        self.names += 1
        return f"%{self.names}"

    def emit(self, text: str, kind: str | None = None) -> str:
        name = self.name()
        self.lines.append(f"{name} = {text}")
        if kind:
            self.values[kind].append(name)
        return name

    def pick(self, kind: str) -> str:
        values = self.values[kind]
        return self.random.choice(values[-3:] if self.random.random() < 0.6 else values)

    def index(self, length: int) -> str:
        return self.emit(f"int_mod {self.pick('int')} {self.emit(f'int {length}')}")

    @contextmanager
    def scope(self) -> Iterator[None]:
        outer = {kind: values.copy() for kind, values in self.values.items()}, self.arrays.copy()
        yield
        self.values, self.arrays = outer

    def results(self, kinds: list[str], names: list[str]) -> None:
        for kind, name in zip(kinds, names, strict=True):
            self.values[kind].append(name)

    def region(self, depth: int, kinds: list[str], params: tuple[list[str], list[str]] = ([], [])) -> None:
        with self.scope():
            self.results(*params)
            for _ in range(self.random.choice([0, 1, 2, 4, 6])):
                self.step(depth + 1)
            self.lines.append("yield " + " ".join(self.pick(kind) for kind in kinds))

    def branch(self, depth: int) -> None:
        kinds = ["real", *self.random.choices(TYPES, k=self.random.randrange(3))]
        names = [self.name() for _ in kinds]
        self.lines.append(f"{' '.join(names)} = if {self.comparison()} {{")
        self.region(depth, kinds)
        self.lines.append("} {")
        self.region(depth, kinds)
        self.lines.append("}")
        self.results(kinds, names)

    def loop(self, depth: int) -> None:
        kinds = ["mask", "real", *self.random.choices(TYPES, k=self.random.randrange(3))]
        count = self.random.choice([self.emit("int 3"), self.index(4)])
        state = [self.pick(kind) for kind in kinds]
        is_counted = self.random.random() < 0.5
        if is_counted:
            state[0] = self.emit("mask true")
        names = [self.name() for _ in kinds]
        params = [self.name() for _ in range(len(kinds) + 1)]
        self.lines.append(f"{' '.join(names)} = loop {count} {' '.join(state)} {{ {' '.join(params)}")
        self.region(depth, kinds, (["int", *kinds], params))
        if is_counted:
            self.lines[-1] = " ".join(["yield", state[0], *self.lines[-1].split()[2:]])
        self.lines.append("}")
        self.results(kinds, names)

    def comparison(self) -> str:
        kind = self.random.choice(["real", "real", "int"])
        sides = f"{self.pick(kind)} {self.pick(kind)}"
        holds = self.emit(f"{self.random.choice(['less', 'less_eq', 'less', 'equal'])} {sides}", "mask")
        if kind == "real":
            self.lines.append(f'mark comparison {sides} {holds} @ "loss.py":{len(self.lines)}:1')
        return holds

    def memory(self) -> None:
        if not self.arrays or self.random.random() < 0.15:
            kind = self.random.choice(["real", *TYPES])
            self.arrays.append((kind, self.emit(f"array {kind} {LENGTH}")))
        kind, array = self.random.choice(self.arrays)
        self.lines.append(f"store {array} {self.index(LENGTH)} {self.pick(kind)}")
        kind, array = self.random.choice(self.arrays)
        self.emit(f"load {array} {self.index(LENGTH)}", kind)

    def scalar(self) -> None:
        choice, real, integer, mask = self.random.choice, self.pick("real"), self.pick("int"), self.pick("mask")
        kind = choice(TYPES)
        match self.random.randrange(12):
            case 0 | 1 | 2:
                self.emit(f"{choice(['add', 'sub', 'mul'])} {real} {self.pick('real')}", "real")
            case 3:
                self.emit(f"{choice(['neg', 'abs', 'sin', 'tanh', 'detach'])} {real}", "real")
            case 4:
                op = choice(["add", "sub", "mul", "div", "mod", "min"])
                self.emit(f"int_{op} {integer} {self.pick('int')}", "int")
            case 5:
                self.emit(
                    choice([f"and {mask} {self.pick('mask')}", f"or {mask} {self.pick('mask')}", f"not {mask}"]), "mask"
                )
            case 6:
                self.emit(f"select {mask} {self.pick(kind)} {self.pick(kind)}", kind)
            case 7:
                self.lines.append(f'mark floor {real} @ "loss.py":{len(self.lines)}:1')
                self.emit(f"to_int {self.emit(f'floor {real}')}", "int")
            case 8:
                self.emit(f"to_real {self.index(7)}", "real")
            case 9:
                self.emit(f"{choice(['input', 'real_data'])} {self.index(INPUTS)}", "real")
            case 10:
                self.emit(f"int_data {self.index(LENGTH)}", "int")
            case _:
                self.emit(f"{choice(['uniform', 'normal'])} {integer}", "real")

    def step(self, depth: int) -> None:
        chance = self.random.random()
        if chance < 0.15 and depth < 3:
            self.branch(depth)
        elif chance < 0.27 and depth < 3:
            self.loop(depth)
        elif chance < 0.42:
            self.memory()
        elif chance < 0.47 and self.fails:
            is_large = self.emit(f"less {self.emit('real 3.5')} {self.pick('real')}")
            self.lines.append(f"fail {is_large} {self.emit('int 0')}")
        else:
            self.scalar()


def random_program(seed: int, fails: bool = False) -> str:
    """Its one output is a sum over most of what it computes."""
    generator = Generator(seed, fails)
    generator.emit("real 0.75", "real")
    generator.emit("mask true", "mask")
    for index in range(INPUTS):
        generator.emit(f"input {generator.emit(f'int {index}', 'int')}", "real")
    for _ in range(16):
        generator.step(0)
    values = generator.values
    total, *terms = values["real"]
    terms += [generator.emit(f"to_real {integer}") for integer in values["int"]]
    terms += [generator.emit(f"select {mask} {total} {terms[0]}") for mask in values["mask"]]
    for term in terms:
        total = generator.emit(f"add {total} {term}")
    return HEADER + "\n".join([*generator.lines, f"yield {total}"])
