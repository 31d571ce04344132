"""Loops stay loops: a program does not grow with its steps."""

import textwrap

import numpy as np
import pytest
from differential import POINTS, Loss, assert_agrees, defined, text_of

# Each sets `y`, in a loop of `n` steps.
LOOPS = {
    "range": "for t in range(n): y = 0.5 * y + t % 3",
    "clock": "t = 0.0\nwhile t < n / 8: y, t = 0.5 * y + t, t + 0.125",
    "times": "for t in np.linspace(0, 1, n): y = 0.5 * y + np.sin(t)",
    "data": "for k, (a, b) in enumerate(zip(DATA, DATA.tolist())): y = 0.5 * y + (a if y > b else k % 2)",
    "rows": "for a, b in ROWS: y = 0.5 * y + a * b",
    "break": "for t in range(n):\n    y = 0.9 * y + DATA[t]\n    if y > 4: break",
    "nested": "for t in range(n):\n    for k in range(t % 7): y = 0.5 * y + k",
    "generator": "y = sum(abs(y - a) for a in DATA if a > x[1])",
    "comprehension": "y = max([y * a for a in DATA])",
    "modes": "m = 'a'\nfor a in DATA:\n    m = 'b' if a > y else m\n    y += 0.01 if m == 'a' else -0.01",
    "array": "a = np.zeros(n)\nfor t in range(1, n): a[t] = 0.5 * a[t - 1] + y\ny = a.mean()",
    "entries": "y = np.sqrt(np.mean(np.maximum(DATA * y, x[1]).cumsum() ** 2))",
    "list": "a = [y]\nfor t in range(n): a.append(0.5 * a[-1] + DATA[t])\ny = np.std(a)",
    "window": "a = DATA * y\nfor t in range(1, n): y += a[max(0, t - 5) : t].mean()",
    "row": "a = np.outer(x, DATA)\nfor t in range(1, n): y += a[1, :t].max()",
    "best": "b = None\nfor a in DATA:\n    c = {'y': y * a}\n    if not b or c['y'] > b['y']: b = c\ny = b['y']",
    "dict": "d = {'a': y, 'b': 0}\nfor a in DATA:\n    for key in d: d[key] = 0.5 * d[key] + a\ny = d['a']",
    "arrays": "v, vs = x, []\nfor a in DATA:\n    v = 0.5 * v + a\n    vs.append(v)\ny = np.array(vs)[:, 0].max()",
    "copies": "v, vs = x * 1, []\nfor a in DATA:\n    v *= 0.99\n    vs.append(v.copy())\ny = np.stack(vs).sum()",
    "tuples": "log = []\nfor t in range(n): log.append((t, y * DATA[t]))\ny = sum(t * a for t, a in log)",
    "dicts": "log = []\nfor t in range(n): log.append({'y': y * DATA[t]})\ny = np.mean([row['y'] for row in log])",
}


def loss_of(name: str, steps: int) -> Loss:
    data = np.sin(np.arange(steps))
    source = f"def loss(x):\n    y = x[0]\n{textwrap.indent(LOOPS[name], '    ')}\n    return y\n"
    return defined(source, name, np=np, n=steps, DATA=data, ROWS=[(a, 2.0) for a in data.tolist()])


@pytest.mark.parametrize("name", LOOPS)
def test_a_loop_stays_one(name: str) -> None:
    assert_agrees(loss_of(name, 50), POINTS[:4])
    # Constants that happen to be equal share a line.
    short, long = (text_of(loss_of(name, steps)).count("\n") for steps in (50, 5000))
    assert long <= short + 5
