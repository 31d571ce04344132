"""`branchy`: a Python function that runs as a native loss."""

import copy
import functools
import inspect
import sys
from collections.abc import Callable, Hashable
from types import FunctionType, MethodType
from typing import TYPE_CHECKING, Any, Generic, ParamSpec, TypeVar, overload

from ._kept_source import KeptSource
from ._native import Error
from ._structure import Layout
from ._wrapper import Wrapper

if TYPE_CHECKING:
    from ._staging import Staged

# How many programs a function keeps: one for each structure of its point, and for each object that it is a method of.
# Each holds on to the data that it was staged with.
MOST_KEPT = 8

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


class Branchy(Wrapper, Generic[Parameters, Result]):
    """What `branchy` returns."""

    __wrapped__: Callable[Parameters, Result]

    def __init__(self, function: Callable[Parameters, Result]) -> None:
        # The attributes of a callable object stay its own: copies of them would go stale.
        functools.update_wrapper(self, function, updated=())
        self.__name__ = name_of(function)
        self._kept: dict[Hashable, tuple[Staged, object]] = {}
        self._key: Hashable = ()

    def __call__(self, *arguments: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        return self.__wrapped__(*arguments, **keywords)

    @overload
    def __get__(self, instance: None, owner: type | None = None) -> "Branchy[Parameters, Result]": ...
    @overload
    def __get__(self, instance: object, owner: type | None = None) -> "Branchy[..., Result]": ...
    def __get__(self, instance: object, owner: type | None = None) -> "Branchy[..., Result]":
        bind = getattr(type(self.__wrapped__), "__get__", None)
        if bind is None or isinstance(self.__wrapped__, MethodType | functools.partial):
            return self
        method = bind(self.__wrapped__, instance, owner)
        if method is self.__wrapped__:
            return self
        return self._variant(method, id(getattr(method, "__self__", None)))

    def _variant(self, function: Callable[..., Result], key: Hashable) -> "Branchy[..., Result]":
        """`function`, which is made anew from this one for each use. Those with the same `key` share their programs."""
        other = Branchy(function)
        other.__name__ = self.__name__
        other._kept = self._kept
        other._key = (self._key, key)
        return other

    def _with_arguments(self, arguments: tuple[Any, ...], keywords: dict[str, Any]) -> "Branchy[..., Result]":
        """As `functools.partial`."""
        key = tuple(map(identity, arguments)), tuple((name, identity(value)) for name, value in keywords.items())
        return self._variant(functools.partial(self.__wrapped__, *arguments, **keywords), key)

    def _further_parameters(self, count: int) -> list[str]:
        """The names of the parameters that `count` further arguments go to: those after the point, but for `rng`."""
        parameters = list(inspect.signature(self.__wrapped__).parameters.values())[1:]
        named = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
        names = [one.name for one in parameters if one.kind in named and one.name != "rng"]
        if len(names) < count or any(one.kind is one.POSITIONAL_ONLY and one.name != "rng" for one in parameters):
            raise Error(
                f"`{self.__name__}` got {count} further arguments, but its named parameters after the point are "
                f"{names}; under `branchy` each needs one that can be given by its name"
            )
        return names[:count]

    def _staged(self, layout: Layout) -> "Staged":
        """The program for points with this layout, and for the data as they are now."""
        # Only programs that use `branchy` pay for importing the front end.
        from ._staging import stage

        key = self._key, layout.key()
        staged, _ = self._kept.pop(key, (None, None))
        if staged is None or not staged.is_current():
            staged = stage(self.__wrapped__, layout)
        # The function keeps alive whatever the key knows by its `id`.
        self._kept[key] = staged, self.__wrapped__
        for oldest in list(self._kept)[:-MOST_KEPT]:
            self._kept.pop(oldest, None)
        return staged

    def __repr__(self) -> str:
        return f"mollifier.branchy({self.__wrapped__!r})"

    def __copy__(self) -> "Branchy[Parameters, Result]":
        return self

    def __deepcopy__(self, memo: dict[int, Any]) -> "Branchy[Parameters, Result]":
        function = copy.deepcopy(self.__wrapped__, memo)
        return self if function is self.__wrapped__ else Branchy(function)

    def __reduce__(self) -> tuple[Any, ...]:
        function: Any = self.__wrapped__
        if isinstance(function, FunctionType) and _found(function) is self:
            function = self._undecorated
        elif isinstance(function, MethodType) and isinstance(_found(function.__func__), Branchy):
            return getattr, (function.__self__, function.__name__)
        return _restored, (function, KeptSource(function))

    @property
    def _undecorated(self) -> FunctionType:
        """The function under a name that `pickle` can find it by, since the decorator has taken its own."""
        plain: Any = self.__wrapped__
        fresh = FunctionType(plain.__code__, plain.__globals__, plain.__name__, None, plain.__closure__)
        twin: FunctionType = vars(self).setdefault("_twin", fresh)
        twin.__code__ = plain.__code__
        twin.__defaults__ = plain.__defaults__
        twin.__kwdefaults__ = plain.__kwdefaults__
        twin.__dict__ = plain.__dict__
        twin.__module__ = plain.__module__
        twin.__qualname__ = f"{plain.__qualname__}._undecorated"
        return twin


def branchy(function: Callable[Parameters, Result]) -> Branchy[Parameters, Result]:
    """Makes a Python function a native loss: it runs on SIMD lanes and all cores, and has derivatives and conditions.

    `function(x)` takes one point. With a parameter `rng` it draws from that, as from a NumPy generator. It may be a
    method, a lambda, a callable object or a `functools.partial`, and the functions that it calls need no decorator.

    It is compiled when it is first used as a loss, and again once data that it reads have changed. What cannot be
    compiled raises `Error`, which names the line. Calling the result calls the plain function.
    """
    if isinstance(function, Branchy):
        return function
    if not (callable(function) or isinstance(function, classmethod)) or isinstance(function, type):
        raise TypeError(f"branchy takes a function, but got {function!r:.80}")
    return Branchy(function)


def as_branchy(loss: Any) -> Branchy[..., Any] | None:
    """`loss` if it is under `branchy`, also as a `functools.partial` or as the `__call__` of an object."""
    if isinstance(loss, Branchy):
        return loss
    if type(loss) is functools.partial:
        inner = as_branchy(loss.func)
        return inner and inner._with_arguments(loss.args, loss.keywords)
    if isinstance(loss, MethodType) and isinstance(loss.__func__, Branchy):
        return loss.__func__._with_arguments((loss.__self__,), {})
    if callable(loss) and isinstance(call := type(loss).__call__, Branchy):
        bound = call.__get__(loss)
        bound.__name__ = name_of(loss)
        return bound
    return None


def name_of(loss: object) -> str:
    return str(getattr(loss, "__name__", type(loss).__name__))


def identity(value: object) -> Hashable:
    """What tells `value` from others while it lives. Numbers are made anew all the time, so they count by value."""
    return repr(value) if type(value) in (bool, int, float, str) else id(value)


def _restored(function: Callable[..., Any], source: KeptSource) -> Branchy[..., Any]:
    source.restore(function)
    return Branchy(function)


def _found(function: Any) -> object:
    """What the name of `function` stands for in its module."""
    found: object = sys.modules.get(function.__module__)
    for name in function.__qualname__.split("."):
        found = getattr(found, name, None)
    return found
