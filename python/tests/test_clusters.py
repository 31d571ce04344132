"""Executors and Dask give the bits of a local run."""

import multiprocessing
import pickle
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from distributed import Client, LocalCluster
from known import Refusal, bits, bumpy, bumpy_and_deadly, bumpy_and_noisy, bumpy_with_gradient, refuse

import mollifier

LOOPBACK: Any = {"host": "127.0.0.1", "scheduler_kwargs": {"dashboard": False, "dashboard_address": "127.0.0.1:0"}}


@pytest.fixture(scope="module")
def client() -> Iterator[Client]:
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


class Post:
    """An executor that sends each task through `pickle`, and notes its size."""

    def __init__(self) -> None:
        self.sizes: list[int] = []

    def submit(self, function: Any, /, *arguments: Any) -> Future[Any]:
        letter, future = pickle.dumps(partial(function, *arguments)), Future[Any]()
        self.sizes.append(len(letter))
        future.set_result(pickle.loads(letter)())
        return future


CASES: list[tuple[Any, int, dict[str, Any]]] = [
    (bumpy, 1, {}),
    (bumpy, 2, {"samples": 2000}),
    (bumpy, 5, {"samples": 3000}),
    (bumpy, 300, {"samples": 600}),
    (bumpy, 3, {"samples": 1111, "sampler": "independent", "sigma": [0.5, 0, 2]}),
    (bumpy, 2, {"samples": 1100, "estimator": "difference"}),
    (bumpy, 3, {"estimator": "least-squares"}),
    (bumpy, 3, {"estimator": "crisp-difference"}),
    (bumpy, 3, {"noise": "gumbel"}),
    (bumpy, 2, {"sigma": None, "covariance": [[1, 0.5], [0.5, 2]]}),
    (bumpy, 3, {"tolerance": 0.03}),
    (bumpy_and_noisy, 2, {"noisy": True}),
    (bumpy_with_gradient, 4, {"with_gradient": True, "estimator": "bundled"}),
    (bumpy_with_gradient, 4, {"with_gradient": True}),
]


@pytest.mark.parametrize(("loss", "inputs", "settings"), CASES)
def test_any_range_of_any_plan_is_made_alike(loss: Any, inputs: int, settings: Any) -> None:
    run = partial(mollifier.estimate, loss, np.linspace(0, 1, inputs), **{"sigma": 0.5, "seed": 5, **settings})
    assert bits(run(executor=Post())) == bits(run(executor=Post(), batch_size=777)) == bits(run())


@pytest.mark.parametrize("verb", [mollifier.estimate, partial(mollifier.minimize, method="adam", rate=1, iterations=2)])
def test_tasks_hold_ranges_and_not_points(verb: Any) -> None:
    post = Post()
    verb(bumpy, np.zeros(100), sigma=1, samples=1000, executor=post, batch_size=500)
    assert max(post.sizes) < 4 * 8 * 100


def test_all_workers_get_work_at_once() -> None:
    together = threading.Barrier(200, timeout=60)

    def loss(x: Any) -> Any:
        together.wait()
        return x[0]

    # That is more than the executor evaluates in one batch, with so many inputs.
    with ThreadPoolExecutor(200) as pool:
        assert mollifier.estimate(loss, np.zeros(1000), sigma=1, samples=200, executor=pool).evaluations == 200


def test_a_process_pool() -> None:
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as pool:
        remote = mollifier.estimate(bumpy, [1, 2, 3], sigma=0.5, executor=pool)
        with pytest.raises(Refusal, match="no"):
            mollifier.estimate(refuse, [1], sigma=1, executor=pool)
    assert bits(remote) == bits(mollifier.estimate(bumpy, [1, 2, 3], sigma=0.5))


def test_an_exception_cancels_the_waiting_tasks() -> None:
    calls = []

    def loss(x: Any) -> float:
        calls.append(x)
        time.sleep(0.2)
        raise Refusal

    with ThreadPoolExecutor(1) as pool, pytest.raises(Refusal):
        mollifier.estimate(loss, [1], sigma=1, executor=pool)
    assert len(calls) < 16


def test_staying_inside_holds_for_workers_too() -> None:
    seen = []

    def loss(x: Any) -> Any:
        seen.append(x[0])
        return x[0]

    settings: Any = {"method": "sgd", "rate": 0.1, "iterations": 3, "bounds": (0, 1), "stay_inside": True}
    with ThreadPoolExecutor(2) as pool:
        mollifier.minimize(loss, [0.5], sigma=1, executor=pool, **settings)
    assert (min(seen), max(seen)) == (0, 1)


def test_dask_with_a_closure_an_exception_and_a_search(client: Client) -> None:
    scale = 3
    run = partial(mollifier.estimate, lambda x: scale * np.floor(x).sum(1), [1, 2], sigma=1, batched=True)
    assert bits(run(executor=client)) == bits(run())
    with pytest.raises(Refusal) as caught:
        mollifier.estimate(refuse, [1], sigma=1, executor=client)
    assert caught.value.args == ("no", 7)
    search = partial(mollifier.minimize, bumpy, [3, 4], sigma=0.5, iterations=5)
    assert search(executor=client).x.tobytes() == search().x.tobytes()


def test_a_worker_that_dies_changes_no_bit(client: Client, tmp_path: Path) -> None:
    remote = mollifier.estimate(partial(bumpy_and_deadly, tmp_path), [1, 2, 3], sigma=0.5, samples=256, executor=client)
    assert (tmp_path / "victim").exists() and (tmp_path / "calls").stat().st_size > 256
    assert bits(remote) == bits(mollifier.estimate(bumpy, [1, 2, 3], sigma=0.5, samples=256))
