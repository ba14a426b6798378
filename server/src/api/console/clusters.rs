//! The page of clusters.

use askama::Template;
use axum::{Extension, extract::State};
use sparkgate_proto::Cluster;

use super::{
    Console,
    frame::{Frame, Page, render},
    show,
};
use crate::access::Caller;

#[derive(Template)]
#[template(path = "clusters.html")]
struct Clusters {
    frame: Frame,
    /// Each with whether the viewer may cordon it.
    clusters: Vec<(Cluster, bool)>,
}

/// A badge's tone and its word.
fn state(cluster: &Cluster) -> (&'static str, &'static str) {
    match cluster {
        Cluster { reachable: false, .. } => ("bad", "Down"),
        Cluster { removed: true, .. } => ("waiting", "Removed"),
        Cluster { draining: true, .. } => ("waiting", "Draining"),
        Cluster { cordoned: Some(_), .. } => ("waiting", "Cordoned"),
        _ => ("good", "Open"),
    }
}

pub async fn page(
    State(Console { service, .. }): State<Console>,
    Extension(caller): Extension<Caller>,
    frame: Frame,
) -> Page {
    let mut clusters = Vec::new();
    for cluster in service.list_clusters(&caller).await?.clusters {
        let may_cordon = !cluster.removed && caller.may(&service.to_change_cluster(&cluster.name)).await?;
        clusters.push((cluster, may_cordon));
    }
    Ok(render(Clusters { frame: frame.live("clusters", 2, Vec::new()), clusters }))
}
