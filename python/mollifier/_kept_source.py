"""The source of a script or a notebook in a pickle. `cloudpickle` sends only the code, without the name of its file."""

import linecache
import marshal
from types import FunctionType


def _defined_in_main(function: object) -> list[FunctionType]:
    """The functions of the script or the notebook that `function` can reach."""
    from ._staging.captured import Fingerprint

    reached = Fingerprint(function).objects.values()
    return [one for one in reached if isinstance(one, FunctionType) and one.__module__ == "__main__"]


class KeptSource:
    def __init__(self, function: object) -> None:
        codes = [one.__code__ for one in _defined_in_main(function)]
        self._codes = marshal.dumps(codes)
        self._lines = {code.co_filename: linecache.getlines(code.co_filename) for code in codes}

    def restore(self, function: object) -> None:
        """Gives the source back to the unpickled `function` and its callees, where it cannot be read."""
        for one in _defined_in_main(function):
            if linecache.getlines(one.__code__.co_filename):
                continue
            # Codes compare as equal whatever their files.
            for code in marshal.loads(self._codes):
                if code == one.__code__ and (lines := self._lines[code.co_filename]):
                    one.__code__ = code
                    if not linecache.getlines(code.co_filename):
                        # Without a time, `linecache` never looks for the file.
                        linecache.cache[code.co_filename] = sum(map(len, lines)), None, lines, code.co_filename
