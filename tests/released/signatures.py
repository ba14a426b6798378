"""Reads the Python package's public classes from its source, which needs no Airflow, and compares two such readings."""

import ast
import runpy
from collections.abc import Iterator
from pathlib import Path

from release import Object

PACKAGES = ["sparkgate", "sparkgate.airflow"]
# How Airflow shows a task, which may change.
LOOKS = {"ui_color", "template_fields_renderers"}


class Source:
    def __init__(self, root: Path) -> None:
        self.root = root

    def find(self, path: str) -> tuple[str, ast.AST] | None:
        """The module that defines `module.name`, and the class or the value there. None if it is not the package's."""
        module, name = path.rsplit(".", 1)
        base = self.root.joinpath(*module.split("."))
        file = base / "__init__.py" if base.is_dir() else base.with_suffix(".py")
        for node in ast.parse(file.read_text()).body if file.exists() else []:
            match node:
                case ast.ClassDef() if node.name == name:
                    return module, node
                case ast.Assign(targets=[ast.Name(id=target)]) | ast.AnnAssign(target=ast.Name(id=target)):
                    if target == name:
                        return module, node.value
                case ast.ImportFrom():
                    for alias in node.names:
                        if (alias.asname or alias.name) == name:
                            return self.find(f"{node.module}.{alias.name}")
        return None

    def exported(self) -> dict[str, Object]:
        """Each exported class, under the module that defines it, since Airflow stores that name."""
        classes = {}
        for package in PACKAGES:
            for name in ast.literal_eval(self.find(f"{package}.__all__")[1]):
                module, _ = self.find(f"{package}.{name}")
                classes[f"{module}.{name}"] = {"package": package, **self.describe(f"{package}.{name}")}
        return classes

    def describe(self, path: str) -> Object:
        """A class's public ancestors, methods and attributes, with those that it inherits within the package."""
        module, node = self.find(path)
        bases, methods, attributes, fields = [], {}, {}, []
        for base in map(ast.unparse, node.bases):
            is_own = self.find(f"{module}.{base}")
            if not is_own or "._" not in is_own[0]:
                bases.append(base)
            if is_own:
                inherited = self.describe(f"{module}.{base}")
                bases += inherited["bases"]
                methods |= inherited["methods"]
                attributes |= inherited["attributes"]
        is_dataclass = any("dataclass" in ast.unparse(it) for it in node.decorator_list)
        for member in node.body:
            match member:
                case ast.FunctionDef() | ast.AsyncFunctionDef() if member.name[0] != "_" or member.name[-2:] == "__":
                    methods[member.name] = self._signature(module, member)
                case ast.AnnAssign(target=ast.Name(id=name), value=value) if is_dataclass:
                    is_field = value and ast.unparse(value).startswith("field(")
                    has_default = value and (not is_field or "default" in ast.unparse(value))
                    fields.append(f"{name}={ast.unparse(value)}" if has_default else name)
                case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
                    if name[0] != "_" and member.value and name not in LOOKS:
                        attributes[name] = ast.unparse(self._value(module, member.value))
        if is_dataclass:
            methods["__init__"] = f"def (self, {', '.join(fields)})"
        return {"bases": bases, "methods": methods, "attributes": attributes}

    def words(self) -> dict[str, list[str]]:
        """The names that the provider takes, though no signature shows them."""
        package = self.root / "sparkgate"
        return {
            "the operator's further arguments": sorted(
                runpy.run_path(str(package / "airflow/pod_arguments.py"))["POD_ARGUMENTS"]
            ),
            "a connection's extras": sorted(runpy.run_path(str(package / "provider.py"))["EXTRAS"]),
        }

    def _value(self, module: str, value: ast.AST | None) -> ast.AST | None:
        found = isinstance(value, ast.Name) and self.find(f"{module}.{value.id}")
        return found[1] if found and isinstance(found[1], ast.Constant) else value

    def _signature(self, module: str, function: ast.FunctionDef | ast.AsyncFunctionDef) -> str:
        """Such as `classmethod def (cls, name, *, strict=False)`."""
        arguments = function.args
        for node in ast.walk(arguments):
            if isinstance(node, ast.arg):
                node.annotation = None
        arguments.defaults = [self._value(module, it) for it in arguments.defaults]
        arguments.kw_defaults = [self._value(module, it) for it in arguments.kw_defaults]
        kinds = [ast.unparse(it).removeprefix("cached_") for it in function.decorator_list]
        # An async generator is called as a plain function that returns one.
        yields = any(isinstance(node, ast.Yield) for node in ast.walk(function))
        kinds.append("async def" if isinstance(function, ast.AsyncFunctionDef) and not yields else "def")
        return f"{' '.join(kinds)} ({ast.unparse(arguments)})"


def breaks(old: Object, source: Source) -> Iterator[str]:
    for path, was in old["classes"].items():
        exported = f"{was['package']}.{path.rsplit('.', 1)[1]}"
        if missing := [it for it in (path, exported) if not source.find(it)]:
            yield f"{missing[0]}: is gone"
            continue
        now = source.describe(exported)
        yield from (f"{path}: is no {base}" for base in was["bases"] if base not in now["bases"])
        for name, signature in was["methods"].items():
            if name in now["methods"]:
                found = of_method(signature, now["methods"][name])
                yield from (f"{path}.{name}: {it}" for it in found)
            else:
                yield f"{path}.{name}: is gone"
        for name, value in was["attributes"].items():
            if name not in now["attributes"]:
                yield f"{path}.{name}: is gone"
            elif not items(value) <= items(now["attributes"][name]):
                yield f"{path}.{name}: was {value}, and is {now['attributes'][name]}"
    for what, words in source.words().items():
        yield from (f"{what}: {word} is gone" for word in old["words"][what] if word not in words)


def items(value: str) -> set[str]:
    """A tuple, such as `template_fields`, may grow."""
    node = ast.parse(value, mode="eval").body
    return {ast.unparse(item) for item in getattr(node, "elts", [node])}


def of_method(old: str, new: str) -> Iterator[str]:
    (old_kind, old_order, was), (new_kind, new_order, now) = parameters(old), parameters(new)
    if old_kind != new_kind:
        yield f"was a {old_kind}, and is a {new_kind}"
    if new_order[: len(old_order)] != old_order:
        yield f"the positional arguments were {old_order}, and are {new_order}"
    for name, default in was.items():
        if name not in now:
            yield f"{name} is gone"
        elif default not in (None, now.get(name)):
            yield f"the default of {name} was {default}, and is {now.get(name)}"
    yield from (f"{name} is new and required" for name, default in now.items() if name not in was and not default)


def parameters(signature: str) -> tuple[str, list[str], dict[str, str | None]]:
    """A method's kind, the order of its positional arguments, and each argument's default."""
    kind, _, text = signature.partition(" (")
    arguments = ast.parse(f"def method({text}: pass").body[0].args
    order = [it.arg for it in arguments.posonlyargs + arguments.args]
    values = [None] * (len(order) - len(arguments.defaults)) + arguments.defaults + arguments.kw_defaults
    names = order + [it.arg for it in arguments.kwonlyargs]
    defaults = {name: value and ast.unparse(value) for name, value in zip(names, values, strict=True)}
    rest = {stars: "empty" for stars, taken in [("*", arguments.vararg), ("**", arguments.kwarg)] if taken}
    return kind, order, defaults | rest
