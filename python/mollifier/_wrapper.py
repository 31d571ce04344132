"""How the stager knows a function under `branchy`, without importing what imports it."""

from collections.abc import Callable
from typing import Any


class Wrapper:
    """Calling it calls `__wrapped__`, so the stager stages that in its place."""

    __wrapped__: Callable[..., Any]
