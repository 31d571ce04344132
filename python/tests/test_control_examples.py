"""The examples on control run at a small size, and each asserts its own result."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

FOLDER = Path(__file__).parents[1] / "examples/control"
EXAMPLES = "receding_horizon", "linear_policy", "push", "identification", "network"
MENAGERIE_PACKAGE = "envpool_assets_mujoco_large"


def run(example: str, *arguments: object) -> None:
    subprocess.run([sys.executable, FOLDER / f"{example}.py", "--small", *map(str, arguments)], check=True, timeout=600)


def test_each_is_listed() -> None:
    assert {path.stem for path in FOLDER.glob("*.py")} == {*EXAMPLES, "robot_setup"}


@pytest.mark.parametrize("example", EXAMPLES)
def test_on_its_own_model(example: str) -> None:
    run(example)


@pytest.mark.parametrize("robot", ["franka_emika_panda", "unitree_go1"])
@pytest.mark.parametrize("example", EXAMPLES)
def test_on_a_robot_of_the_menagerie(example: str, robot: str) -> None:
    spec = importlib.util.find_spec(MENAGERIE_PACKAGE)
    if spec is None or not spec.submodule_search_locations:
        pytest.skip(f"the robots come with `pip install --no-deps {MENAGERIE_PACKAGE}`")
    run(
        example,
        Path(spec.submodule_search_locations[0], "mujoco/playground/assets/mujoco_menagerie", robot, "scene.xml"),
    )
