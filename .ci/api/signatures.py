"""Signatures as text that does not depend on where an item is defined, or on what its parameters are called."""

from collections.abc import Callable, Iterator

from rustdoc import Item, Json, Workspace


class Writer:
    """Writes the types of one item. Type parameters are numbered, and lifetimes other than `'static` are left out."""

    def __init__(self, workspace: Workspace, item: Item, name_of: Callable[[Item, Json], str], *scopes: Json) -> None:
        self._workspace = workspace
        self._item = item
        self._name_of = name_of
        declared = [parameter["name"] for scope in scopes for parameter in type_parameters(scope)]
        self._parameters = {name: f"T{number}" for number, name in enumerate(declared)}

    def type(self, node: Json) -> str:
        if node is None:
            return "()"
        if node == "infer":
            return "_"
        ((kind, inner),) = node.items()
        match kind:
            case "resolved_path":
                key = self._item.key_of(inner["id"])
                alias = self._workspace.definitions.get(key) if key and key[1] == "type_alias" else None
                return self._expanded(alias, inner["args"]) if alias else self.path(inner)
            case "generic":
                # Rustdoc calls an `impl Trait` argument by its source text.
                return "impl _" if inner.startswith("impl ") else self._parameters.get(inner, inner)
            case "primitive":
                return inner
            case "tuple":
                return f"({', '.join(map(self.type, inner))})"
            case "slice":
                return f"[{self.type(inner)}]"
            case "array":
                return f"[{self.type(inner['type'])}; {self._parameters.get(inner['len'], inner['len'])}]"
            case "borrowed_ref":
                lifetime = "'static " if inner["lifetime"] == "'static" else ""
                return f"&{lifetime}{'mut ' * inner['is_mutable']}{self.type(inner['type'])}"
            case "raw_pointer":
                return f"*{'mut' if inner['is_mutable'] else 'const'} {self.type(inner['type'])}"
            case "impl_trait":
                return f"impl {' + '.join(sorted(self.bounds(inner)))}"
            case "dyn_trait":
                return f"dyn {' + '.join(sorted(self.path(one['trait']) for one in inner['traits']))}"
            case "function_pointer":
                return f"fn{self.signature(inner['sig'])}"
            case "qualified_path":
                return f"{self.type(inner['self_type'])}::{inner['name']}{self._arguments(inner['args'])}"
        raise NotImplementedError(f"rustdoc has a new kind of type: {kind}")

    def path(self, node: Json) -> str:
        return self._name_of(self._item, node) + self._arguments(node["args"])

    def signature(self, node: Json) -> str:
        inputs = [f"{'self: ' * (name == 'self')}{self.type(type)}" for name, type in node["inputs"]]
        return f"({', '.join(inputs)}) -> {self.type(node['output'])}"

    def bounds(self, nodes: list[Json]) -> Iterator[str]:
        for node in nodes:
            if bound := node.get("trait_bound"):
                yield "?" * (bound["modifier"] == "maybe") + self.path(bound["trait"])
            elif node.get("outlives") == "'static":
                yield "'static"

    def predicates(self, generics: Json) -> set[str]:
        """What the parameters must satisfy, one bound at a time, wherever it is written."""
        bounded = [
            ({"generic": parameter["name"]}, parameter["kind"]["type"]["bounds"])
            for parameter in type_parameters(generics)
            if "type" in parameter["kind"]
        ]
        sized = {f"{self.type(type)}: Sized" for type, _ in bounded}
        clauses = [clause["bound_predicate"] for clause in generics["where_predicates"] if "bound_predicate" in clause]
        bounded += [(clause["type"], clause["bounds"]) for clause in clauses]
        written = {f"{self.type(type)}: {bound}" for type, bounds in bounded for bound in self.bounds(bounds)}
        lifted = {predicate for predicate in written if ": ?" in predicate}
        return (written - lifted) | (sized - {f"{predicate.split(': ?')[0]}: Sized" for predicate in lifted})

    def _expanded(self, alias: Item, arguments: Json) -> str:
        """What an alias stands for, which is all that matters to users."""
        given = [one["type"] for one in arguments["angle_bracketed"]["args"] if "type" in one] if arguments else []
        inside = Writer(self._workspace, alias, self._name_of)
        for number, parameter in enumerate(type_parameters(alias.inner["generics"])):
            is_given = number < len(given)
            value = self.type(given[number]) if is_given else inside.type(parameter["kind"]["type"]["default"])
            inside._parameters[parameter["name"]] = value
        return inside.type(alias.inner["type"])

    def _arguments(self, node: Json) -> str:
        if node is None:
            return ""
        if call := node.get("parenthesized"):
            return f"({', '.join(map(self.type, call['inputs']))}) -> {self.type(call['output'])}"
        written = []
        for argument in node["angle_bracketed"]["args"]:
            if "type" in argument:
                written.append(self.type(argument["type"]))
            elif "const" in argument:
                written.append(self._parameters.get(argument["const"]["expr"], argument["const"]["expr"]))
            elif argument == {"lifetime": "'static"}:
                written.append("'static")
        for constraint in node["angle_bracketed"]["constraints"]:
            if term := constraint["binding"].get("equality"):
                written.append(f"{constraint['name']} = {self.type(term['type'])}")
            else:
                bounds = sorted(self.bounds(constraint["binding"]["constraint"]))
                written.append(f"{constraint['name']}: {' + '.join(bounds)}")
        return f"<{', '.join(written)}>" if written else ""


def type_parameters(generics: Json) -> list[Json]:
    """The type and const parameters that a caller can write."""
    return [
        parameter
        for parameter in generics["params"]
        if "lifetime" not in parameter["kind"] and not parameter["kind"].get("type", {}).get("is_synthetic")
    ]
