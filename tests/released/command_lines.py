"""Reads a program's commands and flags from its help, and compares two such readings."""

import re
from collections.abc import Iterator
from pathlib import Path

from harness.process import run
from release import Object

# The head of an entry in clap's short help. What follows it, up to the next head, describes it.
HEAD = re.compile(r"(?m)^  (?:(?:(-\w), |    )(--[\w-]+)( <\S+>)?|([<\[][A-Z_]+[>\]]))")


def read(program: Path, *words: str) -> dict[str, Object]:
    """Each command's flags, and its positional arguments by their number. Global flags are listed for each."""
    text = run(program, *words, "-h")
    usage = re.search(r"Usage: (.*)", text)[1]
    arguments: Object = {}
    heads = list(HEAD.finditer(text))
    for head, end in zip(heads, [*(it.start() for it in heads[1:]), len(text)], strict=True):
        short, flag, value, positional = head.groups()
        notes = dict(
            re.findall(r"\[(env|default|possible values): ([^\]]*)\]", " ".join(text[head.end() : end].split()))
        )
        facts = {
            "short": short,
            "takes_value": bool(value),
            "required": positional.startswith("<") if positional else f" {flag} " in f"{usage} ",
            "env": notes.get("env", "").rstrip("="),
            # A default that is told in words may be worded anew.
            "default": None if " " in notes.get("default", "") else notes.get("default"),
            "values": notes["possible values"].split(", ") if "possible values" in notes else None,
        }
        name = flag or f"argument {1 + sum(not it.startswith('-') for it in arguments)}"
        arguments[name] = {fact: value for fact, value in facts.items() if value}
    commands = {" ".join([program.name, *words]): arguments}
    if listed := re.search(r"Commands:\n((?:  .*\n)+)", text):
        for word in re.findall(r"(?m)^  (?!help )(\S+)", listed[1]):
            commands |= read(program, *words, word)
    return commands


def breaks(old: dict[str, Object], new: dict[str, Object]) -> Iterator[str]:
    for command, arguments in old.items():
        if command not in new:
            yield f"{command}: is gone"
            continue
        for name, was in arguments.items():
            if (now := new[command].get(name)) is None:
                yield f"{command} {name}: is gone"
                continue
            for fact in ["takes_value", "default", *(it for it in ["short", "env"] if it in was)]:
                if was.get(fact) != now.get(fact):
                    yield f"{command} {name}: {fact} was {was.get(fact)}, and is {now.get(fact)}"
            for value in was.get("values", []):
                if value not in now.get("values", [value]):
                    yield f"{command} {name}: the value {value} is gone"
        for name, now in new[command].items():
            if now.get("required") and not arguments.get(name, {}).get("required"):
                yield f"{command} {name}: has become required"
