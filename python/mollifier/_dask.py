"""Tasks on a Dask cluster. The loss is pickled once, and futures inside it reach the workers as their data."""

import io
import pickle
import threading
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle
from typing import Any

import cloudpickle
import distributed

from ._function import Tabulates
from ._structure import Floats

# A loss up to this size rides in its tasks. Dask places a task best if it depends on nothing, and takes far longer to
# schedule one than to send this much.
MOST_BYTES_IN_TASK = 4096


class _Packer(cloudpickle.Pickler):  # type: ignore[misc]
    """Writes a number in the place of each future."""

    def __init__(self, file: io.BytesIO) -> None:
        super().__init__(file)
        self.futures: list[Any] = []

    def persistent_id(self, part: object) -> int | None:
        if not isinstance(part, distributed.Future):
            return None
        self.futures.append(part)
        return len(self.futures) - 1


class _Unpacker(pickle.Unpickler):
    def __init__(self, payload: bytes, data: Sequence[object]) -> None:
        super().__init__(io.BytesIO(payload))
        self._data = data

    def persistent_load(self, number: int) -> object:
        return self._data[number]


def _pack(function: Tabulates) -> tuple[bytes, list[Any]]:
    """The pickle of the function, and the futures that it refers to."""
    file = io.BytesIO()
    packer = _Packer(file)
    try:
        packer.dump(function)
    except (TypeError, pickle.PicklingError):
        if packer.futures:
            raise
        # Dask knows a few more types, such as the datasets of h5py.
        return distributed.protocol.pickle.dumps(function), []
    return file.getvalue(), packer.futures


class _Parcel:
    """A pickled function. Each thread of a worker unpacks its own copy, since a loss may reuse its arrays."""

    def __init__(self, payload: bytes) -> None:
        self._payload = payload
        self._unpacked = threading.local()

    def __reduce__(self) -> tuple[Any, ...]:
        return _Parcel, (self._payload,)

    def __sizeof__(self) -> int:
        return len(self._payload)

    def function(self, data: Sequence[object]) -> Tabulates:
        if not hasattr(self._unpacked, "function"):
            self._unpacked.function = _Unpacker(self._payload, data).load()
        function: Tabulates = self._unpacked.function
        return function


def evaluate_loss(parcel: _Parcel, work: Callable[[Tabulates], Floats], *data: object) -> Floats:
    return work(parcel.function(data))


class Cluster:
    """A Dask client, or the executor of its `get_executor`, during one call."""

    def __init__(self, executor: Any, function: Tabulates) -> None:
        self._executor = executor
        self._client = getattr(executor, "_client", executor)
        self._options: dict[str, Any] = getattr(executor, "_kwargs", {})
        self._function = function
        self._payload = b""
        self._parcel: Any = None
        self._futures: list[Any] = []
        self._turns: Iterator[str] = iter(())
        self.may_have_changed = True

    def threads(self) -> int:
        """How many tasks can run at once."""
        threads: dict[str, int] = self._client.nthreads()
        # Names of workers and of hosts are for the scheduler to resolve, so they count as the whole cluster.
        chosen = self._options.get("workers") or ()
        chosen = [chosen] if isinstance(chosen, str | int) else list(chosen)
        if chosen and all(worker in threads for worker in chosen):
            threads = {worker: threads[worker] for worker in chosen}
        turns = [
            worker for lap in range(max(threads.values(), default=0)) for worker in threads if lap < threads[worker]
        ]
        self._turns = cycle(turns)
        return len(turns)

    def submit(self, work: Callable[[Tabulates], Floats]) -> Any:
        if self.may_have_changed:
            self._ship()
        # Dask would take two calls with the same arguments for one.
        options: dict[str, Any] = {"pure": False}
        has_dependencies = bool(self._futures) or not isinstance(self._parcel, _Parcel)
        is_restricted = bool(self._options.get("workers") or self._options.get("resources"))
        if has_dependencies and not is_restricted and (worker := next(self._turns, None)):
            # Left alone, Dask queues such tasks on the worker that holds their data. Others may still take them over.
            options |= {"workers": [worker], "allow_other_workers": True}
        return self._executor.submit(evaluate_loss, self._parcel, work, *self._futures, **options)

    def _ship(self) -> None:
        payload, futures = _pack(self._function)
        self.may_have_changed = False
        if (payload, [future.key for future in futures]) == (self._payload, [future.key for future in self._futures]):
            return
        self._payload = payload
        self._futures = futures
        # Scattered data is lost with its worker, but Dask can run a task again.
        is_large = len(payload) > MOST_BYTES_IN_TASK
        self._parcel = self._client.submit(_Parcel, payload, pure=False) if is_large else _Parcel(payload)
