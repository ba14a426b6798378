"""Records a release's surface in a new folder: record.py SOURCE PROGRAMS FOLDER.

SOURCE is the release's tree, and PROGRAMS the folder with its sparkgate and sparkgate-server. A record also has
metrics.yaml and archive/, which only a running server can confirm; tests/released/upgrade does so.
"""

import hashlib
import json
import re
import sys
from pathlib import Path
from typing import Any

import yaml

import command_lines
from harness.process import run
from schemas import without_prose
from signatures import Source


def sample_digests(source: Path) -> dict[str, str]:
    samples = sorted((source / "crds/tests/format-1").iterdir())
    return {file.name: hashlib.sha256(file.read_bytes()).hexdigest() for file in samples}


def surface(source: Path, server: Path, cli: Path) -> dict[str, str]:
    """The text of each file. Prose is left out, since it may change."""
    python = Source(source / "python/src")
    crds = list(yaml.safe_load_all(run(server, "crds")))
    data: dict[str, Any] = {
        "openapi.yaml": without_prose(json.loads(run(server, "openapi"))),
        "crds.yaml": {"apiVersion": "v1", "kind": "List", "items": without_prose(crds)},
        "samples.yaml": sample_digests(source),
        "server-flags.yaml": command_lines.read(server),
        "cli-flags.yaml": command_lines.read(cli),
    }
    for name, file in [("defaults", "chart/values.yaml"), ("schema", "chart/values.schema.json")]:
        data[f"chart/{name}.yaml"] = without_prose(yaml.safe_load((source / "deploy" / file).read_text()))
    data["chart/everything.yaml"] = yaml.safe_load((source / "deploy/tests/everything.yaml").read_text())
    files = {name: yaml.safe_dump(it, default_flow_style=None, sort_keys=False, width=120) for name, it in data.items()}
    # A line for each method.
    files["python.yaml"] = yaml.safe_dump({"classes": python.exported(), "words": python.words()}, width=120)
    proto = "proto/sparkgate/v1/gateway.proto"
    return files | {proto: re.sub(r"(?m)^ *//.*\n", "", (source / proto).read_text())}


if __name__ == "__main__":
    source, programs, folder = map(Path, sys.argv[1:])
    folder.mkdir()
    for name, text in surface(source, programs / "sparkgate-server", programs / "sparkgate").items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
