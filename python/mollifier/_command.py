"""The `mollifier` command."""

import contextlib
import functools
import importlib.machinery
import importlib.util
import signal
import sys
import traceback
from pathlib import Path
from types import ModuleType

import numpy as np

from . import _jit, _native
from ._branchy import as_branchy, branchy
from ._compiled import program
from ._native import Error
from ._structure import Layout


def main() -> int:
    # Python's handler would only act once the native code had returned. A SIGINT that is ignored stays so.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["mollifier", *sys.argv[1:]], load)


@functools.cache
def load(file: str, name: str, inputs: int) -> _native.Program:
    """The program of a function that takes one array, with or without the decorator."""
    # Standard output is for the result, which may be JSON.
    with contextlib.redirect_stdout(sys.stderr):
        function: object = _imported(file)
        for part in name.split("."):
            if not hasattr(function, part):
                raise Error(f"{file} has no function `{name}`")
            function = getattr(function, part)
        if not callable(function):
            raise Error(f"`{name}` in {file} must be a function, but is {function!r:.80}")
        loss = as_branchy(function) or branchy(function)
        staged = loss._staged(Layout.of(np.zeros(inputs))[0])
        return program(staged.text, staged.callees)


@functools.cache
def _imported(file: str) -> ModuleType:
    """Runs the file as a module, which can import those beside it."""
    path = Path(file).absolute()
    if not path.is_file():
        raise Error(f"{file} cannot be read: there is no such file")
    # The compiler loads first, since a file such as `random.py` in that folder would hide a module that it needs.
    importlib.import_module("._staging", __package__)
    _jit.why_unavailable()
    name = path.stem if path.stem not in sys.modules else f"{path.stem} ({path})"
    loader = importlib.machinery.SourceFileLoader(name, str(path))
    specification = importlib.util.spec_from_file_location(name, path, loader=loader)
    assert specification
    module = sys.modules[name] = importlib.util.module_from_spec(specification)
    sys.path.insert(0, str(path.parent))
    sys.argv = [file]
    try:
        loader.exec_module(module)
    except (Exception, SystemExit) as error:
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != str(path):
            frames = frames.tb_next
        trace = "".join(traceback.format_exception(type(error), error, frames)).rstrip()
        raise Error(f"{file} cannot be imported:\n{trace}") from None
    return module
