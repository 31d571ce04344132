"""The `mollifier` command."""

import signal
import sys

from . import _native


def main() -> int:
    # Python's handler would only act once the native code had returned. A SIGINT that is ignored stays so.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    return _native.command(["mollifier", *sys.argv[1:]])
