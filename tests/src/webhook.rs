//! An admission webhook that takes connections and never answers, so that the real API server waits out its time.

use serde_json::json;
use sparkgate_sandbox::stand_in::{CONFIG_MAP, Type};
use tokio::net::TcpListener;

use crate::World;

/// Once it is dropped, the API server's calls fail at once.
///
/// Use it in a cluster of the test's own. A request that hangs keeps its seat, which can stall every service account.
pub struct DeadWebhook {
    _listener: TcpListener,
}

impl DeadWebhook {
    /// Returns once it is in force for the namespace. `operations` and `resources` are each separated by spaces.
    pub async fn on(
        world: &World,
        namespace: &str,
        policy: &str,
        seconds: u32,
        operations: &str,
        resources: &str,
    ) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (address, words) = (listener.local_addr().unwrap(), |text: &str| json!(Vec::from_iter(text.split(' '))));
        let probe = format!("probe-{}", address.port());
        let rule = |operations, resources| json!({"apiGroups": ["*"], "apiVersions": ["*"], "operations": words(operations), "resources": words(resources)});
        let real = json!({
            "name": "dead.example.com", "clientConfig": {"url": format!("https://{address}")},
            "rules": [rule(operations, resources)], "failurePolicy": policy, "timeoutSeconds": seconds,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
            "admissionReviewVersions": ["v1"], "sideEffects": "None",
        });
        // Its twin is quick to show that the API server has loaded both.
        let mut twin = real.clone();
        (twin["name"], twin["rules"]) = ("twin.example.com".into(), json!([rule("CREATE", "configmaps")]));
        (twin["failurePolicy"], twin["timeoutSeconds"]) = ("Fail".into(), 1.into());
        twin["objectSelector"] = json!({"matchLabels": {"probe": probe}});
        let configuration = json!({"metadata": {"generateName": "dead-"}, "webhooks": [real, twin]});
        world
            .global(Type("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"))
            .create(configuration)
            .await;

        let map = serde_json::from_value(json!({"metadata": {"name": probe, "labels": {"probe": probe}}})).unwrap();
        let (maps, dry) =
            (CONFIG_MAP.within(&world.kube, namespace), kube::api::PostParams { dry_run: true, ..Default::default() });
        crate::eventually("the webhook to be in force", async || maps.create(&dry, &map).await.err()).await;
        Self { _listener: listener }
    }
}
