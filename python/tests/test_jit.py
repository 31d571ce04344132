"""Machine code against the interpreter, bit for bit, on programs in the IR's text form."""

import itertools
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import numpy as np
import pytest
from outcomes import Outcomes, outcomes
from random_ir import INPUTS, random_program

import mollifier
from mollifier import _branchy, _compiled, _jit, _native

pytestmark = pytest.mark.skipif(_jit.why_unavailable() is not None, reason="there is no compiler")

PRECISIONS = ("f64", "f32")
MODES = (None, "forward", "reverse")
REALS = [0.0, -0.0, 1.0, -1.0, 0.5, -2.5, 3.0, 7.0, 0.1, 1e-40, 5e-324, 1e7, 1e300, np.inf, -np.inf, np.nan]
INTEGERS = [0, 1, -1, 2, -2, 3, -7, 8, 100, 2**31 - 1, -(2**31), 2**31, 2**40 + 1, -(2**53), 2**63 - 1, -(2**63)]
TWO_INPUTS = "inputs 2; %0 = int 0; %1 = int 1; %x = input %0; %y = input %1; %true = mask true"


class Spy:
    """Stands between the program and the compiler."""

    def __init__(self) -> None:
        self.compile = _jit.machine_code
        self.texts: list[str] = []
        self.may_give_up = True

    def __call__(self, text: str) -> _jit.MachineCode:
        self.texts.append(text)
        giving_up = "give_up:\n  ret i64 1"
        assert giving_up in text
        # Code that gave up for no reason would be right, and slow. This makes it wrong.
        return self.compile(text if self.may_give_up else text.replace(giving_up, "give_up:\n  ret i64 0"))


@pytest.fixture(autouse=True)
def spy(monkeypatch: pytest.MonkeyPatch) -> Iterator[Spy]:
    spy = Spy()
    monkeypatch.setattr(_jit, "machine_code", spy)
    yield spy
    assert spy.texts, "nothing was compiled"


def parse(text: str) -> _native.Program:
    return _native.Program(text.replace("; ", "\n"))


def bits(numbers: Any) -> Any:
    return np.where(np.isnan(numbers), np.nan, numbers).view(np.uint64)


def agreed(program: _native.Program, points: Any, **options: Any) -> Outcomes:
    compiled, interpreted = (outcomes(program, points, native=native, **options) for native in (True, False))
    assert compiled.failures == interpreted.failures
    np.testing.assert_array_equal(bits(compiled.values), bits(interpreted.values))
    if options.get("gradients"):
        np.testing.assert_array_equal(bits(compiled.gradients), bits(interpreted.gradients))
    return compiled


def pairs(numbers: list[Any]) -> Any:
    return np.array(list(itertools.product(numbers, repeat=2)), float)


def in_all_shapes(header: str, numbers: int, uniform: str, operations: list[str]) -> _native.Program:
    """Runs operations on `%x` and `%y`, on two entries of the data, and on one of each, and gives every result.

    An operation's lines read `{a}` and `{b}`, define the real `{r}`, and may extend that name for others.
    """
    cases = list(itertools.product(operations, [("%x", "%y"), ("%u", "%v"), ("%x", "%v"), ("%u", "%y")]))
    lines = [
        f"%out = array real {len(cases) * numbers**2}; %n = int {numbers}; %laps = int {numbers**2}",
        f"%cases = int {len(cases)}; %done = loop %laps %true {{ %lap %go; %first = int_mul %lap %cases",
        f"%i = int_div %lap %n; %j = int_mod %lap %n; {uniform}",
    ]
    for k, (operation, (a, b)) in enumerate(cases):
        lines += [operation.format(a=a, b=b, r=f"%r{k}"), f"%k{k} = int {k}; %at{k} = int_add %first %k{k}"]
        lines.append(f"store %out %at{k} %r{k}")
    return parse("; ".join([header, *lines, "yield %true; }; yield %out"]))


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize(
    "operations",
    [
        [f"{{r}} = {op} {{a}}" for op in ("neg", "abs", "sqrt", "floor", "detach")],
        [f"{{r}} = {op} {{a}}" for op in ("exp", "ln", "sin", "cos", "tan", "asin", "acos", "tanh")],
        [f"{{r}} = {op} {{a}} {{b}}" for op in ("add", "sub", "mul", "div", "guarded_mul", "atan2", "pow", "rem")],
        [f"{{r}}m = {op} {{a}} {{b}}; {{r}} = select {{r}}m {{a}} {{b}}" for op in ("less", "less_eq", "equal")],
        ["{r}p = mul {a} {b}; {r} = add {r}p {a}", "{r}p = mul {a} {b}; {r}i = to_int {r}p; {r} = to_real {r}i"],
    ],
)
def test_operations_on_reals(operations: list[str], precision: str, spy: Spy) -> None:
    spy.may_give_up = False
    header = f"reals {' '.join(map(str, REALS))}; {TWO_INPUTS}"
    program = in_all_shapes(header, len(REALS), "%u = real_data %i; %v = real_data %j", operations)
    agreed(program, pairs(REALS), precision=precision)


