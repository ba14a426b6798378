//! Chooses and starts what one test runs against.

use std::{env, path::PathBuf};

use k8s_openapi::api::core::v1::Namespace;
use kube::Api;
use serde_json::json;
use sparkgate::Client;
use sparkgate_sandbox::{
    control_plane::{Access, ControlPlane},
    crds,
    network::Network,
    process::Scratch,
    proxy::Proxy,
    real_node,
    real_operator::{Place, RealKubeflow},
    stand_in::{self, APACHE_APPLICATION, KUBEFLOW_APPLICATION, Kubeflow, Scope, SparkSubmit},
};
use tokio::{sync::OnceCell, task::JoinSet};

use crate::{Gateway, PATIENCE, Real, Witness, World, rbac, world::TARGETS_KUBECONFIG};

/// Who acts on the applications.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Operator {
    Kubeflow1,
    #[default]
    Kubeflow2,
    /// Apache's, beside Kubeflow 2.x.
    Apache,
    /// Nobody, so the test can play the operator.
    None,
}

#[derive(Default)]
pub struct Setup {
    operator: Operator,
    flags: String,
    proxied: bool,
    all_namespaces: bool,
    targets: bool,
    everything: bool,
    spark: Option<PathBuf>,
    env: Vec<(&'static str, String)>,
    real_operator: bool,
    real_cluster: bool,
    cluster: Option<Access>,
    real: Option<Real>,
}

impl Setup {
    pub fn operator(self, operator: Operator) -> Self {
        Self { operator, ..self }
    }

    /// Uses the cluster that also has Apache's and Kueue's CRDs.
    pub fn with_everything(self) -> Self {
        Self { everything: true, ..self }
    }

    /// The node runs drivers in this Spark.
    pub fn spark(self, home: PathBuf) -> Self {
        Self { spark: Some(home), ..self }
    }

