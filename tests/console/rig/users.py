"""The tests' namespace, and who may do what."""

import json
from functools import cache
from typing import Any

from rig import demo

RBAC = "rbac.authorization.k8s.io"
# Service accounts: one may do anything, and one may only look at the applications in the namespace `ml`.
ADMIN, VIEWER = "admin", "viewer"
# These may do anything in the tests' namespace. The group is the last of the many in the provider's tokens.
PROXY_USER, PROVIDER_GROUP = "proxy:grace", "oidc:on-call"


def user_name(account: str) -> str:
    return f"system:serviceaccount:{demo.NAMESPACE}:{account}"


def create() -> None:
    def item(version: str, kind: str, name: str, namespace: str = "", **fields: Any) -> dict[str, Any]:
        return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}

    def binding(namespace: str, role: str, **subjects: str) -> dict[str, Any]:
        return item(
            f"{RBAC}/v1",
            "RoleBinding" if namespace else "ClusterRoleBinding",
            "console-tests",
            namespace,
            roleRef={"apiGroup": RBAC, "kind": "ClusterRole", "name": role},
            subjects=[{"apiGroup": RBAC, "kind": kind, "name": name} for kind, name in subjects.items()],
        )

    looking = {"apiGroups": ["sparkoperator.k8s.io"], "resources": ["sparkapplications"], "verbs": ["get", "list"]}
    items = [
        item("v1", "Namespace", demo.NAMESPACE),
        item("v1", "ServiceAccount", ADMIN, demo.NAMESPACE),
        item("v1", "ServiceAccount", VIEWER, demo.NAMESPACE),
        item(f"{RBAC}/v1", "ClusterRole", "spark-viewer", rules=[looking]),
        binding("", "cluster-admin", User=user_name(ADMIN)),
        binding("ml", "spark-viewer", User=user_name(VIEWER)),
        binding(demo.NAMESPACE, "cluster-admin", User=PROXY_USER, Group=PROVIDER_GROUP),
    ]
    everything = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    demo.kubectl("create", "--validate=false", "--filename", "-", stdin=everything)


@cache
def token(account: str) -> str:
    return demo.kubectl("create", "token", account, "--namespace", demo.NAMESPACE).strip()
