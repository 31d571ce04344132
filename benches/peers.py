"""Time one smoothed gradient of `pinball-bank` in mollifier, JAX, Dr.Jit and Numba, and print the ratios as a table.

    pip install numpy jax drjit numba        # Dr.Jit on the CPU needs libLLVM 16 or later
    cargo build --release && python benches/peers.py [--device cuda]

Each time is the median of whole estimates, from the noise to the result on the host, without compilation. The peers
compute in f32 on every core. Their turns alternate with ours, so that a busy machine slows both.
"""

import argparse
import json
import statistics
import subprocess
import time
import tomllib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

ROOT = Path(__file__).resolve().parent.parent
SCENE = tomllib.loads((ROOT / "scenes" / "pinball-bank.toml").read_text())
AT, SIGMA = SCENE["smoothing"]["at"], SCENE["smoothing"]["sigma"]
TABLE = SCENE["billiards"]
STEPS, DT, DRAG, BOUNCE, COST = (TABLE[key] for key in ("steps", "dt", "drag", "restitution", "speed_cost"))
(WALL_X, WALL_Y), START, TARGET = TABLE["half_size"], TABLE["balls"][0]["start"], TABLE["balls"][0]["target"]
DISCS = tuple((*bumper["center"], bumper["radius"]) for bumper in TABLE["bumpers"])

Array = Any  # an array of whichever peer is running
Estimator = Callable[[int], object]


def step(state: tuple[Array, ...], choose: Callable[..., Array], root: Callable[..., Array]) -> tuple[Array, ...]:
    """One step of all samples, without branches."""
    position, velocity = [], []
    for p, v, wall in zip(state[:2], state[2:], (WALL_X, WALL_Y), strict=True):
        moved = p + DT * v
        position.append(choose(moved > wall, wall, choose(moved < -wall, -wall, moved)))
        velocity.append(choose(abs(moved) > wall, -BOUNCE * v, v))
    (px, py), (vx, vy) = position, velocity
    for cx, cy, radius in DISCS:
        square = (px - cx) * (px - cx) + (py - cy) * (py - cy)
        inside, scale = square < radius * radius, 1 / root(square)
        nx, ny = (px - cx) * scale, (py - cy) * scale
        approach = vx * nx + vy * ny
        push = choose(inside & (approach < 0), (1 + BOUNCE) * approach, 0.0)
        px, py = choose(inside, cx + radius * nx, px), choose(inside, cy + radius * ny, py)
        vx, vy = vx - push * nx, vy - push * ny
    return px, py, DRAG * vx, DRAG * vy


def cost(px: Array, py: Array, ux: Array, uy: Array) -> Array:
    """The loss, from the last position and the launch velocity."""
    return (px - TARGET[0]) ** 2 + (py - TARGET[1]) ** 2 + COST * (ux * ux + uy * uy)