def exactly(integer: str) -> str:
    """Lines that make the real `{r}` from an integer, so that its low bits show too."""
    return f"{{r}}i = {integer}; {{r}}m = int_mod {{r}}i %prime; {{r}}a = to_real {{r}}i; {{r}}b = to_real {{r}}m; " + (
        "{r} = select %odd {r}a {r}b"
    )


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("op", ["add", "sub", "mul", "div", "mod", "min"])
def test_operations_on_integers(op: str, precision: str, spy: Spy) -> None:
    spy.may_give_up = False
    header = (
        f"reals {' '.join(str(float(integer)) for integer in INTEGERS)}; inputs 3; %0 = int 0; %1 = int 1; %2 = int 2; "
        "%true = mask true; %a = input %0; %b = input %1; %c = input %2; %x = to_int %a; %y = to_int %b; "
        "%half = real 0.5; %odd = less %half %c; %prime = int 1000003"
    )
    uniform = "%ur = real_data %i; %vr = real_data %j; %u = to_int %ur; %v = to_int %vr"
    by_constants = [f"{{r}}c = int {constant}; " + exactly(f"int_{op} {{a}} {{r}}c") for constant in (-1, 4, 7)]
    program = in_all_shapes(header, len(INTEGERS), uniform, [exactly(f"int_{op} {{a}} {{b}}"), *by_constants])
    # Groups of small integers take a quicker way than the others.
    points = np.concatenate([pairs(INTEGERS[:11]), pairs(INTEGERS)])
    agreed(program, [[*point, odd] for odd in (0, 1) for point in points], precision=precision)


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_and_their_derivatives(seed: int, spy: Spy) -> None:
    fails = spy.may_give_up = seed % 4 == 3
    program = parse(random_program(seed, fails))
    points = np.random.default_rng(seed).normal(0, 1.5, (75, INPUTS))
    precision = PRECISIONS[seed % 3 == 0]
    _, forward, reverse = (agreed(program, points, gradients=mode, precision=precision) for mode in MODES)
    if precision == "f64":
        np.testing.assert_allclose(forward.gradients, reverse.gradients, 1e-9, 1e-9)


@pytest.mark.parametrize("seed", range(100, 112))
def test_conditions_and_margins(seed: int, spy: Spy, monkeypatch: pytest.MonkeyPatch) -> None:
    spy.may_give_up = False
    staged = SimpleNamespace(text=random_program(seed), callees=(), outputs=(), draws=True)
    monkeypatch.setattr(_branchy.Branchy, "_staged", lambda *_: staged)
    monkeypatch.setattr(_compiled, "program", _native.Program)

    def results() -> list[Any]:
        loss, point = mollifier.branchy(sum), [0.3, -0.2, 0.1]
        estimate = mollifier.estimate(loss, point, sigma=1, samples=2000, estimator="crossing")
        branches = mollifier.diagnose(loss, point, sigma=1).branches
        return [estimate.gradient.tobytes(), estimate.std_error.tobytes(), estimate.evaluations, repr(branches)]

    compiled = results()
    count = len(spy.texts)
    monkeypatch.setattr(_jit, "why_unavailable", lambda: "the test wants the interpreter")
    assert results() == compiled
    assert len(spy.texts) == count


