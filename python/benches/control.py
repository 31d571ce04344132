"""Control tasks on Gymnasium's models: `minimize` on a `Simulation`, beside `mujoco.rollout` under pycma and MPPI.

It needs `pip install . cma gymnasium mujoco==4.2.0`, and a system that can fork. All runs have one thread and the same
limit on CPU time. Each of ours has a fresh process, and counts loading, staging and compiling. Figures are medians.
"""

import argparse
import math
import multiprocessing
import os
import time
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

os.environ["OMP_NUM_THREADS"] = "1"

import gymnasium
import mujoco
import numpy as np
from mujoco import rollout

import mollifier
from mollifier import rigid

with warnings.catch_warnings(action="ignore"):
    import cma  # type: ignore[import-not-found,import-untyped,unused-ignore]

MODELS = Path(gymnasium.__file__).parent / "envs/mujoco/assets"
# MPPI's samples for each update, and its temperature as a share of their costs' standard deviation.
MPPI_SAMPLES, MPPI_TEMPERATURE = 64, 0.3
# The default, and generations that fill the widest lanes twice.
OURS: list[dict[str, Any]] = [{}, {"method": "cma-es", "samples": 32}]
FIRST_BUDGET = 500
# After a run that took this share of the time, twice the budget would not fit.
LAST_DOUBLING = 0.6


@dataclass(frozen=True)
class Task:
    """Gymnasium's reward, with its frame skip, from rest. The point is each period's controls, or a linear policy."""

    model: str
    is_policy: bool
    periods: int
    hold: int
    control_cost: float
    # With a reward of 1 for each period, until the height or the pitch leaves these bounds.
    healthy: tuple[float, float] | None = None

    @property
    def sigma(self) -> float:
        return 0.05 if self.is_policy else 0.3

    def load(self) -> mujoco.MjModel:
        return mujoco.MjModel.from_xml_path(str(MODELS / f"{self.model}.xml"))

    def start(self) -> Any:
        model = self.load()
        return np.zeros((model.nu, model.nq + model.nv) if self.is_policy else (self.periods, model.nu))


TASKS = [
    Task("half_cheetah", False, 30, 5, 0.1),
    Task("hopper", False, 100, 4, 1e-3, (0.7, 0.2)),
    Task("half_cheetah", True, 50, 5, 0.1),
    Task("hopper", True, 125, 4, 1e-3, (0.7, 0.2)),
]


def compiled_cost(task: Task) -> Any:
    model = rigid.Model.load(MODELS / f"{task.model}.xml")

    @mollifier.branchy
    def cost(x: Any) -> Any:
        sim, reward = rigid.Simulation(model), 0.0
        for period in range(task.periods):
            wanted = x @ np.concatenate([[1.0], sim.qpos[1:], sim.qvel]) if task.is_policy else x[period]
            action, before = np.clip(wanted, -1, 1), sim.qpos[0]
            sim.step(action, repeat=task.hold)
            reward += (sim.qpos[0] - before) / (task.hold * model.timestep) - task.control_cost * action @ action
            if task.healthy is not None:
                if sim.qpos[1] < task.healthy[0] or abs(sim.qpos[2]) > task.healthy[1]:
                    break
                reward += 1
        return -reward

    return cost


def mujoco_costs(task: Task) -> Callable[[Any], Any]:
    """The same for a batch of points. Without feedback or an early end it is one call, and else one for each period."""
    model = task.load()
    data, rest = mujoco.MjData(model), np.concatenate([[0], model.qpos0, np.zeros(model.nv)])
    seconds = task.hold * model.opt.timestep

    def open_loop(points: Any) -> Any:
        actions = np.clip(points, -1, 1)
        states = rollout.rollout(model, data, rest, np.repeat(actions, task.hold, axis=1))[0]
        return task.control_cost * (actions**2).sum((1, 2)) - states[:, -1, 1] / seconds

    def by_period(points: Any) -> Any:
        rewards, running = np.zeros(len(points)), np.arange(len(points))
        states = np.tile(rest, (len(points), 1))
        for period in range(task.periods):
            if task.is_policy:
                seen = np.column_stack([np.ones(len(states)), states[:, 2:]])
                actions = np.clip(np.einsum("sij,sj->si", points[running], seen), -1, 1)
            else:
                actions = np.clip(points[running, period], -1, 1)
            after = rollout.rollout(model, data, states, np.repeat(actions[:, None], task.hold, axis=1))[0][:, -1]
            rewards[running] += (after[:, 1] - states[:, 1]) / seconds - task.control_cost * (actions**2).sum(1)
            states = after
            if task.healthy is not None:
                is_healthy = (states[:, 2] >= task.healthy[0]) & (abs(states[:, 3]) <= task.healthy[1])
                running, states = running[is_healthy], states[is_healthy]
                rewards[running] += 1
                if not len(running):
                    break
        return -rewards

    return by_period if task.is_policy or task.healthy else open_loop


