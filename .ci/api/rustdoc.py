"""Rustdoc's JSON for `mollifier` and the crates of its workspace that it is built from."""

import json
import os
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

FACADE = "mollifier"

Json = Any
# The path at which an item is defined, and its kind. Unlike an id, it is the same in the JSON of every crate.
Key = tuple[str, str]


@dataclass(frozen=True)
class Item:
    """An entry of one crate's index. The ids in it mean something only in that crate."""

    crate: Json
    data: Json

    @property
    def name(self) -> str:
        return self.data["name"]

    @property
    def kind(self) -> str:
        return next(iter(self.data["inner"]))

    @property
    def inner(self) -> Json:
        return self.data["inner"][self.kind]

    @property
    def is_hidden(self) -> bool:
        return {"other": "#[doc(hidden)]"} in self.data["attrs"]

    @property
    def is_exhaustive(self) -> bool:
        return "non_exhaustive" not in self.data["attrs"]

    def members(self, ids: list[int | None]) -> list["Item"]:
        """The items with these ids, but for private ones, which rustdoc leaves out."""
        index = self.crate["index"]
        return [Item(self.crate, index[str(id)]) for id in ids if str(id) in index]

    def key_of(self, id: int) -> Key | None:
        summary = self.crate["paths"].get(str(id))
        return summary and ("::".join(summary["path"]), summary["kind"])


class Workspace:
    """The crates' JSON, joined so that a re-export can be followed from one into another."""

    def __init__(self, crates: dict[str, Json]) -> None:
        self.crates = crates
        self.definitions: dict[Key, Item] = {}
        for item in self.items():
            if key := item.key_of(item.data["id"]):
                self.definitions[key] = item

    def items(self) -> Iterator[Item]:
        for crate in self.crates.values():
            yield from (Item(crate, data) for data in crate["index"].values() if data["crate_id"] == 0)

    def owns(self, key: Key) -> bool:
        return key[0].split("::")[0] in self.crates

    def exports(self) -> Iterator[tuple[str, Key]]:
        """Each path that users can write, without passing through a hidden item, and what it leads to."""
        yield from self._exports(FACADE, self.definitions[FACADE, "module"], [])

    def _exports(self, prefix: str, module: Item, enclosing: list[Item]) -> Iterator[tuple[str, Key]]:
        if any(module.data is outer.data for outer in enclosing):
            return
        for member in module.members(module.inner["items" if module.kind == "module" else "variants"]):
            is_use = member.kind == "use"
            key = member.key_of(member.inner["id"] if is_use else member.data["id"])
            if member.is_hidden or member.kind == "impl":
                continue
            if key is None:
                raise LookupError(f"rustdoc does not say where a member of `{prefix}` is defined: {member.data}")
            target = self.definitions.get(key)
            if target and target.is_hidden:
                continue
            if target and is_use and member.inner["is_glob"]:
                yield from self._exports(prefix, target, [*enclosing, module])
                continue
            path = f"{prefix}::{member.inner['name'] if is_use else member.name}"
            yield path, key
            if target and target.kind == "module":
                yield from self._exports(path, target, [*enclosing, module])


class Checkout:
    """A tree of sources. All of them build in one folder, where they share their dependencies."""

    def __init__(self, root: Path, target: Path) -> None:
        self._root = root
        self._target = target
        metadata = json.loads(self._cargo("metadata", "--no-deps", "--format-version=1"))
        self._packages = {package["name"]: package for package in metadata["packages"]}
        # Cargo would take the crates of the previous tree for this one's, since they have the same names.
        self._cargo("clean", *(f"--package={name}" for name in self._packages))

    @property
    def features(self) -> list[str]:
        return sorted(self._packages[FACADE]["features"])

    def document(self, features: list[str]) -> Workspace:
        selection = ["--no-default-features", "--features", ",".join(f"{FACADE}/{name}" for name in features)]
        tree = self._cargo("tree", f"--package={FACADE}", "--edges=normal", "--prefix=none", *selection)
        used = sorted({line.split()[0] for line in tree.splitlines()} & set(self._packages))
        self._cargo("doc", "--no-deps", "--lib", *(f"--package={name}" for name in used), *selection)
        crates = [name.replace("-", "_") for name in used]
        return Workspace({name: json.loads((self._target / "doc" / f"{name}.json").read_bytes()) for name in crates})

    def _cargo(self, verb: str, *arguments: str) -> str:
        environment = os.environ | {
            "CARGO_TARGET_DIR": str(self._target),
            # Rustdoc's JSON is unstable. This opens it on a stable toolchain.
            "RUSTC_BOOTSTRAP": "1",
            "RUSTDOCFLAGS": "-Z unstable-options --output-format json --document-hidden-items --cap-lints allow",
        }
        command = ["cargo", verb, "--quiet", "--locked", *arguments]
        result = subprocess.run(command, cwd=self._root, env=environment, stdout=subprocess.PIPE, text=True)
        if result.returncode:
            sys.exit(f"error: `cargo {verb}` failed in {self._root}, so the APIs were not compared")
        return result.stdout