@pytest.mark.parametrize("precision", PRECISIONS)
@pytest.mark.parametrize("mode", MODES)
def test_block_operations(mode: str | None, precision: str, spy: Spy) -> None:
    spy.may_give_up = False
    program = parse(
        f"integers 0 1 -1 0; reals 4.0; {TWO_INPUTS}; %v = array real 2; %m = array real 4; %a = array real 4; "
        "%f = array real 4; %s = array real 2; store %v %0 %x; store %v %1 %y; gather 4 constants %m %0 %v %0; "
        "clear 4 %a %0; product 2 2 2 b_transposed %a %0 %a %0 %m %0 %m %0; factorize 2 %f %0 %a %0; "
        "%on = less %x %y; if %on {; solve 2 %s %0 %v %0 %f %0 %a %0; yield; } {; copy 2 %s %0 %v %0; yield; }; "
        "yield %s"
    )
    points = np.random.default_rng(0).normal(size=(50, 2))
    values = agreed(program, points, gradients=mode, precision=precision).values
    if precision == "f64":
        for (x, y), got in zip(points, values, strict=True):
            matrix = np.array([[x, y], [4, x]])
            np.testing.assert_allclose(got, np.linalg.solve(matrix @ matrix.T, [x, y]) if x < y else [x, y], 1e-6)


# It adds `y` until the sum passes `x`, and then fails if that took 5 laps.
COUNTING = (
    f'reason "loss.py":3:5 lap_limit; reason "loss.py":7:1 "five laps"; {TWO_INPUTS}; %zero = real 0.0; '
    "%limit = lap_limit; %going %sum %laps = loop %limit %true %zero %0 { %lap %go %before %counted; "
    "%after = add %before %y; %more = less %after %x; %next = int_add %counted %1; yield %more %after %next; }; "
    "fail %going %0; %five = int 5; %bad = equal %laps %five; fail %bad %1; %out = mul %sum %sum; yield %out"
)


@pytest.mark.parametrize("mode", MODES)
def test_each_sample_fails_for_its_own_reason(mode: str | None) -> None:
    laps = np.random.default_rng(0).choice([1, 2, 3, 5, 900, 1001], 200)
    points = np.stack([laps - 0.5, np.ones(200)], 1)
    got = agreed(parse(COUNTING), points, gradients=mode, lap_limit=1000)
    assert set(got.failures) == set(np.flatnonzero((laps == 5) | (laps == 1001)))
    for index, message in got.failures.items():
        assert ("five laps (at loss.py:7:1)" if laps[index] == 5 else "loss.py:3:5") in message
    np.testing.assert_array_equal(got.values[laps == 900], 900**2)


def test_an_endless_loop_meets_the_lap_limit() -> None:
    failures = outcomes(parse(COUNTING), [[0.5, 1], [1, 0]]).failures
    assert list(failures) == [1] and "1000000" in failures[1].replace(",", "")


@pytest.mark.parametrize("is_uniform", [False, True])
@pytest.mark.parametrize(
    "access",
    ["%r = load %a %i", "store %a %i %x; %r = load %a %0", "%r = input %i", "%r = real_data %i"],
)
def test_an_index_out_of_range_is_reported_and_reaches_nothing(access: str, is_uniform: bool) -> None:
    index = "%i = lap_limit" if is_uniform else "%i = to_int %x"
    program = parse(
        f"reals 1.0 2.0; {TWO_INPUTS}; %a = array real 2; {index}; %on = less %y %x; "
        f"%out = if %on {{; {access}; yield %r; }} {{; yield %y; }}; yield %out"
    )
    points = [[x, y] for y in (np.inf, -np.inf) for x in [0, 1] * 20 + [2, -1, 1e18, -1e18]]
    failures = agreed(program, points).failures
    assert min(failures) == (44 if is_uniform else 84)
    assert all("out of range" in message for message in failures.values())


