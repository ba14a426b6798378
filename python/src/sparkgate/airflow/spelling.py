"""Reads and writes YAML without giving its scalars a type.

PyYAML would turn `3.10` into 3.1, `010` into 8 and `no` into false. Only the gateway knows each field's type.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from functools import partial
from itertools import chain
from typing import Any

import yaml

_TAG = "tag:yaml.org,2002:"
_KNOWN_TAGS = {"map", "seq", "str", "null", "bool", "int", "float", "timestamp", "merge", "value"}


class Plain(str):
    """A scalar that was written without quotes, and is written so again."""


def _implied_tag(text: str) -> str:
    return str(yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False)))  # type: ignore[no-untyped-call]


def read(text: str, warnings: list[str]) -> Any:
    """The text's one document as dicts, lists and strings, with each alias expanded to a copy."""
    try:
        # JSON may be indented with tabs, which PyYAML refuses.
        return json.loads(text, parse_int=Plain, parse_float=Plain, object_pairs_hook=partial(_mapping, warnings))
    except json.JSONDecodeError:
        pass
    try:
        # As for kubectl and the gateway, a block on an unfinished last line ends with a line break.
        nodes = yaml.compose_all(text.removesuffix("\n") + "\n", yaml.SafeLoader)
        documents = [_value(node, warnings) for node in nodes if node.tag != f"{_TAG}null"]
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"the manifest is not valid YAML: {error}") from None
    if len(documents) != 1:
        raise ValueError(f"the manifest must have one document, but has {len(documents)}")
    return documents[0]


def _mapping(warnings: list[str], pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            warnings.append(f"the manifest has the key {key!r} twice in one mapping, and the last is used")
        mapping[key] = value
    return mapping


def _value(node: yaml.Node, warnings: list[str]) -> Any:
    if node.tag.removeprefix(_TAG) not in _KNOWN_TAGS:
        raise ValueError(f"the manifest's tag {node.tag} on line {node.start_mark.line + 1} is not understood")
    if isinstance(node, yaml.SequenceNode):
        return [_value(item, warnings) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        pairs = [(str(key.value), _value(value, warnings)) for key, value in node.value]
        mapping = _mapping(warnings, [pair for pair in pairs if pair[0] != "<<"])
        merged = [value if isinstance(value, list) else [value] for key, value in pairs if key == "<<"]
        for defaults in chain(*merged):
            mapping = defaults | mapping
        return mapping
    if node.tag == f"{_TAG}null":
        return None
    is_plain = isinstance(node, yaml.ScalarNode) and node.style is None and node.tag == _implied_tag(node.value)
    return Plain(node.value) if is_plain else node.value


def is_model(value: Any) -> bool:
    """Whether it is an object of the Kubernetes client."""
    return hasattr(type(value), "attribute_map")


def fields(model: Any) -> dict[str, Any]:
    """Those that are set, under their names in a manifest."""
    named = {name: getattr(model, attribute) for attribute, name in model.attribute_map.items()}
    return {name: value for name, value in named.items() if value is not None}


def copy(value: Any) -> Any:
    """Python data as dicts and lists that are safe to edit. Models of the Kubernetes client become their JSON."""
    if is_model(value):
        value = fields(value)
    if isinstance(value, Mapping):
        return {str(key): copy(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [copy(item) for item in value]
    return value


def write(value: Any) -> str:
    return str(yaml.serialize(_node(value), allow_unicode=True, width=2**30))


def _node(value: Any) -> yaml.Node:
    if isinstance(value, dict):
        return yaml.MappingNode(f"{_TAG}map", [(_node(key), _node(item)) for key, item in value.items()])
    if isinstance(value, list):
        return yaml.SequenceNode(f"{_TAG}seq", [_node(item) for item in value])
    if value is None or isinstance(value, bool | int | float):
        value = Plain(json.dumps(value))
    if isinstance(value, Plain):
        return yaml.ScalarNode(_implied_tag(value), str(value))
    return yaml.ScalarNode(f"{_TAG}str", str(value), style='"')
