"""Executors and Dask give the bits of a local run."""

import multiprocessing
import os
import pickle
import threading
import time
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pytest
from conftest import LOOPBACK
from distributed import Client, LocalCluster, get_worker
from known import Refusal, bits, bumpy, bumpy_and_deadly, bumpy_and_noisy, bumpy_with_gradient, refuse

import mollifier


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
    (bumpy, 1, {"noise": "logistic"}),
    (bumpy, 2, {"noise": "laplace", "sampler": "mirrored"}),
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


class Counted:
    """A loss with a table that is too large to ride in a task. It counts how often it is pickled."""

    def __init__(self, loss: Any) -> None:
        self.loss, self.table, self.pickles = loss, np.zeros(10_000), 0

    def __getstate__(self) -> dict[str, Any]:
        self.pickles += 1
        return vars(self)

    def __call__(self, x: Any) -> Any:
        return self.loss(x) + self.table[0]


@pytest.mark.parametrize("is_wrapped", [False, True], ids=["client", "get_executor"])
def test_dask_gets_the_loss_once(client: Client, is_wrapped: bool) -> None:
    loss = Counted(bumpy)
    search = partial(mollifier.minimize, loss, [3, 4], sigma=0.5, iterations=3)
    assert search(executor=client.get_executor() if is_wrapped else client).x.tobytes() == search().x.tobytes()
    assert loss.pickles == 1


def test_workers_see_what_a_callback_changes(client: Client) -> None:
    def losses(executor: Any) -> list[float]:
        loss = Counted(bumpy)
        settings: Any = {"sigma": 0.5, "iterations": 3, "executor": executor}
        minimum = mollifier.minimize(loss, [3, 4], callback=lambda step: loss.table.fill(-100), **settings)
        return [step.loss for step in minimum.history]

    remote = losses(client)
    assert remote == losses(None) and remote[-1] < -50


def test_a_large_loss_outlives_the_workers_that_held_it(client: Client, tmp_path: Path) -> None:
    run = partial(mollifier.estimate, point=[1, 2, 3], sigma=0.5, samples=256)
    assert bits(run(Counted(partial(bumpy_and_deadly, tmp_path)), executor=client)) == bits(run(bumpy))
    assert (tmp_path / "victim").exists()


def test_futures_in_a_loss_become_their_data(client: Client) -> None:
    def weighed(x: Any, weights: Any) -> Any:
        return np.floor(x) @ weights

    weights = np.array([2.0, 3.0])
    scattered = client.scatter(weights, hash=False)
    computed: Any = client.submit(lambda: {"weights": weights})
    run = partial(mollifier.estimate, point=[1, 2], sigma=1, samples=64)
    local = run(partial(weighed, weights=weights))
    for loss in (
        partial(weighed, weights=scattered),
        lambda x: weighed(x, computed["weights"]),
        client.scatter(partial(weighed, weights=weights), hash=False),
    ):
        assert bits(run(loss, executor=client)) == bits(local)
    smoothed = mollifier.Smoothed(weighed, sigma=1, samples=64, executor=client)
    assert np.array_equal(smoothed([1, 2], scattered)[1], local.gradient)


@pytest.mark.parametrize("is_wrapped", [False, True], ids=["client", "get_executor"])
def test_every_thread_of_a_cluster_works_on_its_own_copy(is_wrapped: bool, tmp_path: Path) -> None:
    """The loss returns only once 48 copies of it are running. That is far more than the client has cores."""

    def loss(x: Any) -> Any:
        (tmp_path / f"{get_worker().name}-{id(copy_of_this_thread)}").touch()
        for _ in range(600):
            if len(os.listdir(tmp_path)) >= 48:
                return x[0]
            time.sleep(0.1)
        raise Refusal

    copy_of_this_thread = np.zeros(10_000)
    with (
        LocalCluster(n_workers=3, threads_per_worker=16, processes=False, protocol="tcp", **LOOPBACK) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        executor = client.get_executor() if is_wrapped else client
        estimate = mollifier.estimate(loss, [0], sigma=1, samples=48, sampler="mirrored", executor=executor)
    assert estimate.evaluations == 48