    /// Environment variables for the gateway.
    pub fn env(self, env: Vec<(&'static str, String)>) -> Self {
        Self { env, ..self }
    }

    /// More flags for the gateway.
    pub fn flags(self, flags: &str) -> Self {
        Self { flags: flags.into(), ..self }
    }

    /// Puts the fault-injecting proxy in front of the gateway's API server.
    pub fn proxied(self) -> Self {
        Self { proxied: true, ..self }
    }

    /// The gateway gets a kubeconfig for targets, which [`World::add_target`] fills.
    pub fn with_targets(self) -> Self {
        Self { targets: true, ..self }
    }

    /// The gateway serves all namespaces, so it needs a cluster of its own.
    pub fn all_namespaces(self) -> Self {
        Self { all_namespaces: true, ..self }
    }

    /// Uses the real operator that the environment names, if any, in place of the stand-in.
    pub fn or_real_operator(self) -> Self {
        Self { real_operator: true, ..self }
    }

    /// The test needs no stand-in at all, so it also runs on the cluster that the environment names, if any.
    pub fn or_real_cluster(self) -> Self {
        Self { real_operator: true, real_cluster: true, ..self }
    }

    /// Uses the real node, with these parts beside it.
    pub fn real(self, real: Real) -> Self {
        Self { real: Some(real), ..self }
    }

    /// Uses a cluster of the test's own in place of the shared one.
    pub fn on(self, cluster: &Access) -> Self {
        Self { cluster: Some(cluster.clone()), ..self }
    }

    pub async fn start(self) -> World {
        let named = |variable: &str| env::var_os(variable).filter(|_| self.real_operator).map(PathBuf::from);
        let brought = named("SPARKGATE_TEST_OPERATOR")
            .filter(|_| self.operator != Operator::Apache)
            .map(|binary| RealKubeflow::new(&binary, &named("SPARK_HOME").expect("SPARK_HOME is set")).unwrap());
        let asked = if self.operator == Operator::Kubeflow1 { Kubeflow::V1 } else { Kubeflow::V2 };
        let version = brought.as_ref().map_or(asked, |real| real.version);
        let external =
            named("SPARKGATE_TEST_KUBECONFIG").filter(|_| self.real_cluster).map(|kubeconfig| Access { kubeconfig });
        let node = match self.real {
            Some(real) => Some(real.node().await),
            None => None,
        };
        let access = match external.clone().or(self.cluster).or(node.map(|node| node.plane.access.clone())) {
            Some(access) => access,
            None => shared_cluster(version, self.everything || self.operator == Operator::Apache).await,
        };
        let (kube, scratch) = (access.client().await.unwrap(), Scratch::new().unwrap());
        let namespace = match external {
            Some(_) => access.config().await.unwrap().default_namespace,
            None => new_namespace(&kube).await,
        };
        let (mut stand_ins, mut operators) = (JoinSet::new(), Vec::new());
        let mut scope = Scope::new(&kube, Some(&namespace));
        let network = node.map_or(Network::Host, |node| node.network());
        let place = Place { access: &access, network, namespace: Some(&namespace), folder: scratch.path() };
        if let Some(real) = self.real {
            real_node::prepare_namespace(&kube, &namespace).await.unwrap();
            scope.spark = real.spark().await.map(|home| SparkSubmit::new(&home, &access));
            operators = real.start_operators(place).await;
        } else if external.is_none() {
            stand_ins.spawn(stand_in::node(scope.clone(), self.spark).await.unwrap());
        }
        if external.is_none() {
            if self.operator == Operator::Apache && self.real != Some(Real::Apache) {
                stand_ins.spawn(stand_in::apache(scope.clone()));
            }
            match (&brought, self.operator) {
                (Some(real), _) => operators.push(real.start(place).await.unwrap()),
                (None, operator) if operator == Operator::None || !operators.is_empty() => {}
                (None, _) => drop(stand_ins.spawn(version.run(scope))),
            }
        }
        // A right that the chart lacks fails whichever test needs it.
        let account = match external {
            Some(_) => access.clone(),
            None => {
                let user = json!({"token": rbac::install_chart(&kube, &namespace).await});
                access.for_user(&scratch.join("gateway.kubeconfig"), user).unwrap()
            }
        };
        let proxy =
            if self.proxied { Some(Proxy::start(&account, &scratch.join("kubeconfig")).await.unwrap()) } else { None };
        let served = if self.all_namespaces { String::new() } else { format!("--namespace {namespace}") };
        let targets =
            self.targets.then(|| format!("--targets-kubeconfig {}", scratch.join(TARGETS_KUBECONFIG).display()));
        let flags = format!("{served} --lease-namespace {namespace} {} {}", targets.unwrap_or_default(), self.flags);
        let gateway =
            Gateway::start_with(&proxy.as_ref().map_or(&account, |proxy| &proxy.access).kubeconfig, &flags, self.env)
                .await;
        let mut client = Client::new(&gateway.url).unwrap().with_patience(PATIENCE);
        if flags.contains("--auth kubernetes") {
            let token = json!(access.config().await.unwrap().auth_info)["token"].take();
            client = client.with_token(token.as_str().unwrap()).unwrap();
        }
        World {
            client,
            account,
            witness: Witness::start(Api::namespaced(kube.clone(), &namespace)).await,
            version,
            kind: if self.operator == Operator::Apache { APACHE_APPLICATION } else { KUBEFLOW_APPLICATION },
            gateway,
            flags,
            proxy,
            namespace,
            kube,
            access,
            operators,
            node,
            stand_ins,
            contexts: Default::default(),
            scratch,
        }
    }
}

/// A cluster with Kubeflow 2.x's CRDs, for a test that would disturb others.
pub async fn own_cluster() -> ControlPlane {
    ControlPlane::start(&[crds::gateway().unwrap(), crds::kubeflow(Kubeflow::V2).unwrap()].concat()).await.unwrap()
}

/// Kubeflow's two releases have CRDs of one name, so each has a cluster. A third has every CRD.
pub async fn shared_cluster(version: Kubeflow, everything: bool) -> Access {
    static CLUSTERS: [OnceCell<ControlPlane>; 3] = [const { OnceCell::const_new() }; 3];
    let start = async || {
        let mut definitions = vec![crds::gateway(), crds::kubeflow(version)];
        definitions.extend(everything.then(|| [crds::apache(), crds::kueue()]).into_iter().flatten());
        ControlPlane::start(&definitions.into_iter().flat_map(Result::unwrap).collect::<Vec<_>>()).await.unwrap()
    };
    CLUSTERS[if everything { 2 } else { version as usize }].get_or_init(start).await.access.clone()
}

async fn new_namespace(kube: &kube::Client) -> String {
    let namespace = serde_json::from_value(json!({"metadata": {"generateName": "test-"}})).unwrap();
    Api::<Namespace>::all(kube.clone()).create(&Default::default(), &namespace).await.unwrap().metadata.name.unwrap()
}
