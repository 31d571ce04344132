"""Small programs of six inputs, each on one part of Python. Every public function is a case."""

# ruff: noqa: ANN001, ANN002, ANN003, ANN201, ANN202, ANN204, ANN205, ANN206
# mypy: ignore-errors
import copy
import dataclasses
import enum
import heapq
import math
from collections import Counter, deque, namedtuple
from dataclasses import dataclass, field
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np

DATA = np.sin(np.arange(30.0))
Pair = namedtuple("Pair", "left right")


class Mode(enum.Enum):
    OFF = "off"
    LOW = "low"
    HIGH = "high"


class Level(enum.IntEnum):
    S = 0
    E = 1
    R = 2


class Vec(NamedTuple):
    x: float
    y: float

    def __add__(self, other):
        return Vec(self.x + other.x, self.y + other.y)

    def __mul__(self, factor):
        return Vec(self.x * factor, self.y * factor)

    __rmul__ = __mul__

    @property
    def length(self):
        return math.hypot(self.x, self.y)


@dataclass
class Body:
    position: float
    speed: float = 0.0
    alive: bool = True
    log: list = field(default_factory=list)

    def move(self, dt):
        self.position += dt * self.speed
        return self


@dataclass(frozen=True, order=True, slots=True)
class Event:
    time: float
    kind: int


@dataclass
class Heavy(Body):
    mass: float = 2.0

    def __post_init__(self):
        self.energy = self.mass * self.speed**2 / 2

    def move(self, dt):
        return super().move(dt / self.mass)


class Tank:
    __slots__ = ("__level", "inflow")
    CAPACITY = 2.0

    def __init__(self, level):
        self.__level = level
        self.inflow = np.zeros(2)

    @property
    def level(self):
        return self.__level

    @level.setter
    def level(self, value):
        self.__level = min(value, self.CAPACITY)

    @classmethod
    def half(cls, level):
        return cls(cls.scaled(level))

    @staticmethod
    def scaled(level):
        return level / 2

    def __call__(self, amount):
        self.level += amount
        return self.level


class Bag:
    def __init__(self, items):
        self.items = list(items)

    def __iter__(self):
        return iter(self.items)

    def __len__(self):
        return len(self.items)

    def __getitem__(self, index):
        return self.items[index]

    def __add__(self, other):
        return Bag(a + b for a, b in zip(self, other, strict=True))


# Control


def else_of_for(x):
    for k, value in enumerate(x):
        if value > 2:
            break
        if value < 0:
            continue
        k += 10
    else:
        return -1.0 * k
    return k * value


def else_of_while(x):
    n, y = 0, abs(x[0]) + 0.1
    while y < 9:
        y *= 1.7
        n += 1
        if n > x[1] + 3:
            break
    else:
        y = -y
    return y + n


def else_that_leaves_the_outer_loop(x):
    total = 0.0
    for a in x:
        for b in x:
            if b > a + 2:
                break
            total += b
        else:
            if a > 1:
                break
            continue
        total *= 0.5
    return total


def return_from_nested_loops(x):
    for i in range(6):
        for j in range(i):
            if x[i] * x[j] > 3:
                return 10 * i + j + x[i]
    return x[0]


def loop_variable_outlasts_the_loop(x):
    for k in range(int(x[0])):  # noqa: B007
        pass
    return k * x[1]


def variable_of_one_arm(x):
    if x[0] > 0:
        y = x[1]
    if x[0] > -1:
        return y
    return 0.0


def assertions_and_raises(x):
    assert x[0] < 2.5, f"too large: {x[0]:.2f}"
    for value in x[1:]:
        if value < -2.7:
            raise ValueError(f"too small: {value}")
    return x[0] * x[1]


def arms_not_taken_are_harmless(x):
    a = float(x[0])
    root = math.sqrt(a) if a > 0 else 0.0
    inverse = a != 0 and 1 / a
    return root + inverse + (np.log(x[1]) if x[1] > 0 else x[2]) + (x[int(a)] if abs(a) < 6 else x[100])


def collatz(x):
    n, steps = int(abs(x[0]) * 9) + 1, 0
    while n != 1:
        n = n // 2 if n % 2 == 0 else 3 * n + 1
        steps += 1
    return steps * x[1]


def first_lap_differs(x):
    previous, total = None, 0
    for value in x:
        if previous is not None:
            total += abs(value - previous)
        previous = value
    return total


def sum_starts_as_a_number(x):
    total = 0
    for k in range(8):
        total += x[:2] * k
    return total


def do_while(x):
    guess = 1.0
    while True:
        better = (guess + (x[0] ** 2 + 1) / guess) / 2
        if abs(better - guess) < 1e-12:
            return better
        guess = better


def matching(x):
    match int(x[0]):
        case 0 | 1:
            return x[1]
        case -1 if x[2] > 0:
            return x[2]
        case other:
            return other * x[3]


# Modes


