"""Turns a `sparkgate` connection into a client."""

from __future__ import annotations

import json
from contextlib import suppress
from functools import cached_property
from typing import Any

from sparkgate import AsyncClient, Client, Refused, SparkGateError
from sparkgate.airflow.versions import AirflowNotFoundException, BaseHook, base_url
from sparkgate.provider import EXTRAS, FIELD_BEHAVIOUR

DEFAULT_CONN_ID = "sparkgate_default"
# What SparkKubernetesOperator uses if it is given no kubernetes_conn_id.
_KUBERNETES_DEFAULT = "kubernetes_default"
_SCHEMES = ("http", "https")


def _with_scheme(connection: Any) -> str:
    """Airflow reads the URI `http://host:port/path` as the type `http`, a bare host, and the schema `path`."""
    schema = connection.schema or ""
    if schema.lower() in _SCHEMES:
        return f"{schema.lower()}://{connection.host}"
    scheme = "http" if connection.conn_type == "http" and connection.port != 443 else "https"
    return f"{scheme}://{connection.host}/{schema}".rstrip("/")


class SparkGateHook(BaseHook):
    """The connection's host is the gateway's URL, and its password is the token."""

    conn_name_attr = "sparkgate_conn_id"
    default_conn_name = DEFAULT_CONN_ID
    conn_type = "sparkgate"
    hook_name = "sparkgate"

    def __init__(self, sparkgate_conn_id: str = DEFAULT_CONN_ID) -> None:
        super().__init__()
        self.sparkgate_conn_id = sparkgate_conn_id

    @classmethod
    def for_task(cls, sparkgate_conn_id: str, kubernetes_conn_id: str | None) -> SparkGateHook:
        """A task that is written for one of several clusters finds that cluster's gateway under the same id."""
        if kubernetes_conn_id and sparkgate_conn_id == DEFAULT_CONN_ID:
            with suppress(AirflowNotFoundException):
                if cls.get_connection(kubernetes_conn_id).conn_type == cls.conn_type:
                    return cls(kubernetes_conn_id)
        hook = cls(sparkgate_conn_id)
        needs_no_map = kubernetes_conn_id in (None, "", _KUBERNETES_DEFAULT, sparkgate_conn_id)
        if not needs_no_map and hook.cluster_of(kubernetes_conn_id) is None:
            hook.log.warning(
                "kubernetes_conn_id=%r does not choose the cluster: the job is on the gateway %s, of the connection %s."
                " To choose one of its clusters, add that id to the map in the connection's extra `clusters`."
                " To choose another gateway, set sparkgate_conn_id, or give that id a connection of the type"
                " sparkgate.",
                kubernetes_conn_id,
                hook.url,
                sparkgate_conn_id,
            )
        return hook

    @classmethod
    def on_resuming(
        cls, event: dict[str, Any], sparkgate_conn_id: str, kubernetes_conn_id: str | None
    ) -> SparkGateHook:
        """The trigger's connection. An older triggerer does not name it."""
        used = event.get("sparkgate_conn_id")
        return cls(used) if used else cls.for_task(sparkgate_conn_id, kubernetes_conn_id)

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        return FIELD_BEHAVIOUR

    @cached_property
    def _settings(self) -> dict[str, Any]:
        connection = self.get_connection(self.sparkgate_conn_id)
        if not connection.host:
            raise ValueError(f"the connection {self.sparkgate_conn_id} has no host; set it to the gateway's URL")
        url = connection.host if "://" in connection.host else _with_scheme(connection)
        scheme, _, rest = url.partition("://")
        host, slash, path = rest.partition("/")
        port = f":{connection.port}" if connection.port and ":" not in host.rpartition("]")[2] else ""
        extras = {name: value for name, value in connection.extra_dejson.items() if value not in (None, "")}
        for name in extras.keys() - EXTRAS.keys():
            self.log.warning("The connection's extra %r is unknown. Known are: %s", name, ", ".join(EXTRAS))
        return {**extras, "url": f"{scheme}://{host}{port}{slash}{path}", "token": connection.password}

    @property
    def namespace(self) -> str:
        return str(self._settings.get("namespace", "default"))

    @property
    def url(self) -> str:
        return str(self._settings["url"])

    @property
    def ttl_seconds(self) -> int | None:
        """The time to live of each job whose manifest has none."""
        return self._seconds("ttl_seconds")

    @property
    def heartbeat_seconds(self) -> int | None:
        """The heartbeat of each task that waits for its job and sets none."""
        return self._seconds("heartbeat_seconds")

    def cluster_of(self, kubernetes_conn_id: str | None) -> str | None:
        """The cluster that the extra `clusters` gives this id. No id counts as `kubernetes_default`."""
        return self._clusters().get(kubernetes_conn_id or _KUBERNETES_DEFAULT)

    def _clusters(self) -> dict[str, str]:
        given = clusters = self._settings.get("clusters", {})
        # A connection's URI gives the map as text, and so may its form.
        if isinstance(given, str):
            with suppress(ValueError):
                clusters = json.loads(given)
        if not isinstance(clusters, dict) or not all(isinstance(it, str) and it.strip() for it in clusters.values()):
            raise ValueError(
                f"the extra `clusters` of the connection {self.sparkgate_conn_id} must map each kubernetes_conn_id to"
                f' the name of a cluster, as in {{"k8s_east": "east"}}, but is {given!r}'
            )
        return clusters

    def extra(self, name: str) -> Any:
        """One of the connection's extras, or None if it is missing or empty."""
        return self._settings.get(name)

    def _seconds(self, extra: str) -> int | None:
        seconds = self.extra(extra)
        if seconds is not None and not str(seconds).isdecimal():
            raise ValueError(f"the connection's {extra} must be a whole number of seconds, not {seconds!r}")
        return None if seconds is None else int(seconds)

    @property
    def deployment(self) -> str:
        """Tells this Airflow's tasks from those of another that uses the same gateway."""
        return str(self._settings.get("deployment") or base_url())

    def _options(self) -> dict[str, Any]:
        options = {name: self._settings.get(name) for name in ("url", "token", "token_file", "ca_file", "ca_data")}
        options["on_wait"] = lambda why: self.log.warning("Waiting: %s", why)
        return options | {"retry_seconds": float(self._settings.get("retry_seconds", 600))}

    def get_conn(self, **overrides: Any) -> Client:
        """A new client, for the caller to close. `overrides` are arguments of `Client`."""
        return Client(**self._options() | overrides)

    def get_async_conn(self, **overrides: Any) -> AsyncClient:
        """The same for asyncio. The first call looks up the connection, so make it in a thread."""
        return AsyncClient(**self._options() | overrides)

    def test_connection(self) -> tuple[bool, str]:
        try:
            self._clusters()
            with self.get_conn(retry_seconds=0) as client:
                client.get(self.namespace, "connection-test")
        except (SparkGateError, ValueError, OSError) as error:
            if not (isinstance(error, Refused) and error.reason == "NOT_FOUND"):
                return False, str(error)
        return True, "The gateway answers"
