"""Times a clean release build, and the rebuild after an edit of a small loss, at some commits, and prints a table.

It needs git, cargo and a Unix. Each commit is built in a folder of its own, with no compiler cache.
"""

import argparse
import os
import re
import resource
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parent.parent
# A rebuild is short, so it is timed this often and the least time counts.
EDITS = 3

MANIFEST = """\
[package]
name = "user"
version = "0.0.0"
edition = "2024"

[dependencies]
mollifier = { path = ".." }
"""

PROGRAM = """\
use mollifier::{Backend, Real, Smoothing, Vec2, branchy, program};

#[branchy]
fn shot<B: Backend>(x: &[Real<B>]) -> Real<B> {
    let mut position = Vec2::new(-0.86, -0.36);
    let mut velocity = Vec2::new(x[0], x[1]);
    for _ in 0..STEPS {
        position += velocity * 0.018;
        if position.x.abs() > 0.96 {
            position.x = position.x.clamp(-0.96, 0.96);
            velocity.x *= -0.92;
        }
        if position.y.abs() > 0.54 {
            position.y = position.y.clamp(-0.54, 0.54);
            velocity.y *= -0.92;
        }
        for (center, radius) in [([-0.25, -0.08], 0.16), ([0.08, 0.22], 0.17), ([0.38, -0.16], 0.15)] {
            if (position - center).norm_squared() < radius * radius {
                let normal = (position - center).normalize();
                position = normal * radius + center;
                velocity -= normal * (1.92 * velocity.dot(normal).min(0.0));
            }
        }
    }
    (position - [0.78, 0.3]).norm_squared()
}

fn main() -> mollifier::Result<()> {
    println!("{}", Smoothing::gaussian(0.1).estimate(&program!(shot), &[2.0, 1.0])?);
    Ok(())
}
"""


class Times(NamedTuple):
    clean: float
    edit: float


def children_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def build(tree: Path, *flags: str) -> float:
    """The CPU seconds of a release build, the system's included."""
    environment = os.environ | {"RUSTC_WRAPPER": "", "CARGO_TARGET_DIR": str(tree / "target")}
    before = children_seconds()
    subprocess.run(["cargo", "build", "--release", "--offline", *flags], cwd=tree, env=environment, check=True)
    return children_seconds() - before


def export(commit: str, tree: Path) -> None:
    tree.mkdir(parents=True)
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, stdout=subprocess.PIPE, check=True).stdout
    subprocess.run(["tar", "-x"], cwd=tree, input=archive, check=True)
    subprocess.run(["cargo", "fetch", "--locked"], cwd=tree, check=True)


def add_user(tree: Path) -> None:
    """Adds a user's crate. As a member of the workspace, it links the library that is already built."""
    (tree / "user/src").mkdir(parents=True)
    (tree / "user/Cargo.toml").write_text(MANIFEST)
    manifest = tree / "Cargo.toml"
    manifest.write_text(re.sub(r"members = \[", 'members = ["user", ', manifest.read_text()))


def edit(tree: Path, steps: int) -> float:
    (tree / "user/src/main.rs").write_text(PROGRAM.replace("STEPS", str(steps)))
    # A user's crate has cargo's default, and not this workspace's profile.
    return build(tree, "--config", "profile.release.package.user.codegen-units=16")


def measure(commit: str, tree: Path) -> Times:
    export(commit, tree)
    clean = build(tree)
    add_user(tree)
    return Times(clean, min(edit(tree, 96 + count) for count in range(EDITS)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commits", nargs="*", default=["HEAD"], help="the first is the base of the ratios")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="build in this folder, and leave it there")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (args.keep or Path(scratch)).resolve()
        times = [measure(commit, folder / str(index)) for index, commit in enumerate(args.commits)]
    base = times[0]
    print("| Commit | Clean build | Ratio | Edit of a small loss | Ratio |\n|---|--:|--:|--:|--:|")
    for commit, (clean, edited) in zip(args.commits, times, strict=True):
        print(f"| {commit} | {clean:.0f} s | {clean / base.clean:.2f} | {edited:.1f} s | {edited / base.edit:.2f} |")


if __name__ == "__main__":
    main()
