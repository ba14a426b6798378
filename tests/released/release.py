"""The record of release 0.1.0."""

from pathlib import Path
from typing import Any

import yaml

COMMIT = "9b56a556c1423b399fc2df5008caa74ffc57ca49"
RECORD = Path(__file__).resolve().parent / "0.1.0"

Object = dict[str, Any]


def recorded(file: str) -> Any:
    return yaml.safe_load((RECORD / file).read_text())


def recorded_crds() -> list[Object]:
    return recorded("crds.yaml")["items"]