def test_an_empty_tape_is_reported() -> None:
    failures = agreed(parse(f"{TWO_INPUTS}; %r = pop real; yield %r"), [[0, 0]]).failures
    assert "the tape is empty" in failures[0]


@pytest.mark.parametrize("entries", [1 << 20, 1 << 22])
def test_arrays_far_larger_than_a_stack(entries: int) -> None:
    program = parse(
        f"{TWO_INPUTS}; %a = array real {entries}; %i = to_int %x; %j = to_int %y; store %a %i %x; "
        "%r = load %a %j; yield %r"
    )
    last = entries - 1
    values = agreed(program, [[last, last], [5, last], [5, 5], [0, 5], [7, 7]]).values
    assert values.ravel().tolist() == [last, 0, 5, 0, 7]


def test_each_purpose_and_precision_is_compiled_once_when_first_needed(spy: Spy) -> None:
    program = parse(f"{TWO_INPUTS}; %r = mul %x %y; yield %r")
    assert not spy.texts
    for count, (mode, precision) in enumerate(itertools.product(MODES, PRECISIONS), 1):
        for _ in range(2):
            outcomes(program, [[2, 3]], gradients=mode, precision=precision)
        assert len(spy.texts) == count


def test_a_long_program_is_interpreted_until_compiling_pays(spy: Spy) -> None:
    steps = [f"%a{k} = mul %s{k} %y; %s{k + 1} = sub %x %a{k}" for k in range(1500)]
    program = parse("; ".join([TWO_INPUTS, "%s0 = neg %x", *steps, "yield %s1500"]))
    points = np.random.default_rng(0).random((4096, 2))
    first = outcomes(program, points[:1])
    assert not spy.texts
    while not spy.texts:
        outcomes(program, points)
    assert agreed(program, points).values[0] == first.values[0]


@pytest.mark.parametrize(("count", "cause"), [(17_000, "numbers at once"), (15_000, "LLVM would take")])
def test_a_program_that_is_too_large_warns_once_and_is_interpreted(count: int, cause: str, spy: Spy) -> None:
    # Each number is alive from the first chain until the second has read it.
    forth = [f"%a{k + 1} = add %a{k} %y" for k in range(count)]
    back = [f"%s{k + 1} = sub %a{count - k} %s{k}; %t{k + 1} = add %t{k} %s{k + 1}" for k in range(count)]
    start = [TWO_INPUTS, "%a0 = neg %x; %s0 = neg %y; %t0 = mul %x %y"]
    program = parse("; ".join([*start, *forth, *back, f"yield %t{count}"]))
    with pytest.warns(RuntimeWarning, match=f"too large to compile.*{cause}") as caught:
        values = [outcomes(program, [[2, 3]], gradients=mode).values for mode in (None, "forward")]
        assert not spy.texts
        outcomes(parse(f"{TWO_INPUTS}; yield %x"), [[2, 3]])
    # The small program is compiled, and adds no warning.
    assert len(caught) == len(spy.texts) == 1
    alternating = -3
    total = 6
    for k in range(count):
        alternating = 3 * (count - k) - 2 - alternating
        total += alternating
    assert values[0] == values[1] == total


def test_a_failure_of_the_compiler_is_an_error(spy: Spy) -> None:
    compile_text = spy.compile
    spy.compile = lambda text: compile_text(text.replace("define", "refine"))
    failures = outcomes(parse(f"{TWO_INPUTS}; yield %x"), [[2, 3]]).failures
    assert "LLVM could not compile it" in failures[0]