def strings_as_modes(x):
    mode, total = "idle", 0.0
    for t in range(20):
        signal = x[t % 6] + DATA[t]
        if mode == "idle" and signal > 1:
            mode = "heat"
        elif mode in ("heat", "cool") and signal < -1:
            mode = "cool" if mode != "cool" else "idle"
        total += {"idle": 0.0, "heat": signal, "cool": -2.0}[mode] + len(mode) + mode.startswith("h")
    return total


def enums_as_modes(x):
    mode, total = Mode.OFF, 0.0
    following = {Mode.OFF: Mode.LOW, Mode.LOW: Mode.HIGH, Mode.HIGH: Mode.OFF}
    for value in x:
        if value > 0:
            mode = following[mode]
        match mode:
            case Mode.LOW:
                total += value
            case _:
                total -= (mode is Mode.HIGH) + len(mode.value)
    return total


def lists_of_modes(x):
    states = ["S"] * 6
    states[int(x[0])] = "I"
    for t in range(8):
        for k in range(6):
            if states[k] == "S" and states[k - 1] == "I" and x[k] + DATA[t] > 0:
                states[k] = "I"
            elif states[k] == "I" and x[k] > 2 - t / 2:
                states[k] = "R"
    return states.count("R") * x[1] + sum(state == "I" for state in states)


def integer_enums(x):
    states = np.full(6, Level.S)
    states[x > 0] = Level.E
    level = Level.R if x[0] > 1 else Level.S
    states[1] = level
    return np.sum(states == Level.E) + x[level] + level * 2 + (level > Level.E) + int(level) + (states == level).sum()


def enums_from_numbers(x):
    return Level(int(x[0])).value + (Level(abs(int(x[1])) % 3) is Level.E)


def none_for_no_result(x):
    def direction(v):
        return None if v[0] < -1 else v + 5

    d = direction(x[:3])
    if d is None:
        return 0.0
    d /= np.linalg.norm(d)
    return np.dot(d, x[3:]) + np.sum(d) + max(d) + np.exp(d)[0] + np.array([d[0], 1.0]).sum() + sorted(d)[0]


def none_or_a_number(x):
    first = None
    for t in range(30):
        if first is None and DATA[t] * x[0] > 1:
            first = t + x[1]
    if first is None:
        return -1.0
    return np.array([first, 2 * first]).sum() + max(first, 1) + math.exp(-first) + np.clip(first, 0, 4) + (first or 3)


def none_is_used(x):
    y = None if x[0] > 1 else x[1]
    return y + 1


def functions_as_modes(x):
    act = math.sin if x[0] > 0 else (lambda y: y * x[1]) if x[0] > -1 else abs
    return act(x[2]) + [np.cos, np.exp, np.tanh][int(x[3]) % 3](x[4])


# Containers


def unpacking(x):
    first, *middle, (a, b) = [*x[:4], x[4:]]
    a, b = b, a + b
    left = right = [first]
    left[0] += 1
    return sum(middle) * a - b + right[0]


def writing_at_an_index(x):
    short, long = [0.0] * 3, [0] * 20
    for value in x:
        short[int(value)] += value
        long[int(value * 5)] += 1
    return short + long[:6]


def nested_lists(x):
    grid = [[0.0] * 5 for _ in range(5)]
    i = j = 2
    for value in x:
        i, j = (i + int(value)) % 5, (j - (value > 0)) % 5
        grid[i][j] += value
    return [sum(row) for row in grid]


def rows_that_are_one_list(x):
    grid = [[0.0] * 2] * 3
    grid[int(x[0])][0] = x[1]
    return [row[0] for row in grid]


def a_table_by_dynamic_programming(x):
    best = [[0.0] * 7 for _ in range(7)]
    for i in range(1, 7):
        for j in range(1, 7):
            best[i][j] = max(best[i - 1][j], best[i][j - 1], best[i - 1][j - 1] + x[i - 1] * DATA[j])
    return best[-1][-1]


def methods_of_lists(x):
    items = list(x[:3])
    items.append(x[3])
    items.insert(int(x[4]), x[5])
    items.extend([1.0, 2.0])
    items += [items.pop(0)]
    items.remove(max(items))
    items.reverse()
    del items[1]
    items[1:3] = items[2], items[1]
    kept = items.copy()
    items.sort()
    return items + kept


def a_stack(x):
    stack = []
    for value in x:
        if value > 0 or not stack:
            stack.append(value)
        else:
            stack[-1] += stack.pop() if len(stack) > 1 else 1
    return len(stack) + stack[-1] + sum(stack[:-1])


def a_queue(x):
    queue, waited = [], 0.0
    for t in range(20):
        if DATA[t] + x[t % 6] > 0:
            queue.append(t + x[0])
        if queue and t % 2:
            waited += t - queue.pop(0)
    return waited + len(queue)


def a_deque_as_a_queue(x):
    queue, waited = deque(), 0.0
    for t in range(20):
        if DATA[t] + x[t % 6] > 0:
            queue.append(t + x[0])
        if queue and t % 2:
            waited += t - queue.popleft()
    return waited + len(queue)


