"""Reads and writes YAML without giving its scalars a type.

PyYAML would turn `3.10` into 3.1, `010` into 8 and `no` into false. Only the gateway knows each field's type.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

import yaml

_TAG = "tag:yaml.org,2002:"


class Plain(str):
    """A scalar that was written without quotes, and is written so again."""


def _implied_tag(text: str) -> str:
    return str(yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (True, False)))  # type: ignore[no-untyped-call]


def read(text: str) -> Any:
    """The text's one document as dicts, lists and strings, with each alias expanded to a copy."""
    try:
        # JSON may be indented with tabs, which PyYAML refuses.
        return json.loads(text, parse_int=Plain, parse_float=Plain, object_pairs_hook=_unique)
    except json.JSONDecodeError:
        pass
    try:
        documents = [_value(node) for node in yaml.compose_all(text, yaml.SafeLoader) if node.tag != f"{_TAG}null"]
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"the manifest is not valid YAML: {error}") from None
    if len(documents) != 1:
        raise ValueError(f"the manifest must have one document, but has {len(documents)}")
    return documents[0]


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping: dict[str, Any] = {}
    for key, value in pairs:
        if key in mapping:
            raise ValueError(f"the manifest has the key {key!r} twice in one mapping")
        mapping[key] = value
    return mapping


def _value(node: yaml.Node) -> Any:
    if isinstance(node, yaml.SequenceNode):
        return [_value(item) for item in node.value]
    if isinstance(node, yaml.MappingNode):
        mapping = _unique([(str(key.value), _value(value)) for key, value in node.value])
        merged = mapping.pop("<<", [])
        for defaults in merged if isinstance(merged, list) else [merged]:
            mapping = defaults | mapping
        return mapping
    if node.tag == f"{_TAG}null":
        return None
    is_plain = isinstance(node, yaml.ScalarNode) and node.style is None and node.tag == _implied_tag(node.value)
    return Plain(node.value) if is_plain else node.value


def copy(value: Any) -> Any:
    """Python data as dicts and lists that are safe to edit. Models of the Kubernetes client become their JSON."""
    if hasattr(value, "attribute_map"):
        fields = {name: getattr(value, attribute) for attribute, name in value.attribute_map.items()}
        value = {name: field for name, field in fields.items() if field is not None}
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
