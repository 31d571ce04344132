"""What cannot be compiled is refused, and the advice works. What passes a limit fails, and gives no other value."""

import textwrap
from collections import defaultdict
from types import SimpleNamespace

import numpy as np
import pytest
from differential import POINTS, Loss, assert_agrees, defined, in_python, text_of
from outcomes import outcomes

import mollifier
from mollifier import _native


class Column:
    """As one of pandas, it takes over NumPy's arithmetic."""

    __module__ = "pandas"

    def __array__(self, dtype: object = None, copy: object = None) -> object:
        return np.arange(6.0)

    def __array_ufunc__(self, *_: object) -> "Column":
        return self


def loss_of(body: str) -> Loss:
    source = f"def loss(x):\n{textwrap.indent(body, '    ')}\n"
    return defined(source, body, np=np, defaultdict=defaultdict, Thing=SimpleNamespace, Column=Column)


_COUNT = "\nfor v in x: d['up' if v > 0 else 'down'] += v\nreturn d['up']"
_THINGS = "things = [Thing(v=v) for v in x]\n"


@pytest.mark.parametrize(
    ("refused", "advice", "mended"),
    [
        ("d = defaultdict(float)" + _COUNT, "all its keys first", "d = {'up': 0, 'down': 0}" + _COUNT),
        (
            _THINGS + "for t in [t for t in things if t.v > 0]: t.v *= 2\nreturn things[0].v",
            "a flag for the items in use",
            _THINGS + "for t, is_used in [(t, t.v > 0) for t in things]: t.v *= 1 + is_used\nreturn things[0].v",
        ),
        (
            "try: return 1 / int(x[0])\nexcept ZeroDivisionError: return 0",
            "test for the case with `if`",
            "return 1 / int(x[0]) if int(x[0]) else 0",
        ),
        *(
            (
                f"p = x[x > -2]\n{write}\nreturn p.sum() + q.sum()",
                "copy",
                f"p = x[x > -2].copy()\n{write}\nreturn q.sum()",
            )
            for write in ("p[0] = 7; q = p", "q = p[1:]; q *= 2", "q = p[1:]; p *= 2", "q = np.asarray(p); q[0] = 7")
        ),
        (
            "d = {'a': x[0], 'b': 1}\nif x[1] > 0: d['a'] = d.pop('a') + 1\nreturn list(d.values())",
            "assign to the key",
            "d = {'a': x[0], 'b': 1}\nif x[1] > 0: d['a'] += 1\nreturn list(d.values())",
        ),
        ("return (x == 'a') * 1.0", "one by one", "return [float(v == 'a') for v in x]"),
        ("return np.ones(2, np.int8) * x[0]", r"astype\(int\)", "return np.ones(2, np.int8).astype(int) * x[0]"),
        *(
            (use.format("Column()"), "a Column meets the sample.*numpy.asarray", use.format("np.asarray(Column())"))
            for use in ("return x - {}", "return {} * x[0]", "return x == {}", "return np.maximum(x, {}).std()")
        ),
        ("return x[max(0.0, int(x[0])) // 1]", "wrap it in `int`", "return x[int(max(0.0, int(x[0])) // 1)]"),
        ("return x[x > 0].reshape(-1, 1).sum()", "numpy.where", "return np.where(x > 0, x, 0).reshape(-1, 1).sum()"),
        (
            "m = np.ones((2, 6))\nm[:, x > 0] += x[0]\nreturn m.sum()",
            "numpy.where",
            "m = np.ones((2, 6))\nm = np.where(x > 0, m + x[0], m)\nreturn m.sum()",
        ),
    ],
)
def test_the_advice_works(refused: str, advice: str, mended: str) -> None:
    with pytest.raises(mollifier.Error, match=advice):
        text_of(loss_of(refused))
    assert_agrees(loss_of(mended))


@pytest.mark.parametrize(
    "body",
    [
        "n = 3\nfor _ in range(int(20 * abs(x[0]))): n *= 7\nreturn n % 1000",
        "n = 1\nfor _ in range(int(30 * abs(x[0]))): n += n\nreturn n % 1000",
        "n = -1\nfor _ in range(int(30 * abs(x[0]))): n = n - (-n)\nreturn n % 1000",
        "return 3 ** int(20 * abs(x[0])) % 1000",
        "return int(10 ** (3 * x[0])) ** 3 % 1000",
        "return (1 << int(30 * abs(x[0]))) % 1000",
        "return int(1e18 * x[0]) % 1000",
        "items = []\nwhile len(items) < 2000 * x[0]: items.append(1.0)\nreturn sum(items)",
    ],
)
def test_a_sample_past_a_limit_fails(body: str) -> None:
    loss = loss_of(body)
    found = outcomes(_native.Program(text_of(loss)), POINTS, native=False, precision="f64")
    assert 0 < len(found.failures) < len(POINTS)
    for index, point in enumerate(POINTS):
        if index in found.failures:
            assert "2**" in found.failures[index] or "passed 4,096 items" in found.failures[index]
        else:
            assert found.values[index] == in_python(loss, point)


@pytest.mark.parametrize("body", ["x[x > 2] = []\nreturn x", "items = [1.0, x[1]]\nitems += x[0]\nreturn items"])
def test_an_odd_write_does_as_numpy(body: str) -> None:
    assert_agrees(loss_of(body))


def test_a_fault_of_the_stager_names_the_line(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr("mollifier._staging.operators.in_place", None)
    with pytest.raises(mollifier.Error, match=r"(?s)cannot compile .*:3, in `x \+= 1`: TypeError"):
        text_of(loss_of("y = 1\nx += 1"))


def test_plain_integers_have_no_limit() -> None:
    assert_agrees(loss_of("return sum(x[0] / 2**k + (3**k % 7) for k in range(100))"))