def a_heap(x):
    heap = [0.5]
    for value in x:
        heapq.heappush(heap, value)
        if value > 0:
            heapq.heappop(heap)
    return heap[0] + heap[-1] + len(heap)


def a_pipeline(x):
    pipeline, stock = [0.0] * 3, 2.0
    for t in range(25):
        stock += pipeline.pop(0) - abs(DATA[t])
        pipeline.append(x[1] if stock < x[0] else 0)
    return stock


def a_window(x):
    recent, total = deque(maxlen=3), 0.0
    for t in range(25):
        recent.append(x[t % 6] * DATA[t])
        total += sum(recent) / len(recent)
    return total


def a_history(x):
    history = [x[0], x[1]]
    for t in range(25):
        history.append(0.5 * history[-1] - 0.3 * history[t] + np.mean(history[-3:]) / 9)
    return np.array(history)[::9]


def a_trajectory(x):
    state, states = x[:2].copy(), []
    for _ in range(25):
        state = state + 0.1 * np.array([state[1], -state[0]])
        states.append(state)
    return np.array(states)[::8, 0]


def a_trajectory_of_one_array(x):
    state, states = x[:2].copy(), []
    for _ in range(7):
        state *= 0.9
        states.append(state)
    return np.array(states)[::3, 0]


def a_trajectory_of_tuples(x):
    a, b, states = x[0], x[1], []
    for t in range(25):
        a, b = a + 0.1 * b, b - 0.1 * a
        states.append((t, a, b))
    _, first, second = zip(*states, strict=True)
    return max(first) + second[-1]


def a_dict_of_histories(x):
    log = {"a": [], "b": []}
    for t in range(25):
        log["a"].append(x[0] * DATA[t])
        if x[1] > DATA[t]:
            log["b"].append(t)
    return max(log["a"]) + len(log["b"])


def dicts(x):
    stock = {"a": x[0], "b": x[1]}
    for t in range(10):
        for name in stock:
            stock[name] *= 0.9
        stock["a" if x[t % 6] > 0 else "b"] += 1
    stock.update(c=x[2])
    stock.setdefault("a", 5.0)
    del stock["b"]
    return [stock.pop("c"), *stock.values(), len(stock)]


def counting_with_a_counter(x):
    counts = Counter(up=0, down=0)
    for value in x:
        counts["up" if value > 0 else "down"] += 1
    return counts["up"] * x[0] + counts["neither"]


def views_of_a_dict_are_live(x):
    stock = {"a": x[0], "b": x[1]}
    values = stock.values()
    stock["a"] = x[2]
    total = sum(values)
    for _, value in stock.items():
        stock["b"] = total
        total += value
    return total


def named_tuples(x):
    position, velocity = Vec(x[0], x[1]), Vec(x[2], x[3])
    for _ in range(12):
        position += 0.1 * velocity
        if position.length > 3:
            velocity = velocity._replace(x=-velocity.x) * 0.5
    pair = Pair(*position)
    return pair.left - pair[1] + position[int(x[4]) % 2]


def objects(x):
    bodies = [Body(x[0], x[1]), Heavy(x[2], speed=x[3], mass=3.0), Body(0.0, 1.0)]
    for _ in range(10):
        for body in bodies:
            if body.alive and abs(body.move(0.2).position) > 3:
                body.alive = False
                body.log.append(body.position)
    return sum(body.position + sum(body.log) for body in bodies) + bodies[1].energy


def many_objects(x):
    bodies = [Body(x[k % 6], DATA[k]) for k in range(7)]
    for _ in range(6):
        for i, one in enumerate(bodies):
            for other in bodies[i + 1 :]:
                if abs(one.position - other.position) < 0.3:
                    one.speed, other.speed = other.speed, one.speed
            one.move(0.3)
    return max(bodies, key=lambda body: body.position).speed + sorted(bodies, key=lambda body: body.speed)[1].position


def objects_in_loops_that_samples_end(x):
    bodies, names = [Body(value) for value in x], {0: "a", 1: "bb", 2: "ccc"}
    for k in range(int(abs(x[0]) * 1.5)):
        bodies[k].position += len(names[k % 3])
    k = 0
    while k < 6 and bodies[k].position > -1:
        bodies[k].speed = x[1]
        k += 1
    return sum(body.move(1).position for body in bodies)


def properties_and_slots(x):
    tank = Tank.half(x[0])
    for value in x:
        tank.inflow[int(value > 0)] += tank(value)
    return tank.inflow


def frozen_dataclasses(x):
    event = Event(x[0], 0)
    for k, value in enumerate(x):
        event = min(event, Event(value, k))
    return dataclasses.replace(event, time=2 * event.time).time + event.kind + (event == Event(x[0], 0))


def namespaces(x):
    state = SimpleNamespace(a=x[0], b=[x[1]])
    for value in x:
        if value > state.a:
            state.a, state.b[0] = value, state.a
    return state.a - state.b[0]


# Aliasing


