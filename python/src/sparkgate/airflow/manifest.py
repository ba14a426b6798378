"""Translates SparkKubernetesOperator's manifest dialect. A manifest that needs no change is sent as written."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from sparkgate.airflow import spelling

Tree = dict[str, Any]

_ROLES = ("driver", "executor")
_MEBIBYTES = {"m": 1, "g": 1024, "t": 1024**2}
# Spark adds up to 40% to a pod's memory, and the dialect's limit includes that.
_MEMORY_OVERHEAD = 1.4


class Manifest:
    def __init__(self, source: str | os.PathLike[str] | Mapping[str, Any]) -> None:
        """`source` is a manifest's text, the path of a file with one, or its data."""
        self.warnings: list[str] = []
        self._text = None if isinstance(source, Mapping) else _text_of(os.fspath(source))
        self._original = spelling.copy(source) if self._text is None else spelling.read(self._text, self.warnings)
        if not isinstance(self._original, dict):
            raise ValueError(f"{str(source)[:200]!r} is neither a manifest nor the path of a file with one")
        tree = spelling.copy(self._original)
        self._root: Tree = _child(tree, "spark") if "spark" in tree else tree
        # Of a List, this is its own and not its item's.
        self._metadata = self._root.get("metadata")
        items = self._root.get("items")
        if str(self._root.get("kind")).endswith("List") and isinstance(items, list) and len(items) == 1:
            self._root = tree = _child({"item": items[0]}, "item")
        if "apiGroup" in self._root and "version" in self._root:
            version = f"{self._root.pop('apiGroup')}/{self._root.pop('version')}"
            self._root["apiVersion"] = self._root.get("apiVersion") or version
        if self._root is not tree and tree.get("kubernetes"):
            self._apply_kubernetes(_child(tree, "kubernetes"))
        spec = self._root.get("spec")
        for role in _ROLES:
            if isinstance(spec, dict) and isinstance(pod := spec.get(role), dict) and "container_resources" in pod:
                pod.update(_resources(pod.pop("container_resources") or {}))

    def metadata(self, field: str) -> str | None:
        metadata = self._metadata
        return str(metadata[field]) if isinstance(metadata, dict) and metadata.get(field) else None

    def text(self) -> str:
        return self._text if self._text is not None and self._root == self._original else spelling.write(self._root)

    def set_spec(self, field: str, value: object) -> None:
        self._spec(f"spec.{field}")[field] = value

    def expire_after(self, seconds: int) -> None:
        """A manifest's own time to live stays. A SparkCluster has none."""
        spec = _child(self._root, "spec")
        if self._is_kubeflow:
            spec.setdefault("timeToLiveSeconds", seconds)
        elif self._root.get("kind") == "SparkApplication":
            _child(spec, "applicationTolerations").setdefault("ttlAfterStopMillis", seconds * 1000)

    def edit_spark_conf(self, edit: Callable[[Tree], Tree]) -> None:
        spec = _child(self._root, "spec")
        spec["sparkConf"] = edit(_child(spec, "sparkConf"))

    def offer_labels(self, labels: Mapping[str, str]) -> None:
        """Labels the application, except where the manifest does."""
        own = _child(_child(self._root, "metadata"), "labels")
        own.update({name: value for name, value in labels.items() if name not in own})

    def add_labels(self, labels: Mapping[str, object]) -> None:
        pods = self._pods("labels") if self._is_kubeflow else []
        for owner in [_child(self._root, "metadata"), *pods]:
            _child(owner, "labels").update({name: str(value) for name, value in labels.items()})

    def add_env(self, name: str, value: str) -> None:
        for pod in self._pods("the pods' environment"):
            env = pod.get("env") or []
            if all(variable.get("name") != name for variable in env):
                pod["env"] = [*env, {"name": name, "value": value}]

    @property
    def _is_kubeflow(self) -> bool:
        return str(self._root.get("apiVersion")).startswith("sparkoperator.k8s.io/")

    def _spec(self, what: str) -> Tree:
        if not self._is_kubeflow:
            raise ValueError(f"{what} can only be set for sparkoperator.k8s.io, not {self._root.get('apiVersion')}")
        return _child(self._root, "spec")

    def _pods(self, what: str) -> list[Tree]:
        return [_child(self._spec(what), role) for role in _ROLES]

    def _apply_kubernetes(self, block: Tree) -> None:
        def take(name: str) -> Any:
            return block.pop(name, None) or []

        spec = self._spec("the kubernetes block")
        env, secrets, mounts = take("env_vars"), take("image_pull_secrets"), take("config_map_mounts") or {}
        if isinstance(env, dict):
            env = [{"name": name, "value": value} for name, value in env.items()]
        if isinstance(secrets, str):
            secrets = [secret.strip() for secret in secrets.split(",")]
        for_spec = {
            "volumes": take("volumes") + [{"name": name, "configMap": {"name": name}} for name in mounts],
            "imagePullSecrets": [secret["name"] if isinstance(secret, dict) else secret for secret in secrets],
        }
        for_pods = {
            "envFrom": take("env_from")
            + [{"configMapRef": {"name": name}} for name in take("from_env_config_map")]
            + [{"secretRef": {"name": name}} for name in take("from_env_secret")],
            "volumeMounts": take("volume_mounts") + [{"name": name, "mountPath": at} for name, at in mounts.items()],
            "affinity": take("affinity"),
            "tolerations": take("tolerations"),
            "nodeSelector": take("node_selector"),
        }
        labels = spec.pop("labels", None)
        spec.update({field: value for field, value in for_spec.items() if value})
        for pod in self._pods("the kubernetes block"):
            pod.update({field: spelling.copy(value) for field, value in for_pods.items() if value})
            if env:
                pod["env"] = (pod.get("env") or []) + env
            if labels:
                _child(pod, "labels").update(labels)
        self.warnings += [f"kubernetes.{name} does not apply, and is ignored" for name in block if block[name]]


def _text_of(source: str) -> str:
    # Airflow looks for a path that ends in .yaml among its templates. A trailing space is the way around that.
    path = source.rstrip()
    return Path(path).read_text(encoding="utf-8-sig") if os.path.isfile(path) else source


def _child(parent: Tree, name: str) -> Tree:
    if parent.get(name) is None:
        parent[name] = {}
    child = parent[name]
    if not isinstance(child, dict):
        raise ValueError(f"the manifest's {name} must be a mapping")
    return child


def _resources(wanted: Tree) -> Tree:
    cpu, memory, gpu = (_child(wanted, name) for name in ("cpu", "memory", "gpu"))
    fields: Tree = {}
    if cores := _whole("cpu.request", cpu.get("request")):
        fields["cores"] = cores
    if cpu.get("limit"):
        fields["coreLimit"] = str(cpu["limit"])
    if memory.get("limit"):
        size = re.fullmatch(r"(\d+(?:\.\d+)?) ?([mgt])[ib]?", str(memory["limit"]).lower())
        if not size:
            raise ValueError(f"container_resources: memory.limit must be like 512m or 2Gi, not {memory['limit']}")
        fields["memory"] = f"{int(float(size[1]) * _MEBIBYTES[size[2]] / _MEMORY_OVERHEAD)}m"
    if gpu.get("name") and (quantity := _whole("gpu.quantity", gpu.get("quantity"))):
        fields["gpu"] = {"name": gpu["name"], "quantity": quantity}
    return fields


def _whole(field: str, value: Any) -> int:
    try:
        return int(float(value or 0))
    except ValueError:
        raise ValueError(f"container_resources: {field} must be a number, not {value}") from None
