//! The real node that tests share, and the real programs that the environment names.

use std::{env, path::PathBuf};

use sparkgate_sandbox::{
    crds,
    process::Process,
    real_node::RealNode,
    real_operator::{Place, RealApache, RealKubeflow, RealKueue},
    stand_in::Kubeflow,
    tools,
};
use tokio::sync::OnceCell;

use crate::program;

/// What is real in a test. Each choice includes the node.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Real {
    /// Only the node, on which drivers are shell scripts.
    Node,
    /// The same, on a node that one test has to itself and may harm.
    SpareNode,
    /// Spark, which the stand-in operators submit.
    Spark,
    /// Spark, and Kubeflow's operator with its webhook.
    Kubeflow,
    /// The same, and Kueue.
    Kueue,
    /// Spark, and Apache's operator.
    Apache,
}

fn brought(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("{variable} is not set: see docs/development/testing.md")).into()
}

fn kueue() -> RealKueue {
    RealKueue::new(&brought("SPARKGATE_TEST_KUEUE"), &brought("SPARKGATE_TEST_KUEUE_CRDS")).unwrap()
}

impl Real {
    pub(crate) async fn spark(self) -> Option<PathBuf> {
        static HOME: OnceCell<PathBuf> = OnceCell::const_new();
        if matches!(self, Self::Node | Self::SpareNode) {
            return None;
        }
        let find = async || tools::spark(env::var_os("SPARK_HOME").map(Into::into)).await.unwrap();
        Some(HOME.get_or_init(find).await.clone())
    }

    /// Tests share a node with those that need the same Spark and CRDs.
    pub(crate) async fn node(self) -> &'static RealNode {
        static NODES: [OnceCell<RealNode>; 4] = [const { OnceCell::const_new() }; 4];
        let start = async || {
            let definitions = [crds::gateway(), crds::kubeflow(Kubeflow::V2), crds::apache()];
            let mut definitions: Vec<_> = definitions.into_iter().flat_map(Result::unwrap).collect();
            definitions.extend((self == Self::Kueue).then(|| kueue().definitions).into_iter().flatten());
            RealNode::start(&program("sparkgate-sandbox"), &definitions, self.spark().await.as_deref()).await.unwrap()
        };
        let which = match self {
            Self::Node => 0,
            Self::Spark | Self::Kubeflow | Self::Apache => 1,
            Self::Kueue => 2,
            Self::SpareNode => 3,
        };
        NODES[which].get_or_init(start).await
    }

    /// Kubeflow's controller comes first, then its webhook, then Kueue.
    pub(crate) async fn start_operators(self, place: Place<'_>) -> Vec<Process> {
        let mut started = Vec::new();
        if let (Self::Kubeflow | Self::Kueue, Some(spark)) = (self, self.spark().await) {
            let kubeflow = RealKubeflow::new(&brought("SPARKGATE_TEST_OPERATOR"), &spark).unwrap();
            started.push(kubeflow.start(place).await.unwrap());
            started.push(kubeflow.start_webhook(place).await.unwrap());
        }
        if self == Self::Kueue {
            started.push(kueue().start(place).await.unwrap());
        }
        if self == Self::Apache {
            let java = env::var_os("SPARKGATE_TEST_APACHE_JAVA").map_or("java".into(), PathBuf::from);
            let apache = RealApache::new(&brought("SPARKGATE_TEST_APACHE_OPERATOR"), &java).unwrap();
            started.push(apache.start(place).await.unwrap());
        }
        started
    }
}