def a_name_for_one_of_two_lists(x):
    a, b = [x[0], 1.0], [x[1], 2.0]
    chosen = a if x[2] > 0 else b
    chosen[0] += 10
    a[1] = 5.0
    return a + b + chosen


def a_name_for_one_of_two_arrays(x):
    a, b = x[:2].copy(), np.zeros(2)
    chosen = a if x[2] > 0 else b
    chosen += 10
    b[1] = x[3]
    return np.concatenate([a, b, chosen, [chosen is a, 0]])


def a_name_for_an_old_or_a_new_object(x):
    old = Body(x[0])
    chosen = old if x[1] > 0 else Body(x[2])
    chosen.position *= 2
    return old.position + 3 * chosen.position + (chosen is old)


def a_loop_sees_writes_through_another_name(x):
    a, b, total = [x[0], 1.0, 2.0], [x[1], 3.0, 4.0], 0.0
    for item in a if x[2] > 0 else b:
        a[-1] += x[3]
        total += item
    return total


def swapped_buffers(x):
    old, new = x.copy(), np.zeros(6)
    first = old
    for _ in range(int(x[0]) + 8):
        new[1:-1] = (old[2:] + old[:-2]) / 2
        old, new = new, old
    return old + 2 * first


def the_best_so_far(x):
    state = x[:2].copy()
    best = kept = state
    for t in range(10):
        state += DATA[t] * x[2:4]
        if state[0] > kept[0]:
            best, kept = state, state.copy()
    return best + 2 * kept


def a_callee_writes_its_argument(x):
    def push(items, array, amount):
        items[0] += amount
        array[0] += amount
        array = array + 1
        array[1] = 0

    items, array = [0.0], np.ones(2)
    for value in x:
        if value > 0:
            push(items, array, value)
    return array * items[0]


def shallow_and_deep_copies(x):
    body = Body(x[0], log=[x[1]])
    shallow, deep = copy.copy(body), copy.deepcopy(body)
    if x[2] > 0:
        body.log[0] = body.position = x[3]
    return [shallow.position, shallow.log[0], deep.log[0]]


def augmenting_lists_and_tuples(x):
    a = b = [x[0]]
    c = d = (x[1],)
    a += [x[2]]
    c += (x[3],)
    a *= 2
    return [*b, *d, *c]


def linked_objects(x):
    a, b = SimpleNamespace(value=x[0]), SimpleNamespace(value=x[1])
    a.next, b.next = b, a
    node = a
    for value in x:
        if value > 0:
            node = node.next
        node.value += value
    return a.value - 2 * b.value


# NumPy's views and types


def views_write_through(x):
    grid = np.zeros((3, 4))
    row, column, flat, apart = grid[1], grid[:, 2], grid.reshape(-1), grid.T.reshape(-1)
    row += x[0]
    column[int(x[1])] = x[2]
    flat[::5] -= x[3]
    apart[0] = 7
    grid.T[0] *= 2
    grid[[0, 1]][0] = 9
    return grid.ravel() + apart


def a_view_at_an_index(x):
    grid = np.outer(x[:3], x[3:])
    row = grid[int(x[0])]
    grid *= 2
    row[0] = 1
    for line in grid:
        line -= line[1]
    return np.append(grid, row)


def a_view_of_plain_data_that_changes(x):
    grid = np.arange(9.0).reshape(3, 3).T
    row = grid[int(x[0])]
    grid[:, 0] = -1
    return row * x[1]


def a_view_of_plain_data_leaves_its_arm(x):
    grid, row = np.arange(9.0).reshape(3, 3), np.ones(3)
    if x[1] > 0:
        row = grid[int(x[0])]
    row *= x[2]
    return grid[:, 1] + row


def a_view_is_carried_through_a_loop(x):
    grid = np.outer(x[:3], x[3:])
    row = grid[0]
    for value in x:
        row += value
        if value > 0:
            row = grid[int(value) % 3]
    return grid[:, 0] + row


def overlapping_slices(x):
    a, b, c = x.copy(), x.copy(), np.outer(x[:2], x[2:4])
    a[1:] = a[:-1]
    b[1:] += b[:-1]
    b[:] = b[::-1]
    c[0], c[1] = c[1], c[0]
    c += c.T
    return np.concatenate([a, b, c.ravel()])


def the_point_is_written(x):
    head = x[:2]
    x[0] = x[1] * x[2]
    x *= 2
    return head


def integer_arrays_truncate(x):
    counts = np.zeros(3, dtype=int)
    counts[0] = x[0]
    counts[1] += x[1]
    plain = np.array([1, 2, 3])
    plain[int(x[2])] = x[3]
    flags = np.zeros(3, bool)
    flags[1] = x[4]
    return counts + plain + flags


def an_array_of_integers_or_floats(x):
    a = np.array([1, 2]) if x[0] > 0 else np.array([1.0, 2.0])
    a[0] = x[1]
    return a


def an_array_that_starts_as_integers(x):
    a = np.array([0, 0])
    for value in x:
        a[0] += value
        a = a * 1.0
    return a


