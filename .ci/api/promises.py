"""What code that uses the crate `mollifier` can rely on, as lines of text."""

from collections.abc import Iterable
from dataclasses import dataclass

from rustdoc import Item, Json, Key, Workspace
from signatures import Writer, type_parameters

# Stands for an item that users cannot name, and which may therefore be renamed.
UNNAMED = "{unnamed}"
# Rustdoc lists these, but users' code has no way, or no reason, to ask for them.
IGNORED_TRAITS = {"core::Drop", "core::Freeze", "core::UnsafeUnpin", "core::StructuralPartialEq", "core::TrivialClone"}


@dataclass(frozen=True)
class Promise:
    """Something that works, if the user meets the conditions. A later version may drop conditions, but add none."""

    subject: str
    detail: str = ""
    conditions: frozenset[str] = frozenset()

    def __str__(self) -> str:
        conditions = f" where {', '.join(sorted(self.conditions))}" if self.conditions else ""
        return f"{self.subject}{self.detail}{conditions}"


class Api:
    """The promises of a workspace. An item with several paths goes by the one that it has in `earlier`."""

    def __init__(self, workspace: Workspace, earlier: "Api | None" = None) -> None:
        self._workspace = workspace
        self.promises: set[Promise] = set()
        self.names: dict[Key, str] = {}
        preferred = set(earlier.names.values()) if earlier else set()
        exports = sorted(workspace.exports(), key=lambda export: (export[0] not in preferred, export))
        for path, key in exports:
            self._promise(f"{key[1]} {path}")
            if self.names.setdefault(key, path) != path:
                self._promise(f"{key[1]} {path}", f" is {self.names[key]}")
        for key, path in self.names.items():
            if item := workspace.definitions.get(key):
                self._item(path, item)
        for item in workspace.items():
            if item.kind == "impl" and not item.is_hidden:
                self._impl(item)

    def broken_by(self, later: "Api") -> list[Promise]:
        offered: dict[tuple[str, str], list[frozenset[str]]] = {}
        for promise in later.promises:
            offered.setdefault((promise.subject, promise.detail), []).append(promise.conditions)
        broken = [
            promise
            for promise in self.promises
            if not any(asked <= promise.conditions for asked in offered.get((promise.subject, promise.detail), []))
        ]
        return sorted(broken, key=str)

    def _promise(self, subject: str, detail: str = "", conditions: Iterable[str] = ()) -> None:
        self.promises.add(Promise(subject, detail, frozenset(conditions)))

    def _name_of(self, item: Item, path: Json) -> str:
        key = item.key_of(path["id"])
        if key in self.names:
            return self.names[key]
        if key is None or self._workspace.owns(key):
            return UNNAMED
        # Other crates move their items between private modules too.
        segments = key[0].split("::")
        return f"{segments[0]}::{segments[-1]}"

    def _writer(self, item: Item, *scopes: Json) -> Writer:
        return Writer(self._workspace, item, self._name_of, *scopes)

    def _item(self, path: str, item: Item) -> None:
        if item.kind in ("function", "constant", "static"):
            self._member(path, item)
        if item.kind not in ("struct", "enum", "trait", "type_alias"):
            return
        generics = item.inner["generics"]
        writer = self._writer(item, generics)
        self._parameters(path, generics, writer)
        match item.kind:
            case "struct":
                self._fields(path, item, writer)
            case "enum":
                self._enum(path, item, writer)
            case "trait":
                self._trait(path, item, writer)
            case "type_alias":
                self._promise(f"type_alias {path}", f" = {writer.type(item.inner['type'])}")

    def _parameters(self, path: str, generics: Json, writer: Writer) -> None:
        parameters = type_parameters(generics)
        lifetimes = sum("lifetime" in parameter["kind"] for parameter in generics["params"])
        self._promise(f"{path} takes", f" {lifetimes} lifetimes")
        defaults = [next(iter(parameter["kind"].values()))["default"] for parameter in parameters]
        for count in range(defaults.count(None), len(defaults) + 1):
            absent = tuple(f"T{number}:" for number in range(count, len(defaults)))
            conditions = [predicate for predicate in writer.predicates(generics) if not predicate.startswith(absent)]
            self._promise(f"{path} takes", f" {count} parameters", conditions)
        for number, default in enumerate(defaults):
            if default is not None:
                written = default if isinstance(default, str) else writer.type(default)
                self._promise(f"parameter {number} of {path}", f" is {written} by default")

    def _fields(self, path: str, item: Item, writer: Writer) -> None:
        """The fields of a struct or a variant. If users can write them all, none may be added."""
        kind = item.inner["kind"]
        shape, layout = ("unit", []) if isinstance(kind, str) else next(iter(kind.items()))
        ids: Json = layout["fields"] if isinstance(layout, dict) else layout
        fields = [field for field in item.members(ids) if not field.is_hidden]
        for field in fields:
            self._promise(f"field {path}::{field.name}", f": {writer.type(field.inner)}")
        has_private = len(fields) < len(ids) or (isinstance(layout, dict) and layout["has_stripped_fields"])
        if item.is_exhaustive and not has_private:
            names = ", ".join(sorted(field.name for field in fields))
            self._promise(f"literal of {path}", f" is {shape}, with just the fields [{names}]")

    def _enum(self, path: str, item: Item, writer: Writer) -> None:
        variants = item.members(item.inner["variants"])
        for variant in variants:
            if not variant.is_hidden:
                self._promise(f"variant {path}::{variant.name}")
                self._fields(f"{path}::{variant.name}", variant, writer)
        if item.is_exhaustive:
            names = ", ".join(sorted(variant.name for variant in variants))
            self._promise(f"match on {path}", f" needs just [{names}]")

    def _trait(self, path: str, item: Item, writer: Writer) -> None:
        supertraits = set(writer.bounds(item.inner["bounds"]))
        for supertrait in supertraits:
            if UNNAMED not in supertrait:
                self._promise(f"supertrait of {path}", f": {supertrait}")
        if item.inner["is_dyn_compatible"]:
            self._promise(f"dyn {path}")
        members = item.members(item.inner["items"])
        for member in members:
            if not member.is_hidden:
                self._member(f"{path}::{member.name}", member, item.inner["generics"])
        if not self._is_sealed(item):
            duties = {f"it defines {member.name}" for member in members if _is_required(member)}
            duties |= {f"it is {supertrait}" for supertrait in supertraits}
            duties |= {"it is unsafe"} if item.inner["is_unsafe"] else set()
            self._promise(f"a user's impl of {path}", "", duties)

    def _is_sealed(self, trait: Item) -> bool:
        """Whether an impl would have to mention something that users cannot name."""
        keys = [
            trait.key_of(bound["trait_bound"]["trait"]["id"])
            for bound in trait.inner["bounds"]
            if "trait_bound" in bound
        ]
        for key in keys:
            if key and not self._workspace.owns(key):
                continue
            if key not in self.names or self._is_sealed(self._workspace.definitions[key]):
                return True
        return any(member.is_hidden and _is_required(member) for member in trait.members(trait.inner["items"]))

    def _impl(self, item: Item) -> None:
        impl = item.inner
        if impl["blanket_impl"] or impl["is_negative"]:
            return
        writer = self._writer(item, impl["generics"])
        owner = writer.type(impl["for"])
        trait = impl["trait"] and writer.path(impl["trait"])
        if UNNAMED in f"{owner} {trait}" or trait in IGNORED_TRAITS:
            return
        members = [member for member in item.members(impl["items"]) if not member.is_hidden]
        if trait:
            conditions = writer.predicates(impl["generics"])
            if "generic" in impl["for"] and any(UNNAMED in condition for condition in conditions):
                # Which types this covers is decided by a hidden trait.
                return
            if impl["is_synthetic"]:
                # An auto trait may depend on the associated types of private fields, which users cannot see.
                conditions = {condition for condition in conditions if "::" not in condition.split(": ")[0]}
            self._promise(f"impl {trait} for {owner}", "", conditions)
            for member in members:
                if member.kind == "assoc_type" and UNNAMED not in (type := writer.type(member.inner["type"])):
                    self._promise(f"<{owner} as {trait}>::{member.name}", f" = {type}")
            return
        for member in members:
            self._member(f"{owner}::{member.name}", member, impl["generics"], owner)

    def _member(self, path: str, item: Item, outer: Json = None, owner: str = "Self") -> None:
        """A function, constant or associated type. It is free, or in an impl or trait with `outer` generics."""
        scopes = [scope for scope in (outer, item.inner.get("generics")) if scope]
        writer = self._writer(item, *scopes)
        conditions = {predicate for scope in scopes for predicate in writer.predicates(scope)}
        if item.kind == "assoc_type":
            self._promise(f"type {path}")
            for bound in writer.bounds(item.inner["bounds"]):
                self._promise(f"type {path}", f": {bound}")
        elif item.kind == "function":
            header = item.inner["header"]
            count = len(type_parameters(item.inner["generics"]))
            signature = writer.signature(item.inner["sig"]).replace("Self", owner)
            conditions |= {f"it is {word}" for word in ("unsafe", "async") if header[f"is_{word}"]}
            self._promise(f"fn {path}", f"<{count} parameters>" * bool(count) + signature, conditions)
            if header["is_const"]:
                self._promise(f"const fn {path}")
        else:
            self._promise(f"const {path}", f": {writer.type(item.inner['type']).replace('Self', owner)}", conditions)


def _is_required(member: Item) -> bool:
    default = {"function": "has_body", "assoc_type": "type", "assoc_const": "value"}[member.kind]
    return not member.inner[default]
