"""Which estimator, how many samples and which optimizer a loss needs."""

import inspect
import reprlib
from collections.abc import Iterable, Mapping
from os import PathLike
from typing import Any, Unpack

from . import _html, _native
from ._branchy import Branchy
from ._call import Call, Loss
from ._copying import Independent
from ._results import Reader, Swept
from ._settings import SweepSettings, bounds, check_keywords, whole


def _several(items: Any) -> list[Any]:
    return list(items) if isinstance(items, Iterable) and not isinstance(items, str) else [items]


def _call(loss: Loss, point: object, settings: Mapping[str, Any]) -> tuple[Call, dict[str, Any]]:
    call = Call(loss, point, {**settings, "samples": None})
    estimators = settings.get("estimators")
    samples = settings.get("samples")
    runs = {key: None if settings.get(key) is None else whole(key, settings[key]) for key in ("runs", "optimized_runs")}
    return call, runs | {
        "name": call.name,
        "estimators": None if estimators is None else list(map(str, _several(estimators))),
        "samples": None if samples is None else [whole("samples", count) for count in _several(samples)],
        "bounds": bounds(settings.get("bounds", call.bounds), call.layout),
    }


def _description(loss: Loss) -> str:
    """The first paragraph of a function's docstring. That of another callable would be about its class."""
    text = inspect.getdoc(loss) if inspect.isroutine(loss) or isinstance(loss, Branchy) else None
    return " ".join((text or "").partition("\n\n")[0].split())


def _written(name: str, point: object, settings: Mapping[str, Any]) -> str:
    """A call of `report`, with long values cut short. An executor changes no result, and is left out."""
    short = reprlib.Repr()
    short.maxlist = short.maxtuple = short.maxdict = 16
    short.maxother = short.maxstring = 200
    given = {key: value for key, value in settings.items() if value is not None and key != "executor"}
    arguments = [name, *([] if point is None else [short.repr(point)])]
    arguments += [f"{key}={short.repr(value)}" for key, value in given.items()]
    return f"mollifier.report({', '.join(arguments)})"


def sweep(loss: Loss, point: object = None, **settings: Unpack[SweepSettings]) -> Swept:
    """Measures the bias, error, cosine, coverage and time of estimators, and the loss after optimizing with them.

    It takes the noise and the loss's settings as `estimate` does, and these:
        estimators: their names; by default all but "subspace", "terms", "outcomes" and "draws".
        samples: the costs of one estimate; by default 16, 64, 256 and 1024.
        runs: the estimates behind each row; 20 by default.
        optimized_runs: the minimizations behind each row; 3 by default.
        bounds: as in `minimize`.
    """
    check_keywords("sweep", settings, SweepSettings)
    call, options = _call(loss, point, settings)
    with call:
        return Reader(call.layout, call.outputs).swept(_native.sweep(*call.arguments, options))


class Report(Independent):
    """A self-contained HTML page of figures, which a notebook shows in place. `report` makes one."""

    def __init__(self, budget: int | None) -> None:
        """Not for users: see `report`."""
        self._native = _native.Report(budget)
        self._budget = budget
        self._names = list[str]()

    def add(
        self, loss: Loss, point: object = None, *, name: str | None = None, **settings: Unpack[SweepSettings]
    ) -> None:
        """Adds a section about another loss."""
        check_keywords("report", settings, SweepSettings)
        call, options = _call(loss, point, settings)
        options["name"] = call.name if name is None else name
        written = _written(call.name, point, {"budget": self._budget, **settings})
        words = {"description": _description(loss), "call": written}
        with call:
            self._native = self._native.extended(*call.arguments, options, words)
        self._names.append(options["name"])

    def html(self) -> str:
        """The page."""
        return self._native.html()

    def save(self, path: str | PathLike[str]) -> None:
        """Writes the page. If that fails, an earlier file stays whole."""
        self._native.save(path)

    def __repr__(self) -> str:
        return f"<mollifier.Report on {', '.join(self._names)}: see it with .save('report.html')>"

    def _repr_html_(self) -> str:
        return _html.frame(self.html(), "mollifier report", "80vh")


def report(
    loss: Loss,
    point: object = None,
    *,
    name: str | None = None,
    budget: int | None = None,
    **settings: Unpack[SweepSettings],
) -> Report:
    """Draws a sweep, the optimizers' runs and the landscape of `loss`.

    `budget` is the most that each optimizer's run may cost, 19,200 by default. The other arguments are those of
    `sweep`.
    """
    page = Report(None if budget is None else whole("budget", budget))
    page.add(loss, point, name=name, **settings)
    return page