def an_array_of_truths_or_integers(x):
    a = x[:2] > 0 if x[2] > 0 else np.array([1, 2])
    return a + a


def a_truth_or_an_integer(x):
    a = x[0] > 0 if x[2] > 0 else 2
    return a + (x[1] > 0)


def floats_do_not_fit_integers(x):
    counts = np.ones(2, int)
    if x[0] > 1:
        counts *= x[1]
    return counts * x[2]


def repeated_indices(x):
    index = x[:3].astype(int) % 2
    a, b = np.zeros(2), np.zeros(2)
    a[index] += x[3:]
    np.add.at(b, index, x[3:])
    return np.append(a, b)


def masks(x):
    a = x.copy()
    a[a < -1] = 0
    high = a > 1
    a[high] *= -0.5
    a[~high] += x[::-1][~high] ** 2
    a[np.abs(a) > 4] = np.sign(a[np.abs(a) > 4])
    return a


def masks_of_rows(x):
    position, velocity = x.reshape(3, 2).copy(), np.ones((3, 2))
    outside = np.abs(position[:, 0]) > 1
    velocity[outside] *= -1
    velocity[outside, 1] = 0.5
    position[outside] += 0.1 * velocity[outside]
    velocity[position[:, 1] > 0, 0] *= x[0]
    position[~outside] = [0.0, 1.0]
    return np.append(position, velocity)


def looping_over_what_a_mask_picks(x):
    a = x.copy()
    for k in np.where(x > 0)[0]:
        a[k - 1] += x[k]
    for value in x[x < 0]:
        a[0] *= value
    a[np.where(a > 2)] = 2
    return a


def in_place_functions(x):
    a = x.copy()
    np.maximum(a, 0, out=a)
    np.clip(a, 0.5, 2, out=a)
    a **= 2
    a //= 0.25
    a %= 3
    b = np.outer(x[:2], x[2:4])
    np.fill_diagonal(b, 0)
    np.copyto(a[:2], b[0])
    np.multiply(a, 2, a)
    a.sort()
    return a


def a_stencil(x):
    u = np.zeros((6, 6))
    u[2] = x
    for _ in range(8):
        u[1:-1, 1:-1] += 0.1 * (u[2:, 1:-1] + u[:-2, 1:-1] + u[1:-1, 2:] + u[1:-1, :-2] - 4 * u[1:-1, 1:-1])
        u[0, :] = u[1, :]
    return u[:, 2]


def a_growing_slice(x):
    y = np.zeros(25)
    for t in range(1, 25):
        y[t] = x[t % 6] + 0.1 * y[:t].sum() - np.mean(y[max(0, t - 4) : t])
    return y[::6]


def a_slice_is_written(x):
    y = np.zeros(10)
    start = int(abs(x[0]) * 2)
    y[start:] = x[1]
    y[: int(x[2])] += 1
    y[start : start + 3] *= 2
    return y


def an_array_that_grows(x):
    y = np.array([])
    for value in x:
        y = np.append(y, value * len(y))
    return y


def plain_arrays_in_a_loop(x):
    weights, total = np.ones(3), 0.0
    for t in range(12):
        total += weights @ x[:3]
        weights *= 0.9
        weights[t % 3] += 1
    return total


# Calls


def closures(x):
    def counter(step):
        count = 0

        def advance():
            nonlocal count
            count += step
            return count

        return advance

    up, down = counter(x[0]), counter(-1)
    late = [lambda: k for k in range(3)]  # noqa: B023
    early = [lambda k=k: k for k in range(3)]
    return sum(up() if value > 0 else down() for value in x) + late[0]() + early[1]()


def a_closure_in_a_loop(x):
    total = 0.0
    for k in range(8):
        if x[k % 6] > 0:
            total += (lambda y: y * k + total)(x[0])  # noqa: B023
    return total


def arguments(x):
    def combine(a, b=2.0, /, *rest, scale=1.0, **named):
        return scale * (a - b + sum(rest) + sum(named.values()))

    return combine(*x[:3], scale=x[3], **{"c": x[4]}) + combine(x[5])


def plain_recursion(x):
    def power(base, n):
        return 1.0 if n == 0 else base * power(base, n - 1)

    return power(x[0], 5)


def generators(x):
    def decay(y):
        while abs(y) > 0.1:
            yield y
            y *= 0.6

    total = sum(decay(x[0]))
    for k, y in enumerate(decay(x[1])):
        if k > 2:
            break
        total += y
    return total


def an_endless_generator_in_zip(x):
    def decay(y):
        while True:
            yield y
            y *= 0.6

    return sum(a * b for a, b in zip(x, decay(x[0]), strict=False))


def a_generator_is_lazy(x):
    items = list(x[:3])
    doubled = (2 * item for item in items)
    items[0] = x[4]
    return sum(doubled)


def an_iterator_twice_in_zip(x):
    items = iter([1.0, 2.0, 3.0, 4.0])
    return sum(a * b * x[0] for a, b in zip(items, items, strict=True))


