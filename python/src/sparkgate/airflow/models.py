"""Renders templates in the Kubernetes client's model objects, which Airflow itself passes over."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from sparkgate.airflow import spelling

# The fields that SparkKubernetesOperator renders, as a manifest spells them. Braces in any other stay as they are.
_TEMPLATED = {
    "V1EnvVar": ("name", "value"),
    "V1EnvFromSource": ("configMapRef",),
    "V1ConfigMapEnvSource": ("name",),
    "V1ResourceRequirements": ("limits", "requests"),
    "V1Volume": ("name", "configMap", "persistentVolumeClaim"),
    "V1ConfigMapVolumeSource": ("name",),
    "V1PersistentVolumeClaimVolumeSource": ("claimName",),
    "V1VolumeMount": ("name", "subPath"),
}


def rendered(model: Any, render: Callable[[Any], Any], file_endings: tuple[str, ...]) -> dict[str, Any]:
    """The model as data. It stays unchanged, since tasks may share it."""

    def field(value: Any) -> Any:
        if isinstance(value, dict):
            return {name: field(item) for name, item in value.items()}
        if isinstance(value, str):
            # Native rendering would make a number of "3.10".
            if "{{" not in value and "{%" not in value:
                return value
            # Airflow would take a `subPath` that ends in .json for a template's name. The blank prevents that.
            if value.endswith(file_endings):
                return render(f"{value} ").removesuffix(" ")
        return render(value)

    templated = _TEMPLATED.get(type(model).__name__, ())
    return {name: field(value) if name in templated else value for name, value in spelling.fields(model).items()}
