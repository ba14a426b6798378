"""Compares two OpenAPI documents."""

from collections.abc import Iterator

from release import Object
from schemas import Comparison


def breaks(old: Object, new: Object) -> Iterator[str]:
    requests, replies = Comparison(old, new), Comparison(old, new, is_reply=True)
    for path, methods in old["paths"].items():
        for method, was in methods.items():
            where = f"{method.upper()} {path}"
            if not (now := new["paths"].get(path, {}).get(method)):
                yield f"{where}: is gone"
                continue
            # Generated code names its functions and classes after these.
            yield from (f"{where}: {key} has changed" for key in ["operationId", "tags"] if was[key] != now.get(key))
            yield from of_request(where, was, now, requests)
            yield from of_responses(where, was["responses"], now["responses"], replies)
    for part, items in old["components"].items():
        yield from (f"{part}.{name}: is gone" for name in items if name not in new["components"].get(part, {}))
    # Only streams carry it, so no operation refers to it.
    chunk = {"$ref": "#/components/schemas/LogChunk"}
    if "LogChunk" in new["components"]["schemas"]:
        yield from replies.breaks("LogChunk", chunk, chunk)
    yield from (f"security: {way} is gone" for way in old["security"] if way not in new.get("security", []))


def of_request(where: str, old: Object, new: Object, schemas: Comparison) -> Iterator[str]:
    was, now = ({f"{it['in']} {it['name']}": it for it in side.get("parameters", [])} for side in (old, new))
    for name, parameter in was.items():
        if name in now:
            yield from schemas.breaks(f"{where}, {name}", parameter["schema"], now[name]["schema"])
        else:
            yield f"{where}, {name}: is gone"
    was["body"], now["body"] = old.get("requestBody", {}), new.get("requestBody", {})
    for name, parameter in now.items():
        if parameter.get("required") and not was.get(name, {}).get("required"):
            yield f"{where}, {name}: has become required"
    yield from of_parts(f"{where}, body", was["body"].get("content", {}), now["body"].get("content", {}), schemas)


def of_responses(where: str, old: Object, new: Object, schemas: Comparison) -> Iterator[str]:
    for status, response in old.items():
        if status not in new:
            yield f"{where}, {status}: is gone"
            continue
        for part in "content", "headers":
            yield from of_parts(f"{where}, {status}", response.get(part, {}), new[status].get(part, {}), schemas)


def of_parts(where: str, old: Object, new: Object, schemas: Comparison) -> Iterator[str]:
    """The parts are media types or headers."""
    for name, part in old.items():
        if name in new:
            yield from schemas.breaks(f"{where} {name}", part.get("schema", {}), new[name].get("schema", {}))
        else:
            yield f"{where} {name}: is gone"