def zip_sees_writes(x):
    y = list(x)
    for k, (a, b) in enumerate(zip(y, y[1:], strict=False)):
        y[k + 1] = a + b
    return y


def a_list_grows_in_a_loop_over_it(x):
    items = [x[0], x[1]]
    for k, item in enumerate(items):
        if k < 3:
            items.append(item * 2)
    return items


def the_order_of_evaluation(x):
    a = x[:2].copy()

    def bump():
        a[0] += 1
        return a[0]

    a[1] += bump()
    b = a + bump()
    a[0] = a[0] * bump()
    return np.append(a, b)


# Lists of records


def a_list_of_records(x):
    events = []
    for t in range(12):
        if x[t % 6] > DATA[t]:
            events.append((t, x[t % 6]))
    return sum(t * size for t, size in events)


def a_queue_of_events(x):
    events, busy, waiting, done = [(abs(x[0]), "arrival"), (9.0, "closing")], False, 0, 0.0
    while events:
        time, kind = heapq.heappop(events)
        if kind == "closing":
            break
        if kind == "arrival":
            waiting += 1
            heapq.heappush(events, (time + 0.5 + abs(x[1]), "arrival"))
        else:
            busy, done = False, done + time
        if waiting and not busy:
            busy, waiting = True, waiting - 1
            heapq.heappush(events, (time + abs(x[2]), "departure"))
    return done + waiting


def a_log_of_dicts(x):
    log = []
    for t in range(12):
        if x[t % 6] > DATA[t]:
            log.append({"t": t, "mode": Mode.LOW if x[0] > 0 else None, "at": [x[t % 6], 1]})
    return sum(row["t"] * row["at"][0] for row in log if row["mode"] is None) + (log[-1]["t"] if log else 0)


def objects_that_are_picked(x):
    bodies = [Body(value, 1.0) for value in x]
    ahead = [body for body in bodies if body.position > 0]
    return sum(body.position for body in ahead) + len(ahead)


def sorted_records(x):
    events = [Event(value, k) for k, value in enumerate(x) if value > -2]
    events.sort()
    return events[0].kind + max(events, key=lambda event: event.kind).time


def rows_that_are_kept(x):
    points = [np.array([value, value**2]) for value in x if value > -2]
    cloud = np.array(points)
    return cloud.mean(axis=0) + np.linalg.norm(cloud - cloud[0], axis=1).max() + np.vstack(points)[-1] + points[0]


def a_record_is_written_through_the_list(x):
    rows = [np.array([value, 1.0]) for value in x]
    first = rows[0]
    rows[0][1] = x[1]
    rows[0] = rows[1]
    rows[1] += 1
    return first + rows[0]


def a_record_is_written_two_laps_later(x):
    new, old, older, rows = np.zeros(2), np.zeros(2), np.zeros(2), []
    for value in x:
        older[0] = 7
        new, old, older = np.array([value, 1.0]), new, old
        rows.append(new)
    return np.array(rows)[:, 0]


def an_array_is_handed_on_for_laps(x):
    kept, a, b, c = x[:2].copy(), np.zeros(2), np.zeros(2), np.zeros(2)
    for value in x:
        c += value
        a, b, c = kept, a, b
    return kept


def records_are_themselves(x):
    bodies = [Body(value) for value in x]
    return sum(a.position * b.position for a in bodies for b in bodies if a is not b)


def lists_of_modes_that_grow(x):
    seen = []
    for value in x:
        if abs(value) > 1:
            seen.append("up" if value > 0 else "down")
    return seen.count("up") + 2 * (seen[-1:] == ["down"])


def an_array_of_a_list_is_a_copy(x):
    items = [0.0] * 12
    items[int(x[0])] = x[1]
    array, flat = np.asarray(items), np.ravel(items)
    items[1] = 5.0
    array[2] = flat[3] = 7.0
    return array + items + flat


def a_list_is_filtered_in_each_lap(x):
    pending, total = [], 0.0
    for t in range(12):
        pending.append(t + abs(x[t % 6]))
        total += sum(due for due in pending if due <= t)
        pending = [due for due in pending if due > t]
    return total + len(pending)


def a_list_is_returned_early(x):
    def climb(values):
        peaks = []
        for value in values:
            if value < -2:
                return peaks
            if value > 0:
                peaks.append(value)
        return peaks

    return sum(climb(x)) + (sum(climb(x[::-1])) if x[0] > 0 else 0)


# Arrays whose length depends on the sample


def a_slice_is_a_view(x):
    y = np.arange(8.0)
    part = y[int(x[0]) : int(x[1]) + 4]
    y += x[2]
    part *= 2
    part[::2] = x[3]
    if len(part) > 1:
        part[-1] = part[::-1][1] + part[1:].sum()
    return y


def slices_overlap(x):
    y, k = x.copy(), abs(int(x[0])) + 1
    y[k:] = y[:-k]
    y[:k] += y[:k][::-1]
    y[1 : k + 1] -= y[:k]
    return y


