//! `sparkgate cluster`

use sparkgate_proto::{Cluster, CordonParams};

use super::{
    cluster_args::ClusterCommand,
    exit::{Exit, Failure},
    session::Session,
    table::{Cell, Give, Table},
};

impl Session {
    pub(super) async fn cluster(&self, command: ClusterCommand) -> Result<Exit, Failure> {
        let (cluster, exit) = match command {
            ClusterCommand::List => {
                self.format.print(&self.client.clusters().await?, |list| table(&list.clusters))?;
                return Ok(Exit::Succeeded);
            }
            ClusterCommand::Cordon { name, reason } => {
                let mut params = CordonParams::default();
                params.reason = reason;
                (self.client.cordon(&name, &params).await?, Exit::Succeeded)
            }
            ClusterCommand::Uncordon { name } => (self.client.uncordon(&name).await?, Exit::Succeeded),
            ClusterCommand::Drain(args) => self.drain(args).await?,
        };
        self.format.print(&cluster, |cluster| table(std::slice::from_ref(cluster)))?;
        Ok(exit)
    }
}

fn table(clusters: &[Cluster]) -> String {
    let row = |it: &Cluster| {
        let state = match it {
            Cluster { reachable: false, .. } => "DOWN",
            Cluster { removed: true, .. } => "REMOVED",
            Cluster { draining: true, .. } => "DRAINING",
            Cluster { cordoned: Some(_), .. } => "CORDONED",
            _ => "OPEN",
        };
        let stale = if it.stale > 0 { format!(" ({} stale)", it.stale) } else { String::new() };
        let labels = Vec::from_iter(it.labels.iter().map(|(key, value)| format!("{key}={value}"))).join(",");
        let why = it.message.clone().or(it.cordoned.clone()).unwrap_or_default();
        [it.name.clone(), state.into(), it.weight.to_string(), format!("{}{stale}", it.runs), labels, why]
            .map(Cell::from)
    };
    let headings = ["NAME", "STATE", "WEIGHT", "RUNS", "LABELS", "WHY"].map(Cell::from);
    Table::new([Give::Cut, Give::Never, Give::Hide, Give::Never, Give::Hide, Give::Cut])
        .lines([headings].into_iter().chain(clusters.iter().map(row)))
}
