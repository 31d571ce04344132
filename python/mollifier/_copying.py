"""Copies that share nothing which can be changed."""

import copy
from typing import Self


class Independent:
    """For a class whose arrays and parts are its own: `copy.copy` copies them too."""

    def __copy__(self) -> Self:
        return copy.deepcopy(self)
