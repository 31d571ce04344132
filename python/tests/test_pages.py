"""The player and the report, in a real browser. `MOLLIFIER_BROWSER` names a Chromium that is not on the path."""

import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, Literal

import mujoco
import numpy as np
import pytest
from playwright.sync_api import Browser, Dialog, Frame, Page, sync_playwright

import mollifier
from mollifier import rigid

Show = Callable[..., Page]

MARKUP = "</script><img src=x onerror=alert(1)><!-- \"a\" & 'b'"
PHONE = 360
# The mesh is a letter L, 0.4 long and high, whose hull would fill the notch.
MODEL = """<mujoco><option timestep="0.01"/>
<asset>
  <material name="green" rgba="0 1 0 1"/>
  <hfield name="ramp" nrow="2" ncol="2" size="0.3 0.3 0.4 0.1" elevation="0 1 0 1"/>
  <mesh name="letter" vertex="0 0 0  .4 0 0  .4 0 .1  .1 0 .1  .1 0 .4  0 0 .4  0 .1 0  .4 .1 0  .4 .1 .1  .1 .1 .1
      .1 .1 .4  0 .1 .4" face="0 1 2  0 2 3  0 3 4  0 4 5  6 8 7  6 9 8  6 10 9  6 11 10  0 7 1  0 6 7  1 8 2  1 7 8
      2 9 3  2 8 9  3 10 4  3 9 10  4 11 5  4 10 11  5 6 0  5 11 6"/>
</asset>
<worldbody>
  <geom name="floor" type="plane" size="1 1 1" pos="0 0 -0.1"/>
  <geom name="ramp" type="hfield" hfield="ramp" pos="0.9 0 0"/>
  <body name="letter" pos="-1 0 0.2"><joint axis="0 1 0"/>
    <geom name="letter" type="mesh" mesh="letter" material="green"/>
    <geom name="collider" size="0.05" pos="0.3 0 0.3" group="3"/></body>
  <body name="NAME" pos="0 0 0.6"><freejoint/><geom name="rod" type="capsule" size="0.05 0.2" rgba="1 0 0 1"/>
    <geom name="brick" type="box" size="0.1 0.05 0.03" pos="0 0 0.35" euler="0 30 0"/>
    <body pos="0.25 0 0"><joint type="ball"/><geom name="drum" type="cylinder" size="0.05 0.1"/>
      <geom name="egg" type="ellipsoid" size="0.04 0.06 0.09" pos="0 0 -0.25"/></body></body>
</worldbody></mujoco>""".replace("NAME", MARKUP.replace("&", "&amp;").replace("<", "&lt;").replace('"', "&quot;"))