def with_jax(method: str, samples: int, device: str) -> Estimator | None:
    import jax
    import jax.numpy as jnp

    def losses(x: Array, z: Array) -> Array:
        ux, uy = x[:, None] + SIGMA * z
        first = (jnp.full_like(ux, START[0]), jnp.full_like(uy, START[1]), ux, uy)
        unroll = 8 if device == "cuda" else 1
        last = jax.lax.fori_loop(0, STEPS, lambda _, state: step(state, jnp.where, jnp.sqrt), first, unroll=unroll)
        return cost(last[0], last[1], ux, uy)

    def gradient(x: Array, seed: int) -> Array:
        z = jax.random.normal(jax.random.key(seed), (2, samples // 2))
        z = jnp.hstack([z, -z])
        if method == "pathwise":
            return jax.jacfwd(lambda x: losses(x, z).mean())(x)
        return z @ losses(x, z) / (samples * SIGMA)

    compiled = jax.jit(gradient)
    x = jax.device_put(np.array(AT, np.float32), jax.devices("gpu" if device == "cuda" else "cpu")[0])
    return lambda seed: np.asarray(compiled(x, seed))


def with_drjit(method: str, samples: int, device: str) -> Estimator | None:
    if method != "score":
        return None
    import drjit as dr

    types = dr.cuda if device == "cuda" else dr.llvm

    def gradient(x: Array, y: Array, seed: Array) -> list[Array]:
        generator = types.PCG32(samples, initstate=seed + dr.arange(types.UInt64, samples) * 0xD6E8FEB86659FD93)
        zx, zy = generator.next_float32_normal(), generator.next_float32_normal()
        ux, uy = x + SIGMA * zx, y + SIGMA * zy
        first = (types.UInt32(0), types.Float(START[0]), types.Float(START[1]), types.Float(ux), types.Float(uy))
        last = dr.while_loop(first, lambda t, *_: t < STEPS, lambda t, *s: (t + 1, *step(s, dr.select, dr.sqrt)))
        values = cost(last[1], last[2], ux, uy)
        dr.eval(values, zx, zy)
        weights = (values - dr.mean(values)) / (samples * SIGMA)
        return [dr.dot(weights, zx), dr.dot(weights, zy)]

    frozen, (x, y) = dr.freeze(gradient), (dr.opaque(types.Float, number) for number in AT)
    return lambda seed: [slope[0] for slope in frozen(x, y, dr.opaque(types.UInt64, seed))]


def with_numba(method: str, samples: int, device: str) -> Estimator | None:
    if (method, device) != ("score", "cpu"):
        return None
    import numba

    numbers = [DT, DRAG, BOUNCE, WALL_X, WALL_Y, *START, 0, 1]
    dt, drag, bounce, wall_x, wall_y, start_x, start_y, zero, one = np.array(numbers, np.float32)
    discs, rng = np.array(DISCS, np.float32), np.random.default_rng(0)

    def roll(launches: Array) -> Array:
        ends = np.empty_like(launches)
        for i in numba.prange(launches.shape[1]):
            px, py, vx, vy = start_x, start_y, launches[0, i], launches[1, i]
            for _ in range(STEPS):
                px, py = px + dt * vx, py + dt * vy
                if abs(px) > wall_x:
                    px, vx = min(max(px, -wall_x), wall_x), -bounce * vx
                if abs(py) > wall_y:
                    py, vy = min(max(py, -wall_y), wall_y), -bounce * vy
                for k in range(len(discs)):
                    nx, ny, radius = px - discs[k, 0], py - discs[k, 1], discs[k, 2]
                    if nx * nx + ny * ny < radius * radius:
                        length = np.sqrt(nx * nx + ny * ny)
                        nx, ny = nx / length, ny / length
                        push = (one + bounce) * min(vx * nx + vy * ny, zero)
                        px, py = discs[k, 0] + radius * nx, discs[k, 1] + radius * ny
                        vx, vy = vx - push * nx, vy - push * ny
                vx, vy = drag * vx, drag * vy
            ends[0, i], ends[1, i] = px, py
        return ends

    compiled, x = numba.njit(roll, parallel=True, fastmath=True), np.array(AT, np.float32)[:, None]

    def gradient(_: int) -> object:
        z = rng.standard_normal((2, samples // 2), np.float32)
        z = np.hstack([z, -z])
        launches = x + np.float32(SIGMA) * z
        return (z * cost(*compiled(launches), *launches)).sum(axis=1) / (samples * SIGMA)

    return gradient


def time_peer(estimator: Estimator) -> float:
    times: list[float] = []
    while len(times) < 3 or (sum(times) < 0.2 and len(times) < 100):
        start = time.perf_counter()
        estimator(len(times))
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def time_ours(flags: dict[str, object]) -> float:
    command = [str(ROOT / "target" / "release" / "mollifier"), "estimate", "pinball-bank", "--json", "--repeat=50"]
    printed = subprocess.check_output(command + [f"--{name}={value}" for name, value in flags.items()], text=True)
    return statistics.median(json.loads(line)["seconds"] for line in printed.splitlines())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    device = parser.parse_args().device
    few, many = (1024, 2**20) if device == "cuda" else (128, 65536)
    makers = {"JAX": with_jax, "Dr.Jit": with_drjit, "Numba": with_numba}
    print(f"| Estimator | Samples | Precision | Time | {' | '.join(makers)} |\n|---|--:|---|--:|--:|--:|--:|")
    for method, samples in [("score", few), ("score", many), ("pathwise", many)]:
        peers = {name: peer for name, make in makers.items() if (peer := make(method, samples, device))}
        flags = {"estimator": method, "samples": samples, "device": device}
        rounds = [
            {name: time_peer(peer) for name, peer in peers.items()}
            | {precision: time_ours(flags | {"precision": precision}) for precision in ("f32", "f64")}
            for _ in range(5)
        ]
        times = {name: statistics.median(one[name] for one in rounds) for name in rounds[0]}
        for precision in ("f32", "f64"):
            ratios = " | ".join(f"{times[name] / times[precision]:.1f}" if name in peers else "–" for name in makers)
            print(f"| `{method}` | {samples:,} | `{precision}` | {1e6 * times[precision]:,.0f} µs | {ratios} |")


if __name__ == "__main__":
    main()
