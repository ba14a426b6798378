//! More clusters beside the sandbox's own, each a real control plane with stand-ins, and a SparkTarget for each.

use std::path::PathBuf;

use anyhow::Result;
use serde_json::json;
use sparkgate_sandbox::{
    control_plane::{Access, ControlPlane},
    crds,
    stand_in::{self, Kubeflow, Scope, Type},
};
use tokio::task::JoinSet;

const NAMES: [&str; 4] = ["east", "west", "north", "south"];

/// Dropping it ends all their parts.
#[derive(Default)]
pub struct Targets {
    pub kubeconfig: Option<PathBuf>,
    stand_ins: JoinSet<()>,
    planes: Vec<ControlPlane>,
}

/// `count` includes home.
pub async fn start(home: &ControlPlane, count: usize) -> Result<Targets> {
    let (mut targets, definitions) = (Targets::default(), Type("sparkgate.dev/v1", "SparkTarget"));
    for name in &NAMES[..count - 1] {
        println!("Starting the cluster {name}.");
        let plane = ControlPlane::start(&[crds::kubeflow(Kubeflow::V2)?, crds::apache()?].concat()).await?;
        let scope = Scope::new(&plane.access.client().await?, None);
        targets.stand_ins.spawn(stand_in::node(scope.clone(), None).await?);
        targets.stand_ins.spawn(stand_in::apache(scope.clone()));
        targets.stand_ins.spawn(Kubeflow::V2.run(scope));
        let definition = json!({"apiVersion": "sparkgate.dev/v1", "kind": "SparkTarget", "metadata": {"name": name, "labels": {"region": name}}, "spec": {"context": name}});
        stand_in::create(&definitions.within(&home.access.client().await?, "default"), definition).await?;
        targets.planes.push(plane);
        let contexts = Vec::from_iter(NAMES.into_iter().zip(targets.planes.iter().map(|plane| &plane.access)));
        targets.kubeconfig = Some(Access::merge(&home.scratch.join("targets.kubeconfig"), &contexts)?.kubeconfig);
    }
    Ok(targets)
}