def by_cma(task: Task, seed: int) -> Iterator[float]:
    """The least cost of each generation. Above 100 inputs, a full covariance would cost more than the rollouts."""
    costs, start = mujoco_costs(task), task.start()
    options = {"seed": seed, "verbose": -9, "CMA_diagonal": start.size > 100}
    search = cma.CMAEvolutionStrategy(start.ravel(), task.sigma, options)
    while True:
        asked = search.ask()
        found = costs(np.reshape(asked, (-1, *start.shape)))
        search.tell(asked, found.tolist())
        yield found.min()


def by_mppi(task: Task, seed: int) -> Iterator[float]:
    costs, mean, rng = mujoco_costs(task), task.start(), np.random.default_rng(seed)
    while True:
        points = mean + task.sigma * rng.standard_normal((MPPI_SAMPLES, *mean.shape))
        points[0] = mean
        found = costs(points)
        weights = np.exp((found.min() - found) / (MPPI_TEMPERATURE * found.std() + 1e-12))
        mean = np.tensordot(weights / weights.sum(), points, 1)
        yield found.min()


def their_reward(costs: Iterator[float], seconds: float) -> float:
    """The best until the time is up. The generation that has begun by then counts."""
    end, best = time.process_time() + seconds, math.inf
    while time.process_time() < end:
        best = min(best, next(costs))
    return -best


def our_run(task: Task, seed: int, budget: int, settings: dict[str, Any]) -> tuple[float, float]:
    """The CPU time, and the reward that the result has in MuJoCo."""
    began = time.process_time()
    how: dict[str, Any] = {"sigma": task.sigma, "threads": 1, "seed": seed, **settings}
    minimum = mollifier.minimize(compiled_cost(task), task.start(), budget=budget, **how)
    return time.process_time() - began, -mujoco_costs(task)(minimum.x[None])[0]


def our_runs(task: Task, seeds: range, settings: dict[str, Any], seconds: float) -> list[tuple[float, float]]:
    """`minimize` plans for its budget, so each is a run of its own. They double for as long as they fit the time."""
    found: list[tuple[float, float]] = []
    with multiprocessing.get_context("fork").Pool(1, maxtasksperchild=1) as pool:
        while not found or found[-1][0] < LAST_DOUBLING * seconds:
            budget = FIRST_BUDGET << len(found)
            runs = [pool.apply(our_run, (task, seed, budget, settings)) for seed in seeds]
            found.append(tuple(np.median(runs, axis=0)))
    return [run for run in found if run[0] <= seconds]


def row(task: Task, seconds: float, seeds: range) -> str:
    theirs = [np.median([their_reward(by(task, seed), seconds) for seed in seeds]) for by in (by_cma, by_mppi)]
    cells = [task.model, "policy" if task.is_policy else "trajectory", task.start().size]
    cells += [f"{reward:.0f}" for reward in theirs]
    for settings in OURS:
        runs = our_runs(task, seeds, settings, seconds)
        cells.append(f"{runs[-1][1]:.0f} in {runs[-1][0]:.1f} s" if runs else "too slow")
        cells.append(next((f"{needed:.1f} s" for needed, reward in runs if reward >= max(theirs)), "not reached"))
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="of CPU time for each run")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--task", type=int, choices=range(len(TASKS)), action="append", help="by default, all")
    given = parser.parse_args()
    print("| Model | Task | Inputs | pycma | MPPI | Default | to match | `cma-es` | to match |")
    print("|---|---|--:|--:|--:|--:|--:|--:|--:|")
    for number in given.task or range(len(TASKS)):
        print(row(TASKS[number], given.seconds, range(1, given.seeds + 1)), flush=True)


if __name__ == "__main__":
    main()