def rows_of_a_slice(x):
    grid = np.outer(x, x[:3])
    part = grid[: int(x[0]) + 3]
    part[:, 1] = 1
    part -= x[3:]
    extra = part.sum(1) @ part + (part @ x[:3]).sum() + part[..., 0].sum() + part[:, 1:].sum()
    return extra + part.sum(0) + part.shape[0] + np.sum(part.max(axis=1, keepdims=True) - part) + grid[0]


def columns_of_a_slice(x):
    grid, total = np.outer(x[:2], x), 0.0
    for t in range(1, 6):
        total += grid[:, :t].sum() + grid[0, :t].mean() + grid[1][t::-1].sum()
        grid[1, t:] *= 0.5
    return total


def a_mask_picks_a_copy(x):
    y = x.copy()
    high = y > 0
    part = same = y[high]
    y *= 2
    high[0] = False
    part += 1
    return [same.sum(), y.sum(), len(part)]


def packed_entries_go_back(x):
    y = x.copy()
    high = y > 0
    y[high] = np.cumsum(y[high])
    y[~high] = np.sort(y[~high])[::-1]
    return y


def masks_of_two_axes(x):
    grid = x.reshape(2, 3).copy()
    rows, columns = np.nonzero(grid > 0)
    return [grid[grid > 0].sum(axis=0), (rows * columns).sum(), grid[grid > -2].max(), (grid > 1)[grid > -2].max()]


def neighbors(x):
    position = np.column_stack([x, x[::-1] ** 2 / 3])
    total = np.zeros(2)
    for one in position:
        distance = np.linalg.norm(position - one, axis=1)
        near = (distance > 0) & (distance < 3)
        if near.any():
            total += np.sum((position[near] - one) / distance[near, None] ** 2, axis=0) + position[near].mean(axis=0)
    return total


def a_loop_over_rows_writes_them(x):
    grid = np.outer(x, x[:2])
    for row in grid[: int(x[0])]:
        row += 1
    return grid[:, 0]


def two_lists_grow_from_each_other(x):
    first, second = [x[0]], []
    for value in x[:5]:
        for item in first:
            if item > value:
                second.append(item)
        if second:
            first.append(np.mean(second) + value)
    return sum(first) + len(second)


def a_list_doubles(x):
    items = [x[0]]
    for value in x:
        if value > 0:
            items.extend([item + value for item in items])
    return sum(items) + len(items)


# More corners


def a_truth_is_counted(x):
    hit, hits = False, 0
    for value in x:
        hit = hit or value > 1
        hits += hit
    return hits + hit * x[0] + (x[0] > 0 and x[1]) + (x[2] > 0 or 2) + max(x[3] > 0, 0)


def a_list_of_truths(x):
    flags = [False] * 12
    for k, value in enumerate(x):
        flags[k + int(value)] = value > 0
    return sum(flags) + np.sum(x[np.array(flags)[:6]]) + flags.count(True) + np.mean(flags)


def integers_stay_integers_in_a_list(x):
    record = [0, 0.0]
    for value in x:
        if value > 0:
            record[0] += 1
            record[1] += value
    return x[record[0] - 1] + record[1]


def a_mixed_list_at_an_index(x):
    spec = [(2, 0.5), (3, 1.5), (1, 2.5)]
    count, size = spec[int(x[0]) % 3]
    return sum(size * x[k] for k in range(count))


def a_default_is_shared(x):
    def note(value, seen=[]):  # noqa: B006
        seen.append(value)
        return sum(seen)

    return note(x[0]) + note(x[1])


def a_plain_helper_writes_under_a_condition(x):
    counts, array = [0], np.zeros(2)
    for value in x:
        if value > 0:
            _bump(counts, array)
    return array + counts[0]


def _bump(counts, array):
    counts[0] += 1
    array[0] += counts[0]


def a_plain_object_changes_under_a_condition(x):
    body = Body(0.0, 1.0)
    move = body.move
    for value in x:
        if value > 0:
            move(0.5)
    return body.position * x[0]


def a_set_of_plain_keys(x):
    seen, total = set(), 0.0
    for k in range(8):
        if k % 3 not in seen:
            total += x[k % 6]
        seen.add(k % 3)
    return total


def an_order_of_two_dicts(x):
    stock = {"a": x[0], "b": x[1]} if x[2] > 0 else {"b": x[3], "a": x[4]}
    return list(stock.values())


def a_finished_loop_keeps_its_counter(x):
    k = count = 0
    for k in range(3, 20, 4):
        count += 2
        if x[0] > k / 8:
            continue
        count -= 1
    return k + count


def an_empty_loop_leaves_the_start(x):
    total = None
    for value in x[: int(x[0])]:
        total = value
    return -1.0 if total is None else total


def negative_zero(x):
    zero = 0.0 * x[0]
    return [np.copysign(1, value) for value in (zero, -zero, abs(zero), np.sum([1.0]) * zero, np.floor(zero), zero + 0)]


