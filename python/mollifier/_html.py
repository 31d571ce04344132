"""Results in a notebook."""

from html import escape
from itertools import islice
from typing import Any

import numpy as np

from ._structure import Tree

MOST_ROWS = 24


def text(plain: str) -> str:
    return f"<pre>{escape(plain)}</pre>"


def frame(page: str, title: str, height: str) -> str:
    """A whole page in a frame, which keeps its styles and scripts apart from the notebook's."""
    style = f"width: 100%; height: {height}; border: 0"
    return f'<iframe title="{escape(title)}" sandbox="allow-scripts" srcdoc="{escape(page)}" style="{style}"></iframe>'


def estimate(gradient: Any, std_error: Any, interval: Any, summary: str) -> str:
    """The summary, and a table that names each derivative as an index into the gradient."""
    # Only the intervals are all arrays. A list of plain numbers would count as one.
    tree = Tree(interval)
    leaves = zip(*(tree.leaves(field, "gradient") for field in (gradient, std_error, interval)), strict=True)
    rows = (
        f"<tr><th>{escape(name)}{list(index) or ''}</th><td>{slopes[index]:.5g}</td><td>{errors[index]:.2g}</td>"
        f"<td>{ends[index][0]:.5g} to {ends[index][1]:.5g}</td></tr>"
        for (name, slopes), (_, errors), (_, ends) in leaves
        for index in np.ndindex(slopes.shape)
    )
    shown = "".join(islice(rows, MOST_ROWS)) + ("<tr><th>…</th></tr>" if next(rows, None) else "")
    header = "<tr><th></th><th>estimate</th><th>std error</th><th>95% interval</th></tr>"
    return f"{text(summary)}<table><thead>{header}</thead><tbody>{shown}</tbody></table>"
