"""Compares two JSON schemas, as the OpenAPI document, the CRDs and the chart have them."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass
from functools import reduce
from typing import Any

from release import Object

PROSE = {"description", "summary", "title", "example", "examples", "deprecated"}
SHAPE = ["type", "format", "default"]
NESTED = ["items", "additionalProperties"]
LOWER_BOUNDS = {"minimum", "minLength", "minItems"}
UPPER_BOUNDS = {"maximum", "maxLength", "maxItems"}
COMPARED_APART = {*SHAPE, "properties", "required", "enum", "nullable", "definitions", "$schema"}


def without_prose(value: Any) -> Any:
    if isinstance(value, list):
        return [without_prose(item) for item in value]
    if isinstance(value, dict):
        # A property may be called `title` too, and then has a schema for its value.
        return {key: without_prose(item) for key, item in value.items() if key not in PROSE or isinstance(item, dict)}
    return value


def resolved(schema: Object, document: Object) -> Object:
    while "$ref" in schema:
        schema = reduce(operator.getitem, schema["$ref"].split("/")[1:], document)
    return without_prose(schema)


@dataclass
class Comparison:
    """An input must accept all that it did. A reply must have all that it had, and no value that is new to a reader."""

    old_document: Object
    new_document: Object
    is_reply: bool = False
    may_require_more: bool = False

    def breaks(self, where: str, old: Object, new: Object) -> Iterator[str]:
        # Generated code names its types after these.
        if self.is_reply and old.get("$ref") not in (None, new.get("$ref")):
            yield f"{where}: is no longer {old['$ref']}"
        old, new = resolved(old, self.old_document), resolved(new, self.new_document)
        for keyword in SHAPE:
            if old.get(keyword) != new.get(keyword):
                yield f"{where}: {keyword} was {old.get(keyword)}, and is {new.get(keyword)}"
        for name, schema in old.get("properties", {}).items():
            if name in new.get("properties", {}):
                yield from self.breaks(f"{where}.{name}", schema, new["properties"][name])
            else:
                yield f"{where}.{name}: is gone"
        nested = {keyword for keyword in NESTED if all(isinstance(it.get(keyword), dict) for it in (old, new))}
        for keyword in sorted(nested):
            yield from self.breaks(f"{where}[]", old[keyword], new[keyword])
        if "enum" in old and "enum" in new:
            yield from (f"{where}: the value {value} is gone" for value in old["enum"] if value not in new["enum"])
        yield from self._of_reply(where, old, new) if self.is_reply else self._of_input(where, old, new, nested)

    def _of_reply(self, where: str, old: Object, new: Object) -> Iterator[str]:
        for name in sorted({*old.get("required", [])} - {*new.get("required", [])}):
            yield f"{where}.{name}: has become optional"
        if "enum" in old:
            added = [value for value in new.get("enum", ["(any)"]) if value not in old["enum"]]
            yield from (f"{where}: the value {value} is new to a released reader" for value in added)
        yield from (f"{where}: {keyword} is gone" for keyword in NESTED if old.get(keyword) and keyword not in new)

    def _of_input(self, where: str, old: Object, new: Object, nested: set[str]) -> Iterator[str]:
        if not self.may_require_more:
            for name in sorted({*new.get("required", [])} - {*old.get("required", [])}):
                yield f"{where}.{name}: has become required"
        if "enum" in new and "enum" not in old:
            yield f"{where}: has become an enum"
        if old.get("nullable") and not new.get("nullable"):
            yield f"{where}: may no longer be null"
        # Any other rule may be dropped, and a bound may be widened.
        for keyword in sorted(new.keys() - COMPARED_APART - nested):
            was, now = old.get(keyword), new[keyword]
            is_wider = was is not None and (
                (keyword in LOWER_BOUNDS and now < was) or (keyword in UPPER_BOUNDS and now > was)
            )
            if now != was and not is_wider:
                yield f"{where}: {keyword} was {was}, and is {now}"


def unknown_fields(where: str, value: Any, schema: Object) -> Iterator[str]:
    """The fields, and the values of enums, for which a CRD's schema has no place."""
    if isinstance(value, list):
        for item in value:
            yield from unknown_fields(f"{where}[]", item, schema["items"])
    elif isinstance(value, dict):
        for name, item in value.items():
            if field := schema.get("properties", {}).get(name) or schema.get("additionalProperties"):
                yield from unknown_fields(f"{where}.{name}", item, field)
            else:
                yield f"{where}.{name}"
    elif value is not None and value not in schema.get("enum", [value]):
        yield f"{where}={value}"