def nan_compares_false(x):
    y = np.sqrt(x[0])
    return [y > 1, not y <= 1, y != y, bool(y), 1 if y < 1 else 2, np.sign(y), np.clip(y, 0, 1), min(1, y), max(y, 1)]


def infinity_as_a_start(x):
    best, where = math.inf, -1
    for k, value in enumerate(x):
        if abs(value) < best:
            best, where = abs(value), k
    return best + x[where] + (1 / best if best else 0) + 5 % math.inf + x[0] // math.inf + min(x[1] % math.inf, 9)


def large_integers_compare_exactly(x):
    n = 2**55 + int(x[0])
    return [n % 3, n > 2**55, n - 2**55, (n // 4) % 2, abs(-n) % 2, min(n, 2**55) % 2, int(n) % 2, round(n) % 2]


def a_series_with_factorials(x):
    return sum(x[0] ** k / math.factorial(k) for k in range(25))


def a_series_with_a_running_factorial(x):
    total, factorial = 1.0, 1
    for k in range(1, 25):
        factorial *= k
        total += x[0] ** k / factorial
    return total


def an_object_that_is_iterated(x):
    return sum(Bag(x)) + len(Bag(x)) + Bag(x)[int(x[0])] + (x[1] in Bag(x)) + sum(Bag(x[:2]) + Bag(x[2:4]))


def strings_are_built_from_modes(x):
    side = "left" if x[0] > 0 else "right"
    speeds = {"left_speed": x[1], "right_speed": x[2]}
    return speeds[side + "_speed"] + speeds[f"{side}_speed"] + getattr(Pair(x[3], x[4]), side)


def one_of_several_sequences(x):
    items = [x[1], x[2]] if x[0] > 1 else x[1:] if x[0] > -1 else ()
    count = None if x[1] > 2 else int(x[1])
    total = sum(k * item for k, item in enumerate(items)) + sum(a * b for a, b in zip(reversed(items), x, strict=False))
    return total + (sum(range(count)) if x[1] <= 2 else 0) + np.sum(items) + len(items)


def a_method_of_one_of_two_arrays(x):
    array = x[:2] if x[0] > 0 else x[1:]
    return array.min() + array.copy().sum() + array[-1] + (array * 2).max() + np.linalg.norm(array) + array.size


def a_list_from_one_of_two_arrays(x):
    items = (x[:2] if x[0] > 0 else x[1:]).tolist()
    items[0] += 1
    return sum(items)


def a_tuple_of_results_or_none(x):
    def hit(value):
        if abs(value) < 2:
            return value, np.array([value, 1.0]), "near" if abs(value) < 1 else "far"
        return None

    hits = [found for value in x if (found := hit(value)) is not None]
    nearest = min(hits, key=lambda found: abs(found[0]), default=None)
    return nearest[1] * (nearest[2] == "near") if nearest else np.zeros(2)


def a_result_as_a_dict_of_lists(x):
    def run(rate):
        times, values, t = [0.0], [1.0], 0.0
        while t < 3:
            t += 0.2 + abs(rate) / 4
            times.append(t)
            values.append(values[-1] * 0.9 + rate)
        return {"t": np.array(times), "y": np.array(values)}

    out = run(x[0])
    late = out["y"][out["t"] > 1]
    area = np.trapezoid(out["y"], out["t"]) + np.sum(out["y"][:-1] * np.diff(out["t"]))
    return area + late.mean() + out["t"][np.argmax(out["y"])] + np.interp(1.5, out["t"], out["y"])


def a_list_of_agents_with_arrays(x):
    agents = [SimpleNamespace(at=np.array([value, 0.0]), goal=x[:2]) for value in x[:5]]
    for _ in range(8):
        for agent in agents:
            step = agent.goal - agent.at
            if np.linalg.norm(step) > 0.5:
                agent.at += 0.2 * step
    return np.mean([agent.at for agent in agents], axis=0)


def a_schedule_by_priority(x):
    free, late = np.zeros(2), 0.0
    for job in np.argsort(x, kind="stable"):
        machine = free.argmin()
        free[machine] += 1 + abs(x[job])
        late += max(0, free[machine] - DATA[job] - 3)
    return late


def a_lattice(x):
    spins = np.where(np.outer(x[:4], x[2:]) > 0, 1, -1)
    for t in range(10):
        i, j = t % 4, int(abs(x[t % 6]) * 2) % 4
        field = sum(spins[(i + di) % 4, (j + dj) % 4] for di, dj in [(0, 1), (1, 0), (0, -1), (-1, 0)])
        if field * spins[i, j] < x[0]:
            spins[i, j] *= -1
    return (spins * np.roll(spins, 1, axis=0)).sum() + spins[i, max(j - 1, 0) : j + 2].sum()


def a_bisection(x):
    def root(f, low, high):
        for _ in range(60):
            middle = (low + high) / 2
            low, high = (middle, high) if f(middle) < 0 else (low, middle)
            if high - low < 1e-3:
                return middle
        raise RuntimeError("no convergence")

    return root(lambda y: y**3 + y - x[0], -3, 3) + x[1]
