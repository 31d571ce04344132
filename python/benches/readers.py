"""Processor time and peak memory of each reader, for an input of a usual size and for one of ten times that size.

`python python/benches/readers.py mjcf` runs the rows whose names hold that word. Each input is written by one process
and read by another, so that the growth of the peak is the reader's own.
"""

import multiprocessing
import resource
import runpy
import sys
import tempfile
import textwrap
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

import mollifier
from mollifier import _native, rigid
from mollifier._staging import stage
from mollifier._structure import Layout

# It writes an input of some size to a path.
Writer = Callable[[int, Path], object]
# A first input of this size loads the code.
WARM_UP = 8


def python(lines: Callable[[int], Iterable[str]], before: str = "") -> Writer:
    def write(count: int, path: Path) -> None:
        body = textwrap.indent("\n".join(["total = 0.0", *lines(count), "return total"]), "    ")
        path.write_text(f"import numpy as np\n{before.format(count=count)}\ndef loss(x):\n{body}\n")

    return write


def ir(count: int, path: Path) -> None:
    lines = (f"%{k + 2} = add %{k + 1} %1" for k in range(count))
    path.write_text("\n".join(["inputs 1", "%0 = int 0", "%1 = input %0", *lines, f"yield %{count + 1}"]))


def mjcf(sections: Callable[[int, Path], str]) -> Writer:
    return lambda count, path: path.write_text(f"<mujoco>{sections(count, path.parent)}</mujoco>")


def each(count: int, template: str) -> str:
    return "\n".join(template.format(k=k, next=(k + 1) % count) for k in range(count))


BODY = "<body pos='{k} 0 0'><joint name='j{k}'/><geom size='.1' contype='0'/><site name='s{k}'/></body>"


def bodies(count: int, _: Path) -> str:
    return f"<worldbody>{each(count, BODY)}</worldbody>"


def includes(count: int, folder: Path) -> str:
    for k in range(count):
        (folder / f"{k}.xml").write_text(f"<mujoco><worldbody>{BODY.format(k=k)}</worldbody></mujoco>")
    return each(count, "<include file='{k}.xml'/>")


def replicates(count: int, _: Path) -> str:
    copied = each(count, "<replicate count='5' offset='0 1 0'><site name='s{k}-' pos='{k} 0 0'/></replicate>")
    tendons = each(count, "<spatial><site site='hook'/><site site='s{k}-'/></spatial>")
    return f"<worldbody><site name='hook' pos='0 0 1'/>{copied}</worldbody><tendon>{tendons}</tendon>"


def links(count: int, folder: Path) -> str:
    tendons = each(count, "<spatial stiffness='1'><site site='s{k}'/><site site='s{next}'/></spatial>")
    equalities = each(count, "<joint joint1='j{k}' joint2='j{next}'/>")
    return f"{bodies(count, folder)}<tendon>{tendons}</tendon><equality>{equalities}</equality>"


def mesh(points: Callable[[Any], Any]) -> Callable[[int, Path], str]:
    """`points` takes numbers from 0 to 1. Each vertex is a corner of the hull, which the geom's mass needs."""

    def sections(count: int, folder: Path) -> str:
        np.savetxt(folder / "m.obj", np.transpose(points(np.arange(count) / count)), "v %.9f %.9f %.9f")
        return "<asset><mesh file='m.obj'/></asset><worldbody><body><geom type='mesh' mesh='m'/></body></worldbody>"

    return sections


def globe(share: Any) -> Any:
    angle = 2.4 * np.arange(len(share))
    radius = 2 * np.sqrt(share * (1 - share))
    return radius * np.cos(angle), radius * np.sin(angle), 2 * share - 1


def cylinder(share: Any) -> Any:
    return np.cos(4 * np.pi * share), np.sin(4 * np.pi * share), share < 0.5


def terrain(count: int, _: Path) -> str:
    heights = " ".join(f"{height:.4f}" for height in np.sin(np.arange(count)))
    field = f"<hfield name='h' nrow='{count // 4}' ncol='4' size='1 1 1 1' elevation='{heights}'/>"
    return f"<asset>{field}</asset><worldbody><geom type='hfield' hfield='h'/></worldbody>"


