//! `sparkgate cluster drain`. It keeps no state, so it can be stopped and run again.

use std::{collections::HashSet, time::Duration};

use sparkgate_proto::{Cluster, CordonParams, ErrorReason, ListParams, RerunParams, Run, State};
use tokio::time::{Instant, sleep};

use super::{
    cluster_args::DrainArgs,
    exit::{Exit, Failure},
    reruns::is_refused,
    session::Session,
};
use crate::Error;

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// Listing all runs is dearer than counting them.
const MOVE_EVERY: Duration = Duration::from_secs(10);

/// What needs no saying, or no asking, twice.
#[derive(Default)]
struct Notes {
    said: HashSet<String>,
    /// The ids of runs that will not be moved.
    staying: HashSet<String>,
}

impl Notes {
    fn say(&mut self, line: String) {
        if self.said.insert(line.clone()) {
            say!("{line}");
        }
    }
}

impl Session {
    pub(super) async fn drain(&self, args: DrainArgs) -> Result<(Cluster, Exit), Failure> {
        if args.selector.as_ref().is_some_and(|selector| selector.trim().is_empty()) {
            return Err(Failure::Usage("the selector is empty".into()));
        }
        let mut params = CordonParams::default();
        (params.reason, params.drain) = (args.reason.clone(), true);
        let mut cluster = self.client.cordon(&args.name, &params).await?;
        let (began, mut next_move, mut notes, mut was_empty) =
            (Instant::now(), Instant::now(), Notes::default(), false);
        loop {
            let Cluster { name, runs, names, schedules, .. } = &cluster;
            if cluster.cordoned.is_none() {
                return Err(Failure::Usage(format!("someone has uncordoned or removed {name}")));
            }
            if *schedules > 0 {
                notes.say(format!("warning: {schedules} schedules stay in {name}, and go on firing; to move one, delete it and apply it again"));
            }
            // Another replica may have placed a run before it heard of the cordon.
            let is_empty = *runs == 0 && *names == 0;
            if std::mem::replace(&mut was_empty, is_empty) && is_empty {
                return Ok((cluster, Exit::Succeeded));
            }
            if !is_empty {
                let down = if cluster.reachable { "" } else { "; it cannot be reached" };
                notes.say(format!(
                    "waiting for {name}: {runs} live runs, and {} finished ones to remove{down}",
                    names - runs
                ));
            }
            if !is_empty && args.timeout.is_some_and(|limit| began.elapsed() > limit) {
                say!("error: {name} is not empty yet, and stays cordoned");
                return Ok((cluster, Exit::Failed));
            }
            if args.moves && *runs > 0 && Instant::now() >= next_move {
                self.move_runs(&args, &mut notes).await?;
                next_move = Instant::now() + MOVE_EVERY;
            }
            sleep(LOOK_EVERY).await;
            let found = self.client.clusters().await?.clusters.into_iter().find(|it| it.name == args.name);
            cluster = found.ok_or_else(|| Failure::Usage(format!("someone has removed {}", args.name)))?;
        }
    }

    async fn move_runs(&self, args: &DrainArgs, notes: &mut Notes) -> Result<(), Failure> {
        let list = |label_selector| {
            self.latest_runs(ListParams { namespace: self.namespace.clone(), label_selector, ..Default::default() })
        };
        let chosen = if args.selector.is_some() { list(args.selector.clone()).await? } else { Vec::new() };
        let is_there =
            |run: &Run| run.cluster.as_ref() == Some(&args.name) && !run.is_final && run.state != State::Stopping;
        for run in list(None).await?.into_iter().filter(is_there) {
            let Run { namespace, name, run_id, .. } = &run;
            if notes.staying.contains(run_id) {
                continue;
            }
            match self.move_run(&run, chosen.iter().any(|it| it.run_id == *run_id)).await {
                Ok(Move::Begun(new)) => notes.say(format!("moving {namespace}/{name}: run {new} replaces {run_id}")),
                Ok(Move::EndsByItself) => drop(notes.staying.insert(run_id.clone())),
                Ok(Move::HasCaller) => {
                    notes.staying.insert(run_id.clone());
                    notes.say(format!(
                        "warning: {namespace}/{name} is not moved: a caller sends its heartbeats, and must replace it"
                    ));
                }
                Err(error) if is_refused(&error, ErrorReason::RunMismatch) => {}
                Err(error) => notes.say(format!("warning: {namespace}/{name} is not moved: {error}")),
            }
        }
        Ok(())
    }

    async fn move_run(&self, run: &Run, is_chosen: bool) -> Result<Move, Error> {
        // One that no cluster can take now must not hold up the others.
        let application = self.client.clone().with_patience(Duration::ZERO).application(&run.namespace, &run.name);
        if !is_chosen && !application.manifest(&run.run_id).await?.endless {
            return Ok(Move::EndsByItself);
        }
        if run.heartbeat_seconds.is_some() {
            return Ok(Move::HasCaller);
        }
        let mut params = RerunParams::default();
        (params.replace, params.if_live) = (true, true);
        let result = application.rerun(&run.run_id, &format!("move-{}", run.run_id), &params).await?;
        Ok(Move::Begun(result.run.unwrap_or_default().run_id))
    }
}

enum Move {
    /// With the new run's id.
    Begun(String),
    EndsByItself,
    HasCaller,
}
