//! Service accounts and their rights: the chart's own for every gateway, and others for callers.

use std::process::Command;

use kube::{
    Api, Client,
    api::{DynamicObject, Patch, PatchParams},
};
use serde_json::{Value, json};
use sparkgate_sandbox::{stand_in::Type, tools};
use tokio::sync::OnceCell;

use crate::eventually;

/// The chart's release, its namespace and its service account.
pub const RELEASE: &str = "sparkgate";
const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// The namespace of a release with `targetOnly`.
const TARGET_RELEASE: &str = "sparkgate-target";

/// What the chart has for its service account, otherwise with the default values.
async fn chart(namespace: &str) -> &'static [Value] {
    static RENDERED: [OnceCell<Vec<Value>>; 2] = [const { OnceCell::const_new() }; 2];
    let target_only = namespace == TARGET_RELEASE;
    let render = async || {
        let mut helm = Command::new(tools::find("helm").await.unwrap());
        let chart = concat!(env!("CARGO_MANIFEST_DIR"), "/../deploy/chart");
        helm.args(["template", RELEASE, chart, "--namespace", namespace, "--no-hooks"]);
        helm.args(["--set", &format!("targetOnly={target_only},admissionPolicy.enabled=true")]);
        helm.args(["rbac", "flow-schema", "admission-policy"].map(|name| format!("--show-only=templates/{name}.yaml")));
        let output = helm.env_clear().env("KUBECONFIG", "/dev/null").output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        serde_saphyr::from_multiple(str::from_utf8(&output.stdout).unwrap()).unwrap()
    };
    RENDERED[usize::from(target_only)].get_or_init(render).await
}

async fn apply(kube: &Client, object: &Value) {
    let text = |value: &Value| &*value.as_str().unwrap().to_owned().leak();
    let kind = Type(text(&object["apiVersion"]), text(&object["kind"]));
    let api: Api<DynamicObject> = match object["metadata"]["namespace"].as_str() {
        Some(namespace) => kind.within(kube, namespace),
        None => Api::all_with(kube.clone(), &kind.resource()),
    };
    api.patch(text(&object["metadata"]["name"]), &PatchParams::apply("tests").force(), &Patch::Apply(object))
        .await
        .unwrap();
}

async fn post(kube: &Client, path: &str, spec: Value) -> Value {
    let request = http::Request::post(path).header("content-type", "application/json");
    kube.request::<Value>(request.body(json!({"spec": spec}).to_string().into()).unwrap()).await.unwrap()["status"]
        .take()
}

/// `spec` is a TokenRequest's.
pub async fn token(kube: &Client, namespace: &str, account: &str, spec: Value) -> String {
    let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
    post(kube, &path, spec).await["token"].as_str().unwrap().into()
}

/// The authorizer learns of a role a moment after it is stored.
async fn until_allowed(kube: &Client, subject: &Value, rule: &Value, namespace: &str) {
    let resource = rule["resources"][0].as_str().unwrap();
    let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
    let attributes = json!({"namespace": namespace, "verb": rule["verbs"][0], "group": rule["apiGroups"][0],
        "resource": resource, "subresource": subresource, "name": rule["resourceNames"][0]});
    let user = match subject["namespace"].as_str() {
        Some(namespace) => format!("system:serviceaccount:{namespace}:{}", subject["name"].as_str().unwrap()),
        None => subject["name"].as_str().unwrap().into(),
    };
    let spec = json!({"user": user, "groups": [user], "resourceAttributes": attributes});
    let review = async || post(kube, "/apis/authorization.k8s.io/v1/subjectaccessreviews", spec.clone()).await;
    eventually("the role to take effect", async || (review().await["allowed"] == true).then_some(())).await;
}

/// Installs the chart's rights, admission policy and FlowSchema, with its Lease in this namespace, and gives a token of its service account.
pub async fn install_chart(kube: &Client, lease_namespace: &str) -> String {
    install(kube, RELEASE, lease_namespace).await
}

/// The same with just the rights that a target needs.
pub async fn install_target_chart(kube: &Client) -> String {
    install(kube, TARGET_RELEASE, TARGET_RELEASE).await
}

pub async fn create_namespace(kube: &Client, name: &str) {
    apply(kube, &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}})).await;
}

async fn install(kube: &Client, namespace: &str, lease_namespace: &str) -> String {
    create_namespace(kube, namespace).await;
    let mut objects = chart(namespace).await.to_vec();
    for object in &mut objects {
        if object["kind"] == "Role" || object["kind"] == "RoleBinding" {
            object["metadata"]["namespace"] = lease_namespace.into();
        }
        apply(kube, object).await;
    }
    for role in objects.iter().filter(|object| object["rules"].is_array()) {
        until_allowed(kube, &json!({"namespace": namespace, "name": RELEASE}), &role["rules"][0], lease_namespace)
            .await;
    }
    token(kube, namespace, RELEASE, json!({})).await
}

/// Gives the subject rights such as `"get,watch sparkapplications.sparkoperator.k8s.io"`, which an object's name may follow.
/// An empty namespace stands for all.
pub async fn grant(kube: &Client, namespace: &str, role: &str, subject: Value, rights: &[&str]) {
    let rule = |right: &&str| {
        let words: Vec<&str> = right.split(' ').collect();
        let (resource, group) = words[1].split_once('.').unwrap_or((words[1], ""));
        json!({"verbs": Vec::from_iter(words[0].split(',')), "apiGroups": [group], "resources": [resource], "resourceNames": words[2..]})
    };
    let (kind, place) = if namespace.is_empty() { ("ClusterRole", None) } else { ("Role", Some(namespace)) };
    let (metadata, rules) = (json!({"name": role, "namespace": place}), Vec::from_iter(rights.iter().map(rule)));
    apply(kube, &json!({"apiVersion": RBAC, "kind": kind, "metadata": metadata, "rules": rules})).await;
    let reference = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": role});
    apply(kube, &json!({"apiVersion": RBAC, "kind": format!("{kind}Binding"), "metadata": metadata, "roleRef": reference, "subjects": [subject]})).await;
    if let Some(rule) = rules.last() {
        until_allowed(kube, &subject, rule, namespace).await;
    }
}

/// A new service account with these rights, and its token.
pub async fn account(kube: &Client, namespace: &str, name: &str, rights: &[&str]) -> String {
    apply(
        kube,
        &json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name, "namespace": namespace}}),
    )
    .await;
    grant(kube, namespace, name, json!({"kind": "ServiceAccount", "name": name, "namespace": namespace}), rights).await;
    token(kube, namespace, name, json!({})).await
}
