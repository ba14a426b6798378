//! The clusters of a test beside its home.

use serde_json::{Value, json};
use sparkgate::Cluster;
use sparkgate_sandbox::{
    control_plane::Access,
    proxy::{Fault, Proxy},
    stand_in::{self, KUBEFLOW_APPLICATION, Kubeflow, POD, Scope, Type},
};
use tokio::task::JoinSet;

use crate::{Objects, Operator, World, eventually, rbac, shared_cluster, world::TARGETS_KUBECONFIG};

/// The test's namespace in another cluster. The gateway reaches it through the proxy, with only a target's rights.
pub struct Remote {
    pub kube: kube::Client,
    pub proxy: Proxy,
    /// The gateway's own, past the proxy.
    pub account: Access,
    namespace: String,
    _stand_ins: JoinSet<()>,
}

impl Remote {
    pub fn objects(&self, kind: Type) -> Objects {
        Objects(kind.within(&self.kube, &self.namespace))
    }

    pub fn pods(&self) -> Objects {
        self.objects(POD)
    }

    pub fn applications(&self) -> Objects {
        self.objects(KUBEFLOW_APPLICATION)
    }

    pub fn cut_off(&self) {
        self.proxy.inject([Fault::Cut.on("", "")]);
    }
}

impl World {
    pub fn targets(&self) -> Objects {
        self.objects(Type("sparkgate.dev/v1", "SparkTarget"))
    }

    /// Adds the shared cluster that has Kubeflow 1.x, or the one that has Apache's operator beside 2.x.
    pub async fn add_target(&self, name: &str, operator: Operator) -> Remote {
        let version = if operator == Operator::Kubeflow1 { Kubeflow::V1 } else { Kubeflow::V2 };
        self.add_target_on(name, &shared_cluster(version, operator == Operator::Apache).await, operator).await
    }

    /// Its context has its name, and so does its label `region`. Returns once it takes runs.
    pub async fn add_target_on(&self, name: &str, access: &Access, operator: Operator) -> Remote {
        let (kube, namespace, mut stand_ins) = (access.client().await.unwrap(), self.namespace.clone(), JoinSet::new());
        rbac::create_namespace(&kube, &namespace).await;
        let scope = Scope::new(&kube, Some(&namespace));
        stand_ins.spawn(stand_in::node(scope.clone(), None).await.unwrap());
        stand_ins.extend((operator == Operator::Apache).then(|| stand_in::apache(scope.clone())));
        stand_ins.spawn(if operator == Operator::Kubeflow1 { Kubeflow::V1 } else { Kubeflow::V2 }.run(scope));
        let user = json!({"token": rbac::install_target_chart(&kube).await});
        let account = access.for_user(&self.scratch.join(&format!("{name}.account")), user).unwrap();
        let proxy = Proxy::start(&account, &self.scratch.join(&format!("{name}.proxy"))).await.unwrap();
        self.set_context(name, &proxy.access);
        self.define_target(name, json!({"context": name})).await;
        // A dry run passes only once the namespace and the CRD have been seen there too.
        let (params, options) =
            (sparkgate::SubmitParams { dry_run: true, ..Default::default() }, json!({"cluster": name}));
        let (probe, options) = (self.app("probe"), serde_json::from_value(options).unwrap());
        self.until_cluster(name, |it| it.reachable).await;
        probe.submit_with("", crate::Job::quick().text(), &params, &options).await.unwrap();
        Remote { kube, proxy, account, namespace, _stand_ins: stand_ins }
    }

    pub async fn define_target(&self, name: &str, spec: Value) {
        self.targets().create(json!({"apiVersion": "sparkgate.dev/v1", "kind": "SparkTarget", "metadata": {"name": name, "labels": {"region": name}}, "spec": spec})).await;
    }

    /// Adds a context to the targets' kubeconfig, or changes it.
    pub fn set_context(&self, name: &str, access: &Access) {
        let mut contexts = self.contexts.lock();
        contexts.insert(name.into(), access.clone());
        let all = Vec::from_iter(contexts.iter().map(|(name, access)| (name.as_str(), access)));
        Access::merge(&self.scratch.join(TARGETS_KUBECONFIG), &all).unwrap();
    }

    pub async fn clusters(&self) -> Vec<Cluster> {
        self.client.clusters().await.unwrap().clusters
    }

    pub async fn until_cluster(&self, name: &str, condition: impl Fn(&Cluster) -> bool) -> Cluster {
        let found = async || self.clusters().await.into_iter().find(|it| it.name == name && condition(it));
        eventually(&format!("the cluster {name} to meet a condition"), found).await
    }

    pub async fn cordon(&self, name: &str) -> Cluster {
        let mut params = sparkgate::CordonParams::default();
        params.reason = Some("an upgrade".into());
        self.client.cordon(name, &params).await.unwrap()
    }
}
