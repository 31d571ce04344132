"""Rewrites `contacts.json`: runs of MuJoCo in which shapes meet, which the tests in `contacts.rs` repeat."""

import itertools
import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import mujoco
import numpy as np
from numpy.typing import ArrayLike

STEPS = 500


def numbers(values: ArrayLike) -> str:
    return " ".join(f"{number:.4g}" for number in np.ravel(values))


def brick(name: str, *half_sizes: float) -> str:
    return f"<mesh name='{name}' vertex='{numbers(list(itertools.product(*[(-x, x) for x in half_sizes])))}'/>"


TURNS = [k * math.tau / 12 for k in range(12)]
CAN = np.round([[0.04 * math.cos(turn), 0.04 * math.sin(turn), z] for z in (-0.05, 0.05) for turn in TURNS], 6)
HEIGHTS = np.random.default_rng(0).integers(0, 10, 100)
ASSETS = {
    "can": f"<mesh name='can' vertex='{numbers(CAN)}'/>",
    "brick": brick("brick", 0.06, 0.04, 0.02),
    "slab": brick("slab", 0.5, 0.5, 0.02),
    "level": "<hfield name='level' nrow='5' ncol='5' size='.5 .5 .1 .1'/>",
    "rough": f"<hfield name='rough' nrow='10' ncol='10' size='.5 .5 .01 .1' elevation='{numbers(HEIGHTS)}'/>",
}
# Each with the height of its middle over what it lies on.
SHAPES = {
    "cube": ("type='box' size='.03 .03 .03'", 0.03),
    "plate": ("type='box' size='.08 .06 .001'", 0.001),
    "cylinder": ("type='cylinder' size='.04 .05'", 0.05),
    "coin": ("type='cylinder' size='.04 .001'", 0.001),
    "can": ("type='mesh' mesh='can'", 0.05),
    "brick": ("type='mesh' mesh='brick'", 0.02),
    "ball": ("size='.04'", 0.04),
    "capsule": ("type='capsule' size='.02 .05' euler='90 0 0'", 0.02),
    "roller": ("type='cylinder' size='.03 .05' euler='90 0 0'", 0.03),
    "pebble": ("type='ellipsoid' size='.06 .04 .02'", 0.02),
}
ROLLING = ["ball", "capsule", "roller", "pebble"]
TABLE = "<geom type='box' size='.5 .5 .02' pos='0 0 -.02'/>"
LEVEL_BASES = {
    "a plane": "<geom type='plane' size='1 1 1'/>",
    "a box": TABLE,
    "a mesh": "<geom type='mesh' mesh='slab' pos='0 0 -.02'/>",
    "a cylinder": "<geom type='cylinder' size='.6 .02' pos='0 0 -.02'/>",
    "a level field": "<geom type='hfield' hfield='level'/>",
}


def free(shape: str, x: float, y: float, lift: float, euler: str = "0 0 17") -> str:
    geom, height = SHAPES[shape]
    # A contact takes the larger friction, which has no derivative at a tie.
    geom += f" friction='{1.1 + lift:.4f}'"
    return f"<body pos='{numbers([x, y, height + lift])}' euler='{euler}'><freejoint/><geom {geom}/></body>"


def spread(shapes: list[str]) -> str:
    return "".join(free(shape, k % 4 * 0.21 - 0.31, k // 4 * 0.23 - 0.22, 0.001) for k, shape in enumerate(shapes))


def stack(shape: str, x: float, twist: float) -> str:
    rise = 2 * SHAPES[shape][1] + 0.0005
    return "".join(free(shape, x + 0.004 * k, 0, 0.0005 + rise * k, f"0 0 {twist * k}") for k in range(3))


def resting() -> Iterator[tuple[str, str, str]]:
    """Scenes that come to rest at MuJoCo's heights, though their contacts may be other ones."""
    for name, base in LEVEL_BASES.items():
        yield f"all shapes on {name}", base + spread(list(SHAPES)), ""
    flat = [shape for shape in SHAPES if shape not in ROLLING]
    yield "flat shapes on a slope", f"<frame euler='8 5 0'>{TABLE}{spread(flat)}</frame>", ""
    yield "flat shapes on a rough field", "<geom type='hfield' hfield='rough' pos='0 0 -.01'/>" + spread(flat), ""
    for shapes in flat[:3], flat[3:]:
        stacks = "".join(stack(shape, 0.3 * k - 0.3, 20) for k, shape in enumerate(shapes))
        yield f"stacks of {', '.join(shapes)}", TABLE + stacks, ""
    # In MuJoCo, the plate does not come to rest there.
    overhanging = [free(shape, 0.485, 0.17 * k - 0.43, 0.001) for k, shape in enumerate(flat) if shape != "plate"]
    yield "flat shapes over an edge", TABLE + "".join(overhanging), ""


def following() -> Iterator[tuple[str, str, str]]:
    """Scenes whose contacts are MuJoCo's."""
    dropped = ["cube", "plate", "capsule", "roller"]
    bodies = "".join(free(shape, 0.2 * k - 0.3, 0, 0.002, ".5 .3 17") for k, shape in enumerate(dropped))
    yield "primitives that land askew on a box", TABLE + bodies, ""
    rod = "<geom type='capsule' size='.05 {}' euler='0 90 0'/>"
    for x, half in (0.1, 0.3), (0.02, 0.1), (-0.03, 0.4):
        upper = f"<body pos='{x} 0 .1'><joint type='slide'/><joint axis='0 1 0'/>{rod.format(half)}</body>"
        yield f"parallel capsules at {x}", rod.format(0.3) + upper, ""
    field = "<geom type='hfield' hfield='level'/>"
    yield "a ball under a field", field + free("ball", 0.1, 0.2, -0.3), ""
    # The arm's middle stays where it is, so only its turn can wake the pair.
    arm = "<body><joint stiffness='9' springref='120'/><geom type='box' size='.5 .02 .02'/></body>"
    puck = "<body pos='0 .4 0'><joint type='slide' axis='1 0 0'/><geom size='.03'/></body>"
    yield "an arm that swings into a ball", arm + puck, ""
    # So many that a sweep chooses the pairs.
    bead = "<body pos='{:.2f} 0 0'><joint type='slide' axis='1 0 0' damping='{}'/><geom size='.01'/></body>"
    beads = "".join(bead.format(0.1 * k, 0.1 if k % 5 == 0 else 0) for k in range(50))
    yield "beads that catch up with each other", beads, "<option gravity='1 0 0'/>"


def record(label: str, world: str, head: str) -> dict[str, Any]:
    assets = "".join(text for name, text in ASSETS.items() if f"='{name}'" in world)
    text = f"<mujoco>{head}<option tolerance='1e-30'/><asset>{assets}</asset><worldbody>{world}</worldbody></mujoco>"
    model = mujoco.MjModel.from_xml_string(text)
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data, STEPS)
    return {"label": label, "text": text, "steps": STEPS, "qpos": data.qpos.round(11).tolist()}


def main() -> None:
    lists = [
        f'"{scenes.__name__}": [\n' + ",\n".join(json.dumps(record(*scene)) for scene in scenes()) + "\n]"
        for scenes in (resting, following)
    ]
    Path(__file__).with_suffix(".json").write_text("{" + ", ".join(lists) + "}\n")


if __name__ == "__main__":
    main()
