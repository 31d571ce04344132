"""Makes random models and records a run of each in MuJoCo, which the tests in `generated.rs` repeat.

There is a model for each feature alone, and some with a random third of the features. `python generate.py` rewrites
`generated.json`. With `--output FILE --seed K`, the tests read other models if `MOLLIFIER_GENERATED_RUNS` names FILE.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar
from xml.etree.ElementTree import Element, SubElement, tostring

import mujoco
import numpy as np

T = TypeVar("T")
STEPS = 8
INTEGRATORS = ["Euler", "RK4", "implicit", "implicitfast"]


class Builder:
    """A chain of bodies with a branch, and a free body beside it. Nothing collides, and no joint has a force."""

    def __init__(self, rng: np.random.Generator) -> None:
        self.rng, self.root, self.count = rng, Element("mujoco"), 0
        self.option, self.world = self.section("option"), self.section("worldbody")
        self.bodies: list[Element] = []
        self.joints: list[Element] = []
        self.sites = [self.site(self.world)]
        first = self.body(self.world, self.pick(["hinge", "slide", "free", "ball"]))
        second = self.body(first, "hinge", "slide")
        self.body(second, self.pick(["hinge", "ball"]))
        self.body(first, "hinge")
        self.body(self.world, "free")

    def section(self, tag: str) -> Element:
        found = self.root.find(tag)
        return SubElement(self.root, tag) if found is None else found

    def add(self, parent: Element, tag: str, **attributes: object) -> Element:
        return SubElement(parent, tag, {key: str(value) for key, value in attributes.items()})

    def name(self) -> str:
        self.count += 1
        return f"n{self.count}"

    def numbers(self, low: float, high: float, count: int = 1) -> str:
        return " ".join(f"{number:.3g}" for number in self.rng.uniform(low, high, count))

    def interval(self, size: float) -> str:
        return f"{self.numbers(-size, -size / 4)} {self.numbers(size / 4, size)}"

    def pick(self, choices: list[T]) -> T:
        return choices[self.rng.integers(len(choices))]

    def some(self, choices: list[T], count: int = 2) -> list[T]:
        return [choices[index] for index in self.rng.permutation(len(choices))[:count]]

    def pose(self, reach: float) -> dict[str, str]:
        return {"pos": self.numbers(-reach, reach, 3), "euler": self.numbers(-90, 90, 3)}

    def site(self, body: Element) -> str:
        return self.add(body, "site", name=self.name(), **self.pose(0.2)).attrib["name"]

    def body(self, parent: Element, *kinds: str) -> Element:
        body = self.add(parent, "body", name=self.name(), **self.pose(0.4))
        for kind in kinds:
            joint = self.add(body, "joint", name=self.name(), type=kind, axis=self.numbers(-1, 1, 3))
            self.joints.append(joint)
        self.add(body, "geom", type="box", size=self.numbers(0.04, 0.1, 3), contype=0, conaffinity=0, **self.pose(0.1))
        self.bodies.append(body)
        self.sites.append(self.site(body))
        return body

    def scalars(self) -> list[Element]:
        return [joint for joint in self.joints if joint.get("type") in ("hinge", "slide")]

    def scalar(self) -> str:
        return str(self.pick(self.scalars()).get("name"))

    def actuator(self, tag: str, **attributes: object) -> Element:
        if not {"joint", "jointinparent", "tendon", "site"} & attributes.keys():
            attributes["joint"] = self.scalar()
        return self.add(self.section("actuator"), tag, **{"gear": self.numbers(0.5, 1.5), **attributes})

    def servo(self, **attributes: object) -> Element:
        return self.actuator("position", kp=self.numbers(1, 5), kv=self.numbers(0.1, 0.5), **attributes)

    def fixed(self, **attributes: object) -> str:
        tendon = self.add(self.section("tendon"), "fixed", name=self.name(), **attributes)
        for joint in self.some(self.scalars()):
            self.add(tendon, "joint", joint=joint.get("name"), coef=self.numbers(-1, 1))
        return tendon.attrib["name"]

    def spatial(self, count: int = 3, /, **attributes: object) -> Element:
        tendon = self.add(self.section("tendon"), "spatial", name=self.name(), **attributes)
        for site in self.some(self.sites, count):
            self.add(tendon, "site", site=site)
        return tendon

    def elastic(self) -> dict[str, str]:
        return {"stiffness": self.numbers(5, 20), "damping": self.numbers(0.2, 1)}

    def softness(self, suffix: str = "") -> dict[str, str]:
        return {f"solref{suffix}": f"{self.numbers(0.03, 0.1)} 1", f"solimp{suffix}": f".8 .95 {self.numbers(0.01, 1)}"}


FEATURES: list[Callable[[Builder], None]] = []


def feature(add: Callable[[Builder], None]) -> Callable[[Builder], None]:
    FEATURES.append(add)
    return add


@feature
def springs(b: Builder) -> None:
    for joint in b.joints:
        joint.attrib |= b.elastic() | {"armature": b.numbers(0, 0.1)}
    b.pick(b.scalars()).attrib |= {"ref": b.numbers(-0.2, 0.2), "springref": b.numbers(-0.2, 0.2)}


@feature
def spring_dampers(b: Builder) -> None:
    for joint in b.some(b.joints):
        joint.set("springdamper", f"{b.numbers(0.1, 0.3)} {b.numbers(0.5, 1.5)}")


@feature
def joint_limits(b: Builder) -> None:
    for joint in b.some(b.scalars()):
        joint.attrib |= {"range": b.interval(0.01), "frictionloss": b.numbers(0, 0.3)} | b.softness("limit")


@feature
def fluid(b: Builder) -> None:
    b.option.attrib |= {"density": b.numbers(10, 500), "viscosity": b.numbers(0, 1), "wind": b.numbers(-1, 1, 3)}


@feature
def gravity_compensation(b: Builder) -> None:
    for body in b.some(b.bodies, 3):
        body.set("gravcomp", b.numbers(0.3, 1.5))
    for joint in b.some(b.scalars()):
        joint.attrib |= {"actuatorgravcomp": "true", "actuatorfrcrange": b.interval(3)}
    if b.rng.random() < 0.7:
        b.servo()


@feature
def frames(b: Builder) -> None:
    outer = b.add(b.pick(b.bodies), "frame", **b.pose(0.2))
    inner = b.add(outer, "frame", **b.pose(0.2))
    b.add(inner, "geom", type="capsule", size=0.03, fromto=b.numbers(-0.2, 0.2, 6), contype=0, conaffinity=0)
    b.sites.append(b.site(inner))
    body = b.body(outer)
    b.joints.append(b.add(b.add(body, "frame", **b.pose(0.1)), "joint", name=b.name(), type="hinge", pos=".1 0 0"))


@feature
def mass_bounds(b: Builder) -> None:
    b.section("compiler").attrib |= {"boundmass": "2", "boundinertia": ".005", "balanceinertia": "true"}
    b.add(b.pick(b.bodies), "body", **b.pose(0.2))
    b.add(b.pick(b.bodies), "inertial", mass=1, diaginertia=".01 .001 .03", **b.pose(0.1))


@feature
def shells(b: Builder) -> None:
    for kind in "sphere", "capsule", "cylinder", "box":
        shape = {"type": kind, "size": b.numbers(0.03, 0.2, 3), "contype": 0, "conaffinity": 0}
        b.add(b.pick(b.bodies), "geom", shellinertia="true", density=5, **shape, **b.pose(0.1))


@feature
def general_actuators(b: Builder) -> None:
    for _ in range(2):
        law = {
            "gaintype": "affine",
            "gainprm": b.numbers(-1, 1, 3),
            "biastype": "affine",
            "biasprm": b.numbers(-1, 0, 3),
        }
        b.actuator("general", ctrlrange=b.interval(1), forcerange=b.interval(1), **law)
    b.actuator("damper", kv=b.numbers(0.1, 1), ctrlrange="0 1")
    b.actuator("velocity", kv=b.numbers(0.1, 1))


@feature
def servos(b: Builder) -> None:
    joint = b.pick(b.scalars())
    joint.attrib |= {"range": joint.get("range", b.interval(30)), "actuatorfrcrange": b.interval(2)}
    b.actuator("position", joint=joint.get("name"), kp=5, dampratio=b.numbers(0.5, 1), inheritrange=b.numbers(0.5, 2))
    b.servo(joint=joint.get("name"), forcerange=b.interval(2))


@feature
def actuator_classes(b: Builder) -> None:
    main = b.add(b.section("default"), "default", **{"class": "outer"})
    laws: dict[str, dict[str, str]] = {
        "general": {"gainprm": "3", "biastype": "affine", "biasprm": ".1 -2 -.3", "dyntype": "filterexact"},
        "motor": {},
        "position": {"kp": "4", "dampratio": ".5"},
        "velocity": {"kv": ".4"},
        "intvelocity": {"kp": "2"},
        "cylinder": {"area": "2", "timeconst": ".1"},
    }
    for default in main, b.add(main, "default", **{"class": "inner"}):
        for tag in b.some(list(laws), b.pick([1, 2])):
            b.add(default, tag, **laws[tag])
    for tag in laws:
        b.actuator(tag, **{"class": "inner"})


@feature
def rotors(b: Builder) -> None:
    b.actuator("motor", armature=b.numbers(0.01, 0.1), damping=b.numbers(0.1, 1), group=b.pick([0, 2]))
    b.actuator("motor", joint=b.pick(b.joints).get("name"), armature=0.05, damping=0.3, gear=b.numbers(0.5, 1, 3))
    b.actuator("motor", tendon=b.fixed(), damping=b.numbers(0.1, 1))


@feature
def activations(b: Builder) -> None:
    for kind in "integrator", "filter", "filterexact":
        law = {"gaintype": "affine", "gainprm": b.numbers(-1, 1, 3), "actearly": b.pick(["true", "false"])}
        b.actuator("general", dyntype=kind, dynprm=b.numbers(0.01, 0.1), actrange=b.interval(0.4), **law)
    b.actuator("intvelocity", kp=3, kv=0.2, ctrlrange=b.interval(1))
    b.servo(timeconst=0.02, group=b.pick([0, 2]))


@feature
def disabled_groups(b: Builder) -> None:
    b.option.set("actuatorgroupdisable", "2 5")
    b.servo(group=2, forcerange=".1 1")
    b.servo(group=1)


@feature
def turning_transmissions(b: Builder) -> None:
    b.body(b.pick(b.bodies), "ball")
    for joint in b.joints[-1], b.pick([joint for joint in b.joints if joint.get("type") == "free"]):
        for kind in "joint", "jointinparent":
            b.servo(gear=b.numbers(-0.2, 0.2, 6), **{kind: joint.get("name")})
    b.actuator("intvelocity", joint=b.joints[-1].get("name"), gear=b.numbers(-0.03, 0.03, 3), kp=9)


@feature
def site_transmissions(b: Builder) -> None:
    b.actuator("motor", site=b.pick(b.sites[1:]), gear=b.numbers(-1, 1, 6))
    for gear in b.numbers(-1, 1, 6), f"0 0 0 {b.numbers(-0.2, 0.2, 3)}":
        site, reference = b.some(b.sites)
        b.actuator("position", site=site, refsite=reference, gear=gear, kp=2, dampratio=0.3)


@feature
def fixed_tendons(b: Builder) -> None:
    b.servo(tendon=b.fixed(**b.elastic()))
    b.fixed(springlength=b.interval(0.02), **b.elastic())


@feature
def tendon_force_limits(b: Builder) -> None:
    tendon = b.fixed(actuatorfrcrange=b.interval(2))
    b.servo(tendon=tendon, forcerange=b.interval(2))
    b.servo(tendon=tendon)


@feature
def spatial_tendons(b: Builder) -> None:
    tendon = b.spatial(**b.elastic())
    b.add(tendon, "pulley", divisor=2)
    for site in b.some(b.sites):
        b.add(tendon, "site", site=site)
    b.servo(tendon=b.spatial(2, springlength=b.numbers(0.1, 1), **b.elastic()).get("name"))


@feature
def cables(b: Builder) -> None:
    for _ in range(3):
        b.spatial(2, springlength=f"0 {b.numbers(0.1, 0.6)}", stiffness=10, damping=b.numbers(1, 5))


@feature
def wrapping(b: Builder) -> None:
    for kind in "sphere", "cylinder":
        for side in None, 0.3, 0.04:
            body, place = b.pick(b.bodies), b.rng.uniform(-0.1, 0.1, 3).round(2)
            shape = {"type": kind, "size": f"{b.numbers(0.1, 0.2)} .1", "mass": 0, "contype": 0, "conaffinity": 0}
            geom = b.add(
                body, "geom", name=b.name(), pos=" ".join(map(str, place)), euler=b.numbers(-90, 90, 3), **shape
            )
            tendon = b.spatial(2, **b.elastic())
            wrap = Element("geom", geom=geom.attrib["name"])
            tendon.insert(1, wrap)
            if side:
                position = " ".join(f"{x:.3g}" for x in place + b.rng.uniform(-side, side, 3))
                wrap.set("sidesite", b.add(body, "site", name=b.name(), pos=position).attrib["name"])


@feature
def tendon_limits(b: Builder) -> None:
    b.fixed(range=b.interval(0.01), margin=0.005, frictionloss=b.numbers(0, 0.3), **b.softness("limit"))
    b.spatial(2, range="0 .2", frictionloss=b.numbers(0, 0.3), **b.softness("limit"), **b.softness("friction"))


@feature
def couplings(b: Builder) -> None:
    first, second = (joint.get("name") for joint in b.some(b.scalars()))
    equality = b.section("equality")
    b.add(equality, "joint", joint1=first, joint2=second, polycoef=b.numbers(-0.3, 0.3, 5), **b.softness())
    tendons = {"tendon1": b.fixed(), "tendon2": b.spatial().get("name")}
    b.add(equality, "tendon", polycoef=b.numbers(-0.3, 0.3, 5), **tendons, **b.softness())


@feature
def connects(b: Builder) -> None:
    first, second = (body.get("name") for body in b.some(b.bodies))
    b.add(b.section("equality"), "connect", body1=first, body2=second, anchor=b.numbers(-0.2, 0.2, 3), **b.softness())
    b.add(b.section("equality"), "connect", site1=b.sites[0], site2=b.sites[5], active=b.pick(["true", "false"]))


@feature
def welds(b: Builder) -> None:
    first, second = (body.get("name") for body in b.some(b.bodies))
    ends: dict[str, object] = b.pick(
        [
            {"body1": first, "body2": second, "anchor": b.numbers(-0.2, 0.2, 3)},
            {"body1": first, "relpose": b.numbers(-0.3, 0.3, 7)},
            {"site1": b.sites[2], "site2": b.sites[5]},
        ]
    )
    b.add(b.section("equality"), "weld", torquescale=b.numbers(0.2, 1), **ends, **b.softness())


@feature
def mocap(b: Builder) -> None:
    holder = b.add(b.world, "body", name=b.name(), mocap="true", **b.pose(0.3))
    b.add(holder, "geom", size=0.1)
    b.add(b.body(holder, "hinge"), "geom", size=0.3, mass=1, friction=1.05)
    b.add(b.section("equality"), "weld", body1=holder.get("name"), body2=b.bodies[4].get("name"), **b.softness())


@feature
def contacts(b: Builder) -> None:
    b.option.attrib |= {"cone": b.pick(["pyramidal", "elliptic"]), "impratio": b.numbers(1, 5)}
    b.add(b.world, "geom", type="plane", size="1 1 1", pos="0 0 -.1", condim=1, **b.softness())
    # A contact takes the larger friction, which has no derivative at a tie.
    for body, friction in zip(b.some(b.bodies, 3), ["1.1 .08 .02", "1.2 .05 .04", "1.4 .03 .03"], strict=True):
        law = {"condim": b.pick([1, 3, 4, 6]), "friction": friction, **b.softness()}
        b.add(body, "geom", type=b.pick(["sphere", "capsule"]), size=".25 .1", mass=b.pick([0, 1]), **law)


@feature
def pairs(b: Builder) -> None:
    b.option.set("cone", b.pick(["pyramidal", "elliptic"]))
    apart = {"contype": 0, "conaffinity": 0}
    wall = b.add(b.world, "geom", name=b.name(), type="plane", size="1 1 1", pos="0 0 .5", **apart).get("name")
    for body in b.some(b.bodies):
        ball = b.add(body, "geom", name=b.name(), size=0.1, mass=0, **apart).get("name")
        law = {
            "condim": b.pick([3, 4, 6]),
            "friction": b.numbers(0.1, 1, 5),
            "solreffriction": b.pick(["0 0", ".05 1"]),
        }
        reach = {"margin": b.numbers(0, 0.3), "gap": b.numbers(-0.3, 0.1)}
        b.add(b.section("contact"), "pair", geom1=ball, geom2=wall, **law, **reach, **b.softness())


@feature
def gaps(b: Builder) -> None:
    # The ball is within the margin of each, and within the reach of the first only.
    for gap, x in (-0.05, 0.3), (-0.25, -0.3):
        b.add(b.bodies[4], "geom", size=0.1, pos=f"{x} 0 0", mass=0, contype=2, conaffinity=0, margin=0.3, gap=gap)
    holder = b.add(b.world, "body", pos=b.bodies[4].get("pos"))
    b.add(holder, "geom", size=0.1, contype=0, conaffinity=2, condim=1, priority=1, solref=".3 1")


def bracket(b: Builder, inertia: str) -> str:
    """A concave mesh. Its vertices are exact in single precision, to which MuJoCo rounds them."""
    outline = [(0, 0), (2, 0), (2, 1), (1, 1), (1, 3), (0, 3)]
    vertices = " ".join(f"{x / 16} {y / 16} {z / 16}" for z in (0, 1) for x, y in outline)
    base = [(0, 3, 1), (1, 3, 2), (0, 5, 3), (3, 5, 4)]
    faces = base + [(k + 6, j + 6, i + 6) for i, j, k in base]
    faces += [face for i, j in enumerate([1, 2, 3, 4, 5, 0]) for face in [(i, j, j + 6), (i, j + 6, i + 6)]]
    shape = {"vertex": vertices, "face": " ".join(map(str, np.ravel(faces))), "scale": b.pick(["1 1 1", "-1 2 1"])}
    return b.add(b.section("asset"), "mesh", name=b.name(), inertia=inertia, **shape).attrib["name"]


@feature
def mesh_inertias(b: Builder) -> None:
    for inertia in "legacy", "exact", "convex", "shell":
        shape = {"type": "mesh", "mesh": bracket(b, inertia), "density": 10 if inertia == "shell" else 1000}
        b.add(b.pick(b.bodies), "geom", contype=0, conaffinity=0, **shape, **b.pose(0.1))


@feature
def fitted_primitives(b: Builder) -> None:
    b.section("compiler").set("fitaabb", b.pick(["true", "false"]))
    mesh = bracket(b, "exact")
    for kind in "sphere", "capsule", "ellipsoid", "cylinder", "box":
        b.add(b.pick(b.bodies), "geom", type=kind, mesh=mesh, fitscale=0.9, contype=0, conaffinity=0, **b.pose(0.1))


@feature
def flags(b: Builder) -> None:
    names = ["spring", "damper", "actuation", "gravity", "clampctrl", "equality", "limit", "frictionloss", "eulerdamp"]
    b.add(b.option, "flag", **dict.fromkeys(b.some(names, 3), "disable"))


@feature
def as_saved(b: Builder) -> None:
    """The model goes through `MjSpec`."""


def record(features: list[Callable[[Builder], None]], integrator: str, rng: np.random.Generator) -> dict[str, Any]:
    builder = Builder(rng)
    builder.option.attrib |= {"integrator": integrator, "tolerance": "0", "iterations": "30"}
    for add in features:
        add(builder)
    text = tostring(builder.root, "unicode")
    if as_saved in features:
        spec = mujoco.MjSpec.from_string(text)
        spec.compiler.savecompiled = spec.compiler.savecanonical = bool(rng.integers(2))
        spec.compile()
        text = " ".join(spec.to_xml().split())
    text = text.replace('"', "'").replace(" />", "/>")
    model = mujoco.MjModel.from_xml_string(text)
    data = mujoco.MjData(model)
    data.qvel, data.act = rng.normal(0, 1, model.nv).round(2), rng.normal(0, 0.2, model.na).round(2)
    mujoco.mj_integratePos(model, data.qpos, rng.normal(0, 1, model.nv), 0.03)
    # No control is on the end of its range, where it has no derivative.
    controls = (rng.uniform(-1, 1, (STEPS, model.nu)).round(2) + 3e-5).round(5)
    start = {"qpos": data.qpos.tolist(), "qvel": data.qvel.tolist(), "act": data.act.tolist()}
    for control in controls:
        data.ctrl = control
        mujoco.mj_step(model, data)
    label = f"{' '.join(add.__name__ for add in features)} with {integrator}"
    return {
        "label": label,
        "text": text,
        **start,
        "ctrl": controls.tolist(),
        "end": [*data.qpos, *data.qvel, *data.act],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=Path(__file__).parent / "generated.json")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument(
        "--rounds", type=int, default=1, help="how many models of each feature; four try each integrator"
    )
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    runs = []
    for turn in range(arguments.rounds):
        mixes = [[add for add in FEATURES if rng.random() < 1 / 3] for _ in range(8)]
        for index, features in enumerate([[add] for add in FEATURES] + mixes):
            runs.append(record(features, INTEGRATORS[(index + turn) % len(INTEGRATORS)], rng))
    arguments.output.write_text("[\n" + ",\n".join(map(json.dumps, runs)) + "\n]\n")


if __name__ == "__main__":
    main()
