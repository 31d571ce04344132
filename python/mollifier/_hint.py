"""Telling the user of a slow Python loss, once, that it can be compiled."""

import logging
import multiprocessing
import time
from collections.abc import Iterator
from contextlib import contextmanager

# Far more than compiling takes. It is CPU time, since a loss that waits for something else would gain nothing.
SECONDS = 5.0

_spent = 0.0


@contextmanager
def timing() -> Iterator[None]:
    """Counts the time of a loss that Python calls point by point."""
    global _spent
    start = time.thread_time()
    yield
    before = _spent
    _spent += time.thread_time() - start
    # Each process of a pool would give the hint again.
    if before < SECONDS <= _spent and multiprocessing.parent_process() is None:
        # A warning would end a program that turns warnings into errors.
        logging.getLogger("mollifier").warning(
            "mollifier: Python has spent %.0f s in the loss. If it is plain Python and NumPy, `@mollifier.branchy` "
            "compiles it to run many times faster.",
            _spent,
        )
