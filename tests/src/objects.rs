//! One kind of object in a test's namespace, handled directly, as someone with kubectl would.

use kube::{
    Api,
    api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams},
};
use serde_json::{Value, json};

use crate::eventually;

pub struct Objects(pub Api<DynamicObject>);

impl Objects {
    pub async fn get(&self, name: &str) -> Option<Value> {
        self.0.get_opt(name).await.unwrap().map(|object| json!(object))
    }

    pub async fn list(&self) -> Vec<Value> {
        self.0.list(&ListParams::default()).await.unwrap().iter().map(|object| json!(object)).collect()
    }

    pub async fn create(&self, object: Value) -> Value {
        json!(self.0.create(&PostParams::default(), &serde_json::from_value(object).unwrap()).await.unwrap())
    }

    pub async fn patch(&self, name: &str, patch: Value) {
        self.0.patch(name, &PatchParams::default(), &Patch::Merge(patch)).await.unwrap();
    }

    pub async fn set_status(&self, name: &str, status: Value) {
        self.0.patch_status(name, &PatchParams::default(), &Patch::Merge(json!({"status": status}))).await.unwrap();
    }

    pub async fn delete(&self, name: &str) {
        self.remove(name, DeleteParams::background()).await;
    }

    /// Evicts a pod, as the drain of a node does.
    pub async fn evict(&self, name: &str) {
        let eviction = json!({"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}});
        self.0.create_subresource::<_, Value>("eviction", name, &PostParams::default(), &eviction).await.unwrap();
    }

    /// Deletes without grace, which is also how a kubelet ends a termination.
    pub async fn force_delete(&self, name: &str) {
        self.remove(name, DeleteParams::background().grace_period(0)).await;
    }

    async fn remove(&self, name: &str, params: DeleteParams) {
        match self.0.delete(name, &params).await {
            Err(kube::Error::Api(status)) if status.code == 404 => {}
            outcome => drop(outcome.unwrap()),
        }
    }

    /// Waits until the object exists and satisfies the condition.
    pub async fn until(&self, name: &str, condition: impl Fn(&Value) -> bool) -> Value {
        eventually(&format!("{name} to meet a condition"), async || self.get(name).await.filter(&condition)).await
    }

    pub async fn until_present(&self, name: &str) -> Value {
        self.until(name, |_| true).await
    }

    pub async fn until_deleting(&self, name: &str) -> Value {
        self.until(name, |object| object["metadata"]["deletionTimestamp"].is_string()).await
    }

    pub async fn until_gone(&self, name: &str) {
        eventually(&format!("{name} to go"), async || self.get(name).await.is_none().then_some(())).await;
    }

    /// Waits until Kubeflow's operator reports this state.
    pub async fn until_state(&self, name: &str, state: &str) -> Value {
        self.until(name, |object| object["status"]["applicationState"]["state"] == state).await
    }
}