@pytest.fixture(scope="module")
def browser() -> Iterator[Browser]:
    path = os.environ.get("MOLLIFIER_BROWSER") or shutil.which("chromium")
    if not path:
        pytest.skip("there is no Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser: Browser, tmp_path: Path) -> Iterator[Show]:
    """Opens some HTML, which must then raise no error or dialog, and load no other file."""
    context = browser.new_context(offline=True)
    path = tmp_path / "page.html"
    faults: list[object] = []

    def dismiss(dialog: Dialog) -> None:
        faults.append(dialog)
        dialog.dismiss()

    def opened(html: str, width: int = 900, theme: Literal["light", "dark"] = "light") -> Page:
        path.write_text(html, encoding="utf-8")
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", dismiss)
        page.on("request", lambda request: None if request.url == path.as_uri() else faults.append(request))
        page.set_viewport_size({"width": width, "height": 640})
        page.emulate_media(color_scheme=theme)
        page.goto(path.as_uri())
        return page

    yield opened
    context.close()
    assert faults == []


@pytest.fixture(scope="module")
def model() -> rigid.Model:
    return rigid.Model.parse(MODEL)


def motion(model: rigid.Model) -> Any:
    """101 states, in which the letter turns, and the rod rises and rolls."""
    qpos = np.tile(model.qpos, (101, 1))
    qpos[:, [0, 3, 6, 9]] += np.linspace(0, 1, 101)[:, None] * [-0.8, 0.3, 0.5, 0.3]
    return qpos


def geoms_at(page: Page | Frame, points: Any) -> Any:
    """The name of the geom that the picture has at each point of the world."""
    script = """points => (draw(false), points.map(point => {
        const [x, y] = stage.lens.project(point);
        return stage.geomAt(x / stage.ratio, y / stage.ratio)?.name ?? null;
    }))"""
    return page.evaluate(script, np.asarray(points, float).tolist())


def test_the_picture_has_each_geom_where_mujoco_has_it(show: Show, model: rigid.Model) -> None:
    page = show(rigid.play(model, motion(model)).html())
    page.select_option("#view", "0,2")
    page.click("#out")
    theirs = mujoco.MjModel.from_xml_string(MODEL)
    data = mujoco.MjData(theirs)

    def name(x: float, z: float) -> Any:
        """What a ray of MuJoCo's meets first. Its groups leave out the hidden geom."""
        found = np.zeros(1, np.int32)
        mujoco.mj_ray(theirs, data, [x, -5, z], [0, 1, 0], np.array([1, 1, 1, 0, 0, 0], np.uint8), True, -1, found)
        return theirs.geom(found[0]).name if found[0] >= 0 else None

    for step in 0, 100:
        page.fill("#time", str(step))
        assert page.inner_text("#clock").split() == f"{step / 100:.3f} s, step {step} of 100".split()
        data.qpos = motion(model)[step]
        mujoco.mj_forward(theirs, data)
        grid = [(x, z) for x in np.arange(-1.2, 0.95, 0.017) for z in np.arange(0.003, 1.2, 0.017)]
        # Within a pixel of an edge, either side is right.
        around = [{name(x + dx, z + dz) for dx in (-0.004, 0.004) for dz in (-0.004, 0.004)} for x, z in grid]
        seen = geoms_at(page, [(x, 0, z) for x, z in grid])
        assert set(seen) == {None, "ramp", "letter", "rod", "brick", "drum", "egg"}
        assert [(at, ours) for at, ours, names in zip(grid, seen, around, strict=True) if ours not in names] == []


def test_colours_and_hidden_geoms(show: Show, model: rigid.Model) -> None:
    page = show(rigid.play(model, model.qpos).html())
    page.select_option("#view", "0,2")
    assert geoms_at(page, [(-0.7, 0, 0.5)]) == [None] and page.is_disabled("#play")
    page.check("#all")
    assert geoms_at(page, [(-0.7, 0, 0.5)]) == ["collider"]
    colour = "point => [...stage.context.getImageData(...stage.lens.project(point).slice(0, 2), 1, 1).data].slice(0, 3)"
    assert np.sign(page.evaluate(colour, [-0.8, 0, 0.22])).tolist() == [0, 1, 0]
    assert np.sign(page.evaluate(colour, [0, 0, 0.45])).tolist() == [1, 0, 0]


def test_it_plays_in_a_notebook_on_a_phone_and_names_stay_text(show: Show, model: rigid.Model) -> None:
    player = rigid.play(model, motion(model), name=MARKUP, timestep=0.002)
    frame = show(f"<body style='margin: 0'>{player._repr_html_()}", PHONE, "dark").frames[1]
    assert frame.title() == frame.inner_text("h1") == MARKUP and frame.locator("img").count() == 0
    assert frame.locator("#names span").all_text_contents() == ["letter", MARKUP, "drum"]
    assert frame.evaluate("document.documentElement.scrollWidth") == PHONE
    assert frame.evaluate("getComputedStyle(document.body).backgroundColor") == "rgb(22, 24, 28)"
    before = frame.evaluate("controls.canvas.toDataURL()")
    frame.click("#play")
    frame.locator("#clock", has_text="0.2000 s, step 100 of 100").wait_for()
    assert frame.inner_text("#play") == "Play" and frame.evaluate("draw(false), controls.canvas.toDataURL()") != before


def test_a_sample_that_diverged_plays_up_to_there(show: Show, model: rigid.Model) -> None:
    batch = np.stack([motion(model)] * 3)
    batch[1, 40:] = np.nan
    batch[2] = np.inf
    page = show(rigid.play(model, batch).html())
    assert page.locator("#track option").all_text_contents() == ["sample 0", "sample 1 (ends early)"]
    page.select_option("#track", index=1)
    assert page.get_attribute("#time", "max") == "39"
    assert "at step 40 qpos[0] is NaN" in page.inner_text("#notes") and "Sample 2 is left out" in page.inner_text(
        "#notes"
    )


def test_what_is_too_large_is_thinned_out_and_says_so(show: Show) -> None:
    x, y = (grid.ravel() for grid in np.mgrid[:240, :240])
    vertices = " ".join(map(str, np.c_[x, y, (x - 120) ** 2 // 200].ravel()))
    corners = (240 * x + y)[(x < 239) & (y < 239), None]
    faces = " ".join(map(str, (corners + [0, 240, 241, 0, 241, 1]).ravel()))
    model = rigid.Model.parse(f"""<mujoco><asset><hfield name="field" nrow="301" ncol="3" size="1 1 1 1"/>
        <mesh name="sheet" scale=".001 .001 .001" inertia="shell" vertex="{vertices}" face="{faces}"/></asset>
        <worldbody><geom type="hfield" hfield="field" contype="0" conaffinity="0"/>
        <body><joint/><geom name="sheet" type="mesh" mesh="sheet"/></body></worldbody></mujoco>""")
    page = show(rigid.play(model, np.zeros((70, 5001, 1))).html())
    for note in "first 64 of 70 samples", "One step in 4", "3 × 201 of its points", "without details under":
        assert note in page.inner_text("#notes")
    page.select_option("#view", "0,1")
    page.fill("#time", page.get_attribute("#time", "max") or "")
    assert "step 5000 of 5000" in page.inner_text("#clock")
    assert geoms_at(page, [(0.01, 0.01, 0), (0.23, 0.23, 0), (0.25, 0.1, 0)]) == ["sheet", "sheet", ""]


def test_the_command_writes_the_same_page(tmp_path: Path) -> None:
    main = "import sys, mollifier._command as command; sys.exit(command.main())"
    subprocess.run([sys.executable, "-c", main, "rollout", "hop", "--html", tmp_path / "hop.html"], check=True)
    assert (tmp_path / "hop.html").read_text(encoding="utf-8") == mollifier.Problem.built_in("hop").play().html()
    # Its loss wants the trunk far, and at no place.
    assert '"targets":[]' in (tmp_path / "hop.html").read_text(encoding="utf-8")


def test_results_and_tensors_can_be_played(model: rigid.Model) -> None:
    import jax
    import torch

    qpos = motion(model).astype(np.float32)
    pages = {rigid.play(model, states).html() for states in (qpos, qpos.tolist(), jax.numpy.asarray(qpos))}
    assert pages == {rigid.play(model, torch.tensor(qpos, requires_grad=True)).html()}
    for result in rigid.Case(model, np.zeros((3, 0))).trajectory(), rigid.rollout(model, np.zeros((2, 3, 0))):
        assert rigid.play(model, result).html() == rigid.play(model, result.qpos).html()


def test_slips_are_named(model: rigid.Model, tmp_path: Path) -> None:
    slips: list[tuple[str, Callable[[], object]]] = [
        (r"shape \(5, 3\), but shape \(states, 12\) or", lambda: rigid.play(model, np.zeros((5, 3)))),
        ("has no states", lambda: rigid.play(model, np.zeros((0, 12)))),
        ("cannot be drawn: `qpos.* is a quaternion of zero", lambda: rigid.play(model, np.zeros(12))),
        ("timestep must be a positive number", lambda: rigid.play(model, model.qpos, timestep=0)),
        ("`step` has no rigid bodies", mollifier.Problem.built_in("step").play),
    ]
    for message, slip in slips:
        with pytest.raises(mollifier.Error, match=message):
            slip()
    with pytest.raises(OSError, match="cannot be written"):
        rigid.play(model, model.qpos).save(tmp_path / "no folder" / "page.html")


@pytest.fixture(scope="module")
def report() -> str:
    small: Any = {"estimators": ["crisp", "score"], "samples": [16, 64], "runs": 3, "optimized_runs": 0}
    page = mollifier.report(mollifier.Problem.built_in("push"), name=MARKUP, budget=600, **small)
    page.add(mollifier.Problem.built_in("triangle"), samples=[16, 256], runs=3, optimized_runs=1)
    return page.html()


# What is wrong with the layout of a report, as sentences.
LAYOUT_FAULTS = """() => {
    document.querySelectorAll("details").forEach(details => details.open = true);
    const box = element => element.getBoundingClientRect();
    const faults = document.documentElement.scrollWidth > innerWidth ? ["the page scrolls sideways"] : [];
    for (const cell of document.querySelectorAll("td, th")) {
        if (box(cell).right > box(cell.closest(".table")).right + 1) faults.push(`${cell.textContent} sticks out`);
    }
    for (const chart of document.querySelectorAll(".chart")) {
        const texts = [...chart.querySelectorAll("text")], {left, right} = box(chart);
        for (const [index, text] of texts.entries()) {
            const own = box(text), {a, b} = text.getScreenCTM();
            const overlaps = other => Math.min(own.right, other.right) - Math.max(own.left, other.left) > 3
                && Math.min(own.bottom, other.bottom) - Math.max(own.top, other.top) > 5;
            const pixels = parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
            if (pixels < 11) faults.push(`${text.textContent} is small`);
            if (own.left < left - 2 || own.right > right + 2) faults.push(`${text.textContent} is cut`);
            if (texts.slice(0, index).map(box).some(overlaps)) faults.push(`${text.textContent} covers other text`);
        }
    }
    return faults;
}"""


@pytest.mark.parametrize("width", [PHONE, 800, 1280])
def test_the_report_can_be_read(show: Show, report: str, width: int) -> None:
    assert show(report, width).evaluate(LAYOUT_FAULTS) == []


def test_the_report_tells_series_apart_and_shows_the_robot(show: Show, report: str) -> None:
    page = show(report, theme="dark")
    assert page.title() == f"{MARKUP} and triangle: a mollifier report" and page.locator("img").count() == 0
    assert page.evaluate("getComputedStyle(document.querySelector('text')).fill") == "rgb(232, 232, 232)"
    errors = page.locator("#section-2 .error")
    names = errors.locator("tbody").first.locator("th").all_text_contents()
    assert len(names) >= 11 and all(name in "".join(errors.locator("text").all_text_contents()) for name in names)
    # Plain AD gives 0 in several ways here, so their errors are equal. Yet each marker can be pointed at.
    errors.locator(".chart").scroll_into_view_if_needed()
    covered = """figure => [...figure.querySelectorAll("title")].filter(({parentNode: marker}) => {
        const {x, y, width, height} = marker.getBoundingClientRect();
        return document.elementFromPoint(x + width / 2, y + height / 2) !== marker;
    }).map(title => title.textContent)"""
    assert errors.evaluate(covered) == [] and errors.locator("title", has_text="crisp: 1 at a cost of 4").count() == 1

    robot = page.locator("#section-1 .trajectories")
    assert {"finger", "puck"} <= set(robot.locator("text").all_text_contents())
    assert "The loss is about: puck." in robot.inner_text() and "target" in robot.locator(".legend").inner_text()
    assert page.frames[1].locator("#names span").all_text_contents() == ["◆ puck", "finger"]
    assert page.frames[1].locator("#track option").count() == robot.locator(".chart").count() == 5
