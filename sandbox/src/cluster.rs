//! Puts a cluster together from the real parts and the stand-ins that the flags choose.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{Args, ValueEnum};
use sparkgate_sandbox::{
    control_plane::ControlPlane,
    crds,
    network::Network,
    process::Process,
    real_node::RealNode,
    real_operator::{Place, RealApache, RealKubeflow, RealKueue},
    stand_in::{self, Kubeflow, Scope, SparkSubmit},
    tools,
};
use tokio::task::JoinSet;

#[derive(Args)]
pub struct Parts {
    /// What runs the pods.
    #[arg(long, default_value = "stand-in")]
    node: NodeChoice,
    /// Give the real node the images of this archive, as `docker save` writes it; can be repeated.
    #[arg(long = "image", value_name = "FILE")]
    images: Vec<PathBuf>,
    /// The release of Kubeflow's operator that the stand-in imitates.
    #[arg(long, default_value = "2")]
    kubeflow: Kubeflow,
    /// Run this Kubeflow operator binary in place of the stand-in. With a real node, 2.x has its webhook.
    #[arg(long, conflicts_with = "kubeflow", value_name = "FILE")]
    operator: Option<PathBuf>,
    /// Run this jar of Apache's operator in place of the stand-in. It needs a real node.
    #[arg(long, value_name = "JAR")]
    apache_operator: Option<PathBuf>,
    /// The Java for Apache's operator, 21 or later.
    #[arg(long, default_value = "java", value_name = "FILE")]
    apache_java: PathBuf,
    /// Run this Kueue binary. It needs a real node.
    #[arg(long, requires = "kueue_crds", value_name = "FILE")]
    kueue: Option<PathBuf>,
    /// The folder with Kueue's CRDs.
    #[arg(long, requires = "kueue", value_name = "FOLDER")]
    kueue_crds: Option<PathBuf>,
    /// The Spark to use, wherever one is needed. Without it, pyspark is installed.
    #[arg(long, env = "SPARK_HOME", value_name = "FOLDER")]
    spark_home: Option<PathBuf>,
    /// On the stand-in node, run each driver as a real local Spark.
    #[arg(long, conflicts_with = "operator")]
    spark: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum NodeChoice {
    /// Writes the pods' status, and runs no container.
    StandIn,
    /// A kubelet and containerd without privileges, on which Spark really runs.
    Real,
}

/// Dropping it ends all its parts.
pub struct Cluster {
    stand_ins: JoinSet<()>,
    operators: Vec<Process>,
    base: Base,
}

enum Base {
    Plane(Box<ControlPlane>),
    Node(Box<RealNode>),
}

impl Cluster {
    pub fn plane(&self) -> &ControlPlane {
        self.base.plane()
    }
}

impl Base {
    fn plane(&self) -> &ControlPlane {
        match self {
            Self::Plane(plane) => plane,
            Self::Node(node) => &node.plane,
        }
    }
}

impl Parts {
    /// Whether any manifest will do for a job, since nothing but stand-ins for today's operators reads it.
    pub fn only_simulate(&self) -> bool {
        self.node == NodeChoice::StandIn && self.operator.is_none() && !self.spark && self.kubeflow == Kubeflow::V2
    }

    pub async fn start(self) -> Result<Cluster> {
        let real_node = self.node == NodeChoice::Real;
        let listens = self.apache_operator.is_some() || self.kueue.is_some();
        ensure!(real_node || !listens, "Apache's operator and Kueue listen on all addresses, so they need --node real");
        ensure!(real_node || self.images.is_empty(), "only --node real runs images");
        let needs_spark = real_node || self.spark || self.operator.is_some();
        let spark = if needs_spark { Some(tools::spark(self.spark_home.clone()).await?) } else { None };
        let kubeflow = self.operator.as_ref().zip(spark.as_ref()).map(|(file, home)| RealKubeflow::new(file, home));
        let apache = self.apache_operator.as_ref().map(|jar| RealApache::new(jar, &self.apache_java));
        let kueue = self.kueue.as_ref().zip(self.kueue_crds.as_ref()).map(|(file, crds)| RealKueue::new(file, crds));
        let (kubeflow, apache, kueue) = (kubeflow.transpose()?, apache.transpose()?, kueue.transpose()?);
        let version = kubeflow.as_ref().map_or(self.kubeflow, |real| real.version);
        let mut definitions = [crds::gateway()?, crds::kubeflow(version)?, crds::apache()?].concat();
        definitions.extend(kueue.iter().flat_map(|kueue| kueue.definitions.clone()));

        let (base, network) = if real_node {
            println!("Starting a control plane and a real node, in namespaces of their own.");
            let node = RealNode::start(&std::env::current_exe()?, &definitions, spark.as_deref()).await?;
            for archive in &self.images {
                node.load(archive).await?;
            }
            let network = node.network();
            (Base::Node(Box::new(node)), network)
        } else {
            println!("Starting etcd, kube-apiserver and kube-controller-manager on loopback.");
            (Base::Plane(Box::new(ControlPlane::start(&definitions).await?)), Network::Host)
        };
        let mut cluster = Cluster { stand_ins: JoinSet::new(), operators: Vec::new(), base };
        let plane = cluster.base.plane();
        let place = Place { access: &plane.access, network, namespace: None, folder: plane.scratch.path() };
        let mut scope = Scope::new(&plane.access.client().await?, None);
        if real_node {
            scope.spark = spark.map(|home| SparkSubmit::new(&home, &plane.access));
        } else {
            cluster.stand_ins.spawn(stand_in::node(scope.clone(), spark.filter(|_| self.spark)).await?);
        }
        match &apache {
            Some(real) => cluster.operators.push(real.start(place).await?),
            None => drop(cluster.stand_ins.spawn(stand_in::apache(scope.clone()))),
        }
        match &kubeflow {
            Some(real) => cluster.operators.push(real.start(place).await?),
            None => drop(cluster.stand_ins.spawn(version.run(scope))),
        }
        if let Some(real) = kubeflow.filter(|real| real_node && real.version == Kubeflow::V2) {
            cluster.operators.push(real.start_webhook(place).await?);
        }
        if let Some(real) = kueue {
            cluster.operators.push(real.start(place).await?);
        }
        println!("{}", self.summary());
        Ok(cluster)
    }

    fn summary(&self) -> String {
        let parts = [
            ("the node", self.node == NodeChoice::Real),
            ("Kubeflow's operator", self.operator.is_some()),
            ("Apache's operator", self.apache_operator.is_some()),
        ];
        let stood_in: Vec<&str> = parts.iter().filter(|(_, is_real)| !is_real).map(|(name, _)| *name).collect();
        let jobs = match self.node {
            NodeChoice::Real => "Drivers and executors are pods that run real Spark",
            NodeChoice::StandIn if self.spark => "Each driver runs as a local Spark, with your rights",
            NodeChoice::StandIn => "Jobs are simulated, and no Spark code runs",
        };
        format!("Stand-ins: {}. {jobs}.", if stood_in.is_empty() { "none".into() } else { stood_in.join(", ") })
    }
}