def search(count: int, path: Path) -> None:
    running = mollifier.Search(np.zeros(count), sigma=1, method="adam", rate=0.1, samples=32)
    for _ in range(4):
        values = [np.abs(x - 1).sum() for x in running.ask()]
        running.tell(range(len(values)), values)
    running.save(path)


ROWS: dict[str, tuple[int, str, Writer]] = {
    "branchy: statements": (200, ".py", python(lambda n: (f"total = total / 2 + x[0] * {k}" for k in range(n)))),
    "branchy: branches, each with a variable": (
        50,
        ".py",
        python(lambda n: (f"v{k} = x[0] - {k}\nif v{k} > 0: total += v{k}" for k in range(n))),
    ),
    "branchy: loops": (20, ".py", python(lambda n: ["for k in range(50): total = total / 2 + x[0]"] * n)),
    "branchy: arrays written at the sample's index": (
        5,
        ".py",
        python(lambda n: ["a = np.zeros(20)\na[int(x[0])] = x[1]\ntotal += a[3]"] * n),
    ),
    "branchy: objects in a list": (
        50,
        ".py",
        python(
            lambda n: [
                f"things = [Thing(k) for k in range({n})]",
                "for thing in things:\n if thing.value > x[0]: thing.value = x[1]",
                "total = sum(thing.value for thing in things)",
            ],
            "class Thing:\n def __init__(self, value): self.value = value",
        ),
    ),
    "branchy: numbers of data": (
        50_000,
        ".py",
        python(lambda _: ["for v in DATA: total += abs(v - x[0])"], "DATA = np.arange({count}) / 7"),
    ),
    "ir: instructions": (20_000, ".ir", ir),
    "mjcf: bodies": (100, ".xml", mjcf(bodies)),
    "mjcf: included files": (99, ".xml", mjcf(includes)),
    "mjcf: replicates, each with a tendon": (100, ".xml", mjcf(replicates)),
    "mjcf: tendons and equalities": (100, ".xml", mjcf(links)),
    "mjcf: vertices of a globe": (5000, ".xml", mjcf(mesh(globe))),
    "mjcf: vertices of a cylinder": (2000, ".xml", mjcf(mesh(cylinder))),
    "mjcf: points of a height field": (100_000, ".xml", mjcf(terrain)),
    "saved search: inputs": (1000, ".json", search),
}


def reader(path: Path, count: int) -> Callable[[], object]:
    if path.suffix == ".py":
        loss = runpy.run_path(str(path))["loss"]
        return lambda: _native.Program(stage(loss, Layout.of(np.zeros(2))[0]).text)
    if path.suffix == ".ir":
        return lambda: _native.Program(path.read_text())
    if path.suffix == ".xml":
        return lambda: rigid.Model.load(path)
    return lambda: mollifier.Search.load(path, np.zeros(count), sigma=1, samples=32)


def path_of(name: str, count: int, folder: Path) -> Path:
    return folder / str(count) / f"input{ROWS[name][1]}"


def write(name: str, count: int, folder: Path) -> None:
    path = path_of(name, count, folder)
    path.parent.mkdir()
    ROWS[name][2](count, path)


def peak_mebibytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2 ** (20 if sys.platform == "darwin" else 10)


def measure(name: str, count: int, folder: Path) -> str:
    reader(path_of(name, WARM_UP, folder), WARM_UP)()
    read = reader(path_of(name, count, folder), count)
    peak = peak_mebibytes()
    start = time.process_time()
    read()
    return f"{1e3 * (time.process_time() - start):,.1f} ms, {peak_mebibytes() - peak:.1f} MiB"


def apart(work: Callable[..., Any], *arguments: object) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(work, *arguments).result()


if __name__ == "__main__":
    print("| Input | Usual size | Time, memory | At ten times the size |\n|---|---|---|---|")
    for name, (usual, *_) in ROWS.items():
        if all(word in name for word in sys.argv[1:]):
            with tempfile.TemporaryDirectory() as folder:
                for count in WARM_UP, usual, 10 * usual:
                    apart(write, name, count, Path(folder))
                cells = [apart(measure, name, count, Path(folder)) for count in (usual, 10 * usual)]
            print(f"| {name} | {usual:,} | {' | '.join(cells)} |", flush=True)
